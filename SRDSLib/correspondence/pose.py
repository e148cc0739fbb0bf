"""Which way the template lies in a case: by shape, and by the anatomical axes where shapes tie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array
from SRDSLib.correspondence.cloud import Cloud
from SRDSLib.correspondence.deform import Deformed, deform
from SRDSLib.correspondence.grid import grid
from SRDSLib.correspondence.likeness import unlikeness
from SRDSLib.correspondence.rigid import Placements, angles_between, axis_starts, settle
from SRDSLib.correspondence.stages import MATCH, TRIAL, Stage
from SRDSLib.correspondence.target import Target
from SRDSLib.correspondence.template import Template

LEFT_TO_RIGHT = np.diag([-1.0, 1.0, 1.0])
UPRIGHT_DEGREES = 50
_DISTINCT_DEGREES = 30
_SAME_DEGREES = 10
_UPRIGHT_MARGIN = 1.2  # an upright pose is in doubt only if a rival is within this factor
_HOPEFUL = 1.7  # a rough cost above this many times the least is not worth refining


@dataclass(frozen=True, eq=False)
class Pose:
    """The `placement` of the template in the target's frame, and each layer's fit from there.

    `handicap` is the cost of the most upright pose over that of the cheapest.
    """

    placement: Similarity
    layers: Sequence[Deformed]
    ambiguous: bool = False
    handicap: float = 1.0

    @property
    def shapes(self) -> Array:
        """Coefficients (layers, harmonics, 3) in the template's frame."""
        return np.array([layer.coefficients for layer in self.layers], np.float64)

    @property
    def cost(self) -> float:
        """Any pose can be deformed to fit; the right one needs the least strain to.

        The constant is sampling noise, which two equally good poses must not be told apart by.
        """
        return float(np.mean([fit.misfit + 3e-5 * fit.strain for fit in self.layers])) + 1e-4


def find_pose(template: Template, target: Target, side: str) -> Pose:
    """The likeliest placement of the template in the target, with the fit from there."""
    reflections = _reflections(template, side)
    upright = target.frame.rotation.T @ reflections
    # With no common frame to check them, flips get into the modes, which then fit them cheaply.
    adrift = not template.anatomical and len(template.priors[0].modes) > 0
    seeker = template.without_modes if adrift else template
    poses = _hopeful_poses(seeker, target, reflections, upright)
    if adrift and len(poses) == 1:
        return pose_at(template, target, poses[0].placement)
    poses = [_advance(seeker, target, pose, MATCH) for pose in poses]
    if not adrift:
        return _choose(template, poses, upright)
    weights = unlikeness(template.priors, np.array([pose.shapes for pose in poses]))
    best = _choose(template, poses, upright, weights)
    return replace(best, layers=pose_at(template, target, best.placement).layers)


def _hopeful_poses(
    template: Template, target: Target, reflections: Array, upright: Array
) -> list[Pose]:
    """Try every way of laying the axes, and the anatomical one, and deform the best few roughly."""
    placements = _rigid_candidates(template, target, reflections, upright)
    poses = [_advance(template, target, Pose(placement, ()), TRIAL) for placement in placements]
    limit = max(_HOPEFUL, 1.2 * template.tie) * min(pose.cost for pose in poses)
    return [pose for pose in poses if pose.cost <= limit]


def _choose(
    template: Template, poses: Sequence[Pose], upright: Array, weights: Array | float = 1.0
) -> Pose:
    """The least by weighted cost, or the most upright of those that tie with it.

    A pose that only the weights rule out is still a rival.
    """
    plain = np.array([pose.cost for pose in poses])
    costs = plain * weights / np.min(plain * weights)
    rotations = np.array([pose.placement.rotation for pose in poses])
    tilts = np.min([angles_between(rotations, rotation) for rotation in upright], axis=0)
    tied = costs <= template.tie
    chosen, margin = int(costs.argmin()), template.tie
    if template.anatomical and tilts[tied].min() < UPRIGHT_DEGREES:
        penalised = costs * template.tie ** (tilts / _DISTINCT_DEGREES)
        chosen, margin = int(np.where(tied, penalised, np.inf).argmin()), _UPRIGHT_MARGIN
    close = np.minimum(costs / costs[chosen], plain / plain[chosen]) <= margin
    rivals = close & (angles_between(rotations, rotations[chosen]) > _DISTINCT_DEGREES)
    handicap = float(plain[tilts.argmin()] / plain.min())
    return replace(poses[chosen], ambiguous=bool(rivals.any()), handicap=handicap)


def pose_at(template: Template, target: Target, placement: Similarity) -> Pose:
    """What `find_pose` gives when it chooses this placement."""
    return _advance(template, target, _advance(template, target, Pose(placement, ()), TRIAL), MATCH)


def both_clouds(
    template: Template, target: Target, points: int, degree: int
) -> tuple[list[Cloud], list[Cloud]]:
    """The template's layers and the target's, at one density."""
    model = [grid(points, degree).cloud(prior.mean) for prior in template.priors]
    return model, [target.cloud(layer, points) for layer in range(len(model))]


def _advance(template: Template, target: Target, pose: Pose, stage: Stage) -> Pose:
    inward = pose.placement.inverse()
    starts = pose.shapes if pose.layers else [prior.mean for prior in template.priors]
    layers = [
        deform(prior, start, target.cloud(layer, stage.points).moved(inward), stage)
        for layer, (prior, start) in enumerate(zip(template.priors, starts, strict=True))
    ]
    return Pose(pose.placement, layers)


def _reflections(template: Template, side: str) -> Array:
    both = np.array([np.eye(3), LEFT_TO_RIGHT])
    if template.mirror and side and template.side:
        return both[:1] if side == template.side else both[1:]
    return both if template.mirror else both[:1]


def _rigid_candidates(
    template: Template, target: Target, reflections: Array, upright: Array
) -> list[Similarity]:
    """The best few distinct placements, and the upright ones if the cohort lies upright."""
    model, clouds = both_clouds(template, target, 92, 6)
    starts = (reflections[:, None] @ axis_starts(model, clouds)).reshape(-1, 3, 3)
    placements = Placements.at(starts, upright if template.anatomical else upright[:0])
    placements = _shortlist(settle(model, clouds, placements, 3), 8)
    model, clouds = both_clouds(template, target, TRIAL.points, TRIAL.degree)
    placements = _shortlist(settle(model, clouds, placements, 3), 4)
    return list(map(Similarity, placements.rotations, placements.shifts))


def _shortlist(placements: Placements, most: int) -> Placements:
    rotations, costs, tethered = placements.rotations, placements.costs, placements.tethered
    hopeful = costs <= _HOPEFUL * costs.min()
    kept: list[int] = []
    waiting = hopeful & ~tethered
    while waiting.any() and len(kept) < most:
        kept.append(int(np.where(waiting, costs, np.inf).argmin()))
        waiting &= angles_between(rotations, rotations[kept[-1]]) > _DISTINCT_DEGREES
    # The free twin of an upright placement is kept instead: it is the same in any pose.
    for row in np.flatnonzero(tethered & (costs <= 1.5 * _HOPEFUL * costs.min())).tolist():
        if np.all(angles_between(rotations[kept], rotations[row]) > _SAME_DEGREES):
            kept.append(row)
    return placements[kept]
