"""The completed dictionary: learned modes first, then everything else, smooth to rough.

Its atoms are the eigenvectors of the training covariance plus a diagonal that depends only on
harmonic degree. They are orthonormal in a metric that counts movement along the surface's normal
and hardly counts sliding along it, so a large entry is one that changes the surface.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import (
    at_degree,
    degree_of,
    harmonic_count,
    harmonic_degrees,
    real_harmonics,
)

MOST_MODES = 200
_MOST_ATOMS = 320
_SMOOTH_HARMONICS = 200  # over all layers; this bounds the eigenproblem at any degree
_METRIC_POINTS = 1442
_METRIC_SHAPES = 40
_SLIDING_WEIGHT = 0.02
_ROUGH_WEIGHT = 1 / 3  # the share of a random direction that lies along a normal


@dataclass(frozen=True, eq=False)
class CompletedDictionary:
    """Atoms for a shape's difference from the mean, as a vector of layers * harmonics * 3.

    Atom i mixes the training `modes` (r, dimension) and the `smooth` coordinates by column i of
    `mixing`, and has variance `variances[i]`. `duals` is the atoms' smooth part under the metric.
    After these atoms come the plain harmonics, which take whatever is left.
    """

    modes: Array
    smooth: Array
    mixing: Array
    duals: Array
    variances: Array

    def __len__(self) -> int:
        return len(self.variances) + int(self.modes.shape[1])

    def smooth_atoms(self) -> Array:
        """Every atom's smooth coordinates, (atoms, smooth)."""
        learned, plain = np.split(self.mixing.astype(np.float64), [len(self.modes)])
        return np.asarray(learned.T @ self.modes[:, self.smooth] + plain.T)

    def scores(self, difference: Array) -> Array:
        """A difference's entries on the atoms before the plain harmonics."""
        rough = difference.ravel().copy()
        rough[self.smooth] = 0
        through_modes = (self.modes @ rough) @ self.mixing[: len(self.modes)]
        return np.asarray(
            difference.ravel()[self.smooth] @ self.duals + _ROUGH_WEIGHT * through_modes
        )

    def largest_entries(self, difference: Array) -> tuple[Array, Array, Array]:
        """Every entry's index and value, and the millimetres it is worth, largest first."""
        scores = self.scores(difference)
        rest = difference.ravel() - self._mix(self.mixing @ scores)
        # What the atoms leave of the smooth part is mostly sliding.
        weights = np.full(len(rest), _ROUGH_WEIGHT)
        weights[self.smooth] = 2 * _SLIDING_WEIGHT
        worth = np.abs(np.concatenate([scores, rest * np.sqrt(weights)]))
        order = np.argsort(-worth, kind="stable")
        return order, np.concatenate([scores, rest])[order], worth[order]

    def combine(self, entries: Array) -> Array:
        """The difference from the mean, from an entry for every atom and harmonic."""
        count = len(self.variances)
        return np.asarray(self._mix(self.mixing @ entries[:count]) + entries[count:])

    def _mix(self, weights: Array) -> Array:
        mixed = weights[..., : len(self.modes)] @ self.modes
        mixed[..., self.smooth] += weights[..., len(self.modes) :]
        return np.asarray(mixed)


def complete_dictionary(
    shapes: Array, modes: Array, spreads: Array, unexplained: Array
) -> CompletedDictionary:
    """Complete the principal `modes` (r, dimension), whose standard deviations are `spreads`.

    `unexplained` (dimension,) is the variance that a new shape has outside them. The aligned
    `shapes` (n, layers, harmonics, 3) give the normals.
    """
    layers, degree = shapes.shape[1], degree_of(shapes.shape[2])
    smooth_degree = min(degree, max(degree_of(_SMOOTH_HARMONICS // layers), 1))
    degrees = np.broadcast_to(harmonic_degrees(degree)[:, None], shapes.shape[1:]).ravel()
    smooth = np.flatnonzero(degrees <= smooth_degree)

    modes = modes.astype(np.float32).astype(np.float64)  # as they will be stored
    diagonal = np.sqrt(np.bincount(degrees, unexplained) / np.bincount(degrees))[degrees[smooth]]

    # The covariance is F F^T, with the modes and the smooth harmonics as the columns of F.
    metric = _normal_metric(shapes, smooth_degree)
    smooth_part = np.column_stack([modes[:, smooth].T * spreads, np.diag(diagonal)])
    rough_part = np.delete(modes, smooth, axis=1) * spreads[:, None]
    weighed = metric @ smooth_part
    gram = smooth_part.T @ weighed
    gram[: len(modes), : len(modes)] += _ROUGH_WEIGHT * rough_part @ rough_part.T
    variances, vectors = np.linalg.eigh(gram)
    count = min(_MOST_ATOMS, np.count_nonzero(variances > 1e-10 * variances[-1]))
    variances = variances[::-1][:count]
    vectors = vectors[:, ::-1][:, :count] / np.sqrt(variances)
    mixing = np.concatenate([spreads, diagonal])[:, None] * vectors
    return CompletedDictionary(
        modes, smooth, mixing.astype(np.float32), (weighed @ vectors).astype(np.float32), variances
    )


def _normal_metric(shapes: Array, degree: int) -> Array:
    """The mean of n n^T over the cohort at each point, as a matrix on the smooth coefficients."""
    sphere = icosphere(_METRIC_POINTS)
    basis = real_harmonics(sphere.points, degree)
    sample = at_degree(shapes[:: -(-len(shapes) // _METRIC_SHAPES)], degree)
    blocks = []
    for layer in np.moveaxis(sample, 1, 0):
        normals = np.array([Surface(basis @ c, sphere.faces).vertex_normals() for c in layer])
        weights = np.einsum("spa,spb->abp", normals, normals) / len(normals)
        weights += _SLIDING_WEIGHT * np.eye(3)[..., None]
        block = np.empty((harmonic_count(degree), 3) * 2)
        for a, b in zip(*np.triu_indices(3), strict=True):
            block[:, a, :, b] = block[:, b, :, a] = (basis.T * weights[a, b]) @ basis / len(basis)
        blocks.append(block.reshape(3 * harmonic_count(degree), -1))
    return np.asarray(block_diag(*blocks))
