"""Reading segments, label maps, models and markups as masks, surfaces and points, in the world."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from SRDSLib.core.case import Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface, swap_ras_lps
from SRDSLib.io.images import Segment, Volume, array_volume
from SRDSLib.io.labels import LabelMap, choose_segments, name_key
from SRDSLib.scene.jobs.tasks import labels_in
from SRDSLib.scene.nodes import (
    from_corner,
    matrix_from,
    ras_polydata,
    read_mesh,
    swapped_transform,
)


@dataclass(frozen=True, eq=False)
class ShapeNode:
    """The `labels` (values, or segment names) of a `node`; all of it if there are none.

    The frame of a sequence is in no scene: `holder` is then the node whose parent transform counts.
    """

    node: Any
    labels: tuple[str, ...] = ()
    holder: Any = None
    is_wall: bool = False  # one of several in its node, so no label may be missing

    @property
    def parent(self) -> Any:
        return (self.holder or self.node).GetParentTransformNode()

    @property
    def is_warped(self) -> bool:
        return bool(self.parent and not self.parent.IsTransformToWorldLinear())

    def read(self) -> Mask | Surface:
        """A copy in LPS, under its parent transforms unless it `is_warped`."""
        if self.node.IsA("vtkMRMLSegmentationNode"):
            shape = read_segments(self.node, self.labels, self.is_wall)
        elif self.node.IsA("vtkMRMLModelNode"):
            shape = read_mesh(self.node.GetMesh())
        else:
            shape = LabelMap(volume_of(self.node)).mask(
                self.labels, role="layers" if self.is_wall else "organ"
            )
        if self.parent is None or self.is_warped:
            return shape
        matrix = swapped_transform(matrix_from(self.parent.GetMatrixTransformToWorld))
        if isinstance(shape, Surface):
            return shape.transformed(matrix)
        return replace(shape, voxel_to_world=matrix @ shape.voxel_to_world)

    def neighbours(self, taken: Sequence[str]) -> dict[str, Array]:
        """Where the node's other segments or labels lie in the world, which helps fix the pose."""
        others = {*map(name_key, labels_of(self.node))} - {*map(name_key, taken)}
        if not taken or not others:
            return {}
        is_segmentation = self.node.IsA("vtkMRMLSegmentationNode")
        found: dict[str, Array] = {}
        for volume in _segment_layers(self.node) if is_segmentation else [volume_of(self.node)]:
            with suppress(SRDSError):  # an empty layer, or a single slice
                found |= {k: at for k, at in LabelMap(volume).centroids().items() if k in others}
        if not found:
            return {}
        centres = Surface(np.array([*found.values()]), np.empty((0, 3), int))
        return dict(zip(found, self.to_world(centres).points, strict=True))

    def warp(self, surface: Surface) -> Surface:
        """A surface of what was `read`, in the world. Warping voxels would resample them."""
        return self.to_world(surface) if self.is_warped else surface

    def to_world(self, surface: Surface) -> Surface:
        if self.parent is None:
            return surface
        transform, moved = vtkGeneralTransform(), vtkPoints()
        self.parent.GetTransformToWorld(transform)
        transform.TransformPoints(ras_polydata(surface).GetPoints(), moved)
        return Surface(swap_ras_lps(vtk_to_numpy(moved.GetData())), surface.faces)

    def stamp(self) -> tuple[Any, ...]:
        """Quick to take, and different whenever the shape may be."""
        node, parent = self.node, self.parent
        if node.IsA("vtkMRMLSegmentationNode"):
            segmentation = node.GetSegmentation()
            source = segmentation.GetSourceRepresentationName()
            segments = [segmentation.GetSegment(i) for i in segmentation.GetSegmentIDs()]
            content = [(s.GetName(), _age(s.GetRepresentation(source))) for s in segments]
        elif node.IsA("vtkMRMLModelNode"):
            content = [("", _age(node.GetMesh()))]
        else:
            content = [(matrix_from(node.GetIJKToRASMatrix).tobytes(), _age(node.GetImageData()))]
        placement = parent and (parent.GetID(), parent.GetTransformToWorldMTime())
        return self.labels, placement, *content


def volume_of(node: Any) -> Volume:
    """A volume node's voxels, not copied."""
    image = node.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None:
        raise SRDSError("it has no voxels. Load or segment it again.")
    return _volume(image, node.GetIJKToRASMatrix)


def _volume(image: Any, ijk_to_ras: Any) -> Volume:
    voxels, shape = vtk_to_numpy(image.GetPointData().GetScalars()), image.GetDimensions()[::-1]
    matrix = from_corner(matrix_from(ijk_to_ras), image.GetExtent())
    return array_volume(voxels.reshape(*shape, *voxels.shape[1:]), matrix)


def _age(data: Any) -> int:
    return int(data.GetMTime()) if data else 0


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
    # A segment in a scene is known only by its name, so no number may pick one.
    segments = {Segment(0, name): identifier for identifier, name in names.items()}
    try:
        found, absent = choose_segments(list(segments), labels)
    except SRDSError:
        found, absent = [], []
    if not found or (absent and strict):
        keys = set(map(name_key, names.values()))
        lacking = ", ".join(label for label in labels if name_key(label) not in keys)
        raise SRDSError(
            f"it has no segment called {lacking}. "
            * bool(lacking)
            + f"Its segments are {', '.join(names.values()) or 'none'}: choose the organ, and give "
            "it one name in every case."
        )
    chosen = [segments[segment] for segment in found]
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


def _segment_layers(node: Any) -> Iterator[Volume]:
    """The label maps that a painted segmentation's segments share."""
    segmentation, names = node.GetSegmentation(), segment_names(node)
    if segmentation.GetSourceRepresentationName() != LABEL_MAP:
        return
    for layer in range(segmentation.GetNumberOfLayers()):
        image = segmentation.GetLayerDataObject(layer)
        if image and not image.IsEmpty() and image.GetPointData().GetScalars():
            segments = tuple(
                Segment(0, name, 0, segmentation.GetSegment(identifier).GetLabelValue())
                for identifier, name in names.items()
                if segmentation.GetLayerIndex(identifier) == layer
            )
            yield replace(_volume(image, image.GetImageToWorldMatrix), segments=segments)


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


_HIGHEST_PLAIN_LABEL = 255
_MOST_PLAIN_LABELS = 32

_scanned: dict[int, tuple[str, ...]] = {}  # by modification time, which no two VTK objects share


def kind_of(node: Any) -> str:
    """ "segmentation", "label map", "model", "image" for a grey one, or "" for anything else."""
    if node is None:
        return ""
    if node.IsA("vtkMRMLSegmentationNode"):
        return "segmentation"
    if node.IsA("vtkMRMLModelNode"):
        return "model"
    if node.IsA("vtkMRMLLabelMapVolumeNode"):
        return "label map"
    if node.GetClassName() != "vtkMRMLScalarVolumeNode" or node.GetImageData() is None:
        return ""
    # Slicer loads a label map as a plain volume unless a box is ticked.
    low, high = node.GetImageData().GetScalarRange()
    labelled = low == 0 and high <= _HIGHEST_PLAIN_LABEL
    return "label map" if labelled and 0 < len(labels_of(node)) <= _MOST_PLAIN_LABELS else "image"


def colour_of(node: Any, part: str) -> tuple[float, ...]:
    """The red, green and blue in which the views show a segment or label, if they do."""
    if node.IsA("vtkMRMLSegmentationNode"):
        found = (i for i, name in segment_names(node).items() if name_key(name) == name_key(part))
        return next((node.GetSegmentation().GetSegment(i).GetColor() for i in found), ())
    display, rgba = node.IsA("vtkMRMLLabelMapVolumeNode") and node.GetDisplayNode(), [0.0] * 4
    table = display and display.GetColorNode()
    known = table and part.isdigit() and int(part) < table.GetNumberOfColors()
    return tuple(rgba[:3]) if known and table.GetColor(int(part), rgba) else ()


def labels_of(node: Any) -> tuple[str, ...]:
    """A segmentation's segment names, or a label map's values."""
    if node.IsA("vtkMRMLSegmentationNode"):
        return tuple(segment_names(node).values())
    if node.IsA("vtkMRMLModelNode") or node.GetImageData() is None:
        return ()
    age = node.GetImageData().GetMTime()
    if age not in _scanned:
        _scanned[age] = ()
        with suppress(SRDSError):  # reading the case says why
            _scanned[age] = labels_in(volume_of(node))
    return _scanned[age]


def world_points(nodes: Sequence[Any]) -> Array:
    """(n, 3) in LPS: the placed points of lists and curves, and the vertices of models."""
    return np.concatenate([np.empty((0, 3)), *map(_points, nodes)])


def points_stamp(nodes: Sequence[Any]) -> list[object]:
    """Quick to take, and different whenever the points are."""
    return [
        ShapeNode(n).stamp() if n.IsA("vtkMRMLModelNode") else _points(n).tobytes() for n in nodes
    ]


def _points(node: Any) -> Array:
    if node.IsA("vtkMRMLModelNode"):
        mesh = node.GetMesh()
        if not mesh or not mesh.GetNumberOfPoints():
            return np.empty((0, 3))
        points = swap_ras_lps(vtk_to_numpy(mesh.GetPoints().GetData()))
        return ShapeNode(node).to_world(Surface(points, np.empty((0, 3), int))).points
    placed = [
        node.GetNthControlPointPositionWorld(index)
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
    return swap_ras_lps(np.array([tuple(point) for point in placed], float).reshape(-1, 3))


def named_points(node: Any) -> dict[str, Array]:
    """A point list's placed points by their labels, in LPS."""
    labels = [
        node.GetNthControlPointLabel(index).strip()
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
    if len(set(labels) - {""}) < len(labels):
        raise SRDSError(
            f"each point of {node.GetName()} needs a name of its own. Name them in Markups."
        )
    return dict(zip(labels, _points(node), strict=True))
