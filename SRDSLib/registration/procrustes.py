"""Taking pose out of harmonic coefficients (layers, harmonics, 3), and putting it back.

The basis is orthonormal and its first function constant, so Umeyama's solution for the surfaces
is the same solution on the coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.similarity import Similarity, best_rotation
from SRDSLib.core.surface import Array
from SRDSLib.harmonics.basis import place

_MOST_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Frame:
    """A cohort's `mean` shape, its mean `pose` in the world, and what `align` takes out."""

    mean: Array
    pose: Similarity
    align: str

    def separate(self, coefficients: Array, *, mirrored: bool = False) -> tuple[Array, Similarity]:
        """Split a case into its shape in this frame and the pose that puts it back."""
        pose = self.pose
        if self.align != "none":
            pose = best_pose(self.mean, coefficients, mirrored, self.align == "similarity")
        return place(coefficients, pose.inverse()), pose


def shape_size(coefficients: Array) -> float:
    """Root mean square distance of the surfaces from their centre, in mm."""
    return float(np.linalg.norm(_centred(coefficients)) / np.sqrt(len(coefficients)))


def best_pose(shape: Array, target: Array, mirrored: bool, scaling: bool) -> Similarity:
    """The pose that brings one case's coefficients nearest another's."""
    source = _centred(shape).reshape(-1, 3)
    covariance = _centred(target).reshape(-1, 3).T @ source
    rotation = best_rotation(covariance, mirrored=mirrored)
    scale = float(np.vdot(rotation, covariance) / np.vdot(source, source)) if scaling else 1.0
    return Similarity(rotation, _centre(target) - scale * rotation @ _centre(shape), scale)


def distance_after_similarity(shape: Array, reference: Array, *, mirrored: bool = False) -> float:
    """Root mean square distance between corresponding points, at the reference's size, in mm."""
    aligned = place(shape, best_pose(reference, shape, mirrored, scaling=True).inverse())
    return float(np.linalg.norm(aligned - reference) / np.sqrt(len(reference)))


def learn_frame(cases: Array, mirrored: Sequence[bool], align: str) -> Frame:
    """Align cases (n, layers, harmonics, 3) to their mean until it stops moving.

    The mean lies along its own principal axes, so the dictionary's three axes do not depend on
    how the scanner was turned.
    """
    if align == "none":
        mean = cases.mean(axis=0)
        return Frame(_centred(mean), Similarity(np.eye(3), _centre(mean)), align)

    scaling = align == "similarity"
    size = np.mean([shape_size(case) for case in cases])
    middle = len(cases) // 2
    mean = _centred(cases[middle]) * [-1 if mirrored[middle] else 1, 1, 1]
    for _ in range(_MOST_ROUNDS):
        poses = [best_pose(mean, *case, scaling) for case in zip(cases, mirrored, strict=True)]
        previous = mean
        mean = np.mean([place(c, p.inverse()) for c, p in zip(cases, poses, strict=True)], axis=0)
        if scaling:
            mean *= size / shape_size(mean)
        if np.linalg.norm(mean - previous) < 1e-7 * size:
            break

    axes = _principal_axes(mean)
    same_side = [pose for pose in poses if not pose.mirrored] or poses
    turn = best_rotation(
        np.mean([pose.rotation for pose in same_side], axis=0), mirrored=same_side[0].mirrored
    )
    position = np.mean([pose.translation for pose in same_side], axis=0)
    return Frame(mean @ axes, Similarity(turn @ axes, position), align)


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
