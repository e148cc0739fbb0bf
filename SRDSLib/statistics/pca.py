"""PCA with as many numbers as a code: the baseline that a dictionary has to beat."""

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.sparse.completed import principal_modes


class PrincipalBaseline:
    """PCA of `shapes` (n, layers, harmonics, 3), both whole and on each axis alone.

    Whole shapes have only n - 1 modes, and the paper's code may hold n numbers on each axis, so
    only the second kind can match its size on a small cohort.
    """

    def __init__(self, shapes: Array) -> None:
        self._mean = shapes.mean(axis=0)
        centred = (shapes - self._mean).reshape(len(shapes), -1, 3)
        self._whole, _ = principal_modes(centred.reshape(len(shapes), -1))
        modes, deviations = zip(*(principal_modes(centred[..., a]) for a in range(3)), strict=True)
        order = np.argsort(-np.concatenate(deviations), stable=True)
        self._by_axis = np.concatenate(modes)[order]
        self._axes = np.repeat(np.eye(3), [len(axis) for axis in modes], axis=0)[order]

    def reconstruct(self, shape: Array, size: int) -> tuple[Array, int]:
        """The nearer of the two kinds' shapes from their first `size` modes, and the modes used."""
        difference = (shape - self._mean).reshape(-1, 3)
        whole, by_axis = self._whole[:size], self._by_axis[:size]
        candidates = [
            ((whole @ difference.ravel() @ whole).reshape(-1, 3), len(whole)),
            (by_axis.T @ (by_axis @ difference * self._axes[:size]), len(by_axis)),
        ]
        nearest, used = min(candidates, key=lambda c: float(np.linalg.norm(c[0] - difference)))
        return self._mean + nearest.reshape(shape.shape), used
