"""One case of the list, and the copy of it that the child process gets."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from SRDSLib.core.case import Case, Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.io.case_file import CaseFile
from SRDSLib.scene.cases.reading import ShapeNode, named_points, points_stamp
from SRDSLib.workflows.cases import Source

TRAIN, TEST, SKIP = "train", "test", "skip"
LANDMARKS_OF = "SRDS.LandmarksOf"  # a point list's attribute, with the name of its case
SCAN = "SRDS.Scan"  # a simulated sequence's reference to a volume, or attribute with a path


@dataclass(frozen=True, eq=False)
class SceneCase:
    """A case: a `file`, or a shape for each layer. `origins` are its inputs' places in the list.

    The frame of a `sequence` also has its `frame` number. `landmarks` is a point list's node.
    """

    name: str
    origins: tuple[int, ...]
    shapes: dict[str, ShapeNode] = field(default_factory=dict)
    file: CaseFile | None = None
    subject: str = ""
    group: str = ""
    side: str = ""
    role: str = ""
    sequence: Any = None
    frame: int = 0
    landmarks: Any = None

    @property
    def scan_file(self) -> Path | None:
        """The scan that a cohort table gave it, or the case that it was simulated from."""
        inherited = self.sequence and self.sequence.GetAttribute(SCAN)
        return self.file.scan if self.file else Path(inherited) if inherited else None

    def source(self, settings: Settings) -> Source:
        """A copy that the scene can no longer change. A case that cannot be read says why later."""
        details: dict[str, Any] = {"subject": self.subject, "group": self.group, "side": self.side}
        try:
            landmarks = named_points(self.landmarks) if self.landmarks else {}
            if self.file:
                return replace(self.file, name=self.name, placed_landmarks=landmarks, **details)
            layers = {layer: shape.read() for layer, shape in self.shapes.items()}
            taken = [label for shape in self.shapes.values() for label in shape.labels]
            neighbours = next(iter(self.shapes.values())).neighbours(taken)
        except SRDSError as error:
            return CaseFile(self.name, (), problem=f"{self.name}: " + error.message)
        case = Case(self.name, layers, landmarks=landmarks, neighbours=neighbours, **details)
        if not any(shape.is_warped for shape in self.shapes.values()):
            return case
        try:
            return self._warped(case, settings)
        except SRDSError as error:
            return CaseFile(self.name, (), problem=error.message)

    def stamp(self) -> object:
        """Quick to take, and different whenever the `source` may be."""
        marks = self.landmarks
        labels = marks and map(
            marks.GetNthControlPointLabel, range(marks.GetNumberOfControlPoints())
        )
        details = (self.subject, self.group, self.side, marks and (*labels, *points_stamp([marks])))
        if self.file:
            return details, _file_states(self.file)
        return details, [(layer, shape.stamp()) for layer, shape in self.shapes.items()]

    def _warped(self, case: Case, settings: Settings) -> Case:
        organ, first = extract_organ(case, settings), next(iter(self.shapes.values()))
        layers = zip(organ.layer_names, organ.surfaces, strict=True)
        warped = {name: self.shapes.get(name, first).warp(surface) for name, surface in layers}
        return replace(case, layers=dict(warped), notes=organ.notes)


def fingerprint(source: Source) -> str:
    """Names a case's content, and is the same after its scene has been saved and opened."""
    digest = hashlib.sha256(repr((source.subject, source.group, source.side)).encode())
    marks = source.placed_landmarks if isinstance(source, CaseFile) else source.landmarks
    for name, point in sorted(marks.items()):
        digest.update(name.encode() + _rounded(point))
    if isinstance(source, CaseFile):
        digest.update(repr((source.frame, source.problem, _file_states(source))).encode())
        return digest.hexdigest()[:32]
    for layer in source.layers.values():
        if isinstance(layer, Mask):
            exact, placed = np.packbits(layer.voxels), layer.voxel_to_world
        else:
            exact, placed = np.ascontiguousarray(layer.faces), layer.points.astype(np.float32)
        digest.update(exact.tobytes() + _rounded(placed))
    return digest.hexdigest()[:32]


def _rounded(values: Array) -> bytes:
    # The offset keeps round numbers, which are common, away from the steps of the rounding.
    return bytes(np.floor(values * 1000 + 0.318).astype(np.int64).tobytes())


def _file_states(file: CaseFile) -> list[tuple[int, int]]:
    states = [path.stat() for path in (*file.paths, file.landmarks) if path and path.exists()]
    return [(state.st_size, state.st_mtime_ns) for state in states]


_LONGEST_CHECK = 0.03  # seconds


class CaseCopies:
    """Copies that are taken again only when their cases change."""

    def __init__(self) -> None:
        self._stamps: dict[str, object] = {}
        self._copies: dict[str, tuple[Source, str]] = {}

    def of(self, entry: SceneCase, settings: Settings) -> tuple[Source, str]:
        """The copy, and its fingerprint."""
        stamp = (entry.stamp(), settings.hollow, settings.piece)
        if self._stamps.get(entry.name) != stamp:
            source = entry.source(settings)
            self._stamps[entry.name], self._copies[entry.name] = (
                stamp,
                (source, fingerprint(source)),
            )
        return self._copies[entry.name]

    def differ(
        self,
        entries: Sequence[SceneCase],
        applied: Mapping[str, list[str]],
        settings: Settings,
        *,
        fully: bool,
    ) -> bool | None:
        """Whether the cases are other than those `applied`; None if another call must finish."""
        if {e.name: e.role for e in entries} != {k: v[0] for k, v in applied.items() if k}:
            return True
        copying = 0.0
        for entry in entries:
            started, before = time.monotonic(), self._copies.get(entry.name)
            copy = self.of(entry, settings)
            if copy[1] != applied[entry.name][1]:
                return True
            copying += (copy is not before) * (time.monotonic() - started)
            if copying > _LONGEST_CHECK and not fully:
                return None
        return False
