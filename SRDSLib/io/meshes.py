"""Mesh files, read into LPS and written with Slicer's tag that says so."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.limits import MAX_MESH_BYTES
from SRDSLib.core.surface import Array, Surface, swap_ras_lps
from SRDSLib.geometry.polydata import to_polydata, triangulate
from SRDSLib.geometry.repair import check_corners, check_points
from SRDSLib.io.files import MESH_SUFFIXES, check_size, first_bytes, read_text, reading, suffix_of
from SRDSLib.io.mesh_formats import (
    format_obj,
    format_ply,
    format_stl,
    parse_obj,
    parse_ply,
    parse_stl,
)
from SRDSLib.io.vtk_files import read_vtk

TITLE = "SRDS output. SPACE=LPS"
WRITTEN_SUFFIXES = (".vtp", ".vtk", ".stl", ".ply", ".obj")


def read_mesh(path: str | Path, *, untagged: str = "LPS") -> Surface:
    """The file's triangles in LPS, not yet mended. A file of points alone has no faces.

    `untagged` is the space of a file that does not name its own.
    """
    path, space = Path(path), ""
    with reading(path), np.errstate(invalid="ignore"):
        check_size(path, MAX_MESH_BYTES)
        suffix = suffix_of(path)
        if suffix == ".stl":
            points, sizes, corners = parse_stl(path.read_bytes())
        elif suffix == ".ply":
            points, sizes, corners = parse_ply(path.read_bytes())
        elif suffix == ".obj":
            points, sizes, corners = parse_obj(read_text(path, MAX_MESH_BYTES))
        elif suffix in MESH_SUFFIXES:
            (points, sizes, corners), space = read_vtk(path)
        else:
            raise SRDSError(f"it is not a mesh file. Give one of {', '.join(MESH_SUFFIXES)}.")
        if not len(points):
            raise SRDSError("it has no points. Export it again.")
        points = points.astype(np.float64)
        check_points(points)
        check_corners(corners, len(points))
        faces = triangulate(points, sizes, corners)
        tag = re.search(rb"SPACE=(RAS|LPS)", first_bytes(path, 2048))
    space = tag[1].decode() if tag else space if space in ("RAS", "LPS") else untagged
    return Surface(points_in_lps(points, space), faces)


def points_in_lps(points: Array, space: str) -> Array:
    """Points (n, 3) that were given in "LPS" or "RAS"."""
    return swap_ras_lps(points) if space.upper() == "RAS" else points


def write_mesh(
    path: str | Path, surface: Surface, point_arrays: Mapping[str, Array] | None = None
) -> None:
    """Write in the format of the path's extension. Only VTP and VTK keep `point_arrays`."""
    path, suffix = Path(path), suffix_of(path)
    formats = {".stl": format_stl, ".ply": format_ply, ".obj": format_obj}
    if suffix in formats:
        path.write_bytes(formats[suffix](surface, TITLE))
    elif suffix in WRITTEN_SUFFIXES:
        _write_polydata(path, to_polydata(surface, point_arrays))
    else:
        raise SRDSError(f"{path}: a mesh's name must end in one of {', '.join(WRITTEN_SUFFIXES)}.")


def _write_polydata(path: Path, polydata: Any) -> None:
    if suffix_of(path) == ".vtp":
        tag = vtkStringArray()
        tag.SetName("SPACE")
        tag.InsertNextValue("LPS")
        polydata.GetFieldData().AddArray(tag)
        writer = vtkXMLPolyDataWriter()
        writer.SetCompressorTypeToNone()
        writer.EncodeAppendedDataOff()
    else:
        writer = vtkPolyDataWriter()
        writer.SetHeader(TITLE)
        writer.SetFileTypeToBinary()
        writer.SetFileVersion(42)  # the newest that older tools in this field read
    writer.SetInputData(polydata)
    writer.WriteToOutputStringOn()
    writer.Write()
    # Python writes the file, because VTK only prints that a disk is full.
    content = writer.GetOutputString() if suffix_of(path) == ".vtp" else writer.GetOutputStdString()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
