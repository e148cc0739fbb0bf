from dataclasses import replace

import numpy as np
import pytest
from real_cases import heartbeat
from spoon import OPTIONS, fitted, posed_spoons, shifted_spoons, similarity_shares, spoon_case

from SRDSLib import SRDSError, mode_quality, shape_modes, train
from SRDSLib.workflows.pipeline import train_model


def modes_of(cohort, align="similarity"):
    return shape_modes(train_model(replace(cohort, settings=replace(cohort.settings, align=align))))


@pytest.fixture(scope="module")
def spoons():
    cases, weights = posed_spoons(60, np.random.default_rng(0))
    return fitted(cases), weights


def test_two_modes_rebuild_the_spoon_only_once_the_similarity_is_out(spoons):
    without, left_in = (mode_quality(modes_of(spoons[0], a)) for a in ("similarity", "none"))
    assert (without.runs, without.left_out) == (10, 10)
    assert without.relative_error[0] == 1 and without.relative_error[1] > 0.3
    assert without.relative_error[2] < 0.01
    assert left_in.relative_error[2] > 0.5
    assert without.compactness[2] > 0.9999 > 0.7 > left_in.compactness[2]


def test_few_samples_mix_the_similarity_into_the_first_modes(rng):
    pool = fitted(shifted_spoons(200, rng), degree=4)
    few = [replace(pool, cases=pool.cases[start : start + 5]) for start in range(0, 60, 5)]
    mixed = np.mean([similarity_shares(modes_of(cohort, "none")) for cohort in few], axis=0)
    assert mixed[0] < 0.85 and mixed[1] > 0.1
    assert similarity_shares(modes_of(pool, "none"))[0] > 0.95
    assert similarity_shares(modes_of(few[0])).max() < 0.01


def test_the_deviations_are_the_true_ones_in_millimetres(spoons):
    cohort, weights = spoons
    found = modes_of(cohort)
    truth = np.sqrt(np.linalg.eigvalsh(np.cov(weights.T)))[::-1]
    np.testing.assert_allclose(found.deviations[:2], truth, rtol=0.03)
    assert found.shares.sum() == pytest.approx(1)
    move = found.surfaces([0, 3])[0].points - found.surfaces()[0].points
    assert np.sqrt(np.mean(np.sum(move**2, axis=1))) == pytest.approx(3 * found.deviations[1])


def test_specificity_is_the_distance_of_a_random_shape_from_the_nearest():
    """Between two shapes at -2 and 2 mm, a normal draw of deviation sqrt(8) has a known mean."""
    found = modes_of(fitted([spoon_case(str(w), [w, 0]) for w in (-2, 2)]))
    draws = np.random.default_rng(1).normal(0, np.sqrt(8), 100_000)
    quality = mode_quality(found)
    assert quality.specificity == pytest.approx([2, np.abs(np.abs(draws) - 2).mean()], rel=0.1)
    assert quality.generalisation == pytest.approx([4, 4], rel=0.02)
    assert (quality.runs, quality.left_out) == (2, 1)


def test_a_subject_does_not_explain_its_own_second_scan():
    weights = {"a": [3, 0], "b": [-3, 0], "c": [0, 3]}
    cases = [
        spoon_case(f"{s}{n}", w, shift=(n, 0, 0), subject=s)
        for s, w in weights.items()
        for n in (0, 1)
    ]
    assert mode_quality(modes_of(fitted(cases))).generalisation[2] > 2.5
    unnamed = [replace(case, subject="", group=case.subject) for case in cases]
    assert mode_quality(modes_of(fitted(unnamed))).generalisation[2] < 0.05


def test_new_cases_are_scored_in_millimetres_in_the_order_given(spoons):
    model = train_model(spoons[0])
    cases = [spoon_case("z", [3, 0], shift=(9, 0, 0)), spoon_case("a", [0, 0], scale=1.2)]
    far, middle = model.scores(cases)
    assert np.linalg.norm(far - middle) == pytest.approx(3, rel=0.03)
    assert np.linalg.norm(middle) == pytest.approx(np.linalg.norm(spoons[1].mean(axis=0)), abs=0.05)


def test_shapes_that_do_not_differ_have_no_modes():
    model = train([spoon_case("only", [0, 0])], **OPTIONS).model
    with pytest.raises(SRDSError, match="no modes"):
        shape_modes(model)


def test_open_walls_give_the_pca_of_their_own_vertices(data):
    cases = heartbeat(data)[::3]
    found = shape_modes(train(cases, align="none").model)
    points = np.array([np.concatenate([w.points for w in c.layers.values()]) for c in cases])
    singular = np.linalg.svd((points - points.mean(axis=0)).reshape(len(cases), -1), False, False)
    truth = singular[:3] / np.sqrt((len(cases) - 1) * points.shape[1])
    np.testing.assert_allclose(found.deviations[:3], truth, rtol=0.02)
