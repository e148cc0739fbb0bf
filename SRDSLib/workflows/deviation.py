"""Is this organ abnormal, and where: cases against a model of normals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from SRDSLib.core.errors import Message, SRDSError
from SRDSLib.core.settings import ReadingKeywords
from SRDSLib.core.surface import Array
from SRDSLib.io.model_file import ModelInput, as_model
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Runner
from SRDSLib.statistics.design import LEVEL
from SRDSLib.statistics.measures import MeanShape
from SRDSLib.statistics.normative import FEWEST_NORMALS, Normative, ZMap
from SRDSLib.workflows.cases import (
    CohortCase,
    Inputs,
    Landmarks,
    Source,
    gather_sources,
    require_some,
)
from SRDSLib.workflows.checks import with_error_warnings
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.covariates import Covariates, joined_columns, source_columns
from SRDSLib.workflows.evaluate import settings_for
from SRDSLib.workflows.measure import fitted_result
from SRDSLib.workflows.pipeline import correspond_to_model
from SRDSLib.workflows.results import CaseResult, Results, failed
from SRDSLib.workflows.wording import p_words, place_words

DEVIATION, Z = "Deviation", "Z"
_MODES = _SHOWN = 5
_FIRST_COLUMNS = ("case", "status", "p", "peak_z", "peak_mm", "finding", "note")
_TRAINED_ON = "It is one of the model's own normals, so it looks more normal than it is."
_FAR_OUTSIDE = "It is far outside the normals' range ({}). Its expected shape is an extrapolation."


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Deviations(Results):
    """Cases whose surfaces have `Deviation` in mm outward and `Z`; a `worst_point` is Z's peak.

    One normal in twenty has a Z beyond `limit` somewhere.
    """

    limit: float

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*_FIRST_COLUMNS, *(k for c in self.cases for k in c.figures)]))

    def worst_first(self) -> list[CaseResult]:
        """Failed cases, then the others by falling Z."""
        return sorted(self.cases, key=lambda c: -abs(float(c.figures.get("peak_z", np.inf))))

    def __repr__(self) -> str:
        lines = self.summary()
        return "\n".join(lines[:_SHOWN] + ["..."] * (len(lines) > _SHOWN))

    def summary(self) -> list[str]:
        """How many cases are flagged, and then a sentence for each, the most unusual first."""
        judged = [case for case in self.worst_first() if "p" in case.figures]
        flagged = int(np.sum(self.values("p") < LEVEL))
        count = f"{flagged} of {len(judged)} cases are outside the normal range (p < {LEVEL})."
        findings = [f"{case.name}: {case.figures['finding']}" for case in judged]
        return [*[count] * (len(judged) > 1), *self.notes, *findings]


def deviation(
    model: ModelInput,
    inputs: Inputs,
    *,
    covariates: Covariates | None = None,
    landmarks: Landmarks = None,
    runner: Runner | None = None,
    **options: Unpack[ReadingKeywords],
) -> Deviations:
    """Map how far each case lies from a model of normals: a normative model's Z at each vertex.

    Args:
        model: A model that was trained on normal cases, or its file.
        inputs: Whatever `fit` takes. They need the columns that the model was adjusted for.
        covariates: Those columns by case name: a table, or {case: {column: value}}.
        landmarks, runner, options: As for `evaluate`.

    Returns:
        Each case's surfaces where it lay, with `Deviation` (mm outward) and `Z`. Its figure `p`
        is how often a normal case has so large a Z anywhere.
    """
    model, runner = as_model(model), runner or Runner()
    settings = settings_for(model, options)
    sources, skipped = gather_sources(inputs, settings, landmarks)
    _covariate_rows(_normative(model), sources, covariates)  # refuses before any case is fitted
    cohort = correspond_to_model(model, sources, settings, runner).noting(skipped)
    return judge_cohort(model, cohort, covariates)


def judge_cohort(model: Model, cohort: Cohort, covariates: Covariates | None = None) -> Deviations:
    """The same for cases that are in correspondence with the model."""
    normative = _normative(model)
    rows, failures = _covariate_rows(normative, cohort.sources, covariates)
    mean = MeanShape(normative.mean, model.samplings)
    settings, judged = replace(cohort.settings, tolerance=None), {}
    cohort = cohort.decided
    for case in cohort.cases:
        if case.name in rows:
            fitted = fitted_result(cohort.template, settings, case)
            judged[case.name] = _judged(model, mean, case, fitted, rows[case.name])
    failures |= cohort.failures
    require_some(list(judged), failures)
    results = Deviations(
        "deviation",
        settings,
        cohort.layer_names,
        tuple(judged.get(s.name) or failed(s.name, failures[s.name]) for s in cohort.sources),
        cohort.template.method,
        model=model,
        notes=(describe_normals(normative), *cohort.notes),
        limit=normative.shape.limit,
    )
    return with_error_warnings(results)


def describe_normals(normative: Normative) -> str:
    count, adjusted = normative.shape.subjects, ", ".join(normative.adjusted_for)
    lacking = f" ({normative.incomplete} more lacked a value)" * bool(normative.incomplete)
    few = f" With so few, a p under {1 / (count + 1):.2g} is an extrapolation."
    return (
        f"The normal range is that of {count} subjects"
        f"{f', adjusted for {adjusted}' * bool(adjusted)}{lacking}. One normal in twenty has a Z "
        f"beyond {normative.shape.limit:.1f} somewhere.{few * (LEVEL * (count + 1) < 1)}"
    )


def _normative(model: Model) -> Normative:
    if model.normative is None:
        raise SRDSError(
            f"It takes {FEWEST_NORMALS} normal subjects to say what is normal, and the model has "
            f"{model.subject_count}. Train on more: 40 or more find small changes."
        )
    return model.normative


def _covariate_rows(
    normative: Normative, sources: Sequence[Source], covariates: Covariates | None
) -> tuple[dict[str, Array], dict[str, str]]:
    """Each case's covariates by its name, and the cause for each that lacks some."""
    names = [source.name for source in sources]
    columns = joined_columns(names, source_columns(sources), covariates)
    rows, failures = {}, dict[str, str]()
    for index, name in enumerate(names):
        try:
            rows[name] = normative.covariates({title: c[index] for title, c in columns.items()})
        except SRDSError as error:
            failures[name] = Message(f"{name}: ", error.message)
    require_some(list(rows), failures)
    return rows, failures


def _judged(
    model: Model, mean: MeanShape, case: CohortCase, fitted: CaseResult, covariates: Array
) -> CaseResult:
    normative, surfaces = _normative(model), fitted.surfaces
    shape, pose = model.alignment.separate(case.fit.coefficients, mirrored=case.fit.mirrored)
    found, position = normative.judge(mean, shape * pose.scale, covariates)
    ends = np.cumsum([len(surface.points) for surface in surfaces])
    peak = int(np.abs(found.z).argmax())
    layer = int(np.searchsorted(ends, peak, side="right"))
    point = np.concatenate([surface.points for surface in surfaces])[peak]

    axes = np.full(3, model.template.anatomical)
    place = [*[model.layer_names[layer]] * (len(surfaces) > 1)]
    place += filter(None, [place_words(axes, point - surfaces[layer].centre())])
    figures: dict[str, float | str] = {
        "p": found.p,
        "peak_z": float(found.z[peak]),
        "peak_mm": float(found.deviation[peak]),
        "finding": _finding(found, peak, ", ".join(place), position),
        "extent": "local" if found.local else "whole",
        **dict(zip(("peak_l", "peak_p", "peak_s"), point.tolist(), strict=True)),
        **({"position_p": position.p} if position else {}),
        **_mode_places(model, shape),
    }
    warnings = [*fitted.warnings, *[_TRAINED_ON] * model.was_trained_on(case.digest)]
    if normative.is_extrapolated(covariates):
        warnings.append(_FAR_OUTSIDE.format(", ".join(normative.adjusted_for)))
    maps = zip(*(np.split(values, ends[:-1]) for values in (found.deviation, found.z)), strict=True)
    return replace(
        fitted,
        point_arrays=tuple(
            {Z: z, DEVIATION: offsets, **errors}
            for (offsets, z), errors in zip(maps, fitted.point_arrays, strict=True)
        ),
        figures=figures | fitted.figures,
        warnings=tuple(warnings),
        worst_point=point,
    )


def _mode_places(model: Model, shape: Array) -> Mapping[str, float]:
    places = model.pca.scores(shape[None])[0] / model.pca.deviations
    return {f"mode_{mode}_sd": sd for mode, sd in enumerate(places[:_MODES].tolist(), 1)}


def _finding(found: ZMap, peak: int, place: str, position: ZMap | None) -> str:
    verdict = f"{'Outside' if found.p < LEVEL else 'Within'} the normal range ({p_words(found.p)})."
    way = "out" if found.z[peak] > 0 else "in"
    than = "the rest of the organ predicts" if found.local else "is normal"
    lie = ""
    if position and position.p < LEVEL:
        lie = f" Its organs lie unusually beside each other ({p_words(position.p)})."
    return (
        f"{verdict} Its most unusual place{f' ({place})' * bool(place)} is "
        f"{abs(found.deviation[peak]):.1f} mm further {way} than {than}, at Z = "
        f"{found.z[peak]:.1f}.{lie}"
    )
