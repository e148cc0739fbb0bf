"""What Apply needs, and the job that it runs."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import PARAMETERS, Settings
from SRDSLib.core.surface import Surface
from SRDSLib.scene import tasks
from SRDSLib.scene.copies import Copies
from SRDSLib.scene.entries import TEST, TRAIN
from SRDSLib.scene.inputs import grey_images
from SRDSLib.scene.jobs import Call, call
from SRDSLib.scene.roster import Roster
from SRDSLib.scene.selection import Selection
from SRDSLib.scene.shapes import Shape
from SRDSLib.scene.study import Study
from SRDSLib.workflows.sources import Source
from SRDSLib.workflows.tuning import Plan

Applied = dict[str, list[str]]


def obstacle(scene: Any, study: Study, roster: Roster) -> str:
    """Why the cases cannot be run, if they cannot."""
    if roster.problem:
        return roster.problem
    if not roster.entries:
        if grey_images(scene):
            return "SRDS needs a segmentation. Draw the organ on the image, or add some cases."
        return "There are no cases yet. Load segmentations, add files, or load the example."
    if not roster.used:
        return "Every case is left out. Mark some for training."
    untrained = study.loaded_model is None and all(e.role == TEST for e in roster.used)
    if untrained and len(roster.used) > 1:
        return "There is nothing to learn from. Mark some cases for training, or load a model."
    segmented = (
        shape.node.GetSegmentation().GetNumberOfSegments()
        if shape.node.IsA("vtkMRMLSegmentationNode")
        else True
        for entry in roster.used
        for shape in entry.shapes.values()
    )
    if not any(entry.file for entry in roster.used) and not any(segmented):
        return "The segmentation has no segments. Add one in Segment Editor, and paint the organ."
    return ""


def options_of(settings: Settings) -> dict[str, Any]:
    """The settings that have controls of their own; the labels come from the ticks."""
    return {k: v for k, v in settings.as_dict().items() if k not in ("labels", "layers")}


def coding_choice(options: dict[str, Any]) -> dict[str, Any]:
    """All the coding settings, which go together, if any differs from its default."""
    usual = {k: v for k, v in Settings().as_dict().items() if PARAMETERS[k].stage == "code"}
    chosen = {name: options.get(name, default) for name, default in usual.items()}
    return {} if chosen == usual else chosen


def pinned(selection: Selection, roster: Roster, trained: bool) -> Selection:
    """The list and the split as they were run, which loading or deleting a node must not shift."""
    marks = dict(selection.marks)
    for entry in roster.entries if trained else ():
        marks[entry.name] = marks.get(entry.name, {}) | {"role": entry.role}
    return replace(selection, inputs=roster.inputs, marks=marks)


def run_key(scene: Any, study: Study) -> list[str]:
    """What results depend on besides the cases and the settings."""
    model = study.loaded_model
    return [model.fingerprint if model else "", *(n.GetName() for n in _spheres(scene, study))]


def apply_job(
    scene: Any, study: Study, roster: Roster, settings: Settings, copies: Copies
) -> Generator[Call | None, Any, tuple[tasks.Packed, Applied]]:
    """Copy the cases out of the scene one at a time, and have the child process run them."""
    applied, model = {"": run_key(scene, study)}, study.loaded_model
    sphere = tuple(_sphere(node) for node in _spheres(scene, study))
    training, testing = list[Source](), list[Source]()
    for entry in roster.used:
        copy = copies.of(entry, settings)
        applied[entry.name] = [entry.role, copy.fingerprint]
        alone = model is None and len(roster.used) == 1
        (training if entry.role == TRAIN or alone else testing).append(copy.source)
        yield None
    packed = yield call(tasks.run, Plan(tuple(training), tuple(testing), model, sphere), settings)
    return packed, applied


def _spheres(scene: Any, study: Study) -> list[Any]:
    return [node for node_id in study.spheres if (node := scene.GetNodeByID(node_id))]


def _sphere(node: Any) -> Surface:
    try:
        sphere = Shape(node).read()
    except SRDSError as error:
        raise SRDSError(f"The sphere map {node.GetName()}: {error}") from None
    assert isinstance(sphere, Surface)
    return sphere
