"""Two ways to apply Y: stored whole, or as a double Fourier series that is never stored.

A harmonic of order m is a wave of m in azimuth, times the sine of the polar angle if m is odd,
times a sum of cos(k polar) for k up to L. Two tables, of 2L + 1 waves and L + 1 cosines at each
direction, then stand in for the (L + 1)^2 columns of Y, and matrix products do the work.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from SRDSLib.core.batches import batches
from SRDSLib.core.surface import Array
from SRDSLib.harmonics.basis import (
    degree_of,
    harmonic_count,
    harmonic_degrees,
    harmonic_orders,
    real_harmonics,
)


class Table:
    """Y at unit `directions` (n, 3), in single precision; `part_of` is as in `Series`.

    Columns are multiplied one by one, because for so few BLAS would spend longer in copying Y.
    """

    def __init__(self, directions: Array, part_of: Array, parts: int) -> None:
        places = np.tril(part_of[:, None] == part_of, -1).sum(axis=1)
        width = places.max() + 1
        self._slots = part_of * width + places
        self._sources = np.zeros((parts, width), np.int64)
        self._sources[part_of, places] = np.arange(len(part_of))
        self._blocks: Array = np.zeros((parts, 1, width, len(directions)), np.float32)
        self._blocks[part_of, 0, places] = real_harmonics(directions, degree_of(len(part_of))).T

    def evaluate(self, coefficients: Array) -> Array:
        """Y f, as (columns, parts, n)."""
        rows = np.ascontiguousarray(coefficients.take(self._sources, axis=0).swapaxes(1, 2))
        return np.asarray((rows[:, :, None] @ self._blocks)[:, :, 0].swapaxes(0, 1))

    def project(self, values: Array) -> Array:
        """The transpose of `evaluate`."""
        sums = self._blocks @ np.ascontiguousarray(values.swapaxes(0, 1))[..., None]
        return np.asarray(sums.swapaxes(1, 2).reshape(-1, len(values)).take(self._slots, axis=0))


# Directions in a band: few enough that its temporary arrays stay in the processor's cache.
_BAND = 320


class _Band(NamedTuple):
    """The tables for a run of directions.

    Over a narrow range of latitude the cosines are `mixing` (half, cosine, few) times a few
    polynomials, which then take their place as the `profiles` (half, few, n).
    """

    directions: slice
    waves: Array
    profiles: Array
    mixing: Array | None


class Series:
    """Y at unit `directions` (n, 3), split into the 1 or 8 `parts` that `Mirrors` describes.

    It is fastest for directions in order of z. All arithmetic is in `precision`.
    `part_of` gives each harmonic's part. Terms are (half, group, columns, cosine, wave): the
    cosines are dealt into halves by their parity in z, the waves into groups by that in x and y.
    """

    def __init__(self, directions: Array, degree: int, parts: int, precision: type) -> None:
        self.degree = degree
        halves, groups = (2, 4) if parts == 8 else (1, 1)
        orders = np.arange(-degree, degree + 1)
        group_of = (2 * (orders < 0) + (orders + (orders < 0)) % 2) % groups
        wave_of = np.tril(group_of[:, None] == group_of, -1).sum(axis=1)
        self._orders = np.zeros((groups, wave_of.max() + 1), np.int64)
        self._orders[group_of, wave_of] = orders
        self._multiples = np.arange((degree // halves + 1) * halves).reshape(-1, halves).T

        # Each harmonic has a slot (half, group, wave, step); slots left over hold zeros.
        order = harmonic_orders(degree)
        step, half = np.divmod(harmonic_degrees(degree) - np.abs(order), halves)
        slots = (half, group_of[order + degree], wave_of[order + degree], step)
        shape = (halves, *self._orders.shape, self._multiples.shape[1])
        self.part_of = half * groups + slots[1]
        self._slots = np.ravel_multi_index(slots, shape)
        self._sources = np.zeros(shape, np.int64)
        self._sources[slots] = np.arange(harmonic_count(degree))
        self._to_cosines: Array = np.zeros((*shape, shape[-1]), precision)
        table = _cosine_coefficients(degree, self._multiples.size)
        self._to_cosines[slots] = np.take_along_axis(table, self._multiples[half], axis=1)

        self._count = len(directions)
        self._bands = [self._band(directions, part) for part in batches(len(directions), _BAND)]

    def waves(self, azimuth: Array) -> Array:
        """(group, wave, n) cosines of the orders from 0 up, and sines of those below."""
        return np.asarray(fourier(azimuth, self.degree)[self._orders + self.degree])

    def sines(self, polar: Array) -> Array:
        """(group, wave, n) the factor that the odd orders have."""
        return np.where(self._orders[..., None] % 2, np.sin(polar), 1.0)

    def cosines(self, polar: Array) -> Array:
        """(half, cosine, n) cos(k polar)."""
        return fourier(polar, self._multiples.size)[self._multiples + self._multiples.size]

    def to_terms(self, coefficients: Array) -> Array:
        """The series of coefficients (harmonics, columns)."""
        slots = coefficients.take(self._sources, axis=0).swapaxes(-1, -2)
        return np.ascontiguousarray((slots @ self._to_cosines).transpose(0, 1, 3, 4, 2))

    def from_terms(self, terms: Array) -> Array:
        """The transpose of `to_terms`."""
        slots = self._to_cosines @ np.ascontiguousarray(terms.transpose(0, 1, 4, 3, 2))
        return np.asarray(slots.reshape(-1, slots.shape[-1]).take(self._slots, axis=0))

    def evaluate(self, coefficients: Array) -> Array:
        """Y f, as (columns, parts, n)."""
        terms = self.to_terms(coefficients)
        halves, groups, columns, _, width = terms.shape
        values = np.empty((columns, halves, groups, self._count), terms.dtype)
        for part, waves, profiles, mixing in self._bands:
            rows = terms if mixing is None else mixing.swapaxes(-1, -2) @ terms
            sums = (rows.reshape(halves, groups, -1, width) @ waves).reshape(*rows.shape[:-1], -1)
            np.einsum("hgckn,hkn->chgn", sums, profiles, out=values[..., part])
        return values.reshape(columns, -1, self._count)

    def project(self, values: Array) -> Array:
        """The transpose of `evaluate`."""
        halves, groups, width, steps = self._sources.shape
        columns = len(values)
        values = values.reshape(columns, halves, groups, 1, -1).transpose(1, 2, 0, 3, 4)
        terms = np.zeros((halves, groups, columns, steps, width), values.dtype)
        for part, waves, profiles, mixing in self._bands:
            products = np.multiply(values[..., part], profiles[:, None, None], order="C")
            rows = products.reshape(halves, groups, -1, waves.shape[-1]) @ waves.swapaxes(1, 2)
            rows = rows.reshape(halves, groups, columns, -1, width)
            terms += rows if mixing is None else mixing @ rows
        return self.from_terms(terms)

    def _band(self, directions: Array, part: slice) -> _Band:
        precision = self._to_cosines.dtype
        polar, azimuth = angles(directions[part])
        waves = (self.waves(azimuth) * self.sines(polar)).astype(precision)
        middle, radius = (polar.max() + polar.min()) / 2, max(np.ptp(polar) / 2, 1e-9)
        # Chebyshev coefficient j of a cosine is a Bessel function, under 2 (L radius / 2)^j / j!.
        few, size = 1, self.degree * radius
        while size > 8 * np.finfo(precision).eps:
            few += 1
            size *= self.degree * radius / 2 / few
        if few > 0.8 * self._multiples.shape[1]:
            return _Band(part, waves, self.cosines(polar).astype(precision), None)
        nodes, to_chebyshev = _cosine_transform(few)
        mixing = self.cosines(middle + radius * np.cos(nodes)) @ to_chebyshev
        polynomials = chebvander((polar - middle) / radius, few - 1).T
        profiles = np.array([polynomials] * len(mixing), precision)
        return _Band(part, waves, profiles, mixing[:, None, None].astype(precision))


def angles(directions: Array) -> tuple[Array, Array]:
    """The polar angles and azimuths of directions (n, 3)."""
    x, y, z = directions.T
    return np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)


def fourier(turns: Array, highest: int) -> Array:
    """(2 highest + 1, n): the sines of highest ... 1 times each angle, one, then the cosines."""
    powers = np.cumprod(np.broadcast_to(np.exp(1j * turns), (highest, len(turns))), axis=0)
    return np.vstack([powers.imag[::-1], np.ones(len(turns)), powers.real])


def _cosine_coefficients(degree: int, count: int) -> Array:
    """(harmonics, count): each harmonic's polar factor in cos(k polar), from one meridian."""
    polar, transform = _cosine_transform(count)
    meridian = np.column_stack([np.sin(polar), np.zeros(count), np.cos(polar)])
    orders = harmonic_orders(degree)
    profiles = real_harmonics(meridian, degree).T[np.arange(len(orders)) + np.abs(orders) - orders]
    profiles[orders % 2 == 1] /= np.sin(polar)
    return np.asarray(profiles @ transform)


def _cosine_transform(count: int) -> tuple[Array, Array]:
    """Angles, and the matrix from a row of values at them to the weights of cos(k angle)."""
    nodes = (np.arange(count) + 0.5) * np.pi / count
    transform = np.cos(np.outer(nodes, np.arange(count))) * 2 / count
    transform[:, 0] /= 2
    return nodes, transform
