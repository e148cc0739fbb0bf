"""Recovery on made-up organs, whose true surfaces are known."""

from dataclasses import replace

import numpy as np
import pytest
from blobs import SMALL, blob, mesh_case
from probing import (
    FRONT,
    contours,
    facing,
    half,
    hidden_error,
    probe,
    rigidly_placed,
    score,
    with_outliers,
)
from scipy.spatial.transform import Rotation

from SRDSLib import Case, Recovery, SRDSError, Surface, simulate, train
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import unit
from SRDSLib.geometry.distance import SurfaceLocator, two_way
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.recovery.pose import PosePrior
from SRDSLib.recovery.posterior import over_spreads
from SRDSLib.registration.matching import MeshMatcher
from SRDSLib.simulation.organs import kidney

UP = np.array([0.0, 0.0, 1.0])
MIRROR = np.diag([-1.0, 1, 1, 1])


def motion(turn, shift):
    return Similarity(Rotation.from_rotvec(turn).as_matrix(), np.array(shift, float)).matrix


@pytest.fixture(scope="module")
def model():
    return train([mesh_case(seed) for seed in range(20)], **SMALL).model


@pytest.fixture(scope="module")
def recovery(model):
    return Recovery(model)


@pytest.fixture(scope="module")
def kidneys():
    cases = simulate(Case("kidney", {"surface": kidney()}), count=76, cells=400).as_cases()
    return Recovery(train(cases[:60]).model), [case.layers["surface"] for case in cases[60:]]


def test_the_unseen_side_follows_from_the_seen_one(recovery, rng):
    for truth in map(blob, range(30, 36)):
        found = recovery.fit(probe(truth, 150, rng, facing(truth, UP), 0.1))
        # The mean shape, put exactly in place, is about 0.3 mm out.
        assert score(found, [truth])[0] < 0.1
        assert found.noise == pytest.approx(0.1, rel=0.25)
        assert found.pinned_down


def test_contours_and_thousands_of_points_are_enough(recovery, rng):
    truth = blob(30)
    for points in (contours(truth, 0, 3), probe(truth, 20_000, rng, half(truth, UP), 0.1)):
        found = recovery.fit(points)
        assert score(found, [truth])[0] < 0.06
        assert found.outliers.shape == (len(points),)


def test_an_organ_far_from_its_expected_pose_is_found_and_noted(recovery, rng):
    truth = blob(31).transformed(motion([0, 2, 1], [300, 0, -100]))
    found = recovery.fit(probe(truth, 200, rng, facing(truth, UP), 0.05))
    assert np.linalg.norm(found.surfaces[0].points - truth.points, axis=1).mean() < 0.5
    assert "from its expected place" in found.notes[0]


def test_near_settles_what_a_few_points_cannot(model, recovery, rng):
    away = motion([0, 2, 1], [300, 0, -100])
    truth, other = (blob(seed, posed=False).transformed(away) for seed in (31, 32))
    points = probe(truth, 8, rng, facing(truth, UP))
    lost, found = recovery.fit(points), Recovery(model, near=other).fit(points)
    assert not lost.pinned_down
    assert score(found, [truth])[0] < min(0.5, score(lost, [truth])[0] / 2)
    assert not found.notes


def test_outliers_are_set_aside(recovery, rng):
    truth = blob(32)
    points = with_outliers(probe(truth, 150, rng, facing(truth, UP), 0.1), truth, 12, rng)
    found = recovery.fit(points)
    residuals = SurfaceLocator(truth).closest(points).distances
    assert found.outliers[residuals > 1].all()
    assert not found.outliers[residuals < 0.25].any()
    assert score(found, [truth])[0] < 0.1


def test_the_result_depends_on_neither_order_nor_repeats_nor_earlier_calls(recovery, rng):
    points = probe(blob(33), 60, rng, noise=0.2)
    first = recovery.fit(points)
    recovery.update(probe(blob(34), 60, rng))
    second = recovery.fit(rng.permutation(np.vstack([points, points[:20]])))
    np.testing.assert_array_equal(first.surfaces[0].points, second.surfaces[0].points)


@pytest.mark.parametrize("count", [1, 3, 8])
def test_a_few_points_do_not_pin_the_shape_down(recovery, rng, count):
    points = probe(blob(30), count, rng) + np.array([100, 0, 0])
    found = recovery.fit(points)
    assert SurfaceLocator(found.surfaces[0]).closest(points).distances.max() < 0.3
    assert found.fits
    assert "do not pin the shape down" in found.warnings[0]


def test_one_flat_contour_does_not_pin_the_shape_down(recovery):
    assert "in one plane" in recovery.fit(contours(blob(30), 2, 1)).warnings[0]


def test_rival_surfaces_are_pointed_out(recovery, rng):
    truth = blob(30, posed=False).transformed(motion([0, 0, np.pi / 2], [0, 0, 0]))
    found = recovery.fit(probe(truth, 12, rng, noise=0.2))
    assert "quite different surfaces" in found.warnings[0]


def test_points_of_something_else_are_not_passed_off_as_the_organ(recovery, rng):
    assert not recovery.fit(10 * probe(blob(30), 200, rng)).fits
    assert not recovery.fit(rng.uniform(-25, 25, (200, 3))).pinned_down
    assert not recovery.fit(probe(icosphere(1002), 200, rng) * 14).pinned_down


def test_the_other_sides_organ_is_recovered_as_such_with_a_warning(model, recovery, rng):
    truth, other = (blob(seed, posed=False).transformed(MIRROR) for seed in (30, 31))
    points = probe(truth, 200, rng, facing(truth, UP), 0.05)
    for found in (recovery.fit(points), Recovery(model, near=other).fit(points)):
        assert "mirror image" in found.warnings[0]
        assert score(found, [truth])[0] < 0.1


def test_a_symmetric_organ_is_not_taken_for_its_mirror_image(rng):
    def egg(name):
        x, sphere = icosphere(1442).points[:, :1], icosphere(1442)
        points = sphere.points * (1 + 0.2 * x) * rng.normal([20, 13, 9], 0.7)
        return Case(str(name), {"surface": Surface(points, sphere.faces)})

    recovery = Recovery(train(list(map(egg, range(15))), **SMALL).model)
    for truth in (egg(name).layers["surface"] for name in range(6)):
        assert not recovery.fit(probe(truth, 100, rng, facing(truth, UP), 0.1)).pose.mirrored


def test_an_organ_of_another_shape_or_size_is_pointed_out(recovery, rng):
    stout = blob(30, posed=False).transformed(np.diag([0.85, 1, 1.2, 1]))
    for truth in (stout, blob(30, scale=1.4)):
        warnings = recovery.fit(probe(truth, 40, rng, noise=0.05)).warnings
        assert any("of this organ" in warning for warning in warnings)


def test_points_are_matched_between_vertices_and_to_the_curved_surface(rng):
    directions, heights = unit(rng.normal(size=(300, 3))), rng.uniform(-0.02, 0.02, 300)
    sphere = icosphere(362)
    matches = MeshMatcher.of(sphere).match(directions * (1 + heights[:, None]))
    feet = np.einsum("pc,pca->pa", matches.shares, sphere.points[matches.corners])
    # The edges are 0.2 long, and the triangles lie up to 0.007 inside the sphere.
    np.testing.assert_allclose(unit(feet), directions, atol=0.005)
    offsets = matches.directions * matches.residuals[:, None]
    np.testing.assert_allclose(offsets, directions * heights[:, None], atol=0.001)


@pytest.mark.parametrize("count", [12, 30, 90])
def test_points_that_a_person_dragged_are_believed(kidneys, rng, count):
    recovery, (truth, *_) = kidneys
    front = rng.choice(np.flatnonzero(truth.vertex_normals() @ FRONT > 0), count, replace=False)
    points = truth.points[front]
    points[:2] += 10 * truth.vertex_normals()[front[:2]]
    found = recovery.fit(points)
    assert SurfaceLocator(found.surfaces[0]).closest(points).distances[:2].max() < 2
    assert not found.outliers.any()
    assert "(number 1, 2," in " ".join(found.notes)
    cloud = Recovery(recovery.model, point_kind="cloud").fit(points)
    assert cloud.outliers[:2].all() or count == 12


def test_a_placed_point_that_is_nowhere_near_is_named(recovery, rng):
    found = recovery.fit(np.vstack([probe(blob(30), 30, rng), [90, 0, 0]]))
    assert not found.fits
    assert "Point 31 is" in found.warnings[0]


def test_a_stated_noise_widens_the_bound(model, rng):
    points = probe(blob(30), 40, rng)
    sure, unsure = (Recovery(model, noise=noise).fit(points) for noise in (0, 1))
    assert unsure.noise == pytest.approx(1, rel=0.01)
    assert unsure.uncertainty[0].mean() > 3 * sure.uncertainty[0].mean()


def test_a_mirrored_model_finds_the_side(rng):
    cases = [replace(mesh_case(seed), side="left") for seed in range(12)]
    recovery = Recovery(train(cases, mirror=True, **SMALL).model)
    for truth in (blob(30), blob(30).transformed(MIRROR)):
        (surface,) = recovery.fit(probe(truth, 200, rng, facing(truth, UP), 0.05)).surfaces
        assert np.linalg.norm(surface.points - truth.points, axis=1).mean() < 0.5
        assert surface.volume() == pytest.approx(truth.volume(), rel=0.03)


def test_an_open_outer_wall_gives_the_inner_one_too(rng):
    def walls(seed):
        top = icosphere(1442).points[:, 2] > 0.8
        kept, faces = np.unique(blob(0).faces[~top[blob(0).faces].any(axis=1)], return_inverse=True)
        return [Surface(blob(seed, scale=s).points[kept], faces.reshape(-1, 3)) for s in (0.7, 1)]

    cases = [Case(str(n), dict(zip(("in", "out"), walls(n), strict=True))) for n in range(15)]
    truths = walls(30)
    found = Recovery(train(cases, **SMALL).model).fit(probe(truths[1], 200, rng, noise=0.05))
    for surface, truth, bound in zip(found.surfaces, truths, found.uncertainty, strict=True):
        assert surface.points.shape == truth.points.shape == (len(bound), 3)
        assert two_way(surface, truth).mean < 0.15


def test_a_model_of_one_case_still_bends(rng):
    truth = blob(30, posed=False)
    model = train([mesh_case(0, posed=False)], **SMALL).model
    found = Recovery(model).fit(probe(truth, 200, rng))
    assert score(found, [truth])[0] < two_way(blob(0, posed=False), truth).mean / 4


def test_a_simulated_kidneys_hidden_side(kidneys, rng):
    (recovery, truths), rows = kidneys, []
    for truth in truths:
        points = probe(truth, 50, rng, half(truth, FRONT))
        found = recovery.fit(points)
        rivals = (found.surfaces[0], rigidly_placed(kidney(), points))
        rows.append([*(hidden_error(s, truth) for s in rivals), score(found, [truth])[1]])
    ours, rigid, within = np.mean(rows, axis=0)
    assert ours < min(1, 0.4 * rigid)
    assert 0.85 < within < 0.97


def test_the_bound_holds_for_a_kidney_that_has_left_its_bed(kidneys, rng):
    (recovery, truths), within = kidneys, []
    for truth in (truth.transformed(motion([0.1, 0, 0.1], [5, 0, 5])) for truth in truths):
        within.append(score(recovery.fit(probe(truth, 50, rng, half(truth, FRONT), 0.3)), [truth]))
    assert 0.85 < np.mean(within, axis=0)[1] < 0.96


def test_another_patients_kidney_does_not_pass_for_noise(kidneys, rng):
    recovery, bumps = kidneys[0], 2.5 * np.sin(kidney().points / 6).sum(axis=1, keepdims=True)
    truth = Surface(kidney().points + bumps * kidney().vertex_normals(), kidney().faces)
    assert not recovery.fit(probe(truth, 50, rng, half(truth, FRONT))).pinned_down


def test_a_small_patch_does_not_pin_a_steady_organ_down(kidneys, rng):
    recovery, (truth, *_) = kidneys
    patch = np.linalg.norm(truth.face_centres() - truth.points[0], axis=1) < 10
    assert not recovery.fit(probe(truth, 100, rng, patch)).pinned_down


def test_the_next_point_helps_more_than_most_others(kidneys, rng):
    recovery, (truth, *_) = kidneys
    points = probe(truth, 30, rng, half(truth, FRONT))
    best = SurfaceLocator(truth).closest(recovery.fit(points).next_point[None]).points[0]
    left = [
        np.mean(recovery.fit(np.vstack([points, extra])).uncertainty[0] ** 2)
        for extra in (best, *probe(truth, 12, rng))
    ]
    assert left[0] < np.quantile(left[1:], 0.25)


def test_updates_follow_a_moving_organ_and_find_it_again_after_a_jump(kidneys, rng):
    recovery, (first, second, *_) = kidneys
    for frame in range(16):
        shape = Surface(first.points + frame / 15 * (second.points - first.points), first.faces)
        truth = shape.transformed(motion([0, 0, 0.03 * frame], [frame + 90 * (frame > 11), 0, 0]))
        points = probe(truth, 150, rng, facing(truth, FRONT), 0.2)
        found = recovery.update(points) if frame else recovery.fit(points)
        assert score(found, [truth])[0] < 0.5


def test_points_added_one_by_one_end_where_a_fresh_search_does(recovery, rng):
    truth = blob(35).transformed(motion([0, 2, 1], [50, 0, 0]))
    points = probe(truth, 40, rng)
    recovery.fit(points[:1])
    found = [recovery.update(points[:count]) for count in range(2, 41)][-1]
    assert two_way(found.surfaces[0], recovery.fit(points).surfaces[0]).mean < 0.03


def test_averaging_over_pose_spreads_equals_solving_each_in_full(rng):
    jacobian, residuals, now = (
        rng.normal(size=(12, 10)),
        rng.normal(size=12),
        0.3 * rng.normal(size=10),
    )
    stiffness, spreads = rng.uniform(1, 2, 10), rng.uniform(0.1, 2, (3, 6))
    expected = PosePrior(
        np.eye(3)[None], np.zeros(3), 1.0, np.ones(6), spreads, np.array([0.5, 0.3, 0.2])
    )
    root = np.linalg.inv(np.linalg.cholesky(jacobian.T @ jacobian + np.diag(stiffness)))
    step, occam = (
        root.T @ root @ (residuals @ jacobian - stiffness * now),
        -np.log(np.diag(root)).sum(),
    )
    step, root, cost, _ = over_spreads(step, root, expected, now[4:], stiffness[4:])

    seen, chances, means, squares = residuals + jacobian @ now, expected.chances.copy(), [], []
    for index, spread in enumerate(spreads):
        prior = np.diag(np.r_[np.ones(4), spread**2] / stiffness)
        inverse = np.linalg.inv(jacobian @ prior @ jacobian.T + np.eye(12))
        chances[index] *= np.sqrt(np.linalg.det(inverse)) * np.exp(-seen @ inverse @ seen / 2)
        gain = prior @ jacobian.T @ inverse
        means.append(gain @ seen)
        squares.append(prior - gain @ jacobian @ prior + np.outer(means[-1], means[-1]))
    mean, square = (np.average(moment, 0, chances) for moment in (means, squares))
    np.testing.assert_allclose(now + step, mean, atol=1e-10)
    np.testing.assert_allclose(root.T @ root, square - np.outer(mean, mean), atol=1e-10)
    misfit = np.sum((seen - jacobian @ mean) ** 2) + stiffness @ mean**2 - np.log(stiffness).sum()
    assert occam + cost + misfit / 2 == pytest.approx(-np.log(chances.sum()))


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.empty((0, 3)), "no points"),
        (np.ones((5, 2)), "x, y, z"),
        ([[0, np.nan, 1]], "not numbers"),
    ],
)
def test_unusable_points_are_refused(recovery, points, cause):
    with pytest.raises(SRDSError, match=cause):
        recovery.fit(points)


def test_unusable_options_are_refused(model):
    with pytest.raises(SRDSError, match="noise"):
        Recovery(model, noise=-1)
    with pytest.raises(SRDSError, match="not like the model's organ"):
        Recovery(model, near=blob(30, scale=10))
