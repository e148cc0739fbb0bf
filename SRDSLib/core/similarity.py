"""Similarity transforms, and the closed form that every Procrustes alignment comes down to."""

from dataclasses import dataclass

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array

LEFT_TO_RIGHT = np.diag([-1.0, 1.0, 1.0])  # the mirror in the patient's midplane


@dataclass(frozen=True, eq=False)
class Similarity:
    """x -> scale * rotation @ x + translation. A mirrored case's rotation has determinant -1."""

    rotation: Array
    translation: Array
    scale: float = 1.0

    @classmethod
    def identity(cls, dimension: int = 3) -> "Similarity":
        return cls(np.eye(dimension), np.zeros(dimension))

    @classmethod
    def from_matrix(cls, matrix: Array) -> "Similarity":
        """From a homogeneous matrix that is a similarity; its last row may be left out."""
        dimension = matrix.shape[1] - 1
        linear = matrix[:dimension, :dimension]
        scale = float(abs(np.linalg.det(linear)) ** (1 / dimension))
        return cls(linear / scale, matrix[:dimension, dimension].copy(), scale)

    @property
    def matrix(self) -> Array:
        """The homogeneous (d + 1) x (d + 1) matrix."""
        matrix = np.eye(len(self.translation) + 1)
        matrix[:-1, :-1] = self.scale * self.rotation
        matrix[:-1, -1] = self.translation
        return matrix

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.rotation) < 0)

    def __call__(self, points: Array) -> Array:
        """Move points (..., d)."""
        return np.asarray(points @ (self.scale * self.rotation.T) + self.translation)

    def __matmul__(self, first: "Similarity") -> "Similarity":
        return Similarity(
            self.rotation @ first.rotation, self(first.translation), self.scale * first.scale
        )

    def inverse(self) -> "Similarity":
        back = self.rotation.T
        return Similarity(back, -back @ self.translation / self.scale, 1 / self.scale)


def best_rotation(covariance: Array, *, mirrored: bool = False) -> Array:
    """Orthogonal Procrustes (Kabsch): the rotation R that maximises trace(R^T covariance).

    It takes a stack (..., d, d). The sign comes from det(U) det(V), which is also right at rank
    d - 1. With `mirrored` the result is the best reflection instead.
    """
    left, _, right = np.linalg.svd(covariance)
    sign = np.sign(np.linalg.det(left) * np.linalg.det(right)) * (-1 if mirrored else 1)
    left[..., -1] *= np.asarray(sign)[..., None]
    return np.asarray(left @ right)


def umeyama(
    source: Array,
    target: Array,
    *,
    weights: Array | None = None,
    scaling: bool = True,
    mirrored: bool = False,
) -> Similarity:
    """Procrustes alignment of two sets of points, in closed form (Umeyama 1991).

    Args:
        source: (n, d) points, in any dimension.
        target: (n, d) points, row for row.
        weights: (n,) how much each pair counts. By default all count alike.
        scaling: Whether size may change. Without it the result is rigid.
        mirrored: Find the best reflection. Otherwise the result never reflects.

    Returns:
        The similarity that brings `source` nearest `target` in least squares.
    """
    share = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_mean, target_mean = share @ source, share @ target
    centred = source - source_mean
    covariance = (target - target_mean).T @ (centred * share[:, None])
    variance = float(share @ np.sum(centred**2, axis=1))
    return umeyama_from_moments(
        source_mean, target_mean, covariance, variance, scaling=scaling, mirrored=mirrored
    )


def umeyama_from_moments(
    source_mean: Array,
    target_mean: Array,
    covariance: Array,
    variance: float,
    *,
    scaling: bool,
    mirrored: bool = False,
) -> Similarity:
    """The same from the means, the covariance of target with source, and the source's variance."""
    dimension = len(source_mean)
    rank = int(np.linalg.matrix_rank(covariance, rtol=1e-10))
    if rank < max(dimension - 1, 1):
        raise SRDSError(
            f"The points span {rank} of {dimension} dimensions, which leaves the rotation "
            f"undecided. Give points that span at least {max(dimension - 1, 1)}."
        )
    rotation = best_rotation(covariance, mirrored=mirrored)
    scale = float(np.sum(rotation * covariance) / variance) if scaling else 1.0
    return Similarity(rotation, target_mean - scale * rotation @ source_mean, scale)
