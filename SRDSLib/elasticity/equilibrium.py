"""Large-strain equilibrium under a tool that is moved a set distance.

Quasi-Newton steps (L-BFGS) start from the stiffness at rest, so one factoring serves every load.
"""

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.elasticity.solid import Solid

TOLERANCE = 5e-3
_MOST_STEPS = 150
_SHORTEST_STEP = 1e-4
_STEPS_PER_ROTATION = 5


class Loading:
    """A solid whose mean displacement under each of a tool's pads is prescribed.

    `pads` is (pads, nodes): each row averages a nodal field over one pad.
    """

    def __init__(self, solid: Solid, pads: Array) -> None:
        self._solid = solid
        self._pads = pads
        forces = [np.outer(pad, axis) for pad in pads for axis in np.eye(3)]
        responses = np.stack([solid.solve_at_rest(force) for force in forces], axis=-1)
        compliance = np.tensordot(pads, responses, 1).reshape(len(forces), -1)
        self._unit_moves = responses.reshape(-1, len(forces)) @ np.linalg.pinv(compliance, 1e-6)

    def linear(self, moves: Array) -> Array:
        """The displacement that linear elasticity gives when the pads move by (pads, 3)."""
        return np.asarray((self._unit_moves @ moves.ravel()).reshape(-1, 3))

    def relax(self, displacement: Array, tolerance: float = TOLERANCE) -> Array | None:
        """The equilibrium that leaves the pads where `displacement` has them, or None if not found.

        `tolerance` is the size of the last step relative to the displacement, both by energy.
        """
        energy, forces = self._solid.energy_and_forces(displacement)
        history: list[tuple[Array, Array, float]] = []
        # Strained tissue is stiffer than it was at rest, so the steps learn to be shorter.
        softness = 1.0
        for count in range(_MOST_STEPS):
            if count % _STEPS_PER_ROTATION == 0:
                rotations = self._solid.rotations(displacement)
            step = -self._newton_step(forces, history, rotations, softness)
            if -float(np.vdot(forces, step)) <= 2 * energy * softness * tolerance**2:
                return np.asarray(displacement + step)
            if (found := self._search_line(displacement, energy, forces, step)) is None:
                break
            length, energy, new_forces = found
            step, change = length * step, new_forces - forces
            if (curvature := float(np.vdot(step, change))) > 0:
                history.append((step, change, curvature))
                expected = -length * np.vdot(forces, step)
                softness = min(1.0, softness * np.sqrt(expected / curvature))
            displacement, forces = displacement + step, new_forces
        return None

    def _search_line(
        self, displacement: Array, energy: float, forces: Array, step: Array
    ) -> tuple[float, float, Array] | None:
        """A share of the step that lowers the energy, with the energy and forces there."""
        length, slope = 1.0, float(np.vdot(forces, step))
        while length > _SHORTEST_STEP:
            new_energy, new_forces = self._solid.energy_and_forces(displacement + length * step)
            if new_energy <= energy + 1e-3 * length * slope:
                return length, new_energy, new_forces
            length *= max(0.1, -length * slope / (2 * (new_energy - energy - length * slope)))
        return None

    def _newton_step(
        self,
        forces: Array,
        history: list[tuple[Array, Array, float]],
        rotations: Array,
        softness: float,
    ) -> Array:
        shares = []
        for step, change, curvature in reversed(history):
            shares.append(np.vdot(step, forces) / curvature)
            forces = forces - shares[-1] * change
        # The stiffness at rest suits tissue that has turned once the forces are turned back.
        turned_back = np.einsum("nji,nj->ni", rotations, self._unbalanced(forces))
        response = self._pads_still(self._solid.solve_at_rest(self._unbalanced(turned_back)))
        result = softness * self._pads_still(np.einsum("nij,nj->ni", rotations, response))
        for step, change, curvature in history:
            result += (shares.pop() - np.vdot(change, result) / curvature) * step
        return result

    def _unbalanced(self, forces: Array) -> Array:
        """What is left of the forces once the pads have pushed back."""
        reactions = (forces.ravel() @ self._unit_moves).reshape(-1, 3)
        return np.asarray(forces - self._pads.T @ reactions)

    def _pads_still(self, displacement: Array) -> Array:
        return np.asarray(displacement - self.linear(self._pads @ displacement))
