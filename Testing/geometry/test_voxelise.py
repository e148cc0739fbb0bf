import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from solids import ball, box, hull, joined, torus

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Surface, lengths
from SRDSLib.geometry.voxelise import voxelise, voxelise_at


def centres(mask):
    indices = np.moveaxis(np.indices(mask.voxels.shape)[::-1], 0, -1)
    return indices @ mask.voxel_to_world[:3, :3].T + mask.voxel_to_world[:3, 3]


@pytest.mark.parametrize("handedness", [1, -1])
@pytest.mark.parametrize("start", [(-25, -20, -6), (-3, 2, -1)], ids=["whole", "cut"])
def test_torus_on_an_oblique_grid(handedness, start):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix() * [0.7, handedness, 3]
    matrix[:3, 3] = matrix[:3, :3] @ start
    mask = voxelise(torus(), (13, 41, 51), matrix)
    x, y, z = np.moveaxis(centres(mask), -1, 0)
    height = np.hypot(np.hypot(x, y) - 10, z) - 4
    assert mask.voxels.sum() > 100
    assert mask.voxels[height < -0.07].all()
    assert not mask.voxels[height > 0.07].any()


def test_rows_through_vertices_and_edges_leave_no_streak():
    octahedron = hull(np.vstack([np.eye(3), -np.eye(3)]) * 6 + 8)
    mask = voxelise(octahedron, (17, 17, 17), np.eye(4))
    steps = np.abs(centres(mask) - 8).sum(axis=-1)
    assert mask.voxels[steps < 6].all()
    assert not mask.voxels[steps > 6].any()


def test_boxes_that_share_a_side_share_no_voxel():
    a, b = (voxelise(box([x, 1, 1], [x + 3, 5, 6]), (9, 9, 9), np.eye(4)).voxels for x in (1, 4))
    assert a.sum() == b.sum() == 60
    assert not (a & b).any()


def test_overlaps_stay_filled_and_cavities_empty():
    cavity = box([0.5] * 3, [1.5] * 3)
    solid = joined(box([-0.5] * 3, [4.5] * 3), box([2.5] * 3, [6.5] * 3))
    solid = joined(solid, Surface(cavity.points, cavity.faces[:, ::-1]))
    assert voxelise(solid, (8, 8, 8), np.eye(4)).voxels.sum() == 5**3 + 4**3 - 2**3 - 1


@pytest.mark.parametrize("centre", [(-9, 4, 4), (20, 4, 4), (4, -9, 4), (4, 4, 20)])
def test_surface_off_the_grid(centre):
    assert not voxelise(ball(3, centre), (8, 8, 8), np.eye(4)).voxels.any()


def test_grid_inside_the_surface():
    assert voxelise(ball(100), (3, 4, 5), np.eye(4)).voxels.all()


@pytest.mark.parametrize("spacing", [0.4, np.array([0.3, 0.5, 1.1])])
def test_one_grid_holds_every_surface(spacing):
    balls = [(10, (100, -50, 3)), (4, (115, -50, 9))]
    masks = voxelise_at([ball(*place, points=4002) for place in balls], spacing, margin=3)
    np.testing.assert_array_equal(masks[0].voxel_to_world, masks[1].voxel_to_world)
    for mask, (radius, centre) in zip(masks, balls, strict=True):
        np.testing.assert_allclose(mask.spacing, spacing)
        wrong = mask.voxels != (lengths(centres(mask) - centre) < radius)
        assert (np.abs(lengths(centres(mask)[wrong] - centre) - radius) < 0.01).all()
        assert mask.voxels[3:-3, 3:-3, 3:-3].sum() == mask.voxels.sum()
        volume = mask.voxels.sum() * mask.spacing.prod()
        assert volume == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.02)


def test_too_many_voxels():
    with pytest.raises(SRDSError, match="larger voxels"):
        voxelise_at([ball(100)], 0.001)
