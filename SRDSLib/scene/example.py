"""Putting the example's scans and segmentations in a scene."""

from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData

from SRDSLib.core.case import Mask
from SRDSLib.core.surface import Array, swap_ras_lps
from SRDSLib.scene import tasks
from SRDSLib.scene.conversions import vtk_matrix
from SRDSLib.scene.inputs import Input
from SRDSLib.scene.jobs import Job, call
from SRDSLib.scene.nodes import file_under
from SRDSLib.scene.scans import show_input
from SRDSLib.scene.segments import LABEL_MAP
from SRDSLib.scene.selection import Selection
from SRDSLib.scene.session import Session
from SRDSLib.scene.views import look_at
from SRDSLib.simulation.organs import kidney

EXAMPLE_CASES = 20
_FOLDER = "SRDS example"


def load_example(session: Session, count: int = EXAMPLE_CASES) -> None:
    """Add deformed kidneys with their made-up scans, and make them the cases."""

    def job() -> Job:
        scene, inputs = session.scene, []
        for name, (grey, mask) in (yield call(tasks.example, count)).items():
            scan = add_volume(scene, f"{name} scan", grey, mask.voxel_to_world)
            scan.GetDisplayNode().SetAutoWindowLevel(False)
            scan.GetDisplayNode().SetWindowLevelMinMax(50, 750)
            node = add_segmentation(scene, name, {"Kidney": mask})
            node.SetReferenceImageGeometryParameterFromVolumeNode(scan)
            file_under(scan, _FOLDER)
            file_under(node, _FOLDER)
            inputs.append(Input(node.GetID(), batch=_FOLDER))
        session.select(Selection(tuple(inputs)))
        show_input(scene, session.roster.entries, session.roster.entries[0])
        look_at(scene, [kidney()])

    session.start("Making the example", job())


def add_volume(
    scene: Any,
    name: str,
    voxels: Array,
    voxel_to_world: Array,
    class_name: str = "vtkMRMLScalarVolumeNode",
) -> Any:
    node = scene.AddNewNodeByClass(class_name, name)
    node.SetAndObserveImageData(_filled(vtkImageData(), voxels))
    node.SetIJKToRASMatrix(vtk_matrix(swap_ras_lps(voxel_to_world)))
    node.CreateDefaultDisplayNodes()
    return node


def add_segmentation(scene: Any, name: str, segments: dict[str, Mask]) -> Any:
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    for segment_name, mask in segments.items():
        image = _filled(slicer.vtkOrientedImageData(), mask.voxels.astype(np.uint8))
        image.SetImageToWorldMatrix(vtk_matrix(swap_ras_lps(mask.voxel_to_world)))
        segment = slicer.vtkSegment()
        segment.SetName(segment_name)
        segment.SetColor(0.5, 0.68, 0.5)
        segment.AddRepresentation(LABEL_MAP, image)
        node.GetSegmentation().AddSegment(segment)
    return node


def _filled(image: Any, voxels: Array) -> Any:
    image.SetDimensions(*voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel(), deep=True))
    return image
