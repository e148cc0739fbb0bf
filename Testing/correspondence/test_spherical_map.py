import numpy as np
import pytest
from matching import c_tube, star
from solids import ball, box, joined, torus

from SRDSLib.core.surface import Surface, lengths
from SRDSLib.correspondence.spherical_map import envelope, is_sphere, map_to_sphere
from SRDSLib.correspondence.target import TargetSurface
from SRDSLib.geometry.distance import two_way


@pytest.mark.parametrize("surface", [star(), c_tube()], ids=["star", "tube"])
def test_the_map_is_one_to_one_and_keeps_shares_of_area(surface):
    shares = surface.face_areas() / surface.face_areas().sum()
    sphere = Surface(map_to_sphere(surface, shares), surface.faces)
    assert np.all(np.sum(sphere.face_normals() * sphere.face_centres(), axis=1) > 0)
    assert sphere.face_areas().sum() == pytest.approx(4 * np.pi, rel=0.02)
    assert shares @ np.abs(sphere.face_areas() / (4 * np.pi * shares) - 1) < 0.2


def test_a_ball_beside_a_ring_is_not_a_sphere_though_their_euler_numbers_say_so():
    assert is_sphere(ball())
    assert not is_sphere(torus())
    assert not is_sphere(joined(ball(centre=(40, 0, 0)), torus()))


def test_the_envelope_of_a_ring_has_no_handle_and_stays_near():
    ring = torus(major=10, minor=7)
    copy = envelope(ring, ring.points, 1.0)
    assert is_sphere(copy)
    assert copy.volume() == pytest.approx(ring.volume(), rel=0.35)
    assert two_way(copy, ring).hausdorff < 4


def test_the_envelope_keeps_a_wall_thinner_than_its_voxels():
    target = TargetSurface(box((0, 0, 0), (60, 40, 0.2)))
    copy = envelope(target.surface, target.cloud().points.T, 0.1)
    assert is_sphere(copy)
    assert two_way(copy, target.surface).hausdorff < 0.3


def test_large_triangles_are_sampled_evenly_by_area():
    target = TargetSurface(box((0, 0, 0), (10, 20, 60)))
    cloud = target.cloud()
    points = target.frame(cloud.points.T)
    assert cloud.areas[points[:, 2] < 15].sum() / cloud.areas.sum() == pytest.approx(
        (200 + 15 * 60) / 4000, abs=0.06
    )
    probes = np.column_stack([np.zeros(50), np.full(50, 7), np.linspace(0, 60, 50)])
    assert lengths(probes[:, None] - points).min(axis=1).max() < 2
