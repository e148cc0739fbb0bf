"""A copy of an organ that is a sphere in topology, whatever handles the organ has."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface
from SRDSLib.correspondence.sphere_map import is_sphere
from SRDSLib.geometry.polydata import from_polydata
from SRDSLib.geometry.voxelise import voxelise_at

_MARGIN = 6
_MOST_VOXELS = 1_000_000
_LOST = 0.02  # the share of the organ's surface that the copy may leave out


def envelope(surface: Surface, samples: Array, voxel: float) -> Surface:
    """The closest such copy on voxels of this size. `samples` (n, 3) cover the surface evenly."""
    voxel = max(voxel, float(np.cbrt(np.ptp(samples, axis=0).prod() / _MOST_VOXELS)))
    for values, voxel_to_world, near in _fields(surface, samples, voxel):
        copy = _contour(values)
        if copy is not None and is_sphere(copy):
            copy = copy.transformed(voxel_to_world)
            distances = cKDTree(copy.points).query(samples, distance_upper_bound=near)[0]
            if np.mean(distances > near) <= _LOST:
                return copy if copy.volume() > 0 else Surface(copy.points, copy.faces[:, ::-1])
    raise SRDSError("The surface is too tangled to map to a sphere. Check that it is one organ.")


def _fields(surface: Surface, samples: Array, voxel: float) -> Iterator[tuple[Array, Array, float]]:
    """Ever rougher images that are positive inside, and how near the organ each should stay."""
    mask = voxelise_at([surface], voxel, _MARGIN)[0]
    for blur in (0.8, 1.4, 2.2):
        blurred = ndimage.gaussian_filter(mask.voxels.astype(np.float32), blur)
        # A high level cuts thin handles, and a low one fills narrow tunnels.
        for level in (0.5, 0.62, 0.38, 0.74, 0.26):
            yield blurred - level, mask.voxel_to_world, 4 * voxel
    # Blurring opens holes in a thin wall; growing it closes them, and ends in a ball.
    for growth in voxel * 1.4 ** np.arange(1, 14):
        step = max(voxel, growth / 3)
        mask = voxelise_at([surface], step, _MARGIN)[0]
        cells = np.rint((samples - mask.voxel_to_world[:3, 3]) / step).astype(np.int64)
        solid = mask.voxels.copy()
        solid[tuple(cells.T[::-1])] = True
        distances = ndimage.gaussian_filter(ndimage.distance_transform_edt(~solid, step), 0.8)
        yield growth - distances, mask.voxel_to_world, np.inf


def _contour(values: Array) -> Surface | None:
    """The zero level around the largest piece, with its cavities filled."""
    pieces, count = ndimage.label(values > 0)
    if not count:
        return None
    inside = ndimage.binary_fill_holes(pieces == np.bincount(pieces.ravel())[1:].argmax() + 1)
    values = np.where(inside, 1, -1) * (np.abs(values) + 1e-3 * values.max())
    image = vtkImageData()
    image.SetDimensions(*values.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(values.ravel(), deep=True))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, 0)
    contour.ComputeNormalsOff()
    contour.Update()
    return from_polydata(contour.GetOutput())
