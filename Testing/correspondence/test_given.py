import numpy as np
import pytest
from matching import (
    as_labels,
    as_meshes,
    fit,
    hausdorff,
    learn,
    lumpy,
    random_pose,
    shown,
    star,
    warped,
)
from solids import ball, torus

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Surface, lengths
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.icosphere import icosphere

SPHERE = icosphere(1002)
# In another order, so that the mesh is not known for an icosphere and has to be mapped.
ORDER = np.random.default_rng(3).permutation(1002)
DIRECTIONS, FACES = SPHERE.points[ORDER], np.argsort(ORDER)[SPHERE.faces]
BASE = Surface(lumpy(DIRECTIONS), FACES)


def reparameterised(rng):
    return Surface(lumpy(DIRECTIONS @ random_pose(rng).rotation), FACES)


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(4)
    meshes = [warped(BASE, rng).transformed(random_pose(rng).matrix) for _ in range(4)]
    return meshes, learn([as_meshes(mesh) for mesh in meshes])


def test_auto_keeps_a_true_correspondence(cohort):
    meshes, template = cohort
    stored = Template.from_arrays(template.to_arrays())
    result = fit(stored, as_meshes(meshes[1]))
    assert stored.method == result.method == "given"
    assert lengths(shown(stored, result).points - meshes[1].points).max() < 0.15
    np.testing.assert_array_equal(shown(stored, result).faces, FACES)


def test_equal_triangles_do_not_prove_correspondence(rng):
    organs = [as_meshes(reparameterised(rng)) for _ in range(3)]
    template = learn(organs)
    assert template.method != "given"
    first, second = (shown(template, fit(template, organ)).points for organ in organs[:2])
    assert lengths(first - second).mean() < 0.5
    assert learn(organs, method="given").method == "given"


def test_a_later_shape_that_does_not_correspond_is_mapped_to_the_same_vertices(cohort, rng):
    for organ in (as_meshes(reparameterised(rng)), as_labels(BASE)):
        result = fit(cohort[1], organ)
        assert result.method == "map"
        assert "'map'" in result.notes[0]
        assert lengths(shown(cohort[1], result).points - BASE.points).mean() < 1.2


def test_holes_stay_open_and_caps_are_not_measured(rng):
    kept = DIRECTIONS[:, 2] < 0.8
    faces = (np.cumsum(kept) - 1)[FACES[kept[FACES].all(axis=1)]]
    meshes = [warped(Surface(BASE.points[kept], faces), rng) for _ in range(3)]
    template = learn([as_meshes(mesh) for mesh in meshes])
    result = fit(template, as_meshes(meshes[0]))
    assert result.method == "given"
    np.testing.assert_array_equal(shown(template, result).faces, faces)
    assert len(result.errors[0].backward) == len(result.samples[0]) == kept.sum()
    assert hausdorff(result) < 0.3


def test_the_users_sphere_is_used_wherever_it_lies():
    sphere = Surface(100 * DIRECTIONS + [3, 4, 5], FACES)
    egg = as_meshes(Surface(DIRECTIONS * [10, 20, 30], FACES))
    template = learn([egg], sphere=[sphere])
    np.testing.assert_allclose(template.meshes[0].directions, DIRECTIONS, atol=1e-9)
    assert hausdorff(fit(template, egg, degree=1)) < 1e-6


def test_gaps_in_the_users_sphere_are_noted():
    crowded = DIRECTIONS + np.array([0, 0, 0.9])
    template = learn(
        [as_meshes(BASE)], sphere=[Surface(crowded / lengths(crowded)[:, None], FACES)]
    )
    assert "gaps" in fit(template, as_meshes(BASE)).notes[0]
    assert not fit(template, as_meshes(BASE), degree=3).notes


def test_a_mirrored_mesh_keeps_its_vertices(rng):
    image = warped(BASE, rng).transformed(np.diag([-1.0, 1, 1, 1]))
    organs = [as_meshes(BASE), as_meshes(image)]
    template = learn(organs, mirror=True)
    results = [fit(template, organ) for organ in organs]
    assert [result.method for result in results] == ["given", "given"]
    assert results[0].mirrored != results[1].mirrored
    assert shown(template, results[1]).volume() == pytest.approx(image.volume(), rel=0.01)


def test_too_few_vertices_are_refused_and_auto_avoids_them(cohort):
    with pytest.raises(SRDSError, match="too few for degree 30"):
        fit(cohort[1], as_meshes(cohort[0][0]), degree=30)
    assert learn([as_meshes(star(162))] * 2).method == "map"
    assert learn([as_meshes(BASE)] * 2, degree=30).method == "map"


def test_a_lone_mesh_has_no_correspondence_to_keep():
    assert learn([as_meshes(BASE)]).method == "map"


def test_meshes_with_a_handle_keep_their_vertices(rng):
    ring = as_labels(torus(major=12, minor=10), spacing=1.5).closed[0]
    meshes = [warped(ring, rng, 0.03) for _ in range(3)]
    template = learn([as_meshes(mesh) for mesh in meshes])
    result = fit(template, as_meshes(meshes[1]))
    assert ring.euler_number() == 0
    assert result.method == "given"
    assert np.median(lengths(shown(template, result).points - meshes[1].points)) < 0.2


def test_a_correspondence_that_the_user_vouched_for_is_not_doubted_later(rng):
    organs = [as_meshes(reparameterised(rng)) for _ in range(3)]
    stored = Template.from_arrays(learn(organs, method="given").to_arrays())
    assert fit(stored, as_meshes(reparameterised(rng))).method == "given"


def test_what_given_cannot_take_is_refused_by_name(cohort):
    with pytest.raises(SRDSError, match="same vertices and triangles"):
        fit(cohort[1], as_meshes(star()), strict=True)
    with pytest.raises(SRDSError, match="label maps"):
        learn([as_labels(BASE)], method="given")
    with pytest.raises(SRDSError, match="own vertices and triangles"):
        learn([as_meshes(BASE)], sphere=[ball()])
    with pytest.raises(SRDSError, match="not round"):
        learn([as_meshes(BASE)], sphere=[BASE])
    with pytest.raises(SRDSError, match="method='given'"):
        learn([as_meshes(BASE)], sphere=[Surface(DIRECTIONS, FACES)], method="map")
