"""Making a study from fitted cases, and opening one for a question."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.question import Names, listed
from SRDSLib.core.settings import Settings
from SRDSLib.io.study_file import STUDY_FILE, load_study
from SRDSLib.io.tables import column_key, read_covariates, tidy_column
from SRDSLib.parallel.runner import Runner
from SRDSLib.statistics.design import VOLUME, column_name, find_column
from SRDSLib.statistics.study import Study
from SRDSLib.workflows.cases import Inputs, Source, find_sources
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.pipeline import Pipeline
from SRDSLib.workflows.results import Results

Covariates = str | Path | Mapping[str, Mapping[str, Any]]
StudyInput = Study | Results | Inputs

UNDECIDED = "Nothing decides its pose (its vertices may not match). Give it a landmark."
_OWN_COLUMNS = ("subject", "phase", "group", "side")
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


def cells_of(source: Source) -> dict[str, Any]:
    """A case's row of its cohort table, without its name and files."""
    own = {title: cell for title in _OWN_COLUMNS if (cell := getattr(source, title))}
    return own | dict(source.covariates)


def tidy_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, tuple[str, ...]]:
    """Columns of text from rows, which in Python may also hold numbers, None or NaN."""
    titles = dict.fromkeys(title for row in rows for title in row)
    text = {t: ["" if row.get(t) is None else str(row[t]) for row in rows] for t in titles}
    # A subject's name is no value: "NA" may be their initials.
    return {t: tuple(cells if t == "subject" else tidy_column(cells)) for t, cells in text.items()}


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


def joined_columns(
    names: Sequence[str], columns: Mapping[str, tuple[str, ...]], covariates: Covariates | None
) -> dict[str, tuple[str, ...]]:
    """The cases' columns, with those of a table that is joined by name and takes their place."""
    if covariates is None:
        return dict(columns)
    rows = read_covariates(covariates) if isinstance(covariates, str | Path) else covariates
    if names and not any(name in rows for name in names):
        raise SRDSError(
            Option("covariates"),
            f" names none of the cases, which have names such as {names[0]!r}. Use those names in "
            "its `case` column.",
        )
    titles = {title: column_key(title) for row in rows.values() for title in row}
    titles = {title: key if key in _OWN_COLUMNS else title for title, key in titles.items()}
    added = tidy_columns([{titles[t]: c for t, c in rows.get(name, {}).items()} for name in names])
    replaced = {title.casefold() for title in added}
    return {t: cells for t, cells in columns.items() if t.casefold() not in replaced} | added


def is_volume(name: str) -> bool:
    """Whether it is `volume` or `volume_LAYER`, which every study has."""
    return name.casefold().split("_")[0] == VOLUME


def chosen_columns(
    columns: Mapping[str, Sequence[str]], names: Names
) -> dict[str, tuple[str, ...]]:
    """The columns that were asked for, by their titles and any `:number` or `:groups`."""
    chosen = {}
    for asked in listed(names):
        title = find_column(columns, column_name(asked))
        chosen[title + asked.removeprefix(column_name(asked))] = tuple(columns[title])
    return chosen


def adjusting_columns(sources: Sequence[Source], adjust: Names) -> dict[str, tuple[str, ...]]:
    """What a model of these cases is adjusted for. `volume` has no cells unless they give it."""
    columns = tidy_columns([cells_of(source) for source in sources])
    if VOLUME not in map(column_key, columns):
        columns[VOLUME] = ("",) * len(sources)
    return chosen_columns(columns, adjust)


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
