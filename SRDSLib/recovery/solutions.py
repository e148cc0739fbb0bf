"""Finding the solutions that explain the points, and weighing them against each other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from SRDSLib.core.surface import Array, lengths
from SRDSLib.recovery.posterior import Solution, Solver
from SRDSLib.recovery.prior import ShapePrior
from SRDSLib.recovery.search import Search

_STARTS = 20
_TRIAL_POINTS = 200
_TRIAL_ROUNDS = 6
_TRIAL_ODDS = 1e-6
_FINALISTS = 6
_FINAL_ROUNDS = 15
_FOLLOWING_ROUNDS = 6
_LEAST_ODDS = 0.02
_SAME = 0.05  # of the organ's radius
_EXACT_POINTS = 25


def search_solutions(solver: Solver, search: Search) -> list[Solution]:
    """The distinct likely solutions, best first, from a search of every pose."""
    trial = replace(solver, sample=solver.sample.first(_TRIAL_POINTS))
    starts = search.starts(solver.sample.points, solver.expected, _STARTS)
    tried = _likely([trial.refine(s, _TRIAL_ROUNDS) for s in starts], solver.prior, _TRIAL_ODDS)
    finalists = [solver.refine(solution, _FINAL_ROUNDS) for solution in tried[:_FINALISTS]]
    return _likely(finalists, solver.prior, _LEAST_ODDS)


def follow_solutions(solver: Solver, earlier: Sequence[Solution]) -> list[Solution]:
    """The same, from the solutions for points that have since moved."""
    followed = [solver.refine(solution, _FOLLOWING_ROUNDS) for solution in earlier]
    return _likely(followed, solver.prior, _LEAST_ODDS)


def odds_of(ranked: Sequence[Solution]) -> Array:
    """Each solution's odds against the first."""
    costs = np.array([_cost(solution) for solution in ranked])
    return np.asarray(np.exp(costs[0] - costs))


def _cost(solution: Solution) -> float:
    """The points' part is softened, as its error grows with their number; the pose's is not."""
    softening = np.sqrt(max(len(solution.trust) / _EXACT_POINTS, 1))
    return float(solution.cost / softening + solution.pose_cost)


def _likely(solutions: Sequence[Solution], prior: ShapePrior, least: float) -> list[Solution]:
    # Calling a few points strays can cost less than moving the organ to them.
    honest = [solution for solution in solutions if not solution.mostly_strays]
    ranked = sorted(honest or solutions, key=_cost)
    kept: list[Solution] = []
    places: list[Array] = []
    for solution in ranked[: np.count_nonzero(odds_of(ranked) > least)]:
        place = solution.pose(solution.surface.points[prior.probes])
        if all(lengths(place - other).mean() > _SAME * prior.size for other in places):
            kept.append(solution)
            places.append(place)
    return kept
