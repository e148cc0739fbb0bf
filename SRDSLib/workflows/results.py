"""What a workflow gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from SRDSLib.core.case import Case
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array, Surface
from SRDSLib.model.coders import Code
from SRDSLib.model.model import Model

Status = Literal["ok", "failed", "out-of-tolerance"]
ERROR = "Error"
FIRST_COLUMNS = (
    "case",
    "status",
    "hausdorff_mm",
    "p95_mm",
    "mean_mm",
    "eof_percent",
    "nonzeros",
    "note",
)


@dataclass(frozen=True, eq=False)
class CaseResult:
    """One case's surfaces, one for each layer, where its input lay.

    `figures` are its columns of cases.csv. `point_arrays` holds each layer's per-vertex values,
    such as `Error` in mm. `warnings` ask for a look at the case, and `notes` only inform.
    """

    name: str
    status: Status
    surfaces: tuple[Surface, ...] = ()
    point_arrays: tuple[dict[str, Array], ...] = ()
    figures: dict[str, float | str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    coefficients: Array | None = None
    code: Code | None = None
    worst_point: Array | None = None
    voxel_size: tuple[float, float, float] | None = None
    paths: tuple[Path, ...] = ()

    @property
    def note(self) -> str:
        return " ".join((*self.warnings, *self.notes))

    @property
    def hausdorff(self) -> float:
        """The largest distance to the input's surface either way, in mm; NaN if unknown."""
        return float(self.figures.get("hausdorff_mm", np.nan))

    @property
    def has_grid(self) -> bool:
        """Whether it came from a label map file, whose grid can be read again."""
        return self.voxel_size is not None and bool(self.paths)

    def row(self) -> dict[str, float | str]:
        return {"case": self.name, "status": self.status, "note": self.note, **self.figures}


@dataclass(frozen=True, eq=False)
class Results:
    """A result for every input, in order. `kind` names the workflow.

    `mean_surfaces` are the cohort's mean shape in its mean pose, and `method` is the
    correspondence that was used.
    """

    kind: str
    settings: Settings
    layer_names: tuple[str, ...]
    cases: tuple[CaseResult, ...]
    method: str = ""
    mean_surfaces: tuple[Surface, ...] = ()
    model: Model | None = None
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether every case is."""
        return all(case.status == "ok" for case in self.cases)

    @property
    def codes(self) -> dict[str, Code]:
        return {case.name: case.code for case in self.cases if case.code}

    @property
    def columns(self) -> list[str]:
        """The columns of cases.csv."""
        return list(dict.fromkeys([*FIRST_COLUMNS, *(k for c in self.cases for k in c.figures)]))

    def as_cases(self) -> list[Case]:
        """The surfaces as inputs for another workflow."""
        return [
            Case(case.name, dict(zip(self.layer_names, case.surfaces, strict=True)))
            for case in self.cases
            if case.surfaces
        ]

    def values(self, column: str) -> Array:
        """A figure, for each of the cases that have it."""
        return np.array([c.figures[column] for c in self.cases if column in c.figures], float)

    def worst_first(self) -> list[CaseResult]:
        """Failed cases, then the others by falling Hausdorff distance."""
        return sorted(self.cases, key=lambda c: (c.status != "failed", -np.nan_to_num(c.hausdorff)))

    def percentile_map(self, percent: float = 90) -> tuple[Array, ...]:
        """For each layer, the error at each vertex that this share of the cases stays under."""
        measured = [
            c.point_arrays for c in self.cases if c.point_arrays and ERROR in c.point_arrays[0]
        ]
        return tuple(
            np.percentile([arrays[ERROR] for arrays in layer], percent, axis=0)
            for layer in zip(*measured, strict=True)
        )


def failed(name: str, cause: str) -> CaseResult:
    return CaseResult(name, "failed", warnings=(cause,))
