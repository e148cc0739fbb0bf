"""Retrieval and novelty on real organs.

PYTHONPATH=Testing python Testing/Benchmarks/search.py
"""

import numpy as np
from real_cases import abdomen, ct_kidneys, cut_short, data_folder, hippocampi, rescanned

from SRDSLib import Runner, Settings
from SRDSLib.workflows.evaluate import fit_to_model
from SRDSLib.workflows.pipeline import train_model
from SRDSLib.workflows.search import align_inputs, rank_cases
from SRDSLib.workflows.train import fit_cohort

SPACINGS = ((1, 1, 3), (2, 2, 2))


def trained(cases, **options):
    return train_model(fit_cohort(cases, Settings(**options), Runner()))


def fitted(model, cases):
    """Each case's shape and pose in the model's frame."""
    fits = [case.fit for case in fit_to_model(model, cases, Runner(), {}).cases]
    assert len(fits) == len(cases)
    return [model.alignment.separate(fit.coefficients, mirrored=fit.mirrored) for fit in fits]


def retrieval(model, training, test):
    print("\n| Voxels, mm | Own scan first | Median distance, mm |")
    print("|---|---|---|")
    rng, library = np.random.default_rng(1), align_inputs(model, training + test, None, {})
    for spacing in SPACINGS:
        queries = align_inputs(model, [rescanned(case, spacing, rng) for case in test], None, {})
        found = rank_cases(model, queries.cases, library.cases, top=1)
        print(
            f"| {' x '.join(map(str, spacing))} |",
            f"{sum(row.case == row.query for row in found)} of {len(test)} |",
            f"{np.median([row.distance for row in found]):.2f} |",
            flush=True,
        )


def flagged(model, cases):
    return [
        model.novelty.judge(shape, pose.scale).score > 1 for shape, pose in fitted(model, cases)
    ]


def novelty(data, model, test):
    print("\n| Model | Unseen cases flagged | Spleens flagged | A third cut off, flagged |")
    print("|---|---|---|---|")
    spleens = abdomen(data, "spleen")
    cohorts = {
        "MRI right kidneys": abdomen(data, "right kidney"),
        "CT left kidneys": ct_kidneys(data, "left"),
    }
    for name, cases in cohorts.items():
        flags = [], [], []
        for fold in range(3):
            unseen = cases[fold::3]
            kidneys = trained([case for case in cases if case not in unseen])
            tried = unseen, spleens, [cut_short(case, 1 / 3) for case in unseen]
            for found, given in zip(flags, tried, strict=True):
                found += flagged(kidneys, given)
        print_counts(f"{name}, {kidneys.case_count} to train", flags)
    cut = [cut_short(case, 1 / 3) for case in test]
    print_counts("Hippocampi, 120 to train", [flagged(model, test), [], flagged(model, cut)])


def print_counts(name, flags):
    cells = [f"{sum(found)} of {len(found)}" if found else "" for found in flags]
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main():
    data = data_folder()
    training, test = hippocampi(data, "train"), hippocampi(data, "test")
    model = trained(training)
    retrieval(model, training, test)
    novelty(data, model, test)


if __name__ == "__main__":
    main()
