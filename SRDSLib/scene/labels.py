"""Which nodes hold shapes, and the segments or label values in each."""

from contextlib import suppress
from typing import Any

from SRDSLib.core.errors import SRDSError
from SRDSLib.scene.disk import labels_in
from SRDSLib.scene.segments import segment_names
from SRDSLib.scene.shapes import volume_of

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
        found = (i for i, name in segment_names(node).items() if name == part)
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
