"""Making a study from fitted cases, and opening one for a question."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.io.study_file import STUDY_FILE, load_study
from SRDSLib.parallel.runner import Runner
from SRDSLib.statistics.design import column_name
from SRDSLib.statistics.study import Study
from SRDSLib.workflows.cases import Inputs, find_sources
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.covariates import (
    Covariates,
    cells_of,
    chosen_columns,
    is_volume,
    joined_columns,
    tidy_columns,
)
from SRDSLib.workflows.pipeline import Pipeline
from SRDSLib.workflows.results import Results

StudyInput = Study | Results | Inputs

UNDECIDED = "Nothing decides its pose (its vertices may not match). Give it a landmark."
_NAMED = 5


def study_of(cohort: Cohort) -> Study:
    """The cases that can be compared, in an order that does not depend on the one given."""
    undecided = {case.name: UNDECIDED for case in cohort.cases if getattr(case.fit, "undecided", 0)}
    cases = sorted(
        (case for case in cohort.cases if case.name not in undecided),
        key=lambda case: (case.digest, case.name),
    )
    shape = (len(cases), *cohort.cases[0].fit.coefficients.shape)
    return Study(
        settings=cohort.settings,
        template=cohort.template,
        layer_names=cohort.layer_names,
        names=tuple(case.name for case in cases),
        digests=tuple(case.digest for case in cases),
        coefficients=np.reshape([case.fit.coefficients for case in cases], shape),
        mirrored=np.array([case.fit.mirrored for case in cases], bool),
        columns=tidy_columns([cells_of(case.source) for case in cases]),
        left_out=cohort.failures | undecided,
    )


def open_study(
    given: StudyInput,
    columns: Sequence[str],
    covariates: Covariates | None,
    runner: Runner,
    options: Mapping[str, object],
) -> Study:
    """A stored study, or one that is fitted now, once its cases are known to have the columns."""
    if study := _stored_study(given):
        for name, value in options.items():
            if getattr(Settings.of({name: value}), name, None) != getattr(study.settings, name):
                raise SRDSError(
                    "The study is fitted already. To change ", Option(name), ", fit it again."
                )
    elif isinstance(given, Study | Results):
        raise SRDSError("These results hold no study. Give those of `fit`.")
    else:
        settings = Settings.of(options)
        sources = find_sources(given, settings)
        own = tidy_columns([cells_of(source) for source in sources])
        had = joined_columns([source.name for source in sources], own, covariates)
        chosen_columns(had, [name for name in columns if not is_volume(name)])
        study = study_of(Pipeline(runner).correspond(sources, settings))
    return with_covariates(study, covariates)


def with_covariates(study: Study, covariates: Covariates | None) -> Study:
    """The study, ready for a question, with a table's columns joined to its own."""
    if not study.names:
        raise SRDSError("No case's pose is decided. Give the cases landmarks, and fit them again.")
    if covariates is None:
        return study
    return replace(study, columns=joined_columns(study.names, study.columns, covariates))


def _stored_study(given: object) -> Study | None:
    """The study in `fit`'s results, folder or file; None for cases that are yet to be fitted."""
    if isinstance(given, list | tuple) and len(given) == 1:
        return _stored_study(given[0])
    if isinstance(given, str | Path):
        stored = (Path(given) / STUDY_FILE).exists() or Path(given).suffix.lower() == ".npz"
        return load_study(given) if stored else None
    study = getattr(given, "study", given)
    return study if isinstance(study, Study) else None


def left_out_notes(study: Study, lacking: Mapping[str, Sequence[str]]) -> list[str]:
    """Count the cases that a question cannot use, and the copies."""
    causes = {
        f"with no {column_name(title)}": [
            n for n, c in zip(study.names, cells, strict=True) if not c
        ]
        for title, cells in lacking.items()
    }
    causes["that could not be fitted or posed"] = list(study.left_out)
    notes = [
        f"Left out {len(names)} case{'s' * (len(names) > 1)} {cause}: "
        f"{', '.join(sorted(names)[:_NAMED])}{', ...' * (len(names) > _NAMED)}."
        for cause, names in causes.items()
        if names
    ]
    if copies := len(study.digests) - len(set(study.digests)):
        notes.append(f"Cases that are copies of others ({copies}) count as the same subject.")
    return notes
