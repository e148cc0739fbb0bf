"""An icosphere on which harmonic surfaces are evaluated, with their normals, while fitting."""

from functools import lru_cache

import numpy as np

from SRDSLib.core.surface import Array, cross, dot, lengths, unit
from SRDSLib.correspondence.cloud import Cloud
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import at_degree
from SRDSLib.harmonics.transform import icosphere_transform


class Grid:
    """Values are (3, points) and coefficients (harmonics, 3), in single precision."""

    def __init__(self, points: int, degree: int) -> None:
        self.points, self.degree = points, degree
        self._transform = icosphere_transform(points, degree)
        self._rings, self._means, self._slopes = _stencils(points)

    def synthesise(self, coefficients: Array) -> Array:
        return np.ascontiguousarray(self._transform.synthesise(coefficients).T)

    def adjoint(self, values: Array) -> Array:
        return self._transform.adjoint(values.T)

    def blurred(self, values: Array) -> Array:
        """Values (..., points) averaged over each vertex's neighbours, twice."""
        for _ in range(2):
            values = np.einsum("...kn,kn->...n", values.take(self._rings, axis=-1), self._means)
        return values

    def cloud(self, coefficients: Array) -> Cloud:
        """The surface of coefficients of any degree."""
        points = self.synthesise(at_degree(coefficients, self.degree).astype(np.float32))
        steps = points.take(self._rings, axis=1) - points[:, None]
        normals = cross(*np.einsum("dkn,ikn->din", self._slopes, steps))
        areas = np.sqrt(dot(normals, normals)) + 1e-20
        return Cloud(points, normals / areas, areas / areas.sum())


@lru_cache(maxsize=12)
def grid(points: int, degree: int) -> Grid:
    """The shared grid of this size."""
    return Grid(points, degree)


@lru_cache(maxsize=12)
def _stencils(points: int) -> tuple[Array, Array, Array]:
    """Each vertex's neighbours (6, n), with weights for their mean (6, n) and tangents (2, 6, n).

    The tangents run anticlockwise from outside. A vertex with five neighbours is its own sixth.
    """
    sphere = icosphere(points)
    here, there = sphere.faces.ravel(), np.roll(sphere.faces, 1, axis=1).ravel()
    order, own = np.argsort(here, kind="stable"), np.arange(points)
    here, there = here[order], there[order]
    rings = np.tile(own, (6, 1))
    rings[np.arange(len(here)) - here.searchsorted(here), here] = there
    east = unit(np.cross(sphere.points, np.eye(3)[np.abs(sphere.points).argmin(axis=1)]))
    steps = sphere.points[rings] - sphere.points
    ways = np.array([east, np.cross(sphere.points, east)])
    slopes = np.einsum("kni,dni->dkn", steps, ways) / (lengths(steps) ** 2 + (rings == own))
    means = (rings != own) / np.bincount(here)
    return rings, means.astype(np.float32), slopes.astype(np.float32, order="C")
