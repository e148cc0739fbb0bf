"""Cross-validation by subject, with PCA measured beside the code: the paper's test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Unpack

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.settings import MANY_SUBJECTS, VALIDATION_FOLDS, SettingKeywords, Settings
from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.distance import SurfaceLocator, two_way
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Runner
from SRDSLib.statistics.pca import PrincipalBaseline
from SRDSLib.statistics.splits import deal_folds, subject_numbers
from SRDSLib.workflows.cases import CohortCase, Inputs, Landmarks
from SRDSLib.workflows.checks import with_error_warnings
from SRDSLib.workflows.cohort import Cohort, true_locators
from SRDSLib.workflows.measure import coded_result, error_figures, gather_results
from SRDSLib.workflows.pipeline import train_model
from SRDSLib.workflows.results import CaseResult, Results, failed
from SRDSLib.workflows.train import Spheres, fit_cohort

MEASURES = ("nonzeros", "hausdorff_mm", "p95_mm", "mean_mm", "eof_percent")
FOLDS_TABLE = "folds.csv"
_ADDED = "It is its subject's first case, or a copy of it, so it was trained on and not tested."


@dataclass(frozen=True, eq=False)
class Validation(Results):
    """Each case as it was coded when held out, with PCA's figures beside its own.

    `folds` are the lines of folds.csv: each fold's dictionary, and the means of its cases.
    """

    folds: tuple[dict[str, float | str], ...] = ()


def cross_validate(
    inputs: Inputs,
    *,
    folds: int | None = None,
    add_one: bool = False,
    sphere: Spheres = (),
    landmarks: Landmarks = None,
    runner: Runner | None = None,
    **options: Unpack[SettingKeywords],
) -> Validation:
    """Hold out each subject, learn from the others, and code and measure its cases.

    Args:
        inputs, sphere, landmarks, runner, options: As for `train`.
        folds: How many folds. By default up to 20 subjects are held out singly, and more in ten.
        add_one: Train on a held-out subject's first case by name, as the paper does.

    Returns:
        Each case's errors in mm when it was held out, with PCA's beside them.
    """
    check_folds(folds)
    runner = runner or Runner()
    cohort = fit_cohort(inputs, Settings.of(options), runner, sphere, landmarks)
    return cross_validate_cohort(cohort, folds=folds, add_one=add_one, runner=runner)


def cross_validate_cohort(
    cohort: Cohort, *, folds: int | None = None, add_one: bool = False, runner: Runner | None = None
) -> Validation:
    """The same for cases that are already in correspondence."""
    runner, cohort = runner or Runner(), cohort.decided
    if folds is None:
        subjects = int(subject_units(cohort).max()) + 1
        folds = subjects if subjects <= MANY_SUBJECTS else VALIDATION_FOLDS
    splits = split_cohort(cohort, folds, add_one=add_one)
    cases = {name: failed(name, cause) for name, cause in cohort.failures.items()}
    rows = []
    for fold, split in enumerate(splits, 1):
        runner.progress(f"Learning fold {fold} of {len(splits)}", 0, 1)
        model = train_model(split.training)
        measure = partial(_held_out_result, model, pca_baseline(model), fold)
        part = gather_results(
            "evaluate", split.tested, measure, runner, model.alignment, model.usual_distance
        )
        cases |= {case.name: case for case in part.cases}
        rows.append(_fold_row(fold, model, part))

    ordered = [
        cases.get(s.name) or CaseResult(s.name, "ok", notes=(_ADDED,)) for s in cohort.sources
    ]
    results = Validation(
        kind="evaluate",
        settings=cohort.settings,
        layer_names=cohort.layer_names,
        cases=tuple(ordered),
        method=part.method,
        mean_surfaces=part.mean_surfaces,
        folds=tuple(rows),
    )
    protocol = describe_splits(cohort, folds)
    if add_one:
        protocol = protocol.replace("all its cases", "all its cases but the first")
    notes = (protocol, _against_pca(results), *cohort.notes)
    return with_error_warnings(replace(results, notes=notes))


def _held_out_result(
    model: Model, baseline: PrincipalBaseline, fold: int, case: CohortCase
) -> CaseResult:
    result = coded_result(model, model.settings, case)
    truths, size = true_locators(case, model.settings), int(result.figures["nonzeros"])
    result.figures.update(baseline_figures(model, baseline, case, truths, size), fold=fold)
    return replace(result, code=None)  # a code means nothing without its fold's model


def _fold_row(fold: int, model: Model, part: Results) -> dict[str, float | str]:
    subjects = {str(case.figures.get("subject", case.name)) for case in part.cases}
    names = [*MEASURES, *(f"pca_{name}" for name in MEASURES)]
    return {
        "fold": fold,
        "held_out": ", ".join(sorted(subjects)),
        "training_cases": model.case_count,
        "tested_cases": len(part.values("nonzeros")),
        **{name: float(part.values(name).mean()) for name in names},
        "worst_mm": float(part.values("hausdorff_mm").max()),
        "pca_worst_mm": float(part.values("pca_hausdorff_mm").max()),
        **dictionary_sizes(model),
    }


def _against_pca(results: Results) -> str:
    size, mean, largest = (
        results.values(f"pca_{name}") for name in ("nonzeros", "mean_mm", "hausdorff_mm")
    )
    return (
        f"PCA with about {np.median(size):.0f} numbers typically has a mean error of "
        f"{np.median(mean):.2f} mm and a largest error of {np.median(largest):.2f} mm. "
        f"Its worst is {largest.max():.2f} mm."
    )


@dataclass(frozen=True, eq=False)
class Split:
    training: Cohort
    tested: Cohort


def subject_units(cohort: Cohort) -> Array:
    """A number for each case, shared by its subject's cases and by its copies, in order of name."""
    subjects = [case.source.subject for case in cohort.cases]
    digests = [case.digest for case in cohort.cases]
    if len(set(digests)) < 2:
        raise SRDSError(
            "One case, or copies of it, cannot be both learned from and held out. Give two or more."
        )
    if _is_one_subject(cohort):
        subjects = [""] * len(subjects)
    people = subject_numbers(subjects, digests).tolist()
    names = [
        (not subject, subject.casefold() or case.name)
        for subject, case in zip(subjects, cohort.cases, strict=True)
    ]
    in_order = dict.fromkeys(person for _, person in sorted(zip(names, people, strict=True)))
    numbers = {person: number for number, person in enumerate(in_order)}
    return np.array([numbers[person] for person in people])


def _is_one_subject(cohort: Cohort) -> bool:
    subjects = [case.source.subject for case in cohort.cases]
    return not subject_numbers(subjects, [case.digest for case in cohort.cases]).any()


def split_cohort(cohort: Cohort, folds: int, *, add_one: bool = False) -> list[Split]:
    """Hold out each subject once. With `add_one`, its first case by name stays in training."""
    check_folds(folds)
    units = subject_units(cohort)
    testable = np.ones(len(units), bool)
    if add_one:
        by_name = np.argsort([case.name for case in cohort.cases])
        digests = np.array([case.digest for case in cohort.cases])
        firsts = by_name[np.unique(units[by_name], return_index=True)[1]]
        testable = ~np.isin(digests, digests[firsts])
    if not testable.any():
        raise SRDSError(
            Option("add_one", True),
            " needs two or more subjects, with several cases of at least one. Give a "
            "cohort table with a subject column.",
        )
    masks = [out & testable for out in deal_folds(units, folds)]
    return [Split(_part(cohort, ~out), _part(cohort, out)) for out in masks if out.any()]


def check_folds(folds: int | None) -> None:
    if folds is not None and folds < 2:
        raise SRDSError(Option("folds"), f" cannot be {folds}. Use 2 or more.")


def describe_splits(cohort: Cohort, folds: int) -> str:
    """Say what was held out, since the figures mean nothing without it."""
    count = int(subject_units(cohort).max()) + 1
    how = "in turn" if folds >= count else f"in {folds} folds"
    if _is_one_subject(cohort):
        words = (
            f"The {count} cases are of one subject and were held out {how}, so the errors say "
            "nothing of new subjects."
        )
    elif any(case.source.subject for case in cohort.cases):
        words = f"The {count} subjects were held out {how}, each with all its cases."
    else:
        words = f"No subjects were named, so each case is its own: {count} were held out {how}."
    if copies := len(cohort.cases) - len({case.digest for case in cohort.cases}):
        words += f" Copies ({copies}) were held out with their originals."
    return words


def errors_of(
    surfaces: Sequence[Surface], truths: Sequence[SurfaceLocator], case: CohortCase
) -> dict[str, float]:
    """The errors of cases.csv, without their maps."""
    errors = [two_way(*pair) for pair in zip(surfaces, truths, strict=True)]
    return error_figures(errors, surfaces, case.fit.samples)


def pca_baseline(model: Model) -> PrincipalBaseline:
    """PCA of all of a model's training shapes, with nothing withheld."""
    return PrincipalBaseline(model.require_cases("The comparison with PCA").shapes)


def baseline_figures(
    model: Model,
    baseline: PrincipalBaseline,
    case: CohortCase,
    truths: Sequence[SurfaceLocator],
    size: int,
) -> dict[str, float]:
    """The `MEASURES` of PCA with at most `size` numbers, each with `pca_` in front."""
    shape, pose = model.alignment.separate(case.fit.coefficients, mirrored=case.fit.mirrored)
    nearest, used = baseline.reconstruct(shape, size)
    figures = {"nonzeros": used, **errors_of(model.surfaces(nearest, pose), truths, case)}
    return {f"pca_{name}": value for name, value in figures.items()}


def dictionary_sizes(model: Model) -> dict[str, int]:
    """J and I, in all and on each axis."""
    counts = {"subspaces": model.dictionary.subspace_counts, "atoms": model.dictionary.atom_counts}
    return {name: sum(axes) for name, axes in counts.items()} | {
        f"{name}_{axis}": count
        for name, axes in counts.items()
        for axis, count in zip("xyz", axes, strict=True)
    }


def _part(cohort: Cohort, wanted: Array) -> Cohort:
    names = {case.name for case in compress(cohort.cases, wanted)}
    return cohort.where(lambda source: source.name in names)
