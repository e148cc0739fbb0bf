"""Where points lie over a mesh that keeps its triangles while it deforms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from SRDSLib.core.surface import Array, Surface, lengths, unit


@dataclass(frozen=True, eq=False)
class Matches:
    """Each point lies `gaps` mm along `directions` from its foot on the surface.

    A foot is a blend of `corners` by their `shares`. The nearest vertex would not do: the vertices
    on both sides of a contour would seem to be seen, and with them the slope across it.
    """

    corners: Array
    shares: Array
    directions: Array
    gaps: Array


@dataclass(frozen=True, eq=False)
class Target:
    """A `surface` to match points to. What every deformation of it shares is found once.

    `fans` (vertices, triangles, 3) are the triangles about each vertex, with that vertex first.
    A point within `reach` of a vertex's normal lies over the surface.
    """

    surface: Surface
    fans: Array
    reach: Array

    @classmethod
    def of(cls, mesh: Surface) -> "Target":
        turned = np.concatenate([np.roll(mesh.faces, turn, axis=1) for turn in range(3)])
        turned = turned[np.argsort(turned[:, 0], kind="stable")]
        counts = np.bincount(turned[:, 0])[:, None]
        places = np.minimum(np.arange(counts.max()), counts - 1)  # short fans repeat their last
        fans = turned[np.cumsum(counts, axis=0) - counts + places]
        reach = lengths(mesh.points[fans] - mesh.points[:, None, None]).max(axis=(1, 2))
        return cls(mesh, fans, reach)

    def deformed(self, moves: Array) -> "Target":
        return Target(Surface(self.points + moves, self.surface.faces), self.fans, self.reach)

    @property
    def points(self) -> Array:
        return self.surface.points

    @cached_property
    def normals(self) -> Array:
        return self.surface.vertex_normals()

    def at_vertices(self, which: Array) -> Matches:
        """These vertices as feet, facing along their normals."""
        count = len(which)
        return Matches(which[:, None], np.ones((count, 1)), self.normals[which], np.zeros(count))

    def match(self, points: Array) -> Matches:
        nearest = self._tree.query(points)[1]
        corners, shares = self._feet(points, nearest)
        spokes = points[:, None] - self.points.take(corners, axis=0)
        normals = self.normals.take(corners, axis=0)
        up, offsets = unit(_blend(shares, normals)), _blend(shares, spokes)
        flat = np.einsum("pa,pa->p", offsets, up)
        # A curved surface lies midway between a triangle and its corners' tangent planes.
        heights = (flat + np.einsum("pc,pca,pca->p", shares, spokes, normals)) / 2
        return Matches(corners, shares, *self._gaps(offsets, up, heights, nearest))

    def rough_gaps(self, points: Array) -> Array:
        """Distances from the nearest vertices' tangent planes, which are quicker to find."""
        nearest = self._tree.query(points)[1]
        offsets, up = points - self.points[nearest], self.normals[nearest]
        return self._gaps(offsets, up, np.einsum("pa,pa->p", offsets, up), nearest)[1]

    @cached_property
    def _tree(self) -> "cKDTree":
        return cKDTree(self.points, 32, compact_nodes=False, balanced_tree=False)

    def _feet(self, points: Array, nearest: Array) -> tuple[Array, Array]:
        """The triangle of the nearest vertex's fan that each point lies over, and its shares."""
        fans, origins, up = self.fans[nearest], self.points[nearest], self.normals[nearest]
        across = np.cross(points - origins, up)
        edges = self.points.take(fans[..., 1:], axis=0) - origins[:, None, None]
        swept = (edges.reshape(len(fans), -1, 3) @ across[..., None]).reshape(len(fans), -1, 2)
        best = np.arange(len(fans)), np.minimum(swept[..., 0], -swept[..., 1]).argmax(axis=1)
        edges, (third, second) = edges[best], (swept[best] * [1, -1]).T
        whole = np.einsum("pa,pa->p", np.cross(edges[:, 0], edges[:, 1]), up)
        areas = np.column_stack([whole - second - third, second, third]).clip(1e-12)
        return fans[best], areas / areas.sum(axis=1, keepdims=True)

    def _gaps(
        self, offsets: Array, up: Array, heights: Array, nearest: Array
    ) -> tuple[Array, Array]:
        sideways = offsets - np.einsum("pa,pa->p", offsets, up)[:, None] * up
        # Beyond a rim or a sharp ridge, the tangent plane is no longer the surface.
        beyond = np.maximum(lengths(sideways) - self.reach[nearest], 0)
        offsets = (heights + 1e-12)[:, None] * up + beyond[:, None] * unit(sideways)
        return unit(offsets), lengths(offsets)


def _blend(shares: Array, values: Array) -> Array:
    return np.asarray(np.einsum("pc,pca->pa", shares, values))
