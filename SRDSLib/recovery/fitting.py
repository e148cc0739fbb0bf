"""Fitting a model to points, and following them as they move."""

from dataclasses import dataclass

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface
from SRDSLib.model.model import Model
from SRDSLib.recovery.doubts import doubts, misfit, strangeness, whereabouts
from SRDSLib.recovery.points import checked_points, sample_points
from SRDSLib.recovery.pose import PosePrior
from SRDSLib.recovery.posterior import Solution, Solver
from SRDSLib.recovery.prior import shape_prior
from SRDSLib.recovery.search import Search
from SRDSLib.recovery.solutions import follow_solutions, search_solutions
from SRDSLib.recovery.strays import find_strays
from SRDSLib.recovery.uncertainty import uncertainty_of

# Changes since the last search that call for another.
_MORE_POINTS = 1.25
_MORE_NOISE = 1.6
_LESS_TRUST = 0.12


@dataclass(frozen=True, eq=False)
class Recovered:
    """Each layer's surface where the points lie: `shape` in the model's frame, placed by `pose`.

    The true surface is within `uncertainty` mm of nine vertices in ten. `strays` marks the points
    that were set aside, and the others scatter by `noise` mm. `next_point` is the place on the
    surface where one more point would help most. Unless `pinned_down`, `warnings` say why not.
    Unless it `fits`, the points are not on such an organ at all, and the surface means nothing.
    """

    surfaces: tuple[Surface, ...]
    shape: Array
    pose: Similarity
    uncertainty: tuple[Array, ...]
    strays: Array
    noise: float
    next_point: Array
    fits: bool
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def pinned_down(self) -> bool:
        return not self.warnings


class Recovery:
    """Recovers a model's organ from points (n, 3) in LPS mm, and follows them as they move.

    The organ is expected at the training cases' mean pose, or where the surface `near` lies.
    `noise` is the points' standard deviation in mm; unless given, it is estimated.
    """

    def __init__(
        self, model: Model, *, near: Surface | None = None, noise: float | None = None
    ) -> None:
        if noise is not None and not 0 <= noise < np.inf:
            raise SRDSError(
                Option("noise"), f" cannot be {noise}. Use a distance in mm, or leave it out."
            )
        self.model = model
        self._prior = shape_prior(model)
        self._search = Search(self._prior)
        self._novelty = model.novelty
        self._noise = noise
        self._solutions: list[Solution] = []
        self._searched: Solution | None = None
        self._expected = PosePrior.of(model, self._prior.size, self._prior.atoms)
        if near is not None:
            self._expected = self._pose_of(near)

    def fit(self, points: Array) -> Recovered:
        """Search afresh. The result depends on neither earlier calls nor the points' order."""
        self._searched = None
        return self.update(points)

    def update(self, points: Array) -> Recovered:
        """Go on from the last result, which is quicker. Any points may have moved, come or gone.

        It searches afresh when the points no longer fit, or their number has changed much.
        """
        points = checked_points(points)
        solver = self._solver(points, self._noise)
        if self._searched:
            self._solutions = follow_solutions(solver, self._solutions)
        if not self._searched or _is_lost(self._solutions[0], self._searched):
            self._solutions = search_solutions(solver, self._search)
            self._searched = self._solutions[0]
        return self._result(points)

    def _solver(self, points: Array, noise: float | None) -> Solver:
        sample = sample_points(points, self._prior)
        return Solver(self._prior, self._expected.given(sample.points), sample, noise)

    def _pose_of(self, near: Surface) -> PosePrior:
        best = search_solutions(self._solver(checked_points(near.points), None), self._search)[0]
        if misfit(best, self._prior.size, None):
            raise SRDSError(
                "The surface to search near is not like the model's organ. Give one of this organ, "
                "in millimetres, or leave out ",
                Option("near"),
                ".",
            )
        return self._expected.near(best.pose)

    def _result(self, points: Array) -> Recovered:
        prior, best = self._prior, self._solutions[0]
        spread = uncertainty_of(prior, self._expected, self._solutions)
        shape, wrong = prior.shape(best.weights), misfit(best, prior.size, self._noise)
        gaps = best.surface.plane_distances(best.pose.inverse()(points))
        unlike = self._novelty.judge(shape, 1.0)
        reasons = (
            *doubts(best, spread, prior, self._noise),
            *strangeness(best, unlike, self._expected),
        )
        return Recovered(
            surfaces=self.model.surfaces(shape, best.pose),
            shape=shape,
            pose=best.pose,
            uncertainty=prior.by_layer(spread.bounds),
            strays=find_strays(gaps, best.noise, prior.size),
            noise=best.noise,
            next_point=spread.next_point,
            fits=not wrong,
            warnings=(wrong,) if wrong else reasons,
            notes=whereabouts(best, self._expected),
        )


def _is_lost(now: Solution, then: Solution) -> bool:
    return bool(
        not 1 / _MORE_POINTS < len(now.trust) / len(then.trust) < _MORE_POINTS
        or now.noise > _MORE_NOISE * then.noise
        or now.trust.mean() < then.trust.mean() - _LESS_TRUST
    )
