"""A cohort's shapes as a Gaussian process (Lüthi et al. 2018), which recovery takes as its prior.

A sample covariance is too sure of itself: it ties distant parts together by chance, and allows
nothing that it has not seen. So it is mixed with tapered copies of itself and with Gaussian
kernels, in the shares that make held-out subjects most likely. The Nyström method gives the atoms.
"""

from dataclasses import dataclass

import numpy as np

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import at_degree, degree_of, place, real_harmonics
from SRDSLib.harmonics.transform import icosphere_transform
from SRDSLib.registration.icp import rotation_vectors
from SRDSLib.registration.kernels import (
    farthest_points,
    gaussian_kernels,
    kernel_sum,
    leading_eigenpairs,
)
from SRDSLib.registration.procrustes import centroid_size

NORMAL_BOUND = 1.645
"""Nine in ten normal errors are within this many standard deviations."""

_ATOMS = 160
_DEGREE = 20
_POINTS = 1002
_INDUCING_POINTS = 700
_FITTED_POINTS = 150
_MOST_CASES = 500
_FOLDS = 5
_ROUNDS = 20
_NORMAL_CASES = 10  # the normal distribution's bound counts as much as this many held-out subjects
# Fine detail also slides along the surface, which the moves along the mean's normals do not show.
_SLIDING = 2.5
# A cohort is steady if this share of the surface moves by less than so much of the deformation.
_STILL_SHARE, _STILL = 0.1, 0.8

# In units of the organ's radius.
_TAPER_WIDTHS = np.array([np.inf, 0.9, 0.3])
_KERNEL_WIDTHS = np.array([1.0, 0.4, 0.15])
_LEAST_TAPERS = np.array([0.7, 0.0, 0.0])
_LEAST_KERNELS = 0.1 * _KERNEL_WIDTHS  # over the number of subjects: a few cannot vouch for many
_LEAST_ROUGHNESS = 0.0005
_TRIAL_NOISE = 0.005


@dataclass(frozen=True, eq=False)
class ShapeProcess:
    """Shapes at their true size: `mean` + `atoms` @ weights that are standard normal.

    `mean` is (layers, harmonics, 3) and `atoms` (layers, harmonics to degree 20, 3, atoms).
    `variances` are the atoms' mean squares along the normal in mm^2, and `leftover` is what none
    spans. Nine in ten held-out errors were within `bound` standard deviations. `pose_spread` is the
    cases' root mean square turn in radians and shift in mm from the mean pose, on each axis.

    A cohort is `steady` if a part of it stays put while the rest deforms, as one patient's organ
    does on its bed. Its shapes keep their poses, as aligning would spread each dent over the whole.
    """

    mean: Array
    atoms: Array
    variances: Array
    leftover: float
    bound: float
    steady: bool
    pose_spread: Array


def learn_shape_process(
    shapes: Array, shared: Array, poses: Array, subjects: Array, mean_pose: Similarity
) -> ShapeProcess:
    """From aligned `shapes` (n, layers, harmonics, 3), their `poses` (n, 4, 4) and `subjects`.

    `shared` is what a model may disclose of each shape. The mean and atoms are built from it alone.
    """
    cases = slice(None, None, -(-len(shapes) // _MOST_CASES))
    placed = [Similarity.from_matrix(matrix) for matrix in poses[cases]]
    lying = [mean_pose.inverse() @ pose for pose in placed]
    scaled = [Similarity(np.eye(3), np.zeros(3), pose.scale) for pose in placed]
    moved, deformed = (
        _Cohort.of(_posed(shapes[cases], way)).outward.std(axis=0) for way in (lying, scaled)
    )
    steady = bool(np.quantile(moved, _STILL_SHARE) < _STILL * deformed.mean())
    shapes, shared = (_posed(s[cases], lying if steady else scaled) for s in (shapes, shared))
    mean = shared.mean(axis=0)
    size = centroid_size(mean)
    samples = _Cohort.of(shared / size)
    chosen = farthest_points(samples.points, _INDUCING_POINTS)
    inducing = samples[chosen]
    whole = _Cohort.of(shapes / size)[chosen[:_FITTED_POINTS]]
    weights, bound = _learn_weights(whole, subjects[cases], steady=steady)
    between = _covariance(samples, inducing, weights) * size**2
    among = np.einsum("pa,paq->pq", inducing.normals, between[chosen])
    values, vectors = leading_eigenpairs(among, _ATOMS)
    fields = between.reshape(-1, len(among)) @ (vectors / np.sqrt(values))

    harmonics = real_harmonics(icosphere(_POINTS).points, min(degree_of(mean.shape[1]), _DEGREE))
    analysis = np.linalg.solve(harmonics.T @ harmonics, harmonics.T)
    atoms = analysis @ fields.reshape(len(mean), _POINTS, -1)
    leftover = (np.trace(among) - values.sum()) / len(among) + weights[-1] * size**2
    return ShapeProcess(
        mean=mean,
        atoms=atoms.reshape(len(mean), -1, 3, _ATOMS).astype(np.float32),
        variances=values / len(among),
        leftover=float(_SLIDING * leftover),
        bound=bound,
        steady=steady,
        pose_spread=_pose_spread(placed, mean_pose),
    )


def joined_layers(shape: Array, points: int) -> Surface:
    """One mesh of all layers (layers, harmonics, 3), each on an icosphere of this many points."""
    layers = icosphere_transform(points, degree_of(shape.shape[1])).synthesise(shape)
    faces = icosphere(points).faces + points * np.arange(len(shape))[:, None, None]
    return Surface(layers.reshape(-1, 3), faces.reshape(-1, 3))


@dataclass(frozen=True, eq=False)
class _Cohort:
    """`points` of the mean, their `normals`, and the cohort's `moves` (cases, points, 3)."""

    points: Array
    normals: Array
    moves: Array

    @classmethod
    def of(cls, shapes: Array) -> "_Cohort":
        degree = min(degree_of(shapes.shape[2]), _DEGREE)
        shapes = at_degree(shapes, degree)
        mean = shapes.mean(axis=0)
        surface = joined_layers(mean, _POINTS)
        moves = real_harmonics(icosphere(_POINTS).points, degree) @ (shapes - mean)
        return cls(surface.points, surface.vertex_normals(), moves.reshape(len(shapes), -1, 3))

    def __getitem__(self, which: Array | slice) -> "_Cohort":
        return _Cohort(self.points[which], self.normals[which], self.moves[:, which])

    @property
    def outward(self) -> Array:
        """(cases, points) movement along the normals."""
        return np.asarray(np.einsum("cpa,pa->cp", self.moves, self.normals))


def _posed(shapes: Array, poses: list[Similarity]) -> Array:
    return np.array([place(*case) for case in zip(shapes, poses, strict=True)])


def _pose_spread(poses: list[Similarity], mean_pose: Similarity) -> Array:
    steps = [
        [*rotation_vectors(mean_pose.rotation.T @ pose.rotation), *shift @ pose.rotation]
        for pose in poses
        if pose.mirrored == mean_pose.mirrored
        for shift in [pose.translation - mean_pose.translation]
    ]
    return np.asarray(np.sqrt(np.mean(np.square(steps), axis=0)))


def _covariance(samples: _Cohort, inducing: _Cohort, weights: Array) -> Array:
    """(samples, 3, inducing): each sample's move against each other's along its normal."""
    tapers, kernels = np.split(weights[:-1], [len(_TAPER_WIDTHS)])
    taper = kernel_sum(samples.points, inducing.points, tapers, _TAPER_WIDTHS)
    smooth = kernel_sum(samples.points, inducing.points, kernels, _KERNEL_WIDTHS)
    sample = np.tensordot(samples.moves, inducing.outward, (0, 0))
    sample /= max(len(samples.moves) - 1, 1)
    return np.asarray(sample * taper[:, None] + smooth[:, None] * inducing.normals.T)


def _learn_weights(samples: _Cohort, subjects: Array, *, steady: bool) -> tuple[Array, float]:
    """The weights of the tapers, the kernels and white roughness, and the held-out 90% bound."""
    rigid = np.column_stack([samples.normals, np.cross(samples.points, samples.normals)])
    pose = rigid @ rigid.T * (not steady)

    # One subject's shapes say nothing of a new subject, unless there is no other.
    subjects = subjects if np.ptp(subjects) else np.arange(len(subjects))
    distinct, numbers = np.unique(subjects, return_inverse=True)
    count = len(distinct)
    least = np.array([*_LEAST_TAPERS, *(_LEAST_KERNELS / count) ** 2, _LEAST_ROUGHNESS**2])
    first_kernels = np.full(len(_KERNEL_WIDTHS) + 1, 0.05 * samples.outward.var())
    weights = np.maximum(least, [*np.full(len(_TAPER_WIDTHS), 0.3), *first_kernels])
    if count == 1:
        return weights, NORMAL_BOUND
    folds = [_fold(samples, numbers % _FOLDS == fold) for fold in range(min(count, _FOLDS))]
    for _ in range(_ROUNDS):
        seen, expected = np.sum([_gradient_terms(weights, pose, *f) for f in folds], axis=0) + 1e-12
        weights = np.maximum(weights * seen / expected, least)
    errors = np.hstack([_held_out_errors(weights, pose, samples, *fold) for fold in folds])
    excess = float(np.quantile(errors, 0.9)) - NORMAL_BOUND
    return weights, NORMAL_BOUND + excess * count / (count + _NORMAL_CASES)


def _fold(samples: _Cohort, held: Array) -> tuple[Array, Array]:
    """The parts of the other cases' covariance along the normals, and the held-out moves."""
    points, normals = samples.points, samples.normals
    outward = samples.outward - samples.outward[~held].mean(axis=0)
    sample = outward[~held].T @ outward[~held] / max(np.count_nonzero(~held) - 1, 1)
    tapered = gaussian_kernels(points, points, _TAPER_WIDTHS) * sample
    smooth = gaussian_kernels(points, points, _KERNEL_WIDTHS) * (normals @ normals.T)
    return np.array([*tapered, *smooth, np.eye(len(sample))]), outward[held]


def _gradient_terms(weights: Array, pose: Array, parts: Array, held_out: Array) -> Array:
    """The two terms of the likelihood's gradient in each weight, which are equal at its peak."""
    inverse = np.linalg.inv(np.tensordot(weights, parts, 1) + pose)
    pulled = held_out @ inverse
    terms = np.array([pulled.T @ pulled, len(held_out) * inverse])
    return np.asarray(terms.reshape(2, -1) @ parts.reshape(len(parts), -1).T)


def _held_out_errors(
    weights: Array, pose: Array, samples: _Cohort, parts: Array, held_out: Array
) -> Array:
    """Errors, in standard deviations, when held-out shapes are told from each of six sides."""
    covariance, errors = np.tensordot(weights, parts, 1) + pose, []
    for facing in np.hstack([samples.normals, -samples.normals]).T:
        seen = np.argsort(facing)[: len(facing) // 2]
        among = covariance[np.ix_(seen, seen)] + _TRIAL_NOISE**2 * np.eye(len(seen))
        gains = np.linalg.solve(among, covariance[seen])
        variances = np.diag(covariance) - np.sum(gains * covariance[seen], axis=0)
        scores = np.abs(held_out[:, seen] @ gains - held_out) / np.sqrt(variances)
        errors.append(np.delete(scores, seen, axis=1))
    return np.ravel(errors)
