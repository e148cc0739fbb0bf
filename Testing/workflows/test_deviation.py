from dataclasses import replace

import numpy as np
import pytest
from eggs import LEFT, OPTIONS, egg, moved, scanned, study

from SRDSLib import Case, SRDSError, Surface, load_model, save_model, train
from SRDSLib.statistics.measures import MeanShape
from SRDSLib.statistics.normative import learn_normative
from SRDSLib.workflows.deviation import deviation


def normal(rng, bump=0.0):
    """Normal eggs differ in size by far more than in shape."""
    return egg(rng, bump, rng.normal(1, 0.1))


@pytest.fixture(scope="module")
def normals():
    rng = np.random.default_rng(0)
    return [scanned(index, normal(rng), rng) for index in range(30)]


@pytest.fixture(scope="module")
def model(normals, tmp_path_factory):
    """As it is shared, with none of its cases."""
    save_model(train(normals, **OPTIONS).model, path := tmp_path_factory.mktemp("m") / "m.srds")
    return load_model(path)


@pytest.mark.parametrize("bump", [5, -5])
def test_a_bump_is_found_in_its_place_though_sizes_differ_by_more(model, rng, bump):
    size = 1 - bump / 50
    (case,) = deviation(model, Case("patient", {"surface": moved(egg(rng, bump, size), 70)})).cases
    assert case.figures["p"] < 0.02 and case.figures["extent"] == "local"
    assert np.linalg.norm(case.worst_point - 70 - size * LEFT - [bump, 0, 0]) < 3
    assert case.figures["peak_mm"] == pytest.approx(bump, abs=1.2)
    assert np.sign(case.figures["peak_z"]) == np.sign(bump)
    assert f"(left) is {abs(case.figures['peak_mm']):.1f} mm further" in case.figures["finding"]


def test_an_organ_that_is_only_too_large_is_abnormal(model, rng):
    (case,) = deviation(model, scanned("large", egg(rng, size=1.5), rng)).cases
    assert case.figures["p"] < 0.05 and case.figures["extent"] == "whole"
    assert np.median(case.point_arrays[0]["Deviation"]) == pytest.approx(13, abs=1.5)


@pytest.fixture(scope="module")
def pool():
    rng = np.random.default_rng(0)
    return study(scanned(index, normal(rng), rng) for index in range(100))


@pytest.mark.parametrize("count", [8, 25])
def test_p_is_calibrated_for_few_normals_and_for_many(pool, rng, count):
    found = []
    for _ in range(20):
        shapes = rng.permutation(pool.shapes)
        normative = learn_normative(shapes[:count], pool.samplings, np.arange(count), {})
        mean = MeanShape(normative.mean, pool.samplings)
        found += [normative.judge(mean, shape, np.zeros(0))[0].p for shape in shapes[-12:]]
    assert 0.015 < np.mean(np.less(found, 0.05)) < 0.1
    assert np.mean(np.less(found, 0.5)) == pytest.approx(0.5, abs=0.12)


def test_a_case_is_judged_for_its_age(rng, tmp_path):
    def aged(name, age, looks=None, **more):
        return scanned(name, egg(rng, size=0.6 + (looks or age) / 100), rng, age=age, **more)

    cases = [aged(age, age, sex="FM"[age % 2]) for age in range(20, 80, 3)]
    model = train([*cases, aged("unknown", 50, sex="n/a")], adjust="age,sex", **OPTIONS).model
    save_model(model, tmp_path / "aged.srds")
    patients = [aged("old", 75, sex="f"), aged("young", 25, 75, sex="m"), aged("sexless", 30)]
    found = deviation(tmp_path / "aged.srds", [*patients, aged("ancient", 140, sex="f")])
    old, young, sexless, ancient = found.cases
    assert old.figures["p"] > 0.05 > young.figures["p"]
    assert sexless.status == "failed" and "adjusted for sex, which this case lacks" in sexless.note
    assert "extrapolation" in ancient.note and "extrapolation" not in old.note
    assert "20 subjects, adjusted for age, sex (1 more lacked a value)" in found.notes[0]
    with pytest.raises(SRDSError, match="sex is 'x', and must be one of F, M"):
        deviation(model, aged("other", 30, sex="x"))


def test_a_model_that_is_adjusted_for_volume_forgives_size(normals, rng):
    model = train(normals, adjust="volume", **OPTIONS).model
    assert deviation(model, scanned("large", egg(rng, size=1.5), rng)).values("p")[0] > 0.05


def test_the_other_side_has_the_same_map(normals, rng):
    def lopsided(surface):
        x, y, z = surface.points.T
        return Surface(np.column_stack([x + y * z / 80, y + z**2 / 200, z]), surface.faces)

    cases = [scanned(i, lopsided(normal(rng)), rng) for i in range(12)]
    model, own = train(cases, mirror=True, **OPTIONS).model, lopsided(egg(rng, 4))
    other = Surface(own.points * [-1, 1, 1], own.faces[:, ::-1])
    first, second = deviation(model, {"own": own, "other": other}).cases
    assert second.point_arrays[0]["Z"] == pytest.approx(first.point_arrays[0]["Z"], abs=0.05)
    assert second.worst_point == pytest.approx(first.worst_point * [-1, 1, 1], abs=0.1)


def test_an_organ_out_of_place_has_a_normal_shape_and_an_abnormal_position(rng):
    def organs(name, lower):
        second = moved(egg(rng, size=0.8), rng.normal([0, 90, -lower], 0.5))
        return scanned(name, {"a": egg(rng), "b": second}, rng)

    model = train([organs(index, 0) for index in range(20)], **OPTIONS).model
    (case,) = deviation(model, organs("dropped", 12)).cases
    assert case.figures["p"] > 0.05 > case.figures["position_p"]


def test_the_models_own_cases_and_too_few_normals_are_named(model, normals):
    assert "model's own normals" in deviation(model, replace(normals[0], name="copy")).cases[0].note
    with pytest.raises(SRDSError, match="It takes 5 normal subjects"):
        deviation(train(normals[:4], **OPTIONS).model, normals[5])
