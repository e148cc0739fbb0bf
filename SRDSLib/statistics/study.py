"""A study: a cohort's fitted cases with their names and covariates. It is patient data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.correspondence.template import Template
from SRDSLib.statistics.measures import MeanShape
from SRDSLib.statistics.splits import subject_numbers


@dataclass(frozen=True, eq=False)
class Study:
    """What `fit` keeps, so that no later question fits the cases again.

    Attributes:
        settings: Those of the fit.
        template: What the cases correspond to.
        layer_names: One name for each of a case's surfaces.
        names: The cases' names, in the order of their digests.
        digests: Of each case's content. Copies of a case share one.
        coefficients: (cases, layers, harmonics, 3) in LPS millimetres.
        mirrored: (cases,) whether each is the template's mirror image.
        columns: The cohort table's other columns, each with a cell for every case; "" if unknown.
        left_out: The cause for each case that failed or was set aside, by its name.
        ok: Whether no case failed.
        notes: What was amiss in the cohort, which every answer repeats.
    """

    settings: Settings
    template: Template
    layer_names: tuple[str, ...]
    names: tuple[str, ...]
    digests: tuple[str, ...]
    coefficients: Array
    mirrored: Array
    columns: dict[str, tuple[str, ...]]
    left_out: dict[str, str]
    ok: bool
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        columns = ", ".join(self.columns) or "no columns"
        return f"<Study of {len(self.names)} cases, with {columns}>"

    def column(self, title: str) -> tuple[str, ...]:
        """A column's cells, all empty if there is no such column."""
        return self.columns.get(title, ("",) * len(self.names))

    @cached_property
    def subjects(self) -> Array:
        """A number that the cases of one person share, copies included."""
        return subject_numbers(self.column("subject"), self.digests)

    @cached_property
    def shapes(self) -> Array:
        """The coefficients, with the mirrored cases turned to the template's side."""
        shapes = self.coefficients.copy()
        shapes[np.asarray(self.mirrored), ..., 0] *= -1
        return shapes

    @cached_property
    def samplings(self) -> tuple[Sampling, ...]:
        degree = int(self.settings.degree)
        return self.template.samplings(degree, self.settings.points_for(degree))

    @cached_property
    def mean(self) -> MeanShape:
        return MeanShape.of(self.shapes, self.samplings)
