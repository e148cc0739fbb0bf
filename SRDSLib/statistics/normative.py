"""A normative model: one case's map of Z against normal cases, calibrated on held-out normals.

A case is judged at two scales. The whole offset from the normal mean shows an organ that is too
large, small or long. What a robust affine fit leaves of it shows a local bulge or dent, which
normal differences of size would hide.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.surface import Array
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.statistics.design import LEVEL, VOLUME, Columns, Variable, find_column, read_variable
from SRDSLib.statistics.measures import MeanShape
from SRDSLib.statistics.splits import deal_folds, split_units

FEWEST_NORMALS = 5
_FEWEST_IN_GROUP = 3  # the mean of fewer is a patient's own shape
_FOLDS = 20
_POOLED = 4  # each vertex's variance leans on the surface's mean one, as on this many cases
_LEAST_SPREAD = 0.01  # mm
_ROUNDS = 3
_CAUCHY = 3.5  # median absolute residuals: 95% efficient on Gaussian noise
_FARTHEST = 4  # standard deviations
_FARTHEST_TAIL = 0.1  # p is extrapolated to this share of what the normals can show


@dataclass(frozen=True, eq=False)
class ZMap:
    """Each vertex's `deviation` in mm outward and its `z`, at the `local` scale or the whole one.

    `p` is how often a normal case has so large a Z anywhere.
    """

    deviation: Array
    z: Array
    p: float
    local: bool


@dataclass(frozen=True, eq=False)
class NormalRange:
    """A linear regression at each scale and vertex, and the largest Z of each held-out normal.

    `means` and `spreads` are (scales, vertices), and `slopes` (covariates, scales, vertices).
    The covariates' `centre` and `precision` give a case's leverage.
    """

    means: Array
    slopes: Array
    spreads: Array
    centre: Array
    precision: Array
    subjects: int
    maxima: Array

    def standardise(self, values: Array, covariates: Array) -> tuple[Array, Array]:
        """The deviations and Z of `values` (n, scales, vertices) with `covariates` (n, q)."""
        away = covariates - self.centre
        deviations = values - self.means - np.tensordot(away, self.slopes, 1)
        leverage = 1 / self.subjects + np.sum(away @ self.precision * away, axis=1)
        z = deviations / self.spreads / np.sqrt(1 + leverage)[:, None, None]
        return deviations, z

    def judge(self, values: Array, covariates: Array) -> ZMap:
        """One case, at the scale where it is most unusual."""
        (deviations,), (z,) = self.standardise(values[None], covariates[None])
        scale = int(np.abs(z).max(axis=1).argmax())
        return ZMap(deviations[scale], z[scale], float(self.p(np.abs(z).max())), scale > 0)

    def p(self, largest: Array | float) -> Array:
        """By rank among the normals; past the last of them, by a log-normal tail."""
        share = 1 - np.searchsorted(self.maxima, largest) / len(self.maxima)
        logs = np.log(self.maxima)

        def tail(z: Array | float) -> Array:
            excess = (np.log(z) - logs.mean()) / max(logs.std(ddof=1), 1e-3)
            return np.asarray(stdtr(self.subjects - 1, -excess))

        beyond = tail(np.maximum(largest, self.maxima[-1])) / tail(self.maxima[-1])
        ranked = (1 + share * self.subjects) / (1 + self.subjects)
        return np.asarray(ranked * np.maximum(beyond, _FARTHEST_TAIL))

    @property
    def limit(self) -> float:
        """The Z from which p is under 0.05."""
        tried = np.geomspace(self.maxima[0], 100 * self.maxima[-1], 5000)
        return float(tried[np.argmax(self.p(tried) < LEVEL)])


@dataclass(frozen=True, eq=False)
class Normative:
    """The normal `shape` about a `mean` (layers, harmonics, 3), for the `variables` of a case.

    With several organs, `position` is where they normally lie. `incomplete` cases lacked a value.
    """

    mean: Array
    variables: tuple[Variable, ...]
    by_volume: bool
    shape: NormalRange
    position: NormalRange | None
    incomplete: int

    @property
    def adjusted_for(self) -> list[str]:
        return [variable.name for variable in self.variables] + [VOLUME] * self.by_volume

    def covariates(self, cells: Mapping[str, str]) -> Array:
        """(q,) from one case's columns, which must give all that the model was adjusted for."""
        columns, row = {title: [cell] for title, cell in cells.items() if cell}, [np.zeros(0)]
        for variable in self.variables:
            try:
                title = find_column(columns, variable.name)
            except SRDSError:
                raise SRDSError(
                    f"the model is adjusted for {variable.name}, which this case lacks. Give the "
                    "case in a cohort table that has that column."
                ) from None
            row.append(variable.matrix(columns[title])[0])
        return np.concatenate(row)

    def is_extrapolated(self, covariates: Array) -> bool:
        """Whether a quantity is far from the normals' values, as a child's age is from adults'."""
        own = slice(len(covariates))
        variances = np.diag(np.linalg.pinv(self.shape.precision))[own] / len(self.shape.maxima)
        quantities = [not v.levels for v in self.variables for _ in v.levels[1:] or [0]]
        far = (covariates - self.shape.centre[own]) ** 2 > _FARTHEST**2 * variances
        return bool(far[quantities].any())

    def judge(self, mean: MeanShape, shape: Array, covariates: Array) -> tuple[ZMap, ZMap | None]:
        """A shape at its true size, and its organs' positions. `mean` is made from this model's."""
        if self.by_volume:
            covariates = np.append(covariates, np.cbrt(mean.whole_volumes(shape[None])))
        form = self.shape.judge(_at_two_scales(mean, shape[None])[0], covariates)
        if self.position is None:
            return form, None
        return form, self.position.judge(_positions(mean, shape[None])[0], covariates)


def learn_normative(
    shapes: Array, samplings: Sequence[Sampling], subjects: Array, covariates: Columns
) -> Normative | None:
    """From normal shapes (n, layers, harmonics, 3) at their true sizes; None if they are too few.

    `covariates` are the columns to adjust for. A `volume` with no cells is the shapes' own.
    """
    units = split_units(subjects)
    if units.max() + 1 < FEWEST_NORMALS and not covariates:
        return None
    mean = MeanShape.of(shapes, samplings)
    given = {title: cells for title, cells in covariates.items() if title != VOLUME or any(cells)}
    variables, matrix = _covariate_matrix(given, units)
    if by_volume := len(given) < len(covariates):
        matrix = np.column_stack([matrix, np.cbrt(mean.whole_volumes(shapes))])
    known = np.isfinite(matrix).all(axis=1)
    if (count := len(set(units[known]))) < (needed := FEWEST_NORMALS + 2 * matrix.shape[1]):
        raise SRDSError(
            f"{count} subjects have {', '.join(covariates)}, and it takes {needed} to adjust for "
            "that. Add cases, or name fewer columns in ",
            Option("adjust"),
            ".",
        )
    position = None
    if len(mean.organs) > 1:
        position = _calibrated(_positions(mean, shapes), matrix, units)
    shape = _calibrated(_at_two_scales(mean, shapes), matrix, units)
    return Normative(mean.coefficients, variables, by_volume, shape, position, int(np.sum(~known)))


def _covariate_matrix(covariates: Columns, units: Array) -> tuple[tuple[Variable, ...], Array]:
    """The variables, and their columns (n, q), which are NaN in a case that lacks any."""
    known = np.array([all(cells[i] for cells in covariates.values()) for i in range(len(units))])
    variables, columns = [], [np.zeros((known.sum(), 0))]
    for asked, cells in covariates.items():
        filled = np.array(cells)[known].tolist()
        variable = read_variable(asked, filled)
        levels = np.array([variable.level_of(cell) for cell in filled])
        for level in variable.levels:
            if len(set(units[known][levels == level])) < _FEWEST_IN_GROUP:
                raise SRDSError(
                    f"Fewer than {_FEWEST_IN_GROUP} subjects have the {variable.name} {level!r}, "
                    "too few to say what is normal for it. Join it to another, or empty its cells."
                )
        variables.append(variable)
        columns.append(variable.matrix(filled))
    matrix = np.full((len(units), sum(column.shape[1] for column in columns)), np.nan)
    matrix[known] = np.hstack(columns)
    return tuple(variables), matrix


def _calibrated(values: Array, covariates: Array, units: Array) -> NormalRange:
    known = np.isfinite(covariates).all(axis=1)
    # Slopes need the covariates, but the mean is everyone's: beside the model's own mean, that of
    # all but one case would give that case away.
    means = values.mean(axis=0)
    values, covariates, units = values[known], covariates[known], split_units(units[known])
    held_out = []
    for out in deal_folds(units, _FOLDS):
        others = _regression(values[~out], covariates[~out], units[~out])
        held_out.append(np.abs(others.standardise(values[out], covariates[out])[1]).max(axis=2))
    maxima = np.maximum(np.concatenate(held_out), 1e-3)
    # Local residuals have long tails, so their spread is widened until one limit serves both.
    highs = np.log(maxima).mean(axis=0) + np.log(maxima).std(axis=0)
    widening = np.maximum(np.exp(highs - highs[0]), 1)
    fitted = _regression(values, covariates, units)
    return replace(
        fitted,
        means=means,
        spreads=fitted.spreads * widening[:, None],
        maxima=np.sort((maxima / widening).max(axis=1)),
    )


def _regression(values: Array, covariates: Array, units: Array) -> NormalRange:
    means, centre = values.mean(axis=0), covariates.mean(axis=0)
    away, residuals = covariates - centre, values - means
    inverse = np.linalg.pinv(away)
    slopes = np.tensordot(inverse, residuals, 1)
    residuals -= np.tensordot(away, slopes, 1)
    count, freedom = len(set(units)), max(len(values) - 1 - away.shape[1], 1)
    variances = np.einsum("nsv,nsv->sv", residuals, residuals) / freedom
    share = _POOLED / (_POOLED + count)
    variances += share * (variances.mean(axis=1, keepdims=True) - variances)
    spreads = np.maximum(np.sqrt(variances), _LEAST_SPREAD)
    return NormalRange(means, slopes, spreads, centre, inverse @ inverse.T, count, np.zeros(0))


def _positions(mean: MeanShape, shapes: Array) -> Array:
    return mean.positions(mean.arranged(shapes)).values[:, None].astype(np.float32)


def _at_two_scales(mean: MeanShape, shapes: Array) -> Array:
    """(n, 2, vertices): each shape's offsets, and what an affine map of each layer leaves."""
    offsets = mean.offsets(mean.aligned(shapes))
    values = np.repeat(offsets.values[:, None].astype(np.float32), 2, axis=1)
    for layer, rows in offsets.by_layer(values[:, 1].T).items():
        surface = mean.surfaces[layer]
        places = np.column_stack([(surface.points - surface.centre()), np.ones(len(rows))])
        moves = np.einsum("va,vb->vab", surface.vertex_normals(), places).reshape(len(rows), -1)
        for row in rows.T:
            row[:] = _robust_residuals(moves, row, surface.vertex_areas())
    return values


def _robust_residuals(basis: Array, values: Array, areas: Array) -> Array:
    """By reweighted least squares with Cauchy's weights, so that a lesion is not fitted away."""
    weights = areas
    for _ in range(_ROUNDS + 1):
        weighted = basis.T * weights
        residuals = values - basis @ np.linalg.lstsq(weighted @ basis, weighted @ values)[0]
        usual = max(float(np.median(np.abs(residuals))), _LEAST_SPREAD)
        weights = areas / (1 + (residuals / (_CAUCHY * usual)) ** 2)
    return np.asarray(residuals)
