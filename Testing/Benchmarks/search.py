"""Retrieval, novelty and classification on real organs. Needs the `peers` extra.

PYTHONPATH=Testing python Testing/Benchmarks/search.py
"""

from dataclasses import replace

import numpy as np
from real_cases import abdomen, ct_kidneys, cut_short, data_folder, hippocampi, rescanned
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline

from SRDSLib import Runner, Settings, classify, similar
from SRDSLib.workflows.evaluate import fit_to_model
from SRDSLib.workflows.pipeline import train_model
from SRDSLib.workflows.search import search_codes
from SRDSLib.workflows.train import fit_cohort

SPACINGS = ((1.5, 1.5, 1.5), (1, 1, 2), (1, 1, 3), (2, 2, 2))
FOLDS = 5


def trained(cases, **options):
    return train_model(fit_cohort(cases, Settings(**options), Runner()))


def fitted(model, cases):
    """Each case's shape and pose in the model's frame."""
    fits = [case.fit for case in fit_to_model(model, cases, Runner(), {}).cases]
    assert len(fits) == len(cases)
    return [model.frame.separate(fit.coefficients, mirrored=fit.mirrored) for fit in fits]


def retrieval(model, training, test):
    print("\n| Voxels, mm | Own scan first, of all | Of the test cases | Median distance, mm |")
    print("|---|---|---|---|")
    rng, cases = np.random.default_rng(1), training + test
    codes = search_codes(model, fit_to_model(model, cases, Runner(), {}))
    for spacing in SPACINGS:
        found = similar(model, [rescanned(case, spacing, rng) for case in cases], codes, top=1).rows
        right = {row.query for row in found if row.case == row.query}
        print(
            f"| {' x '.join(map(str, spacing))} | {len(right)} of {len(cases)} |",
            f"{sum(case.name in right for case in test)} of {len(test)} |",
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
    cohorts = {f"MRI {side} kidneys": abdomen(data, f"{side} kidney") for side in ("right", "left")}
    cohorts |= {f"CT {side} kidneys": ct_kidneys(data, side) for side in ("right", "left")}
    for name, cases in cohorts.items():
        flags = [], [], []
        for fold in range(3):
            unseen = cases[fold::3]
            kidneys = trained([case for case in cases if case not in unseen])
            tried = unseen, spleens, [cut_short(case, 1 / 3) for case in unseen]
            for found, given in zip(flags, tried, strict=True):
                found += flagged(kidneys, given)
        print_counts(f"{name}, {len(kidneys.shapes)} to train", flags)
    cut = [cut_short(case, 1 / 3) for case in test]
    print_counts("Hippocampi, 120 to train", [flagged(model, test), [], flagged(model, cut)])


def print_counts(name, flags):
    cells = [f"{sum(found)} of {len(found)}" if found else "" for found in flags]
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def linear_on_pca(model, shapes):
    """Logistic regression on PCA scores at true size, with both tuned within the training set."""
    sizes = [count for count in (2, 5, 10, 20) if count < 0.6 * len(model.shapes)]
    search = GridSearchCV(
        make_pipeline(PCA(svd_solver="full"), LogisticRegression(max_iter=1000)),
        {"pca__n_components": sizes, "logisticregression__alpha": [0.01, 1, 100]},
        cv=StratifiedGroupKFold(3),
    )
    rows = model.shapes.reshape(len(model.shapes), -1) * model.scales[:, None]
    search.fit(rows, model.groups, groups=model.subjects)
    return search.predict([shape.ravel() * pose.scale for shape, pose in shapes])


def classification(data):
    print("\n| Left or right | Cases | Chance | SRDS | Linear on PCA | Confidence | Foretold |")
    print("|---|---|---|---|---|---|---|")
    scans = {
        "CT kidneys": ct_kidneys(data, "left") + ct_kidneys(data, "right"),
        "MRI kidneys": abdomen(data, "left kidney") + abdomen(data, "right kidney"),
    }
    for mirror in (False, True):
        for name, cases in scans.items():
            if not mirror:  # nothing but the shape may say which side it is
                cases = [replace(case, side="") for case in cases]
            groups, subjects = zip(*((case.group, case.subject) for case in cases), strict=True)
            truth, ours, theirs, foretold = [], [], [], []
            for inside, out in StratifiedGroupKFold(FOLDS).split(groups, groups, subjects):
                model = trained([cases[i] for i in inside], mirror=mirror)
                unseen = [replace(cases[i], group="") for i in out]
                truth += [groups[i] for i in out]
                foretold.append(model.classifier.accuracy.right)
                ours += classify(model, unseen).rows
                theirs += list(linear_on_pca(model, fitted(model, unseen)))
            print(
                f"| {name}{', mirrored onto one side' * mirror} | {len(truth)} |",
                f"{max(map(truth.count, truth)) / len(truth):.0%} |",
                f"{np.mean(np.array([row.group for row in ours]) == truth):.0%} |",
                f"{np.mean(np.array(theirs) == truth):.0%} |",
                f"{np.mean([row.confidence for row in ours]):.0%} | {np.mean(foretold):.0%} |",
                flush=True,
            )


def main():
    data = data_folder()
    training, test = hippocampi(data, "train"), hippocampi(data, "test")
    model = trained(training)
    retrieval(model, training, test)
    novelty(data, model, test)
    classification(data)


if __name__ == "__main__":
    main()
