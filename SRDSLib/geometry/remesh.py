"""Remeshing: halving long triangles, vertex clustering, and quadric decimation."""

from collections.abc import Sequence

import numpy as np

from SRDSLib.core.surface import Array, Surface, lengths
from SRDSLib.geometry.polydata import from_polydata, to_polydata

CUBES_PER_FACE = 1.5  # how many cubes a surface cuts, for each cube's face of its area


def even_mesh(surfaces: Sequence[Surface], vertices: int) -> Surface:
    """One mesh of about this many vertices over all the surfaces. It need not be a manifold.

    Sides that face apart are clustered apart, so thin walls and narrow clefts keep both.
    """
    area = sum(surface.face_areas().sum() for surface in surfaces)
    spacing = 1.2 * np.sqrt(CUBES_PER_FACE * area / vertices)
    parts = [np.hstack([s.points, s.vertex_normals()])[s.faces] for s in surfaces]
    corners = halved(np.concatenate(parts), spacing).reshape(-1, 6)
    points, normals = corners[:, :3], corners[:, 3:]
    axes = np.abs(normals).argmax(axis=1)
    sides = 2 * axes + (normals[np.arange(len(axes)), axes] > 0)
    cubes = np.column_stack([((points - points.min(axis=0)) / spacing).astype(int), sides])
    keys = np.ravel_multi_index(tuple(cubes.T), tuple(cubes.max(axis=0) + 1))
    clusters = np.unique(keys, return_inverse=True)[1]
    sums = np.column_stack([np.bincount(clusters, axis) for axis in points.T])
    means = sums / np.bincount(clusters)[:, None]
    faces = clusters.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    kept, faces = np.unique(faces, return_inverse=True)
    return Surface(means[kept], faces.reshape(-1, 3))


def decimated(surface: Surface, triangles: int) -> Surface:
    """The surface with at most about this many triangles, and its volume kept."""
    from vtkmodules.vtkFiltersCore import vtkQuadricDecimation  # seldom needed, slow to load

    if len(surface.faces) <= triangles:
        return surface
    decimation = vtkQuadricDecimation()
    decimation.SetInputData(to_polydata(surface))
    decimation.SetTargetReduction(1 - triangles / len(surface.faces))
    decimation.VolumePreservationOn()
    decimation.Update()
    return from_polydata(decimation.GetOutput())


def halved(triangles: Array, longest: float) -> Array:
    """Triangles (m, 3, 3 + extras), halved until no edge is longer. Extras are interpolated."""
    done = []
    while len(triangles):
        edges = lengths((triangles - np.roll(triangles, -1, axis=1))[..., :3])
        small = edges.max(axis=1) <= longest
        done.append(triangles[small])
        large = np.flatnonzero(~small)
        first = edges[large].argmax(axis=1)
        start, end, apex = (triangles[large, (first + step) % 3] for step in range(3))
        middle = (start + end) / 2
        halves = (start, middle, apex), (middle, end, apex)
        triangles = np.concatenate([np.stack(half, axis=1) for half in halves])
    return np.concatenate(done)
