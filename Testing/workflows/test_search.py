from dataclasses import replace

import numpy as np
import pytest
from real_cases import hippocampi, rescanned
from solids import ball
from spoon import OPTIONS, posed_spoons, spoon_case

from SRDSLib import Case, SRDSError, Surface, classify, evaluate, similar, summarise, train
from SRDSLib.core.similarity import umeyama
from SRDSLib.geometry.distance import two_way


@pytest.fixture(scope="module")
def spoons():
    return posed_spoons(12, np.random.default_rng(0))[0]


@pytest.fixture(scope="module")
def model(spoons):
    return train(spoons, **OPTIONS).model


def grouped(rng, differ, count=24):
    """Groups a and b in turn, in any pose; `differ` says how b is made."""
    return [
        spoon_case(
            f"case_{index:02}",
            rng.normal(0, [2, 0.3]) + index % 2 * np.array([0, differ.get("width", 0)]),
            turn=rng.normal(0, 0.3, 3),
            scale=rng.normal(1, 0.02) + index % 2 * differ.get("size", 0),
            group="ab"[index % 2],
        )
        for index in range(count)
    ]


@pytest.mark.parametrize("align", ["similarity", "rigid", "none"])
def test_pose_does_not_count_and_the_order_is_the_true_one(spoons, align):
    model = train(spoons, align=align, **OPTIONS).model
    among = [spoon_case(f"at {w}", [w, 0], turn=(w / 9, 0, 0)) for w in (3, 0, -2, 1)]
    query = spoon_case("query", [0, 0], turn=(0.1, 0.2, 0.1), shift=(4, 0, -3))
    rows = similar(model, query, among).rows
    assert [(row.rank, row.case) for row in rows] == list(
        enumerate(["at 0", "at 1", "at -2", "at 3"], 1)
    )
    assert rows[0].distance < 0.1 * rows[1].distance


def test_the_distance_is_that_between_the_aligned_surfaces(model):
    first, second = spoon_case("first", [0, 0]), spoon_case("second", [1, 0], shift=(9, 9, 9))
    a, b = first.layers["surface"], second.layers["surface"]
    apart = two_way(a, b.transformed(umeyama(b.points, a.points, scaling=False).matrix)).forward
    truth = np.sqrt(np.average(apart**2, weights=a.vertex_areas()))
    assert similar(model, first, second).rows[0].distance == pytest.approx(truth, rel=0.15)


def test_size_counts_but_for_what_a_coarse_scan_would_lose():
    def egg(radius):
        surface = ball(radius)
        return Case(
            str(radius), {"surface": Surface(surface.points * [1.02, 1, 0.98], surface.faces)}
        )

    model = train([egg(39), egg(41)], **OPTIONS).model
    rows = similar(model, egg(40), [egg(39.5), egg(46)]).rows
    assert [row.distance for row in rows] == pytest.approx([0.1, 6 - 0.6], abs=0.02)


def test_codes_stand_for_their_cases(model, spoons):
    spoons = spoons[:6]
    codes = evaluate(model, spoons, nonzeros=10).codes
    from_codes, from_cases = (similar(model, spoons[:2], among).rows for among in (codes, spoons))
    assert [row.case for row in from_codes] == [row.case for row in from_cases]
    for coded, whole in zip(from_codes, from_cases, strict=True):
        assert coded.distance == pytest.approx(whole.distance, abs=0.01)
    with pytest.raises(SRDSError, match="Two cases are called 'spoon_000'"):
        similar(model, spoons[0], [codes, spoons[0]])
    with pytest.raises(SRDSError, match="too short"):
        similar(model, spoons[0], evaluate(model, spoons[1], coder="best", nonzeros=1).codes)


@pytest.mark.parametrize("differ", [{"width": 2}, {"size": 0.12}])
def test_groups_are_told_apart_by_shape_or_by_size(differ, rng):
    results = train(grouped(rng, differ), **OPTIONS)
    assert "accuracy of 100%, where chance is 50% (24 cases" in " ".join(summarise(results))
    new = grouped(rng, differ, 10)
    rows = classify(results.model, [replace(case, group="") for case in new]).rows
    assert [row.group for row in rows] == [case.group for case in new]
    assert 0.85 < np.mean([row.confidence for row in rows]) < 1


def test_repeated_scans_of_a_subject_do_not_raise_the_accuracy(rng):
    """Each subject has bumps of its own, and a group that has nothing to do with them."""
    cases = []
    for subject in range(16):
        surface = ball(30)
        bumps = 1 + 0.02 * np.sin(surface.points @ rng.normal(0, 0.1, (3, 6)) + 1).sum(axis=1)
        points = surface.points * bumps[:, None] * [1.5, 1, 0.7]
        for scan in range(3):
            layers = {"surface": Surface(points + rng.normal(0, 0.01, points.shape), surface.faces)}
            cases.append(Case(f"{subject} {scan}", layers, str(subject), "ab"[subject % 2]))
    honest = train(cases, **OPTIONS).model.classifier.accuracy
    leaky = train([replace(c, subject="") for c in cases], **OPTIONS).model.classifier.accuracy
    assert honest.by_subject and honest.right < 0.8 and leaky.right > 0.9


def test_a_shape_unlike_every_group_gets_no_confidence(rng):
    model = train(grouped(rng, {"width": 2}), **OPTIONS).model
    found = classify(model, spoon_case("giant", [0, 2], scale=2))
    assert found.rows[0].confidence == pytest.approx(0.5, abs=0.01)
    assert found.warnings[0][0] == "giant"


def test_a_model_without_groups_cannot_classify(model, spoons):
    with pytest.raises(SRDSError, match="no groups"):
        classify(model, spoons)


def test_a_coarser_scan_in_another_pose_finds_its_own_hippocampus(data, rng):
    cases = hippocampi(data, "train", 10)
    model = train(cases[-3:], degree=12).model
    rows = similar(model, [rescanned(case, 2, rng) for case in cases[:4]], cases, top=1).rows
    assert [row.case for row in rows] == [case.name for case in cases[:4]]
