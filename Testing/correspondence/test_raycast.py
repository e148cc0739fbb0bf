import numpy as np
import pytest
from matching import (
    as_labels,
    as_meshes,
    c_tube,
    fit,
    hausdorff,
    learn,
    random_pose,
    shown,
    star,
    warped,
)
from solids import ball

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import lengths
from SRDSLib.geometry.distance import SurfaceLocator
from SRDSLib.geometry.icosphere import icosphere


@pytest.fixture(scope="module")
def template():
    rng = np.random.default_rng(2)
    return learn([as_labels(warped(star(), rng)) for _ in range(2)], method="raycast")


def test_one_organ_in_two_poses_gives_the_same_vertices(template, rng):
    pose = random_pose(rng)
    here, there = (fit(template, as_meshes(s)) for s in (star(), star().transformed(pose.matrix)))
    assert here.method == there.method == "raycast"
    assert lengths(pose(shown(template, here).points) - shown(template, there).points).max() < 0.5


def test_samples_are_on_the_surface_along_the_rays(template):
    result = fit(template, as_meshes(ball(20, (5, 6, 7), 2562)))
    rays = icosphere(4002).points @ result.pose.rotation.T
    np.testing.assert_allclose(result.samples[0], 20 * rays + [5, 6, 7], atol=0.05)
    assert (
        SurfaceLocator(ball(20, (5, 6, 7), 2562)).closest(result.samples[0]).distances.max() < 1e-9
    )


def test_a_c_shaped_tube_is_refused_by_rays_and_fitted_by_auto():
    organ = as_labels(c_tube(), spacing=1.0)
    with pytest.raises(SRDSError, match="exactly once"):
        learn([organ], method="raycast")
    result = fit(learn([organ]), organ)
    assert result.method == "map"
    assert hausdorff(result) < 2
    assert result.folded < 0.01


def test_a_later_shape_that_rays_cannot_take_is_mapped_unless_strict(template):
    organ = as_labels(c_tube(arc=2.0, radius=10))
    with pytest.raises(SRDSError, match="exactly once"):
        fit(template, organ, strict=True)
    result = fit(template, organ)
    assert result.method == "map"
    assert "'map'" in result.notes[0]
    assert hausdorff(result) < 2
