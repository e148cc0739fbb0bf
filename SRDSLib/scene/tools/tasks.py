"""The further tools' work, as the child process runs it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from SRDSLib.core.case import Case, Mask
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.geometry.remesh import decimated
from SRDSLib.model.model import Model
from SRDSLib.scene.jobs.process import Workspace
from SRDSLib.scene.jobs.tasks import stages
from SRDSLib.statistics.minimal import MinimalDeformation, minimal_deformation
from SRDSLib.workflows.cases import Source
from SRDSLib.workflows.landmarks import Carried, carry_landmarks, save_landmarks
from SRDSLib.workflows.modes import ModeStudy, modes
from SRDSLib.workflows.results import Results
from SRDSLib.workflows.simulate import simulate
from SRDSLib.workflows.sweep import Sweep, sweep_cohort
from SRDSLib.workflows.validation import Validation, cross_validate_cohort

_MOST_TRIANGLES = 8000  # of each simulated frame, which a saved scene holds


def deform(
    workspace: Workspace, source: Source, settings: Settings, options: dict[str, Any]
) -> Results:
    organ = extract_organ(source.read(settings), settings)
    layers = zip(
        organ.layer_names, (decimated(s, _MOST_TRIANGLES) for s in organ.surfaces), strict=True
    )
    with workspace.runner() as runner:
        return simulate(Case(source.name, dict(layers)), runner=runner, **options)


def landmarks(_: Workspace, results: Results, points: dict[str, Array]) -> Carried:
    return carry_landmarks(results, points)


def write_landmarks(_: Workspace, carried: Carried, folder: Path) -> None:
    save_landmarks(carried, folder)


def study_modes(_: Workspace, model: Model) -> ModeStudy:
    return modes(model)


def sweep(workspace: Workspace, settings: Settings, training: set[str], parameter: str) -> Sweep:
    """On the test cases, or in folds if there are none."""
    _, cohort = stages(workspace, settings)
    test = None
    if any(case.name not in training for case in cohort.cases):
        test = cohort.where(lambda source: source.name not in training)
    with workspace.runner() as runner:
        trained = cohort.where(lambda source: source.name in training)
        return sweep_cohort(trained, vary={parameter: ()}, test=test, runner=runner)


def cross_validate(workspace: Workspace, settings: Settings, add_one: bool) -> Validation:
    with workspace.runner() as runner:
        return cross_validate_cohort(stages(workspace, settings)[1], add_one=add_one, runner=runner)


def minimal(
    _: Workspace, vectors: Array, voxel_to_world: Array, mask: Mask | None, scaling: bool
) -> MinimalDeformation:
    return minimal_deformation(vectors, voxel_to_world, mask, scaling=scaling)


def save(_: Workspace, saver: Callable[..., None], found: Any, folder: Path, report: bool) -> None:
    saver(found, folder, report=report)
