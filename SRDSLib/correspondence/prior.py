"""A Gaussian over one layer's coefficients: what a fit may do cheaply to the template."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from SRDSLib.core.surface import Array, lengths
from SRDSLib.correspondence.grid import grid
from SRDSLib.harmonics.basis import harmonic_count, harmonic_degrees
from SRDSLib.harmonics.transform import icosphere_transform

MODE_DEGREE = 8
_LOW = harmonic_count(MODE_DEGREE)
# Variances, in units of the organ's size squared.
_AFFINE = 0.03
_WARPS = ((0.005, 1.0), (0.0002, 0.4))  # with the width of each Gaussian kernel
_DETAIL = 0.0019
# Modes from so few cases are partly noise, so they get only this share of their variance.
_TRUST = 0.5


@dataclass(frozen=True, eq=False)
class Prior:
    """`mean` (harmonics, 3), and the cohort's `modes` (k, 81, 3), each one deviation long.

    Beside the modes it allows smooth warps of space, which carry both sides of a thin wall
    together, and detail on the surface that costs more the higher its degree.
    """

    mean: Array
    modes: Array

    @classmethod
    def around(cls, shape: Array) -> "Prior":
        """The prior of one shape, with no cohort."""
        return cls(shape, np.zeros((0, _LOW, 3)))

    def __getstate__(self) -> dict[str, object]:
        # Otherwise a worker would find the axes again for every case.
        return {"_principal": self._principal, **self.__dict__}

    def variances(self, degree: int) -> Array:
        """(harmonics, 3) variances along the principal axes, for `MODE_DEGREE` or above."""
        variances = np.repeat(_detail(degree)[:, None], 3, axis=1).astype(np.float32)
        variances[:_LOW] = self._principal[0].reshape(-1, 3)
        return variances

    def to_axes(self, coefficients: Array) -> Array:
        """Coefficients (harmonics, 3) along the principal axes."""
        return _turn_low(self._principal[1].T, coefficients)

    def from_axes(self, amounts: Array) -> Array:
        """The inverse of `to_axes`."""
        return _turn_low(self._principal[1], amounts)

    @cached_property
    def _principal(self) -> tuple[Array, Array]:
        points = grid(252, MODE_DEGREE).cloud(self.mean).points.T.astype(np.float64)
        squares = lengths(points[:, None] - points) ** 2
        kernel = _AFFINE * (1 + points @ points.T)
        for variance, width in _WARPS:
            kernel += variance * np.exp(-squares / (2 * width**2))
        analyse = icosphere_transform(252, MODE_DEGREE).analyse
        each_axis = analyse(analyse(kernel).T) + np.diag(_detail(MODE_DEGREE))
        modes = self.modes.reshape(-1, 3 * _LOW)
        variances, axes = np.linalg.eigh(np.kron(each_axis, np.eye(3)) + _TRUST * modes.T @ modes)
        return variances, axes.astype(np.float32)


def _detail(degree: int) -> Array:
    degrees = harmonic_degrees(degree)
    return np.asarray(_DETAIL / (2.0 + degrees * (degrees + 1)) ** 1.75)


def _turn_low(axes: Array, values: Array) -> Array:
    turned = np.array(values, np.float32, order="C")
    turned[:_LOW] = (axes @ turned[:_LOW].ravel()).reshape(-1, 3)
    return turned
