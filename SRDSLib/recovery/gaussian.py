"""The linear posterior over the atoms' weights and, last, a move of the pose."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from SRDSLib.core.surface import Array
from SRDSLib.recovery.pose import POSE_PARAMETERS, PosePrior


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The `step` to the posterior's mean, whose covariance is `root.T @ root`.

    `cost` is what the prior and the posterior's width add to minus the log marginal likelihood.
    `held` is the chance that the organ is exactly in place.
    """

    step: Array
    root: Array
    cost: float
    held: float = 0.0


def posterior(
    slopes: Array, gaps: Array, precisions: Array, now: Array, stiffness: Array
) -> Gaussian:
    """Close `gaps` along `slopes` (n, parameters), against the pull of `stiffness` on `now`."""
    scaled = slopes * np.sqrt(precisions)[:, None]
    root = dtrtri(np.linalg.cholesky(scaled.T @ scaled + np.diag(stiffness)), lower=1)[0]
    step = (root @ ((precisions * gaps) @ slopes - stiffness * now)) @ root
    return Gaussian(step, root, float(-np.log(np.diag(root)).sum()))


def over_spreads(free: Gaussian, expected: PosePrior, moves: Array, stiffness: Array) -> Gaussian:
    """The posterior averaged over how far the pose may be from the expected one.

    Each spread is weighed by its marginal likelihood, so an organ that has plainly moved is let
    go. `moves` and `stiffness` are the pose's own, as they were given to `posterior`.
    """
    # Only the root's last rows move the pose, so the rest of the posterior stays as it is.
    last = free.root[-POSE_PARAMETERS:]
    own, moved = last[:, -POSE_PARAMETERS:], moves + free.step[-POSE_PARAMETERS:]
    extra = stiffness * (expected.spreads**-2 - 1)
    covariances = np.linalg.inv(np.eye(POSE_PARAMETERS) + (own * extra[:, None]) @ own.T)
    means = -np.einsum("sab,sb->sa", covariances, (extra * moved) @ own.T)
    misfits = np.sum(means**2 + extra * (moved + means @ own) ** 2, axis=1)
    evidence = np.log(expected.chances) - np.log(expected.spreads).sum(axis=1)
    evidence += (np.linalg.slogdet(covariances)[1] - misfits) / 2
    total = np.logaddexp.reduce(evidence)
    chances = np.exp(evidence - total)

    mean = chances @ means
    between = (means - mean).T * chances @ (means - mean)
    width = np.linalg.cholesky(np.tensordot(chances, covariances, 1) + between)
    root = np.vstack([free.root[:-POSE_PARAMETERS], width.T @ last])
    # The caller counts the misfit at the new mean, which `total` has counted already.
    cost = free.cost - float(total + mean @ mean / 2)
    return Gaussian(free.step + mean @ last, root, cost, float(chances @ expected.holding))
