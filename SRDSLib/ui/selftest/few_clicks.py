"""From loaded segmentations to an error map in five clicks, of which two open the module."""

from typing import Any

import numpy as np
import qt
import slicer

from SRDSLib.core.surface import Surface
from SRDSLib.geometry.distance import two_way
from SRDSLib.geometry.voxelise import voxelise_at
from SRDSLib.scene.blobs import blob, points_of, values_of
from SRDSLib.scene.example import add_segmentation, add_volume
from SRDSLib.ui.selftest.user import User

_MOST_CLICKS, _OPENING = 5, 2
_ORGANS = ("Liver", "Right kidney", "Left kidney", "Spleen")


def story(user: User) -> None:
    for seed in range(12):
        masks = voxelise_at([_organ(seed, place) for place in range(len(_ORGANS))], 1.5)
        add_segmentation(user.scene, f"patient {seed}", dict(zip(_ORGANS, masks, strict=True)))
    _to_error_map(user, 12, 1, "Right kidney")
    _rest(user)

    user.scene.Clear()
    for seed in range(6):
        mask = voxelise_at([blob(seed)], 1.5)[0]
        labels = mask.voxels.astype(np.uint8)
        labels[..., labels.shape[2] // 2 :] *= 2
        add_volume(
            user.scene, f"patient {seed}", labels, mask.voxel_to_world, "vtkMRMLLabelMapVolumeNode"
        )
    _to_error_map(user, 6, 0, "Label 1", "Label 2")


def _organ(seed: int, place: int) -> Surface:
    return Surface(blob(seed).points + np.array([0, 0, 30 * place]), blob(seed).faces)


def _to_error_map(user: User, cases: int, place: int, *parts: str) -> None:
    test, ui = user.test, user.ui
    slicer.util.selectModule("Data")
    slicer.util.selectModule("SRDS")
    user.clicks = _OPENING
    user.tick(*parts)
    user.mouse(ui.applyButton)
    test.assertLessEqual(user.clicks, _MOST_CLICKS)
    test.assertEqual(ui.resultsTable.rowCount, cases)
    node, case = user.node("SRDS reconstruction"), user.session.shown
    assert case
    display = node.GetDisplayNode()
    test.assertTrue(display.GetVisibility() and display.GetScalarVisibility())
    test.assertAlmostEqual(values_of(node, display.GetActiveScalarName()).max(), case.hausdorff, 3)
    shown = Surface(points_of(node), case.surfaces[0].faces)
    test.assertLess(two_way(shown, _organ(int(case.name.split()[1]), place)).hausdorff, 2.5)


def _rest(user: User) -> None:
    """A panel with nothing new to show is not laid out again, which would repaint the window."""
    layouts = []

    class Spy(qt.QObject):  # type: ignore[misc]
        def eventFilter(self, _: Any, event: Any) -> bool:
            layouts.append(event.type() == qt.QEvent.LayoutRequest)
            return False

    spy = Spy()
    user.panel.widget.installEventFilter(spy)
    for _ in range(10):
        layouts.clear()
        user.wait()
    user.panel.widget.removeEventFilter(spy)
    user.test.assertFalse(any(layouts))
