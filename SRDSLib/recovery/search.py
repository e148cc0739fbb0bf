"""Places where the organ may lie: hundreds of starts, fitted at once with a few atoms."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, lengths
from SRDSLib.recovery.pose import PosePrior
from SRDSLib.recovery.prior import ShapePrior
from SRDSLib.registration.kernels import farthest_points

_ATOMS = 8
_VERTICES = 800
_CELLS = 40
_ANCHORS = 8
_UPRIGHT_ANCHORS = 32
_TILT = np.radians(25)
_DISTINCT = 0.15  # of the organ's radius
_SOFTENING = 2.5  # neighbours share what a few atoms miss, and must not outvote the expected pose
# Points used, rounds, and the starts of each side that go on.
_STAGES = ((32, 5, 200), (80, 7, 200))


class Search:
    """Matches points to the mean shape through a table of nearest vertices."""

    def __init__(self, prior: ShapePrior) -> None:
        chosen = farthest_points(prior.mesh.points, _VERTICES * len(prior.shown))
        self._prior = prior
        self._points = prior.mesh.points[chosen]
        self._normals = prior.mesh.normals[chosen]
        self._basis = prior.basis[chosen, :, :_ATOMS].astype(np.float64)
        self._outward = np.einsum("pa,pak->pk", self._normals, self._basis)
        self._spacing = np.sqrt(prior.area / len(chosen))
        self._corner = self._points.min(axis=0) - 0.3 * prior.size
        self._cell = (np.ptp(self._points, axis=0) + 0.6 * prior.size) / _CELLS
        centres = (np.indices([_CELLS] * 3).reshape(3, -1).T + 0.5) * self._cell + self._corner
        self._nearest = cKDTree(self._points).query(centres)[1].reshape([_CELLS] * 3)

    def starts(
        self, points: Array, expected: PosePrior, count: int
    ) -> list[tuple[Similarity, Array]]:
        """The best distinct poses, each with the atoms' weights. The first points are used."""
        prior = self._prior
        rotations, positions = self._first_poses(np.median(points, axis=0), expected)
        weights = np.zeros((len(rotations), _ATOMS))
        missed = prior.atoms.variances[_ATOMS:].sum() + prior.atoms.leftover
        least = np.sqrt(missed + (0.03 * prior.size) ** 2)
        widths = iter(least + 0.25 * prior.size * 0.6 ** np.arange(sum(s[1] for s in _STAGES)))
        for used, rounds, kept in _STAGES:
            for _ in range(rounds):
                rotations, positions, weights, costs = self._step(
                    points[:used], expected, rotations, positions, weights, next(widths)
                )
            best = np.argsort(costs, kind="stable")
            # A few atoms hardly tell the sides apart, so neither may crowd out the other.
            side = np.linalg.det(rotations[best]) < 0
            best = best[np.where(side, np.cumsum(side), np.cumsum(~side)) <= kept]
            rotations, positions, weights = rotations[best], positions[best], weights[best]

        placed = self._points[:_ANCHORS] @ rotations.mT + positions[:, None]
        free = np.ones(len(placed), bool)
        found: list[tuple[Similarity, Array]] = []
        while free.any() and len(found) < count:
            first = int(free.argmax())
            padded = np.pad(weights[first], (0, len(prior.atoms.variances) - _ATOMS))
            found.append((Similarity(rotations[first], positions[first]), padded))
            free &= lengths(placed - placed[first]).mean(axis=1) > _DISTINCT * prior.size
        return found

    def _first_poses(self, centre: Array, expected: PosePrior) -> tuple[Array, Array]:
        """The expected pose, and every turn with one place after another on the points' centre."""
        tilts = Rotation.from_rotvec(_TILT * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]))
        rotations, positions = [expected.rotations], [[expected.position] * len(expected.rotations)]
        for turns, count in ((tilts, _UPRIGHT_ANCHORS), (Rotation.create_group("I"), _ANCHORS)):
            turned = (expected.rotations[:, None] @ turns.as_matrix()).reshape(-1, 3, 3)
            anchors = np.vstack([np.zeros(3), 0.7 * self._points[:count]])
            rotations.append(np.repeat(turned, len(anchors), axis=0))
            positions.append((centre - anchors @ turned.mT).reshape(-1, 3))
        return np.concatenate(rotations), np.concatenate(positions)

    def _step(
        self,
        points: Array,
        expected: PosePrior,
        rotations: Array,
        positions: Array,
        weights: Array,
        width: float,
    ) -> tuple[Array, Array, Array, Array]:
        """One robust Gauss-Newton step for every start, and the costs before it."""
        local = (points - positions[:, None]) @ rotations
        # Moving the points back stands in for deforming each start's own surface.
        bends = self._basis[self._match(local)].reshape(len(local), -1, _ATOMS) @ weights[..., None]
        straightened = local - bends.reshape(local.shape)
        nearest = self._match(straightened)
        normals, offsets = self._normals[nearest], straightened - self._points[nearest]
        gaps = np.einsum("spa,spa->sp", offsets, normals)
        squares = np.maximum(gaps**2, lengths(offsets) ** 2 - self._spacing**2) / width**2
        slopes = np.concatenate([self._outward[nearest], expected.slopes(local, normals)], axis=-1)
        weighed = slopes.mT * (5 / (4 + squares) / width**2)[:, None]

        moves, precisions, costs = expected.pull(rotations, positions)
        precisions = np.hstack([np.ones_like(weights), precisions])
        system = weighed @ slopes + precisions[:, None] * np.eye(precisions.shape[1])
        pulls = weighed @ gaps[..., None] - (precisions * np.hstack([weights, moves]))[..., None]
        steps = np.linalg.solve(system, pulls)[..., 0]
        misfits = 2.5 * np.log1p(squares / 4).sum(axis=1) + np.sum(weights**2, axis=1) / 2
        costs += misfits / _SOFTENING
        rotations, positions = expected.moved(rotations, positions, steps[:, _ATOMS:])
        return rotations, positions, weights + steps[:, :_ATOMS], costs

    def _match(self, points: Array) -> Array:
        cells = ((points - self._corner) / self._cell).clip(0, _CELLS - 1).astype(np.intp)
        return np.asarray(self._nearest[cells[..., 0], cells[..., 1], cells[..., 2]])
