"""Results in a few plain sentences, for the terminal, the report and the module."""

import numpy as np

from SRDSLib.model.model import Model
from SRDSLib.workflows.results import Results

_METHODS = {
    "map": "mapping to the sphere",
    "raycast": "ray casting",
    "given": "the meshes' own vertices",
}


def summarise(results: Results) -> list[str]:
    """How many cases worked, how wrong they are, and how few numbers that took."""
    lines = [describe_statuses(results), *_accuracy(results)]
    if results.kind in ("evaluate", "decode"):
        counts = results.values("nonzeros")
        lines.append(
            f"Each shape takes about {np.median(counts):.0f} numbers ({counts.min():.0f} to "
            f"{counts.max():.0f}) and its pose, with the '{results.settings.chosen_coder}' coder."
        )
    if results.kind in ("fit", "train"):
        vertices = sum(len(surface.points) for surface in results.mean_surfaces)
        lines.append(
            f"The surfaces have {vertices} points at degree {results.settings.degree}, put in "
            f"correspondence by {_METHODS[results.method]}."
        )
    if results.kind == "train" and results.model:
        lines.append(describe_dictionary(results.model))
        lines += describe_groups(results.model)
    return [*lines, *results.notes]


def describe_dictionary(model: Model) -> str:
    subspaces, atoms = model.dictionary.subspace_counts, model.dictionary.atom_counts
    return (
        f"The dictionary, from {model.case_count} cases, has J = {', '.join(map(str, subspaces))} "
        f"subspaces and I = {', '.join(map(str, atoms))} atoms on its three axes."
    )


def describe_groups(model: Model) -> list[str]:
    """How well the groups given at training can be told apart; nothing if there were none."""
    groups = model.group_sizes
    if not groups:
        return []
    sizes = ", ".join(f"{group} ({count})" for group, count in groups.items())
    if len(groups) == 1:
        return [f"There is only the group {sizes}, and classifying takes two."]
    accuracy = model.classifier.accuracy
    if accuracy is None:
        return [f"The groups {sizes} have too few cases to measure their accuracy."]
    split = "by subject" if accuracy.by_subject else "by case, as a group has just one subject"
    return [
        f"The groups {sizes} are told apart with a cross-validated accuracy of "
        f"{accuracy.right:.0%}, where chance is {accuracy.chance:.0%} ({accuracy.cases} cases, "
        f"split {split})."
    ]


def describe_statuses(results: Results) -> str:
    statuses = [case.status for case in results.cases]
    total, tolerance = len(statuses), results.settings.tolerance
    done = f"are within {tolerance:g} mm" if tolerance and results.kind != "recover" else "are done"
    parts = [f"{statuses.count('ok')} of {total} cases {done}"]
    if missed := statuses.count("out-of-tolerance"):
        parts.append(f"{missed} missed the tolerance")
    if failures := statuses.count("failed"):
        parts.append(f"{failures} failed")
    if flagged := sum(case.status == "ok" and bool(case.warnings) for case in results.cases):
        parts.append(f"{flagged} need{'s' * (flagged == 1)} a look")
    return "; ".join(parts) + "."


def _accuracy(results: Results) -> list[str]:
    hausdorff = results.values("hausdorff_mm")
    if not len(hausdorff):
        return []
    worst = next(case for case in results.worst_first() if case.status != "failed")
    lines = [
        f"In a typical case the surface is {np.median(results.values('mean_mm')):.2f} mm from the "
        f"segmentation on average, and {np.median(hausdorff):.2f} mm at its worst point."
    ]
    if len(hausdorff) > 1:
        lines.append(f"The largest error anywhere is {worst.hausdorff:.2f} mm, in {worst.name}.")
    if voxels := [sorted(case.voxel_size) for case in results.cases if case.voxel_size]:
        sides = " x ".join(f"{side:.2g}" for side in np.median(voxels, axis=0))
        lines.append(f"The voxels are about {sides} mm, and no surface is truer than its scan.")
    return lines
