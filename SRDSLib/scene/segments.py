"""Reading the segments of a segmentation node."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkStringArray

from SRDSLib.core.case import Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface
from SRDSLib.scene.conversions import from_corner, matrix_from, read_mesh

LABEL_MAP, CLOSED_SURFACE = "Binary labelmap", "Closed surface"


def segment_names(node: Any) -> dict[str, str]:
    """Each segment's name, by its ID. Twins are numbered, so that they can be told apart."""
    segmentation, names = node.GetSegmentation(), dict[str, str]()
    for identifier in segmentation.GetSegmentIDs():
        name = own = segmentation.GetSegment(identifier).GetName().strip() or "Unnamed"
        twins = 1
        while name in names.values():
            twins += 1
            name = f"{own} ({twins})"
        names[identifier] = name
    return names


def read_segments(node: Any, labels: Sequence[str], strict: bool) -> Mask | Surface:
    """Their union. Unless `strict`, a name may be absent if no segment is then left out."""
    names = segment_names(node)
    chosen = [i for i, name in names.items() if name in labels or not labels]
    absent = [label for label in labels if label not in names.values()]
    if not chosen or (absent and (strict or len(chosen) < len(names))):
        raise SRDSError(
            f"it has no segment called {', '.join(absent) or 'anything'}. Its segments are "
            f"{', '.join(names.values()) or 'none'}: give the organ one name in every case."
        )
    segmentation = node.GetSegmentation()
    if segmentation.GetSourceRepresentationName() == LABEL_MAP:
        return _merged(node, chosen)
    # Contours and surfaces are converted in a copy, which leaves the user's node as it was.
    holder = slicer.vtkMRMLSegmentationNode()
    copy = holder.GetSegmentation()
    copy.SetSourceRepresentationName(segmentation.GetSourceRepresentationName())
    copy.CopyConversionParameters(segmentation)
    for identifier in chosen:
        copy.CopySegmentFromSegmentation(segmentation, identifier)
    if not copy.CreateRepresentation(CLOSED_SURFACE if len(chosen) == 1 else LABEL_MAP):
        raise SRDSError("Slicer cannot convert its segments. Open it in Segment Editor first.")
    if len(chosen) > 1:
        return _merged(holder, copy.GetSegmentIDs())
    return read_mesh(copy.GetNthSegment(0).GetRepresentation(CLOSED_SURFACE))


def _merged(node: Any, identifiers: Sequence[str]) -> Mask:
    image = slicer.vtkOrientedImageData()
    padded = slicer.vtkSegmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_PADDED
    wanted = vtkStringArray()
    for identifier in identifiers:
        wanted.InsertNextValue(identifier)
    node.GenerateMergedLabelmapForAllSegments(image, padded, None, wanted)
    scalars = image.GetPointData().GetScalars()
    if scalars is None or not vtk_to_numpy(scalars).any():
        raise SRDSError("the segment is empty. Paint the organ in Segment Editor.")
    voxels = vtk_to_numpy(scalars).reshape(image.GetDimensions()[::-1]) != 0
    extent = np.array(image.GetExtent())
    kept = _within_scan(node.GetSegmentation(), image)
    window = tuple(
        slice(low - first, high - first + 1)
        for low, high, first in zip(kept[::2], kept[1::2], extent[::2], strict=True)
    )[::-1]
    if np.count_nonzero(voxels[window]) == np.count_nonzero(voxels):
        voxels, extent = voxels[window].copy(), kept
    return Mask(voxels, from_corner(matrix_from(image.GetImageToWorldMatrix), extent.tolist()))


def _within_scan(segmentation: Any, image: Any) -> Array:
    """The image's extent less any padding past the scan's edge, where an organ is cut off."""
    scan, converter = slicer.vtkOrientedImageData(), slicer.vtkSegmentationConverter
    text = segmentation.GetConversionParameter(converter.GetReferenceImageGeometryParameterName())
    extent = np.array(image.GetExtent())
    known = text and converter.DeserializeImageGeometry(text, scan, False)
    if known and slicer.vtkOrientedImageDataResample.DoGeometriesMatch(scan, image):
        extent[::2] = np.maximum(extent[::2], scan.GetExtent()[::2])
        extent[1::2] = np.minimum(extent[1::2], scan.GetExtent()[1::2])
    return extent
