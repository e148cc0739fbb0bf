"""Points from markups and models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy

from SRDSLib.core.surface import Array, Surface, swap_ras_lps
from SRDSLib.scene.shapes import Shape


def world_points(nodes: Sequence[Any]) -> Array:
    """(n, 3) in LPS: the placed points of lists and curves, and the vertices of models."""
    return np.concatenate([np.empty((0, 3)), *map(_points, nodes)])


def points_stamp(nodes: Sequence[Any]) -> list[object]:
    """Quick to take, and different whenever the points are."""
    return [Shape(n).stamp() if n.IsA("vtkMRMLModelNode") else _points(n).tobytes() for n in nodes]


def _points(node: Any) -> Array:
    if node.IsA("vtkMRMLModelNode"):
        mesh = node.GetMesh()
        if not mesh or not mesh.GetNumberOfPoints():
            return np.empty((0, 3))
        points = swap_ras_lps(vtk_to_numpy(mesh.GetPoints().GetData()))
        return Shape(node).to_world(Surface(points, np.empty((0, 3), int))).points
    placed = [
        node.GetNthControlPointPositionWorld(index)
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
    return swap_ras_lps(np.array([tuple(point) for point in placed], float).reshape(-1, 3))
