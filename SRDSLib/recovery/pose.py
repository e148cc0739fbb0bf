"""Where an organ is expected, and small moves of many poses at once.

A move is a turn and then a shift, both in the model's frame and in units of their expected spread.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, lengths, unit
from SRDSLib.model.model import Model
from SRDSLib.statistics.gaussian_process import ShapeProcess

POSE_PARAMETERS = 6
_TURN = np.radians(12)
_SHIFT = 0.3  # of the organ's radius
_OUT_OF_REACH = 2.5  # radii
_OTHER_SIDE_ODDS = 0.02
_TAILS = 3  # Student's degrees of freedom: few, so that good points can outvote the expectation
# Spreads and their chances. A steady organ may be anything from exactly in place to free.
_IN_PLACE = 0.003
_STEADY_SPREADS = {_IN_PLACE: 0.5, 0.02: 0.1, 0.06: 0.1, 0.2: 0.1, 1.0: 0.2}
_TRAINING_SPREADS = (0.3, 3.0)  # the range to which the training poses' own spread is kept


@dataclass(frozen=True, eq=False)
class PosePrior:
    """The expected `position`, and the `rotations` of the expected side and of its mirror image.

    The size of a move is a mixture: each row of `spreads` (n, 6) has one of the `chances`.
    """

    rotations: Array
    position: Array
    size: float
    spreads: Array
    chances: Array
    other_side_odds: float

    @classmethod
    def of(cls, model: Model, size: float, process: ShapeProcess) -> "PosePrior":
        """About the mean pose: as the training cases lie, or else roughly there."""
        mean = model.alignment.pose
        other = 1.0 if model.settings.mirror else _OTHER_SIDE_ODDS
        spreads, chances = np.array(list(_STEADY_SPREADS.items())).T
        spreads = np.outer(spreads, [1] * POSE_PARAMETERS)
        prior = cls(_both_sides(mean.rotation), mean.translation, size, spreads, chances, other)
        if process.steady:
            return prior
        usual = np.sqrt(2) * process.pose_spread / np.repeat([_TURN, _SHIFT * size], 3)
        usual = usual.clip(*_TRAINING_SPREADS)
        return replace(
            prior, spreads=np.array([usual, np.ones_like(usual)]), chances=np.full(2, 0.5)
        )

    @property
    def holding(self) -> Array:
        """Which spreads keep the organ exactly in place."""
        return np.asarray(self.spreads.max(axis=1) <= _IN_PLACE)

    def near(self, pose: Similarity) -> "PosePrior":
        """About this pose instead. It settles the side, unless the model knows only the other."""
        sides = _both_sides(pose.rotation)
        if self.is_unexpected(pose.rotation):
            sides = sides[::-1]
        return replace(
            self, rotations=sides, position=pose.translation, other_side_odds=_OTHER_SIDE_ODDS
        )

    def given(self, points: Array) -> "PosePrior":
        """This prior; or one about the points, if they are so far off that its place is no help."""
        centre = np.median(points, axis=0)
        if np.linalg.norm(centre - self.position) < _OUT_OF_REACH * self.size:
            return self
        wide = np.array([[1, 1, 1, 3, 3, 3.0]])
        return replace(self, position=centre, spreads=wide, chances=np.ones(1))

    def slopes(self, points: Array, normals: Array) -> Array:
        """(..., 6): how far each part of a move takes points along their normals."""
        return np.concatenate([np.cross(points, normals) * _TURN, normals * self._shift], axis=-1)

    def moved(self, rotations: Array, positions: Array, moves: Array) -> tuple[Array, Array]:
        """Poses (..., 3, 3) and (..., 3) after their moves (..., 6)."""
        turns = Rotation.from_rotvec(moves[..., :3] * _TURN).as_matrix()
        shifts = np.einsum("...ab,...b->...a", rotations, moves[..., 3:]) * self._shift
        return rotations @ turns, positions + shifts

    def is_unexpected(self, rotation: Array) -> bool:
        """Whether this gives the mirror image of the only side that was expected."""
        return bool(self.other_side_odds < 1 and self._on_other_side(rotation))

    def turns(self, rotations: Array) -> Array:
        """Rotation vectors (..., 3) in radians, from the expected rotation of the same side."""
        expected = self.rotations[self._on_other_side(rotations).astype(int)]
        turn = expected.mT @ rotations
        axis = (turn - turn.mT)[..., (2, 0, 1), (1, 2, 0)] + 1e-12  # a half turn needs some axis
        angle = np.arctan2(lengths(axis), np.trace(turn, axis1=-2, axis2=-1) - 1)
        return np.asarray(unit(axis) * angle[..., None])

    def pull(self, rotations: Array, positions: Array) -> tuple[Array, Array, Array]:
        """The moves (..., 6) from the expected pose to these, their precisions, and the costs."""
        turns = self.turns(rotations) / _TURN
        shifts = np.einsum("...ab,...a->...b", rotations, positions - self.position) / self._shift
        spread = _TAILS + np.stack([np.sum(turns**2, -1), np.sum(shifts**2, -1)], axis=-1)
        return (
            np.concatenate([turns, shifts], axis=-1),
            np.repeat((_TAILS + 3) / spread, 3, axis=-1),
            (_TAILS + 3) / 2 * np.log(spread / _TAILS).sum(axis=-1)
            - np.log(self.other_side_odds) * self._on_other_side(rotations),
        )

    @property
    def _shift(self) -> float:
        return _SHIFT * self.size

    def _on_other_side(self, rotations: Array) -> Array:
        return np.asarray(np.linalg.det(rotations) * np.linalg.det(self.rotations[0]) < 0)


def _both_sides(rotation: Array) -> Array:
    return np.array([rotation, np.diag([-1.0, 1, 1]) @ rotation])
