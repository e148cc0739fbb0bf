"""Procrustes alignment of shapes given as harmonic coefficients (layers, harmonics, 3).

The basis is orthonormal and its first function constant, so the moments of the surfaces, which
are all that Umeyama's solution needs, are those of the coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.similarity import Similarity, best_rotation, umeyama_from_moments
from SRDSLib.core.surface import Array
from SRDSLib.harmonics.basis import place

_MOST_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Alignment:
    """A cohort's centred `mean` shape, its mean `pose` in the world, and what `align` takes out."""

    mean: Array
    pose: Similarity
    align: str

    def separate(self, coefficients: Array, *, mirrored: bool = False) -> tuple[Array, Similarity]:
        """Split a case into its shape, aligned to the mean, and the pose that puts it back."""
        pose = self.pose
        if self.align != "none":
            scaling = self.align == "similarity"
            pose = procrustes_pose(self.mean, coefficients, mirrored=mirrored, scaling=scaling)
        return place(coefficients, pose.inverse()), pose


def centroid_size(coefficients: Array) -> float:
    """The root mean square distance of the surfaces from their centre, in mm."""
    return float(np.linalg.norm(_centred(coefficients)) / np.sqrt(len(coefficients)))


def procrustes_pose(
    shape: Array, target: Array, *, mirrored: bool = False, scaling: bool = True
) -> Similarity:
    """The pose that brings one shape nearest another."""
    source = _centred(shape).reshape(-1, 3)
    covariance = _centred(target).reshape(-1, 3).T @ source
    variance = float(np.vdot(source, source))
    return umeyama_from_moments(
        _centre(shape), _centre(target), covariance, variance, scaling=scaling, mirrored=mirrored
    )


def procrustes_distance(shape: Array, reference: Array, *, mirrored: bool = False) -> float:
    """The root mean square distance between corresponding points, at the reference's size (mm)."""
    aligned = place(shape, procrustes_pose(reference, shape, mirrored=mirrored).inverse())
    return float(np.linalg.norm(aligned - reference) / np.sqrt(len(reference)))


def generalised_procrustes(
    cases: Array, mirrored: Sequence[bool] | None = None, align: str = "similarity"
) -> Alignment:
    """Align cases (n, layers, harmonics, 3) to their mean until it stops moving (Gower 1975).

    The mean has the cases' mean size. It lies along its own principal axes, so that the
    dictionary's three axes do not depend on how the scanner was turned.
    """
    if align == "none":
        mean = cases.mean(axis=0)
        return Alignment(_centred(mean), Similarity(np.eye(3), _centre(mean)), align)

    sides = [False] * len(cases) if mirrored is None else mirrored
    size = np.mean([centroid_size(case) for case in cases])
    middle = len(cases) // 2
    mean = _centred(cases[middle]) * [-1 if sides[middle] else 1, 1, 1]
    for _ in range(_MOST_ROUNDS):
        previous = Alignment(mean, Similarity.identity(), align)
        separated = [previous.separate(c, mirrored=s) for c, s in zip(cases, sides, strict=True)]
        mean = np.mean([shape for shape, _ in separated], axis=0)
        if align == "similarity":
            mean *= size / centroid_size(mean)
        if np.linalg.norm(mean - previous.mean) < 1e-7 * size:
            break

    axes, poses = _principal_axes(mean), [pose for _, pose in separated]
    same_side = [pose for pose in poses if not pose.mirrored] or poses
    turn = best_rotation(
        np.mean([pose.rotation for pose in same_side], axis=0), mirrored=same_side[0].mirrored
    )
    position = np.mean([pose.translation for pose in same_side], axis=0)
    return Alignment(mean @ axes, Similarity(turn @ axes, position), align)


def _principal_axes(shape: Array) -> Array:
    rows = shape.reshape(-1, 3)
    axes = np.linalg.svd(rows, full_matrices=False)[2].T
    along = rows @ axes
    axes *= np.sign(along[np.abs(along).argmax(axis=0), range(3)])
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return np.asarray(axes)


def _centre(coefficients: Array) -> Array:
    return np.asarray(coefficients[:, 0].sum(axis=0) / len(coefficients))


def _centred(coefficients: Array) -> Array:
    centred = coefficients.copy()
    centred[:, 0] -= _centre(coefficients)
    return centred
