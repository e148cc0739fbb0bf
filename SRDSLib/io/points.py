"""Points from Slicer's markups, tables, ShapeWorks' particles and partial meshes."""

import json
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array
from SRDSLib.geometry.repair import check_points
from SRDSLib.io.files import CASE_SUFFIXES, MESH_SUFFIXES, damaged, read_text, reading, suffix_of
from SRDSLib.io.meshes import points_in_lps, read_mesh
from SRDSLib.io.tables import Table, find_table, split_rows

_MM_PER_MARKUP_UNIT = {"mm": 1.0, "um": 0.001}


def read_points(path: str | Path, *, untagged: str = "LPS") -> Array:
    """(n, 3) points in LPS mm. `untagged` is the space of a mesh that does not name its own."""
    path = Path(path)
    if suffix_of(path) in MESH_SUFFIXES:
        return read_mesh(path, untagged=untagged).points
    with reading(path):
        if suffix_of(path) in CASE_SUFFIXES:
            raise SRDSError(
                "it is an image, not points. Give markups, a table or a mesh; for a whole "
                "segmentation, use `srds evaluate`."
            )
        parse = {".json": _markups_points, ".fcsv": fcsv_points}.get(suffix_of(path), table_points)
        points = parse(read_text(path))
        if not len(points):
            raise SRDSError("it has no points. Place some, and save it again.")
        check_points(points)
    return points


def write_particles(path: str | Path, points: Array) -> None:
    """Write ShapeWorks' `x y z` lines, in LPS."""
    np.savetxt(path, points, fmt="%.10g")


def _markups_points(text: str) -> Array:
    try:
        lists = [_control_points(markup) for markup in json.loads(text)["markups"]]
    except json.JSONDecodeError as error:
        raise damaged(f"line {error.lineno}: {error.msg}") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise SRDSError(
            "it is not a Slicer markups file with three numbers for each point. Save the points "
            "from Slicer as .mrk.json."
        ) from None
    return np.concatenate([np.empty((0, 3)), *lists])


def _is_placed(point: dict[str, Any]) -> bool:
    """A point that was skipped or never placed is saved too, with a position that means nothing."""
    status = point.get("positionStatus", "defined")
    if status not in ("defined", "undefined", "preview", "missing"):
        raise damaged(f"a point's positionStatus is {status!r}")
    return bool(status == "defined")


def _control_points(markup: dict[str, Any]) -> Array:
    points = markup.get("controlPoints", [])
    placed = [p["position"] for p in points if _is_placed(p)]
    space, unit = markup.get("coordinateSystem", "LPS"), markup.get("coordinateUnits", "mm")
    unit = unit[0] if isinstance(unit, list) else unit
    if space.upper() not in ("LPS", "RAS") or unit not in _MM_PER_MARKUP_UNIT:
        raise SRDSError(f"its coordinates are {space} in {unit}. Save them as LPS or RAS, in mm.")
    positions = np.array(placed, dtype=float).reshape(len(placed), 3)
    return points_in_lps(positions * _MM_PER_MARKUP_UNIT[unit], space)


Rows = Sequence[tuple[int, Sequence[str]]]

# Slicer's own tables of control points have the columns l,p,s or r,a,s.
_COLUMNS = {"xyz": "LPS", "lps": "LPS", "ras": "RAS"}
_MM_PER_UNIT = {
    "": 1.0,
    "-": 1.0,
    "mm": 1.0,
    "cm": 10.0,
    "m": 1000.0,
    "um": 0.001,
    "µm": 0.001,
    "in": 25.4,
}
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_FCSV_STATUS = 14  # the column that is 0 or 3 for a point never placed or skipped
_FCSV_SPACES = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS"}


def table_points(text: str) -> Array:
    """(n, 3) LPS points from a table with the columns x, y and z, or from bare rows of three."""
    table = find_table(text, *map(tuple, _COLUMNS))
    if table is None:
        return _numbers(_bare_rows(text))
    return _placed_points(table)


def fcsv_points(text: str) -> Array:
    """(n, 3) LPS points from Slicer's `.fcsv`, which is RAS unless it says otherwise."""
    named = re.search(r"^\W*CoordinateSystem *= *(\w+)", text, re.MULTILINE | re.IGNORECASE)
    space = _FCSV_SPACES.get(named[1].upper() if named else "RAS")
    if space is None:
        raise SRDSError("its coordinates are neither LPS nor RAS. Save it again from Slicer.")
    # Every version has x, y and z after one column. Newer ones add two that the header lacks.
    rows = [row for row in split_rows(text, ",") if not row[1][0].startswith("#")]
    placed = [row for row in rows if row[1][_FCSV_STATUS:][:1] not in (("0",), ("3",))]
    return points_in_lps(_numbers([(n, (*cells, "", "", "")[1:4]) for n, cells in placed]), space)


def _placed_points(table: Table) -> Array:
    axes = next(axes for axes in _COLUMNS if all(table.find(axis) is not None for axis in axes))
    columns = [table.column(axis) for axis in axes]
    rows = [
        (line, cells)
        for (line, _), defined, *cells in zip(
            table.rows, table.column("defined"), *columns, strict=True
        )
        if any(cells) and defined != "0"
    ]
    titles = [table.header[table.find(axis) or 0] for axis in axes]
    units = [re.sub(r"^.|\W|_", "", title.lstrip("# ")).lower() for title in titles]
    if rows and all(cell.strip("([])") in _MM_PER_UNIT for cell in rows[0][1]):
        units = [cell.strip("([])") for cell in rows.pop(0)[1]]
    if unknown := set(units) - set(_MM_PER_UNIT):
        raise SRDSError(f"its coordinates are marked {min(unknown)!r}. Give them in mm, as x,y,z.")
    scales = [_MM_PER_UNIT[unit] for unit in units]
    return points_in_lps(_numbers(rows) * scales, _COLUMNS[axes])


def _bare_rows(text: str) -> Rows:
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    if lines and lines[0][1].lower().split() == ["x", "y", "z"]:
        del lines[0]
    for separator in (";", ",", None):
        rows = [
            (number, [cell.strip() for cell in line.split(separator)]) for number, line in lines
        ]
        if all(len(cells) == 3 for _, cells in rows):
            return rows
    raise SRDSError(
        "it needs a header row with the columns x, y and z, or just three numbers on every line."
    )


def _numbers(rows: Rows) -> Array:
    texts = [_plain(line, cell) for line, cells in rows for cell in cells]
    # 1,234 is a thousand or is one, and only the other numbers can say which.
    if any("," in text for text in texts) and any("." in text for text in texts):
        raise SRDSError("its numbers have both commas and points. Use one, for decimals only.")
    return np.array([float(text.replace(",", ".")) for text in texts]).reshape(-1, 3)


def _plain(line: int, cell: str) -> str:
    """A number without its thousands separators, where it has decimals to tell them from."""
    text = unicodedata.normalize("NFKC", cell[:100]).replace("\N{MINUS SIGN}", "-")
    if grouped := re.fullmatch(r"[-+]?\d{1,3}([ ',.])\d{3}(?!\1)[.,]\d+", text):
        text = text.replace(grouped[1], "")
    if len(cell) > 100 or not _NUMBER.fullmatch(text):
        raise SRDSError(
            f"line {line} has {repr(cell[:40]) if cell else 'nothing'} where a coordinate should "
            "be. Write a plain number in mm, or remove the row."
        )
    return text
