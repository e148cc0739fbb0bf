"""The whole job on an organ that the program makes itself."""

from pathlib import Path

import numpy as np

from SRDSLib.core.case import ONLY_LAYER, Case, Mask
from SRDSLib.geometry.voxelise import voxelise_at
from SRDSLib.io.model_file import save_model
from SRDSLib.io.volumes import write_label_map
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Runner
from SRDSLib.simulation.organs import kidney
from SRDSLib.workflows.evaluate import evaluate
from SRDSLib.workflows.results import Results
from SRDSLib.workflows.saving import new_path
from SRDSLib.workflows.simulate import simulate
from SRDSLib.workflows.train import train

MODEL_NAME = "kidney.srds"
_CASES = 30
_TRAINING_CASES = 22
_SPACING = 1.5


def example_masks(count: int = _CASES, runner: Runner | None = None) -> dict[str, Mask]:
    """Deformed kidneys by name, voxelised on one grid as if they had been scanned."""
    organ = Case("kidney", {ONLY_LAYER: kidney()})
    deformed = simulate(organ, count=count, runner=runner).cases
    masks = voxelise_at([case.surfaces[0] for case in deformed], _SPACING)
    return {case.name: mask for case, mask in zip(deformed, masks, strict=True)}


def run_demo(masks: dict[str, Mask], runner: Runner) -> Results:
    """Train on most of the example's cases, and evaluate the rest."""
    cases = [Case(name, {ONLY_LAYER: mask}) for name, mask in masks.items()]
    model = train(cases[:_TRAINING_CASES], runner=runner).model
    assert model is not None
    return evaluate(model, cases[_TRAINING_CASES:], runner=runner)


def write_demo_inputs(masks: dict[str, Mask], model: Model, folder: Path) -> None:
    """The label maps and the model, for trying the other commands on."""
    save_model(model, folder / MODEL_NAME)
    for index, (name, mask) in enumerate(masks.items()):
        path = new_path(folder / ("train" if index < _TRAINING_CASES else "test"), f"{name}.nii.gz")
        write_label_map(path, mask.voxels.astype(np.uint8), mask.voxel_to_world)
