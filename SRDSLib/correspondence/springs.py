"""What a target asks of each point of a model, as a force and a 3 x 3 stiffness."""

import numpy as np

from SRDSLib.core.surface import Array, dot
from SRDSLib.correspondence.cloud import Cloud, normalised
from SRDSLib.correspondence.grid import Grid
from SRDSLib.correspondence.stages import Stage

_MEMORY = 0.8  # the share of a pair's urgency that the next round inherits
_CREASED = 0.3  # the cosine between paired normals below which the model is ironed


class Pairs:
    """Each model point with its nearest target, and then each target with its nearest model point.

    `squares` are their squared distances, less what the gaps between samples explain.
    """

    def __init__(self, model: Cloud, target: Cloud, forward: Array, backward: Array) -> None:
        self.model, count = model, len(model.shares)
        self.ours = np.concatenate([np.arange(count), backward])
        theirs = np.concatenate([forward, np.arange(len(backward))])
        # Not by area: a thin spike has none, and sets the Hausdorff distance all the same.
        self.shares = np.concatenate(
            [np.full(n, 0.5 / n, np.float32) for n in (count, len(backward))]
        )
        self.gaps = target.points.take(theirs, axis=1) - model.points.take(self.ours, axis=1)
        facing, faced = model.normals.take(self.ours, axis=1), target.normals.take(theirs, axis=1)
        self.agreement = dot(facing, faced)
        # Along the mean of the two normals, points of one curved surface have no gap.
        self.across = normalised(facing + faced)
        self.depths = dot(self.across, self.gaps)
        aside = np.sqrt(np.maximum(dot(self.gaps, self.gaps) - self.depths**2, 1e-12))
        overhang = np.maximum(aside - 0.7 * (target.area / count) ** 0.5, 0)
        self.overhanging = overhang / aside
        self.squares = self.depths**2 + overhang**2

    @property
    def misfit(self) -> float:
        """The mean squared distance."""
        return float(self.shares @ self.squares)

    @property
    def folded(self) -> float:
        """The share of the model's area that faces against the target."""
        return float(self.model.shares[self.agreement[: len(self.model.shares)] < 0].sum())

    def urgency(self, before: Array | float) -> Array:
        """Grows for pairs that stay far apart, which leans least squares towards least maximum."""
        now = np.minimum(np.sqrt(self.squares / (self.misfit + 1e-20)), 10)
        return np.asarray(_MEMORY * before + now)


def springs(
    pairs: Pairs, urgency: Array, home: Array, mesh: Grid, stage: Stage
) -> tuple[Array, Array]:
    """Forces (3, n) and stiffnesses (3, 3, n). `home` is where the points began the stage."""
    model, count = pairs.model, mesh.points
    weights = (
        pairs.shares
        * np.clip(0.3 + pairs.agreement, stage.distrusted, 1)
        * (1 + stage.emphasis * urgency)
    )
    pulls = weights * (stage.pull + pairs.overhanging)
    x, y, z = pairs.across
    wx, wy, wz = weighted = weights * pairs.across
    rows = [*(weighted * pairs.depths + pulls * pairs.gaps), pulls + stage.damping * weights]
    rows += [wx * x, wy * y, wz * z, wx * y, wy * z, wz * x]
    sums = np.array([row[:count] for row in rows])
    for total, row in zip(sums, rows, strict=True):
        np.add.at(total, pairs.ours[count:], row[count:])
    forces, every_way = sums[:3], sums[3]
    if stage.hold:
        back = home - model.points
        forces += stage.hold / count * (back - dot(back, model.normals) * model.normals)
        every_way += stage.hold / count
    if stage.ironing and pairs.agreement[:count].min() < _CREASED:
        creases = np.maximum(_CREASED - pairs.agreement[:count], 0)
        strengths = stage.ironing / count * mesh.blurred(creases)
        flattened = mesh.blurred(model.points)
        forces += 2 * strengths * (flattened - model.points)
        every_way += strengths
    sums[4:7] += every_way
    return forces, sums[[[4, 7, 9], [7, 5, 8], [9, 8, 6]]]
