"""A cohort table's other columns: gathering them from cases, and finding those asked for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.question import Names, listed
from SRDSLib.io.tables import column_key, read_covariates, tidy_column
from SRDSLib.statistics.design import VOLUME, column_name, find_column
from SRDSLib.workflows.cases import Source, columns_of

Covariates = str | Path | Mapping[str, Mapping[str, Any]]
_OWN_COLUMNS = ("subject", "phase", "group", "side")


def source_columns(sources: Sequence[Source]) -> dict[str, tuple[str, ...]]:
    """Each column's cells, in the order of the cases."""
    return _tidy([columns_of(source) for source in sources])


def _tidy(rows: Sequence[Mapping[str, Any]]) -> dict[str, tuple[str, ...]]:
    """Columns of text from rows, which in Python may also hold numbers, None or NaN."""
    titles = dict.fromkeys(title for row in rows for title in row)
    text = {t: ["" if row.get(t) is None else str(row[t]) for row in rows] for t in titles}
    # A subject's name is no value: "NA" may be their initials.
    return {t: tuple(cells if t == "subject" else tidy_column(cells)) for t, cells in text.items()}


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
    added = _tidy([{titles[t]: c for t, c in rows.get(name, {}).items()} for name in names])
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
    columns = source_columns(sources)
    if VOLUME not in map(column_key, columns):
        columns[VOLUME] = ("",) * len(sources)
    return chosen_columns(columns, adjust)


def column_groups(sources: Sequence[Source], column: str) -> dict[str, str]:
    """Each case's group by its name, from one of its columns; "" if it has none."""
    (cells,) = chosen_columns(source_columns(sources), [column]).values()
    return {source.name: cell for source, cell in zip(sources, cells, strict=True)}
