"""The method "map": the template, posed and then deformed onto a case from coarse to fine."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array
from SRDSLib.correspondence.deform import deform
from SRDSLib.correspondence.own_map import OwnMap
from SRDSLib.correspondence.pose import Pose, find_pose, pose_at
from SRDSLib.correspondence.prior import Prior
from SRDSLib.correspondence.stages import MATCH, detail_stages
from SRDSLib.correspondence.target import Target
from SRDSLib.correspondence.template import Template
from SRDSLib.harmonics.basis import at_degree, degree_of

_SUSPECT = 3  # times the cohort's typical badness
_CLEARLY_BETTER = 0.6


def match(template: Template, target: Target, side: str) -> Pose:
    """Settle the pose and the correspondence, at a resolution that no setting changes."""
    return _mended(template, target, find_pose(template, target, side))


def match_at(template: Template, target: Target, placement: Similarity) -> Pose:
    """The same, where the pose is known."""
    return _mended(template, target, pose_at(template, target, placement))


def refine(
    priors: Sequence[Prior], shapes: Array, target: Target, placement: Similarity, degree: int
) -> Array:
    """Take shapes (layers, harmonics, 3) in the template's frame up to a degree."""
    refined, inward = [], placement.inverse()
    for layer, (prior, shape) in enumerate(zip(priors, shapes, strict=True)):
        for stage in detail_stages(degree_of(len(shape)), degree):
            cloud = target.cloud(layer, stage.points).moved(inward)
            shape = deform(prior, shape, cloud, stage).coefficients
        refined.append(shape)
    return at_degree(np.array(refined), degree)


def remapped(
    shape: Array, target: Target, layer: int, placement: Similarity, fineness: int
) -> Array:
    """One layer fitted afresh from a map of its own, in nearly the same correspondence.

    A template that reaches a lobe from the wrong side stays joined to it by a web, which no
    further fitting removes.
    """
    inward, degree = placement.inverse(), degree_of(len(shape))
    own = (
        OwnMap.of(target, layer, fineness)
        .moved(inward)
        .turned_to(shape)
        .slid_to(shape)
        .shape(degree)
    )
    stage = detail_stages(degree, degree)[0]
    cloud = target.cloud(layer, stage.points).moved(inward)
    return deform(Prior.around(own), own, cloud, stage).coefficients.astype(np.float64)


def ironed(prior: Prior, shape: Array, target: Target, layer: int, placement: Similarity) -> Array:
    """One layer fitted on with its folds pressed much harder, at some cost in distance."""
    stage = detail_stages(degree_of(len(shape)), degree_of(len(shape)))[0]
    cloud = target.cloud(layer, stage.points).moved(placement.inverse())
    stage = replace(stage, ironing=10 * stage.ironing)
    return deform(prior, shape, cloud, stage).coefficients.astype(np.float64)


def _mended(template: Template, target: Target, pose: Pose) -> Pose:
    """Where the template could not reach a layer, start again from the layer's own sphere map."""
    layers, inward = list(pose.layers), pose.placement.inverse()
    for layer, (prior, fit) in enumerate(zip(template.priors, pose.layers, strict=True)):
        if fit.badness > _SUSPECT * template.badness:
            own = OwnMap.of(target, layer).moved(inward).turned_to(fit.coefficients).shape()
            rival = deform(prior, own, target.cloud(layer, MATCH.points).moved(inward), MATCH)
            if rival.badness < _CLEARLY_BETTER * fit.badness:
                layers[layer] = rival
    return replace(pose, layers=layers)
