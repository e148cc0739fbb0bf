"""One explanation of the points: nearest places and a linear posterior, in turn."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, lengths
from SRDSLib.recovery.gaussian import Gaussian, over_spreads, posterior
from SRDSLib.recovery.neighbours import folding_costs, shared_gap
from SRDSLib.recovery.points import Sample
from SRDSLib.recovery.pose import PosePrior
from SRDSLib.recovery.prior import ShapePrior
from SRDSLib.recovery.strays import FEWEST_TO_DISAGREE, likelihoods, stray_odds
from SRDSLib.registration.matching import Matches, MeshMatcher

_COOLING = 0.65  # the most that the noise level falls in a round
_MOST_STRAYS = 0.5
_SETTLED = 0.05
_AMPLITUDE_WEIGHTS = 10  # the usual amplitude counts as much as this many measured weights
# In units of the organ's radius.
_USUAL_NOISE = 0.01  # it counts as much as one point
_MOST_NOISE = 0.3  # or noise alone would explain a few points that are far away
_MISMATCHING_NOISE = 0.07  # points this noisy often go to the wrong place, and are worth half


@dataclass(frozen=True, eq=False)
class Solution:
    """A pose and the atoms' weights, whose covariance (weights first) is `root.T @ root`.

    `surface` is their mesh in the model's frame, and the good points spread by `extents` mm.
    `noise` is how far in mm the good points scatter about the surface, and `shared_gap` how much of
    that neighbours share. `trust` is each point's chance of being good. `amplitude` is how far the
    shape is from the mean, where 1 is usual.
    `cost` is minus the logarithm of the marginal likelihood, and `pose_cost` that of the pose's
    prior. `held` is the chance that the organ is exactly in place.
    """

    pose: Similarity
    weights: Array
    surface: MeshMatcher
    root: Array
    extents: Array
    noise: float
    shared_gap: float
    trust: Array
    amplitude: float
    cost: float
    pose_cost: float
    held: float

    @property
    def mostly_strays(self) -> bool:
        return bool(self.trust.mean() <= _MOST_STRAYS)


@dataclass(frozen=True, eq=False)
class Solver:
    """Fits one sample. `known_noise` is the points' own standard deviation, if the user gave it."""

    prior: ShapePrior
    expected: PosePrior
    sample: Sample
    known_noise: float | None

    def refine(self, start: Solution | tuple[Similarity, Array], rounds: int) -> Solution:
        """Improve an earlier solution, or a rough pose and weights."""
        prior, sample, warm = self.prior, self.sample, isinstance(start, Solution)
        pose, weights = (start.pose, start.weights) if isinstance(start, Solution) else start
        amplitude, noise = (start.amplitude, start.noise) if isinstance(start, Solution) else (1, 0)
        surface = start.surface if isinstance(start, Solution) else prior.surface(weights)
        for turn in range(rounds):
            matches = surface.match(pose.inverse()(sample.points))
            slopes, gaps = slopes_at(prior, self.expected, surface, matches), matches.residuals
            if turn == 0:
                wide = 1.5 * np.median(gaps) if warm else 2 * np.quantile(gaps, 0.8)
                noise = max(noise, min(wide, _MOST_NOISE * prior.size), self._least_noise)
                trust, predicted = 1 / (1 + (gaps / (3 * noise)) ** 4), np.zeros(len(gaps))

            variance, widening = noise**2, max(amplitude, 1) ** 2
            counts = 1 / (1 + sample.neighbours * min(prior.atoms.leftover / variance, 1))
            mismatch = variance * min(noise / (_MISMATCHING_NOISE * prior.size), 1) ** 2
            # A point that is good by a chance p moves the surface p times as far as a sure one.
            precisions = trust * counts / (variance + mismatch + (1 - trust) * predicted)
            found = self._posterior(slopes, gaps, precisions, pose, weights, widening)
            step, move = np.split(found.step, [len(weights)])
            weights = weights + step
            surface = prior.surface(weights)
            pose = Similarity(*self.expected.moved(pose.rotation, pose.translation, move))
            measured = len(weights) - np.sum(found.root[:, : len(weights)] ** 2) / widening
            squares = _AMPLITUDE_WEIGHTS + weights @ weights
            amplitude = float(np.sqrt(squares / (_AMPLITUDE_WEIGHTS + measured)))

            # A point is judged by what the others predict, or a stray would vouch for itself.
            change, spread = slopes @ found.step, lengths(slopes @ found.root.T) ** 2
            left, freedom = gaps - change, np.maximum(1 - precisions * spread, 1e-6)
            moved, predicted = np.sqrt(np.mean(trust * change**2)), spread / freedom
            odds, trusted = stray_odds(sample, left, prior), trust.mean()
            trust = likelihoods(left / freedom, predicted + variance, prior.size, odds)[0]
            noise = max(self._noise(left, trust, freedom), _COOLING * noise)
            changes = moved / noise, abs(1 - np.sqrt(variance) / noise), trust.mean() - trusted
            if max(changes) < _SETTLED:
                break

        cost = found.cost
        cost += (squares / widening + (len(weights) + _AMPLITUDE_WEIGHTS) * np.log(widening)) / 2
        # Noisier solutions count more points, so even the closest fit must gain nothing by a point.
        closest = np.sqrt(2 * np.pi * np.e * prior.atoms.leftover)
        cost -= counts @ np.log(likelihoods(left, variance, prior.size)[1] * closest)
        cost += (counts * trust) @ folding_costs(
            sample, surface.normals[matches.corners[:, 0]], noise
        )
        return Solution(
            pose,
            weights,
            surface,
            found.root,
            sample.extents(trust),
            float(noise),
            shared_gap(sample, matches.directions * (trust * left)[:, None]),
            trust,
            amplitude,
            float(cost),
            float(self.expected.pull(pose.rotation, pose.translation)[2]),
            found.held,
        )

    def _posterior(
        self,
        slopes: Array,
        gaps: Array,
        precisions: Array,
        pose: Similarity,
        weights: Array,
        widening: float,
    ) -> Gaussian:
        moves, firmness, _ = self.expected.pull(pose.rotation, pose.translation)
        stiffness = np.concatenate([np.full(len(weights), 1 / widening), firmness])
        free = posterior(slopes, gaps, precisions, np.concatenate([weights, moves]), stiffness)
        return over_spreads(free, self.expected, moves, firmness)

    @property
    def _least_noise(self) -> float:
        return float(np.sqrt((self.known_noise or 0) ** 2 + self.prior.atoms.leftover))

    def _noise(self, gaps: Array, trust: Array, freedom: Array) -> float:
        if self.known_noise is not None:
            return self._least_noise
        usual = self.prior.atoms.leftover + (_USUAL_NOISE * self.prior.size) ** 2
        if len(gaps) < FEWEST_TO_DISAGREE:
            return float(np.sqrt(usual))
        noise = float(np.sqrt((trust @ gaps**2 + usual) / (trust @ freedom + 1)))
        return max(min(noise, _MOST_NOISE * self.prior.size), self._least_noise)


def slopes_at(prior: ShapePrior, expected: PosePrior, surface: MeshMatcher, at: Matches) -> Array:
    """How far each weight, and each part of a move, takes these feet in their directions."""
    count, atoms = len(at.corners), len(prior.atoms.variances)
    entries = (at.shares[..., None] * at.directions[:, None]).astype(np.float32).reshape(count, -1)
    columns = (3 * at.corners[..., None] + np.arange(3)).ravel()
    starts = entries.shape[1] * np.arange(count + 1)
    basis = prior.basis.reshape(-1, atoms)
    blend = csr_array((entries.ravel(), columns, starts), shape=(count, len(basis)))
    feet = (at.shares[:, None] @ surface.points[at.corners])[:, 0]
    return np.hstack([blend @ basis, expected.slopes(feet, at.directions)])
