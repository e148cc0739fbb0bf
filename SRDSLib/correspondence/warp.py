"""Non-rigid ICP of a template's layer onto a case: a warp of space, and then the last distance.

The warp is a Gaussian process (Luethi et al. 2018) with a heavy-tailed likelihood, and decides
which vertex goes where. The harmonics then close the distance, with little sliding. Lengths are in
units of the layer's size, so one schedule serves every organ.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

import numpy as np

from SRDSLib.core.settings import default_points
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, dot
from SRDSLib.correspondence.target import TargetSurface
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import at_degree, degree_of, harmonic_degrees, place, real_harmonics
from SRDSLib.harmonics.transform import icosphere_transform
from SRDSLib.registration.clouds import Cloud, Pairs, smoothed
from SRDSLib.registration.kernels import kernel_sum, leading_eigenpairs

TEMPLATE_DEGREE = 20
WARP_POINTS = 1002

# The prior: variances of a shift, of an affine map, and of Gaussian kernels of these widths.
_SHIFT, _AFFINE = 0.1, 0.01
_WIDTHS = np.array([1.0, 0.5, 0.25, 0.125])
_VARIANCES = 0.005 * _WIDTHS**2
_PRIOR_POINTS, _PRIOR_DEGREE, _RANK = 642, 16, 200
# The warp: the prior's weight against the mean squared residual, round by round.
_STIFFNESS = np.geomspace(1e-3, 1e-8, 12, dtype=np.float32)
_COARSE_ROUNDS, _COARSE_POINTS, _COARSE_FIELDS = 4, 362, 8
_REPEATS, _NEAR = 4, 0.3  # a round is repeated while the gap is over this share of the spacing
_LANDMARK_WEIGHT = 0.02
# Closing the distance.
_FEWEST_ROUNDS, MOST_ROUNDS, _PATIENCE = 4, 32, 16
_CLOSE_ENOUGH = 0.6  # of the vertices' spacing
_ROUGHNESS, _FOLD_PENALTY = 1.6e-6, 30.0
_EMPHASIS, _MEMORY, _MOST_SPANNING = 0.8, 0.9, 25.0
_DAMPING = 0.02
_HOLD = 0.02
_STEPS, _CLOSE_STEPS = 10, 6


class WarpPrior:
    """A Gaussian process of displacements of space, as seen on one layer of the template.

    `shape` (harmonics, 3) is the layer about its centre at size 1, and `frame` puts it back.
    `fields` (harmonics, rank) are the process's eigenfunctions, each one deviation long. Being
    functions of space, they carry both sides of a thin wall together.
    """

    def __init__(self, mean: Array) -> None:
        cloud = Cloud.on_icosphere(_synthesise(mean, WARP_POINTS))
        points, shares = cloud.points.T.astype(np.float64), cloud.areas / cloud.areas.sum()
        centre = shares @ points
        size = float(np.sqrt(shares @ np.sum((points - centre) ** 2, axis=1)))
        self.frame = Similarity(np.eye(3), centre, size)
        self.shape = at_degree(place(mean, self.frame.inverse()), TEMPLATE_DEGREE)
        # Detail goes with a layer's girth, which on a long bone is far less than its size.
        self.girth = float(np.sqrt(cloud.areas.sum() / (4 * np.pi)) / size)
        points = _synthesise(self.shape, _PRIOR_POINTS).T.astype(np.float64)
        covariance = _SHIFT + _AFFINE * points @ points.T
        covariance += kernel_sum(points, points, _VARIANCES * self.girth**2, _WIDTHS * self.girth)
        variances, axes = leading_eigenpairs(_analysis() @ covariance @ _analysis().T, _RANK)
        self.variances = variances.astype(np.float32)
        self.fields = axes * np.sqrt(variances)
        self._sampled: dict[int, tuple[Array, Array]] = {}

    def sampled(self, points: int) -> tuple[Array, Array]:
        """The shape (3, points) and the fields (rank, points) at an icosphere's vertices."""
        if points not in self._sampled:
            fields = real_harmonics(icosphere(points).points, _PRIOR_DEGREE) @ self.fields
            self._sampled[points] = _synthesise(self.shape, points), _single(fields.T)
        return self._sampled[points]

    def warped(self, amounts: Array) -> Array:
        """Coefficients (harmonics, 3) after `amounts` (3, k) of the leading fields."""
        moves = self.fields[:, : amounts.shape[1]] @ amounts.T
        return self.shape + at_degree(moves, TEMPLATE_DEGREE)


def warp_prior(mean: Array) -> WarpPrior:
    """The prior of a mean shape (harmonics, 3)."""
    return _prior_of(np.asarray(mean, np.float64).tobytes())


@lru_cache(maxsize=16)
def _prior_of(mean: bytes) -> WarpPrior:
    # By content, because each task that a worker receives brings its own copy of the template.
    return WarpPrior(np.frombuffer(mean).reshape(-1, 3))


@cache
def _analysis() -> Array:
    basis = real_harmonics(icosphere(_PRIOR_POINTS).points, _PRIOR_DEGREE)
    return np.linalg.solve(basis.T @ basis, basis.T)


def warp(prior: WarpPrior, target: TargetSurface, rotation: Array, landmarks: Array) -> Array:
    """The likeliest warp onto a layer from this turn, as coefficients in the prior's frame.

    `landmarks` (n, 2, 3) are places on the prior's shape, and where each has to go.
    """
    amounts, settled = np.zeros((2, 3, _RANK), np.float32)
    goals = _single((landmarks[:, 1] - landmarks[:, 0]).T)
    for done, stiffness in enumerate(_STIFFNESS):
        if done in (0, _COARSE_ROUNDS):
            points = WARP_POINTS if done else _COARSE_POINTS
            (home, fields), cloud = prior.sampled(points), target.seen_from(rotation, points)
            pinned = np.argmin(np.sum((landmarks[:, 0, :, None] - home) ** 2, axis=1), axis=1)
            # After the coarse rounds, broad fields cost as much as narrow ones, so that following
            # a lesion does not shift the whole organ.
            widest = prior.variances[_COARSE_FIELDS if done else 0]
            settled, precisions = amounts.copy(), np.maximum(prior.variances / widest, 1)
        for _ in range(_REPEATS):
            moves = amounts @ fields
            pairs = Pairs(Cloud.on_icosphere(home + moves), cloud)
            weights = pairs.cauchy_weights if done < _COARSE_ROUNDS else pairs.shares
            system = _NormalEquations(pairs, weights)
            np.add.at(system.forces.T, pinned, _LANDMARK_WEIGHT * (goals - moves[:, pinned]).T)
            np.add.at(system.isotropic, pinned, _LANDMARK_WEIGHT)
            amounts += system.solve(
                partial(_times, fields),
                partial(_times, fields.T),
                prior.variances,
                stiffness * precisions,
                amounts - settled,
                _STEPS,
            )
            if pairs.misfit < (_NEAR * cloud.spacing) ** 2:
                break
    return prior.warped(amounts)


def closed(
    coefficients: Array,
    targets: Sequence[TargetSurface],
    rotation: Array,
    degree: int,
    rounds: int = MOST_ROUNDS,
) -> Array:
    """Coefficients (layers, harmonics, 3) in the world, taken onto their surfaces at a degree.

    The degree rises in steps, as a leap would crumple the surface.
    """
    done = degree_of(coefficients.shape[1])
    steps = [step for step in (20, 28, 40, 56, 80) if done <= step < degree / 1.1]
    layers = []
    for layer, target in zip(coefficients, targets, strict=True):
        placement = target.placement(rotation)
        shape = place(layer, placement.inverse())
        for step in (*steps, degree):
            points = default_points(step)
            shape = _closed(
                at_degree(shape, step), target.seen_from(rotation, points), points, rounds
            )
        layers.append(place(shape, placement))
    return np.array(layers)


def _closed(shape: Array, target: Cloud, points: int, rounds: int) -> Array:
    degree = degree_of(len(shape))
    transform, finer = icosphere_transform(points, degree), max(degree / TEMPLATE_DEGREE, 1)
    degrees = harmonic_degrees(degree)
    roughness = _single(_ROUGHNESS * (2.0 + degrees * (degrees + 1)) ** 1.75 / finer**4)
    home, change = _synthesise(shape, points), np.zeros((3, len(shape)), np.float32)
    # Around a thin tube the vertices crowd, and the same degree is far finer detail.
    roughness *= Cloud.on_icosphere(home).anisotropy ** 2.5
    best, least, bettered, urgency = change, np.inf, 0, np.zeros(1, np.float32)

    def synthesise(step: Array) -> Array:
        return np.ascontiguousarray(transform.synthesise(step.T).T)

    def adjoint(forces: Array) -> Array:
        return transform.adjoint(forces.T).T

    for done in range(rounds):
        moves = synthesise(change)
        model = Cloud.on_icosphere(home + moves)
        pairs = Pairs(model, target)
        worst, facing = pairs.residuals.max(), pairs.agreement[:points]
        # A fit can come nearer by crumpling, which shows as folds and as surplus area.
        area = model.areas.sum()
        surplus = max(area / target.areas.sum() - 1, 0) + model.areas[facing < 0].sum() / area
        if done >= _FEWEST_ROUNDS and (score := worst * (1 + 5 * surplus)) < least:
            best, least, bettered = change, score, done
        if done - bettered > _PATIENCE:
            break
        # Lawson's weights grow on pairs that stay far apart, and lean towards the least maximum.
        urgency = _MEMORY * urgency + np.minimum(pairs.residuals / np.sqrt(pairs.misfit), 10)
        # Vertices that span a tunnel can never arrive, and would crumple at its rim.
        urgency[:points] = np.minimum(urgency[:points], _MOST_SPANNING)
        weights = pairs.shares * (1 + _EMPHASIS * urgency)
        system = _NormalEquations(pairs, weights)
        # The warp has placed the vertices, so sliding from there is resisted.
        system.forces -= _HOLD / points * (moves - dot(moves, model.normals) * model.normals)
        system.isotropic += _HOLD / points
        if (creases := np.maximum(0.3 - facing, 0)).any():
            fold_penalty = _FOLD_PENALTY / points * smoothed(creases)
            system.forces += 2 * fold_penalty * (smoothed(model.points) - model.points)
            system.isotropic += fold_penalty
        change = change + system.solve(
            synthesise,
            adjoint,
            1.0,
            roughness,
            change,
            _CLOSE_STEPS if done < _FEWEST_ROUNDS else _STEPS,
        )
        if done + 1 >= _FEWEST_ROUNDS and worst < _CLOSE_ENOUGH * model.spacing:
            return np.asarray(shape + change.T)
    return np.asarray(shape + best.T)


class _NormalEquations:
    """What the pairs ask of each model point: `forces` (3, n), and the stiffness behind them.

    That is a 3 x 3 matrix along the pairs' directions, and `isotropic` (n,) for damping.
    """

    def __init__(self, pairs: Pairs, weights: Array) -> None:
        x, y, z = pairs.directions
        wx, wy, wz = weighted = weights * pairs.directions
        rows = [*(weighted * pairs.residuals), _DAMPING * weights]
        rows += [wx * x, wy * y, wz * z, wx * y, wy * z, wz * x]
        sums = np.array([np.bincount(pairs.ours, row) for row in rows], np.float32)
        self.forces, self.isotropic = sums[:3], sums[3]
        self._matrices = sums[[[4, 7, 9], [7, 5, 8], [9, 8, 6]]]

    def solve(
        self,
        synthesise: Callable[[Array], Array],
        adjoint: Callable[[Array], Array],
        mean_squares: Array | float,
        precisions: Array,
        amounts: Array,
        steps: int,
    ) -> Array:
        """The change of `amounts` (3, k) that balances them with the prior, by conjugate gradients.

        `mean_squares` are those of the k functions that `synthesise` adds up.
        """
        matrices = self._matrices + np.eye(3, dtype=np.float32)[..., None] * self.isotropic
        residual = adjoint(self.forces) - precisions * amounts
        scaling = 1 / (mean_squares * np.trace(matrices).sum() / 3 + precisions)
        change, direction, before = np.zeros_like(amounts), np.zeros_like(amounts), np.float32(1)
        for _ in range(steps):
            scaled = scaling * residual
            size = np.vdot(residual, scaled)
            if size < 1e-18:
                break
            direction = scaled + size / before * direction
            pushes = np.einsum("ijn,jn->in", matrices, synthesise(direction))
            response = adjoint(pushes) + precisions * direction
            length, before = size / np.vdot(direction, response), size
            change += length * direction
            residual -= length * response
        return change


def _synthesise(shape: Array, points: int) -> Array:
    """(3, points) at an icosphere's vertices, however few they are for the degree."""
    degree = degree_of(len(shape))
    if points < len(shape):
        return _single((real_harmonics(icosphere(points).points, degree) @ shape).T)
    return _single(icosphere_transform(points, degree).synthesise(_single(shape)).T)


def _times(matrix: Array, rows: Array) -> Array:
    # Row by row, because for so few rows BLAS would spend longer in copying the matrix.
    return np.asarray(rows[:, None] @ matrix)[:, 0]


def _single(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float32)
