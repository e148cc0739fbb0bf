"""Finding a cohort's cases, reading them, and setting aside those that cannot belong to it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from SRDSLib.core.case import Case, Mask
from SRDSLib.core.errors import Message, Option, SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Surface
from SRDSLib.correspondence.fit import Fit
from SRDSLib.geometry.organ import Organ, extract_organ
from SRDSLib.geometry.topology import genus
from SRDSLib.io.case_file import case_from, is_shape
from SRDSLib.io.discovery import CaseFile, find_cases
from SRDSLib.io.files import numbered_apart
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.workflows.results import Distances


class SimpleITKImage(Protocol):
    def GetPixelID(self) -> Any: ...


class PolyData(Protocol):
    def GetPolys(self) -> Any: ...


Source = Case | CaseFile
Input = str | Path | Source | Surface | Mask | SimpleITKImage | PolyData
Inputs = Input | Iterable[Input] | Mapping[str, Input]


def find_sources(inputs: Inputs, settings: Settings) -> list[Source]:
    """A mapping's cases as given. Otherwise those in files, by name, and then the others."""
    if isinstance(inputs, Mapping):
        sources = [_named(str(name), item, settings) for name, item in inputs.items()]
    else:
        given = _listed(inputs)
        paths = [item for item in given if isinstance(item, str | Path)]
        sources = [*find_cases(paths, settings)] if paths else []
        for number, item in enumerate(given):
            sources += [] if isinstance(item, str | Path) else _sources_of(item, number, settings)
    if not sources:
        raise SRDSError("There are no cases. Give a file, a folder or a cohort table.")
    name, count = Counter(source.name for source in sources).most_common(1)[0]
    if count > 1:
        raise SRDSError(f"{count} cases are called {name!r}. Give each its own name.")
    return sources


def sources_in_order(inputs: Inputs, settings: Settings) -> list[Source]:
    """Each input's cases in turn, repeats included, for results that are rows without names."""
    if isinstance(inputs, Mapping):
        return find_sources(inputs, settings)
    found = [s for n, item in enumerate(_listed(inputs)) for s in _sources_of(item, n, settings)]
    names = [source.name for source in found]
    names = names if len(set(names)) == len(names) else numbered_apart(names)
    return find_sources(dict(zip(names, found, strict=True)), settings)


def _listed(inputs: Any) -> list[Any]:
    several = isinstance(inputs, Iterable) and not isinstance(inputs, str) and not is_shape(inputs)
    return list(inputs) if several else [inputs]


def _named(name: str, item: Input, settings: Settings) -> Source:
    source, *others = _sources_of(item, name, settings)
    if others:
        raise SRDSError(f"{item} holds {len(others) + 1} cases. Give the name {name!r} to one.")
    return replace(source, name=name)


def _sources_of(item: object, name: str | int, settings: Settings) -> Sequence[Source]:
    name = f"case_{name:03}" if isinstance(name, int) else name
    if isinstance(item, str | Path):
        return find_cases([item], settings)
    if isinstance(item, Source):
        return [item]
    if not is_shape(item):
        raise SRDSError(
            f"{name} is of the type {type(item).__name__}. Give a path, a SimpleITK image, a "
            "vtkPolyData, a Surface, a Case, or for an array, Mask(voxels, voxel_to_world)."
        )
    try:
        return [case_from(name, item, settings)]
    except SRDSError as error:  # like a bad file, it costs only itself
        return [CaseFile(name, (), problem=error.message)]


_KEPT_VERTICES = 1_500_000  # about 110 MB of surfaces; the rest are read again when needed
_WRONG_UNIT = 5.0  # centimetres are a factor of 10, and no organ varies by 5 in length
_USUAL_SIZE = 25.0
_SMALLEST_SIZE = 0.3
_MOST_LOST = 0.1
_NAMED_FAILURES = 10


@dataclass(frozen=True, eq=False)
class CohortCase:
    """A case that could be read, and its fit once it has one. `size` is its radius in mm.

    `distances` are those of the fit's own surfaces, if they have been measured already.
    """

    source: Source
    digest: str
    layer_names: tuple[str, ...]
    size: float
    volume: float
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    voxel_size: tuple[float, float, float] | None
    kept: Organ | None
    fitted: Fit | None = None
    distances: tuple[Distances, ...] = ()

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def fit(self) -> Fit:
        assert self.fitted is not None
        return self.fitted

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


class Extraction(NamedTuple):
    """The `cases` that could be read, and in `failures` the cause for each other source."""

    sources: tuple[Source, ...]
    cases: tuple[CohortCase, ...]
    failures: dict[str, str]


def read_cases(
    sources: Sequence[Source],
    settings: Settings,
    runner: Runner,
    *,
    layer_names: tuple[str, ...] | None = None,
    size: float | None = None,
) -> Extraction:
    """The cases with the expected layers and size (the cohort's own, by default)."""
    cases, failures, vertices = [], {}, 0
    for case, source in zip(
        runner.map("Reading", partial(_read, settings), sources), sources, strict=True
    ):
        if isinstance(case, Failure):
            failures[source.name] = case.message
            continue
        vertices += sum(len(surface.points) for surface in case.organ(settings).closed)
        kept = case.kept if vertices <= _KEPT_VERTICES else None
        cases.append(replace(case, source=source, kept=kept))
    require_some(cases, failures)

    layer_names = layer_names or Counter(c.layer_names for c in cases).most_common(1)[0][0]
    size = size or _typical_size([case.size for case in cases])
    for case in cases:
        if misfit := _misfit(case, layer_names, size):
            failures[case.name] = f"{case.name}: " + misfit
    cases = [replace(c, layer_names=layer_names) for c in cases if c.name not in failures]
    require_some(cases, failures)
    return Extraction(tuple(sources), tuple(cases), failures)


def require_some(survivors: Sequence[object], failures: Mapping[str, str]) -> None:
    """Stop, with the causes, when every case has failed."""
    if survivors:
        return
    causes = list(failures.values())
    if len(causes) == 1:
        raise SRDSError(causes[0])
    more = [f"... and {len(causes) - _NAMED_FAILURES} more."] * (len(causes) > _NAMED_FAILURES)
    lines = [f"None of the {len(causes)} cases could be used:", *causes[:_NAMED_FAILURES], *more]
    raise SRDSError(Message("\n  ").join(lines))


def _read(settings: Settings, source: Source) -> CohortCase:
    given = source.read(settings)
    organ = extract_organ(given, settings)
    size = float(np.mean([surface.size() for surface in organ.closed]))
    volume = max(surface.volume() for surface in organ.closed)
    return CohortCase(
        source=source,
        digest=source.digest(),
        layer_names=organ.layer_names,
        size=size,
        volume=volume,
        notes=(*organ.notes, *_genus_notes(organ)),
        warnings=tuple(_size_warnings(given, settings, size, volume)),
        voxel_size=organ.voxel_size,
        kept=organ,
    )


def _genus_notes(organ: Organ) -> list[str]:
    handles = sum(genus(surface) for surface in organ.closed)
    return [f"It has {handles} tunnel{'s' * (handles > 1)}, which the surface spans."] * (
        handles > 0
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


def _misfit(case: CohortCase, layer_names: tuple[str, ...], size: float) -> str:
    if len(case.layer_names + layer_names) > 2 and set(case.layer_names) != set(layer_names):
        return Message(
            f"its layers are {', '.join(case.layer_names)}, where {', '.join(layer_names)} "
            "are expected. Name each wall with ",
            Option("layers"),
            ", or in a cohort table's columns.",
        )
    if not 1 / _WRONG_UNIT < case.size / size < _WRONG_UNIT:
        return (
            f"its radius is about {case.size:.3g} mm, where {size:.3g} mm is expected. It is "
            "another organ, or its unit is not millimetres: save it again in millimetres."
        )
    return ""
