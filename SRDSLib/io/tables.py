"""Tables as spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from SRDSLib.core.errors import SRDSError
from SRDSLib.io.files import CASE_SUFFIXES, case_name, read_text, reading, safe_name, suffix_of

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # rows of titles and comments that may come first

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_ALIASES = {"caseid": "case", "casename": "case", "subjectid": "subject"}


@dataclass(frozen=True)
class Table:
    """A header as it was written, and each row below it with its line number."""

    header: tuple[str, ...]
    rows: tuple[tuple[int, tuple[str, ...]], ...]

    def find(self, name: str) -> int | None:
        """The place of a column, whatever its letter case, spacing or unit."""
        places = [place for place, title in enumerate(self.header) if column_key(title) == name]
        if len(places) > 1:
            raise SRDSError(f"it has {len(places)} columns named {name}. Rename all but one.")
        return places[0] if places else None

    def column(self, name: str) -> list[str]:
        """A column's cells, all empty if there is no such column."""
        place = self.find(name)
        return ["" if place is None else cells[place] for _, cells in self.rows]


def column_key(title: str) -> str:
    """A title without letter case, punctuation, or a unit as in `X (mm)` or `x_mm`."""
    key = re.sub(r"[(\[].*|[ _/]mm$|[\W_]", "", title[:200].casefold())
    return _ALIASES.get(key, key)


def find_table(text: str, *wanted: Sequence[str]) -> Table | None:
    """The table under the first row that has all the columns of one `wanted` set."""
    for delimiter in DELIMITERS:
        rows = split_rows(text, delimiter)
        try:
            for _, (_, header) in zip(range(HEADER_WITHIN), rows, strict=False):
                keys = {column_key(title) for title in header}
                if sum(map(bool, header)) > 1 and any(keys.issuperset(names) for names in wanted):
                    break
            else:
                continue
        except SRDSError:
            continue  # quotes make no sense under the wrong delimiter
        body = [row for row in rows if row[1] != header and not row[1][0].startswith("# ")]
        return Table(header, tuple((line, _fitted(line, cells, header)) for line, cells in body))
    return None


def split_rows(text: str, delimiter: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each row that holds anything, with its line number."""
    # Spaces after a closing quote are all that the strict reader refuses needlessly.
    tidy = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(tidy), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            cells = tuple(re.sub(f"^'(?={_FORMULA})", "", cell.strip()) for cell in row)
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise SRDSError(
            f"line {reader.line_num} is not CSV ({error}). Check its quotation marks."
        ) from None


def read_groups(path: str | Path) -> dict[str, str]:
    """Each case's group, from the columns `case` and `group`. A case with none is left out."""
    with reading(Path(path)):
        table = find_table(read_text(Path(path)), ("case", "group"))
        if table is None:
            raise SRDSError("it needs a header row with the columns case and group.")
        groups: dict[str, str] = {}
        for case, group in zip(
            table.column("case"), one_spelling(table.column("group")), strict=True
        ):
            if not case or not group:
                continue
            name = safe_name(case_name(case) if suffix_of(case) in CASE_SUFFIXES else case)
            if groups.setdefault(name, group) != group:
                raise SRDSError(f"{case} is in both {groups[name]} and {group}. Give it one group.")
        if not groups:
            raise SRDSError("no row has both a case and a group. Fill them in.")
        return groups


def one_spelling(cells: Sequence[str]) -> list[str]:
    """One spelling for cells that differ only as `Control.` and `control` do."""
    keys = [unicodedata.normalize("NFKC", cell).casefold().rstrip(".") for cell in cells]
    spellings = dict(sorted(zip(keys, cells, strict=True), key=lambda pair: (-len(pair[1]), pair)))
    return [spellings[key] for key in keys]


def write_table(
    path: str | Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]
) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    with Path(path).open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_as_text(column) for column in columns)
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(value: Any) -> Any:
    if not isinstance(value, str) or re.fullmatch(r"-\d+(\.\d+)?(e[-+]?\d+)?", value):
        return value
    return "'" * bool(re.match(_FORMULA, value)) + value.replace("\r", "\n")


def _fitted(line: int, cells: tuple[str, ...], header: tuple[str, ...]) -> tuple[str, ...]:
    if any(cells[len(header) :]):
        raise SRDSError(
            f"line {line} has more cells than the header. Put quotation marks around a cell "
            "that holds the separator, such as a number with a decimal comma."
        )
    return (cells + ("",) * len(header))[: len(header)]
