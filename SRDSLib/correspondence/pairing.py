"""Nearest points between two clouds, where points that face different ways count as far apart."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.correspondence.cloud import Cloud

# Up to this many pairs, trying them all is faster than sorting.
_FEW = 300_000
_RUN = 96  # queries that share a slab
_USUAL_GAP = 0.9  # sample spacings, within which most points of a close fit have a partner


class Pairing:
    """Pairs one target with a model, round after round.

    `reach` is the length of the normals in the six-dimensional distance.
    """

    def __init__(self, target: Cloud, reach: float) -> None:
        self._target, self._reach = target, reach
        self._theirs = _lifted(target, reach, 7)

    def nearest(self, model: Cloud) -> tuple[Array, Array]:
        """For each model point its target, and for each target its model point."""
        ours, count = _lifted(model, self._reach, 6), len(self._target.shares)
        if len(model.shares) * count <= _FEW:
            return (ours.T @ self._theirs).argmax(axis=1), (self._theirs.T @ ours).argmax(axis=1)
        axis, second = self._sorted
        first, gap = _Sorted.along(axis, ours), _USUAL_GAP * (self._target.area / count) ** 0.5
        return _nearest(first, second, gap), _nearest(second, first, gap)

    @cached_property
    def _sorted(self) -> tuple[Array, "_Sorted"]:
        """Slabs across the target's longest axis hold the fewest points."""
        some = self._target.points[:, ::8]
        axis = np.linalg.eigh(some @ some.T)[1][:, -1]
        return axis, _Sorted.along(axis, self._theirs)


def _lifted(cloud: Cloud, reach: float, row: int) -> Array:
    """(8, n). The product of a column lifted in row 6 and one in 7 is -distance^2 / 2."""
    lifted = np.ones((8, len(cloud.shares)), np.float32)
    lifted[:3], lifted[3:6] = cloud.points, reach * cloud.normals
    lifted[row] = -0.5 * np.einsum("in,in->n", lifted[:6], lifted[:6])
    return lifted


class _Sorted(NamedTuple):
    """Lifted points as `rows` (n, 8), in the `order` of their `heights` along an axis."""

    order: Array
    heights: Array
    rows: Array

    @classmethod
    def along(cls, axis: Array, lifted: Array) -> "_Sorted":
        heights = axis @ lifted[:3]
        order = heights.argsort()
        return cls(order, heights.take(order), np.ascontiguousarray(lifted.T).take(order, axis=0))


def _nearest(queries: _Sorted, points: _Sorted, gap: float) -> Array:
    """Exact: a query with no point within the gap looks again, as far as the best that it saw."""
    found = _in_slabs(queries.rows, queries.heights - gap, queries.heights + gap, points)
    squares = -2 * np.einsum("ni,ni->n", queries.rows, points.rows.take(found, axis=0))
    far = np.flatnonzero(squares > gap**2)
    if len(far):
        heights, gaps = queries.heights[far], np.sqrt(squares[far])
        found[far] = _in_slabs(queries.rows[far], heights - gaps, heights + gaps, points)
    nearest = np.empty_like(found)
    nearest[queries.order] = points.order.take(found)
    return nearest


def _in_slabs(rows: Array, lows: Array, highs: Array, points: _Sorted) -> Array:
    """Each run of rows tries the points from its lowest height to its highest, and at least one."""
    runs = np.arange(0, len(rows), _RUN)
    starts = np.maximum(points.heights.searchsorted(np.minimum.reduceat(lows, runs)) - 1, 0)
    ends = points.heights.searchsorted(np.maximum.reduceat(highs, runs)) + 1
    ends += (starts - ends) % 32  # argmax is slow on what its vector registers leave over
    found = [
        (rows[run : run + _RUN] @ points.rows[start:end].T).argmax(axis=1)
        for run, start, end in zip(runs.tolist(), starts.tolist(), ends.tolist(), strict=True)
    ]
    return np.asarray(np.concatenate(found) + starts.repeat(_RUN)[: len(rows)])
