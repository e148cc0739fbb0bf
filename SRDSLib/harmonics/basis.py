"""Real spherical harmonics by the Legendre recurrence."""

import math

import numpy as np

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array


def harmonic_count(degree: int) -> int:
    """(L + 1)^2."""
    return (degree + 1) ** 2


def degree_of(count: int) -> int:
    """The degree L that has this many harmonics."""
    return math.isqrt(count) - 1


def harmonic_degrees(degree: int) -> Array:
    """The degree l of each of the (L + 1)^2 harmonics."""
    degrees = np.arange(degree + 1)
    return np.repeat(degrees, 2 * degrees + 1)


def harmonic_orders(degree: int) -> Array:
    """The order m of each of the (L + 1)^2 harmonics."""
    degrees = harmonic_degrees(degree)
    return np.asarray(np.arange(len(degrees)) - degrees * (degrees + 1))


def at_degree(coefficients: Array, degree: int) -> Array:
    """Coefficients (..., harmonics, 3) cut, or padded with zeros, to another degree."""
    count = harmonic_count(degree)
    resized = np.zeros((*coefficients.shape[:-2], count, coefficients.shape[-1]))
    resized[..., : coefficients.shape[-2], :] = coefficients[..., :count, :]
    return resized


def real_harmonics(directions: Array, degree: int) -> Array:
    """Y, (n, (L + 1)^2), at unit `directions` (n, 3).

    Column l^2 + l + m holds degree l and order m: cosines for m > 0, sines for m < 0, with no
    Condon-Shortley phase. Each has mean square 1 on the sphere, so a surface's first coefficient
    is its centre and the norm of a difference is a root mean square distance in millimetres.
    """
    x, y, z = np.ascontiguousarray(directions.T, dtype=np.float64)
    # (x + iy)^m carries sin^m of the polar angle, which leaves polynomials in z.
    powers = np.cumprod(np.broadcast_to(x + 1j * y, (degree, len(z))), axis=0) * math.sqrt(2)
    cosines, sines = np.ascontiguousarray(powers.real), np.ascontiguousarray(powers.imag)
    basis = np.empty((harmonic_count(degree), len(z)))
    basis[0] = 1
    older, old = np.zeros((2, degree + 1, len(z)))
    old[0] = 1
    for n in range(1, degree + 1):
        orders = np.arange(n)[:, None]
        rise = np.sqrt((4 * n * n - 1) / (n * n - orders**2))
        fall = np.sqrt(((n - 1) ** 2 - orders**2) / abs(4 * (n - 1) ** 2 - 1))
        older[:n] = rise * (z * old[:n] - fall * older[:n])
        older[n] = math.sqrt((2 * n + 1) / (2 * n)) * old[n - 1]
        older, old = old, older
        middle = n * n + n
        basis[middle] = old[0]
        np.multiply(old[1 : n + 1], cosines[:n], out=basis[middle + 1 : middle + n + 1])
        np.multiply(old[1 : n + 1], sines[:n], out=basis[middle - n : middle][::-1])
    return basis.T


def place(coefficients: Array, pose: Similarity) -> Array:
    """The coefficients (..., harmonics, 3) of the moved surfaces."""
    moved = coefficients @ (pose.scale * pose.rotation.T)
    moved[..., 0, :] += pose.translation
    return np.asarray(moved)
