"""The list of cases that a selection gives in a scene."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from SRDSLib.core.case import ONLY_LAYER
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.io.case_file import is_mesh
from SRDSLib.io.discovery import CaseFile, find_cases
from SRDSLib.io.files import CASE_SUFFIXES, case_name, numbered_apart, reading, suffix_of
from SRDSLib.scene.entries import SKIP, Entry
from SRDSLib.scene.inputs import Input, offers
from SRDSLib.scene.nodes import browser_of, patient_of
from SRDSLib.scene.parts import Parts, form_of
from SRDSLib.scene.selection import ORGAN, Selection
from SRDSLib.scene.shapes import Shape
from SRDSLib.scene.split import with_roles
from SRDSLib.scene.walls import Shells, naturally


@dataclass(frozen=True, eq=False)
class Roster:
    """The `entries`, the `parts` on offer, and the `reading` settings that the ticks imply.

    `problem` says why the cases cannot be run as they are.
    """

    inputs: tuple[Input, ...] = ()
    entries: tuple[Entry, ...] = ()
    parts: tuple[str, ...] = ()
    ticked: tuple[str, ...] = ()
    reading: tuple[tuple[str, Any], ...] = ()
    problem: str = ""
    unlisted: int = 0  # nodes of the listed kinds that the scene also has
    mode: str = ORGAN  # the selection's, or else what the cases imply

    @property
    def used(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.role != SKIP]

    def entry(self, name: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.name == name), None)


def disk_input(path: str, labels: tuple[str, ...]) -> Input:
    """A file, folder or cohort table, as it is now."""
    _files.cache_clear()
    return Input(path=path, batch=Path(path).name, labels=labels)


def make_roster(
    scene: Any, selection: Selection, *, training: bool = True, spheres: Sequence[str] = ()
) -> Roster:
    """List the cases, which the `spheres` are not. Without `training`, all are tested."""
    inputs = tuple(
        i for i in _present(scene, selection.inputs) if i.path or i.node_id not in spheres
    )
    try:
        found = [e for place, given in enumerate(inputs) for e in _entries(scene, place, given)]
    except SRDSError as error:
        return Roster(inputs, problem=str(error))
    shells = Shells([entry for entry in found if _is_mesh(entry)], inputs)
    parts = Parts([entry for entry in found if not _is_mesh(entry)], inputs, selection)
    apart = parts.names and parts.single and all(len(e.file.paths) == 1 for e in found if e.file)
    if apart and (labelled := Shells(found, inputs)).named:  # a label map for each wall
        shells, parts = labelled, Parts([], inputs, selection)
    mode = selection.mode or shells.likely_mode()
    surfaces, unpaired = shells.cases(mode)

    entries = sorted(parts.cases() + surfaces, key=lambda entry: naturally(entry.name))
    names = numbered_apart([entry.name for entry in entries])
    entries = [replace(entry, name=name) for entry, name in zip(entries, names, strict=True)]
    marked = with_roles(entries, [inputs[e.origins[0]].batch for e in entries], selection, training)
    listed = {given.node_id for given in inputs} | set(spheres)
    kinds = ({i.node_id for i in offer.inputs} for offer in offers(scene) if offer.kind == "all")
    unlisted = sum(len(kind - listed) for kind in kinds if kind & listed)
    problem = parts.problem() or unpaired
    return Roster(
        inputs, marked, parts.names, parts.ticked, parts.reading(), problem, unlisted, mode
    )


def _is_mesh(entry: Entry) -> bool:
    if entry.file:
        return len(entry.file.paths) == 1 and _is_mesh_file(entry.file.paths[0])
    return form_of(entry) == "model"


def _present(scene: Any, chosen: Sequence[Input] | None) -> tuple[Input, ...]:
    """The inputs that still exist. When the last is deleted, the list follows the scene again."""
    inputs = tuple(i for i in chosen or () if i.path or scene.GetNodeByID(i.node_id))
    if inputs or chosen == ():
        return inputs
    return next((offer.inputs for offer in offers(scene)), ())


@lru_cache(maxsize=4096)
def _files(path: str) -> list[CaseFile]:
    return find_cases([path], Settings())


@lru_cache(maxsize=4096)
def _is_mesh_file(path: Path) -> bool:
    """A `.vtk` file may hold an image."""
    with suppress(SRDSError), reading(path):  # reading the case says why
        return is_mesh(path)
    return False


def _entries(scene: Any, place: int, given: Input) -> Iterator[Entry]:
    if given.path:
        for file in _files(given.path):
            yield Entry(file.name, (place,), {}, file, file.subject, file.group, file.side)
        return
    node = scene.GetNodeByID(given.node_id)
    if not node.IsA("vtkMRMLSequenceNode"):
        patient = patient_of(node)
        name = node.GetName()
        name = case_name(name) if suffix_of(name) in CASE_SUFFIXES else name
        name = name if patient in name else f"{patient} {name}"
        yield Entry(name, (place,), {ONLY_LAYER: Shape(node)}, subject=patient)
        return
    browser = browser_of(node)
    proxy = browser and browser.GetProxyNode(node)
    for frame in range(node.GetNumberOfDataNodes()):
        shapes = {ONLY_LAYER: Shape(node.GetNthDataNode(frame), holder=proxy)}
        name = f"{node.GetName()}_{frame:03d}"
        yield Entry(name, (place,), shapes, subject=node.GetName(), sequence=node, frame=frame)
