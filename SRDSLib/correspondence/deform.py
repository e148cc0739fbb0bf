"""Moving a harmonic surface onto a cloud, by the likeliest deformation that gets it there."""

from dataclasses import dataclass

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.correspondence.cloud import Cloud
from SRDSLib.correspondence.grid import Grid, grid
from SRDSLib.correspondence.pairing import Pairing
from SRDSLib.correspondence.prior import Prior
from SRDSLib.correspondence.springs import Pairs, springs
from SRDSLib.correspondence.stages import Stage
from SRDSLib.harmonics.basis import at_degree

_ROUGH = 0.07  # a root mean square distance of this many sample spacings earns extra rounds


@dataclass(frozen=True, eq=False)
class Deformed:
    """`coefficients`, with the last round's `misfit` and `folded` as `Pairs` defines them.

    `strain` is the squared Mahalanobis distance from the prior's mean.
    """

    coefficients: Array
    misfit: float
    folded: float
    strain: float

    @property
    def badness(self) -> float:
        """The misfit, raised for a fit that got near by crumpling."""
        return self.misfit * (1 + 20 * self.folded)


def deform(prior: Prior, start: Array, target: Cloud, stage: Stage) -> Deformed:
    """Fit from the coefficients `start`; degrees that it lacks begin as the prior's."""
    mesh = grid(stage.points, stage.degree)
    mean = at_degree(prior.mean, stage.degree).astype(np.float32)
    change = np.zeros_like(mean)
    change[: len(start)] = start[: len(mean)] - mean[: len(start)]
    amounts, variances = prior.to_axes(change), prior.variances(stage.degree)
    home, urgency = mesh.synthesise(mean + change), np.zeros(1, np.float32)
    pairing = Pairing(target, stage.reach)
    for done, stiffness in enumerate(stage.stiffness + stage.stiffness[-1:] * stage.extra, 1):
        model = mesh.cloud(mean + prior.from_axes(amounts))
        pairs = Pairs(model, target, *pairing.nearest(model))
        urgency = pairs.urgency(urgency)
        forces, matrices = springs(pairs, urgency, home, mesh, stage)
        amounts += _balance(
            mesh, prior, forces, matrices, amounts, stiffness / variances, stage.steps
        )
        if done >= len(stage.stiffness) and pairs.misfit < _ROUGH**2 * target.area / stage.points:
            break
    strain = float(np.sum(amounts**2 / variances))
    return Deformed(mean + prior.from_axes(amounts), pairs.misfit, pairs.folded, strain)


def _balance(
    mesh: Grid,
    prior: Prior,
    forces: Array,
    matrices: Array,
    amounts: Array,
    costs: Array,
    steps: int,
) -> Array:
    """The change of `amounts` that balances the springs and the prior, by conjugate gradients."""
    residual = prior.to_axes(mesh.adjoint(forces)) - costs * amounts
    scaling = 1 / (np.trace(matrices).sum() / 3 + costs)
    change, direction, before = np.zeros_like(amounts), np.zeros_like(amounts), np.float32(1)
    for _ in range(steps):
        scaled = scaling * residual
        size = np.vdot(residual, scaled)
        if size < 1e-18:
            break
        direction = scaled + size / before * direction
        pushes = np.einsum("ijn,jn->in", matrices, mesh.synthesise(prior.from_axes(direction)))
        response = prior.to_axes(mesh.adjoint(pushes)) + costs * direction
        length, before = size / np.vdot(direction, response), size
        change += length * direction
        residual -= length * response
    return change
