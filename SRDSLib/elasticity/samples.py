"""Evenly spread points that stand for a surface, however fine or coarse its triangles are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.surface import Array, Surface, lengths, unit


@dataclass(frozen=True, eq=False)
class Samples:
    """(n, 3) points on the surfaces, with the mean normal, area and layer that each stands for."""

    points: Array
    normals: Array
    areas: Array
    layers: Array


def sample_surfaces(surfaces: Sequence[Surface], spacing: float) -> Samples:
    """One point for each surface in each cube of this edge that it passes through."""
    parts = [_sample(surface, spacing) for surface in surfaces]
    points, normals, areas = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    layers = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    return Samples(points, normals, areas, layers)


def _sample(surface: Surface, spacing: float) -> tuple[Array, Array, Array]:
    centres, normals = _small_pieces(surface, spacing)
    cubes = ((centres - centres.min(axis=0)) / spacing).astype(int)
    keys = np.ravel_multi_index(tuple(cubes.T), tuple(cubes.max(axis=0) + 1))
    _, cube, counts = np.unique(keys, return_inverse=True, return_counts=True)

    def totals(values: Array) -> Array:
        return np.column_stack([np.bincount(cube, column) for column in values.T])

    piece_areas = lengths(normals)
    areas = np.bincount(cube, piece_areas)
    means = totals(centres * piece_areas[:, None]) / areas[:, None]
    central = np.lexsort((lengths(centres - means[cube]), cube))[np.cumsum(counts) - counts]
    return centres[central], unit(totals(normals)), areas


def _small_pieces(surface: Surface, spacing: float) -> tuple[Array, Array]:
    """Centres and area-long normals of the triangles, halved until no edge exceeds `spacing`."""
    corners = surface.points[surface.faces]
    normals = surface.face_normals()
    corners, normals = (values[lengths(normals) > 0] for values in (corners, normals))
    done_centres, done_normals = [], []
    while len(corners):
        edges = lengths(corners - np.roll(corners, -1, axis=1))
        small = edges.max(axis=1) <= spacing
        done_centres.append(corners[small].mean(axis=1))
        done_normals.append(normals[small])
        large = np.flatnonzero(~small)
        longest = edges[large].argmax(axis=1)
        start, end, apex = (corners[large, (longest + step) % 3] for step in range(3))
        halves = [np.stack([tip, (start + end) / 2, apex], axis=1) for tip in (start, end)]
        corners, normals = np.concatenate(halves), np.tile(normals[large] / 2, (2, 1))
    return np.concatenate(done_centres), np.concatenate(done_normals)
