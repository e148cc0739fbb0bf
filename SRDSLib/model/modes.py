"""The PCA shape model of a model's training shapes, and the usual measures of such a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface, lengths
from SRDSLib.model.model import Model
from SRDSLib.sparse.completed import principal_modes
from SRDSLib.statistics.shape_space import vertices
from SRDSLib.statistics.splits import draw_runs, split_units

_RUNS = 10
_LEFT_OUT = 10
_LEFT_OUT_SHARE = 5  # a small cohort gives up one case in this many
_RANDOM_SHAPES = 500
_MEASURED_MODES = 200


@dataclass(frozen=True, eq=False)
class ShapeModes:
    """The `mean` and the `modes` (r, layers, harmonics, 3), in the model's frame.

    A mode moves the vertices by 1 mm, root mean square. `deviations` are the standard deviations
    along the modes in mm, and `scores` (n, r) the training shapes' places on them.
    """

    model: Model
    mean: Array
    modes: Array
    deviations: Array
    scores: Array

    @property
    def shares(self) -> Array:
        """Each mode's share of the variance, from 0 to 1."""
        return np.asarray(self.deviations**2 / np.sum(self.deviations**2))

    def shape(self, weights: Sequence[float] | Array = ()) -> Array:
        """The mean, moved along the first modes by so many standard deviations each."""
        count = len(weights)
        if count > len(self.modes):
            raise SRDSError(f"The model has {len(self.modes)} modes, so it cannot take {count}.")
        return np.asarray(
            self.mean + np.tensordot(weights * self.deviations[:count], self.modes[:count], 1)
        )

    def surfaces(self, weights: Sequence[float] | Array = ()) -> tuple[Surface, ...]:
        """That shape's layers, in the cohort's mean pose."""
        return self.model.surfaces(self.shape(weights), self.model.frame.pose)


@dataclass(frozen=True, eq=False)
class ModeQuality:
    """Curves whose entry k is for the first k modes, from 0. Distances are root mean square mm.

    `generalisation` is the error on held-out shapes, and `relative_error` that error as a share of
    the mean shape's. Both are means over the `runs`, which leave out about `left_out` cases each.
    `specificity` is the distance from a random shape of the model to the nearest training shape.
    """

    compactness: Array
    generalisation: Array
    relative_error: Array
    specificity: Array
    runs: int
    left_out: int


def shape_modes(model: Model) -> ShapeModes:
    """PCA of the training shapes' vertices, after whatever `align` took out."""
    points = np.array([vertices(model.samplings, shape) for shape in model.shapes])
    centred = (points - points.mean(axis=0)).reshape(len(points), -1) / np.sqrt(points.shape[1])
    directions, deviations = principal_modes(centred)
    if not len(deviations):
        raise SRDSError(
            "The model's training shapes do not differ, so it has no modes. "
            "Train on two or more different cases."
        )
    scores = centred @ directions.T
    mean = model.shapes.mean(axis=0)
    # Vertices are linear in the coefficients, so the same mix of shapes gives the same mode.
    modes = np.tensordot((scores / np.sum(scores**2, axis=0)).T, model.shapes - mean, 1)
    return ShapeModes(model, mean, modes, deviations, scores)


def mode_quality(modes: ShapeModes, *, seed: int = 0) -> ModeQuality:
    """Measure the model by ten leave-ten-out runs, split by subject, and by random shapes."""
    rng, scores = np.random.default_rng(seed), modes.scores
    count = min(len(modes.deviations), _MEASURED_MODES)
    size = int(np.clip(len(scores) // _LEFT_OUT_SHARE, 1, _LEFT_OUT))
    runs = draw_runs(split_units(modes.model.subjects), _RUNS, size, rng)
    errors = np.concatenate([_errors(scores[~out], scores[out], count) for out in runs])
    unexplained = errors[errors[:, 0] > 1e-9 * modes.deviations[0]]
    return ModeQuality(
        compactness=np.minimum(np.cumsum([0, *modes.shares[:count]]), 1),
        generalisation=errors.mean(axis=0),
        relative_error=np.mean(unexplained / unexplained[:, :1], axis=0),
        specificity=_specificity(scores, modes.deviations[:count], rng),
        runs=len(runs),
        left_out=round(len(errors) / len(runs)),
    )


def _errors(training: Array, held_out: Array, count: int) -> Array:
    """(held out, count + 1): what the training shapes' first modes leave of each."""
    mean = training.mean(axis=0)
    directions, _ = principal_modes(training - mean, count)
    explained = np.zeros((len(held_out), count + 1))
    explained[:, 1 : len(directions) + 1] = ((held_out - mean) @ directions.T) ** 2
    squares = lengths(held_out - mean)[:, None] ** 2 - explained.cumsum(axis=1)
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def _specificity(scores: Array, deviations: Array, rng: np.random.Generator) -> Array:
    squares = np.tile(lengths(scores) ** 2, (_RANDOM_SHAPES, 1))
    nearest = [squares.min(axis=1)]
    for deviation, places in zip(deviations, scores.T, strict=False):
        drawn = rng.normal(0, deviation, (_RANDOM_SHAPES, 1))
        squares += drawn * (drawn - 2 * places)
        nearest.append(squares.min(axis=1))
    return np.asarray(np.sqrt(np.maximum(nearest, 0)).mean(axis=1))
