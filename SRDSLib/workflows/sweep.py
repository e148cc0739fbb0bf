"""Error and size of codes as one setting changes at a time, on cases that were held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Unpack

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.settings import (
    SWEEP_FOLDS,
    SWEEP_VALUES,
    SWEPT_BY_DEFAULT,
    SettingKeywords,
    Settings,
)
from SRDSLib.model.coders import code_figures, decode_surfaces
from SRDSLib.model.model import Model
from SRDSLib.model.tolerance import encode_case
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.statistics.pca import PrincipalBaseline
from SRDSLib.workflows.cases import CohortCase, Inputs, Landmarks, gather_sources, require_some
from SRDSLib.workflows.cohort import Cohort, true_locators
from SRDSLib.workflows.pipeline import correspond_to_model, train_model
from SRDSLib.workflows.train import Spheres, fit_cohort
from SRDSLib.workflows.validation import (
    Split,
    baseline_figures,
    check_folds,
    describe_splits,
    dictionary_sizes,
    errors_of,
    pca_baseline,
    split_cohort,
)

SWEEP_TABLE = "sweep.csv"
_TRAINING_SAMPLE = 20

Vary = Mapping[str, Sequence[float]]
_Figures = dict[str, float]


@dataclass(frozen=True, eq=False)
class Sweep:
    """`rows` are the lines of sweep.csv: for each setting and value, means over the cases.

    `worst_mm` is the largest error of any case.
    """

    settings: Settings
    rows: tuple[dict[str, float | str], ...]
    failures: dict[str, str]
    notes: tuple[str, ...]

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(str(row["parameter"]) for row in self.rows))

    def curve(self, parameter: str, column: str) -> list[float]:
        """A column along one setting's values, which are the column `value`."""
        return [float(row[column]) for row in self.rows if row["parameter"] == parameter]


def sweep(
    inputs: Inputs,
    *,
    vary: Vary | None = None,
    test: Inputs | None = None,
    folds: int | None = None,
    sphere: Spheres = (),
    landmarks: Landmarks = None,
    runner: Runner | None = None,
    **options: Unpack[SettingKeywords],
) -> Sweep:
    """Change one setting at a time, and measure the codes of cases that were held out.

    Args:
        inputs, sphere, landmarks, runner, options: As for `train`.
        vary: The values to try for each setting; none means the usual ones. By default epsilon,
            delta and nonzeros are swept.
        test: The cases to hold out. They are fitted to the others' template.
        folds: Without `test`, how many folds the subjects are held out in. By default five.

    Returns:
        For each setting and value, the means of the cases' code sizes and errors in mm.
    """
    runner, settings = runner or Runner(), Settings.of(options)
    _steps(settings, vary)  # refuses a bad value before any case is fitted
    _check_protocol(test is not None, folds)
    sources, skipped = ([], ()) if test is None else gather_sources(test, settings)
    cohort = fit_cohort(inputs, settings, runner, sphere, landmarks)
    tested = None
    if sources:
        tested = correspond_to_model(train_model(cohort), sources, cohort.settings, runner)
    return sweep_cohort(cohort.noting(skipped), vary=vary, test=tested, folds=folds, runner=runner)


def sweep_cohort(
    cohort: Cohort,
    *,
    vary: Vary | None = None,
    test: Cohort | None = None,
    folds: int | None = None,
    runner: Runner | None = None,
) -> Sweep:
    """The same for cases that are already in correspondence, on one template."""
    runner, steps = runner or Runner(), _steps(cohort.settings, vary)
    _check_protocol(test is not None, folds)
    cohort, test = cohort.decided, test and test.decided
    if test is None:
        splits, failures = split_cohort(cohort, folds or SWEEP_FOLDS), dict(cohort.failures)
        notes = [describe_splits(cohort, folds or SWEEP_FOLDS)]
    else:
        splits, failures = [Split(cohort, test)], cohort.failures | test.failures
        notes = _describe_test(cohort, test)

    measured: list[list[_Figures]] = []
    for fold, split in enumerate(splits, 1):
        runner.progress(f"Learning fold {fold} of {len(splits)}", 0, 1)
        model = train_model(split.training)
        models = [model.retuned(settings) for _, settings in steps]
        trained = split.training.cases
        stride = min(-(-len(trained) * len(splits) // _TRAINING_SAMPLE), len(trained))
        for baseline, cases in (
            (pca_baseline(model), split.tested.cases),
            (None, trained[fold % stride :: stride]),
        ):
            results = runner.map("Measuring", partial(_measure, models, baseline), cases)
            for result, case in zip(results, cases, strict=True):
                if isinstance(result, Failure):
                    failures[case.name] = result.message
                else:
                    measured.append(result)
    require_some([case for case in measured if "nonzeros" in case[0]], failures)
    rows = tuple(_row(*step, [case[i] for case in measured]) for i, step in enumerate(steps))
    return Sweep(cohort.settings, rows, failures, (*notes, *cohort.notes))


def _steps(settings: Settings, vary: Vary | None) -> list[tuple[str, Settings]]:
    """Each setting to try, with the coder on which it has an effect."""
    paper = "best" if settings.coder in (None, "ranked") else settings.coder
    steps = []
    for name, values in (vary or dict.fromkeys(SWEPT_BY_DEFAULT, ())).items():
        if name not in SWEEP_VALUES:
            known = ", ".join(SWEEP_VALUES)
            raise SRDSError(Option("vary"), f" cannot be {name!r}. Use one of {known}.")
        coder = (settings.coder or "ranked") if name == "nonzeros" else paper
        base: dict[str, Any] = settings.as_dict() | {"coder": coder, "nonzeros": None}
        for value in sorted(set(np.asarray(values).tolist())) or SWEEP_VALUES[name]:
            base[name] = value
            steps.append((name, Settings(**base)))
    return steps


def _check_protocol(has_test: bool, folds: int | None) -> None:
    check_folds(folds)
    if has_test and folds is not None:
        raise SRDSError(
            Option("test"),
            " names the cases to hold out, and ",
            Option("folds"),
            " chooses them. Use one.",
        )


def _describe_test(cohort: Cohort, test: Cohort) -> list[str]:
    trained = {case.digest for case in cohort.cases}
    if twice := [case.name for case in test.cases if case.digest in trained]:
        raise SRDSError(f"The test case {twice[0]} is also a training case. Leave it out of one.")
    return [f"{len(cohort.cases)} cases were trained on, and {len(test.cases)} others tested."]


def _measure(
    models: Sequence[Model], baseline: PrincipalBaseline | None, case: CohortCase
) -> list[_Figures]:
    """A case's figures under each model. A training case has no baseline."""
    truths = true_locators(case, models[0].settings)
    shape, pose = models[0].alignment.separate(case.fit.coefficients, mirrored=case.fit.mirrored)
    measured, by_size = [], {}
    for model in models:
        code = encode_case(model, shape, pose, truths, replace(model.settings, tolerance=None))
        size = code.nonzeros
        figures = {"nonzeros": size, **errors_of(decode_surfaces(model, code), truths, case)}
        if baseline is None:
            measured.append({f"training_{name}": value for name, value in figures.items()})
            continue
        if size not in by_size:
            by_size[size] = baseline_figures(model, baseline, case, truths, size)
        paper = dictionary_sizes(model) if code.coder in ("best", "first", "extended") else {}
        measured.append(figures | by_size[size] | code_figures(model, code) | paper)
    return measured


def _row(name: str, settings: Settings, cases: Sequence[_Figures]) -> dict[str, float | str]:
    columns = {c: [case[c] for case in cases if c in case] for c in dict.fromkeys(chain(*cases))}
    return {
        "parameter": name,
        "value": getattr(settings, name),
        "coder": settings.chosen_coder,
        "cases": sum("nonzeros" in case for case in cases),
        **{column: float(np.mean(values)) for column, values in columns.items()},
        "worst_mm": max(columns["hausdorff_mm"]),
        "pca_worst_mm": max(columns["pca_hausdorff_mm"]),
    }
