"""Splitting a grid transform into a similarity and the deformation that remains."""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData

from SRDSLib.core.case import Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, swap_ras_lps
from SRDSLib.scene.cases.reading import ShapeNode, labels_of
from SRDSLib.scene.jobs.scheduler import Job, call
from SRDSLib.scene.nodes import from_corner, matrix_from, output, swapped_transform, vtk_matrix
from SRDSLib.scene.session import Session
from SRDSLib.scene.tools import tasks
from SRDSLib.statistics.minimal import MinimalDeformation

_GRID = "vtkOrientedGridTransform"


def split_transform(
    session: Session,
    node: Any,
    mask_node: Any,
    done: Callable[[MinimalDeformation], None],
    *,
    scaling: bool = True,
) -> None:
    """Add the two parts as transforms that run the same way as the node's own field does."""

    def job() -> Job:
        grid, direction = _stored_grid(node)
        name = node.GetName()
        result = yield call(tasks.minimal, *_field(grid), _mask(mask_node), scaling)
        scene = session.scene
        linear = output(scene, "similarity", "vtkMRMLLinearTransformNode", f"{name} similarity")
        matrix = vtk_matrix(swapped_transform(result.similarity.matrix))
        getattr(linear, f"SetMatrixTransform{direction}")(matrix)
        rest = output(scene, "minimal", "vtkMRMLGridTransformNode", f"{name} minimal")
        getattr(rest, f"SetAndObserveTransform{direction}")(_with_vectors(grid, result.vectors))
        done(result)

    session.start("Splitting the transform", job())


def _stored_grid(node: Any) -> tuple[Any, str]:
    """Slicer holds a field one way, and inverts it on demand for the other."""
    for direction in ("FromParent", "ToParent"):
        grid = getattr(node, f"GetTransform{direction}As")(_GRID, False, True)
        if grid and grid.GetDisplacementGrid():
            return grid, direction
    raise SRDSError(
        f"{node.GetName()} is not a grid transform. Make one from it in the Transforms module, "
        "under Convert."
    )


def _field(grid: Any) -> tuple[Array, Array]:
    image, turn = grid.GetDisplacementGrid(), grid.GetGridDirectionMatrix()
    stored = vtk_to_numpy(image.GetPointData().GetScalars())
    vectors = stored * grid.GetDisplacementScale() + grid.GetDisplacementShift()
    matrix = matrix_from(lambda into: into.DeepCopy(turn)) if turn else np.eye(4)
    matrix[:3, :3] *= image.GetSpacing()
    matrix[:3, 3] = image.GetOrigin()
    shape = (*image.GetDimensions()[::-1], 3)
    return swap_ras_lps(vectors).reshape(shape), from_corner(matrix, image.GetExtent())


def _with_vectors(grid: Any, vectors: Array) -> Any:
    image, copy = vtkImageData(), slicer.vtkOrientedGridTransform()
    image.CopyStructure(grid.GetDisplacementGrid())
    image.GetPointData().SetScalars(numpy_to_vtk(swap_ras_lps(vectors.reshape(-1, 3)), deep=True))
    copy.SetDisplacementGridData(image)
    copy.SetInterpolationMode(grid.GetInterpolationMode())
    if turn := grid.GetGridDirectionMatrix():
        copy.SetGridDirectionMatrix(vtk_matrix(matrix_from(lambda into: into.DeepCopy(turn))))
    return copy


def _mask(node: Any) -> Mask | None:
    if node is None:
        return None
    shape = ShapeNode(node, labels_of(node))
    try:
        mask = shape.read()
    except SRDSError as error:
        raise SRDSError(f"{node.GetName()}: ", error.message) from None
    if shape.is_warped or not isinstance(mask, Mask):
        raise SRDSError(
            f"{node.GetName()} cannot be the mask. Give a label map or a painted segmentation that "
            "is under no warping transform."
        )
    return mask
