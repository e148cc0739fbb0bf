"""Organs made by formula, at life size and in LPS millimetres, for the demo and the tests.

None has a plane of symmetry, so each has one pose. `points` is an icosphere's, 10 n^2 + 2.
"""

import numpy as np
from scipy import ndimage

from SRDSLib.core.case import Mask
from SRDSLib.core.surface import Array, Surface, unit
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.regions import moved_origin


def kidney(points: int = 4002) -> Surface:
    """A left kidney about 11 cm long: a bean with a fuller upper pole and a medial hilum."""
    sphere = icosphere(points)
    across, _, up = sphere.points.T
    hilum = _bump(sphere.points, (-1, -0.3, -0.08), 0.36)
    splenic_hump = _bump(sphere.points, (1, -0.35, 0.3), 0.4)
    muscle_bed = _bump(sphere.points, (-0.2, 1, -0.25), 0.6)
    girth = (1 + 0.16 * up + 0.3 * up**2) * (
        1 - 0.6 * hilum + 0.1 * splenic_hump - 0.2 * muscle_bed
    )
    shape = sphere.points * np.column_stack([28 * girth, 23 * girth, np.full(points, 55.0)])
    shape[:, 0] -= 11 * (up**2 - 1 / 3)
    shape[:, 1] += 5 * up * across
    return Surface(shape, sphere.faces)


def pear(points: int = 2892) -> Surface:
    """A gallbladder about 8 cm long: a round fundus below, and a narrow neck that curls over."""
    sphere = icosphere(points)
    up = sphere.points[:, 2]
    pouch = _bump(sphere.points, (0.3, 1, 0.7), 0.4)
    girth = 0.8 - 0.38 * np.tanh(2.2 * (up - 0.1)) + 0.3 * up**2 + 0.14 * pouch
    shape = sphere.points * np.column_stack([18 * girth, 16 * girth, np.full(points, 40.0)])
    shape[:, 0] += 2.5 * (1 + up) ** 2 - 3
    return Surface(shape, sphere.faces)


def bladder(points: int = 4002) -> tuple[Surface, Surface]:
    """The inner and outer walls of a part-filled bladder, 4 to 7 mm apart, thickest at the neck."""
    sphere = icosphere(points)
    neck = _bump(sphere.points, (0, 0.25, -1), 0.4)
    apex = _bump(sphere.points, (0.1, -1, 0.6), 0.45)
    bowel = _bump(sphere.points, (0.6, 0.4, 1), 0.45)
    radius = 1 + 0.2 * neck + 0.16 * apex - 0.12 * bowel
    outer = Surface(sphere.points * radius[:, None] * [43, 38, 33], sphere.faces)
    inner = outer.points - outer.vertex_normals() * (4 + 3 * neck)[:, None]
    return Surface(inner, sphere.faces), outer


def _bump(directions: Array, towards: tuple[float, float, float], width: float) -> Array:
    """1 in the given direction, falling off like a Gaussian of this width in radians."""
    return np.asarray(np.exp((directions @ unit(np.array(towards, float)) - 1) / width**2))


_MARGIN = 16  # voxels


def made_up_scan(mask: Mask, rng: np.random.Generator) -> tuple[Array, Mask]:
    """Grey values [k, j, i] with a bright rind and mottled surroundings, and the mask on them."""
    inside = np.pad(mask.voxels, _MARGIN)
    depth = ndimage.distance_transform_edt(inside, sampling=mask.spacing[::-1])
    mottle = ndimage.gaussian_filter(rng.standard_normal(inside.shape, np.float32), 5)
    mottle /= mottle.std()
    organ = 420 + 180 * np.exp(-depth / 6) + 15 * mottle
    grey = ndimage.gaussian_filter(np.where(inside, organ, 190 + 55 * np.tanh(2 * mottle)), 0.7)
    grey += rng.normal(0, 10, inside.shape)
    return grey.astype(np.int16), Mask(inside, moved_origin(mask.voxel_to_world, (-_MARGIN,) * 3))
