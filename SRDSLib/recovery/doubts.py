"""Reasons not to rely on a recovered surface, in the user's words."""

import numpy as np

from SRDSLib.recovery.pose import PosePrior
from SRDSLib.recovery.posterior import Solution
from SRDSLib.recovery.prior import ShapePrior
from SRDSLib.recovery.uncertainty import Uncertainty
from SRDSLib.statistics.novelty import NoveltyScore

# Lengths are in units of the organ's radius.
_LOOSE = 0.2
_DISAGREEING = 0.04
_PATCH = 0.35
_FLAT = 0.04
_MUCH_NOISE = 0.1
_MOST_NOISE = 0.2
_FAR = 2.0

_TURNED = 45  # degrees
_MANY_STRAYS = 0.25
_DROWNING = 1.5  # times the cohort's own variation
_SHARED = 10  # times the detail that the atoms miss
_UNUSUAL = 2.0
_FEWEST_POINTS = 10


def misfit(solution: Solution, size: float, known_noise: float | None) -> str:
    """Why the points are not on this organ at all; empty if they may be."""
    close = known_noise is not None or solution.noise < _MOST_NOISE * size
    if close and not solution.mostly_strays:
        return ""
    return (
        "The points do not lie on any shape like the model's. Check that they are of this organ "
        "and in millimetres, and that any noise level given is not too low."
    )


def doubts(
    solution: Solution, spread: Uncertainty, prior: ShapePrior, known_noise: float | None
) -> tuple[str, ...]:
    """Why the points do not pin the shape down; empty if they do."""
    size, variation = prior.size, np.sqrt(prior.atoms.variances.sum())
    found = []
    if solution.trust.sum() < _FEWEST_POINTS:
        found.append("The points do not pin the shape down: they are too few. Add more.")
    elif np.linalg.norm(solution.extents) < _PATCH * size:
        found.append(
            "The points do not pin the shape down: they cover only a small part of the organ. "
            "Check that they are in millimetres, and add points farther apart."
        )
    elif solution.extents[0] < _FLAT * size:
        found.append(
            "The points do not pin the shape down: they lie in one plane. Add points away from it."
        )
    elif spread.disagreement > _DISAGREEING * size:
        found.append(
            "The points do not pin the shape down: quite different surfaces fit them about equally "
            "well. Add points on other parts of the organ."
        )
    elif np.quantile(spread.bounds, 0.9) > _LOOSE * size:
        found.append(
            "The points do not pin the shape down: parts of the surface may be "
            f"{spread.bounds.max():.1f} mm out. Add points where the uncertainty is largest."
        )
    # Another organ's shape passes for noise, if the training cases differ far less than it does.
    drowned = solution.noise > min(_MUCH_NOISE * size, _DROWNING * variation)
    shared = solution.shared_gap > _SHARED * np.sqrt(prior.atoms.leftover)
    if known_noise is None and (drowned or shared):
        found.append(
            f"The points scatter by {solution.noise:.1f} mm about the surface. Unless they are "
            "that noisy, they are not of this organ."
        )
    if (strays := 1 - solution.trust.mean()) > _MANY_STRAYS:
        found.append(f"About {strays:.0%} of the points are off the surface, and were set aside.")
    return tuple(found)


def strangeness(solution: Solution, unlike: NoveltyScore, expected: PosePrior) -> tuple[str, ...]:
    """Why the points seem to be of another organ, or of the other side's; empty if they do not."""
    found = []
    if expected.is_unexpected(solution.pose.rotation):
        found.append(
            "The points fit the mirror image of the expected organ best, so that is the surface "
            "given. Check their side, and that no axis is reversed. If either side may come, "
            "train with --mirror."
        )
    if solution.amplitude > _UNUSUAL:
        found.append(
            f"The points call for {solution.amplitude:.1f} times the deformation that the training "
            "cases show. Check that they are of this organ and side."
        )
    elif unlike.score > 1:
        found.append(
            "The surface through the points is unlike the training cases in "
            f"{'shape' if unlike.shape > unlike.size else 'size'}. Check that they are of this "
            "organ and side."
        )
    return tuple(found)


def whereabouts(solution: Solution, expected: PosePrior) -> tuple[str, ...]:
    """A note if the organ was found well away from where it was expected."""
    distance = np.linalg.norm(solution.pose.translation - expected.position)
    angle = np.degrees(np.linalg.norm(expected.turns(solution.pose.rotation)))
    if distance < _FAR * expected.size and angle < _TURNED:
        return ()
    return (
        f"The organ was found {distance:.0f} mm from its expected place, and turned by "
        f"{angle:.0f} degrees. If that is a surprise, check that the points are of this organ "
        "and side, and are not RAS taken for LPS.",
    )
