import numpy as np
import pytest
from real_cases import abdomen, cut_short
from spoon import OPTIONS, fitted, posed_spoons, spoon_case

from SRDSLib import Case, Surface, evaluate, train
from SRDSLib.model.disclosure import share_shapes
from SRDSLib.statistics.novelty import learn_novelty
from SRDSLib.workflows.pipeline import train_model


def is_flagged(case):
    warned = any("unlike the training" in warning for warning in case.warnings)
    assert warned == (case.figures["novelty"] > 1)
    return warned


@pytest.mark.parametrize("count", [3, 8, 60])
def test_few_new_cases_of_the_same_kind_are_flagged_whatever_the_cohort(count, rng):
    model = train_model(fitted([spoon_case("mean", [0, 0])], degree=6))
    mean = model.alignment.mean

    def draw(cases):
        strength = np.exp(rng.normal(0, 0.2, (cases, 1, 1, 1)))
        return mean + 0.4 * strength * rng.normal(size=(cases, *mean.shape))

    alarms = []
    for _ in range(20):
        shapes, people = draw(count), np.arange(count)
        shared = share_shapes(shapes, people, model.samplings, model.alignment.pose, whole=False)
        modes, scales = len(shared.pca.modes), np.ones(count)
        novelty = learn_novelty(mean, model.samplings, shapes, shared.shapes, scales, people, modes)
        alarms += [novelty.judge(shape, 1).score > 1 for shape in draw(40)]
    assert 0.001 < np.mean(alarms) < 0.035


@pytest.mark.parametrize("align", ["similarity", "rigid", "none"])
def test_a_wrong_shape_or_size_is_flagged_and_a_new_pose_is_not(align, rng):
    model = train(posed_spoons(8, rng)[0], align=align, **OPTIONS).model
    plain = spoon_case("plain", [0, 0]).layers["surface"]
    cases = [
        spoon_case("moved", [1, 1], turn=(0, 2, 0), shift=(200, 0, 0)),
        Case("swollen", {"surface": Surface(plain.points * [1, 1, 3.5], plain.faces)}),
        spoon_case("small", [0, 0], scale=0.5),
    ]
    moved, swollen, small = evaluate(model, cases).cases
    assert [is_flagged(case) for case in (moved, swollen, small)] == [False, True, True]
    assert "its shape is" in swollen.note and "times as long" in small.note


def test_one_training_case_still_gives_a_score():
    model = train([spoon_case("only", [0, 0])], **OPTIONS).model
    near, far = evaluate(model, [spoon_case("near", [1, 0]), spoon_case("far", [12, 0])]).cases
    assert not is_flagged(near) and is_flagged(far)


def test_spleens_and_broken_kidneys_are_flagged_by_a_model_of_eight_kidneys(data):
    kidneys = abdomen(data, "right kidney")
    model = train(kidneys[:8]).model

    def share(cases):
        return np.mean([is_flagged(case) for case in evaluate(model, cases).cases])

    assert share(kidneys[8:]) == 0
    assert share(abdomen(data, "spleen")[:5]) == 1
    assert share([cut_short(case, 0.5) for case in kidneys[8:]]) == 1
