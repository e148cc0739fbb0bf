"""How a new shape may differ from the mean, as a covariance between places on the surface.

A cohort's own covariance is too sure of itself: it ties distant parts together by chance, and
allows nothing that it has not seen. So it is mixed with copies that fade with distance and with
smooth bumps, in the shares that make held-out shapes most likely. Lengths are in units of the
organ's radius.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from SRDSLib.core.surface import Array

_FADE_LENGTHS = np.array([np.inf, 0.9, 0.3])
_BUMP_LENGTHS = np.array([1.0, 0.4, 0.15])
_LEAST_FADES = np.array([0.7, 0.0, 0.0])
_LEAST_BUMPS = 0.1 * _BUMP_LENGTHS  # over the number of subjects: a few cannot vouch for many
_LEAST_ROUGHNESS = 0.0005
_FITTED_PLACES = 150
_FOLDS = 5
_ROUNDS = 20
_TRIAL_NOISE = 0.005
NORMAL_BOUND = 1.645
_NORMAL_CASES = 10  # the normal distribution's bound counts as much as this many held-out subjects


@dataclass(frozen=True, eq=False)
class Places:
    """`points` of the mean, their `normals`, and the cohort's `moves` (cases, points, 3)."""

    points: Array
    normals: Array
    moves: Array

    def __getitem__(self, which: Array | slice) -> "Places":
        return Places(self.points[which], self.normals[which], self.moves[:, which])

    @property
    def outward(self) -> Array:
        """(cases, points) movement along the normals."""
        return np.asarray(np.einsum("cpa,pa->cp", self.moves, self.normals))


@dataclass(frozen=True, eq=False)
class Covariance:
    """The weights of the `fades`, and the variances of the `bumps` and of plain `roughness`.

    Nine in ten errors of a prediction are within `bound` standard deviations.
    """

    fades: Array
    bumps: Array
    roughness: float
    bound: float

    def between(self, places: Places, landmarks: Places) -> Array:
        """(places, 3, landmarks): each place's move against each landmark's along its normal."""
        fading = np.tensordot(self.fades, _bells(places, landmarks, _FADE_LENGTHS), 1)
        bumping = np.tensordot(self.bumps, _bells(places, landmarks, _BUMP_LENGTHS), 1)
        sample = np.tensordot(places.moves, landmarks.outward, (0, 0))
        sample /= max(len(places.moves) - 1, 1)
        return np.asarray(sample * fading[:, None] + bumping[:, None] * landmarks.normals.T)


def learn_covariance(landmarks: Places, subjects: Array, *, steady: bool) -> Covariance:
    """Learn at the first of evenly spread landmarks. Unless `steady`, a rigid move is free."""
    places = landmarks[:_FITTED_PLACES]
    rigid = np.column_stack([places.normals, np.cross(places.points, places.normals)])
    pose = rigid @ rigid.T * (not steady)

    # One subject's shapes say nothing of a new subject, unless there is no other.
    subjects = subjects if np.ptp(subjects) else np.arange(len(subjects))
    distinct, numbers = np.unique(subjects, return_inverse=True)
    count = len(distinct)
    folds = [_fold(places, numbers % _FOLDS == f) for f in range(min(count, _FOLDS)) if count > 1]
    least = np.array([*_LEAST_FADES, *(_LEAST_BUMPS / count) ** 2, _LEAST_ROUGHNESS**2])
    first_bumps = np.full(len(_BUMP_LENGTHS) + 1, 0.05 * places.outward.var())
    weights = np.maximum(least, [*np.full(len(_FADE_LENGTHS), 0.3), *first_bumps])
    bound = NORMAL_BOUND
    if folds:
        for _ in range(_ROUNDS):
            seen, expected = np.sum([_slopes(weights, pose, *f) for f in folds], axis=0) + 1e-12
            weights = np.maximum(weights * seen / expected, least)
        errors = np.hstack([_trial_errors(weights, pose, places, *fold) for fold in folds])
        bound += (float(np.quantile(errors, 0.9)) - bound) * count / (count + _NORMAL_CASES)
    fades, bumps = np.split(weights[:-1], [len(_FADE_LENGTHS)])
    return Covariance(fades, bumps, float(weights[-1]), bound)


def _fold(places: Places, held: Array) -> tuple[Array, Array]:
    """The parts of the other cases' covariance along the normals, and the held-out moves."""
    outward = places.outward - places.outward[~held].mean(axis=0)
    sample = outward[~held].T @ outward[~held] / max(np.count_nonzero(~held) - 1, 1)
    fades = _bells(places, places, _FADE_LENGTHS) * sample
    bumps = _bells(places, places, _BUMP_LENGTHS) * (places.normals @ places.normals.T)
    return np.array([*fades, *bumps, np.eye(len(sample))]), outward[held]


def _slopes(weights: Array, pose: Array, parts: Array, held_out: Array) -> Array:
    """The two terms of the likelihood's slope in each weight, which are equal at its peak."""
    inverse = np.linalg.inv(np.tensordot(weights, parts, 1) + pose)
    pulled = held_out @ inverse
    terms = np.array([pulled.T @ pulled, len(held_out) * inverse])
    return np.asarray(terms.reshape(2, -1) @ parts.reshape(len(parts), -1).T)


def _trial_errors(
    weights: Array, pose: Array, places: Places, parts: Array, held_out: Array
) -> Array:
    """Errors, in standard deviations, when held-out shapes are told from each of six sides."""
    covariance, errors = np.tensordot(weights, parts, 1) + pose, []
    for facing in np.hstack([places.normals, -places.normals]).T:
        seen = np.argsort(facing)[: len(facing) // 2]
        among = covariance[np.ix_(seen, seen)] + _TRIAL_NOISE**2 * np.eye(len(seen))
        gains = np.linalg.solve(among, covariance[seen])
        variances = np.diag(covariance) - np.sum(gains * covariance[seen], axis=0)
        scores = np.abs(held_out[:, seen] @ gains - held_out) / np.sqrt(variances)
        errors.append(np.delete(scores, seen, axis=1))
    return np.ravel(errors)


def _bells(first: Places, second: Places, lengths: Array) -> Array:
    squares = cdist(first.points, second.points, "sqeuclidean")
    # The limit keeps denormal numbers, which are slow, out of the products.
    return np.asarray(np.exp(-np.minimum(squares / (2 * lengths[:, None, None] ** 2), 40)))
