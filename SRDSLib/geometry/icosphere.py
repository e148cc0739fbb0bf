"""Evenly sampled spheres of any 10 n^2 + 2 size."""

import math
from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Surface, unit


@lru_cache(maxsize=16)
def icosphere(points: int) -> Surface:
    """The unit sphere from an icosahedron with each edge cut in n. The arrays are read-only.

    Stored models depend on the order of the vertices.
    """
    frequency = math.isqrt(max(points - 2, 0) // 10)
    if frequency < 1 or 10 * frequency**2 + 2 != points:
        raise SRDSError(f"An icosphere has 10 n^2 + 2 points, such as 4002; {points} is not one.")
    base = _icosahedron()
    row, column = np.nonzero(np.add.outer(*[np.arange(frequency + 1)] * 2) <= frequency)
    steps = np.column_stack([frequency - row - column, row, column])

    # Whole-number weights on the twelve corners name a vertex exactly, on shared edges too.
    weights = np.einsum("sc,fcv->fsv", steps, np.eye(12, dtype=np.int64)[base.faces])
    distinct, vertex = np.unique(weights.reshape(-1, 12), axis=0, return_inverse=True)
    # The sine spreads the steps by equal angles rather than equal chords.
    edge_angle = math.atan(2)
    directions = unit(np.sin(distinct * edge_angle / frequency) @ base.points)

    index = np.full((frequency + 2, frequency + 2), -1)
    index[row, column] = np.arange(len(row))
    here, down, right, across = index[:-1, :-1], index[1:, :-1], index[:-1, 1:], index[1:, 1:]
    triangles = np.stack([[here, down, right], [down, across, right]])
    triangles = np.moveaxis(triangles, 1, -1).reshape(-1, 3)
    faces = vertex.reshape(20, -1)[:, triangles[(triangles >= 0).all(axis=1)]].reshape(-1, 3)

    directions.flags.writeable = faces.flags.writeable = False
    return Surface(directions, faces)


def _icosahedron() -> Surface:
    golden = (1 + math.sqrt(5)) / 2
    rectangle = np.array([[0, a, b * golden] for a in (-1, 1) for b in (-1, 1)])
    corners = unit(np.concatenate([np.roll(rectangle, shift, axis=1) for shift in range(3)]))
    faces = np.unique(np.sort(ConvexHull(corners).simplices, axis=1), axis=0).astype(np.int64)
    inward = np.linalg.det(corners[faces]) < 0
    faces[inward] = faces[inward, ::-1]
    return Surface(corners, faces)
