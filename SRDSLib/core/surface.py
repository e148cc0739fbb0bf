"""A triangle mesh as two arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Surface:
    """`points` (n, 3) in LPS millimetres, and `faces` (m, 3), anticlockwise seen from outside."""

    points: Array
    faces: Array

    def __repr__(self) -> str:
        return f"<Surface of {len(self.points)} points and {len(self.faces)} faces>"

    def corners(self) -> list[Array]:
        """The faces' first, second and third corners, each (3, m): a row for each of x, y and z."""
        by_axis = np.ascontiguousarray(self.points.T)
        return [by_axis.take(column, axis=1) for column in self.faces.T]

    def face_normals(self) -> Array:
        """(m, 3) outward normals, each as long as its face's area."""
        first, second, third = self.corners()
        return np.ascontiguousarray(0.5 * cross(second - first, third - first).T)

    def face_areas(self) -> Array:
        """(m,) areas in mm^2."""
        return lengths(self.face_normals())

    def face_centres(self) -> Array:
        """(m, 3) centroids."""
        first, second, third = self.corners()
        return np.ascontiguousarray(((first + second + third) / 3).T)

    def vertex_normals(self) -> Array:
        """(n, 3) unit outward normals, weighted by area."""
        return unit(np.column_stack([self._sum_at_vertices(v) for v in self.face_normals().T]))

    def vertex_areas(self) -> Array:
        """(n,) a third of the area of the faces around each vertex."""
        return self._sum_at_vertices(self.face_areas() / 3)

    def volume(self) -> float:
        """Enclosed volume in mm^3; negative if the faces are inside out."""
        first, second, third = self.corners()
        normals = cross(second - first, third - first)
        return float(np.sum(dot(first - self.points.mean(axis=0)[:, None], normals)) / 6)

    def euler_number(self) -> float:
        """Of a closed surface: 2 for a sphere, and 2 less for each tunnel."""
        return len(self.points) - len(self.faces) / 2

    def centre(self) -> Array:
        """The centroid of the surface's area."""
        areas = self.face_areas()
        return np.asarray(areas @ self.face_centres() / areas.sum())

    def size(self) -> float:
        """Root mean square distance of the surface from its centre, in mm."""
        areas, centres = self.face_areas(), self.face_centres()
        shares = areas / areas.sum()
        return float(np.sqrt(shares @ lengths(centres - shares @ centres) ** 2))

    def transformed(self, matrix: Array) -> "Surface":
        """Apply a 4 x 4 affine matrix. A reflection turns the faces, so they still face out."""
        linear = matrix[:3, :3]
        faces = self.faces if np.linalg.det(linear) > 0 else self.faces[:, ::-1]
        return Surface(self.points @ linear.T + matrix[:3, 3], faces)

    def _sum_at_vertices(self, per_face: Array) -> Array:
        return np.bincount(self.faces.ravel(), np.repeat(per_face, 3), len(self.points))


def lengths(vectors: Array) -> Array:
    """Euclidean length along the last axis."""
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)))


def unit(vectors: Array) -> Array:
    """Scale to unit length along the last axis; zero vectors stay zero."""
    return np.asarray(vectors / np.maximum(lengths(vectors), 1e-30)[..., None])


def dot(a: Array, b: Array) -> Array:
    """Dot products of (3, n) vectors, a layout in which numpy is several times faster."""
    return np.asarray(a[0] * b[0] + a[1] * b[1] + a[2] * b[2])


def cross(a: Array, b: Array) -> Array:
    """Cross products of (3, n) vectors."""
    return np.array([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def swap_ras_lps(coordinates: Array) -> Array:
    """Convert points or vectors (..., 3), or a 4 x 4 matrix into the world, either way."""
    if coordinates.shape == (4, 4):
        return np.asarray(np.diag([-1.0, -1.0, 1.0, 1.0]) @ coordinates)
    return np.asarray(coordinates * np.array([-1.0, -1.0, 1.0]))
