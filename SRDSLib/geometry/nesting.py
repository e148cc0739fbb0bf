"""Keeping a wall inside the one that surrounds it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from SRDSLib.core.surface import Array, Surface, lengths
from SRDSLib.geometry.distance import SurfaceLocator, signed_distances

SHALLOW = 0.2  # of the smaller surface's radius: an overlap that fitting alone can cause
_DIP = 0.02  # of that radius
_GAP = 1e-3  # of that radius, left between walls that touch
_ROUNDS = 3


def nest_walls(surfaces: Sequence[Surface]) -> tuple[Surface, ...]:
    """The layers, with each vertex that has strayed through a neighbouring wall put back.

    Walls that touch, as a ventricle's do at its base, cross once each is approximated on its own.
    A surface that needs no change is returned as it is, and so is one that crosses deeply.
    """
    walls = list(surfaces)
    for inner, outer in permutations(range(len(walls)), 2):
        size = walls[inner].size()
        if size >= walls[outer].size():
            continue
        for _ in range(_ROUNDS):
            heights = signed_distances(walls[inner].points, walls[outer])
            if np.any(heights > SHALLOW * size) or not np.any(heights < -_GAP * size):
                break
            before = walls[inner], walls[outer]
            walls[inner] = _put_back(walls[inner], walls[outer], heights > 0, _GAP * size)
            # The outer wall may still dip between the inner's vertices. A moved patch can fold,
            # and then signs are wrong far from it.
            heights = signed_distances(walls[outer].points, walls[inner])
            sunk = (heights < 0) & (heights > -_DIP * size)
            walls[outer] = _put_back(walls[outer], walls[inner], sunk, _GAP * size)
            if before == (walls[inner], walls[outer]):
                break
    return tuple(walls)


def is_inside(inner: Surface, outer: Surface) -> bool:
    """Whether most of a surface lies within another: a wall, and not a neighbouring organ."""
    return bool(np.nanmedian(signed_distances(inner.points, outer)) < 0)


def _put_back(surface: Surface, wall: Surface, strayed: Array, gap: float) -> Surface:
    if not strayed.any():
        return surface
    points = surface.points.copy()
    steps = SurfaceLocator(wall).closest(points[strayed]).points - points[strayed]
    points[strayed] += steps * (1 + gap / np.maximum(lengths(steps), 1e-12))[:, None]
    return replace(surface, points=points)
