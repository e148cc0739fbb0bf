"""The method "raycast": one ray from the centre through each vertex, once the pose is known."""

from collections.abc import Sequence

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.rays import cast_rays


def cast(layers: Sequence[Surface], rotation: Array, points: int) -> list[Array]:
    """Where the turned icosphere's rays meet each layer, if every ray meets it once."""
    samples = []
    for layer in layers:
        hits = cast_rays(layer, _centroid(layer), icosphere(points).points @ rotation.T)
        if missed := np.count_nonzero(hits.counts != 1):
            raise SRDSError(
                f"{missed} of {points} rays from the centre do not meet the surface exactly once, "
                "so ray casting cannot describe it. Use ",
                Option("method", "auto"),
                ".",
            )
        samples.append(hits.points)
    return samples


def _centroid(surface: Surface) -> Array:
    """Of the enclosed volume."""
    origin = surface.points.mean(axis=0)
    centres = surface.face_centres() - origin
    volumes = np.sum(centres * surface.face_normals(), axis=1)
    return np.asarray(origin + 0.75 * volumes @ centres / volumes.sum())
