"""Whole surfaces from points, contours or partial meshes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.harmonics.basis import place
from SRDSLib.io.case_file import is_mesh
from SRDSLib.io.discovery import find_point_files
from SRDSLib.io.meshes import read_mesh
from SRDSLib.io.model_file import ModelInput, as_model
from SRDSLib.io.points import read_points
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.recovery.fitting import Recovered, Recovery
from SRDSLib.workflows.cases import find_sources, require_some
from SRDSLib.workflows.checks import crossing_warnings
from SRDSLib.workflows.results import CaseResult, Results, failed

UNCERTAINTY = "Uncertainty"

Points = str | Path | Array | Surface


def recover(
    model: ModelInput,
    inputs: Points | Iterable[Points] | Mapping[str, Points],
    *,
    near: str | Path | Surface | None = None,
    noise: float | None = None,
    runner: Runner | None = None,
) -> Results:
    """Recover one case from each point file, or (n, 3) array in LPS mm; a mapping names them.

    `near` is a surface, or a mesh or label map file, that lies about where the organ does.
    `noise` is the points' standard deviation in mm; unless given, it is estimated.
    """
    model, runner = as_model(model), runner or Runner()
    named = _named(inputs)
    if isinstance(near, str | Path):
        near = _read_surface(Path(near), model)
    work = partial(_recover_case, Recovery(model, near=near, noise=noise))
    outcomes = dict(zip(named, runner.map("Recovering", work, list(named.items())), strict=True))
    failures = {name: o.message for name, o in outcomes.items() if isinstance(o, Failure)}
    require_some([name for name in named if name not in failures], failures)
    cases = tuple(
        failed(n, o.message) if isinstance(o, Failure) else o for n, o in outcomes.items()
    )
    results = Results(
        "recover", model.settings, model.layer_names, cases, model.template.method, model=model
    )
    return replace(results, notes=(_summary(cases),))


def _summary(cases: Iterable[CaseResult]) -> str:
    """The bound means little for a case that is not pinned down."""
    pinned = [case.figures for case in cases if case.figures.get("pinned_down") == "yes"]
    if not pinned:
        return "No case is pinned down by its points, so do not rely on these surfaces."
    mean, largest = (
        np.median([float(figures[f"{which}_uncertainty_mm"]) for figures in pinned])
        for which in ("mean", "largest")
    )
    return (
        f"In a typical case that is pinned down, the uncertainty is {mean:.2f} mm on average and "
        f"{largest:.2f} mm at most. About one vertex in ten is farther out than its uncertainty."
    )


def recovered_result(name: str, model: Model, recovered: Recovered) -> CaseResult:
    """A recovered organ as a row of the table, with its uncertainty as a point array."""
    bounds = np.concatenate(recovered.uncertainty)
    return CaseResult(
        name,
        "ok",
        recovered.surfaces,
        point_arrays=tuple({UNCERTAINTY: u.astype(np.float32)} for u in recovered.uncertainty),
        figures={
            "pinned_down": "yes" if recovered.pinned_down else "no",
            "mean_uncertainty_mm": float(bounds.mean()),
            "largest_uncertainty_mm": float(bounds.max()),
            "points": len(recovered.strays),
            "strays": int(recovered.strays.sum()),
            "noise_mm": recovered.noise,
            **{f"next_{a}": float(x) for a, x in zip("xyz", recovered.next_point, strict=True)},
        },
        warnings=(
            *recovered.warnings,
            *recovered.notes,  # an organ far from its place may be another, or the other side's
            *crossing_warnings(model.layer_names, recovered.surfaces),
        ),
        coefficients=place(recovered.shape, recovered.pose),
    )


def _recover_case(recovery: Recovery, case: tuple[str, Points]) -> CaseResult:
    name, source = case
    paths = (Path(source),) if isinstance(source, str | Path) else ()
    source = source.points if isinstance(source, Surface) else source
    points = read_points(paths[0]) if paths else np.asarray(source)
    try:
        recovered = recovery.fit(points)
    except SRDSError as error:
        raise SRDSError(f"{name}: ", error.message) from None
    if not recovered.fits:
        raise SRDSError(f"{name}: {recovered.warnings[0]}")
    return replace(recovered_result(name, recovery.model, recovered), paths=paths)


def _named(inputs: Points | Iterable[Points] | Mapping[str, Points]) -> dict[str, Points]:
    """Files by name, and then arrays as they were given."""
    if isinstance(inputs, Mapping):
        named = dict(inputs)
    else:
        given = [inputs] if isinstance(inputs, str | Path | np.ndarray | Surface) else list(inputs)
        named = {**find_point_files([Path(i) for i in given if isinstance(i, str | Path)])}
        arrays = [item for item in given if not isinstance(item, str | Path)]
        named |= {f"points [{number}]": array for number, array in enumerate(arrays, 1)}
    if not named:
        raise SRDSError("There are no points. Give a markups file, a table or a partial mesh.")
    return named


def _read_surface(path: Path, model: Model) -> Surface:
    if is_mesh(path):
        return read_mesh(path)
    source, *others = find_sources(path, model.settings)
    if others:
        raise SRDSError(
            f"{path} holds {len(others) + 1} cases. Give ", Option("near"), " one surface."
        )
    layers = extract_organ(source.read(model.settings), model.settings).closed
    return max(layers, key=Surface.volume)
