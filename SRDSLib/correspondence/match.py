"""The method "map": the template, posed by one posterior and then warped through space."""

from dataclasses import dataclass

import numpy as np

from SRDSLib.core.similarity import Similarity, best_rotation
from SRDSLib.core.surface import Array, lengths
from SRDSLib.correspondence.multistart import shape_likelihood
from SRDSLib.correspondence.target import TargetOrgan
from SRDSLib.correspondence.template import Template
from SRDSLib.correspondence.warp import WARP_POINTS, warp, warp_prior
from SRDSLib.harmonics.basis import place
from SRDSLib.registration.pose import AXES, Pose, PosePosterior, ShapeLikelihood
from SRDSLib.registration.procrustes import centroid_size, procrustes_distance

NEGLIGIBLE = 0.03
"""Shapes within this share of their size, point for point, are alike."""


@dataclass(frozen=True, eq=False)
class Match:
    """The warped template's `coefficients` (layers, harmonics, 3) in the world.

    `pose` takes the template there. The match is `undecided` if a pose that gives another shape
    is too likely to rule out.
    """

    coefficients: Array
    pose: Similarity
    undecided: bool


def match(template: Template, target: TargetOrgan) -> Match:
    """Settle the pose and the correspondence, at a resolution that no setting changes."""
    posterior = PosePosterior(search_poses(template, target), target.directions)
    return match_at(
        template, target, posterior.pose(template.cues, template.mirror_prior(target.side))
    )


def search_poses(template: Template, target: TargetOrgan) -> ShapeLikelihood:
    """What the shape says of the pose. Where the cues point is always looked at, on both sides."""
    seen = target.directions
    moments = {
        name: np.outer(seen[name], cue.direction) / cue.spread**2
        for name, cue in template.cues.items()
        if name in seen
    }
    nothing = np.zeros((3, 3))
    by_axes = sum((moments[name] for name in AXES if name in moments), nothing)
    # The scanner's spin is what other cues most often overrule.
    by_others = sum((moment for name, moment in moments.items() if name != "posterior"), nothing)
    sums = [by_axes, by_others] if set(moments) - set(AXES) else [by_axes]
    suggested = np.array(
        [best_rotation(each, mirrored=hand) for each in sums for hand in (False, True)]
    )
    return shape_likelihood(
        [warp_prior(mean) for mean in template.means],
        target.layers,
        suggested,
        template.mirror_prior(target.side),
    )


def match_at(template: Template, target: TargetOrgan, pose: Pose) -> Match:
    """The warp from the likeliest pose. A rival that gives the same shape is no rival."""
    coefficients, placement = warped(template, target, pose.rotation)
    if pose.rival is None:
        return Match(coefficients, placement, undecided=False)
    rival, elsewhere = warped(template, target, pose.rival)
    shapes = place(coefficients, placement.inverse()), place(rival, elsewhere.inverse())
    return Match(coefficients, placement, undecided=shape_distance(*shapes) > NEGLIGIBLE)


def warped(template: Template, target: TargetOrgan, rotation: Array) -> tuple[Array, Similarity]:
    """Each layer warped from this turn, in the world, and the pose of the whole."""
    priors = [warp_prior(mean) for mean in template.means]
    names = [name for name in template.landmarks if name in target.landmarks]
    homes, goals = (
        np.reshape([at[name] for name in names], (-1, 3))
        for at in (template.landmarks, target.landmarks)
    )
    heights = [
        lengths(prior.frame(prior.sampled(WARP_POINTS)[0].T) - homes[:, None]).min(axis=1)
        for prior in priors
    ]
    layers = []
    for index, (prior, layer) in enumerate(zip(priors, target.layers, strict=True)):
        placement, own = layer.placement(rotation), np.argmin(heights, axis=0) == index
        landmarks = np.stack(
            [prior.frame.inverse()(homes[own]), placement.inverse()(goals[own])], 1
        )
        layers.append(place(warp(prior, layer, rotation, landmarks), placement))
    return np.array(layers), target.layers[0].placement(rotation) @ priors[0].frame.inverse()


def shape_distance(shape: Array, reference: Array) -> float:
    """The Procrustes distance, as a share of the size, at the lower of the two degrees."""
    shared = min(shape.shape[1], reference.shape[1])
    shape, reference = shape[:, :shared], reference[:, :shared]
    return procrustes_distance(shape, reference) / centroid_size(reference)
