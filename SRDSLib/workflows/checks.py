"""What is said of a case beside its figures: warnings that ask for a look, and notes."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from SRDSLib.core.errors import Message, Option
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Surface
from SRDSLib.correspondence.pose import LEFT_TO_RIGHT, UPRIGHT_DEGREES
from SRDSLib.correspondence.rigid import angles_between
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.distance import crossing_depth
from SRDSLib.workflows.cases import CohortCase
from SRDSLib.workflows.results import Distances

_FOLDED = 0.03
# As shares of the organ's radius.
_POOR_95TH_PERCENTILE = 0.1
_POOR_HAUSDORFF = 0.2
_TOUCHING = 0.05  # mm


def check_case(
    template: Template,
    settings: Settings,
    case: CohortCase,
    surfaces: Sequence[Surface],
    errors: Sequence[Distances],
) -> tuple[list[str], list[str]]:
    """The warnings and the notes for a case's shown surfaces."""
    fit = case.fit
    warnings, notes = list(case.warnings), [*case.notes, *fit.notes]
    if crossings := crossing_warnings(case.layer_names, surfaces):
        warnings += crossings
        if crossing_warnings(case.layer_names, case.organ(settings).surfaces):
            warnings.append("The input's own surfaces cross too: thin walls can, once smoothed.")
    if fit.folded > _FOLDED:
        warnings.append(f"{fit.folded:.0%} of the fitted surface is folded over.")
    p95, hausdorff = np.max([(error.p95, error.hausdorff) for error in errors], axis=0)
    if p95 > _POOR_95TH_PERCENTILE * case.size:
        warnings.append(f"The surface is a poor match: 5% of it is over {p95:.1f} mm out.")
    elif hausdorff > _POOR_HAUSDORFF * case.size:
        warnings.append(f"Part of the organ is missed by {hausdorff:.1f} mm.")
    if fit.ambiguous:
        turn = fit.pose.rotation @ LEFT_TO_RIGHT if fit.mirrored else fit.pose.rotation
        if template.anatomical and angles_between(turn, np.eye(3)) < UPRIGHT_DEGREES:
            notes.append("Two alignments nearly tied, and the anatomical axes chose between them.")
        else:
            warnings.append(
                "Two alignments nearly tied, and no anatomical axes settle it: it may be flipped."
            )
    return warnings, notes


def missed_tolerance(settings: Settings, *, coded: bool) -> str:
    """Say that a case is out of tolerance, and which setting stands in the way."""
    cure: str
    if settings.smooth is not None:
        cure = Message("Smoothing moved it: raise ", Option("smooth"), ", or leave it out.")
    elif coded and settings.chosen_coder != "ranked":
        cure = "Only the ranked coder aims at a tolerance."
    elif coded and settings.nonzeros is not None:
        cure = "Allow more non-zeros."
    elif coded:
        cure = "Allow more, or train at a higher degree."
    else:
        cure = "A ranked code's local corrections, or a higher degree, may reach it."
    return "It is outside the tolerance, at its vertices or between them. " + cure


def crossing_warnings(layer_names: Sequence[str], surfaces: Sequence[Surface]) -> list[str]:
    """Say where reconstructed walls pass through each other."""
    return [
        f"The walls {first} and {second} cross, by up to {depth:.2f} mm."
        for (first, a), (second, b) in combinations(zip(layer_names, surfaces, strict=True), 2)
        if (depth := crossing_depth(a, b)) > _TOUCHING
    ]
