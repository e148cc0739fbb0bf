"""One scan, points on the organ, and a target inside it that follows them."""

from typing import Any

import numpy as np
import slicer

from SRDSLib.core.case import Mask
from SRDSLib.core.surface import Array, lengths, swap_ras_lps
from SRDSLib.geometry.voxelise import voxelise_at
from SRDSLib.scene.cases.reading import world_points
from SRDSLib.scene.example import add_segmentation
from SRDSLib.scene.nodes import vtk_matrix
from SRDSLib.simulation.organs import kidney
from SRDSLib.ui.selftest.user import User
from SRDSLib.ui.tools.recovery import RecoveryTool

_SHIFT, _DRAG = np.array([4.0, 0.0, -3.0]), 8.0


def story(user: User) -> None:
    test, organ = user.test, kidney()
    front = organ.points[:, 1].argmin()
    target = organ.points[front] + [0, 8, 0]
    (mask,) = voxelise_at([organ], 1.5)
    add_segmentation(user.scene, "Patient", {"Kidney": mask})
    scan = _scan(mask, target)
    plan, points = (
        user.scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
        for name in ("Plan", "Seen")
    )
    plan.AddControlPoint(*swap_ras_lps(target), "Tumour")
    apart = organ.points[lengths(organ.points - organ.points[front]) > 20]
    seen = np.vstack([organ.points[front], apart[:: len(apart) // 40]]) + _SHIFT
    slicer.util.updateMarkupsControlPointsFromArray(points, swap_ras_lps(seen))
    slicer.util.setSliceViewerLayers(background=scan)
    user.wait()
    before = user.outputs()

    tool = user.open(RecoveryTool)
    tool.points.tick([points])
    tool.carried.tick([plan, scan])
    user.press(tool.follow)
    copy = user.node("Plan (carried)")
    test.assertLess(np.linalg.norm(world_points([copy])[0] - target - _SHIFT), 1)
    test.assertRegex(copy.GetNthControlPointLabel(0), r"Tumour .\d\.\d mm")
    test.assertEqual(user.column(tool.targets), ["Tumour"])

    # The tissue just under a point that is pulled outwards goes most of the way with it.
    points.SetNthControlPointPosition(0, *swap_ras_lps(seen[0] - [0, _DRAG, 0]))
    user.wait()
    moved = world_points([copy])[0]
    sideways, outwards = np.delete(moved - target - _SHIFT, 1), (target - moved)[1]
    test.assertTrue(0.3 * _DRAG < outwards < _DRAG, outwards)
    test.assertLess(np.linalg.norm(sideways), 2)
    # Slicer resamples a volume through the inverse, so its bright spot must arrive there too.
    test.assertLess(np.linalg.norm(_bright_spot(user.node("Scan (carried)")) - moved), 1)
    np.testing.assert_allclose(world_points([plan])[0], target)
    test.assertIsNone(scan.GetParentTransformNode())

    user.press(tool.keep)
    test.assertEqual(user.node("Recovered organ").GetSegmentation().GetNumberOfSegments(), 1)
    user.scene.RemoveNode(user.node("Recovered organ"))
    slicer.util.saveScene(path := str(user.folder / "carried.mrb"))
    user.close_scene()
    slicer.util.loadScene(path)
    user.wait()
    # Slicer interpolates a grid that it has loaded by cubics.
    np.testing.assert_allclose(world_points([user.node("Plan (carried)")])[0], moved, atol=0.2)
    user.press(user.open(RecoveryTool).undo)
    test.assertEqual(user.outputs(), before)
    test.assertTrue(user.node("Plan").GetDisplayVisibility())
    slices = user.scene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
    test.assertEqual(slices.GetBackgroundVolumeID(), user.node("Scan").GetID())


def _scan(mask: Mask, spot: Array) -> Any:
    indices = np.moveaxis(np.indices(mask.voxels.shape)[::-1], 0, -1)
    places = indices @ mask.voxel_to_world[:3, :3].T + mask.voxel_to_world[:3, 3]
    voxels = 1000 * np.exp(-(lengths(places - spot) ** 2) / 8) - 1
    matrix = vtk_matrix(swap_ras_lps(mask.voxel_to_world))
    return slicer.util.addVolumeFromArray(voxels.astype(np.float32), matrix, "Scan")


def _bright_spot(volume: Any) -> Array:
    """In LPS, once Slicer has hardened a copy."""
    hardened = slicer.vtkSlicerVolumesLogic.CloneVolume(slicer.mrmlScene, volume, "Hardened")
    hardened.HardenTransform()
    voxels, matrix = slicer.util.arrayFromVolume(hardened), vtk_matrix(np.eye(4))
    hardened.GetIJKToRASMatrix(matrix)
    centre = np.argwhere(voxels > voxels.max() / 3).mean(axis=0)[::-1]
    slicer.mrmlScene.RemoveNode(hardened)
    return swap_ras_lps(np.array(matrix.MultiplyPoint([*centre, 1])[:3]))
