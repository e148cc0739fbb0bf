"""Telling when separate nodes or files are the walls of cases, and pairing them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from operator import and_
from pathlib import Path
from typing import Any

import numpy as np

from SRDSLib.core.case import ONLY_LAYER
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array
from SRDSLib.io.meshes import read_mesh
from SRDSLib.scene.cases.case import SceneCase
from SRDSLib.scene.cases.selection import ORGAN, UNSAID, WALLS, CaseInput
from SRDSLib.scene.nodes import browser_of

_Walls = dict[str, list[SceneCase]]

_WALL_WORD = re.compile(
    r"(?<![a-z])(?:[lr]v)?"
    r"(?:(?P<inside>inner|endo(?:card[a-z]*)?|lumen|white)|(?P<outside>outer|epi(?:card[a-z]*)?|pial))"
    r"(?![a-z])"
)
_MOST_WALLS = 4
_PROTRUDING = 0.02  # of an organ's length: walls that meet at a rim may overshoot it


class WallPairing:
    """Meshes, or label maps of one part, of which each may be a case or one wall of a case."""

    def __init__(self, entries: Sequence[SceneCase], inputs: Sequence[CaseInput]) -> None:
        self._folders = {
            e: e.file.paths[0].parent.name if e.file else inputs[e.origins[0]].batch
            for e in entries
        }
        self._entries = sorted(entries, key=lambda entry: naturally(self._title(entry)))
        self._words = {entry: self._wall_word(entry) for entry in entries}
        self.named = {"inside", "outside"} <= {side for side, _ in self._words.values()}

    def likely_mode(self) -> str:
        """Walls if their names or one browser say so. Nesting alone could also be two phases."""
        sequences = {entry.sequence for entry in self._entries}
        browsers = {sequence and browser_of(sequence) for sequence in sequences}
        if self.named or (len(sequences) > 1 and len(browsers) == 1 and None not in browsers):
            return WALLS
        nested = (_are_nested(walls) for walls in self._groupings() if self._pair_up(walls))
        return UNSAID if any(nested) else ORGAN

    def cases(self, mode: str) -> tuple[list[SceneCase], str]:
        """The cases, and why they cannot be run if they cannot."""
        if mode == UNSAID:
            return self._entries, (
                "Some among these lie inside others, as an organ's walls do. Say under "
                '"Organ" whether they are walls, or each is a case.'
            )
        if mode != WALLS or len(self._entries) < 2:
            return self._entries, ""
        groupings = list(self._groupings())
        if walls := next(filter(self._pair_up, groupings), None):
            rows = zip(*walls.values(), strict=True)
            return [self._case(dict(zip(walls, row, strict=True))) for row in rows], ""
        if not groupings and len(self._entries) <= _MOST_WALLS and not self._entries[0].sequence:
            return [self._case({entry.name: entry for entry in self._entries})], ""
        found = [f"{name} ({len(wall)})" for walls in groupings[:1] for name, wall in walls.items()]
        return self._entries, (
            f"The walls {', '.join(found) or 'among these'} do not pair up. Give each wall its "
            "own name or folder, and a shape for every case with the number of that case; or say "
            'under "Organ" that each is a case.'
        )

    def _title(self, entry: SceneCase) -> str:
        return f"{self._folders[entry]} {entry.name}"

    def _wall_word(self, entry: SceneCase) -> tuple[str, str]:
        """Which side the folder or else the name gives a shape, and what that wall is called."""
        folder = self._folders[entry]
        for text, name in ((folder, folder), (entry.name, "")):
            words = list(_WALL_WORD.finditer(re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower()))
            if len({word.lastgroup for word in words}) == 1:
                return str(words[0].lastgroup), name or words[0][0]
        return "", ""

    def _groupings(self) -> Iterator[_Walls]:
        """By the word for the wall, by folder or sequence, and by name without its numbers."""
        for wall_of in (
            lambda entry: self._words[entry][1] or "unnamed" if self.named else "",
            self._folders.__getitem__,
            lambda entry: "_".join(re.findall(r"[^\W\d_]+", entry.name)),
        ):
            walls = defaultdict(list)
            for entry in self._entries:
                walls[wall_of(entry) or "unnamed"].append(entry)
            sides = ({self._words[entry][0] for entry in wall} for wall in walls.values())
            if len(walls) > 1 and not (self.named and any(len(own) > 1 for own in sides)):
                yield walls

    def _pair_up(self, walls: _Walls) -> bool:
        marks = [_marks([self._title(entry) for entry in wall]) for wall in walls.values()]
        alike = len({bool(entry.file) for entry in self._entries}) == 1
        return alike and len(walls) <= _MOST_WALLS and marks.count(marks[0]) == len(marks)

    def _case(self, walls: dict[str, SceneCase]) -> SceneCase:
        first, row = next(iter(walls.values())), list(walls.values())
        shared = reduce(and_, (Counter(re.findall(r"[^\W_]+", entry.name)) for entry in row))
        name = "_".join(shared.elements())
        if first.sequence:
            name = f"frame_{first.frame:03d}"
        elif not re.search(r"[^\W\d_]", name):
            folders = {self._folders[entry] for entry in row}
            name = f"{(len(folders) == 1 and folders.pop()) or 'case'} {name}".strip()
        case = replace(first, name=name, origins=tuple(entry.origins[0] for entry in row))
        if first.file:
            paths = tuple(entry.file.paths[0] for entry in row if entry.file)
            return replace(case, file=replace(first.file, paths=paths, layer_names=tuple(walls)))
        return replace(case, shapes={wall: e.shapes[ONLY_LAYER] for wall, e in walls.items()})


def naturally(name: str) -> list[Any]:
    """A key under which case 2 comes before case 10."""
    return [int(p) if i % 2 else p for i, p in enumerate(re.split("([0-9]+)", name.casefold()))]


def _marks(titles: Sequence[str]) -> list[Counter[Any]]:
    """What sets each title apart from the rest: its numbers, or failing those its words."""
    marks: list[Counter[Any]] = []
    for pattern, value in ((r"\d+", int), (r"[^\W\d_]+", str.casefold)):
        tokens = [Counter(map(value, re.findall(pattern, title))) for title in titles]
        shared = reduce(and_, tokens)
        if any(marks := [own - shared for own in tokens]):
            break
    return marks


def _are_nested(walls: _Walls) -> bool:
    """Whether one wall's box holds the others', in the first case and in the last."""
    for place in (0, -1):
        boxes = np.array([_box(wall[place]) for wall in walls.values()])
        sizes = np.linalg.norm(boxes[:, 1] - boxes[:, 0], axis=1)
        low, high = boxes[sizes.argmax()]
        beyond = np.max([low - boxes[:, 0], boxes[:, 1] - high])
        margin = _PROTRUDING * sizes.max()
        if not (beyond < margin and sizes.min() < sizes.max() - margin):
            return False
    return True


def _box(entry: SceneCase) -> Array:
    """The lowest and highest corners; NaN if there is no mesh."""
    if entry.file:
        return _file_box(entry.file.paths[0])
    bounds = [0.0] * 6
    entry.shapes[ONLY_LAYER].node.GetRASBounds(bounds)
    return np.reshape(bounds, (3, 2)).T if bounds[0] <= bounds[1] else np.full((2, 3), np.nan)


@lru_cache(maxsize=64)
def _file_box(path: Path) -> Array:
    try:
        points = read_mesh(path).points
    except SRDSError:  # reading the case says why
        return np.full((2, 3), np.nan)
    return np.array([points.min(axis=0), points.max(axis=0)])
