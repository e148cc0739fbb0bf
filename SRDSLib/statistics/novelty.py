"""How unlike the training set a shape is, on a scale set by held-out training cases."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from SRDSLib.core.surface import Array, lengths
from SRDSLib.statistics.shape_space import ShapeSpace
from SRDSLib.statistics.splits import deal_folds, split_units

_MOST_CASES = 120
_FOLDS = 10
_RIDGE = 0.1  # a mode with this share of the variance excuses half of what lies along it
# The shares of new cases that may pass each limit by chance.
_SHAPE_ALARMS = 0.03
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
            f"It is unlike the training cases: {cause}. Check that it is the right organ, and "
            "its segmentation.",
        )


class Novelty:
    """Scores shapes against training `shapes`, whose sizes were divided by `scales`."""

    def __init__(self, space: ShapeSpace, shapes: Array, scales: Array, subjects: Array) -> None:
        sample = slice(None, None, -(-len(shapes) // _MOST_CASES))
        offsets, sizes = space.describe(shapes[sample], scales[sample])
        units = split_units(subjects[sample])
        count = int(units.max()) + 1
        held_out = np.full(count, _LONE_CASE_DISTANCE * space.radius)
        if count > 1:
            held_out = np.concatenate(
                [
                    _Mahalanobis(offsets[~out]).distances(offsets[out])
                    for out in deal_folds(units, _FOLDS)
                ]
            )
        least = _LEAST_SHAPE_LIMIT * space.radius
        logarithms = np.log(np.maximum(held_out, least / 10))
        middle, reach = _usual_range(logarithms, count, _USUAL_SHAPE_SPREAD, _SHAPE_ALARMS)
        self._shape_limit = max(np.exp(middle + reach), least)
        self._log_size, reach = _usual_range(np.log(sizes), count, _USUAL_SIZE_SPREAD, _SIZE_ALARMS)
        self._size_limit = max(reach, _LEAST_SIZE_LIMIT)
        self._space, self._spread = space, _Mahalanobis(offsets)

    def judge(self, shape: Array, scale: float) -> NoveltyScore:
        """Score a shape aligned to the model, whose pose has this scale."""
        offsets, sizes = self._space.describe([shape], [scale])
        distance = float(self._spread.distances(offsets)[0])
        excess = float(np.log(sizes[0]) - self._log_size)
        return NoveltyScore(
            float(distance / self._shape_limit),
            float(abs(excess) / self._size_limit),
            distance,
            float(np.exp(excess)),
        )


class _Mahalanobis:
    """The distance in mm from the rows' mean, less what the rows' own variation accounts for.

    It is proportional to the Mahalanobis distance under their covariance plus a ridge.
    """

    def __init__(self, rows: Array) -> None:
        self._mean = rows.mean(axis=0)
        self._rows = rows - self._mean
        gram = self._rows @ self._rows.T
        self._inverse = np.linalg.inv(gram + (_RIDGE * np.trace(gram) + 1e-12) * np.eye(len(rows)))

    def distances(self, rows: Array) -> Array:
        centred = rows - self._mean
        products = centred @ self._rows.T
        explained = np.sum(products @ self._inverse * products, axis=1)
        return np.asarray(np.sqrt(np.maximum(lengths(centred) ** 2 - explained, 0)))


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
