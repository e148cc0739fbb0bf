"""The answer that a search leaves: its best solution, and how far out that may be."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from SRDSLib.core.surface import Array, lengths
from SRDSLib.recovery.likelihood import mixture
from SRDSLib.recovery.posterior import Solution, Solver
from SRDSLib.recovery.search import odds_of
from SRDSLib.registration.kernels import gaussian_kernels
from SRDSLib.statistics.gaussian_process import NORMAL_BOUND

_CANDIDATES = 300  # for the next point
_UNLIKELY = 0.2  # the inlier probability under which a point is not explained
_TRACERS = 20
_DENT_WIDTH = 0.25  # radii, or the dent's depth if that is more


@dataclass(frozen=True, eq=False)
class Dents:
    """Local detail that takes the surface through placed points which the atoms cannot reach.

    It is a Gaussian process whose variance lies about the `centres`, as large as their `depths`
    call for, and is conditioned on the `offsets` of all the points from their `feet`.
    """

    centres: Array
    depths: Array
    width: float
    feet: Array
    offsets: Array
    noise: float

    def __call__(self, points: Array) -> Array:
        """The displacement (n, 3) of points in the prior's frame."""
        return np.asarray(self._between(points) @ (self._precision @ self.offsets))

    def variances(self, points: Array) -> Array:
        between = self._between(points)
        return np.asarray(self._scale(points) ** 2 - np.sum(between @ self._precision * between, 1))

    @cached_property
    def _precision(self) -> Array:
        return np.linalg.inv(self._between(self.feet) + self.noise**2 * np.eye(len(self.feet)))

    def _scale(self, points: Array) -> Array:
        return lengths(gaussian_kernels(points, self.centres, [self.width])[0] * self.depths)

    def _between(self, points: Array) -> Array:
        kernel = gaussian_kernels(points, self.feet, [self.width])[0]
        return np.asarray(self._scale(points)[:, None] * kernel * self._scale(self.feet))


class Posterior:
    """The `ranked` solutions for all the `points`, which are believed if they were `placed`."""

    def __init__(
        self, solver: Solver, ranked: Sequence[Solution], points: Array, placed: bool
    ) -> None:
        self.solver, self.prior, self.points, self.placed = solver, solver.prior, points, placed
        self.best, *self._rivals = ranked
        odds = odds_of(ranked)
        self._chances = odds[1:] / odds.sum()

    @cached_property
    def distances(self) -> Array:
        """How far in mm each point lies from the best solution, before any dent."""
        return self.best.surface.plane_distances(self.best.pose.inverse()(self.points))

    @cached_property
    def unexplained(self) -> Array:
        """Which points are too far from it to have shaped it."""
        best, distances = self.best, self.distances.copy()
        if (far := distances > 2 * best.noise).any():
            corners = best.surface.match(best.pose.inverse()(self.points[far])).corners
            distances[far] -= self.prior.mesh_errors[corners].max(axis=1)
        return np.asarray(mixture(distances.clip(0), best.noise**2, self.prior.size)[0] < _UNLIKELY)

    @cached_property
    def dents(self) -> Dents | None:
        if not (self.placed and self.unexplained.any()):
            return None
        points, far = self.best.pose.inverse()(self.points), self.unexplained
        matches = self.best.surface.match(points)
        offsets = matches.directions * matches.residuals[:, None]
        feet, depths = points - offsets, matches.residuals[far]
        width = max(_DENT_WIDTH * self.prior.size, depths.max())
        return Dents(feet[far], depths, width, feet, offsets * far[:, None], self.best.noise)

    @cached_property
    def surface_bounds(self) -> Array:
        """The true surface is within this many mm of nine in ten of the prior's probes."""
        prior, (own, apart) = self.prior, self._surface_roots
        variances = lengths(own) ** 2 + lengths(apart) ** 2
        if self.dents:
            variances = variances + self.dents.variances(self.best.surface.points[prior.probes])
        # Noise and pose give normal errors, but what the points leave unseen has the prior's tails.
        scales = np.sqrt(self.best.variances[prior.amplitudes.groups])
        unseen = lengths(own @ (self.best.root[:, : prior.count] / scales).astype(np.float32)) ** 2
        unseen = np.minimum(unseen, variances)
        # Off its bed, the error of one local dent spreads over the whole organ through the pose.
        tails = prior.bound + prior.steady * (1 - self.best.held) * max(
            NORMAL_BOUND - prior.bound, 0
        )
        detail = prior.leftover + prior.roughening(self.best.variances)
        squares = NORMAL_BOUND**2 * (variances - unseen) + tails**2 * (unseen + detail)
        return np.asarray(np.sqrt(squares))

    @property
    def disagreement(self) -> float:
        """How far in mm the rival surfaces lie from this one, by their chances."""
        apart = self._surface_roots[1]
        return float(np.sqrt(np.sum(apart**2) / len(apart)))

    @cached_property
    def sliding(self) -> float:
        """The typical bound in mm on tissue, which may be large when the surface's is not."""
        rest = self.prior.mesh.points[self.prior.probes[:_TRACERS]]
        return float(np.median(self.point_bounds(rest, np.zeros(len(rest)))))

    @property
    def next_point(self) -> Array:
        """The place on the surface where one more point would take most variance away."""
        root = np.hstack(self._surface_roots)[:_CANDIDATES]
        gains = lengths(root @ root.T) ** 2 / (lengths(root) ** 2 + self.best.noise**2)
        return self.best.pose(self.best.surface.points[self.prior.probes[gains.argmax()]])

    def point_bounds(self, rest: Array, variances: Array) -> Array:
        """The 90% bound in mm on where points of the undeformed organ, in its frame, have gone.

        `variances` are any further ones, on each axis.
        """
        best, interpolation = self.best, self.prior.interpolation(rest)
        positions = rest + interpolation @ best.field
        jacobian = self.solver.point_jacobian(positions, self.prior.atoms_at(interpolation))
        root = np.tensordot(jacobian, best.root.T.astype(np.float32), 1)
        if self.dents:
            variances = variances + self.dents.variances(positions) / 3
        covariances = root @ root.mT + (variances + self.prior.leftover)[:, None, None] * np.eye(3)
        for chance, rival in zip(self._chances, self._rivals, strict=True):
            there = best.pose.inverse()(rival.pose(rest + interpolation @ rival.field)) - positions
            covariances += chance * there[:, None] * there[..., None]
        # Satterthwaite's chi-square stands in for a sum of three unequal squares.
        traces = np.trace(covariances, axis1=1, axis2=2)
        freedom = traces**2 / np.sum(covariances**2, axis=(1, 2))
        return np.asarray(np.sqrt(traces * chdtri(freedom, 0.1) / freedom))

    @cached_property
    def _surface_roots(self) -> tuple[Array, Array]:
        """Roots of the probes' covariance along their normals: within and between solutions."""
        best, probes = self.best, self.prior.probes
        jacobian = self.solver.jacobian(best.surface, best.surface.at_vertices(probes))
        apart = np.zeros((len(probes), len(self._rivals)), np.float32)
        for column, chance, rival in zip(apart.T, self._chances, self._rivals, strict=True):
            there = (rival.pose.inverse() @ best.pose)(best.surface.points[probes])
            column[:] = np.sqrt(chance) * rival.surface.plane_distances(there)
        return jacobian @ best.root.T.astype(np.float32), apart
