"""The method "raycast": one ray from the centre through each vertex, after rigid registration."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface
from SRDSLib.correspondence.cohort import priors_of, superimposed
from SRDSLib.correspondence.mapping import match, refine
from SRDSLib.correspondence.pose import both_clouds, find_pose
from SRDSLib.correspondence.rigid import Placements, settle
from SRDSLib.correspondence.sample import Member, Run, over
from SRDSLib.correspondence.stages import DETAIL, MATCH
from SRDSLib.correspondence.target import Target
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.distance import two_way
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.rays import cast_rays
from SRDSLib.harmonics.basis import place
from SRDSLib.harmonics.transform import icosphere_transform

_DEGREE, _POINTS = DETAIL.degree, DETAIL.points


def register(template: Template, target: Target, side: str) -> tuple[Similarity, bool]:
    """The template's placement in the target's frame, and whether another nearly tied."""
    pose = find_pose(template, target, side)
    rotation, shift = pose.placement.rotation[None], pose.placement.translation[None]
    start = Placements(rotation, shift, np.zeros(1), homes=rotation)
    settled = settle(*both_clouds(template, target, MATCH.points, MATCH.degree), start, 6)
    return Similarity(settled.rotations[0], settled.shifts[0]), pose.ambiguous


def cast(layers: Sequence[Surface], rotation: Array, points: int) -> list[Array]:
    """Where the turned icosphere's rays meet each layer, if every ray meets it once."""
    samples = []
    for layer in layers:
        hits = cast_rays(layer, _centroid(layer), icosphere(points).points @ rotation.T)
        if missed := np.count_nonzero(hits.counts != 1):
            raise SRDSError(
                f"{missed} of {points} rays from the centre do not meet the surface exactly once, "
                "so ray casting cannot describe it. Use --method auto or map."
            )
        samples.append(hits.points)
    return samples


def raycast_template(
    mapped: Template, members: Sequence[Member], *, asked: bool, run: Run
) -> Template | None:
    """From the template of "map". Unless asked for, None if any organ fails or they fit worse."""
    if not asked and not all(_faces_its_centre(s) for m in members for s in m.target.layers):
        return None
    shapes = over(run, partial(_cast_shape, mapped), members)
    if not asked:
        if len(shapes) < len(members):
            return None
        errors = np.array(
            over(run, partial(_errors, mapped), list(zip(members, shapes, strict=True)))
        )
        by_rays, by_map = errors.mean(axis=0)
        if by_rays > 1.1 * by_map + 1e-3:
            return None
    stack = np.array([place(shape, placement.inverse()) for shape, placement in shapes])
    return replace(mapped, method="raycast", priors=priors_of(superimposed(stack, stack.mean(0))))


def _centroid(surface: Surface) -> Array:
    """Of the enclosed volume."""
    origin = surface.points.mean(axis=0)
    centres = surface.face_centres() - origin
    volumes = np.sum(centres * surface.face_normals(), axis=1)
    return np.asarray(origin + 0.75 * volumes @ centres / volumes.sum())


def _faces_its_centre(surface: Surface) -> bool:
    """A quick test that spares casting on organs that plainly fail."""
    away = np.sum((surface.face_centres() - _centroid(surface)) * surface.face_normals(), axis=1)
    return bool(-away[away < 0].sum() < 1e-3 * away.sum())


def _cast_shape(template: Template, member: Member) -> tuple[Array, Similarity]:
    placement, _ = register(template, member.target, member.side)
    samples = cast(member.target.layers, placement.rotation, _POINTS)
    return np.array([icosphere_transform(_POINTS, _DEGREE).analyse(x) for x in samples]), placement


def _errors(template: Template, case: tuple[Member, tuple[Array, Similarity]]) -> list[float]:
    """The Hausdorff distance by rays and by "map", in units of the organ's size."""
    member, (by_rays, _) = case
    found = match(template, member.target, member.side)
    by_map = refine(template.priors, found.shapes, member.target, found.placement, _DEGREE)
    sampling = template.samplings(_DEGREE, _POINTS)[0]
    return [
        max(
            two_way(sampling.surface(shape), layer).hausdorff
            for shape, layer in zip(shapes, member.target.layers, strict=True)
        )
        for shapes in (by_rays, place(by_map, found.placement))
    ]
