"""Drawing a run's results: the error map, the original, and the worst point."""

from collections.abc import Sequence
from typing import Any

from SRDSLib.core.surface import Surface, swap_ras_lps
from SRDSLib.scene.maps import (
    ON_STAGE,
    Scale,
    clear_stage,
    colour,
    draw_layers,
    hide,
    layer_nodes,
    retitle,
    show_outlines,
)
from SRDSLib.scene.nodes import output, outputs
from SRDSLib.scene.study import View
from SRDSLib.scene.views import to_the_left
from SRDSLib.workflows.outcome import Outcome
from SRDSLib.workflows.results import ERROR, CaseResult

RECONSTRUCTION, ORIGINAL, COHORT, WORST = "reconstruction", "original", "cohort", "worst"
_TITLES = {RECONSTRUCTION: "Error (mm)", COHORT: "90th percentile\nof error (mm)"}


def draw_case(scene: Any, outcome: Outcome, case: CaseResult, view: View) -> None:
    """A case's reconstruction, coloured by its error."""
    if not case.surfaces:
        clear_stage(scene)
        return
    clear_stage(scene, RECONSTRUCTION, ORIGINAL, WORST)
    layers = outcome.results.layer_names
    nodes = draw_layers(
        scene, RECONSTRUCTION, "SRDS reconstruction", layers, case.surfaces, case.point_arrays
    )
    colour(nodes, Scale(ERROR, _TITLES[RECONSTRUCTION], view.limit), wall=view.wall)
    mark_worst(scene, case)


def draw_cohort(scene: Any, outcome: Outcome, view: View) -> None:
    """On the mean shape, the error that nine in ten of the cases stay under."""
    results = outcome.judged
    clear_stage(scene, COHORT)
    arrays = [{ERROR: errors} for errors in results.percentile_map()]
    nodes = draw_layers(
        scene, COHORT, "SRDS 90th percentile", results.layer_names, results.mean_surfaces, arrays
    )
    colour(nodes, Scale(ERROR, _TITLES[COHORT], view.limit), outline=False, wall=view.wall)


def draw_original(
    scene: Any, layer_names: Sequence[str], surfaces: Sequence[Surface], manner: str
) -> list[Surface]:
    """The input's own surface, through or beside the map, as it was drawn."""
    if manner == "hidden" or not surfaces:
        hide(layer_nodes(scene, ORIGINAL))
        return []
    beside = manner == "beside"
    if beside:
        shift = to_the_left(scene, surfaces)
        surfaces = [Surface(surface.points + shift, surface.faces) for surface in surfaces]
    name = "SRDS original (moved aside)" if beside else "SRDS original"
    for node in draw_layers(scene, ORIGINAL, name, layer_names, surfaces):
        display = node.GetDisplayNode()
        display.SetColor(0.95, 0.92, 0.88)
        display.SetOpacity(1.0 if beside and len(surfaces) == 1 else 0.4)
        display.SetVisibility(True)
    return list(surfaces)


def show_in_slices(scene: Any, view: View, visible: bool) -> None:
    """Whether the slices have the shown case at all."""
    show_outlines(layer_nodes(scene, RECONSTRUCTION), visible)
    for role, wanted in ((ORIGINAL, view.original == "through"), (WORST, True)):
        for node in layer_nodes(scene, role):
            node.GetDisplayNode().SetVisibility2D(visible and wanted)


def mark_worst(scene: Any, case: CaseResult | None) -> None:
    if case is None or case.worst_point is None:
        hide(outputs(scene, f"{ON_STAGE}{WORST}/"))
        return
    node = point_marker(scene, WORST, "SRDS worst point", (1.0, 0.2, 0.2))
    node.SetNthControlPointPosition(0, *swap_ras_lps(case.worst_point))
    node.SetNthControlPointLabel(0, f"{case.hausdorff:.2f} mm")


def point_marker(scene: Any, role: str, name: str, rgb: tuple[float, float, float]) -> Any:
    """One visible point that the user cannot move."""
    selection = scene.GetFirstNodeByClass("vtkMRMLSelectionNode")
    active = selection and (
        selection.GetActivePlaceNodeClassName(),
        selection.GetActivePlaceNodeID(),
    )
    node = output(scene, f"{ON_STAGE}{role}/0", "vtkMRMLMarkupsFiducialNode", name)
    if selection and selection.GetActivePlaceNodeID() != active[1]:
        # Slicer gives a new list the user's next click.
        selection.SetReferenceActivePlaceNodeClassName(active[0])
        selection.SetActivePlaceNodeID(active[1])
    if not node.GetNumberOfControlPoints():
        node.CreateDefaultDisplayNodes()
        node.AddControlPoint(0, 0, 0)
        node.SetLocked(True)
        node.SetFixedNumberOfControlPoints(True)
        node.GetDisplayNode().SetSelectedColor(*rgb)
        node.GetDisplayNode().SetGlyphScale(2.0)
        node.GetDisplayNode().SetOccludedVisibility(True)
    node.GetDisplayNode().SetVisibility(True)
    return node


def mark_stale(scene: Any, stale: bool) -> None:
    """Say so in the legends, where a screenshot will show it too."""
    for role, title in _TITLES.items():
        retitle(layer_nodes(scene, role), "OUT OF DATE\n" * stale + title)
