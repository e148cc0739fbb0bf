from dataclasses import replace

import numpy as np
import pytest
from spoon import OPTIONS, fitted, posed_spoons, spoon, spoon_case

from SRDSLib import Case, SRDSError, Surface, cross_validate, evaluate, sweep, train
from SRDSLib.statistics.pca import PrincipalBaseline
from SRDSLib.workflows.sweep import sweep_cohort
from SRDSLib.workflows.validation import cross_validate_cohort, split_cohort


@pytest.fixture(scope="module")
def subjects():
    """Three subjects, each with a bump that the others lack, in four states."""
    mean, cases = spoon()[0], []
    for subject, place in zip("abc", (-30, 0, 30), strict=True):
        bump = 4 * np.exp(-(((mean.points[:, :1] - place) / 14) ** 2)) * np.array([0, 1, 1])
        for state, weights in enumerate([[0, 0], [1, 0], [0, 1], [-1, 0.5]]):
            points = spoon_case("", weights).layers["surface"].points + bump
            cases.append(
                Case(f"{subject}{state}", {"surface": Surface(points, mean.faces)}, subject)
            )
    return cases


@pytest.fixture(scope="module")
def cohort(subjects):
    return fitted(subjects, coder="best", delta=0.0, epsilon=0.0001, eta=0.0002)


def names(part):
    return {case.name for case in part.cases}


def test_a_held_out_subject_does_not_shape_the_dictionary(cohort, subjects):
    by_subject = cross_validate_cohort(cohort)
    assert [fold["held_out"] for fold in by_subject.folds] == ["a", "b", "c"]
    assert [fold["training_cases"] for fold in by_subject.folds] == [8, 8, 8]
    alone = evaluate(train(subjects[4:], **cohort.settings.as_dict()).model, subjects[:4])
    np.testing.assert_allclose(by_subject.values("mean_mm")[:4], alone.values("mean_mm"), rtol=0.05)
    for column in ("eof_percent", "pca_eof_percent"):
        assert by_subject.values(column).min() > 1


def test_one_shape_of_the_subject_brings_its_bump_in(cohort):
    without, added = (cross_validate_cohort(cohort, add_one=flag) for flag in (False, True))
    assert [case.name for case in added.cases if not case.surfaces] == ["a0", "b0", "c0"]
    assert [fold["training_cases"] for fold in added.folds] == [9, 9, 9]
    assert added.values("eof_percent").max() < 0.3 * without.values("eof_percent").min()


def test_folds_hold_each_case_out_once_whatever_the_order(rng):
    cases = [replace(c, subject=str(i // 2)) for i, c in enumerate(posed_spoons(14, rng)[0])]
    cohort = fitted(cases, degree=4)
    splits = split_cohort(cohort, 3)
    assert sorted(len(split.tested.cases) for split in splits) == [4, 4, 6]
    assert set().union(*(names(split.tested) for split in splits)) == names(cohort)
    for split in splits:
        ours, theirs = ({s.subject for s in part.sources} for part in vars(split).values())
        assert not ours & theirs
    backwards = split_cohort(replace(cohort, cases=cohort.cases[::-1]), 3)
    assert [names(s.tested) for s in backwards] == [names(s.tested) for s in splits]


def test_copies_and_respelt_subjects_are_never_on_both_sides(rng):
    cases = posed_spoons(6, rng)[0]
    copies = [replace(case, name=f"z{5 - i}") for i, case in enumerate(cases)]
    alone, twice = (cross_validate(c, coder="best", **OPTIONS) for c in (cases, cases + copies))
    assert [fold["tested_cases"] for fold in twice.folds] == [2] * 6
    assert twice.values("mean_mm").mean() == pytest.approx(alone.values("mean_mm").mean())
    assert "Copies (6)" in twice.notes[0]

    named = [replace(case, subject="Pp"[i % 2] + str(i // 2)) for i, case in enumerate(cases)]
    cohort = fitted([*named, replace(copies[0], subject="other")], degree=4)
    assert [len(split.tested.cases) for split in split_cohort(cohort, 9)] == [3, 2, 2]
    assert [len(split.tested.cases) for split in split_cohort(cohort, 9, add_one=True)] == [1] * 3
    with pytest.raises(SRDSError, match="copies"):
        cross_validate([cases[0], copies[0]], **OPTIONS)
    with pytest.raises(SRDSError, match="also a training case"):
        sweep(cases, test=copies[:1], **OPTIONS)


def test_worst_is_the_largest_error_of_any_case(cohort):
    found = cross_validate_cohort(cohort)
    (row,) = sweep_cohort(cohort, vary={"delta": [0.0]}, folds=3).rows
    largest = found.values("hausdorff_mm")
    assert row["worst_mm"] == pytest.approx(largest.max()) and row["hausdorff_mm"] < largest.max()
    assert max(fold["worst_mm"] for fold in found.folds) == largest.max()
    assert f"worst is {found.values('pca_hausdorff_mm').max():.2f} mm" in found.notes[1]


def test_cases_of_one_subject_are_held_out_singly_and_it_is_said(subjects):
    found = cross_validate(subjects[:4], **OPTIONS)
    assert len(found.folds) == 4 and "nothing of new subjects" in found.notes[0]
    with pytest.raises(SRDSError, match="add_one=True` needs"):
        cross_validate(subjects[:4], add_one=True, **OPTIONS)
    with pytest.raises(SRDSError, match="two or more"):
        cross_validate(subjects[:1], **OPTIONS)


def test_a_sweep_gives_what_training_and_evaluating_would(subjects):
    training, test = subjects[1::2], subjects[::2]
    vary = {"epsilon": [0.05, 0.001], "delta": [0.02], "nonzeros": [3]}
    swept = sweep(training, test=test, vary=vary, **OPTIONS)
    assert swept.curve("epsilon", "value") == [0.001, 0.05]
    for row in swept.rows:
        model = train(training, **OPTIONS, **{row["parameter"]: row["value"]}).model
        results = evaluate(model, test)
        for column in ("nonzeros", "hausdorff_mm", "mean_mm", "eof_percent"):
            assert row[column] == pytest.approx(results.values(column).mean(), rel=1e-5)
        assert row["pca_nonzeros"] <= row["nonzeros"]


def test_a_sweep_in_folds_agrees_with_cross_validation(cohort):
    row, rough = sweep_cohort(cohort, vary={"delta": [0, 0.1]}).rows
    validation = cross_validate_cohort(cohort)
    for column in ("mean_mm", "pca_mean_mm"):
        assert row[column] == pytest.approx(validation.values(column).mean())
    assert rough["nonzeros"] < row["nonzeros"] and rough["eof_percent"] > row["eof_percent"]
    assert row["training_eof_percent"] < 0.5 * row["eof_percent"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"degree": [3]}}, "`vary` cannot be"),
        ({"vary": {"delta": [2]}}, "`delta` cannot be"),
        ({"folds": 1}, "`folds` cannot be"),
        ({"folds": 3, "test": "anything"}, "Use one"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_case_is_read(options, message):
    with pytest.raises(SRDSError, match=message):
        sweep("no such folder", **options)


def test_a_training_case_cannot_be_tested(subjects):
    with pytest.raises(SRDSError, match="a0 is also a training case"):
        sweep(subjects[:4], test=subjects[:1], **OPTIONS)


def test_the_baseline_is_pca_and_can_outgrow_the_cohort(rng):
    shapes, new = rng.normal(size=(6, 1, 25, 3)), rng.normal(size=(1, 25, 3))
    baseline, mean = PrincipalBaseline(shapes), shapes.mean(axis=0)
    second = np.linalg.svd((shapes - mean).reshape(6, -1))[2][1].reshape(mean.shape)
    np.testing.assert_allclose(baseline.reconstruct(mean + second, 2)[0], mean + second, atol=1e-12)
    nearest, used = baseline.reconstruct(new, 100)
    assert used == 15
    for axis in range(3):
        columns = (shapes - mean)[:, 0, :, axis].T
        weights = np.linalg.lstsq(columns, (new - mean)[0, :, axis], rcond=1e-9)[0]
        np.testing.assert_allclose((nearest - mean)[0, :, axis], columns @ weights, atol=1e-9)
