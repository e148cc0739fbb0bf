"""The tools that need no model: simulating a training set, and splitting a registration."""

import numpy as np
import slicer

from SRDSLib.core.surface import lengths
from SRDSLib.scene.blobs import blob, points_of
from SRDSLib.scene.nodes import browser_of
from SRDSLib.ui.selftest.user import User
from SRDSLib.ui.tools.minimal import MinimalTool
from SRDSLib.ui.tools.simulation import SimulationTool


def story(user: User) -> None:
    _simulate(user)
    _split(user)


def _simulate(user: User) -> None:
    test, rest = user.test, blob(0).points
    user.add_blobs(1)
    tool = user.open(SimulationTool)
    touched, held = rest[rest[:, 1].argmax()], rest[rest[:, 1].argmin()]
    for name, point in (("contacts", touched), ("held", held)):
        user.press(tool.marks[name].place)
        tool.marks[name].nodes[0].AddControlPoint(*(point * [-1, -1, 1]))
        user.press(tool.marks[name].place)
    tool.controls["count"].widget.value, tool.controls["cells"].widget.value = 6, 200
    user.choose(tool.controls["kind"].widget, "poke")
    user.press(tool.start)
    test.assertEqual((user.ui.messageLabel.text, user.ui.casesTable.rowCount), ("", 6))
    test.assertEqual((tool.case.count, tool.case.currentText), (1, "blob 0"))
    sequence = user.scene.GetFirstNodeByClass("vtkMRMLSequenceNode")
    moved = lengths(points_of(browser_of(sequence).GetProxyNode(sequence)) - rest)
    test.assertGreater(moved[rest[:, 1].argmax()], 0.5 * moved.max())
    test.assertLess(moved[rest[:, 1].argmin()], 0.1 * moved.max())
    user.press(user.ui.applyButton)
    test.assertEqual(user.ui.resultsTable.rowCount, 6)
    test.assertIn("trained on 4 cases", user.ui.modelLabel.text)


def _split(user: User) -> None:
    tool = user.open(MinimalTool)
    node = user.scene.AddNewNodeByClass("vtkMRMLGridTransformNode", "Registration")
    grid = node.GetTransformFromParent().GetDisplacementGrid()
    grid.SetDimensions(9, 9, 9)
    grid.AllocateScalars(11, 3)  # doubles
    k, j, i = np.indices((9, 9, 9))
    slicer.util.arrayFromGridTransform(node)[:] = 0.1 * np.stack([i, j, k], axis=-1) + [3, 4, 5]
    slicer.util.arrayFromGridTransformModified(node)
    tool.transform.setCurrentNode(node)
    user.press(tool.start)
    user.test.assertIn("scales by 1.1000", tool.status.text)
    similarity = user.node("Registration similarity").GetTransformFromParent()
    np.testing.assert_allclose(similarity.TransformPoint(1, 2, 3), [4.1, 6.2, 8.3], atol=1e-4)
    rest = slicer.util.arrayFromGridTransform(user.node("Registration minimal"))
    user.test.assertLess(np.abs(rest).max(), 1e-6)
