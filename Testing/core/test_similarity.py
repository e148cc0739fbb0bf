import numpy as np
import pytest
from scipy.stats import special_ortho_group

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.similarity import Similarity, umeyama


def random_similarity(dimension, rng):
    rotation = special_ortho_group.rvs(dimension, random_state=rng)
    return Similarity(rotation, rng.normal(size=dimension), rng.uniform(0.5, 2))


@pytest.mark.parametrize("dimension", [2, 3, 5])
@pytest.mark.parametrize("flat", [False, True])
def test_finds_a_planted_similarity_also_at_rank_one_less(dimension, flat, rng):
    for _ in range(10):
        truth = random_similarity(dimension, rng)
        points = rng.normal(size=(20, dimension))
        points[:, -1] *= not flat
        np.testing.assert_allclose(umeyama(points, truth(points)).matrix, truth.matrix, atol=1e-9)


def test_a_mirror_image_gets_the_best_rotation_not_a_reflection():
    corners = np.array([[x, y, z] for x in (-3, 3) for y in (-2, 2) for z in (-1, 1)], float)
    found = umeyama(corners, corners * [1, 1, -1])
    np.testing.assert_allclose(found.rotation, np.eye(3), atol=1e-12)
    assert found.scale == pytest.approx((9 + 4 - 1) / (9 + 4 + 1))


def test_points_on_a_line_are_refused():
    line = np.outer(np.arange(5.0), [1, 2, 3])
    with pytest.raises(SRDSError, match="span 1 of 3"):
        umeyama(line, line)


def test_rigid_keeps_size_and_weights_leave_points_out(rng):
    points = rng.normal(size=(20, 3))
    moved = 2 * points
    moved[0] += 100
    weights = np.r_[0, np.ones(19)]
    assert umeyama(points, moved, weights=weights).scale == pytest.approx(2)
    assert umeyama(points, moved, scaling=False).scale == 1


def test_composition_and_inverse_follow_the_matrices(rng):
    a, b = random_similarity(3, rng), random_similarity(3, rng)
    np.testing.assert_allclose((a @ b.inverse()).matrix, a.matrix @ np.linalg.inv(b.matrix))
    assert Similarity.from_matrix(a.matrix).scale == pytest.approx(a.scale)
