import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from spoon import similarity_directions

from SRDSLib import Mask, SRDSError, minimal_deformation
from SRDSLib.core.similarity import Similarity

SHAPE = (9, 11, 13)
# Slanted, left-handed and far from the origin.
GRID = np.array([[0, 2.0, 0.3, 400], [1.5, 0, 0, -250], [0.2, 0, 3.0, 1200], [0, 0, 0, 1]])
POINTS = np.moveaxis(np.indices(SHAPE)[::-1], 0, -1) @ GRID[:3, :3].T + GRID[:3, 3]
MOTION = Similarity(Rotation.from_rotvec([0.3, 0, 0.4]).as_matrix(), np.array([5.0, -7, 2]), 1.2)


def rms(vectors):
    return np.sqrt(np.mean(np.sum(vectors**2, axis=-1)))


@pytest.fixture
def bend():
    """A deformation of 0.02 mm with no part that a similarity could make."""
    wave = np.sin(POINTS[..., [1, 2, 0]] / 5).ravel()
    directions = similarity_directions(POINTS.reshape(-1, 3))
    wave = (wave - directions @ (wave @ directions)).reshape(POINTS.shape)
    return 0.02 * wave / rms(wave)


def test_a_similarity_leaves_nothing():
    found = minimal_deformation(MOTION(POINTS) - POINTS, GRID)
    np.testing.assert_allclose(found.similarity.matrix, MOTION.matrix, atol=1e-7)
    assert np.abs(found.vectors).max() < 1e-8
    assert found.angle == pytest.approx(np.degrees(0.5))
    centre = POINTS.mean(axis=(0, 1, 2))
    assert found.shift == pytest.approx(np.linalg.norm(MOTION(centre) - centre))


def test_a_deformation_is_found_again_under_a_similarity(bend):
    field = MOTION(POINTS + bend) - POINTS
    found = minimal_deformation(field, GRID)
    np.testing.assert_allclose(found.vectors, bend, atol=2e-4)
    np.testing.assert_allclose(found.similarity(POINTS + found.vectors), POINTS + field, atol=1e-8)
    assert (found.before, found.after) == pytest.approx((rms(field), 0.02), rel=1e-3)


def test_no_other_similarity_leaves_less(bend, rng):
    found = minimal_deformation(MOTION(POINTS + 200 * bend) - POINTS, GRID)
    moved = POINTS + found.vectors - found.centre
    for turn, shift, growth in rng.normal(0, 1e-3, (50, 3, 3)):
        nudge = Similarity(Rotation.from_rotvec(turn).as_matrix(), shift, 1 + growth[0])
        assert rms(nudge(moved) + found.centre - POINTS) > found.after


def test_without_scaling_growth_remains():
    found = minimal_deformation(MOTION(POINTS) - POINTS, GRID, scaling=False)
    assert found.similarity.scale == 1
    np.testing.assert_allclose(found.vectors, 0.2 * (POINTS - found.centre), atol=1e-8)


def test_only_the_mask_counts_though_it_has_another_grid(rng):
    field = rng.normal(0, 20, POINTS.shape)
    box = np.s_[2:6, 3:9, 4:12]
    field[box] = (MOTION(POINTS) - POINTS)[box]
    finer = np.diag([1 / 3, 1 / 3, 1 / 3, 1])
    finer[:3, 3] = np.array([4, 3, 2]) - 1 / 3
    found = minimal_deformation(field, GRID, Mask(np.ones((12, 18, 24), bool), GRID @ finer))
    assert found.voxels == 4 * 6 * 8
    np.testing.assert_allclose(found.similarity.matrix, MOTION.matrix, atol=1e-7)
    np.testing.assert_allclose(found.similarity(POINTS + found.vectors), POINTS + field, atol=1e-7)


def test_one_slice_is_enough_and_one_row_is_not():
    field = MOTION(POINTS) - POINTS
    found = minimal_deformation(field[:1], GRID)
    np.testing.assert_allclose(found.similarity.matrix, MOTION.matrix, atol=1e-7)
    with pytest.raises(SRDSError, match="span 1 of 3"):
        minimal_deformation(field[:1, :1], GRID)


def test_a_mask_that_lies_elsewhere_is_refused():
    with pytest.raises(SRDSError, match="none of the field's voxels"):
        minimal_deformation(POINTS, GRID, Mask(np.ones(SHAPE, bool), np.eye(4)))


def test_a_single_voxel_is_refused(rng):
    for voxel in rng.integers(0, SHAPE, (10, 3)):
        one = np.zeros(SHAPE, bool)
        one[tuple(voxel)] = True
        with pytest.raises(SRDSError, match="undecided"):
            minimal_deformation(MOTION(POINTS) - POINTS, GRID, Mask(one, GRID))
