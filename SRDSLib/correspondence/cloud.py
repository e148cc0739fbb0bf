"""A surface as evenly spread points with normals, which is all that fitting needs of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, dot


@dataclass(frozen=True, eq=False)
class Cloud:
    """`points` and unit `normals` (3, n), and `shares` (n,) of the `area`, in single precision."""

    points: Array
    normals: Array
    shares: Array
    area: float = 1.0

    @classmethod
    def of(cls, points: Array, normals: Array, areas: Array) -> "Cloud":
        """From normals of any length, and each point's area."""
        parts = points, normalised(normals), areas / areas.sum()
        points, normals, shares = (np.ascontiguousarray(part, np.float32) for part in parts)
        return cls(points, normals, shares, float(areas.sum()))

    def moved(self, pose: Similarity) -> "Cloud":
        turn, shift = pose.rotation.astype(np.float32), pose.translation.astype(np.float32)
        points = float(pose.scale) * turn @ self.points + shift[:, None]
        return Cloud(points, turn @ self.normals, self.shares, self.area * float(pose.scale) ** 2)

    def thinned(self, spacing: float) -> "Cloud":
        """The mean of each cell of a grid. A thin wall's two sides stay apart."""
        cells = np.rint(self.points / spacing).astype(np.int64)
        cells -= cells.min(axis=1, keepdims=True)
        keys = np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1)
        found, cell = np.unique(keys, return_inverse=True)
        if len(found) > 0.9 * len(keys):
            return self
        # The normals' second moments give the axis between two sides, where their mean is zero.
        x, y, z = self.normals
        xx, yy, zz, xy, yz, zx = _sums(
            cell, [x * x, y * y, z * z, x * y, y * z, z * x], self.shares
        )
        axes = np.choose(
            np.argmax([xx, yy, zz], 0), np.array([[xx, xy, zx], [xy, yy, yz], [zx, yz, zz]])
        )
        groups = 2 * cell + (dot(self.normals, axes.take(cell, axis=1)) > 0)
        shares = np.bincount(groups, self.shares)
        used = np.flatnonzero(shares)
        means = _sums(groups, [*self.points, *self.normals], self.shares)[:, used] / shares[used]
        return Cloud.of(means[:3], means[3:], shares[used] * self.area)


def normalised(vectors: Array) -> Array:
    """Vectors (3, ...) at unit length; zero vectors stay zero."""
    return np.asarray(vectors / np.sqrt(dot(vectors, vectors) + 1e-30))


def _sums(groups: Array, rows: Sequence[Array], weights: Array) -> Array:
    return np.array([np.bincount(groups, row * weights) for row in rows])
