"""Made-up cases in a scene: the examples, and small shapes of a known form for the tests."""

from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData

from SRDSLib.core.case import Mask
from SRDSLib.core.surface import Array, Surface, swap_ras_lps
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.scene.cases.reading import LABEL_MAP
from SRDSLib.scene.cases.selection import CaseInput, Selection
from SRDSLib.scene.display.playback import add_frame, play
from SRDSLib.scene.display.views import look_at, show_input
from SRDSLib.scene.jobs import tasks
from SRDSLib.scene.jobs.scheduler import Job, call
from SRDSLib.scene.nodes import file_under, ras_polydata, vtk_matrix
from SRDSLib.scene.session import Session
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
            inputs.append(CaseInput(node.GetID(), batch=_FOLDER))
        session.select(Selection(tuple(inputs)))
        show_input(scene, session.case_list.entries, session.case_list.entries[0])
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


CENTRE = np.array([30.0, -50.0, 70.0])  # LPS; far from the origin, so that a wrong sign shows
DEGREE = 6


def blob(seed: int, *, scale: float = 1.0, longer: float = 1.0) -> Surface:
    """A bent, tapered ellipsoid about 40 mm long. All blobs share their vertices' numbering."""
    sphere = icosphere(642)
    x, y, z = sphere.points.T
    a, b, c, d, e = np.random.default_rng(seed).uniform(-1, 1, 5)
    points = np.column_stack(
        [
            (20 + a) * longer * x,
            (13 + b) * y * (1 + (0.2 + 0.08 * c) * x),
            (9 + d) * z + (3 + e) * x * x + 1.5 * x * y,
        ]
    )
    return Surface(scale * points + CENTRE, sphere.faces)


def add_model(scene: Any, name: str, surface: Surface) -> Any:
    node = scene.AddNewNodeByClass("vtkMRMLModelNode", name)
    node.SetAndObservePolyData(ras_polydata(surface))
    node.CreateDefaultDisplayNodes()
    return node


def add_sequence(scene: Any, name: str, surfaces: list[Surface], browser: Any = None) -> Any:
    """A sequence of models that a browser plays in a model of the same name."""
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    for frame, surface in enumerate(surfaces):
        add_frame(sequence, ras_polydata(surface), str(frame))
    play(sequence, add_model(scene, name, surfaces[0]), browser)
    return sequence


def points_of(node: Any) -> Array:
    """A model's vertices in LPS, converted here so as to check the module's own conversion."""
    return np.asarray(vtk_to_numpy(node.GetPolyData().GetPoints().GetData()) * [-1, -1, 1])


def values_of(node: Any, name: str) -> Array:
    return np.array(vtk_to_numpy(node.GetPolyData().GetPointData().GetArray(name)))
