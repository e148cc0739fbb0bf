"""What sweeps and cross-validation share: splitting a cohort, and measuring PCA beside a code."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.distance import SurfaceLocator, two_way
from SRDSLib.model.model import Model
from SRDSLib.statistics.pca import PrincipalBaseline
from SRDSLib.statistics.splits import deal_folds, split_units
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.fitting import FittedCase
from SRDSLib.workflows.measuring import error_figures

MEASURES = ("nonzeros", "hausdorff_mm", "p95_mm", "mean_mm", "eof_percent")


@dataclass(frozen=True, eq=False)
class Split:
    training: Cohort
    tested: Cohort


def subject_units(cohort: Cohort) -> Array:
    """A number for each case that its subject's cases share, whatever order they came in."""
    sources = [case.member.source for case in cohort.cases]
    if len(sources) < 2:
        raise SRDSError("One case cannot be both learned from and held out. Give two or more.")
    by_subject = len(named_subjects(cohort)) != 1 or not all(s.subject for s in sources)
    keys = [f"s{s.subject}" if s.subject and by_subject else f"c{s.name}" for s in sources]
    return split_units(np.array(keys))


def named_subjects(cohort: Cohort) -> set[str]:
    return {case.member.source.subject for case in cohort.cases} - {""}


def split_cohort(cohort: Cohort, folds: int, *, add_one: bool = False) -> list[Split]:
    """Hold out each subject once. With `add_one`, its first case by name stays in training."""
    check_folds(folds)
    units = subject_units(cohort)
    testable = np.ones(len(units), bool)
    if add_one:
        by_name = np.argsort([case.member.name for case in cohort.cases])
        testable[by_name[np.unique(units[by_name], return_index=True)[1]]] = False
    if not testable.any():
        raise SRDSError(
            "--add-one needs two or more subjects, with several cases of at least one. Give a "
            "cohort table with a subject column."
        )
    masks = [out & testable for out in deal_folds(units, folds)]
    return [Split(_part(cohort, ~out), _part(cohort, out)) for out in masks if out.any()]


def check_folds(folds: int | None) -> None:
    if folds is not None and folds < 2:
        raise SRDSError(f"--folds cannot be {folds}. Use 2 or more.")


def describe_splits(cohort: Cohort, folds: int) -> str:
    """Say what was held out, since the figures mean nothing without it."""
    count, subjects = int(subject_units(cohort).max()) + 1, named_subjects(cohort)
    how = "in turn" if folds >= count else f"in {folds} folds"
    if not subjects:
        return f"No subjects were named, so each case is its own: {count} were held out {how}."
    if len(subjects) == 1 and all(case.member.source.subject for case in cohort.cases):
        return (
            f"The {count} cases are of one subject and were held out {how}, so the errors say "
            "nothing of new subjects."
        )
    return f"The {count} subjects were held out {how}, each with all its cases."


def errors_of(
    surfaces: Sequence[Surface], truths: Sequence[SurfaceLocator], case: FittedCase
) -> dict[str, float]:
    """The errors of cases.csv, without their maps."""
    errors = [two_way(*pair) for pair in zip(surfaces, truths, strict=True)]
    return error_figures(errors, surfaces, case.fit.samples)


def baseline_figures(
    model: Model,
    baseline: PrincipalBaseline,
    case: FittedCase,
    truths: Sequence[SurfaceLocator],
    size: int,
) -> dict[str, float]:
    """The `MEASURES` of PCA with at most `size` numbers, each with `pca_` in front."""
    shape, pose = model.frame.separate(case.fit.coefficients, mirrored=case.fit.mirrored)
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
    names = {case.member.name for case in compress(cohort.cases, wanted)}
    return cohort.where(lambda source: source.name in names)
