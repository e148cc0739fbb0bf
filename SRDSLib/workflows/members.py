"""Reading a cohort's cases, and setting aside those that cannot belong to it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from SRDSLib.core.case import Case, Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.geometry.organ import Organ, extract_organ
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.workflows.sources import Source

_KEPT_VERTICES = 1_500_000  # about 110 MB of surfaces; the rest are read again when needed
_WRONG_UNIT = 5.0  # centimetres are a factor of 10, and no organ varies by 5 in length
_USUAL_SIZE = 25.0
_SMALLEST_SIZE = 0.3
_MOST_LOST = 0.1
_NAMED_FAILURES = 10


@dataclass(frozen=True, eq=False)
class Member:
    """A case that could be read. `size` is its root mean square radius in mm."""

    source: Source
    digest: str
    layer_names: tuple[str, ...]
    size: float
    volume: float
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    voxel_size: tuple[float, float, float] | None
    kept: Organ | None

    @property
    def name(self) -> str:
        return self.source.name

    def organ(self, settings: Settings) -> Organ:
        """Its surfaces, in the order of the cohort's layers."""
        organ = self.kept or extract_organ(self.source.read(settings), settings)
        if len(self.layer_names) == 1 or organ.layer_names == self.layer_names:
            return organ
        order = [organ.layer_names.index(name) for name in self.layer_names]
        return replace(
            organ,
            layer_names=self.layer_names,
            surfaces=tuple(organ.surfaces[i] for i in order),
            closed=tuple(organ.closed[i] for i in order),
        )


def read_members(
    sources: Sequence[Source],
    settings: Settings,
    runner: Runner,
    *,
    layer_names: tuple[str, ...] | None = None,
    size: float | None = None,
) -> tuple[list[Member], dict[str, str]]:
    """The cases with the expected layers and size (the cohort's own, by default), and failures."""
    members, failures, vertices = [], {}, 0
    for member, source in zip(
        runner.map("Reading", partial(_read, settings), sources), sources, strict=True
    ):
        if isinstance(member, Failure):
            failures[source.name] = member.message
            continue
        vertices += sum(len(surface.points) for surface in member.organ(settings).closed)
        kept = member.kept if vertices <= _KEPT_VERTICES else None
        members.append(replace(member, source=source, kept=kept))
    require_some(members, failures)

    layer_names = layer_names or Counter(m.layer_names for m in members).most_common(1)[0][0]
    size = size or _typical_size([member.size for member in members])
    for member in members:
        if misfit := _misfit(member, layer_names, size):
            failures[member.name] = f"{member.name}: {misfit}"
    members = [replace(m, layer_names=layer_names) for m in members if m.name not in failures]
    require_some(members, failures)
    return members, failures


def require_some(survivors: Sequence[object], failures: Mapping[str, str]) -> None:
    """Stop, with the causes, when every case has failed."""
    if survivors:
        return
    causes = list(failures.values())
    if len(causes) == 1:
        raise SRDSError(causes[0])
    more = [f"... and {len(causes) - _NAMED_FAILURES} more."] * (len(causes) > _NAMED_FAILURES)
    lines = [f"None of the {len(causes)} cases could be used:", *causes[:_NAMED_FAILURES], *more]
    raise SRDSError("\n  ".join(lines))


def _read(settings: Settings, source: Source) -> Member:
    case = source.read(settings)
    organ = extract_organ(case, settings)
    size = float(np.mean([surface.size() for surface in organ.closed]))
    volume = max(surface.volume() for surface in organ.closed)
    return Member(
        source=source,
        digest=source.digest(),
        layer_names=organ.layer_names,
        size=size,
        volume=volume,
        notes=(*organ.notes, *_tunnel_notes(organ)),
        warnings=tuple(_size_warnings(case, settings, size, volume)),
        voxel_size=organ.voxel_size,
        kept=organ,
    )


def _tunnel_notes(organ: Organ) -> list[str]:
    tunnels = sum(1 - int(s.euler_number() // 2) for s in organ.closed)
    return [f"It has {tunnels} tunnel{'s' * (tunnels > 1)}, which the surface spans."] * (
        tunnels > 0
    )


def _size_warnings(case: Case, settings: Settings, size: float, volume: float) -> Iterator[str]:
    """Errors are measured from the input's surface, so they cannot show what that has lost."""
    if size < _SMALLEST_SIZE:
        yield f"Its radius is only {size:.2g} mm: check that its unit is millimetres."
    masks = [layer for layer in case.layers.values() if isinstance(layer, Mask)]
    labelled = max((np.count_nonzero(m.voxels) * m.spacing.prod() for m in masks), default=0)
    if settings.piece == "only" and volume < (1 - _MOST_LOST) * labelled:
        yield (
            f"Its surface holds {volume / labelled:.0%} of the label's volume. The rest was in "
            "other pieces, or was smoothed away because the organ is few voxels across."
        )


def _typical_size(sizes: list[float]) -> float:
    """The median; of two middle cases, the one more like an organ in millimetres."""
    middle = sorted(sizes)[(len(sizes) - 1) // 2 : len(sizes) // 2 + 1]
    return min(middle, key=lambda size: abs(np.log(size / _USUAL_SIZE)))


def _misfit(member: Member, layer_names: tuple[str, ...], size: float) -> str:
    if len(member.layer_names + layer_names) > 2 and set(member.layer_names) != set(layer_names):
        return (
            f"its layers are {', '.join(member.layer_names)}, where {', '.join(layer_names)} "
            "are expected. Name each wall with --layer NAME=LABELS, or in "
            "a cohort table's columns."
        )
    if not 1 / _WRONG_UNIT < member.size / size < _WRONG_UNIT:
        return (
            f"its radius is about {member.size:.3g} mm, where {size:.3g} mm is expected. It is "
            "another organ, or its unit is not millimetres: save it again in millimetres."
        )
    return ""
