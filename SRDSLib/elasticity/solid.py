"""Neo-Hookean tissue with a shear modulus of 1, and an organ's elastic energy on its grid.

The energy density is (|F|^2 - 3) / 2 - ln J + lambda (J - 1)^2 / 2, where J = det F. Most of
the last term takes the mean of J over a cell, so that a nearly incompressible solid does not lock.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import cho_solve_banded, cholesky_banded, solve_triangular
from scipy.sparse import coo_array, tril
from scipy.spatial.transform import Rotation

from SRDSLib.core.surface import Array
from SRDSLib.elasticity.grid import GAUSS_GRADIENTS, NODE_SHARES, CellGrid, bending_matrix

# Below this J the logarithm goes on as a parabola, so that a trial step has a finite energy.
_SMALLEST_RATIO = 0.3
# With only its mean volume kept, a cell under a pressure above the shear modulus would crumple.
_POINTWISE_LAMBDA = 3.0


def split_lambda(poisson: float) -> tuple[float, float]:
    """The parts of Lame's lambda that act at each point, and on each cell's mean."""
    whole = 2 * poisson / (1 - 2 * poisson)
    return min(whole, _POINTWISE_LAMBDA), max(whole - _POINTWISE_LAMBDA, 0)


def energy_and_stress(gradients: Array, weights: Array, poisson: float) -> tuple[float, Array]:
    """The energy, and its derivative by F, of cells whose Gauss points have (cells, n) volumes."""
    at_points, on_means = split_lambda(poisson)
    cofactors, ratios = _cofactors_and_determinants(gradients)
    floored = np.maximum(ratios, _SMALLEST_RATIO)
    beyond = ratios / floored - 1
    logarithms = np.log(floored) + beyond - beyond**2 / 2
    squares = np.einsum("ij...,ij...->...", gradients, gradients)
    gains = ratios - 1
    mean_gains = np.einsum("cq,cq->c", weights, gains) / np.maximum(weights.sum(axis=1), 1e-30)
    tensions = at_points * gains + on_means * mean_gains[:, None]
    energy = np.vdot(weights, (squares - 3 + tensions * gains) / 2 - logarithms)
    cofactors *= tensions - (1 - beyond) / floored
    cofactors += gradients
    cofactors *= weights
    return float(energy), cofactors


def peak_strain(gradients: Array) -> float:
    """The largest principal logarithmic strain, stretched or squeezed; infinite if inverted."""
    if not (_cofactors_and_determinants(gradients)[1] > 0).all():
        return np.inf
    least, most = _eigenvalue_range(np.einsum("kin,kjn->ijn", gradients, gradients))
    return float(np.log(max(most, 1 / max(least, 1e-30))) / 2)


def peak_linear_strain(gradients: Array) -> float:
    """The same for displacement gradients (3, 3, n), as linear elasticity measures it."""
    least, most = _eigenvalue_range((gradients + gradients.swapaxes(0, 1)) / 2)
    return max(most, -least)


def _eigenvalue_range(symmetric: Array) -> tuple[float, float]:
    """Over (3, 3, n) matrices, by the cubic's trigonometric roots: LAPACK is 20 times slower."""
    mean = np.trace(symmetric) / 3
    deviator = symmetric - np.eye(3)[..., None] * mean
    spread = np.sqrt(np.einsum("ijn,ijn->n", deviator, deviator) / 6) + 1e-30
    angle = np.arccos(np.clip(_cofactors_and_determinants(deviator)[1] / spread**3 / 2, -1, 1)) / 3
    least, most = (mean + 2 * spread * np.cos(angle + turn) for turn in (2 * np.pi / 3, 0))
    return float(least.min()), float(most.max())


def _cofactors_and_determinants(matrices: Array) -> tuple[Array, Array]:
    cofactors = np.empty_like(matrices)
    for row, column in np.ndindex(3, 3):
        above, below = matrices[row - 2], matrices[row - 1]
        np.multiply(above[column - 2], below[column - 1], out=cofactors[row, column])
        cofactors[row, column] -= above[column - 1] * below[column - 2]
    return cofactors, np.einsum("j...,j...->...", matrices[0], cofactors[0])


# A node that barely reaches the tissue has almost no stiffness. A slight cost on curvature in
# the empty part of each cell makes it follow its neighbours, and resists no rotation or stretch.
_EMPTY_BENDING = 5e-4
_CELLS_AT_ONCE = 500


class Solid:
    """Tissue tied to its place by springs, with its stiffness at rest factored once.

    `springs` is the stiffness at each of the grid's surface samples.
    """

    def __init__(self, grid: CellGrid, poisson: float, springs: Array) -> None:
        self.grid = grid
        self._poisson = poisson
        tied = grid.interpolation(grid.samples.points[springs > 0])
        self._quadratic = (tied.T * springs[springs > 0] @ tied + _empty_bending(grid)).tocsr()
        factor = cholesky_banded(self._stiffness_band(), lower=True, overwrite_ab=True)
        # A solve's time goes on reading the factor, and single precision halves that.
        self._factor = factor.astype(np.float32, order="F")

    def solve_at_rest(self, forces: Array) -> Array:
        """The displacement that linear elasticity gives under these forces."""
        right = forces.astype(np.float32).ravel()
        solution = cho_solve_banded((self._factor, True), right, check_finite=False)
        return np.asarray(solution, float).reshape(-1, 3)

    def solve_many_at_rest(self, forces: Array) -> Array:
        """The same for (nodes, 3, k) forces. LAPACK's banded solver would take them one by one."""
        size, count = len(self._factor) - 1, self._factor.shape[1]
        step = self._factor.itemsize
        dense = as_strided(self._factor, (count, count), (step, size * step), writeable=False)
        parts = [slice(start, start + size) for start in range(0, count, size)]
        below = [np.triu(dense[rows, columns]) for columns, rows in pairwise(parts)]
        solve = partial(solve_triangular, lower=True, check_finite=False)
        values = forces.reshape(count, -1).astype(np.float32)
        for number, part in enumerate(parts):
            if number:
                values[part] -= below[number - 1] @ values[parts[number - 1]]
            values[part] = solve(dense[part, part], values[part])
        for number, part in reversed(list(enumerate(parts))):
            if number < len(below):
                values[part] -= below[number].T @ values[parts[number + 1]]
            values[part] = solve(dense[part, part], values[part], trans="T")
        return values.reshape(forces.shape).astype(float)

    def displacement_gradients(self, displacement: Array) -> Array:
        """(3, 3, cells, 27) displacement gradients at the Gauss points."""
        by_cell = displacement.T.take(self.grid.cell_nodes, axis=1)
        return np.asarray(by_cell[:, None] @ GAUSS_GRADIENTS.swapaxes(1, 2))

    def energy_and_forces(self, displacement: Array) -> tuple[float, Array]:
        """The stored energy, and the forces that would hold this displacement."""
        gradients = self.displacement_gradients(displacement)
        for axis in range(3):
            gradients[axis, axis] += 1
        energy, stress = energy_and_stress(gradients, self.grid.weights, self._poisson)
        forces = self._sum_at_nodes((stress @ GAUSS_GRADIENTS).sum(axis=1))
        restoring = self._quadratic @ displacement
        return energy + float(np.vdot(displacement, restoring)) / 2, forces + restoring

    def rotations(self, displacement: Array) -> Array:
        """(nodes, 3, 3): roughly how the tissue round each node has turned."""
        gradients = self.displacement_gradients(displacement)
        spins = [(gradients[a, b] - gradients[b, a]) / 2 for a, b in ((2, 1), (0, 2), (1, 0))]
        weights = self.grid.weights + 1e-9
        by_cell = np.array([np.sum(values * weights, axis=1) for values in (*spins, 1)])
        totals = self._sum_at_nodes(by_cell[..., None] * NODE_SHARES)
        return np.asarray(Rotation.from_rotvec(totals[:, :3] / totals[:, 3:]).as_matrix())

    def _sum_at_nodes(self, by_cell: Array) -> Array:
        """From (columns, cells, 27) to (nodes, columns)."""
        nodes = self.grid.cell_nodes.ravel()
        return np.column_stack([np.bincount(nodes, column.ravel()) for column in by_cell])

    def _stiffness_band(self) -> Array:
        """The energy's second derivative at rest, in LAPACK's lower band storage."""
        grid = self.grid
        width = 3 * (int(np.ptp(grid.cell_nodes, axis=1).max()) + 1)
        band = np.zeros((3 * grid.node_count, width))
        at_points, on_means = split_lambda(self._poisson)
        rows, columns = np.tril_indices(81)
        pointwise = np.einsum("kqa,kqb,ij->qaibj", GAUSS_GRADIENTS, GAUSS_GRADIENTS, np.eye(3))
        pointwise += np.einsum("jqa,iqb->qaibj", GAUSS_GRADIENTS, GAUSS_GRADIENTS)
        pointwise += at_points * np.einsum("iqa,jqb->qaibj", GAUSS_GRADIENTS, GAUSS_GRADIENTS)
        pointwise = pointwise.reshape(27, 81, 81)[:, rows, columns]
        for start in range(0, len(grid.weights), _CELLS_AT_ONCE):
            cells = slice(start, start + _CELLS_AT_ONCE)
            weights = grid.weights[cells]
            swelling = np.einsum("cq,iqa->cai", weights, GAUSS_GRADIENTS).reshape(-1, 81)
            swelling *= np.sqrt(on_means / np.maximum(weights.sum(axis=1), 1e-30))[:, None]
            entries = weights @ pointwise + swelling[:, rows] * swelling[:, columns]
            unknowns = (3 * grid.cell_nodes[cells, :, None] + np.arange(3)).reshape(-1, 81)
            places = unknowns[:, columns] * (width - 1) + unknowns[:, rows]
            np.add.at(band.reshape(-1), places.ravel(), entries.ravel())
        lower = tril(self._quadratic, format="coo")
        for axis in range(3):
            band[3 * lower.col + axis, 3 * (lower.row - lower.col)] += lower.data
        return band.T


def _empty_bending(grid: CellGrid) -> Any:
    empty = 1 - grid.weights.sum(axis=1)
    cut = empty > 1e-9
    nodes = grid.cell_nodes[cut]
    entries = np.outer(_EMPTY_BENDING * empty[cut], bending_matrix())
    places = np.repeat(nodes, 27, axis=1).ravel(), np.tile(nodes, 27).ravel()
    return coo_array((entries.ravel(), places), (grid.node_count,) * 2).tocsr()
