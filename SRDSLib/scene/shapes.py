"""Segments, label maps and models as the library's masks and surfaces, in the world."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from SRDSLib.core.case import Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface, swap_ras_lps
from SRDSLib.io.labels import LabelMap
from SRDSLib.io.volume import Volume, slab_size
from SRDSLib.scene.conversions import (
    from_corner,
    matrix_from,
    ras_polydata,
    read_mesh,
    swapped_transform,
)
from SRDSLib.scene.segments import read_segments


@dataclass(frozen=True, eq=False)
class Shape:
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
    voxels, shape = vtk_to_numpy(image.GetPointData().GetScalars()), image.GetDimensions()[::-1]
    size = slab_size(shape)

    def slabs(_: int) -> Iterator[Array]:
        return (voxels[start : start + size] for start in range(0, len(voxels), size))

    matrix = from_corner(matrix_from(node.GetIJKToRASMatrix), image.GetExtent())
    return Volume(shape, matrix, 1, slabs, is_vector=voxels.ndim > 1)


def _age(data: Any) -> int:
    return int(data.GetMTime()) if data else 0
