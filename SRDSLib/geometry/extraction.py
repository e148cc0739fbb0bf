"""The surface of a mask, as Slicer's default closed surface gives it."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkWindowedSincPolyDataFilter
from vtkmodules.vtkFiltersGeneral import vtkDiscreteFlyingEdges3D

from SRDSLib.core.case import Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.limits import MAX_TRIANGLES
from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.pieces import choose_lumen, choose_piece, filled_notes
from SRDSLib.geometry.polydata import from_polydata
from SRDSLib.geometry.regions import Regions, bounding_box, moved_origin

MARGIN = 2
SMOOTHING_ITERATIONS, PASS_BAND = 40, 0.01  # Slicer's smoothing factor of 0.5
LEAST_VOLUME_KEPT = 0.5  # smoothing shrinks what is only a voxel or two across


def mask_surfaces(mask: Mask, *, piece: str, hollow: bool) -> tuple[list[Surface], list[str]]:
    """The organ's closed surface, or its inner and outer ones, and notes on what was mended."""
    given = _padded(mask)
    voxel_volume = abs(np.linalg.det(mask.voxel_to_world[:3, :3]))
    # A change along a row is a vertex, and a closed surface has two triangles for each vertex.
    if 2 * np.count_nonzero(given.voxels[..., 1:] != given.voxels[..., :-1]) > MAX_TRIANGLES:
        raise _too_many_triangles()
    regions = Regions(given.voxels)
    # Filling comes first, because a thin wall may hold together only at its voxels' edges.
    filled = regions
    if regions.cavities.size:
        filled = Regions(~regions.voxels_of(0))
    volumes = filled.sizes[filled.full] * voxel_volume
    centres = filled.centres(filled.full) @ given.voxel_to_world[:3, :3].T
    chosen, notes = choose_piece(volumes, centres, piece)
    solids = [filled.voxels_of(filled.full[chosen])]

    cavities = regions.cavities[solids[0].ravel()[regions.first_voxels(regions.cavities)]]
    cavity_volumes = regions.sizes[cavities] * voxel_volume
    if hollow:
        lumen = choose_lumen(cavity_volumes, volumes[chosen])
        solids.insert(0, ~Regions(regions.voxels_of(cavities[lumen])).voxels_of(0))
        cavity_volumes = np.delete(cavity_volumes, lumen)
    notes += filled_notes(cavity_volumes, volumes[chosen])

    masks = [_padded(Mask(solid, given.voxel_to_world)) for solid in solids]
    if _touches_edge(masks[-1], mask):
        notes.append("It touches the image's edge, and was closed there: it may be cut off.")
    return [_smooth_surface(solid, voxel_volume) for solid in masks], notes


def _padded(mask: Mask) -> Mask:
    """The mask's box, with an empty margin."""
    voxels = np.asarray(mask.voxels, dtype=bool)
    box = bounding_box(voxels)
    if box is None:
        raise SRDSError("its mask is empty. Check the label, or segment the organ.")
    corner = tuple(axis.start - MARGIN for axis in box)
    padded = np.zeros([axis.stop - axis.start + 2 * MARGIN for axis in box], dtype=bool)
    padded[(slice(MARGIN, -MARGIN),) * 3] = voxels[box]
    return Mask(padded, moved_origin(mask.voxel_to_world, corner))


def _touches_edge(padded: Mask, image: Mask) -> bool:
    corner = np.rint(np.linalg.solve(image.voxel_to_world, padded.voxel_to_world[:, 3])[2::-1])
    end = corner + padded.voxels.shape
    return bool(np.any(corner + MARGIN <= 0) or np.any(end - MARGIN >= image.voxels.shape))


def _smooth_surface(padded: Mask, voxel_volume: float) -> Surface:
    if min(padded.voxels.shape) == 2 * MARGIN + 1:
        raise SRDSError(
            "it lies in a single slice, which has no 3D shape. Segment it on every slice that "
            "shows it."
        )
    surface = _contour(padded.voxels).transformed(padded.voxel_to_world)
    if surface.volume() < LEAST_VOLUME_KEPT * np.count_nonzero(padded.voxels) * voxel_volume:
        raise SRDSError(
            "it is only a voxel or two across, too thin to have a smooth surface. Check the "
            "label, or segment it on a finer grid."
        )
    return surface


def _contour(voxels: Array) -> Surface:
    """The smoothed boundary, in (i, j, k)."""
    image = vtkImageData()
    image.SetDimensions(*voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.view(np.uint8).ravel()))
    contour = vtkDiscreteFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, 1)
    contour.ComputeNormalsOff()
    contour.ComputeGradientsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    if contour.GetOutput().GetNumberOfPolys() > MAX_TRIANGLES:
        raise _too_many_triangles()
    smoother = vtkWindowedSincPolyDataFilter()
    smoother.SetInputData(contour.GetOutput())
    smoother.SetNumberOfIterations(SMOOTHING_ITERATIONS)
    smoother.SetPassBand(PASS_BAND)
    smoother.NormalizeCoordinatesOn()
    # Slicer turns non-manifold smoothing on. A contour has no such edge, and it doubles the time.
    smoother.BoundarySmoothingOff()
    smoother.Update()
    return from_polydata(smoother.GetOutput())


def _too_many_triangles() -> SRDSError:
    return SRDSError(
        f"its surface would have over {MAX_TRIANGLES:,} triangles. Check that it is a "
        "segmentation, or resample it to larger voxels."
    )


WRAPPED = 0.6  # of the lining's area; a ventricle is open at its base, and has about 0.8


def with_lining(wall: Mask, lining: Mask) -> Mask | None:
    """Both masks as one, if the wall is mostly around the other and holds none of it.

    Such a wall may be open, so filling cavities would not find its outer surface.
    """
    between = np.linalg.solve(wall.voxel_to_world, lining.voxel_to_world)
    corner = np.rint(between[2::-1, 3]).astype(int)
    if not np.allclose(between, moved_origin(np.eye(4), tuple(corner)), atol=1e-3):
        return None
    end = corner + lining.voxels.shape
    if np.any(end <= 0) or np.any(corner >= wall.voxels.shape):
        return None
    low, high = np.minimum(corner, 0), np.maximum(end, wall.voxels.shape)
    outer = np.pad(wall.voxels, np.column_stack([-low, high - wall.voxels.shape]))
    inner = np.pad(lining.voxels, np.column_stack([corner - low, high - end]))
    if np.any(outer & inner):
        return None
    areas = wall.spacing.prod() / wall.spacing[::-1]
    if _faces_between(inner, outer) @ areas <= WRAPPED * _faces_between(inner, ~inner) @ areas:
        return None
    return Mask(outer | inner, moved_origin(wall.voxel_to_world, tuple(low)))


def _faces_between(first: Array, second: Array) -> Array:
    """(3,) how many voxel faces across each axis have one mask on each side."""
    pairs = [(np.moveaxis(first, axis, 0), np.moveaxis(second, axis, 0)) for axis in range(3)]
    return np.array([np.sum(a[1:] & b[:-1]) + np.sum(a[:-1] & b[1:]) for a, b in pairs])
