"""One posterior over an organ's turn, on an even grid of rotations and their mirror images.

Its terms are the shape and any number of cues. A cue is a direction that is known both in the
world and in the template: a scanner's axis, or the way to another label or a landmark.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from SRDSLib.core.similarity import best_rotation
from SRDSLib.core.surface import Array

AXES = {"superior": np.array([0.0, 0.0, 1.0]), "posterior": np.array([0.0, 1.0, 0.0])}
"""The scanner's axes that both sides of the body share."""
SURE = 0.995
"""The trust in a cue that nothing in the cohort speaks against."""
USUAL_TILT = np.radians(10)
_GRID = 6000  # rotations about 14 degrees apart
_RIVAL_DEGREES, _DOUBT = 60, 0.05  # poses this far from the best may together be this likely
# The shape's degrees of freedom, at which its odds against a flip are about true on kidneys.
FREEDOM = 16.0
_SHARP = np.radians(5)  # the width of a peak that is sure, and that the grid would barely catch


@dataclass(frozen=True, eq=False)
class Cue:
    """A unit `direction` in the template, and how the cases' own directions lie about it.

    With probability `trust` they follow Student's t on the sphere, with six degrees of freedom and
    this `spread` in radians. Otherwise they point anywhere.
    """

    direction: Array
    spread: float
    trust: float

    def likelihoods(self, seen: Array, rotations: Array) -> Array:
        """How much likelier than chance the direction `seen` is, for rotations (..., 3, 3)."""
        scale = 3 * self.spread**2
        falls = 1 / (1 + (1 - _traces(rotations, np.outer(seen, self.direction))) / scale)
        inlier = np.square(np.square(falls)) * (6 / scale / (1 - (1 + 2 / scale) ** -3))
        return np.asarray(self.trust * inlier + 1 - self.trust)


@dataclass(frozen=True, eq=False)
class ShapeLikelihood:
    """Local minima of the cost of warping the template onto a case.

    Each has its rotation (k, 3, 3) from the template to the world, its cost (k,), and the cost's
    curvature (k, 3, 3) in a turn about the template's axes. The grid is laid in `frame`.
    """

    rotations: Array
    costs: Array
    curvatures: Array
    frame: Array

    def grid(self) -> Array:
        """(2, n, 3, 3) proper rotations, and then their mirror images."""
        return (
            np.asarray(_grid().reshape(-1, 3) @ self.frame.T.astype(np.float32))
            .reshape(2, -1, 3, 3)
            .mT
        )

    def blurred(self) -> "ShapeLikelihood":
        """With no peak so narrow that it could fall between the grid's rotations."""
        return self._scaled(lambda sharpness: 1 / (1 + sharpness))

    def shrunk(self) -> "ShapeLikelihood":
        """With weak curvatures shrunk, so that a round organ's lumps do not turn it."""
        return self._scaled(lambda sharpness: sharpness / (1 + sharpness))

    def _scaled(self, factor: Callable[[Array], Array]) -> "ShapeLikelihood":
        values, axes = np.linalg.eigh(self.curvatures)
        values *= factor(FREEDOM * np.abs(values) / self.costs[:, None] * _SHARP**2)
        return replace(self, curvatures=(axes * values[:, None]) @ axes.mT)

    def at(self, rotations: Array, mirrored: bool) -> Array:
        """The likelihood of rotations (n, 3, 3) of one hand, as a share of the best minimum's.

        The cost's scale is unknown, so this is a power of the cost, as in Student's t.
        """
        own = (np.linalg.det(self.rotations) < 0) == mirrored
        # A quadratic in a small turn is the start of a function that is linear in the matrix.
        spans = np.trace(self.curvatures[own], axis1=1, axis2=2)
        forms = self.rotations[own] @ (spans[:, None, None] * np.eye(3) - 2 * self.curvatures[own])
        rises = spans[:, None] - forms.reshape(-1, 9) @ rotations.reshape(-1, 9).T
        costs = np.min(self.costs[own, None] + np.maximum(rises, 0), axis=0, initial=np.inf)
        return np.asarray((self.costs.min() / costs) ** (FREEDOM / 2))


@dataclass(frozen=True, eq=False)
class Pose:
    """The likeliest `rotation` from template to world, and a far `rival` too likely to rule out."""

    rotation: Array
    rival: Array | None


class PosePosterior:
    """One case's posterior, from its shape and the unit directions `seen` in it, by name."""

    def __init__(self, shape: ShapeLikelihood, seen: Mapping[str, Array]) -> None:
        self._shape, self._seen = shape, seen
        self._grid = np.ascontiguousarray(shape.grid())
        blurred = shape.blurred()
        self._by_shape = np.array([blurred.at(self._grid[hand], bool(hand)) for hand in (0, 1)])

    def evidence(self, cues: Mapping[str, Cue]) -> Array:
        """The marginal likelihood of the case as it is, and as a mirror image."""
        return np.asarray((self._by_shape * self._by_cues(_widened(cues), self._grid)).mean(axis=1))

    def pose(self, cues: Mapping[str, Cue], mirror_prior: float) -> Pose:
        """The posterior's mode, where a mirror image has this probability beforehand."""
        hands = np.array([[1 - mirror_prior], [mirror_prior]])
        masses = hands * self._by_shape * self._by_cues(_widened(cues), self._grid)
        if mirror_prior < 0.5:
            # Where one side is expected, a symmetric organ's own mirror image is no rival.
            masses[masses.sum(axis=1).argmin()] = 0
        grid, masses = self._grid.reshape(-1, 3, 3), masses.ravel()
        rotation = self._mode_near(grid[masses.argmax()], cues)
        # A mirror image's trace is at most 1, so it is always far.
        far = _traces(grid, rotation) < 1 + 2 * np.cos(np.radians(_RIVAL_DEGREES))
        doubt = float(masses[far].sum() / masses.sum())
        rival = self._mode_near(grid[np.argmax(masses * far)], cues) if doubt > _DOUBT else None
        return Pose(rotation, rival)

    def _mode_near(self, rotation: Array, cues: Mapping[str, Cue]) -> Array:
        mirrored, shape = bool(np.linalg.det(rotation) < 0), self._shape.shrunk()
        rotation = best_rotation(rotation.astype(np.float64), mirrored=mirrored)
        for degrees in (8.0, 2.0, 0.5, 0.125):
            near = (_neighbourhood(degrees).reshape(-1, 3) @ rotation.T).reshape(-1, 3, 3).mT
            rotation = near[np.argmax(shape.at(near, mirrored) * self._by_cues(cues, near))]
        return rotation

    def _by_cues(self, cues: Mapping[str, Cue], rotations: Array) -> Array:
        by_axes, by_others = np.ones((2, *rotations.shape[:-2]))
        for name, cue in cues.items():
            if name in self._seen:
                product = by_axes if name in AXES else by_others
                product *= cue.likelihoods(self._seen[name], rotations)
        # A file with no true orientation has both axes wrong at once.
        return np.asarray((SURE * by_axes + 1 - SURE) * by_others)


def _widened(cues: Mapping[str, Cue]) -> dict[str, Cue]:
    """For choosing between modes: a cue that was learned narrow must still allow an odd case."""
    return {name: replace(cue, spread=max(cue.spread, USUAL_TILT)) for name, cue in cues.items()}


def _traces(rotations: Array, matrix: Array) -> Array:
    flat = rotations.reshape(-1, 9) @ matrix.ravel().astype(rotations.dtype)
    return np.asarray(flat.reshape(rotations.shape[:-2]))


@cache
def _grid() -> Array:
    """Super-Fibonacci spirals (Alexa 2022), and their negatives."""
    steps = np.arange(_GRID) + 0.5
    near, far = np.sqrt(steps / _GRID), np.sqrt(1 - steps / _GRID)
    first, second = 2 * np.pi * steps / np.sqrt(2), 2 * np.pi * steps / 1.533751168755204
    parts = [near * np.sin(first), near * np.cos(first), far * np.sin(second), far * np.cos(second)]
    rotations = Rotation.from_quat(np.column_stack(parts)).as_matrix()
    return np.array([rotations, -rotations], np.float32)


@cache
def _neighbourhood(degrees: float) -> Array:
    """Turns of up to three such steps about each axis, on which a mode is refined."""
    steps = np.radians(degrees) * (np.indices((7, 7, 7)).reshape(3, -1).T - 3)
    return np.asarray(Rotation.from_rotvec(steps).as_matrix())
