"""The pose update of point-to-plane ICP (Chen and Medioni 1992), for many starts at once.

A pose takes the model's frame to the target's. A step is a rotation vector in radians and then a
shift, both in the model's frame, so a turn is about the model's origin.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from SRDSLib.core.surface import Array, lengths, unit

POSE_PARAMETERS = 6


def pose_jacobian(points: Array, normals: Array) -> Array:
    """(..., 6): how far each part of a step takes the model's points (..., 3) along normals."""
    return np.concatenate([np.cross(points, normals), normals], axis=-1)


def gauss_newton_step(
    jacobian: Array, residuals: Array, weights: Array, precisions: Array, now: Array | float = 0.0
) -> Array:
    """The step (..., k) that closes weighted residuals (..., n) along a Jacobian (..., n, k).

    A Gaussian prior of `precisions` (..., k) draws the parameters from `now` towards zero.
    """
    weighted = jacobian.mT * weights[..., None, :]
    system = weighted @ jacobian + precisions[..., None] * np.eye(jacobian.shape[-1])
    gradient = weighted @ residuals[..., None] - (precisions * now)[..., None]
    return np.asarray(np.linalg.solve(system, gradient)[..., 0])


def update_poses(rotations: Array, positions: Array, steps: Array) -> tuple[Array, Array]:
    """Poses (..., 3, 3) and (..., 3) after their steps (6,) or (n, 6)."""
    turns = Rotation.from_rotvec(steps[..., :3]).as_matrix()
    return rotations @ turns, positions + np.einsum("...ab,...b->...a", rotations, steps[..., 3:])


def rotation_vectors(rotations: Array) -> Array:
    """(..., 3) in radians, of proper rotations (..., 3, 3)."""
    axes = (rotations - rotations.mT)[..., (2, 0, 1), (1, 2, 0)] + 1e-12  # a half turn needs one
    angles = np.arctan2(lengths(axes), np.trace(rotations, axis1=-2, axis2=-1) - 1)
    return np.asarray(unit(axes) * angles[..., None])
