"""How unlike the training set a shape is, on a scale set by held-out training cases."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from SRDSLib.core.surface import Array, lengths
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.registration.kernels import leading_eigenpairs
from SRDSLib.statistics.shape_space import ShapeSpace
from SRDSLib.statistics.splits import deal_folds, split_units

_MOST_CASES = 120
_MOST_MODES = 40  # later ones are far under the ridge
_FOLDS = 10
_RIDGE = 0.1  # a mode with this share of the variance excuses half of what lies along it
# The shares of new cases that may pass each limit by chance.
_SHAPE_ALARMS = 0.01
_SIZE_ALARMS = 0.002  # at either end
# A few cases say little about a spread, so each estimate also leans on a usual one.
_USUAL_SHAPE_SPREAD = 0.2
_USUAL_SIZE_SPREAD = 0.1
_USUAL_WEIGHT = 8
# Simulated shapes are more alike than two scans of one organ. These are never unusual:
_LEAST_SHAPE_LIMIT = 0.04  # of the radius
_LEAST_SIZE_LIMIT = np.log(1.25)
_LONE_CASE_DISTANCE = 0.08  # of the radius: the usual distance, where none can be held out


@dataclass(frozen=True)
class NoveltyScore:
    """Scores for `shape` and `size`, which pass 1 where few cases like the training set's would.

    `distance` is the shape's, in mm, and `ratio` is its size over the usual one.
    """

    shape: float
    size: float
    distance: float
    ratio: float

    @property
    def score(self) -> float:
        return max(self.shape, self.size)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What to tell the user, if the score is over 1."""
        if self.score <= 1:
            return ()
        cause = (
            f"its shape is {self.distance:.2g} mm from theirs, where up to "
            f"{self.distance / self.shape:.2g} mm is usual"
            if self.shape >= self.size
            else f"it is {self.ratio:.2f} times as long as is usual"
        )
        return (
            f"It is unlike the training cases ({cause}). Check that it is the right organ, and "
            "its segmentation.",
        )


@dataclass(frozen=True, eq=False)
class _Mahalanobis:
    """The distance in mm from a `centre`, less what the `excused` (r, vertices) rows account for.

    It is proportional to the Mahalanobis distance under a covariance plus a ridge.
    """

    centre: Array
    excused: Array

    @classmethod
    def of(cls, rows: Array, most: int) -> "_Mahalanobis":
        centred = rows - rows.mean(axis=0)
        gram = centred @ centred.T
        variances, mixes = leading_eigenpairs(gram, max(most, 1))
        excused = (mixes / np.sqrt(np.abs(variances) + _RIDGE * np.trace(gram) + 1e-12)).T @ centred
        return cls(rows.mean(axis=0), excused.astype(np.float32))

    def distances(self, rows: Array) -> Array:
        centred = rows - self.centre
        squares = lengths(centred) ** 2 - lengths(centred @ self.excused.T) ** 2
        return np.asarray(np.sqrt(np.maximum(squares, 0)))


@dataclass(frozen=True, eq=False)
class Novelty:
    """How far a shape may lie from the `mean`, in mm, and its log size from the usual one."""

    mean: Array
    samplings: tuple[Sampling, ...]
    spread: _Mahalanobis
    shape_limit: float
    log_size: float
    size_limit: float

    @cached_property
    def space(self) -> ShapeSpace:
        return ShapeSpace(self.mean, self.samplings)

    def judge(self, shape: Array, scale: float) -> NoveltyScore:
        """Score a shape that is aligned to the model, and whose pose has this scale."""
        offsets, sizes = self.space.describe([shape], [scale])
        distance = float(self.spread.distances(offsets)[0])
        excess = float(np.log(sizes[0]) - self.log_size)
        return NoveltyScore(
            distance / self.shape_limit, abs(excess) / self.size_limit, distance, np.exp(excess)
        )


def learn_novelty(
    mean: Array,
    samplings: tuple[Sampling, ...],
    shapes: Array,
    shared: Array,
    scales: Array,
    subjects: Array,
    modes: int,
) -> Novelty:
    """From `shapes`, whose sizes were divided by `scales`, with at most so many `modes`.

    The shapes set the three limits. All else comes from what is `shared` of them.
    """
    space, modes = ShapeSpace(mean, samplings), min(modes, _MOST_MODES)
    sample = slice(None, None, -(-len(shapes) // _MOST_CASES))
    offsets, sizes = space.describe(shapes[sample], scales[sample])
    units = split_units(subjects[sample])
    count = int(units.max()) + 1
    held_out = np.full(count, _LONE_CASE_DISTANCE * space.radius)
    if count > 1:
        folds = deal_folds(units, _FOLDS)
        held_out = np.concatenate(
            [_Mahalanobis.of(offsets[~out], modes).distances(offsets[out]) for out in folds]
        )
    least = _LEAST_SHAPE_LIMIT * space.radius
    logarithms = np.log(np.maximum(held_out, least / 10))
    middle, reach = _usual_range(logarithms, count, _USUAL_SHAPE_SPREAD, _SHAPE_ALARMS)
    log_size, size_reach = _usual_range(np.log(sizes), count, _USUAL_SIZE_SPREAD, _SIZE_ALARMS)
    return Novelty(
        mean=mean,
        samplings=samplings,
        spread=_Mahalanobis.of(space.describe(shared[sample], scales[sample])[0], modes),
        shape_limit=float(max(np.exp(middle + reach), least)),
        log_size=log_size,
        size_limit=float(max(size_reach, _LEAST_SIZE_LIMIT)),
    )


def _usual_range(values: Array, count: int, usual: float, alarms: float) -> tuple[float, float]:
    """The middle of `count` subjects' values, and Student's bound on a new one's excess over it."""
    median = np.median(values)
    # A bad segmentation among the training cases must not blunt the test.
    far = 3 * max(1.48 * np.median(np.abs(values - median)), usual)
    kept = values[np.abs(values - median) <= far]
    freedom = count - 1 + _USUAL_WEIGHT
    variance = (count * kept.var() + _USUAL_WEIGHT * usual**2) / freedom
    reach = stdtrit(freedom, 1 - alarms) * np.sqrt(variance * (1 + 1 / count))
    if len(kept) * alarms >= 1:  # enough cases to show a longer tail than Student's
        reach = max(reach, np.quantile(kept, 1 - alarms, method="weibull") - kept.mean())
    return float(kept.mean()), float(reach)
