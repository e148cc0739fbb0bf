"""Error against the size of a code, for the paper's coder, the ranked coder and PCA. It
also prints what a saved model gives away of its cases, and what withholding them costs.

PYTHONPATH=Testing python Testing/Benchmarks/coders.py [PICTURE.png]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from readout import left_by_best_guess, stored_arrays
from real_cases import abdomen, ct_kidneys, data_folder, heartbeat, hippocampi

import SRDSLib as srds
from SRDSLib.workflows.evaluate import fit_to_model
from SRDSLib.workflows.measure import measure_codes
from SRDSLib.workflows.pipeline import train_model
from SRDSLib.workflows.sweep import sweep_cohort
from SRDSLib.workflows.train import fit_cohort

VARIED = {"delta": [0.05, 0.02, 0.01, 0.005, 0.002, 0.0], "nonzeros": [3, 6, 12, 25, 50, 100, 150]}
# A sparse entry is an index and a value. PCA keeps its first modes, so it needs no index.
CURVES = (
    ("Paper's coder", "delta", "", 8),
    ("Ranked", "nonzeros", "", 8),
    ("PCA", "nonzeros", "pca_", 4),
)


def splits(data):
    """Name, training cases, test cases and a tolerance. Every third case is held out."""
    yield "Hippocampus", hippocampi(data, "train"), hippocampi(data, "test"), 1
    for name, cases, tolerance in (
        ("MRI spleen", abdomen(data, "spleen"), 3),
        ("CT kidney", ct_kidneys(data, "right"), 3),
        ("Heartbeat", heartbeat(data), 1.1),
    ):
        yield name, [c for i, c in enumerate(cases) if i % 3 != 1], cases[1::3], tolerance


def print_row(name, coder, results):
    medians = [np.median(results.values(c)) for c in ("nonzeros", "mean_mm", "hausdorff_mm")]
    added = results.values("added_nonzeros")
    size = f"{medians[0]:.0f}" + (f" ({np.median(added):.0f} added)" if len(added) else "")
    within = f"{sum(c.status == 'ok' for c in results.cases)} of {len(results.cases)}"
    print(
        f"| {name} | {coder} | {size} | {medians[1]:.3f} | {medians[2]:.2f} | "
        f"{results.values('hausdorff_mm').mean():.2f} | "
        f"{within if results.settings.tolerance else ''} |",
        flush=True,
    )


def measured(model, tested, runner, **options):
    return measure_codes(
        model, replace(tested, settings=replace(tested.settings, **options)), runner
    )


def disclosure_row(name, model, tested, paper, runner):
    with tempfile.TemporaryDirectory() as folder:
        srds.save_model(model, Path(folder) / "model.srds")
        arrays = stored_arrays(Path(folder) / "model.srds")
    fits = [case.fit for case in tested.cases]
    others = [model.alignment.separate(f.coefficients, mirrored=f.mirrored)[0] for f in fits]
    guesses = [left_by_best_guess(np.array(s), arrays) for s in (model.cases.shapes, others)]
    whole = model.retuned(replace(model.settings, keep_cases=True))
    codes = (paper, measured(whole, tested, runner, coder="best"))
    cells = [f"{np.median(left):.0%} ({left.min():.0%})" for left in guesses]
    cells += [
        f"{r.values('mean_mm').mean():.3f} ({r.values('nonzeros').mean():.0f})" for r in codes
    ]
    return f"| {name} | {len(model.pca.modes)} of {model.case_count - 1} | {' | '.join(cells)} |"


def main():
    figure = Figure(figsize=(11, 5.4), layout="constrained")
    print("| Set | Coder | Non-zeros | Mean error | Hausdorff, median | Hausdorff, mean | Within |")
    disclosures = []
    with srds.Runner() as runner:
        for panels, (name, training, test, tolerance) in zip(
            figure.subplots(2, 4, sharey="col").T, splits(data_folder()), strict=True
        ):
            cohort = fit_cohort(training, srds.Settings(), runner)
            model = train_model(cohort)
            tested = fit_to_model(model, test, runner, {})
            print_row(name, "default", measured(model, tested, runner))
            print_row(name, "paper", paper := measured(model, tested, runner, coder="best"))
            if len(model.layer_names) == 1:
                disclosures.append(disclosure_row(name, model, tested, paper, runner))
            third = int(np.median(paper.values("nonzeros")) // 3)
            print_row(name, "ranked, a third", measured(model, tested, runner, nonzeros=third))
            print_row(
                name, f"within {tolerance} mm", measured(model, tested, runner, tolerance=tolerance)
            )

            sweep = sweep_cohort(cohort, vary=VARIED, test=tested, runner=runner)
            for label, parameter, prefix, entry_bytes in CURVES:
                sizes = np.array(sweep.curve(parameter, f"{prefix}nonzeros"))
                for axes, scale in zip(panels, (1, entry_bytes), strict=True):
                    axes.plot(
                        scale * sizes, sweep.curve(parameter, f"{prefix}mean_mm"), ".-", label=label
                    )
            panels[0].set(
                title=f"{name} ({len(training)} + {len(test)})",
                xlabel="Non-zeros",
                xscale="log",
                ylim=0,
            )
            panels[1].set(xlabel="Bytes, besides the pose", xscale="log")
    print("\n| Set | Modes | Best guess: trained on | Others | `best` | With the cases kept |")
    print(*disclosures, sep="\n")
    figure.axes[0].legend(frameon=False)
    figure.supylabel("Mean error, mm", fontsize=10)
    if sys.argv[1:]:
        figure.savefig(sys.argv[1], dpi=90)


if __name__ == "__main__":
    main()
