"""What the report of a recovery adds: its points, outliers, targets and carried meshes."""

from dataclasses import replace
from itertools import islice

import numpy as np

from SRDSLib.core.surface import Array, Surface
from SRDSLib.report.specimens import Marks, Specimen, decimated
from SRDSLib.workflows.recover import RecoveredCase
from SRDSLib.workflows.results import CaseResult

_MOST_POINTS, _MOST_TARGETS, _MOST_CARRIED_VERTICES = 2000, 300, 10_000
_LISTED_TARGETS = 50


def with_observations(specimen: Specimen, case: CaseResult) -> Specimen:
    """With its points and what it carried, thinned evenly where they are many."""
    assert isinstance(case, RecoveredCase)

    def some(items: Array, most: int) -> Array:
        return items[:: len(items) // most + 1]

    seen, outliers = case.points[~case.outliers], case.points[case.outliers]
    marks = [
        Marks("Points", some(seen, _MOST_POINTS), "#f58ad0"),
        Marks("Outliers", some(outliers, _MOST_POINTS), "#ff6a00"),
    ]
    caption = f"{len(case.points)} points, {len(outliers)} of them outliers"
    if targets := case.targets:
        names, starts, ends, bounds = (
            some(np.array(column), _MOST_TARGETS) for column in zip(*targets, strict=True)
        )
        labels = [f"{name}, within {mm:.1f} mm" for name, mm in zip(names, bounds, strict=True)]
        marks.append(Marks("Targets", ends, "#1c4fd7", labels, starts, bounds))
    carried = {}
    for name, mesh in case.meshes.items():
        kept, faces = decimated(mesh, _MOST_CARRIED_VERTICES)
        carried[name] = Surface(mesh.points[kept], faces)
    return replace(specimen, caption=caption, carried=carried, marks=marks)


def target_rows(cases: list[CaseResult]) -> list[dict[str, object]]:
    """The first carried targets. targets/ has them all."""
    rows = (
        {
            "Case": case.name,
            "Number": number,
            "Target": target.name,
            "Place, LPS mm": ", ".join(f"{x:.1f}" for x in target.after),
            "Moved by deformation, mm": float(np.linalg.norm(target.after - target.before)),
            "90% bound, mm": target.bound_mm,
        }
        for case in cases
        if isinstance(case, RecoveredCase)
        for number, target in enumerate(case.targets, 1)
    )
    return list(islice(rows, _LISTED_TARGETS))
