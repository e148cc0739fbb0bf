"""Error against the size of a code, for the paper's coder, the ranked coder and PCA.

PYTHONPATH=Testing python Testing/Benchmarks/coders.py [PICTURE.png]
"""

import sys
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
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
    within = f"{sum(c.status == 'ok' for c in results.cases)} of {len(results.cases)}"
    print(
        f"| {name} | {coder} | {medians[0]:.0f} | {medians[1]:.3f} | {medians[2]:.2f} | "
        f"{results.values('hausdorff_mm').mean():.2f} | "
        f"{within if results.settings.tolerance else ''} |",
        flush=True,
    )


def measured(model, tested, runner, **options):
    return measure_codes(
        model, replace(tested, settings=replace(tested.settings, **options)), runner
    )


def main():
    figure = Figure(figsize=(11, 5.4), layout="constrained")
    print("| Set | Coder | Non-zeros | Mean error | Hausdorff, median | Hausdorff, mean | Within |")
    with srds.Runner(2) as runner:
        for panels, (name, training, test, tolerance) in zip(
            figure.subplots(2, 4, sharey="col").T, splits(data_folder()), strict=True
        ):
            cohort = fit_cohort(training, srds.Settings(), runner)
            model = train_model(cohort)
            tested = fit_to_model(model, test, runner, {})
            print_row(name, "paper", paper := measured(model, tested, runner))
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
    figure.axes[0].legend(frameon=False)
    figure.supylabel("Mean error, mm", fontsize=10)
    if sys.argv[1:]:
        figure.savefig(sys.argv[1], dpi=90)


if __name__ == "__main__":
    main()
