"""Copies of the cases, taken again only when they change, and whether results still match them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from SRDSLib.core.settings import Settings
from SRDSLib.scene.entries import Entry, fingerprint
from SRDSLib.workflows.sources import Source

_LONGEST_CHECK = 0.03  # seconds


@dataclass(frozen=True, eq=False)
class Copy:
    stamp: object
    source: Source
    fingerprint: str


class Copies:
    def __init__(self) -> None:
        self._copies: dict[str, Copy] = {}

    def of(self, entry: Entry, settings: Settings) -> Copy:
        stamp = (entry.stamp(), settings.hollow, settings.piece)
        if entry.name not in self._copies or self._copies[entry.name].stamp != stamp:
            source = entry.source(settings)
            self._copies[entry.name] = Copy(stamp, source, fingerprint(source))
        return self._copies[entry.name]

    def differ(
        self,
        entries: Sequence[Entry],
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
            if copy.fingerprint != applied[entry.name][1]:
                return True
            copying += (copy is not before) * (time.monotonic() - started)
            if copying > _LONGEST_CHECK and not fully:
                return None
        return False
