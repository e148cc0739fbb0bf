"""The user's points, in an order of their own and thinned to a number that is quick to fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.limits import MAX_RECOVERY_POINTS
from SRDSLib.core.surface import Array
from SRDSLib.recovery.prior import ShapePrior

_MOST_USED = 1000
_NEAREST = 9
_FARTHEST = 1e7  # mm
_CELLS_PER_ATOM = 2
_CELL_RANGE = 10_000


@dataclass(frozen=True, eq=False)
class Sample:
    """`points` of which any first few are well spread, and the number of the `cells` of each.

    A cell is about as wide as the detail that the atoms miss, which its points therefore share.
    """

    points: Array
    cells: Array

    def first(self, count: int) -> "Sample":
        return Sample(self.points[:count], self.cells[:count])

    def extents(self, weights: Array) -> Array:
        """The points' standard deviations in mm along their principal axes, least first."""
        covariance = np.cov(self.points.T, aweights=weights, bias=True)
        return np.asarray(np.sqrt(np.linalg.eigvalsh(covariance).clip(0)))

    @cached_property
    def nearest(self) -> tuple[Array, Array]:
        """The distances and indices (n, k) of each point's nearest points, itself first."""
        ranks = 1 + np.arange(min(_NEAREST, len(self.points)))
        distances, indices = self._tree.query(self.points, ranks)
        return distances, indices

    @cached_property
    def crowding(self) -> Array:
        """How many other points there are to the square millimetre around each point."""
        radius = max(1.5 * np.median(self.nearest[0][:, :4].max(axis=1)), 1e-9)
        others = self._tree.query_ball_point(self.points, radius, return_length=True) - 1
        return np.asarray(others / (np.pi * radius**2))

    @cached_property
    def neighbours(self) -> Array:
        """How many others are in each point's cell."""
        return np.asarray(np.bincount(self.cells)[self.cells] - 1)

    @cached_property
    def _tree(self) -> "cKDTree":
        return cKDTree(self.points)


def checked_points(points: Array) -> Array:
    """The points as (n, 3) floats."""
    points = np.asarray(points, np.float64)
    if not points.size:
        raise SRDSError("There are no points. Place some on the organ's surface.")
    if points.ndim != 2 or points.shape[1] != 3:
        raise SRDSError(f"The points have shape {points.shape}. Give a row of x, y, z for each.")
    if len(points) > MAX_RECOVERY_POINTS:
        raise SRDSError(f"{len(points)} points are too many. Give at most {MAX_RECOVERY_POINTS}.")
    if not np.abs(points).max() < _FARTHEST:
        raise SRDSError(
            "Some coordinates are not numbers, or are far too large to be millimetres. "
            "Check the points."
        )
    return points


def sample_points(points: Array, prior: ShapePrior) -> Sample:
    """One point of each cell, then a second of each, and so on. Repeated points count once."""
    ordered = points[np.lexsort(points.T)]
    distinct = ordered[np.append(True, np.diff(ordered, axis=0).any(axis=1))]
    shuffled = distinct[np.random.default_rng(0).permutation(len(distinct))]
    width = np.sqrt(prior.area / (_CELLS_PER_ATOM * len(prior.atoms.variances)))
    corners = np.floor((shuffled - np.median(distinct, axis=0)) / width)
    keys = corners.clip(-_CELL_RANGE, _CELL_RANGE) @ (2.0 * _CELL_RANGE + 1) ** np.arange(3)
    cells = np.unique(keys, return_inverse=True)[1]
    by_cell = np.argsort(cells, kind="stable")
    turns = np.empty_like(cells)
    turns[by_cell] = np.arange(len(cells)) - np.searchsorted(cells[by_cell], cells[by_cell])
    order = np.argsort(turns, kind="stable")[:_MOST_USED]
    return Sample(shuffled[order], cells[order])
