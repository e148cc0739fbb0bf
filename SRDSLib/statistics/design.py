"""From a cohort table's columns to the design of a linear model, or to the reason why not."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.surface import Array
from SRDSLib.statistics.linear_model import Design

LEVEL = 0.05  # of significance
VOLUME = "volume"  # a column that every study has
AS_NUMBER, AS_GROUPS = ":number", ":groups"
_SURELY_ENOUGH = 40  # rows, for a p-value to be able to reach that
_WIDEST_CODES = 9  # whole numbers that span more than this are a quantity, as ages are

Columns = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Variable:
    """A column that names groups, whose `levels` are in sorted order, or else a quantity."""

    name: str
    levels: tuple[str, ...] = ()

    def level_of(self, cell: str) -> str:
        """The level that a cell names, however it is spelt; empty if it is none of them."""
        return next((level for level in self.levels if _key(level) == _key(cell)), "")

    def matrix(self, cells: Sequence[str]) -> Array:
        """(n, columns): the quantity, or a 0 or 1 for each level after the first."""
        for cell in cells:
            if not (self.level_of(cell) if self.levels else _is_number(cell)):
                wanted = f"one of {', '.join(self.levels)}" if self.levels else "a number"
                raise SRDSError(f"{self.name} is {cell!r}, and must be {wanted}.")
        if not self.levels:
            return np.array(cells, float).reshape(-1, 1)
        return np.eye(len(self.levels))[[self.levels.index(self.level_of(c)) for c in cells], 1:]

    def reading(self) -> str:
        """How the column was read, and how to have it read the other way."""
        if not self.levels:
            return f"{self.name} was read as a quantity."
        coded = len(self.levels) > 2 and all(map(_is_number, self.levels))
        other = f" For a trend, write {self.name}{AS_NUMBER}." * coded
        return f"{self.name} was read as the groups {', '.join(self.levels)}.{other}"


def column_name(asked: str) -> str:
    """A column as it was asked for, without its `:number` or `:groups`."""
    return asked.removesuffix(AS_NUMBER).removesuffix(AS_GROUPS)


def find_column(columns: Columns, name: str) -> str:
    """The title of the column with this name, whatever its letter case, spacing or unit."""
    for spelling in (str, str.casefold, _without_unit):
        found = [title for title in columns if spelling(title) == spelling(name)]
        if len(found) == 1:
            return found[0]
    had = f"They have {', '.join(columns)}." if columns else "Give them in a cohort table."
    raise SRDSError(f"The cases have no column {name!r}. {had}")


def read_variable(asked: str, cells: Sequence[str]) -> Variable:
    """Words are groups. So are two values, and a few whole numbers that repeat, such as 1 to 4.

    A column that is `asked` for as NAME:number or NAME:groups is read that way.
    """
    title = column_name(asked)
    filled = [cell for cell in cells if cell]
    words = [cell for cell in filled if not _is_number(cell)]
    numbers = {float(cell) for cell in filled if _is_number(cell)}
    spellings = {_key(cell): cell for cell in sorted(filled, key=lambda c: (-len(c), c))}
    groups = Variable(title, tuple(spellings[key] for key in sorted(spellings)))
    if len(groups.levels) < 2:
        had = f"is {filled[0]!r} in every case" if filled else "is empty in every case"
        raise SRDSError(f"{title} {had} that can be used, so it is constant. Leave it out.")
    if asked.endswith(AS_GROUPS) or (
        title.casefold() in ("group", "subject") and AS_NUMBER not in asked
    ):
        return groups
    mostly_numbers = len(numbers) > max(len(set(words)), 2)
    if words and (asked.endswith(AS_NUMBER) or mostly_numbers):
        raise SRDSError(
            f"{title} holds {words[0]!r} among its numbers. Write a plain number there, or leave "
            f"the cell empty. If these are groups, write {title}{AS_GROUPS}."
        )
    if words:
        return groups
    coded = (
        all(number.is_integer() for number in numbers)
        and max(numbers) - min(numbers) <= _WIDEST_CODES
        and 2 * len(numbers) <= len(filled)
    )
    grouped = (coded or len(numbers) == 2) and not asked.endswith(AS_NUMBER)
    return groups if grouped else Variable(title)


@dataclass(frozen=True, eq=False)
class Term:
    """One variable's test: its `design`, and the `cases` that the design's rows come from.

    `within` says that it varies within subjects, so that each is their own control. Otherwise a
    subject's cases are averaged, and subjects are exchanged whole. `subjects` numbers the cases'
    subjects from 0, in rising order.
    """

    variable: Variable
    design: Design
    cases: Array
    subjects: Array
    within: bool

    def rows(self, values: Array) -> Array:
        """The design's rows, from `values` (all cases, m)."""
        return _rows(values[self.cases], self.subjects, self.within)


def make_term(
    tested: Variable, others: Sequence[Variable], cells: Columns, subjects: Array
) -> Term:
    """The test of one variable, adjusted for the others. Every cell must be filled."""
    matrices = {v.name: v.matrix(cells[v.name]) for v in (tested, *others)}
    firsts = np.unique(subjects, return_index=True)[1]
    subjects = np.unique(subjects, return_inverse=True)[1]
    changed = (matrices[tested.name] != matrices[tested.name][firsts][subjects]).any(axis=1)
    within = 2 * len(set(subjects[changed])) >= len(firsts)
    cases = np.argsort(subjects, stable=True)
    if within:  # a subject with one case has nothing to be compared with
        cases = cases[np.bincount(subjects)[subjects[cases]] > 1]
    subjects = np.unique(subjects[cases], return_inverse=True)[1]
    rows = [_rows(matrix[cases], subjects, within) for matrix in matrices.values()]
    blocks = subjects if within else np.zeros(len(rows[0]), int)
    design = Design(rows[0], np.hstack([rows[0][:, :0], *rows[1:]]), blocks)
    return Term(tested, design, cases, subjects, within)


def check_term(term: Term, others: Sequence[Variable], cells: Columns) -> None:
    """Refuse a test that could find nothing, and name the cause."""
    name, design, count = term.variable.name, term.design, term.subjects[-1] + 1
    levels = np.array([term.variable.level_of(cells[name][case]) for case in term.cases])
    for level in term.variable.levels:
        if len(set(term.subjects[levels == level])) < 2:
            raise SRDSError(
                f"The group {level!r} of {name} has only one subject that can be used (copies of "
                "a case count once). Add cases, join it to another group, or empty its cells."
            )
    if design.freedom < 1:
        raise SRDSError(
            f"{count} subjects are too few to test {name} beside {len(others)} other columns. "
            "Add cases, or name fewer in ",
            Option("adjust"),
            ".",
        )
    if _is_explained(design):
        causes = [v.name for v in others if _is_explained(_beside(term, v, cells))]
        cause = " and ".join(causes or [v.name for v in others])
        if _is_explained(replace(design, nuisance=design.nuisance[:, :0])):
            cause = "the subject"
        raise SRDSError(
            f"{name} is collinear with {cause}: one follows from the other, so their effects "
            "cannot be told apart. Leave one out."
        )
    if len(design.blocks) < _SURELY_ENOUGH and (smallest := design.smallest_p(20_000)) >= LEVEL:
        raise SRDSError(
            f"{count} subjects are too few: however much they differ in {name}, p cannot fall "
            f"under about {smallest:.2f}, so it cannot reach {LEVEL}. It takes 4 in each "
            "of two groups, or 6 pairs."
        )


def _beside(term: Term, other: Variable, cells: Columns) -> Design:
    nuisance = term.rows(other.matrix(cells[other.name]))
    return Design(term.design.tested, nuisance, term.design.blocks)


def _is_explained(design: Design) -> bool:
    """Whether some mix of the tested columns is, to rounding, a mix of the nuisance."""
    spreads = np.linalg.norm(design.centred(design.tested), axis=0)
    left = design.adjusted(design.tested) / np.maximum(spreads, 1e-30)
    return bool(np.linalg.svd(left, compute_uv=False).min() < 1e-4)


def _rows(values: Array, subjects: Array, within: bool) -> Array:
    counts = np.bincount(subjects)
    if within or counts.max() == 1:
        return values
    return np.asarray(np.add.reduceat(values, np.cumsum(counts) - counts) / counts[:, None])


def _is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell)) and "_" not in cell
    except ValueError:
        return False


def _key(cell: str) -> tuple[float, str]:
    """Numbers sort by value, and then words by the alphabet."""
    return (float(cell), "") if _is_number(cell) else (math.inf, normalize("NFKC", cell).casefold())


def _without_unit(title: str) -> str:
    return re.sub(r"[(\[].*|[\W_]", "", title.casefold())
