"""The paper's flowchart: surfaces, harmonics, subspaces, dictionary."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.io.tables import read_groups
from SRDSLib.model.model import Model, learn_model
from SRDSLib.parallel.runner import Runner
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.fit import Spheres, fit_cohort, measure_fits
from SRDSLib.workflows.results import Results
from SRDSLib.workflows.sources import Inputs

_NAMED = 5


def train(
    inputs: Inputs,
    *,
    groups: str | Path | Mapping[str, str] | None = None,
    sphere: Spheres = (),
    runner: Runner | None = None,
    **options: Any,
) -> Results:
    """Learn a model, which is the result's `model`; its cases are the training cases' fits.

    The arguments are those of `fit`. `groups` gives each case's group, as a table or a mapping.
    """
    runner = runner or Runner()
    group_of = read_groups(Path(groups)) if isinstance(groups, str | Path) else groups
    cohort = fit_cohort(inputs, Settings(**options), runner, sphere)
    fits = measure_fits(cohort, runner)
    runner.progress("Learning the dictionary", 0, 1)
    model = train_model(cohort, group_of)
    runner.progress("Learning the dictionary", 1, 1)
    return replace(
        fits, kind="train", model=model, notes=(*fits.notes, *_ungrouped(cohort, group_of))
    )


def train_model(cohort: Cohort, groups: Mapping[str, str] | None = None) -> Model:
    """Take out the poses and pursue the subspaces, under the cohort's settings."""
    sources = [case.member.source for case in cohort.cases]
    if groups is not None and not any(source.name in groups for source in sources):
        raise SRDSError(
            f"The groups name none of the cases, which have names such as {sources[0].name!r}. "
            "Use those names in the `case` column."
        )
    return learn_model(
        np.array([case.fit.coefficients for case in cohort.cases]),
        cohort.template,
        cohort.settings,
        layer_names=cohort.layer_names,
        mirrored=[case.fit.mirrored for case in cohort.cases],
        groups=[(groups or {}).get(source.name, source.group) for source in sources],
        subjects=[source.subject for source in sources],
    )


def _ungrouped(cohort: Cohort, groups: Mapping[str, str] | None) -> list[str]:
    """A misspelt name in the table would otherwise drop its case from the groups in silence."""
    left = [s.name for s in cohort.sources if groups and not (s.group or s.name in groups)]
    if not groups or not left:
        return []
    unmatched = sorted(set(groups) - {source.name for source in cohort.sources})
    return [
        f"{title} ({len(names)}): {', '.join(names[:_NAMED])}{', ...' * (len(names) > _NAMED)}."
        for title, names in (("Cases with no group", left), ("Rows that match no case", unmatched))
        if names
    ]
