"""Where an organ is held, where a tool can reach it, and how each tool bears on it.

Lengths are in radii of the sphere of the organ's volume, so that they suit any organ.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, lengths, unit
from SRDSLib.elasticity.grid import VOXELS_PER_CELL, CellGrid

_PAD_RADII = {"poke": (0.4, 0.6), "grasp": (0.4, 0.5), "press": (0.8, 1.2)}
_STEEPEST_TILT = np.radians(35)
_JAW_OFFSET = 0.45
_PINCH = 0.4  # how far each jaw closes, for each unit that it pulls

_BED_SHARE = 0.2
_TOWARDS_BED = np.array([0.1, 1, -0.5])  # in LPS: behind, and failing that below
_HELD_POINT_RADIUS = 0.5
_HOLD_STIFFNESS = 100.0  # shear moduli per radius: tissue gives far more than the hold does
_CLEARANCE = 0.25
_FARTHEST_MARK = 0.5


@dataclass(frozen=True, eq=False)
class Indenter:
    """(pads, samples) weights that sum to 1 over each pad, and the (pads, 3) way each moves."""

    pads: Array
    moves: Array


class Contacts:
    """The outer wall of an organ, as tools meet it. A place is the number of a surface sample.

    `held` and `keep_free` are (n, 3) points in LPS mm, as `Simulator` takes them.
    """

    def __init__(self, grid: CellGrid, held: Array | None, keep_free: Array | None) -> None:
        self._grid = grid
        self._points, self._normals = grid.samples.points, grid.samples.normals
        outer = grid.samples.layers == grid.outer
        self._areas = grid.samples.areas * outer
        self._outer = np.flatnonzero(outer)
        self._tree = KDTree(self._points[outer])

        hold = self._bed(keep_free) if held is None else self._around(self._snap(held, "Held"))
        self.springs = _HOLD_STIFFNESS / grid.radius * hold * self._areas
        self.held = self.springs > 0
        clearance = KDTree(self._points[self.held]).query(self._points[outer])[0]
        clear = self._outer[clearance > _CLEARANCE * grid.radius]
        self._free = clear[self._in_the_open(clear)]
        if not len(self._free):
            raise SRDSError("The held points leave no surface free to touch. Mark fewer of them.")
        self._free_shares = np.cumsum(self._areas[self._free]) / self._areas[self._free].sum()

    def draw_place(self, rng: np.random.Generator) -> int:
        """A place that a tool can reach, clear of the held region, evenly by area."""
        return int(self._free[np.searchsorted(self._free_shares[:-1], rng.random())])

    def marked_places(self, points: Array) -> Array:
        """The places nearest to a user's (n, 3) points in LPS mm."""
        places = self._snap(points, "Contact")
        if self.held[places].any():
            raise SRDSError(
                f"Contact point {self.held[places].argmax() + 1} is where the organ is held. "
                "Move it, or mark held points elsewhere."
            )
        return places

    def draw_tool(self, kind: str, place: int, rng: np.random.Generator) -> Indenter:
        """A tool of random width and direction at this place."""
        radius = rng.uniform(*_PAD_RADII[kind]) * self._grid.radius
        pad = self._pad(place, radius)
        normal = unit(pad @ self._normals)
        lean, across = unit(np.cross(normal, rng.normal(size=(2, 3))))
        cosine = rng.uniform(np.cos(_STEEPEST_TILT), 1)
        outward = cosine * normal + np.sqrt(1 - cosine**2) * lean
        if kind != "grasp":
            return Indenter(pad[None], -outward[None])
        reach = _JAW_OFFSET * self._grid.radius
        aims = self._points[place] + reach * np.array([across, -across])
        pads = np.array([self._pad(jaw, radius) for jaw in self._outer[self._tree.query(aims)[1]]])
        jaws = pads @ self._points
        return Indenter(pads, outward + _PINCH * (jaws.mean(axis=0) - jaws) / reach)

    def _pad(self, place: int, radius: float) -> Array:
        weights = self._areas * _biweight(lengths(self._points - self._points[place]) / radius)
        # The far side of a thin part is within the radius too, but the tool does not touch it.
        facing = self._normals[place]
        for _ in range(2):
            touched = weights * np.clip(1 + 2 * self._normals @ facing, 1e-6, 1)
            facing = unit(touched @ self._normals)
        return np.asarray(touched / touched.sum())

    def _bed(self, keep_free: Array | None) -> Array:
        """The hold on the flattest side that is not to be touched, or else on the flattest."""
        downs = np.where(self._grid.axes @ _TOWARDS_BED > 0, 1, -1)
        sides = [
            sign * downs[axis] * self._points[:, axis] for axis in (2, 1, 0) for sign in (-1, 1)
        ]
        touched = np.empty(0, int) if keep_free is None else self._snap(keep_free, "Contact")
        free = (bed for bed in map(self._lowest_part, sides) if not bed[touched].any())
        return next(free, self._lowest_part(sides[0]))

    def _lowest_part(self, heights: Array) -> Array:
        heights = np.maximum(heights - heights[self._outer].min(), 0)
        rim = np.quantile(heights, _BED_SHARE, weights=self._areas, method="inverted_cdf")
        # A flat underside can be the whole share by itself.
        return _biweight(heights / max(rim, 0.05 * self._grid.radius))

    def _around(self, places: Array) -> Array:
        distances = KDTree(self._points[places]).query(self._points)[0]
        return _biweight(distances / (_HELD_POINT_RADIUS * self._grid.radius))

    def _in_the_open(self, places: Array) -> Array:
        """Whether a line out from each place misses the organ, as one from a cleft does not."""
        steps = np.arange(2 / VOXELS_PER_CELL, self._grid.radius, 2 / VOXELS_PER_CELL)
        lines = self._points[places] + steps[:, None, None] * self._normals[places]
        return np.asarray(~self._grid.encloses(lines).any(axis=0))

    def _snap(self, points: Array, role: str) -> Array:
        points = np.asarray(points, float)
        if points.shape[1:] != (3,) or not points.size or not np.isfinite(points).all():
            raise SRDSError(f"{role} points must be one or more rows of three finite numbers.")
        distances, nearest = self._tree.query(self._grid.from_world(points))
        if distances.max() > _FARTHEST_MARK * self._grid.radius:
            raise SRDSError(
                f"{role} point {distances.argmax() + 1} is "
                f"{distances.max() * self._grid.spacing:.0f} mm from the organ's surface. "
                "Place it on the surface, and check whether the points are in LPS or RAS."
            )
        return np.asarray(self._outer[nearest])


def _biweight(distances: Array) -> Array:
    """From 1 at 0 to nothing at 1, with no edge for stress to gather at."""
    return np.asarray(np.maximum(1 - distances**2, 0) ** 2)
