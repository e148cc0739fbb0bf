"""Measuring each case's surfaces against its input's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array, Surface
from SRDSLib.correspondence.sampling import layer_surfaces
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.distance import SurfaceLocator, TwoWay, two_way
from SRDSLib.harmonics.basis import place
from SRDSLib.model.coders import code_figures, decode_shape, decode_surfaces
from SRDSLib.model.model import Model
from SRDSLib.model.tolerance import encode_case, is_within
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.registration.procrustes import (
    Alignment,
    centroid_size,
    generalised_procrustes,
    procrustes_distance,
)
from SRDSLib.workflows.cases import CohortCase, require_some
from SRDSLib.workflows.checks import check_case, missed_tolerance
from SRDSLib.workflows.cohort import Cohort, harmonic_surfaces, true_locators
from SRDSLib.workflows.results import ERROR, CaseResult, Distances, Results, failed, keep_distances

_OUTLIER_RATIO = 2.5
_OUTLIER_DISTANCE = 0.15  # of the organ's radius; nearer than this, a ratio means nothing


def measure_fits(cohort: Cohort, runner: Runner) -> Results:
    """The errors of a cohort's harmonic surfaces."""
    coefficients = np.array([case.fit.coefficients for case in cohort.cases])
    mirrored = [case.fit.mirrored for case in cohort.cases]
    alignment = generalised_procrustes(coefficients, mirrored, "similarity")
    measure = partial(fitted_result, cohort.template, cohort.settings)
    usual = np.median([_distance_from_mean(case, alignment) for case in cohort.cases])
    return gather_results("fit", cohort, measure, runner, alignment, float(usual))


def measure_codes(model: Model, cohort: Cohort, runner: Runner) -> Results:
    """Code cases that are already in correspondence with the model, under the cohort's settings."""
    measure = partial(coded_result, model, cohort.settings)
    results = gather_results(
        "evaluate", cohort, measure, runner, model.alignment, model.usual_distance
    )
    return replace(results, model=model)


def gather_results(
    kind: str,
    cohort: Cohort,
    measure: Callable[[CohortCase], CaseResult],
    runner: Runner,
    alignment: Alignment,
    usual: float,
) -> Results:
    """Measure every case, and compare its Procrustes distance from the mean with the `usual`."""
    failures, measured = dict(cohort.failures), {}
    for result, case in zip(
        runner.map("Measuring", measure, cohort.cases), cohort.cases, strict=True
    ):
        if isinstance(result, Failure):
            failures[case.name] = result.message
        else:
            measured[result.name] = _with_outlier(result, case, alignment, usual)
    require_some(list(measured), failures)

    degree = int(cohort.settings.degree)
    samplings = cohort.template.samplings(degree, cohort.settings.points_for(degree))
    return Results(
        kind=kind,
        settings=cohort.settings,
        layer_names=cohort.layer_names,
        cases=tuple(
            measured.get(s.name) or failed(s.name, failures[s.name]) for s in cohort.sources
        ),
        method=cohort.template.method,
        mean_surfaces=layer_surfaces(
            samplings, place(alignment.mean, alignment.pose), mirrored=alignment.pose.mirrored
        ),
        notes=cohort.notes,
    )


def _with_outlier(
    result: CaseResult, case: CohortCase, alignment: Alignment, usual: float
) -> CaseResult:
    """A flipped or twisted correspondence leaves vertices far from their places on the mean."""
    size = centroid_size(alignment.mean)
    if usual < 1e-6 * size:
        return result
    distance = _distance_from_mean(case, alignment)
    result.figures["correspondence_outlier"] = distance / usual
    if distance < max(_OUTLIER_RATIO * usual, _OUTLIER_DISTANCE * size):
        return result
    warning = (
        f"Its points are {distance / usual:.1f} times as far from the mean shape's as is usual: "
        "check its segmentation and its correspondence."
    )
    return replace(result, warnings=(*result.warnings, warning))


def _distance_from_mean(case: CohortCase, alignment: Alignment) -> float:
    return procrustes_distance(case.fit.coefficients, alignment.mean, mirrored=case.fit.mirrored)


def fitted_result(template: Template, settings: Settings, case: CohortCase) -> CaseResult:
    """The harmonic surfaces' own errors."""
    surfaces, distances = harmonic_surfaces(template, settings, case.fit), case.distances
    within = True
    if not distances or settings.tolerance is not None:
        truths = true_locators(case, settings)
        distances = distances or _distances(surfaces, truths)
        within = settings.tolerance is None or is_within(surfaces, truths, settings.tolerance)
    result = _measured(template, settings, case, surfaces, distances, within=within, coded=False)
    result.figures["nonzeros"] = int(np.count_nonzero(case.fit.coefficients))
    return replace(result, coefficients=case.fit.coefficients)


def coded_result(model: Model, settings: Settings, case: CohortCase) -> CaseResult:
    """Encode, decode and measure."""
    truths = true_locators(case, settings)
    shape, pose = model.alignment.separate(case.fit.coefficients, mirrored=case.fit.mirrored)
    code = encode_case(model, shape, pose, truths, settings)
    surfaces = decode_surfaces(model, code)
    distances = _distances(surfaces, truths)
    result = _measured(
        model.template, settings, case, surfaces, distances, within=not code.missed, coded=True
    )
    harmonic = model.surfaces(shape, pose)
    unlikeness = model.novelty.judge(shape, pose.scale)
    result = replace(result, warnings=(*result.warnings, *unlikeness.warnings))
    result.figures.update(
        code_figures(model, code),
        harmonic_eof_percent=eof_percent(harmonic, case.fit.samples),
        hausdorff_to_harmonic_mm=max(
            two_way(*pair).hausdorff for pair in zip(surfaces, harmonic, strict=True)
        ),
        scale=pose.scale,
        novelty=unlikeness.score,
    )
    return replace(result, code=code, coefficients=place(decode_shape(model, code), pose))


def error_figures(
    errors: Sequence[Distances | TwoWay], surfaces: Sequence[Surface], samples: Sequence[Array]
) -> dict[str, float]:
    """The error columns of cases.csv, over all of a case's layers."""
    return {
        "hausdorff_mm": max(error.hausdorff for error in errors),
        "p95_mm": max(error.p95 for error in errors),
        "mean_mm": float(np.mean([error.mean for error in errors])),
        "eof_percent": eof_percent(surfaces, samples),
    }


def eof_percent(surfaces: Sequence[Surface], samples: Sequence[Array]) -> float:
    """The paper's EOF, |x' - x| / |x|, with x the corresponded points about their centre."""
    truth = np.concatenate(samples)
    difference = np.concatenate([surface.points for surface in surfaces]) - truth
    return float(100 * np.linalg.norm(difference) / np.linalg.norm(truth - truth.mean(axis=0)))


def _measured(
    template: Template,
    settings: Settings,
    case: CohortCase,
    surfaces: tuple[Surface, ...],
    errors: Sequence[Distances],
    *,
    within: bool,
    coded: bool,
) -> CaseResult:
    fit, source, names = case.fit, case.source, case.layer_names
    worst = max(errors, key=lambda error: error.hausdorff)
    figures: dict[str, float | str] = {
        **error_figures(errors, surfaces, fit.samples),
        "folded_percent": 100 * fit.folded,
        "size_mm": centroid_size(fit.coefficients),
        "volume_mm3": case.volume,
    }
    if len(names) > 1:
        figures |= {f"hausdorff_mm_{n}": e.hausdorff for n, e in zip(names, errors, strict=True)}
    details = {"subject": source.subject, "group": source.group, "mirrored": "yes" * fit.mirrored}
    figures |= {name: text for name, text in details.items() if text}

    warnings, notes = check_case(template, settings, case, surfaces, errors)
    if not within:
        warnings.insert(0, missed_tolerance(settings, coded=coded))
    return CaseResult(
        name=source.name,
        status="ok" if within else "out-of-tolerance",
        surfaces=surfaces,
        point_arrays=tuple({ERROR: e.both_ways, "Distance": e.forward} for e in errors),
        figures=figures,
        warnings=tuple(warnings),
        notes=tuple(notes),
        worst_point=worst.worst_point,
        voxel_size=case.voxel_size,
        paths=source.paths,
    )


def _distances(
    surfaces: Sequence[Surface], truths: Sequence[SurfaceLocator]
) -> tuple[Distances, ...]:
    errors = [two_way(*pair) for pair in zip(surfaces, truths, strict=True)]
    return keep_distances(surfaces, [truth.surface for truth in truths], errors)
