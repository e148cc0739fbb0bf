"""Results as sequences that play in step with the sequence that they came from."""

from collections.abc import Sequence
from typing import Any

import slicer
from vtkmodules.vtkCommonDataModel import vtkPolyData

from SRDSLib.core.surface import Array
from SRDSLib.scene.cases.case import SceneCase
from SRDSLib.scene.display.maps import shaded_polydata
from SRDSLib.scene.nodes import OUTPUT, browser_of, output, outputs, remove
from SRDSLib.workflows.results import Outcome

_ROLE = "sequence/"


def frames_with(entries: Sequence[SceneCase], shown: SceneCase | None) -> list[SceneCase]:
    """The cases of the shown one's sequence, if it has one and each frame is one case."""
    frames = [e for e in entries if shown and shown.sequence and e.sequence is shown.sequence]
    return frames if len({entry.frame for entry in frames}) == len(frames) else []


def draw_sequences(
    scene: Any,
    outcome: Outcome,
    frames: Sequence[SceneCase],
    proxies: Sequence[Any],
    shared: Sequence[dict[str, Array]],
) -> None:
    """Fill a sequence for each layer, and let the input's browser play it in the layer's model.

    Every frame also gets the `shared` point arrays.
    """
    for node in outputs(scene, _ROLE):
        remove(node)
    if not frames:
        return
    source = frames[0].sequence
    browser = browser_of(source) or play(source)
    cases = {entry.frame: outcome.case(entry.name) for entry in frames}
    for layer, proxy in enumerate(proxies):
        name, role = f"{proxy.GetName()} frames", proxy.GetAttribute(OUTPUT)
        sequence = output(scene, f"{_ROLE}{layer}", "vtkMRMLSequenceNode", name)
        sequence.SetIndexName(source.GetIndexName())
        sequence.SetIndexUnit(source.GetIndexUnit())
        sequence.SetIndexType(source.GetIndexType())
        for frame in range(source.GetNumberOfDataNodes()):
            # A frame with no result is empty, or the one before it would stand in for it.
            mesh, case = vtkPolyData(), cases.get(frame)
            if case and case.surfaces:
                mesh = shaded_polydata(
                    case.surfaces[layer], case.point_arrays[layer] | shared[layer]
                )
            # The browser copies a frame's attributes to the proxy, in place of its own.
            added = add_frame(sequence, mesh, source.GetNthIndexValue(frame))
            added.SetAttribute(OUTPUT, role)
        play(sequence, proxy, browser)


def add_frame(sequence: Any, mesh: Any, index: str) -> Any:
    model = slicer.vtkMRMLModelNode()
    model.SetAndObservePolyData(mesh)
    return sequence.SetDataNodeAtValue(model, index)


def play(sequence: Any, proxy: Any = None, browser: Any = None) -> Any:
    """Have a browser, which is returned, show a sequence in a node. Either is made if not given."""
    browser = browser or sequence.GetScene().AddNewNodeByClass(
        "vtkMRMLSequenceBrowserNode", f"{sequence.GetName()} browser"
    )
    changing = browser.StartModify()  # or it would make a proxy of its own first
    browser.AddSynchronizedSequenceNodeID(sequence.GetID())
    browser.SetSaveChanges(sequence, False)
    if proxy:
        browser.AddProxyNode(proxy, sequence, False)
    browser.EndModify(changing)
    return browser


def go_to_frame(entry: SceneCase) -> None:
    if browser := browser_of(entry.sequence):
        index = entry.sequence.GetNthIndexValue(entry.frame)
        browser.SetSelectedItemNumber(
            browser.GetMasterSequenceNode().GetItemNumberFromIndexValue(index, False)
        )


def playing_frame(frames: Sequence[SceneCase]) -> SceneCase | None:
    """The case that the browser is at."""
    sequence = frames[0].sequence if frames else None
    browser = sequence and sequence.GetScene() and browser_of(sequence)
    if not browser or browser.GetSelectedItemNumber() < 0:
        return None
    index = browser.GetMasterSequenceNode().GetNthIndexValue(browser.GetSelectedItemNumber())
    frame = frames[0].sequence.GetItemNumberFromIndexValue(index, False)
    return next((entry for entry in frames if entry.frame == frame), None)
