"""The figures and the viewer of a run's cases: their maps, and their correspondence."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from SRDSLib.core.surface import Array, Surface
from SRDSLib.report.document import Illustration
from SRDSLib.report.plates import draw_plate
from SRDSLib.report.specimens import (
    TEMPLATE,
    Colouring,
    Marks,
    Specimen,
    View,
    best_views,
    decimated,
    describe_views,
    signed_scale,
)
from SRDSLib.report.viewer import viewer_data
from SRDSLib.workflows.deviation import DEVIATION, Deviations, Z
from SRDSLib.workflows.results import ERROR, CaseResult, Results, scale_top
from SRDSLib.workflows.wording import p_words

_DRAWN_CASES = 6
_SHEET_COLUMNS, _SHEET_CASES, _SHEET_VERTICES = 12, 144, 240
_MEANINGS = {
    ERROR: "The distance to the segmentation's surface, both ways: anatomy that a surface misses "
    "shows at the nearest place on it.",
    DEVIATION: "How far the surface lies outside (red) or inside (blue) the normal shape.",
    "Uncertainty": "How far the true surface may lie from this one, nine times in ten. A target's "
    "line starts where rigid motion alone would put it, and its ring is its 90% bound. Carried "
    "meshes are gold.",
    Z: "That deviation in the normals' standard deviations.",
}


def illustrate(
    results: Results, marked: Callable[[Specimen, CaseResult], Specimen] = lambda shown, _: shown
) -> tuple[list[Illustration], dict[str, Any] | None]:
    """The figures of the cases, and the viewer's data. `marked` adds to what a case shows."""
    cases = [case for case in results.worst_first() if case.surfaces]
    if not cases:
        return [], None
    judged = [case for case in results.judged.worst_first() if case.surfaces]
    scales = _scales(results, judged)
    painted = [rgb / 255 for rgb in results.template_colours()] if results.mean_surfaces else []
    specimens = {case.name: marked(_specimen(case, scales, painted), case) for case in cases}

    drawn, which = judged[:_DRAWN_CASES], ""
    if len(judged) > _DRAWN_CASES and ERROR in scales:
        drawn[-2:] = judged[len(judged) // 2], judged[-1]
        which = " The four cases with the largest errors, then a typical case and the best."
    elif len(judged) > _DRAWN_CASES:
        which = f" The first {_DRAWN_CASES} cases of the table."
    chosen = [specimens[case.name] for case in drawn]
    views = best_views(chosen[0], all_round=len(chosen) == 1)
    columns = 3 if len(views) == 2 and len(results.layer_names) == 1 else 2
    figures = [
        Illustration(
            (array or "surfaces").lower(),
            f"{array} maps" if array else "Surfaces",
            f"{_MEANINGS.get(array, '')}{which} {describe_views(views)}",
            draw_plate(chosen, scales.get(array), views, columns=columns),
        )
        for array in scales or [""]
    ]

    means: list[Specimen] = []
    unlike: list[CaseResult] = []
    if painted and len(cases) > 1:
        sheet, unlike = _template_sheet(cases, results.mean_surfaces, painted, views[0])
        figures.append(sheet)
    if painted and len(judged) > 1 and ERROR in scales:
        maps = {scales[ERROR]: results.percentile_map(), TEMPLATE: painted}
        means = [
            Specimen("Mean shape", results.mean_surfaces, maps, "90th percentile of the error")
        ]
        text = "The mean shape, coloured by the error that nine cases in ten stay under there."
        plate = draw_plate(means, scales[ERROR], views)
        text += f" {describe_views(views)}"
        figures.insert(0, Illustration("error_p90", "Where the errors are", text, plate))

    # A large cohort does not fit in the page, so the cases that most need a look go in first.
    warned = [case for case in cases if case.warnings]
    needed = dict.fromkeys(
        case.name for case in (*drawn, *unlike[:_SHEET_COLUMNS], *warned, *cases)
    )
    viewer = viewer_data(
        [*means, *map(specimens.__getitem__, needed)], results.layer_names, views[0]
    )
    ranks = {name: rank for rank, name in enumerate(specimens)}
    viewer["specimens"].sort(key=lambda specimen: ranks.get(specimen["title"], -1))
    return figures, viewer | {"omitted": len(means) + len(cases) - len(viewer["specimens"])}


def _scales(results: Results, cases: Sequence[CaseResult]) -> dict[str, Colouring]:
    """One colour scale for all cases, for each point array that is shown."""
    if isinstance(results, Deviations):
        offsets = (arrays[DEVIATION] for case in cases for arrays in case.point_arrays)
        return {
            DEVIATION: signed_scale("Deviation, mm outward", offsets),
            Z: Colouring("Z", scale_top(results.limit), signed=True),
        }
    if not cases[0].point_arrays or not cases[0].point_arrays[0]:
        return {}
    array = next(iter(cases[0].point_arrays[0]))
    peaks = [max(float(arrays[array].max()) for arrays in case.point_arrays) for case in cases]
    # One very bad case must not turn every other map a single colour.
    top = scale_top(min(max(peaks), 1.5 * float(np.median(peaks))))
    return {array: Colouring(f"{array}, mm", top)}


def _specimen(
    case: CaseResult, scales: Mapping[str, Colouring], painted: Sequence[Array]
) -> Specimen:
    maps: dict[Colouring, Sequence[Array]] = {
        scale: [arrays[name] for arrays in case.point_arrays] for name, scale in scales.items()
    }
    if painted:
        maps[TEMPLATE] = painted
    specimen = Specimen(case.name, case.surfaces, maps)
    if Z in scales and case.worst_point is not None:
        peak = Marks("The most unusual place", case.worst_point[None], "#1d2730")
        return replace(specimen, caption=p_words(float(case.figures["p"])), marks=[peak])
    if ERROR in scales:
        return replace(specimen, caption=f"largest error {case.hausdorff:.2f} mm")
    return specimen


def _template_sheet(
    cases: Sequence[CaseResult], means: Sequence[Surface], painted: Sequence[Array], view: View
) -> tuple[Illustration, list[CaseResult]]:
    """Thumbnails in the template's colours, and the cases from the least like the mean."""
    kept, faces = zip(*(decimated(m, _SHEET_VERTICES) for m in means), strict=True)
    maps = {TEMPLATE: [colours[index] for colours, index in zip(painted, kept, strict=True)]}

    def coarse(surfaces: Sequence[Surface]) -> list[Surface]:
        return [Surface(s.points[i], f) for s, i, f in zip(surfaces, kept, faces, strict=True)]

    def normalised(surfaces: Sequence[Surface]) -> Array:
        points = np.concatenate([surface.points for surface in surfaces])
        points -= points.mean(axis=0)
        return np.asarray(points / np.linalg.norm(points))

    starts = {re.sub(r"[^_ -]*$", "", case.name) for case in cases}
    shared = starts.pop() if len(starts) == 1 else ""
    # No case is turned onto the mean, for that would hide the very flip that is looked for.
    mean, likeness, thumbnails = normalised(coarse(means)), {}, {}
    for case in cases:
        surfaces, title = coarse(case.surfaces), case.name.removeprefix(shared)
        if np.linalg.det(mean.T @ normalised(surfaces)) < 0:
            surfaces = [Surface(s.points * [-1, 1, 1], s.faces) for s in surfaces]
            title += "*"
        likeness[case] = np.sum(mean * normalised(surfaces)) if case.corresponds else -np.inf
        thumbnails[case] = Specimen(title, surfaces, maps)
    unlike = sorted(cases, key=likeness.__getitem__)
    shown = [Specimen("Mean", coarse(means), maps), *map(thumbnails.__getitem__, unlike)]
    caption = (
        "A point has the colour of its place on the mean shape, and each case lies as it was "
        "scanned. Colours that run another way than the mean's show a flip or twist, unless the "
        f"organ itself lay so. The least like the mean come first. {describe_views([view])}"
    )
    caption += " A star marks a mirror image." * any(s.title.endswith("*") for s in shown)
    caption += f" Names are shown without “{shared}”." * bool(shared)
    if len(shown) > _SHEET_CASES:
        caption += (
            f" The other {len(shown) - _SHEET_CASES} cases are more like the mean than these."
        )
    columns, height = (_SHEET_COLUMNS, 9) if len(shown) > 24 else (_SHEET_COLUMNS // 2, 26)
    plate = draw_plate(shown[:_SHEET_CASES], TEMPLATE, [view], columns=columns, height=height)
    return Illustration("correspondence", "Correspondence", caption, plate), unlike
