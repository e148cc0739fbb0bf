"""A training set from one case: its simulated deformations, as a sequence in the scene."""

from collections.abc import Callable
from typing import Any

from SRDSLib.core.settings import Settings
from SRDSLib.scene.cases.case import SceneCase
from SRDSLib.scene.cases.selection import ORGAN, WALLS, CaseInput, Selection
from SRDSLib.scene.display.maps import ColourScale, clear_stage, colour, shaded_polydata
from SRDSLib.scene.display.playback import add_frame, play
from SRDSLib.scene.display.views import look_at, show_input
from SRDSLib.scene.jobs.scheduler import Job, call
from SRDSLib.scene.session import Session
from SRDSLib.scene.tools import tasks
from SRDSLib.workflows.results import Results, scale_top

_SIMULATED = "SRDS.Simulated"


def is_real(entry: SceneCase) -> bool:
    """Whether a case is still there, and is not itself a deformation."""
    if entry.sequence:
        return bool(entry.sequence.GetScene() and not entry.sequence.GetAttribute(_SIMULATED))
    return all(shape.node.GetScene() for shape in entry.shapes.values())


def simulate(
    session: Session,
    entry: SceneCase,
    settings: Settings,
    options: dict[str, Any],
    done: Callable[[Results], None],
) -> None:
    """Deform a case, and make its deformations the cases. `options` are `SRDSLib.simulate`'s."""

    def job() -> Job:
        source, _ = session.copies.of(entry, settings)
        results = yield call(tasks.deform, source, settings.as_dict() | options)
        show_input(session.scene, session.case_list.entries, entry)
        inputs = _add_sequences(session.scene, entry.name, results)
        session.select(Selection(inputs, WALLS if len(inputs) > 1 else ORGAN))
        done(results)

    session.start("Simulating", job())


def _add_sequences(scene: Any, name: str, results: Results) -> tuple[CaseInput, ...]:
    """One for each wall, in one browser. They are inputs now, so a later run leaves them alone."""
    browser, proxies, inputs = None, [], []
    several = len(results.layer_names) > 1
    for index, layer in enumerate(results.layer_names):
        title = scene.GenerateUniqueName(f"{name} simulated" + f" {layer}" * several)
        sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", title)
        sequence.SetAttribute(_SIMULATED, "yes")
        sequence.SetIndexName("deformation")
        sequence.SetIndexUnit("")
        for frame, case in enumerate(results.cases):
            mesh = shaded_polydata(case.surfaces[index], case.point_arrays[index])
            add_frame(sequence, mesh, str(frame))
        proxy = scene.AddNewNodeByClass("vtkMRMLModelNode", title)
        proxy.SetAndObservePolyData(mesh)
        proxy.CreateDefaultDisplayNodes()
        browser = play(sequence, proxy, browser)
        proxies.append(proxy)
        inputs.append(CaseInput(sequence.GetID(), batch=layer))
    clear_stage(scene)
    top = scale_top(results.values("displacement_mm").max())
    colour(proxies, ColourScale("Displacement", "Moved (mm)", top))
    look_at(scene, results.cases[0].surfaces)
    return tuple(inputs)
