import numpy as np
import pytest
from matching import as_labels, fit, learn, random_pose, shown, star, warped
from scipy.spatial.transform import Rotation
from SRDSLib.correspondence.rigid import AXIS_TURNS, angles_between

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Surface, lengths
from SRDSLib.geometry.icosphere import icosphere

MIRROR = np.diag([-1.0, 1, 1, 1])


def ellipsoid(*radii):
    sphere = icosphere(2562)
    return Surface(sphere.points * radii, sphere.faces)


def turned(surface, rotation):
    return surface.transformed(Similarity(rotation, np.zeros(3)).matrix)


def test_shape_overrules_the_anatomical_axes(rng):
    template = learn([as_labels(warped(star(), rng)) for _ in range(3)], method="map")
    assert template.anatomical
    later = warped(star(), rng)
    for rotation in (*AXIS_TURNS[::3], random_pose(rng).rotation):
        result = fit(template, as_labels(turned(later, rotation)), degree=8)
        assert angles_between(result.pose.rotation, rotation) < 15
        assert not result.ambiguous


@pytest.mark.parametrize("radii", [(15, 22, 32), (18, 18, 32)], ids=["mirror-symmetric", "round"])
def test_a_tie_goes_to_the_anatomical_axes_and_is_flagged(radii, rng):
    tilts = Rotation.from_rotvec(rng.normal(size=(6, 3)) * 0.1).as_matrix()
    organs = [as_labels(turned(warped(ellipsoid(*radii), rng, 0.015), tilt)) for tilt in tilts]
    template = learn(organs[:3], method="map")
    results = [fit(template, organ, degree=8) for organ in organs[3:]]
    assert all(angles_between(result.pose.rotation, np.eye(3)) < 30 for result in results)
    assert any(result.ambiguous for result in results)


@pytest.mark.parametrize("sides", [["left", "right"] * 2, None], ids=["by side", "by shape"])
def test_mirror_images_share_vertices_and_return_to_their_own_side(sides, rng):
    lefts = [warped(star(), rng) for _ in range(2)]
    organs = [as_labels(s) for left in lefts for s in (left, left.transformed(MIRROR))]
    template = learn(organs, sides=sides, method="map", mirror=True)
    results = [fit(template, organs[i], side=sides[i] if sides else "") for i in range(2)]
    left, right = (shown(template, result) for result in results)
    assert results[0].mirrored != results[1].mirrored
    assert lengths(left.transformed(MIRROR).points - right.points).mean() < 0.3
    assert right.volume() == pytest.approx(organs[1].closed[0].volume(), rel=0.01)
    assert results[1].folded == 0


def test_a_known_side_decides_and_nothing_is_mirrored_unasked():
    organ, image = as_labels(star()), as_labels(star().transformed(MIRROR))
    template = learn([organ], sides=["left"], method="map", mirror=True)
    assert fit(template, organ, side="right", degree=8).mirrored
    assert not fit(template, image, side="left", degree=8).mirrored
    assert not fit(learn([organ], sides=["left"], method="map"), image, side="right").mirrored
