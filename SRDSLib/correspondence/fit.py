"""One organ as harmonic coefficients that correspond to the template's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array
from SRDSLib.correspondence import given, raycast
from SRDSLib.correspondence.mapping import ironed, match, match_at, refine, remapped
from SRDSLib.correspondence.measured import Measured
from SRDSLib.correspondence.own_map import COARSE, FINE
from SRDSLib.correspondence.stages import DETAIL
from SRDSLib.correspondence.target import Target
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.distance import TwoWay
from SRDSLib.geometry.organ import Organ
from SRDSLib.harmonics.basis import degree_of, place

_CREASED, _CRUMPLED = 0.004, 0.015  # folded shares of the area
_NOT_STAR_SHAPED = (
    "Some rays meet its surface more than once, so correspondence was found by 'map'."
)
_GAPS = "The vertices leave gaps too wide for this degree, so the fit is smoothed across them."


@dataclass(frozen=True, eq=False)
class Fit:
    """`coefficients` (layers, harmonics, 3) in LPS millimetres, and how they were found.

    `samples` are the paper's x: a point of the real surface for each shown vertex. `errors` are
    each layer's exact distances, against `organ.surfaces` where `method` is "given" and else
    against `organ.closed`. `folded` is the share of the area that faces against that surface.
    `mirrored` says that the organ is the template's mirror image, and `ambiguous` that two
    alignments nearly tied. `pose` takes the template into the world.
    """

    coefficients: Array
    samples: tuple[Array, ...]
    errors: tuple[TwoWay, ...]
    mirrored: bool
    folded: float
    method: str
    ambiguous: bool
    notes: tuple[str, ...]
    pose: Similarity


def fit_organ(
    template: Template,
    organ: Organ,
    *,
    degree: int,
    points: int,
    side: str = "",
    strict: bool = False,
) -> Fit:
    """Fit by the template's method. If that cannot take the organ, use "map", unless `strict`."""
    if len(organ.closed) != template.layer_count:
        raise SRDSError(
            f"The organ has {len(organ.closed)} layers and the model {template.layer_count}. "
            "Give the layers that the model was trained on."
        )
    notes: tuple[str, ...] = ()
    if template.method == "given":
        hand = given.handedness(template, organ)
        if hand and (strict or given.corresponds(template, organ)):
            pose = Similarity(np.diag([hand, 1.0, 1.0]), np.zeros(3))
            return _keep(template, organ, pose, degree, points)
        if strict:
            raise SRDSError(
                "The method 'given' needs meshes that all have the same vertices and triangles, "
                "and this case does not. Use --method auto or map."
            )
        notes = ("Its vertices are not the model's, so correspondence was found by 'map'.",)
    target = Target(organ.closed)
    if template.method == "raycast":
        placement, ambiguous = raycast.register(template, target, side)
        try:
            fit = _cast(template, organ, target.frame @ placement, degree, points)
            return replace(fit, ambiguous=ambiguous)
        except SRDSError:
            if strict:
                raise
            notes = (_NOT_STAR_SHAPED,)
    found = match(template, target, side)
    fit = _deform(
        template, organ, target, target.frame @ found.placement, found.shapes, degree, points
    )
    return replace(fit, ambiguous=found.ambiguous, notes=notes)


def raise_degree(template: Template, organ: Organ, fit: Fit, *, degree: int, points: int) -> Fit:
    """Continue a fit at another degree, with the same pose and correspondence."""
    if fit.method == "given":
        return _keep(template, organ, fit.pose, degree, points)
    notes = fit.notes
    if fit.method == "raycast":
        try:
            return replace(
                _cast(template, organ, fit.pose, degree, points), ambiguous=fit.ambiguous
            )
        except SRDSError:
            notes = (_NOT_STAR_SHAPED,)
    target = Target(organ.closed)
    if fit.method == "map" and DETAIL.degree <= degree_of(fit.coefficients.shape[1]) <= degree:
        start = place(fit.coefficients, fit.pose.inverse())
    else:
        # A low degree has lost detail on which the correspondence rested.
        start = match_at(template, target, target.frame.inverse() @ fit.pose).shapes
    raised = _deform(template, organ, target, fit.pose, start, degree, points)
    return replace(raised, ambiguous=fit.ambiguous, notes=notes)


def _keep(template: Template, organ: Organ, pose: Similarity, degree: int, points: int) -> Fit:
    layers = [
        Measured.of(sampling, sampling.transform.analyse(closed.points), truth, pose.mirrored)
        for sampling, closed, truth in zip(
            template.samplings(degree, points), organ.closed, organ.surfaces, strict=True
        )
    ]
    fit = _fit(layers, [layer.points for layer in organ.surfaces], pose, "given")
    damped = any(mesh.transform(degree).damped for mesh in template.meshes)
    return replace(fit, notes=(_GAPS,) if damped else ())


def _cast(template: Template, organ: Organ, pose: Similarity, degree: int, points: int) -> Fit:
    samples = raycast.cast(organ.closed, pose.rotation, points)
    sampling = template.samplings(degree, points)[0]
    layers = [
        Measured.of(sampling, sampling.transform.analyse(hits), truth, pose.mirrored)
        for hits, truth in zip(samples, organ.closed, strict=True)
    ]
    return _fit(layers, samples, pose, "raycast")


def _deform(
    template: Template,
    organ: Organ,
    target: Target,
    pose: Similarity,
    start: Array,
    degree: int,
    points: int,
) -> Fit:
    samplings, placement = template.samplings(degree, points), target.frame.inverse() @ pose
    layers = []
    for layer, shape in enumerate(refine(template.priors, start, target, placement, degree)):
        truth, prior = organ.closed[layer], template.priors[layer]
        measure = partial(Measured.of, samplings[layer], truth=truth, mirrored=pose.mirrored)
        best = measure(place(shape, pose))
        # Below the usual degree, the error is that of the degree and no second try can mend it.
        if degree >= DETAIL.degree:
            webbed = not template.meshes and best.is_webbed(truth, pose.scale)
            if webbed or best.folded > _CRUMPLED:
                for fineness in (COARSE, FINE):
                    again = remapped(shape, target, layer, placement, fineness)
                    best = best.or_better(measure(place(again, pose)))
            if best.folded > _CREASED:
                creased = place(best.coefficients, pose.inverse())
                flat = ironed(prior, creased, target, layer, placement)
                best = best.or_better(measure(place(flat, pose)))
        layers.append(best)
    return _fit(layers, [layer.error.to_truth.points for layer in layers], pose, "map")


def _fit(
    layers: Sequence[Measured], samples: Sequence[Array], pose: Similarity, method: str
) -> Fit:
    return Fit(
        coefficients=np.array([layer.coefficients for layer in layers]),
        samples=tuple(samples),
        errors=tuple(layer.error for layer in layers),
        mirrored=pose.mirrored,
        folded=max(layer.folded for layer in layers),
        method=method,
        ambiguous=False,
        notes=(),
        pose=pose,
    )
