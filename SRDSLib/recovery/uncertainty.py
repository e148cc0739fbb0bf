"""How far the true surface may lie from a solution, and where a point would help most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.surface import Array, lengths
from SRDSLib.recovery.pose import PosePrior
from SRDSLib.recovery.posterior import Solution, slopes_at
from SRDSLib.recovery.prior import ShapePrior
from SRDSLib.recovery.solutions import odds_of
from SRDSLib.statistics.gaussian_process import NORMAL_BOUND

_CANDIDATES = 500


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The 90% `bounds` in mm at the prior's probes, and the world's most useful `next_point`.

    `disagreement` is how far in mm the rival solutions lie from this one, by their chances.
    """

    bounds: Array
    next_point: Array
    disagreement: float


def uncertainty_of(
    prior: ShapePrior, expected: PosePrior, ranked: Sequence[Solution]
) -> Uncertainty:
    """The first solution's spread along its normals, and its distances to the others."""
    (solution, *rivals), odds = ranked, odds_of(ranked)
    surface = solution.surface
    points, at = surface.points[prior.probes], surface.at_vertices(prior.probes)
    slopes = slopes_at(prior, expected, surface, at).astype(np.float32)
    apart = np.zeros((len(points), len(rivals)), np.float32)
    for column, chance, rival in zip(apart.T, odds[1:] / odds.sum(), rivals, strict=True):
        there = (rival.pose.inverse() @ solution.pose)(points)
        column[:] = np.sqrt(chance) * rival.surface.plane_distances(there)
    root = solution.root.astype(np.float32)
    own = slopes @ root.T
    factor = np.hstack([own, apart])
    variances = lengths(factor) ** 2

    # Noise and pose give normal errors, but what the points leave unseen has the cohort's tails.
    unseen = (
        lengths(own @ root[:, : len(prior.atoms.variances)]) ** 2 / max(solution.amplitude, 1) ** 2
    )
    unseen = np.minimum(unseen, variances)
    tails = prior.atoms.bound
    if prior.atoms.steady:
        # Off its bed, the error of one local dent spreads over the whole organ through the pose.
        tails += (1 - solution.held) * max(NORMAL_BOUND - tails, 0)
    squares = NORMAL_BOUND**2 * (variances - unseen)
    squares += tails**2 * (unseen + prior.atoms.leftover)

    # A point at v takes cov(v, u)^2 / (var(v) + noise^2) off the variance at each u.
    tried = slice(None, None, -(-len(factor) // _CANDIDATES))
    gains = lengths(factor[tried] @ factor[tried].T) ** 2 / (variances[tried] + solution.noise**2)
    return Uncertainty(
        bounds=np.sqrt(squares),
        next_point=solution.pose(points[tried][gains.argmax()]),
        disagreement=float(np.sqrt(np.sum(apart**2) / len(apart))),
    )
