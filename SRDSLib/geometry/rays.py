"""Ray casting: where lines pass through triangles, with no gap or overlap between neighbours.

Seen from the origin through a side of a cube, rays are points and triangles stay triangles. So
the rays are binned on each side, and a triangle is tried only against those in its rectangle.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.batches import ranges
from SRDSLib.core.surface import Array, Surface, unit


def pierce(x: Array, y: Array, depth: Array) -> tuple[Array, Array, Array]:
    """Meet the line x = y = 0 with triangles whose corners are the rows of three (3, n) arrays.

    Returns the triangles that are met, the depth there, and 1 or -1 for those that run
    anticlockwise or clockwise. The winding number is summed edge by edge, and the two triangles
    of an edge judge it alike, so a line through an edge or a vertex meets exactly one of them.
    """
    next_x, next_y = x[[1, 2, 0]], y[[1, 2, 0]]
    areas = x * next_y - y * next_x
    above, next_above = y > 0, next_y > 0
    rising, falling = ~above & next_above & (areas > 0), above & ~next_above & (areas < 0)
    winding = (rising.view(np.int8) - falling.view(np.int8)).sum(axis=0, dtype=np.int8)
    met = np.flatnonzero(winding)
    weights = np.abs(areas[:, met])
    return met, (weights * depth[:, met][[2, 0, 1]]).sum(axis=0) / weights.sum(axis=0), winding[met]


# Every test that rules a triangle out leaves this share to spare, for rounding.
_MARGIN = 1e-5


@dataclass(frozen=True, eq=False)
class RayHits:
    """`counts` (n,) of crossings, and `points` (n, 3): the farthest one, or NaN if none."""

    counts: Array
    points: Array


def cast_rays(surface: Surface, origin: Array, directions: Array) -> RayHits:
    """Cast along `directions` (n, 3). A ray through an edge or a vertex crosses there once."""
    directions = unit(np.asarray(directions, np.float64))
    points = np.subtract(surface.points.T, np.reshape(origin, (3, 1)), order="C", dtype=np.float64)
    faces = np.ascontiguousarray(surface.faces.T)
    hidden = np.bitwise_and.reduce(_hidden_from_sides(points).take(faces))
    main_axes = np.abs(directions).argmax(axis=1)
    counts, farthest = np.zeros(len(directions), np.int64), np.full(len(directions), np.nan)
    for side, (axis, sign) in enumerate(itertools.product(range(3), (1, -1))):
        rays = np.flatnonzero((main_axes == axis) & (sign * directions[:, axis] > 0))
        seen = faces.take(np.flatnonzero(hidden & (15 << 4 * side) == 0), axis=1)
        aims = directions[rays].T
        ahead = sign * aims[axis]
        slopes = aims[[axis - 1, axis - 2]] / ahead
        x, y, depth = (row.take(seen) for row in (points[axis - 1], points[axis - 2], points[axis]))
        depth *= sign
        for ray, face in _candidates(slopes, x, y, depth):
            depths = depth.take(face, axis=1)
            met, at, _ = pierce(
                x.take(face, axis=1) - slopes[0].take(ray) * depths,
                y.take(face, axis=1) - slopes[1].take(ray) * depths,
                depths,
            )
            hit = ray[met[at > 0]]
            np.add.at(counts, rays[hit], 1)
            np.fmax.at(farthest, rays[hit], at[at > 0] / ahead[hit])
    return RayHits(counts, origin + farthest[:, None] * directions)


def _hidden_from_sides(points: Array) -> Array:
    """Four bits for each side of the cube: the planes of its pyramid that a point is outside."""
    points = points.astype(np.float32)
    margin = _MARGIN * np.abs(points).max(axis=0)
    bits = np.zeros(points.shape[1], np.int32)
    for side, (axis, sign) in enumerate(itertools.product(range(3), (1, -1))):
        limit = margin + sign * points[axis]
        for plane, across in enumerate((points[axis - 1], points[axis - 2])):
            bits |= (across > limit) * np.int32(1 << 4 * side + 2 * plane)
            bits |= (across < -limit) * np.int32(2 << 4 * side + 2 * plane)
    return bits


def _candidates(slopes: Array, x: Array, y: Array, depth: Array) -> Iterator[tuple[Array, Array]]:
    """Batches of (ray, triangle) that may meet, from slopes (2, n) and corners (3, m)."""
    bins = min(math.isqrt(slopes.shape[1] + depth.shape[1]) + 1, 1024)

    def bin_of(slope: Array) -> Array:
        return np.asarray(((slope + 1) * (bins / 2)).clip(0, bins - 1), np.int64)

    # A triangle that reaches behind the origin has no bounded picture: it gets the whole side.
    margin = np.where(depth.min(axis=0) > 0, _MARGIN, np.inf)
    nearness = 1 / np.maximum(depth, 1e-100)
    (left, right), (bottom, top) = (
        (bin_of(seen.min(axis=0) - margin), bin_of(seen.max(axis=0) + margin) + 1)
        for seen in (x * nearness, y * nearness)
    )

    cells = bin_of(slopes[1]) * bins + bin_of(slopes[0])
    order = np.argsort(cells)
    before = np.cumsum(np.bincount(cells + 1, minlength=bins * bins + 1))
    for faces, rows in ranges(bottom, top - bottom):
        starts = before.take(rows * bins + left.take(faces))
        counts = before.take(rows * bins + right.take(faces)) - starts
        filled = np.flatnonzero(counts)
        for strips, places in ranges(starts[filled], counts[filled]):
            yield order.take(places), faces.take(filled.take(strips))
