"""Closest points on triangles, found by descending a bounding-box tree with many points at once."""

from collections.abc import Iterator

import numpy as np

from SRDSLib.core.batches import BATCH, batches
from SRDSLib.core.surface import Array, cross, dot

_TINY = 1e-200


class Triangles:
    """Triangles, each in a plane frame of its own with its longest side along x from the origin.

    The apex then stands over that side, so one test picks the only side that can be closest, and
    slivers and collapsed triangles need no case of their own. Coordinates run down the first axis.
    """

    def __init__(self, points: Array, faces: Array) -> None:
        """`points` is (3, n) and `faces` is (3, m)."""
        self._frames = np.empty((12, faces.shape[1]))
        for part in batches(faces.shape[1]):
            np.concatenate(_frames(points, faces[:, part]), out=self._frames[:, part])

    def offsets(self, points: Array, triangles: Array) -> Array:
        """(3, n) vectors to `points` (3, n) from the closest points of their `triangles` (n,)."""
        frames = self._frames.take(triangles, axis=1)
        along, up, (base, apex_x, apex_y) = frames[3:6], frames[6:9], frames[9:]
        offsets = points - frames[:3]
        x, y = dot(offsets, along), dot(offsets, up)

        # The side runs from `foot` to the apex, or along the base for a point below it. Products
        # with a truth value stand in for branches, which cost far more.
        below = y <= 0
        on_right = (x > apex_x) & ~below
        foot = base * on_right
        run, rise, from_foot = apex_x - foot + below * (base - apex_x), apex_y * ~below, x - foot
        share = ((from_foot * run + y * rise) / (run * run + rise * rise + _TINY)).clip(0, 1)
        outside = below | (y > apex_y) | ((y * run > from_foot * rise) != on_right)
        x += outside * (share * run - from_foot)
        y += outside * (share * rise - y)
        offsets -= x * along
        offsets -= y * up
        return np.asarray(offsets)


def _frames(points: Array, faces: Array) -> list[Array]:
    """Each (3, m): the origin, the x and y axes, and (base length, apex x, apex y)."""
    a, b, c = (points.take(corner, axis=1) for corner in faces)
    ab, bc, ca = (dot(side, side) for side in (b - a, c - b, a - c))
    longest = ((ab < bc) | (ab < ca)) * (1 + (bc < ca))
    count = faces.shape[1]
    first, twice = longest * count + np.arange(count), np.concatenate([faces, faces]).ravel()
    a, b, c = (points.take(twice[turn * count :].take(first), axis=1) for turn in range(3))
    b -= a
    c -= a
    base = np.sqrt(dot(b, b))
    along = b / (base + _TINY)
    up = cross(cross(along, c), along)
    up /= np.sqrt(dot(up, up)) + _TINY
    return [a, along, up, np.array([base, dot(c, along), dot(c, up)])]


# Eight single-precision children are 32 bytes, a row that numpy gathers as fast as one number.
_FAN = 8
# Boxes are tested in single precision; this share of the coordinates' size covers its rounding.
_SLACK = 2e-6
# More boxes than this for each point, and it pays to look for a nearer triangle on the way down.
_CROWD = 4


class BoxTree:
    """Built from `corners` (axis, corner, triangle): single precision, centred near the origin.

    A level is (6, nodes, 8): the low and high ends of each node's children, NaN where it has none.
    Child c of node n is node 8 n + c of the next level. Query points are (3, n).
    """

    def __init__(self, corners: Array) -> None:
        self._extent = float(max(corners.max(), -corners.min()))
        centroids = corners.sum(axis=1) / 3
        self._triangles = _spatial_order(centroids)
        self._centroids = centroids.take(self._triangles, axis=1)
        boxes = np.vstack([corners.min(axis=1), corners.max(axis=1)]).take(self._triangles, axis=1)
        self._levels = [_level(boxes)]
        while self._levels[0].shape[1] > 1:
            children = np.ascontiguousarray(self._levels[0].transpose(2, 0, 1))
            boxes = np.vstack([np.fmin.reduce(children[:, :3]), np.fmax.reduce(children[:, 3:])])
            self._levels.insert(0, _level(boxes))

    def guess(self, points: Array) -> Array:
        """For each point, a near triangle: the one reached by always entering the nearest box."""
        spread = _for_each_child(points)
        nodes = np.zeros(points.shape[1], np.int64)
        children = np.tile(np.arange(_FAN, dtype=np.uint32), len(nodes))
        for level in self._levels:
            # Squares order as their bits do, NaN last. With the child's number in the lowest
            # bits, halving finds the least several times faster than argmin does on short rows.
            keys = _squares_to_children(level, nodes, spread).view(np.uint32)
            keys &= np.uint32(2**32 - _FAN)
            keys |= children
            while len(keys) > len(nodes):
                keys = np.minimum(keys[::2], keys[1::2])
            nodes = nodes * _FAN + (keys & (_FAN - 1))
        return self._triangles.take(nodes)

    def rivals(self, points: Array, reach: Array) -> Iterator[tuple[Array, Array]]:
        """Batches of (point, triangle) that include each point's closest, if it is within reach."""
        spread, limits = _for_each_child(points), self._limits(reach)
        pending = [(0, np.arange(len(reach)), np.zeros(len(reach), np.int64))]
        while pending:
            depth, rows, nodes = pending.pop()
            if len(rows) > BATCH:
                half = len(rows) // 2
                pending += [(depth, rows[:half], nodes[:half]), (depth, rows[half:], nodes[half:])]
            elif depth == len(self._levels):
                yield rows, self._triangles.take(nodes)
            elif len(rows):
                if len(rows) > _CROWD * (rows[-1] - rows[0] + 1):
                    held = _FAN ** (len(self._levels) - depth)
                    samples = self._centroids.take(nodes * held + held // 2, axis=1, mode="clip")
                    gaps = samples - points.take(rows, axis=1)
                    np.minimum.at(limits, rows, self._limits(np.sqrt(dot(gaps, gaps))))
                squares = _squares_to_children(self._levels[depth], nodes, spread.take(rows, 1))
                kept = np.flatnonzero(squares <= limits.take(rows).repeat(_FAN))
                pairs = kept // _FAN
                children = (nodes.take(pairs) - pairs) * _FAN + kept
                pending.append((depth + 1, rows.take(pairs), children))

    def _limits(self, reach: Array) -> Array:
        return np.asarray((reach + _SLACK * (reach + self._extent)) ** 2, np.float32)


def _for_each_child(points: Array) -> Array:
    """(3, n, 8) copies, because broadcasting over rows of eight is slow."""
    return points.astype(np.float32).repeat(_FAN, axis=1).reshape(3, -1, _FAN)


def _squares_to_children(level: Array, nodes: Array, points: Array) -> Array:
    """(8 n,) squared distances from each point to the boxes of its node's children."""
    gaps = level[:3].take(nodes, axis=1)
    np.maximum(gaps, points, out=gaps)
    np.minimum(gaps, level[3:].take(nodes, axis=1), out=gaps)
    gaps -= points
    gaps *= gaps
    squares: Array = gaps[0]
    squares += gaps[1]
    squares += gaps[2]
    return squares.ravel()


def _level(boxes: Array) -> Array:
    empty = np.full((6, -boxes.shape[1] % _FAN), np.nan, np.float32)
    return np.hstack([boxes, empty]).reshape(6, -1, _FAN)


def _spatial_order(points: Array) -> Array:
    """An order of `points` (3, n) in which every aligned run of 8, 64, 512... lies close together.

    Each run is sorted along its widest axis and cut in four, until runs of eight are left.
    """
    count = points.shape[1]
    # Point number `count` pads the last run, and as NaN it sorts last.
    places = np.hstack([points - points.min(), np.full((3, 1), np.nan, np.float32)])
    keys = places.view(np.uint32).astype(np.int64) << 32 | np.arange(count + 1)
    size = _FAN
    while size < count:
        size *= 4
    order: Array = np.minimum(np.arange(size), count)
    while size > _FAN:
        runs = order[: count + -count % size].reshape(-1, size)
        sample = places.take(runs[:, :: size // 16].T, axis=1)
        widest = (np.fmax.reduce(sample, axis=1) - np.fmin.reduce(sample, axis=1)).argmax(axis=0)
        order = np.sort(keys.take(runs + widest[:, None] * (count + 1))).ravel() & 0xFFFFFFFF
        size //= 4
    return order[:count]
