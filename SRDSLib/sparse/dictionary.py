"""The paper's dictionary: for each axis, a few subspaces side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array, unit
from SRDSLib.sparse.pursuit import least_squares, pursue_subspaces, select_columns

Entries = tuple[Array, Array]  # indices and values


@dataclass(frozen=True, eq=False)
class Dictionary:
    """`atoms` (I, layers * harmonics), subspace after subspace, with x's first and z's last.

    `sizes` and `axes` give each subspace's number of atoms and its axis.
    """

    atoms: Array
    sizes: Array
    axes: Array

    @classmethod
    def of(cls, subspaces: Sequence[tuple[int, Array]]) -> "Dictionary":
        """From each subspace's axis and orthonormal basis (rows, atoms)."""
        return cls(
            atoms=np.ascontiguousarray(np.concatenate([basis.T for _, basis in subspaces])),
            sizes=np.array([basis.shape[1] for _, basis in subspaces]),
            axes=np.array([axis for axis, _ in subspaces]),
        )

    def bases(self, axis: int) -> list[Array]:
        """The basis (rows, atoms) of each of an axis's subspaces."""
        first, bounds = self._blocks[axis]
        return [self.atoms[first + start : first + end].T for start, end in pairwise(bounds)]

    @cached_property
    def atom_axes(self) -> Array:
        return np.repeat(self.axes, self.sizes)

    @property
    def subspace_counts(self) -> tuple[int, ...]:
        """J on each axis."""
        return tuple(np.bincount(self.axes, minlength=3).tolist())

    @property
    def atom_counts(self) -> tuple[int, ...]:
        """I on each axis."""
        return tuple(np.bincount(self.atom_axes, minlength=3).tolist())

    def project(self, shape: Array, *, delta: float, eta: float | None = None) -> Entries:
        """Project each axis on its best subspace or, given eta, on the first within it."""
        indices, values = [], []
        for column, (first, bounds) in zip(shape.reshape(-1, 3).T, self._blocks, strict=True):
            entries = self.atoms[first : first + bounds[-1]] @ column
            square = column @ column
            energy = np.add.reduceat(entries**2, bounds[:-1])
            chosen = int(energy.argmax())
            if eta is not None and (near := square - energy <= eta**2 * square).any():
                chosen = int(near.argmax())
            block = np.arange(bounds[chosen], bounds[chosen + 1])
            block = block[entries[block] ** 2 >= delta**2 * square]
            indices.append(first + block)
            values.append(entries[block])
        return np.concatenate(indices), np.concatenate(values)

    def combine(self, indices: Array, values: Array) -> Array:
        """(layers * harmonics, 3) from a code's entries."""
        return np.asarray(self.atoms[indices].T @ _by_axis(self.atom_axes[indices], values))

    @cached_property
    def _blocks(self) -> list[tuple[int, Array]]:
        """For each axis, its first atom and its subspaces' bounds from there."""
        firsts = np.cumsum((0, *self.atom_counts))
        return [(int(firsts[a]), np.cumsum((0, *self.sizes[self.axes == a]))) for a in range(3)]


class TrainingColumns:
    """The training shapes themselves as atoms, for the paper's slow `repursuit` baseline."""

    def __init__(self, shapes: Array) -> None:
        self._columns = unit_columns(shapes)
        self._count = len(shapes)

    def pursue(self, shape: Array, settings: Settings) -> Entries:
        """Select training columns afresh on each axis, trim by delta, and solve on the rest."""
        indices, values = [], []
        for axis, column in enumerate(shape.reshape(-1, 3).T):
            span, coordinates = self._factors[axis]
            length = np.linalg.norm(column)
            target = column @ span / length
            outside = max(1 - target @ target, 0)
            epsilon = np.sqrt(max(settings.epsilon**2 - outside, 0))
            picks = np.array(
                select_columns(coordinates, target, epsilon=epsilon, most=settings.max_atoms)[0],
                dtype=np.int64,
            )
            weights = least_squares(coordinates[:, picks], target)
            if (small := np.abs(weights) < settings.delta).any():
                picks = picks[~small]
                weights = least_squares(coordinates[:, picks], target)
            indices.append(axis * self._count + picks)
            values.append(weights * length)
        return np.concatenate(indices), np.concatenate(values)

    def combine(self, indices: Array, values: Array) -> Array:
        """(layers * harmonics, 3) from a code's entries."""
        axes = indices // self._count
        return np.asarray(self._columns[axes, indices % self._count].T @ _by_axis(axes, values))

    @cached_property
    def _factors(self) -> list[tuple[Array, Array]]:
        return [(span, inside) for span, inside in map(np.linalg.qr, self._columns.mT)]


def learn_dictionary(shapes: Array, settings: Settings) -> Dictionary:
    """Pursue subspaces on each axis of shapes (n, layers, harmonics, 3)."""
    found = [
        (axis, basis)
        for axis, columns in enumerate(unit_columns(shapes))
        for basis in pursue_subspaces(
            columns.T, epsilon=settings.epsilon, eta=settings.eta, max_atoms=settings.max_atoms
        )
    ]
    return Dictionary.of(found)


def unit_columns(shapes: Array) -> Array:
    """(3, n, layers * harmonics): the layers are stacked, as Y is block diagonal."""
    return unit(np.moveaxis(shapes.reshape(len(shapes), -1, 3), -1, 0))


def _by_axis(axes: Array, values: Array) -> Array:
    return np.asarray(np.eye(3)[axes] * values[:, None])
