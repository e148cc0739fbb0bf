"""Corresponded harmonic surfaces, with no dictionary."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Surface
from SRDSLib.correspondence.sampling import layer_surfaces
from SRDSLib.harmonics.basis import place
from SRDSLib.io.meshes import read_mesh
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.registration.procrustes import (
    Frame,
    distance_after_similarity,
    learn_frame,
    shape_size,
)
from SRDSLib.workflows.cohort import Cohort, correspond
from SRDSLib.workflows.fitting import FittedCase
from SRDSLib.workflows.measuring import fitted_result
from SRDSLib.workflows.members import require_some
from SRDSLib.workflows.results import CaseResult, Results, failed
from SRDSLib.workflows.sources import Inputs, find_sources

Spheres = str | Path | Sequence[str | Path]

_OUTLIER_RATIO = 2.5
_OUTLIER_DISTANCE = 0.15  # of the organ's radius; nearer than this, a ratio means nothing


def fit(
    inputs: Inputs, *, sphere: Spheres = (), runner: Runner | None = None, **options: Any
) -> Results:
    """Put cases in correspondence, decompose them in harmonics, and measure the errors.

    `inputs` are files, folders, cohort tables or `Case`s, and `options` are `Settings`. `sphere`
    is the meshes' own map to the sphere, one file for each layer.
    """
    runner = runner or Runner()
    return measure_fits(fit_cohort(inputs, Settings(**options), runner, sphere), runner)


def fit_cohort(inputs: Inputs, settings: Settings, runner: Runner, sphere: Spheres = ()) -> Cohort:
    """Find the cases and put them in correspondence."""
    paths = [sphere] if isinstance(sphere, str | Path) else sphere
    maps: list[Surface] = [read_mesh(Path(path)) for path in paths]
    return correspond(find_sources(inputs, settings), settings, runner, maps)


def measure_fits(cohort: Cohort, runner: Runner) -> Results:
    """The errors of a cohort's harmonic surfaces."""
    coefficients = np.array([case.fit.coefficients for case in cohort.cases])
    mirrored = [case.fit.mirrored for case in cohort.cases]
    frame = learn_frame(coefficients, mirrored, "similarity")
    measure = partial(fitted_result, cohort.template, cohort.settings)
    peers = [frame.separate(c, mirrored=m)[0] for c, m in zip(coefficients, mirrored, strict=True)]
    return gather_results("fit", cohort, measure, runner, frame, peers)


def gather_results(
    kind: str,
    cohort: Cohort,
    measure: Callable[[FittedCase], CaseResult],
    runner: Runner,
    frame: Frame,
    peers: Iterable[Any],
) -> Results:
    """Measure every case, and compare its correspondence with that of the `peers`' shapes."""
    usual = float(np.median([distance_after_similarity(shape, frame.mean) for shape in peers]))
    failures, measured = dict(cohort.failures), {}
    for result, case in zip(
        runner.map("Measuring", measure, cohort.cases), cohort.cases, strict=True
    ):
        if isinstance(result, Failure):
            failures[case.member.name] = result.message
        else:
            measured[result.name] = _with_outlier(result, case, frame, usual)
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
            samplings, place(frame.mean, frame.pose), mirrored=frame.pose.mirrored
        ),
        notes=cohort.notes,
    )


def _with_outlier(result: CaseResult, case: FittedCase, frame: Frame, usual: float) -> CaseResult:
    """A flipped or twisted correspondence leaves vertices far from their places on the mean."""
    size = shape_size(frame.mean)
    if usual < 1e-6 * size:
        return result
    distance = distance_after_similarity(
        case.fit.coefficients, frame.mean, mirrored=case.fit.mirrored
    )
    result.figures["correspondence_outlier"] = distance / usual
    if distance < max(_OUTLIER_RATIO * usual, _OUTLIER_DISTANCE * size):
        return result
    warning = (
        f"Its points are {distance / usual:.1f} times as far from the mean shape's as is usual: "
        "check its segmentation and its correspondence."
    )
    return replace(result, warnings=(*result.warnings, warning))
