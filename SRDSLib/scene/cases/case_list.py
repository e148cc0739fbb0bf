"""The cases that a selection gives: the ticked segments of each, and its part in the split."""

import re
from collections import Counter, defaultdict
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
from SRDSLib.io.discovery import CaseFile, find_cases, passed_over
from SRDSLib.io.files import CASE_SUFFIXES, case_name, numbered_apart, reading, suffix_of
from SRDSLib.io.labels import name_key
from SRDSLib.scene.cases.case import LANDMARKS_OF, SKIP, TEST, TRAIN, SceneCase
from SRDSLib.scene.cases.reading import ShapeNode, labels_of
from SRDSLib.scene.cases.selection import CASES, ORGAN, WALLS, CaseInput, Selection, offers
from SRDSLib.scene.cases.walls import WallPairing, naturally
from SRDSLib.scene.jobs.tasks import SCANNED
from SRDSLib.scene.nodes import OUTPUT, browser_of, patient_of

_TRAIN = re.compile("(?<![a-z])train(ing)?(?![a-z])")
_TEST = re.compile("(?<![a-z])test(s|ing)?(?![a-z])")


@dataclass(frozen=True, eq=False)
class CaseList:
    """The `entries`, the `parts` on offer, and the `reading` settings that the ticks imply.

    `problem` says why the cases cannot be run as they are.
    """

    inputs: tuple[CaseInput, ...] = ()
    entries: tuple[SceneCase, ...] = ()
    parts: tuple[str, ...] = ()
    ticked: tuple[str, ...] = ()
    reading: tuple[tuple[str, Any], ...] = ()
    problem: str = ""
    unlisted: int = 0  # nodes of the listed kinds that the scene also has
    mode: str = ORGAN  # the selection's, or else what the cases imply

    @property
    def used(self) -> list[SceneCase]:
        return [entry for entry in self.entries if entry.role != SKIP]

    def entry(self, name: str) -> SceneCase | None:
        return next((entry for entry in self.entries if entry.name == name), None)


def disk_input(path: str, labels: tuple[str, ...]) -> CaseInput:
    """A file, folder or cohort table, as it is now."""
    _files.cache_clear()
    skipped_on_disk.cache_clear()
    return CaseInput(path=path, batch=Path(path).name, labels=labels)


@lru_cache(maxsize=1)
def skipped_on_disk(paths: tuple[str, ...]) -> str:
    """Say where the folders hold patients who are not listed."""
    with suppress(SRDSError):  # the list's problem
        return " ".join(passed_over(paths, [file for path in paths for file in _files(path)]))
    return ""


def split_folders(folder: Path) -> list[Path]:
    """A data set's folders for training and testing, if it has both; or else the folder itself."""
    with suppress(OSError):
        inside = sorted(path for path in folder.iterdir() if path.is_dir())
        halves = [[p for p in inside if word.search(p.name.lower())] for word in (_TRAIN, _TEST)]
        if all(len(half) == 1 for half in halves):
            return [half[0] for half in halves]
    return [folder]


def point_lists(scene: Any) -> list[Any]:
    """The user's, which could be landmarks."""
    nodes = scene.GetNodesByClass("vtkMRMLMarkupsFiducialNode")
    return [n for n in nodes if not n.GetHideFromEditors() and not n.GetAttribute(OUTPUT)]


def lists_named_after(scene: Any, entries: Sequence[SceneCase]) -> dict[str, Any]:
    """The point list of each case that has one with its name, or from a file with its name."""
    names, found = {name_key(entry.name): entry.name for entry in entries}, {}
    for node in point_lists(scene):
        file = node.GetStorageNode() and node.GetStorageNode().GetFileName()
        if name := names.get(name_key(case_name(Path(file).name) if file else node.GetName())):
            found[name] = node
    return found


def use_landmarks(scene: Any, case: str, node: Any) -> None:
    """Make a point list, or None, a case's landmarks. A saved scene keeps that."""
    for other in point_lists(scene):
        if other.GetAttribute(LANDMARKS_OF) == case:
            other.RemoveAttribute(LANDMARKS_OF)
    if node:
        node.SetAttribute(LANDMARKS_OF, case)


def list_cases(
    scene: Any,
    selection: Selection,
    *,
    training: bool = True,
    spheres: Sequence[str] = (),
    split: bool = True,
) -> CaseList:
    """List the cases, which the `spheres` are not. Without `training`, all are tested.

    Without `split`, none is tested unless its mark or its folder says so.
    """
    inputs = tuple(
        i for i in _present(scene, selection.inputs) if i.path or i.node_id not in spheres
    )
    try:
        found = [e for place, given in enumerate(inputs) for e in _entries(scene, place, given)]
    except SRDSError as error:
        return CaseList(inputs, problem=error.message)
    shells = WallPairing([entry for entry in found if _is_mesh(entry)], inputs)
    parts = OrganParts([entry for entry in found if not _is_mesh(entry)], inputs, selection)
    apart = parts.names and parts.single and all(len(e.file.paths) == 1 for e in found if e.file)
    if apart and (labelled := WallPairing(found, inputs)).named:  # a label map for each wall
        shells, parts = labelled, OrganParts([], inputs, selection)
    mode = selection.mode or shells.likely_mode()
    surfaces, unpaired = shells.cases(mode)

    entries = sorted(parts.cases() + surfaces, key=lambda entry: naturally(entry.name))
    names = numbered_apart([entry.name for entry in entries])
    marks = {node.GetAttribute(LANDMARKS_OF): node for node in point_lists(scene)}
    entries = [
        replace(entry, name=name, landmarks=marks.get(name))
        for entry, name in zip(entries, names, strict=True)
    ]
    marked = with_roles(
        entries, [inputs[e.origins[0]].batch for e in entries], selection, training, split
    )
    listed = {given.node_id for given in inputs} | set(spheres)
    kinds = ({i.node_id for i in offer.inputs} for offer in offers(scene) if offer.kind == "all")
    unlisted = sum(len(kind - listed) for kind in kinds if kind & listed)
    problem = parts.problem() or unpaired
    return CaseList(
        inputs, marked, parts.names, parts.ticked, parts.reading(), problem, unlisted, mode
    )


def _is_mesh(entry: SceneCase) -> bool:
    if entry.file:
        return len(entry.file.paths) == 1 and _is_mesh_file(entry.file.paths[0])
    return form_of(entry) == "model"


def _present(scene: Any, chosen: Sequence[CaseInput] | None) -> tuple[CaseInput, ...]:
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


def _entries(scene: Any, place: int, given: CaseInput) -> Iterator[SceneCase]:
    if given.path:
        for file in _files(given.path):
            yield SceneCase(file.name, (place,), {}, file, file.subject, file.group, file.side)
        return
    node = scene.GetNodeByID(given.node_id)
    if not node.IsA("vtkMRMLSequenceNode"):
        patient = patient_of(node)
        name = node.GetName()
        name = case_name(name) if suffix_of(name) in CASE_SUFFIXES else name
        name = name if patient in name else f"{patient} {name}"
        yield SceneCase(name, (place,), {ONLY_LAYER: ShapeNode(node)}, subject=patient)
        return
    browser = browser_of(node)
    proxy = browser and browser.GetProxyNode(node)
    for frame in range(node.GetNumberOfDataNodes()):
        shapes = {ONLY_LAYER: ShapeNode(node.GetNthDataNode(frame), holder=proxy)}
        name = f"{node.GetName()}_{frame:03d}"
        yield SceneCase(name, (place,), shapes, subject=node.GetName(), sequence=node, frame=frame)


_MOST_SCANNED = 4 * SCANNED  # each patient may have a folder
_Layers = dict[str, tuple[str, ...]]


def form_of(entry: SceneCase) -> str:
    """What holds a case that is not yet split into parts: file, model, segmentation or volume."""
    if entry.file:
        return "file"
    node = entry.shapes[ONLY_LAYER].node
    if node.IsA("vtkMRMLVolumeNode"):
        return "volume"
    return "model" if node.IsA("vtkMRMLModelNode") else "segmentation"


class OrganParts:
    """Each form of case answers only for the parts that it offers.

    So label 2 of the files on disk and a segment drawn in the scene can be ticked as one organ.
    """

    def __init__(
        self, entries: Sequence[SceneCase], inputs: Sequence[CaseInput], selection: Selection
    ):
        self._entries, self._selection = entries, selection
        self._offered: dict[str, dict[str, None]] = defaultdict(dict)
        scanned, spellings, single = Counter[str](), dict[str, str](), True
        for entry in entries:
            form, given = form_of(entry), inputs[entry.origins[0]]
            few = scanned[given.batch] < SCANNED and scanned.total() < _MOST_SCANNED
            if form != "volume" or few:
                scanned[given.batch] += form == "volume"
                labels = given.labels if entry.file else labels_of(entry.shapes[ONLY_LAYER].node)
                # Spellings of one name are offered once, but two segments of one case stay two.
                twins = len(set(map(name_key, labels))) < len(labels)
                own = (n if twins else spellings.setdefault(name_key(n), n) for n in labels)
                self._offered[form] |= dict.fromkeys(own)
                single &= len(labels) < 2
        self.names = tuple({name: None for own in self._offered.values() for name in own})
        ticked = {
            n if n in self.names else spellings.get(name_key(n)) for n in selection.ticked or ()
        }
        self.ticked = tuple(name for name in self.names if name in ticked)
        if selection.ticked is None and single:
            self.ticked = self.names
        self.single = single
        # Where each case has one segment or label, that is the organ, whatever it is called.
        self._only = single and self.ticked == self.names

    def problem(self) -> str:
        if self.names and not self.ticked:
            return "Tick the segments or labels that make up the organ."
        several = len(self._own("file", self.ticked)) > 1
        if self._selection.mode == CASES and self._offered.get("file") and several:
            return "Labels in files on disk cannot be separate cases. Load the files first."
        return ""

    def cases(self) -> list[SceneCase]:
        if self._selection.mode == CASES and self.ticked:
            return [case for entry in self._entries for case in self._separated(entry)]
        return [_with_layers(entry, self._layers(form_of(entry))) for entry in self._entries]

    def reading(self) -> tuple[tuple[str, Any], ...]:
        """The settings by which files are read, and which the model remembers."""
        form = "file" if self._offered.get("file") else next(iter(self._offered), "")
        layers = self._layers(form)
        if ONLY_LAYER not in layers:
            return (("layers", layers),)
        several_cases = self._selection.mode == CASES and len(layers[ONLY_LAYER]) > 1
        return (("labels", () if several_cases else layers[ONLY_LAYER]),)

    def _layers(self, form: str) -> _Layers:
        if self._selection.mode == WALLS and self.ticked:
            walls = self._selection.layers(self.ticked)
            return {name: self._own(form, parts) for name, parts in walls.items()}
        return {ONLY_LAYER: () if self._only else self._own(form, self.ticked)}

    def _own(self, form: str, parts: tuple[str, ...]) -> tuple[str, ...]:
        """With none of its own, a case is refused for lacking the others."""
        return tuple(part for part in parts if part in self._offered.get(form, ())) or parts

    def _separated(self, entry: SceneCase) -> list[SceneCase]:
        if entry.file:
            return [entry]
        cases, present = [], set(map(name_key, labels_of(entry.shapes[ONLY_LAYER].node)))
        for part in (part for part in self.ticked if name_key(part) in present):
            sides = set(re.findall("[a-z]+", part.lower())) & {"left", "right"}
            cases.append(
                replace(
                    _with_layers(entry, {ONLY_LAYER: (part,)}),
                    name=f"{entry.name} {part}",
                    subject=entry.subject or entry.name,
                    side=sides.pop() if len(sides) == 1 else "",
                )
            )
        return cases


def _with_layers(entry: SceneCase, layers: _Layers) -> SceneCase:
    if entry.file:
        return entry
    whole, walls = entry.shapes[ONLY_LAYER], len(layers) > 1
    shapes = {name: replace(whole, labels=own, is_wall=walls) for name, own in layers.items()}
    return replace(entry, shapes=shapes)


def with_roles(
    entries: Sequence[SceneCase],
    batches: Sequence[str],
    selection: Selection,
    training: bool,
    split: bool,
) -> tuple[SceneCase, ...]:
    """Test a folder called "test", or every fourth subject, or with few every third case."""
    marks = selection.marks
    entries = [replace(e, **marks.get(e.name, {})) for e in entries]  # type: ignore[arg-type]
    if not training:
        return tuple(replace(e, role=SKIP if e.role == SKIP else TEST) for e in entries)
    tested = [bool(_TEST.search(b.lower())) for b in batches]
    if all(tested) or not any(tested):
        tested = _evenly(entries) if split else [False] * len(entries)
    return tuple(
        replace(entry, role=entry.role or (TEST if test else TRAIN))
        for entry, test in zip(entries, tested, strict=True)
    )


def _evenly(entries: Sequence[SceneCase]) -> list[bool]:
    owners = [entry.subject or entry.name for entry in entries]
    subjects = list(dict.fromkeys(owners))
    if len(subjects) < 3:
        return [place % 3 == 2 for place in range(len(entries))]
    chosen = set(subjects[3::4] or subjects[-1:])
    return [owner in chosen for owner in owners]
