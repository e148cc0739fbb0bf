"""A grey image alone, one label map under a transform, and two walls as sequences or loose."""

import numpy as np
import slicer

from SRDSLib.core.surface import Surface
from SRDSLib.geometry.distance import two_way
from SRDSLib.geometry.voxelise import voxelise_at
from SRDSLib.scene.blobs import DEGREE, add_model, add_sequence, blob, points_of
from SRDSLib.scene.conversions import vtk_matrix
from SRDSLib.scene.example import add_volume
from SRDSLib.scene.nodes import browser_of
from SRDSLib.simulation.organs import made_up_scan
from SRDSLib.ui.selftest.user import User


def story(user: User) -> None:
    _one_case(user)
    user.scene.Clear()
    _sequences(user)
    user.scene.Clear()
    _loose_walls(user)


def _one_case(user: User) -> None:
    test, ui, scene = user.test, user.ui, user.scene
    grey, mask = made_up_scan(voxelise_at([blob(0)], 1.0)[0], np.random.default_rng(0))
    scan = add_volume(scene, "Scan", grey, mask.voxel_to_world)
    user.press(ui.segmentButton)
    test.assertEqual(slicer.util.selectedModule(), "SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    test.assertIs(editor.sourceVolumeNode(), scan)
    slicer.util.selectModule("SRDS")
    user.press(ui.applyButton)
    test.assertIn("the segment is empty", ui.messageLabel.text)

    test.assertFalse(ui.segmentButton.visible)
    second = add_volume(scene, "Second scan", grey, mask.voxel_to_world)
    slicer.util.setSliceViewerLayers(second)
    user.wait()
    test.assertTrue(ui.segmentButton.visible)

    labels = mask.voxels.astype(np.uint8)
    labels[1:4, 1:4, 1:4] = 7
    node = add_volume(scene, "Labels", labels, mask.voxel_to_world, "vtkMRMLLabelMapVolumeNode")
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    quarter_turn = np.array([[0, -1, 0, 5], [1, 0, 0, 10], [0, 0, 1, 15], [0, 0, 0, 1.0]])
    transform.SetMatrixTransformToParent(vtk_matrix(quarter_turn))
    node.SetAndObserveTransformNodeID(transform.GetID())
    user.add("All label maps")
    test.assertIn("Tick", ui.obstacleLabel.text)
    user.tick("Label 1")
    user.press(ui.applyButton)
    test.assertIn("no dictionary", ui.summaryLabel.text)
    x, y, z = blob(0).points.T
    truth = Surface(np.column_stack([-y - 5, x - 10, z + 15]), blob(0).faces)
    assert user.session.shown
    shown = Surface(
        points_of(user.node("SRDS reconstruction")), user.session.shown.surfaces[0].faces
    )
    test.assertLess(two_way(shown, truth).hausdorff, 0.8)


def _sequences(user: User) -> None:
    test, ui, scene = user.test, user.ui, user.scene
    inner = add_sequence(scene, "inner", [blob(frame, scale=0.6) for frame in range(9)])
    browser = browser_of(inner)
    add_sequence(scene, "outer", [blob(frame) for frame in range(9)], browser)
    user.wait()
    test.assertIn("walls", ui.modeBox.currentText)
    user.control("degree").value = DEGREE
    user.press(ui.applyButton)
    test.assertEqual(user.column(ui.casesTable, 1), ["Train", "Train", "Test"] * 3)
    for frame in (0, 4):
        browser.SetSelectedItemNumber(frame)
        for wall, scale in (("inner", 0.6), ("outer", 1.0)):
            played = points_of(user.node(f"SRDS reconstruction: {wall}"))
            np.testing.assert_allclose(played, blob(frame, scale=scale).points, atol=0.4)
        user.wait()
        test.assertIn(f"frame_00{frame}", ui.caseLabel.text)


def _loose_walls(user: User) -> None:
    test, ui = user.test, user.ui
    for frame in range(3):
        add_model(user.scene, f"cavity {frame}", blob(frame, scale=0.6))
        add_model(user.scene, f"muscle {frame}", blob(frame))
    user.wait()
    test.assertFalse(ui.applyButton.enabled)
    test.assertIn("lie inside others", ui.obstacleLabel.text)
    user.choose(ui.modeBox, "walls")
    test.assertEqual(user.column(ui.casesTable), ["case 0", "case 1", "case 2"])
    test.assertTrue(ui.applyButton.enabled)
