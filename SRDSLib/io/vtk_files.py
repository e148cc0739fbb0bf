"""VTK's own formats. Its readers print their errors and carry on, so each is listened to."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkIOLegacy import vtkUnstructuredGridReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.limits import MAX_TRIANGLES
from SRDSLib.core.surface import Array
from SRDSLib.geometry.polydata import with_strips
from SRDSLib.io.files import damaged, first_bytes, library_name
from SRDSLib.io.mesh_formats import Polygons, numbers

_READERS = {
    b"UNSTRUCTURED_GRID": vtkUnstructuredGridReader,
    b"PolyData": vtkXMLPolyDataReader,
    b"UnstructuredGrid": vtkXMLUnstructuredGridReader,
}
_KIND = re.compile(rb"""(?:(?i:\nDATASET)\s+|<VTKFile[^>]*?\stype=["'])(\w+)""")
_COUNTS = re.compile(
    rb"""NumberOf(?:Points|Polys|Cells|Strips|Tuples)=["'] *(\d{1,30})"""
    rb"|\n(?:POINTS|POLYGONS|CELLS|TRIANGLE_STRIPS) +(\d{1,30})"
)


def is_vtk_image(path: Path) -> bool:
    """Whether a `.vtk` file holds voxels and not a mesh."""
    return _kind(path).upper() == b"STRUCTURED_POINTS"


def read_vtk(path: Path) -> tuple[Polygons, str]:
    """The polygons, and the text of the field array SPACE if there is one."""
    content, kind = path.read_bytes(), _kind(path)
    if kind.upper() == b"POLYDATA" and not content.lstrip().startswith(b"<"):
        return parse_legacy_vtk(content), ""
    if kind not in _READERS:
        raise SRDSError("it is not a VTK surface mesh, or is damaged. Export it again as a model.")
    if any(int(xml or legacy) > MAX_TRIANGLES + 1 for xml, legacy in _COUNTS.findall(content)):
        raise SRDSError(f"it has over {MAX_TRIANGLES:,} points or faces. Decimate it.")
    # What follows would crash VTK's reader.
    if kind == b"UNSTRUCTURED_GRID":
        parse_legacy_vtk(content)
    elif b"</VTKFile>" not in content[-1000:] or b"<Piece " not in content:
        raise damaged("its XML is incomplete")
    else:
        check_array_sizes(content)
    reader = _READERS[kind]()
    reader.SetFileName(library_name(path))
    with _complaints() as heard:
        reader.Update()
    if heard:
        raise damaged(heard[0])
    mesh = reader.GetOutput()
    if not mesh.GetNumberOfPoints():
        raise SRDSError("it has no points. Export it again.")
    tag = mesh.GetFieldData().GetAbstractArray("SPACE")
    space = tag.GetVariantValue(0).ToString() if tag and tag.GetNumberOfValues() else ""
    if mesh.IsA("vtkUnstructuredGrid"):
        mesh = _skin(mesh)
    cells = with_strips(_cells(mesh.GetPolys()), _cells(mesh.GetStrips()))
    return (vtk_to_numpy(mesh.GetPoints().GetData()), *cells), str(space)


@contextmanager
def _complaints() -> Iterator[list[str]]:
    """Keep VTK quiet; afterwards the list holds what it would have printed."""
    heard: list[str] = []
    window, usual = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    verbosity, displayed = vtkLogger.GetCurrentVerbosityCutoff(), window.GetGlobalWarningDisplay()
    vtkOutputWindow.SetInstance(window)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    window.SetGlobalWarningDisplay(1)
    try:
        yield heard
    finally:
        window.SetGlobalWarningDisplay(displayed)
        vtkLogger.SetStderrVerbosity(verbosity)
        vtkOutputWindow.SetInstance(usual)
    output = window.GetOutput()
    text = output if isinstance(output, str) else output.decode(errors="replace")
    heard += [line.split("): ")[-1] for line in text.splitlines() if line and ", line " not in line]


def _kind(path: Path) -> bytes:
    found = _KIND.search(first_bytes(path, 2048))
    return found[1] if found else b""


def _cells(cells: Any) -> tuple[Array, Array]:
    arrays = (cells.GetOffsetsArray(), cells.GetConnectivityArray())
    return sizes_from_offsets(*map(vtk_to_numpy, arrays))


def _skin(grid: Any) -> Any:
    from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter  # seldom needed, slow to load

    _, corners = _cells(grid.GetCells()) if grid.GetCells() else (None, np.empty(0))
    if not corners.size or corners.min() < 0 or corners.max() >= grid.GetNumberOfPoints():
        raise damaged("it has no cells, or one uses a point that is not there")
    skin = vtkGeometryFilter()
    skin.SetInputData(grid)
    skin.MergingOff()
    skin.Update()
    return skin.GetOutput()


_APPENDED = re.compile(rb"""<AppendedData\s[^<>]{0,99}?encoding=["'](\w+)["'][^<>]*>\s*_""")
_OFFSET = re.compile(rb"""\soffset=["'] *(\d{1,30})""")
_INLINE = re.compile(rb"""\sformat=["']binary["'][^<>]{0,1000}>\s*(?=[A-Za-z0-9+/]{12})""")
_MISPLACED = "an array is out of its place"


def check_array_sizes(content: bytes) -> None:
    """Refuse a file in which an array claims more than there is room for."""
    opening, appended = content[:2048], _APPENDED.search(content)
    width = 8 if re.search(rb"header_type=.UInt64", opening) else 4
    order: Literal["big", "little"] = "big" if b"BigEndian" in opening else "little"
    unit = width if re.search(rb"compressor=.vtk", opening) else 1  # it counts blocks, or bytes
    xml = content[: appended.start()] if appended else content
    arrays = [(found.end(), False) for found in _INLINE.finditer(xml)]
    if appended:
        arrays += [(appended.end() + int(at), appended[1] == b"raw") for at in _OFFSET.findall(xml)]
    elif re.search(rb"format=.appended", xml):
        raise damaged("its appended data is missing")
    end = content.rfind(b"</AppendedData>") if appended else len(content)
    for start, raw in arrays:
        header = content[start : start + 12]
        try:
            size = int.from_bytes((header if raw else base64.b64decode(header))[:width], order)
        except ValueError:
            raise damaged(_MISPLACED) from None
        if start + width + size * unit > end:
            raise damaged(_MISPLACED)


_TYPES = {
    **{b"float": ">f4", b"double": ">f8", b"short": ">i2", b"int": ">i4", b"long": ">i8"},
    **{b"vtkidtype": ">i4", b"vtktypeint32": ">i4", b"vtktypeint64": ">i8"},
}
_POINTS = re.compile(rb"\nPOINTS[ \t]+(\d{1,12})[ \t]+(\w+)[ \t]*\r?\n?", re.IGNORECASE)
_CELLS = re.compile(
    rb"(POLYGONS|TRIANGLE_STRIPS|CELLS)[ \t]+(\d{1,12})[ \t]+(\d{1,12})[ \t]*\r?\n?", re.IGNORECASE
)
_ARRAY = re.compile(rb"\s*(?:OFFSETS|CONNECTIVITY)[ \t]+(\w+)[ \t]*\r?\n", re.IGNORECASE)


def parse_legacy_vtk(content: bytes) -> Polygons:
    """The points and cells, with strips as triangles. Data on the points are passed over."""
    cursor = _Cursor(content)
    start = _POINTS.search(content)
    if start is None:
        raise damaged("it has no POINTS")
    points = cursor.take(start.end(), 3 * int(start[1]), start[2]).reshape(-1, 3)
    polygons = strips = (np.empty(0, dtype=np.int64),) * 2
    while section := _CELLS.search(content, cursor.place):
        cells = _legacy_cells(cursor, section)
        polygons, strips = (polygons, cells) if b"_" in section[1] else (cells, strips)
    return points, *with_strips(polygons, strips)


def sizes_from_offsets(offsets: Array, corners: Array) -> tuple[Array, Array]:
    """Each cell's number of corners, and the corners, from where each cell starts."""
    sizes = np.diff(offsets.astype(np.int64))
    if np.any(sizes < 0) or np.any(sizes > len(corners)) or sizes.sum() != len(corners):
        raise damaged("its faces do not add up")
    return sizes, corners.astype(np.int64)


class _Cursor:
    def __init__(self, content: bytes) -> None:
        self.content, self.place = content, 0
        self._binary = re.search(rb"^BINARY\s+DATASET", content[:2048], re.MULTILINE | re.I)

    def take(self, start: int, count: int, kind: bytes) -> Array:
        """The `count` numbers at `start`."""
        if kind.lower() not in _TYPES:
            raise damaged(f"it has numbers of the type {kind[:20].decode()}")
        stored = np.dtype(_TYPES[kind.lower()])
        if self._binary:
            self.place = start + count * stored.itemsize
            if self.place > len(self.content):
                raise damaged("it ends before its last number")
            return np.frombuffer(self.content, stored, count, start)
        words = self.content[start:].split(maxsplit=count)
        if len(words) < count:
            raise damaged("it ends before its last number")
        rest = words.pop() if len(words) > count else b""
        if rest[:1].isdigit() or rest.startswith(b"-"):
            raise damaged("it has more numbers than its counts say")
        self.place = len(self.content) - len(rest)
        return numbers(words, float if stored.kind == "f" else int)

    def take_array(self, start: int, count: int) -> Array:
        """One of the two arrays that hold the cells since version 5."""
        title = _ARRAY.match(self.content, start)
        if title is None or b"int" not in title[1]:
            raise damaged("its faces lack their corners")
        return self.take(title.end(), count, title[1])


def _legacy_cells(cursor: _Cursor, section: re.Match[bytes]) -> tuple[Array, Array]:
    count, length = int(section[2]), int(section[3])
    if _ARRAY.match(cursor.content, section.end()):
        offsets = cursor.take_array(section.end(), count)
        return sizes_from_offsets(offsets, cursor.take_array(cursor.place, length))
    # Before version 5, each cell is its number of corners and then the corners.
    values = cursor.take(section.end(), length, b"int").astype(np.int64)
    if length == 4 * count and np.all(values[::4] == 3):
        starts = np.arange(count + 1) * 4
    else:
        listed, places = values.tolist(), [0]
        while places[-1] < length and listed[places[-1]] >= 0:
            places.append(min(places[-1] + listed[places[-1]] + 1, length + 1))
        starts = np.array(places)
    if len(starts) != count + 1 or starts[-1] != length:
        raise damaged("its faces do not add up")
    return values[starts[:-1]], np.delete(values, starts[:-1])
