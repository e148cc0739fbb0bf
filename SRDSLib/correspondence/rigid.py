"""Rigid registration from many starts at once, since one start finds a flip as readily as not."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.correspondence.cloud import Cloud

_SIGNED_PERMUTATIONS = np.array(
    [
        np.eye(3)[list(order)] * signs
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
    ]
)
AXIS_TURNS = _SIGNED_PERMUTATIONS[np.linalg.det(_SIGNED_PERMUTATIONS) > 0]
"""The 24 ways to lay one set of axes on another."""
_REACH = 0.3
_TETHER = 0.5


@dataclass(frozen=True, eq=False)
class Placements:
    """k rigid motions of a model, `rotations` (k, 3, 3) and `shifts` (k, 3), and their `costs`.

    A motion whose row of `homes` is a rotation, and not zeros, is tethered there: it follows what
    the shapes decide, but does not drift about an axis on which they are round.
    """

    rotations: Array
    shifts: Array
    costs: Array
    homes: Array

    @classmethod
    def at(cls, free: Array, tethered: Array) -> "Placements":
        rotations = np.concatenate([free, tethered])
        homes = np.concatenate([np.zeros_like(free), tethered])
        return cls(rotations, np.zeros((len(homes), 3)), np.zeros(len(homes)), homes)

    @property
    def tethered(self) -> Array:
        return np.asarray(self.homes.any(axis=(1, 2)))

    def __getitem__(self, rows: list[int]) -> "Placements":
        return Placements(
            self.rotations[rows], self.shifts[rows], self.costs[rows], self.homes[rows]
        )


def axis_starts(model: Sequence[Cloud], target: Sequence[Cloud]) -> Array:
    """Rotations that lay the model's principal axes on the target's, which are x, y and z."""
    moments = [
        sum((c.points * c.shares) @ c.points.T for c in clouds) for clouds in (model, target)
    ]
    variances, axes = np.linalg.eigh(np.asarray(moments[0], np.float64))
    axes[:, 0] = np.cross(axes[:, 1], axes[:, 2])
    starts = [AXIS_TURNS]
    for first in (0, 1):
        pair = slice(first, first + 2)
        if any(v[first] > 0.7 * v[first + 1] for v in (variances, np.diag(moments[1]))):
            # Two axes of like length may point anywhere in their plane.
            between = np.eye(3)
            between[pair, pair] = np.array([[1, -1], [1, 1]]) / np.sqrt(2)
            starts.append(between @ AXIS_TURNS)
    return np.asarray(np.concatenate(starts) @ axes.T)


def settle(
    model: Sequence[Cloud], target: Sequence[Cloud], start: Placements, rounds: int
) -> Placements:
    """Iterated closest points, both ways, by Gauss-Newton steps on the distance across surfaces.

    The costs are those before the last step.
    """
    rotations, shifts, identity = start.rotations, start.shifts, np.eye(3)
    for _ in range(rounds):
        motions = rotations.astype(np.float32), shifts.astype(np.float32)
        sums = [_equations(*pair, *motions) for pair in zip(model, target, strict=True)]
        matrices, costs = (np.mean(part, axis=0) for part in zip(*sums, strict=True))
        strength = _TETHER * costs[:, None] * start.tethered[:, None]
        homeward = start.homes @ rotations.swapaxes(1, 2)
        angles = (homeward - homeward.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]] / 2
        matrices[:, :3, :3] += strength[..., None] * identity
        matrices[:, :3, 6] += strength * angles
        steps = np.linalg.solve(matrices[:, :6, :6] + 2e-3 * np.eye(6), matrices[:, :6, 6:])[..., 0]
        skews = np.cross(identity, steps[:, None, :3] / 2)
        turns = np.linalg.solve(identity - skews, identity + skews)
        rotations, shifts = turns @ rotations, (turns @ shifts[..., None])[..., 0] + steps[:, 3:]
    return Placements(rotations, shifts, costs, start.homes)


def angles_between(rotations: Array, rotation: Array) -> Array:
    """Degrees from `rotation` to each of `rotations` (..., 3, 3); 180 to a mirror image."""
    cosines = (np.sum(rotations * rotation, axis=(-2, -1)) - 1) / 2
    alike = np.linalg.det(rotations) * np.linalg.det(rotation) > 0
    return np.asarray(np.degrees(np.arccos(np.where(alike, np.clip(cosines, -1, 1), -1))))


def _equations(model: Cloud, target: Cloud, rotations: Array, shifts: Array) -> tuple[Array, Array]:
    """(k, 7, 7) normal equations, whose last column is the right-hand side, and (k,) costs."""
    starts, count, others = len(rotations), len(model.shares), len(target.shares)
    ours: Array = np.ones((8, starts, count), np.float32)
    ours[:3] = (rotations @ model.points + shifts[..., None]).swapaxes(0, 1)
    ours[3:6] = (rotations @ (_REACH * model.normals)).swapaxes(0, 1)
    theirs = np.ones((8, others), np.float32)
    theirs[:3], theirs[3:6] = target.points, _REACH * target.normals
    ours[6], theirs[7] = (-0.5 * np.sum(part[:3] ** 2, axis=0) for part in (ours, theirs))
    ours = ours.reshape(8, -1)
    forward = (ours.T @ theirs).argmax(axis=1).reshape(starts, count)
    backward = (theirs.T @ ours).reshape(others, starts, count).argmax(axis=2).T
    own, other = (np.broadcast_to(np.arange(n), (starts, n)) for n in (count, others))
    a = ours[:6].take(np.hstack([own, backward]) + count * np.arange(starts)[:, None], axis=1)
    b = theirs[:6].take(np.hstack([forward, other]), axis=1)
    shares = np.concatenate([model.shares, target.shares]) / 2
    gaps, (x, y, z), (u, v, w) = b - a, (a[:3] + b[:3]) / 2, (a[3:] + b[3:]) / (2 * _REACH)
    depths = gaps[0] * u + gaps[1] * v + gaps[2] * w
    rows = np.stack([y * w - z * v, z * u - x * w, x * v - y * u, u, v, w, depths], axis=1)
    return (rows * shares) @ rows.swapaxes(1, 2), (
        depths**2 + 0.3 * np.sum(gaps**2, axis=0)
    ) @ shares
