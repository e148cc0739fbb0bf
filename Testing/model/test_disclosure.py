"""No training case can be read out of a saved model. `keep_cases` shows that each try can work."""

from dataclasses import replace

import numpy as np
import pytest
from readout import left_by_best_guess, stored_arrays, stored_shapes
from scipy.stats import ortho_group

import SRDSLib as srds
from SRDSLib.core.surface import unit
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import at_degree, harmonic_degrees, place
from SRDSLib.harmonics.transform import icosphere_transform
from SRDSLib.io.archive import read_header
from SRDSLib.io.meshes import write_mesh
from SRDSLib.registration.procrustes import procrustes_pose

SPHERE, TRANSFORM = icosphere(362), icosphere_transform(362, 6)
EGG = SPHERE.points * [30, 20, 14] * (1 + 0.2 * SPHERE.points[:, :1] * SPHERE.points[:, 1:2])


def organs(count, rng, strength=1.0):
    """(count, vertices, 3), which differ in more ways than there are organs."""
    spectrum = strength / (1 + harmonic_degrees(6)[:, None])
    return EGG + TRANSFORM.synthesise(spectrum * rng.normal(size=(count, 49, 3)))


def as_cases(points, **columns):
    return [
        srds.Case(
            f"case{i}",
            {"surface": srds.Surface(each, SPHERE.faces)},
            **{name: cells[i] for name, cells in columns.items()},
        )
        for i, each in enumerate(points)
    ]


def saved(path, cases, **options):
    """The model in memory, and every array of its file."""
    model = srds.train(cases, degree=6, method="given", **options).model
    srds.save_model(model, path)
    return model, stored_arrays(path)


@pytest.mark.parametrize("options", [{}, {"max_atoms": 1}, {"epsilon": 0.1, "eta": 0.1}])
def test_no_stored_vector_is_a_case_even_a_lone_one(tmp_path, rng, options):
    points = organs(14, rng, strength=0.4)
    points[5] += 12 * np.exp(-np.sum((SPHERE.points - [0, 0.6, 0.8]) ** 2, axis=1))[:, None] ** 3
    model, arrays = saved(tmp_path / "m.srds", as_cases(points), **options)
    assert left_by_best_guess(model.cases.shapes, arrays).min() > 0.3
    assert "leave out 1" in model.disclosure

    whole, arrays = saved(tmp_path / "m.srds", as_cases(points), keep_cases=True, **options)
    del arrays["cases.shapes"]
    assert left_by_best_guess(whole.cases.shapes, arrays).min() < 0.1


def test_the_stored_bases_together_span_no_case(tmp_path, rng):
    def least_outside(**options):
        model, arrays = saved(tmp_path / "m.srds", cases, **options)
        learned = {name: a for name, a in arrays.items() if "recovery" not in name}
        learned.pop("cases.shapes", None)
        _, sizes, axes = np.linalg.svd(unit(stored_shapes(learned).reshape(-1, 147)))
        own = (model.cases.shapes - model.pca.mean).reshape(len(cases), -1)
        return np.linalg.norm(unit(own) @ axes[np.sum(sizes > 1e-5) :].T, axis=1).min()

    cases = as_cases(organs(24, rng))
    assert least_outside() > 0.05
    assert least_outside(keep_cases=True) < 1e-4


def test_a_cohort_of_other_shapes_gives_the_same_mean_modes_and_atoms(tmp_path, rng):
    """Mixing the cases by a rotation that keeps their mean keeps their covariance too."""
    points = organs(24, rng)
    contrasts = np.linalg.svd(np.eye(24) - 1 / 24)[0][:, :23]
    mixing = 1 / 24 + contrasts @ ortho_group.rvs(23, random_state=rng) @ contrasts.T
    twins = np.tensordot(mixing, points, 1)
    apart = np.linalg.norm((points[:, None] - twins).reshape(24, 24, -1), axis=2).min()
    assert apart > 0.5 * np.linalg.norm(points[0] - points.mean(axis=0))

    # In the harmonics of one map to the sphere, so that nothing but the cases differs.
    write_mesh(tmp_path / "sphere.vtp", SPHERE)
    options = {"align": "none", "sphere": tmp_path / "sphere.vtp"}
    first, second = (saved(tmp_path / "m.srds", as_cases(p), **options)[1] for p in (points, twins))
    for name in ("mean", "pca.mean", "pca.modes", "pca.deviations", "dictionary.atoms"):
        np.testing.assert_allclose(np.abs(first[name]), np.abs(second[name]), atol=1e-6)


@pytest.mark.parametrize("copies", [0, 1])
def test_the_templates_mean_beside_the_models_gives_no_case(tmp_path, rng, copies):
    """It would, were one a mean of all but one case, or of one case twice."""
    points = organs(12 if copies else 25, rng)
    model, arrays = saved(tmp_path / "m.srds", as_cases([*points, *points[:copies]]))
    mean, other = arrays["mean"], at_degree(arrays["template.means"], 6)
    difference = place(other, procrustes_pose(other, mean)) - mean
    own = (model.cases.shapes - mean).reshape(len(points), -1)
    assert np.abs(unit(own) @ unit(difference.ravel())).max() < 0.9


def test_no_position_group_or_name_of_a_case_is_stored(tmp_path, rng):
    places = rng.uniform(200, 900, (10, 1, 3))
    cases = as_cases(organs(10, rng) + places, subject=[f"Smith{i}" for i in range(10)])
    for keep in (False, True):
        model, arrays = saved(tmp_path / "m.srds", cases, keep_cases=keep)
        numbers = np.concatenate([array.ravel() for array in arrays.values()])
        positions = model.cases.poses[:, :3, 3].ravel()
        assert np.isclose(numbers[:, None], positions, rtol=1e-6).any() == keep
        assert any(len(array) == 10 for array in arrays.values() if array.ndim > 1) == keep
        assert b"Smith" not in (tmp_path / "m.srds").read_bytes()


def test_families_keep_their_subspaces_and_a_small_one_loses_its_own(tmp_path, rng):
    def family(count):
        centre, *others = organs(3, rng, strength=1.5)
        return centre + np.tensordot(rng.uniform(-0.3, 0.3, (count, 2)), others - centre, 1)

    options = {"align": "none", "epsilon": 1e-4, "eta": 1e-3, "max_atoms": 4}
    cases = as_cases(np.concatenate([family(12), family(12)]))
    model, _ = saved(tmp_path / "m.srds", cases, **options)
    assert model.dictionary.sizes.tolist() == [3] * 6  # a centre and two modes
    errors = srds.evaluate(model, cases, coder="best", delta=0).values("hausdorff_to_harmonic_mm")
    assert errors.max() < 0.02

    cases += [replace(as_cases(organs(1, rng, strength=2))[0], name="lone")]
    assert saved(tmp_path / "m.srds", cases, **options)[0].dictionary.subspace_counts == (2,) * 3
    whole, _ = saved(tmp_path / "m.srds", cases, keep_cases=True, **options)
    assert whole.dictionary.subspace_counts == (3,) * 3


@pytest.mark.parametrize(
    ("subjects", "words"),
    [
        ("aAaaaaaaaaaa", "of one patient"),
        ("abcabcabcabc", "only 3"),
        ("abcdefghijkl", "no one case"),
    ],
)
def test_a_model_says_whose_it_is(tmp_path, rng, subjects, words):
    saved(tmp_path / "m.srds", as_cases(organs(12, rng), subject=subjects))
    assert words in srds.load_model(tmp_path / "m.srds").disclosure
    assert words in read_header(tmp_path / "m.srds")["disclosure"]


def test_copies_do_not_make_a_crowd(tmp_path, rng):
    model, _ = saved(tmp_path / "m.srds", as_cases(np.tile(organs(3, rng), (4, 1, 1))))
    assert "only 3" in model.disclosure


def test_all_but_repursuit_and_retuning_works_without_the_cases(tmp_path, rng):
    points = organs(16, rng) * np.where(np.arange(16) % 2, 1, 1.3)[:, None, None]
    cases = as_cases(points, group=["large", "small"] * 8)
    trained, _ = saved(tmp_path / "m.srds", cases[:14])
    loaded = srds.load_model(tmp_path / "m.srds")
    assert loaded.cases is None

    def uses(model):
        within = srds.evaluate(model, cases[14:], tolerance=0.5)
        assert within.ok and within.values("hausdorff_mm").max() <= 0.5
        assert [found.group for found in srds.classify(model, cases[14:]).rows] == [
            "large",
            "small",
        ]
        recovered = srds.Recovery(model).fit(points[14, ::4])
        quality = srds.mode_quality(srds.shape_modes(model))
        return [
            *within.values("novelty"),
            *within.values("correspondence_outlier"),
            *model.scores(cases[14:]).ravel(),
            *quality.generalisation,
            *recovered.surfaces[0].points[0],
        ]

    np.testing.assert_allclose(uses(loaded), uses(trained), atol=1e-6)
    wider = replace(loaded.settings, max_atoms=3)
    for use in (
        lambda: loaded.encode(cases[14:], coder="repursuit"),
        lambda: loaded.retuned(wider),
    ):
        with pytest.raises(srds.SRDSError, match="keep_cases=True"):
            use()

    kept, _ = saved(tmp_path / "m.srds", cases[:14], keep_cases=True)
    loaded = srds.load_model(tmp_path / "m.srds")
    assert loaded.encode(cases[14:], coder="repursuit")["case14"].nonzeros > 3
    wider = replace(loaded.settings, max_atoms=3)
    assert loaded.retuned(wider).fingerprint == kept.retuned(wider).fingerprint != kept.fingerprint
    assert loaded.retuned(trained.settings).fingerprint == trained.fingerprint
