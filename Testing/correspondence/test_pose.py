from dataclasses import replace

import numpy as np
import pytest
from matching import (
    as_labels,
    as_meshes,
    degrees_between,
    fit,
    learn,
    random_pose,
    shown,
    star,
    warped,
)
from scipy.spatial.transform import Rotation

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Surface, lengths
from SRDSLib.correspondence.learning import subject_template
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.icosphere import icosphere

MIRROR = np.diag([-1.0, 1, 1, 1])
HALF_TURN = np.diag([1.0, -1, -1])


def ellipsoid(*radii):
    sphere = icosphere(2562)
    return Surface(sphere.points * radii, sphere.faces)


def turned(surface, rotation):
    return surface.transformed(Similarity(rotation, np.zeros(3)).matrix)


def spin(degrees):
    return Rotation.from_euler("z", degrees, degrees=True).as_matrix()


def dented(place):
    """An ellipsoid with a dent that no turn of a plain one explains better than another."""
    surface = ellipsoid(15, 22, 32)
    depths = 7 * np.exp(-((lengths(surface.points - surface.points[place]) / 12) ** 2))
    return Surface(surface.points - depths[:, None] * surface.vertex_normals(), surface.faces)


def test_shape_overrules_the_anatomical_axes(rng):
    template = learn([as_labels(warped(star(), rng)) for _ in range(3)])
    assert template.anatomical
    later = warped(star(), rng)
    for rotation in (HALF_TURN, spin(90), random_pose(rng).rotation):
        result = fit(template, as_labels(turned(later, rotation)), degree=8)
        assert degrees_between(result.pose.rotation, rotation) < 20
        assert not result.undecided


@pytest.mark.parametrize("radii", [(15, 22, 32), (18, 18, 32)], ids=["mirror-symmetric", "round"])
def test_a_tie_goes_to_the_anatomical_axes(radii, rng):
    tilts = Rotation.from_rotvec(rng.normal(size=(6, 3)) * 0.1).as_matrix()
    organs = [as_labels(turned(warped(ellipsoid(*radii), rng, 0.04), tilt)) for tilt in tilts]
    template = learn(organs[:3])
    results = [fit(template, organ, degree=8) for organ in organs[3:]]
    assert all(degrees_between(result.pose.rotation, np.eye(3)) < 30 for result in results)
    assert not any(result.undecided or result.mirrored for result in results)


@pytest.fixture(scope="module")
def adrift():
    """The template of a symmetric organ, with a landmark and no axes to go by."""
    template = learn([replace(as_meshes(ellipsoid(15, 22, 32)), landmarks={"tip": TIP})])
    cues = {name: cue for name, cue in template.cues.items() if "tip" in name}
    return Template.from_arrays(replace(template, cues=cues).to_arrays())


TIP = icosphere(2562).points[100] * [15, 22, 32]


def test_a_pose_that_nothing_decides_is_not_guessed_and_one_landmark_settles_it(adrift):
    organ = as_meshes(turned(dented(700), HALF_TURN))
    assert fit(adrift, organ, degree=8).undecided
    settled = fit(adrift, replace(organ, landmarks={"tip": HALF_TURN @ TIP}), degree=8)
    assert not settled.undecided
    assert degrees_between(settled.pose.rotation, HALF_TURN) < 20


def test_a_shape_whose_rival_poses_are_alike_needs_no_pose(adrift, rng):
    organ = as_meshes(ellipsoid(16, 21, 35).transformed(random_pose(rng).matrix))
    assert not fit(adrift, organ, degree=8).undecided


def test_a_landmark_pulls_the_warp():
    surface = star()
    here = surface.points[100]
    there = surface.points[np.abs(lengths(surface.points - here) - 5).argmin()]
    marked, moved = (replace(as_meshes(surface), landmarks={"spot": at}) for at in (here, there))
    template = learn([marked])
    before, after = (shown(template, fit(template, organ)).points for organ in (marked, moved))
    vertex = lengths(before - here).argmin()
    assert lengths(after[vertex] - before[vertex] - (there - here)) < 1.5


def test_another_label_turns_a_round_organ_and_a_later_case_may_lack_it(rng):
    def ventricle(degrees):
        organ = as_meshes(turned(warped(ellipsoid(20, 20, 35), rng, 0.02), spin(degrees)))
        return replace(organ, neighbours={"Jane Doe": spin(degrees) @ [35, 0, 0]})

    spins = [0, 10, 150, -70, 100]
    organs = [ventricle(degrees) for degrees in spins]
    template = learn(organs, method="map")
    results = [fit(template, organ, degree=8) for organ in organs]
    turns = np.array([spin(d).T @ r.pose.rotation for d, r in zip(spins, results, strict=True)])
    assert degrees_between(turns, turns[0]).max() < 15
    assert fit(template, replace(organs[0], neighbours={})).errors[0].hausdorff < 0.2
    assert "jane" not in str(template.to_arrays()).lower()


def test_a_label_that_lies_anywhere_does_not_turn_the_organ(rng):
    organs = [
        replace(as_meshes(warped(ellipsoid(15, 22, 32), rng, 0.04)), neighbours={"2": tumour})
        for tumour in rng.normal(size=(5, 3)) * 20
    ]
    template = learn(organs, method="map")
    turns = np.array([fit(template, organ, degree=8).pose.rotation for organ in organs])
    assert degrees_between(turns, turns[0]).max() < 25


def test_through_their_subject_scans_differ_only_by_motion(rng):
    template = learn([as_meshes(ellipsoid(15, 22, 32))])
    first = warped(star(), rng, 0.1)
    second = Surface(first.points * [0.9, 0.9, 1], first.faces)
    before = fit(template, as_meshes(first))
    after = fit(subject_template(template, before, as_meshes(first)), as_meshes(second))
    expected = shown(template, before).points * [0.9, 0.9, 1]
    assert lengths(shown(template, after).points - expected).mean() < 0.3


@pytest.mark.parametrize("told", [True, False], ids=["by side", "unasked"])
def test_mirror_images_share_vertices_and_return_to_their_own_side(told, rng):
    lefts = [warped(star(), rng) for _ in range(2)]
    organs = [
        replace(as_labels(surface), side=side * told)
        for left in lefts
        for surface, side in ((left, "left"), (left.transformed(MIRROR), "right"))
    ]
    template = learn(organs, mirror=told)
    results = [fit(template, organ) for organ in organs[:2]]
    left, right = (shown(template, result) for result in results)
    assert results[0].mirrored != results[1].mirrored
    assert lengths(left.transformed(MIRROR).points - right.points).mean() < 0.3
    assert right.volume() == pytest.approx(organs[1].closed[0].volume(), rel=0.01)
    assert results[1].folded == 0


def test_a_known_side_decides():
    organ, image = (
        replace(as_labels(s), side="left") for s in (star(), star().transformed(MIRROR))
    )
    template = learn([organ], mirror=True)
    assert fit(template, replace(organ, side="right"), degree=8).mirrored
    assert not fit(template, image, degree=8).mirrored
