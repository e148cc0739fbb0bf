"""Telling stray points from good ones."""

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.recovery.points import Sample
from SRDSLib.recovery.prior import ShapePrior

_USUAL_ODDS = 0.03
# In units of the organ's radius: a gap that only a stray has, and the room that strays fill.
_PLAIN_GAP = 0.3
_ROOM = 20.0
_UNSEEN_STRAYS = 0.3
FEWEST_TO_DISAGREE = 7  # a pose can take up six, so fewer cannot contradict each other


def stray_odds(sample: Sample, gaps: Array, prior: ShapePrior) -> Array:
    """The odds that each point is a stray, before its own gap is looked at.

    A point on its own, where the surface is hardly known, cannot be told by its gap. It is
    believed if there are no plain strays, as it was then placed there on purpose.
    """
    strays = np.count_nonzero(np.abs(gaps) > _PLAIN_GAP * prior.size) + _UNSEEN_STRAYS
    good = (sample.crowding + 1 / prior.area) * prior.size**2
    return np.asarray(np.maximum(strays / _ROOM / good, _USUAL_ODDS))


def likelihoods(
    gaps: Array, variances: Array | float, size: float, odds: Array | float = _USUAL_ODDS
) -> tuple[Array, Array]:
    """Each gap's chance of being a good point's, and its density, good or stray."""
    good = np.exp(-np.minimum(gaps**2 / (2 * variances), 50)) / np.sqrt(2 * np.pi * variances)
    density = good + odds * (len(gaps) >= FEWEST_TO_DISAGREE) / size / (1 + (gaps / size) ** 2)
    return good / density, density


def find_strays(gaps: Array, noise: float, size: float) -> Array:
    """Which points are too far from the finished surface to have shaped it."""
    return np.asarray(likelihoods(gaps, noise**2, size)[0] < 0.1)
