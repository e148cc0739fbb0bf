"""Turning a parameterisation on its surface until it agrees with another."""

import numpy as np

from SRDSLib.core.similarity import best_rotation
from SRDSLib.core.surface import Array
from SRDSLib.correspondence.rigid import AXIS_TURNS
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import at_degree, real_harmonics

_DEGREE = 4


def best_turn(shape: Array, reference: Array) -> Array:
    """The turn R for which u -> shape(R^T u) is nearest the reference.

    All 24 ways of laying one first-order ellipsoid on the other are tried and refined.
    """
    directions = icosphere(92).points
    low, wanted = (at_degree(part, _DEGREE) for part in (shape, reference))
    low[0] = wanted[0] = 0
    goal = real_harmonics(directions, _DEGREE) @ wanted
    # Rows 3, 1 and 2 multiply x, y and z.
    turns = AXIS_TURNS @ best_rotation(wanted[[3, 1, 2]] @ low[[3, 1, 2]].T)
    nudge = 1e-4
    nudges = np.concatenate(
        [[np.eye(3)], np.eye(3) + nudge * np.cross(np.eye(3), np.eye(3)[:, None])]
    )
    for _ in range(6):
        at = directions @ (nudges @ turns[:, None])
        values = (real_harmonics(at.reshape(-1, 3), _DEGREE) @ low).reshape(len(turns), 4, -1)
        slopes, gaps = (values[:, 1:] - values[:, :1]) / nudge, goal.ravel() - values[:, 0]
        steps = np.linalg.solve(slopes @ slopes.swapaxes(1, 2), slopes @ gaps[..., None])[..., 0]
        turns = best_rotation((np.eye(3) + np.cross(np.eye(3), steps[:, None])) @ turns)
    return np.asarray(turns[np.sum(gaps**2, axis=1).argmin()])
