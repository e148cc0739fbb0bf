"""From a case as the user gave it to sound surfaces."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from SRDSLib.core.case import Case, Mask
from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.extraction import mask_surfaces, with_lining
from SRDSLib.geometry.nesting import nest_walls
from SRDSLib.geometry.repair import Wall, mesh_walls

HOLLOW_LAYERS = ("inner", "outer")


@dataclass(frozen=True, eq=False)
class Organ:
    """An outward-facing surface in one piece for each layer.

    `surfaces` keep a mesh's holes, and its vertex numbering wherever that is sound. `closed` are
    the same objects, or those with caps after their own vertices and faces. `voxel_size` is in mm
    along the image's axes, and `from_mesh` is true if every layer was a mesh. `side`, `neighbours`
    and `landmarks` are the case's, with the landmarks' names in lower case.
    """

    layer_names: tuple[str, ...]
    surfaces: tuple[Surface, ...]
    closed: tuple[Surface, ...]
    notes: tuple[str, ...] = ()
    voxel_size: tuple[float, float, float] | None = None
    from_mesh: bool = False
    side: str = ""
    neighbours: dict[str, Array] = field(default_factory=dict)
    landmarks: dict[str, Array] = field(default_factory=dict)


def extract_organ(case: Case, settings: Settings) -> Organ:
    """Mesh the case's masks and mend its meshes. The notes start with the case's own."""
    several = len(case.layers) > 1
    if settings.hollow and several and set(case.layers) != set(HOLLOW_LAYERS):
        raise SRDSError(
            f"{case.name}: ",
            Option("hollow", True),
            " finds both walls in one label, and this case already has "
            f"the layers {', '.join(case.layers)}. Leave that option out.",
        )
    hollow = settings.hollow and not several
    names = HOLLOW_LAYERS if settings.hollow else tuple(case.layers)
    walls: list[Wall] = []
    notes = list(case.notes)
    for name in case.layers if hollow else names:
        layer, joined = _with_linings(name, case.layers)
        try:
            found, mended = _walls(layer, settings.piece, hollow)
        except SRDSError as error:
            raise SRDSError(f"{case.name}{f', layer {name}' * several}: ", error.message) from None
        walls += found
        notes += [f"{name}: " * several + note for note in joined + mended]
    sizes = [layer.spacing.tolist() for layer in case.layers.values() if isinstance(layer, Mask)]
    if len(sizes) == len(case.layers):
        # Each is smoothed on its own, so walls that touch in the label map would cross.
        walls = [Wall(each, each) for each in nest_walls([wall.closed for wall in walls])]
    return Organ(
        names,
        tuple(wall.surface for wall in walls),
        tuple(wall.closed for wall in walls),
        tuple(notes),
        tuple(max(sizes, key=max)) if sizes else None,
        not sizes,
        case.side,
        case.neighbours,
        {name.strip().casefold(): np.asarray(at, float) for name, at in case.landmarks.items()},
    )


def _with_linings(name: str, layers: dict[str, Mask | Surface]) -> tuple[Mask | Surface, list[str]]:
    layer, notes = layers[name], []
    for other_name, other in layers.items():
        both_masks = other_name != name and isinstance(layer, Mask) and isinstance(other, Mask)
        if both_masks and (joined := with_lining(cast(Mask, layer), cast(Mask, other))):
            layer = joined
            notes.append(f"Filled its cavity with the layer {other_name}, which it surrounds.")
    return layer, notes


def _walls(layer: Mask | Surface, piece: str, hollow: bool) -> tuple[list[Wall], list[str]]:
    if isinstance(layer, Surface):
        return mesh_walls(layer, piece=piece, hollow=hollow)
    surfaces, notes = mask_surfaces(layer, piece=piece, hollow=hollow)
    return [Wall(surface, surface) for surface in surfaces], notes
