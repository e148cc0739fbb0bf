"""The made-up kidneys of the panel's examples, as the child process makes them."""

import numpy as np

from SRDSLib.core.case import Mask
from SRDSLib.core.surface import Array, Surface, lengths
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.voxelise import voxelise_at
from SRDSLib.scene.jobs.process import Workspace
from SRDSLib.simulation.organs import kidney, made_up_scan

TUMOUR = np.array([9.0, -8.0, -26.0])  # its centre, in LPS
LESION = np.array([24.0, -13.0, -22.0])  # where a kidney bulges or is scarred
_SPACING, _TUMOUR_RADIUS, _LESION_WIDTH = 1.5, 8.0, 16.0  # mm
_SEEN = 40  # points on the kidney that has moved

Scanned = dict[str, tuple[Array, Mask]]  # each case's grey image and mask


def people(workspace: Workspace, lesions: dict[str, float]) -> Scanned:
    """A kidney of its own build for each name, with a lesion of so many mm outward."""
    rest, rng, scanned = kidney(), np.random.default_rng(0), Scanned()
    lesion = np.exp(-((lengths(rest.points - LESION) / _LESION_WIDTH) ** 2))[:, None]
    for name, height in lesions.items():
        workspace.progress("Making the example", len(scanned), len(lesions))
        points = rest.points + height * lesion * rest.vertex_normals()
        waves = np.sin(points @ rng.normal(0, 0.03, (3, 8)) + rng.uniform(0, 2 * np.pi, 8))
        points = points * rng.normal(1, 0.03, 3) + waves @ rng.normal(0, 0.6, (8, 3))
        scanned[name] = made_up_scan(voxelise_at([Surface(points, rest.faces)], _SPACING)[0], rng)
    return scanned


def kidney_with_tumour(_: Workspace) -> tuple[Array, Mask, Mask, Array]:
    """A grey image, the organ, the tumour in it, and points on its front after it has `moved`."""
    rest, ball, rng = kidney(), icosphere(642), np.random.default_rng(0)
    ball = Surface(TUMOUR + _TUMOUR_RADIUS * ball.points, ball.faces)
    organ, tumour = voxelise_at([rest, ball], _SPACING)
    grey, organ = made_up_scan(organ, rng)
    inside = np.pad(tumour.voxels, (len(grey) - len(tumour.voxels)) // 2)
    grey[inside] -= 150
    front = rest.points[rest.vertex_normals()[:, 1] < 0]
    seen = moved(rng.choice(front, _SEEN, replace=False))
    return grey, organ, Mask(inside, organ.voxel_to_world), seen


def moved(points: Array) -> Array:
    """Where the example's points go, as the kidney sinks and bends forwards."""
    bend = np.outer((points[:, 2] / 55) ** 2, [0.0, -6.0, 0.0])
    return np.asarray(points + bend + [2.0, -3.0, -7.0])
