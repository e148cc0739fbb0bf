"""Learning a template from a sample of the cohort, and choosing the method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import best_rotation
from SRDSLib.core.surface import Array, Surface
from SRDSLib.correspondence.cohort import priors_of, superimposed
from SRDSLib.correspondence.deform import deform
from SRDSLib.correspondence.given import given_template
from SRDSLib.correspondence.mapping import match
from SRDSLib.correspondence.own_map import OwnMap
from SRDSLib.correspondence.pose import LEFT_TO_RIGHT, UPRIGHT_DEGREES, Pose
from SRDSLib.correspondence.prior import Prior
from SRDSLib.correspondence.raycast import raycast_template
from SRDSLib.correspondence.rigid import angles_between
from SRDSLib.correspondence.sample import Member, Run, over
from SRDSLib.correspondence.stages import SHRINK
from SRDSLib.correspondence.target import Target
from SRDSLib.correspondence.template import NARROWEST_TIE, Template
from SRDSLib.geometry.organ import Organ

TEMPLATE_CASES = 24
_MOST_PASSES = 6
_WIDEST_TIE = 2.0


def learn_template(
    organs: Sequence[Organ],
    settings: Settings,
    *,
    sides: Sequence[str],
    sphere: Sequence[Surface] | None = None,
    run: Run = map,
) -> Template:
    """The template of at most `TEMPLATE_CASES` organs, whose `sides` may be empty.

    `sphere` is each layer's own map, for the method "given". `run(function, items)` maps in
    order, perhaps in other processes.
    """
    if sphere is not None and settings.method not in ("auto", "given"):
        raise SRDSError("--sphere is for meshes that share their triangles, with --method given.")
    if settings.method in ("auto", "given"):
        asked = settings.method == "given" or sphere is not None
        template = given_template(organs, settings.mirror, sphere, asked=asked, run=run)
        if template is not None:
            return template
    members = over(run, _member, list(zip(organs, sides, strict=True)))
    template = _map_template(members, settings.mirror, run)
    if settings.method == "map":
        return template
    return (
        raycast_template(template, members, asked=settings.method == "raycast", run=run) or template
    )


def _member(case: tuple[Organ, str]) -> Member:
    target = Target(case[0].closed)
    # Sampled here, so that the clouds come back from a worker and serve every pass.
    for layer in range(len(target.layers)):
        target.cloud(layer)
    return Member(target, case[1])


def _map_template(members: Sequence[Member], mirror: bool, run: Run) -> Template:
    template = _first_template(members, mirror)
    cases = [(index, template, member) for index, member in enumerate(members)]
    before: dict[int, Array] = {}
    for _ in range(_MOST_PASSES):
        indices, poses, turns = zip(*over(run, _matched, cases), strict=True)
        template, shapes = _averaged(template, poses, np.array(turns))
        now = dict(zip(indices, turns, strict=True))
        if len(now) == 1 or (before and _settled(before, now)):
            break
        before = now
        # Each organ is judged by the others: a flip that is in the modes would look right.
        cases = [
            (index, replace(template, priors=priors_of(np.delete(shapes, row, 0))), members[index])
            for row, index in enumerate(indices)
        ]
    return template


def _settled(before: dict[int, Array], now: dict[int, Array]) -> bool:
    return all(angles_between(turn, before[index]) < UPRIGHT_DEGREES for index, turn in now.items())


def _first_template(members: Sequence[Member], mirror: bool) -> Template:
    """The own map of the most ordinary organ, lying as it does in the world."""
    traits = np.array([_traits(member.target) for member in members])
    oddness = np.abs(traits[:, None] - traits).sum(axis=(1, 2))
    unsided = [mirror and not member.side for member in members]
    member = members[np.lexsort([oddness.round(4), unsided])[0]]
    shapes: list[Array] = []
    for layer in range(len(member.target.layers)):
        own = OwnMap.of(member.target, layer)
        guess = (own.turned_to(shapes[0]) if shapes else own).shape()
        cloud = member.target.cloud(layer, SHRINK.points)
        shapes.append(deform(Prior.around(guess), guess, cloud, SHRINK).coefficients)
    priors = tuple(Prior.around(shape @ member.target.frame.rotation.T) for shape in shapes)
    return Template("map", priors, mirror, member.side if mirror else "", tie=_WIDEST_TIE)


def _traits(target: Target) -> Array:
    """Logarithms of proportions that no pose changes."""
    traits = []
    for layer, surface in enumerate(target.layers):
        cloud = target.cloud(layer)
        traits += [*(cloud.points**2 @ cloud.shares), cloud.area, abs(surface.volume())]
    return np.asarray(np.log(np.array(traits) + 1e-9))


def _matched(case: tuple[int, Template, Member]) -> tuple[int, Pose, Array]:
    """The match, and how the organ is turned in the world once it is on the template's side."""
    index, template, member = case
    pose = match(template, member.target, member.side)
    turn = member.target.frame.rotation @ pose.placement.rotation
    return index, pose, LEFT_TO_RIGHT @ turn if pose.placement.mirrored else turn


def _averaged(template: Template, poses: Sequence[Pose], turns: Array) -> tuple[Template, Array]:
    """The template of these matches, and their shapes in its frame."""
    alike = np.array([angles_between(turns, turn) < UPRIGHT_DEGREES for turn in turns])
    usual = alike[alike.sum(axis=1).argmax()]
    anatomical, tie = bool(usual.mean() > 0.5), NARROWEST_TIE
    shapes = np.array([pose.shapes for pose in poses])
    shapes = superimposed(shapes, shapes.mean(axis=0))
    if anatomical:
        shapes = shapes @ best_rotation(turns[usual].sum(axis=0)).T
        # If upright is often not the cheapest, this organ's shape says little about its pose.
        handicap = float(np.percentile([pose.handicap for pose in poses], 75))
        tie = min(tie * handicap**2, _WIDEST_TIE)
    badness = float(np.median([max(fit.badness for fit in pose.layers) for pose in poses]))
    priors = priors_of(shapes)
    return replace(template, priors=priors, anatomical=anatomical, tie=tie, badness=badness), shapes
