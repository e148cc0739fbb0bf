"""The model's mean shape, moved along its modes of variation."""

from collections.abc import Sequence
from typing import Any

from SRDSLib.model.modes import ShapeModes
from SRDSLib.scene.maps import Scale, clear_stage, colour, draw_layers
from SRDSLib.workflows.modes import mode_case
from SRDSLib.workflows.outcome import scale_top

_ROLE = "modes"
FARTHEST = 3.0  # standard deviations


def draw_modes(scene: Any, found: ShapeModes, weights: Sequence[float]) -> None:
    """The shape at so many standard deviations, coloured by how far it is from the mean."""
    case = mode_case(found, "", tuple(weights))
    clear_stage(scene, _ROLE)
    layers = found.model.layer_names
    nodes = draw_layers(scene, _ROLE, "SRDS modes", layers, case.surfaces, case.point_arrays)
    limit = scale_top(2 * FARTHEST * found.deviations[0])
    colour(nodes, Scale("Displacement", "From the\nmean (mm)", limit), outline=False)
