"""Recovery's work, as the child process runs it."""

from dataclasses import replace
from typing import Any

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array
from SRDSLib.geometry.remesh import decimated
from SRDSLib.model.model import Model
from SRDSLib.recovery.fit import Landmarks, Recovery
from SRDSLib.scene.jobs.process import Workspace
from SRDSLib.workflows.cases import Source
from SRDSLib.workflows.recover import RecoveredCase, is_hollow, one_organ, recovered_result

_MOST_TRIANGLES = 30_000  # of a surface that is redrawn at every update


def begin(
    workspace: Workspace, source: Model | tuple[Source, Settings], options: dict[str, Any]
) -> tuple[str, ...]:
    """Prepare a model, or a case's organ, and give its layers' names."""
    if isinstance(source, Model):
        recovery, names = Recovery(source, **options), source.layer_names
    else:
        organ = one_organ(*source)[0]
        layers = [decimated(layer, _MOST_TRIANGLES) for layer in organ.closed]
        recovery, names = Recovery(layers, hollow=is_hollow(organ)[0], **options), organ.layer_names
    workspace.kept["recovery"] = recovery, names
    return names


def update(
    workspace: Workspace,
    points: Array,
    landmarks: Landmarks | None,
    targets: Array | None,
    afresh: bool,
) -> RecoveredCase:
    """With `targets`, even none, the result has the warp, and has carried them under no name."""
    recovery, names = workspace.kept["recovery"]
    recovered = (recovery.fit if afresh else recovery.update)(points, landmarks)
    if not recovered.fits:
        raise SRDSError(recovered.warnings[0])
    case = replace(recovered_result("", names, recovered), points=points)
    if targets is None:
        return case
    carried = {"": recovered.carry(targets)} if len(targets) else {}
    return replace(case, warp=recovered.warp, carried=carried)
