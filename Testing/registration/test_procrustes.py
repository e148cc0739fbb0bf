import numpy as np
import pytest
from blobs import blob
from scipy.spatial.transform import Rotation

from SRDSLib.core.similarity import Similarity
from SRDSLib.harmonics.basis import place
from SRDSLib.harmonics.transform import icosphere_transform
from SRDSLib.registration.procrustes import centroid_size, generalised_procrustes

TRANSFORM = icosphere_transform(1442, 8)


def coefficients(seed):
    return TRANSFORM.analyse(blob(seed).points)[None]


def random_pose(rng, mirrored=False):
    rotation = Rotation.from_quat(rng.normal(size=4)).as_matrix() * (-1 if mirrored else 1)
    return Similarity(rotation, 100 * rng.normal(size=3), rng.uniform(0.5, 2))


def test_placing_coefficients_moves_the_surface(rng):
    pose, shape = random_pose(rng), coefficients(0)
    np.testing.assert_allclose(
        TRANSFORM.synthesise(place(shape, pose)[0]), pose(TRANSFORM.synthesise(shape[0])), atol=1e-9
    )


def test_copies_under_similarities_and_mirrors_have_one_shape(rng):
    mirrored = [False, True, True, False, True]
    cases = np.array([place(coefficients(0), random_pose(rng, side)) for side in mirrored])
    frame = generalised_procrustes(cases, mirrored, "similarity")
    for case, side in zip(cases, mirrored, strict=True):
        shape, pose = frame.separate(case, mirrored=side)
        np.testing.assert_allclose(shape, frame.mean, atol=1e-8)
        assert pose.mirrored == side
        assert pose.scale * centroid_size(frame.mean) == pytest.approx(centroid_size(case))


@pytest.mark.parametrize("align", ["similarity", "rigid", "none"])
def test_the_pose_puts_every_case_back(align):
    cases = np.array([coefficients(seed) for seed in range(4)])
    frame = generalised_procrustes(cases, [False] * 4, align)
    for case in cases:
        shape, pose = frame.separate(case)
        np.testing.assert_allclose(place(shape, pose), case, atol=1e-9)
        assert (pose.scale == 1) == (align != "similarity")


def test_the_mean_does_not_depend_on_the_cases_poses(rng):
    cases = np.array([coefficients(seed) for seed in range(6)])
    moved = np.array(
        [place(c, Similarity(random_pose(rng).rotation, rng.normal(size=3))) for c in cases]
    )
    first, second = (generalised_procrustes(c).mean for c in (cases, moved))
    np.testing.assert_allclose(first, second, atol=1e-5)
