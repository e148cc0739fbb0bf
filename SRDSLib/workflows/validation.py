"""The paper's test between subjects: train without each subject, and code its shapes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from SRDSLib.core.settings import MANY_SUBJECTS, VALIDATION_FOLDS, Settings
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Runner
from SRDSLib.statistics.pca import PrincipalBaseline
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.fit import Spheres, fit_cohort, gather_results
from SRDSLib.workflows.fitting import FittedCase, true_locators
from SRDSLib.workflows.held_out import (
    MEASURES,
    baseline_figures,
    check_folds,
    describe_splits,
    dictionary_sizes,
    split_cohort,
    subject_units,
)
from SRDSLib.workflows.measuring import coded_result
from SRDSLib.workflows.results import CaseResult, Results, failed
from SRDSLib.workflows.sources import Inputs
from SRDSLib.workflows.train import train_model

FOLDS_TABLE = "folds.csv"
_ADDED = "It is its subject's first case, which is always trained on, so it was not tested."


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
    runner: Runner | None = None,
    **options: Any,
) -> Validation:
    """Put the cases in correspondence once, then run `cross_validate_cohort`."""
    check_folds(folds)
    runner = runner or Runner()
    cohort = fit_cohort(inputs, Settings(**options), runner, sphere)
    return cross_validate_cohort(cohort, folds=folds, add_one=add_one, runner=runner)


def cross_validate_cohort(
    cohort: Cohort, *, folds: int | None = None, add_one: bool = False, runner: Runner | None = None
) -> Validation:
    """Hold out each subject alone, or in `folds`, which many subjects get by default.

    With `add_one`, a held-out subject's first case by name is trained on, as in the paper.
    """
    runner = runner or Runner()
    if folds is None:
        subjects = int(subject_units(cohort).max()) + 1
        folds = subjects if subjects <= MANY_SUBJECTS else VALIDATION_FOLDS
    splits = split_cohort(cohort, folds, add_one=add_one)
    cases = {name: failed(name, cause) for name, cause in cohort.failures.items()}
    rows = []
    for fold, split in enumerate(splits, 1):
        runner.progress(f"Learning fold {fold} of {len(splits)}", 0, 1)
        model = train_model(split.training)
        measure = partial(_held_out_result, model, PrincipalBaseline(model.shapes), fold)
        part = gather_results("evaluate", split.tested, measure, runner, model.frame, model.shapes)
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
    return replace(results, notes=(protocol, _against_pca(results), *cohort.notes))


def _held_out_result(
    model: Model, baseline: PrincipalBaseline, fold: int, case: FittedCase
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
        "training_cases": len(model.shapes),
        "tested_cases": len(part.values("nonzeros")),
        **{name: float(part.values(name).mean()) for name in names},
        **dictionary_sizes(model),
    }


def _against_pca(results: Results) -> str:
    size, mean, worst = (
        np.median(results.values(f"pca_{name}")) for name in ("nonzeros", "mean_mm", "hausdorff_mm")
    )
    return (
        f"PCA with about {size:.0f} numbers is {mean:.2f} mm out on average, and {worst:.2f} mm at "
        "its worst point."
    )
