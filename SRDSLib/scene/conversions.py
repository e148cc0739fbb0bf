"""Between a scene's VTK objects, in RAS, and the library's arrays, in LPS."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkFiltersCore import vtkTriangleFilter
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface, swap_ras_lps
from SRDSLib.geometry.polydata import from_polydata, to_polydata


def matrix_from(getter: Any) -> Array:
    """The 4 x 4 array of a VTK method that fills in a matrix."""
    matrix = vtkMatrix4x4()
    getter(matrix)
    return np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(4)])


def swapped_transform(matrix: Array) -> Array:
    """A 4 x 4 motion of the RAS world as one of the LPS world, or the other way."""
    return swap_ras_lps(swap_ras_lps(matrix).T).T


def vtk_matrix(array: Array) -> Any:
    matrix = vtkMatrix4x4()
    matrix.DeepCopy(array.ravel().tolist())
    return matrix


def ras_polydata(surface: Surface, point_arrays: dict[str, Array] | None = None) -> Any:
    """A surface as a scene holds it."""
    return to_polydata(Surface(swap_ras_lps(surface.points), surface.faces), point_arrays)


def from_corner(ijk_to_ras: Array, extent: Sequence[int]) -> Array:
    """From an array's indices to LPS, for a VTK image whose own need not start at 0."""
    shift = np.eye(4)
    shift[:3, 3] = extent[::2]
    return swap_ras_lps(ijk_to_ras @ shift)


def read_mesh(mesh: Any) -> Surface:
    if mesh is not None and not isinstance(mesh, vtkPolyData):
        skin = vtkGeometryFilter()
        skin.SetInputData(mesh)
        skin.Update()
        mesh = skin.GetOutput()
    if mesh is None or not mesh.GetNumberOfPolys() + mesh.GetNumberOfStrips():
        raise SRDSError("it has no surface. Give a model with triangles, or a segmentation.")
    triangles = vtkTriangleFilter()
    triangles.SetInputData(mesh)
    triangles.Update()
    surface = from_polydata(triangles.GetOutput())
    return Surface(swap_ras_lps(surface.points), surface.faces)
