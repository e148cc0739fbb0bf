"""Subjects, sides, landmarks and undecided poses, through the workflows."""

from dataclasses import replace

import numpy as np
import pytest
from blobs import SMALL, blob
from scipy.spatial.transform import Rotation

import SRDSLib as srds
from SRDSLib.core.surface import lengths
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.workflows.measure import measure_fits
from SRDSLib.workflows.pipeline import train_model
from SRDSLib.workflows.study import study_of
from SRDSLib.workflows.train import fit_cohort

MAPPED = {**SMALL, "method": "map"}


def test_a_subjects_scans_differ_by_their_motion_alone():
    def scans(seed, subject):
        rest = blob(seed)
        shrunk = replace(rest, points=rest.centre() + 0.9 * (rest.points - rest.centre()))
        return [
            srds.Case(f"{seed}{phase}", {"surface": surface}, subject)
            for phase, surface in (("a", rest), ("b", shrunk))
        ]

    stages = set()
    runner = srds.Runner(progress=lambda stage, done, total: stages.add((stage, total)))
    cases = [case for seed in range(3) for case in scans(seed, f"P{seed}")]
    cases[1] = replace(cases[1], subject="p0")
    points = srds.fit(cases, runner=runner, **MAPPED).points()
    assert ("Fitting the subjects' other scans", 3) in stages
    for seed, (rest, shrunk) in enumerate(points.reshape(3, 2, -1, 3)):
        centre = blob(seed).centre()
        assert np.median(lengths(shrunk - centre - 0.9 * (rest - centre))) < 0.15


def test_both_sides_are_mirrored_unasked_and_need_an_alignment():
    mirror = np.diag([-1.0, 1, 1, 1])
    cases = [
        srds.Case(f"{side}{seed}", {"surface": blob(seed).transformed(matrix)}, side=side)
        for seed in range(3)
        for side, matrix in (("left", np.eye(4)), ("right", mirror))
    ]
    cohort = fit_cohort(cases, srds.Settings(**MAPPED), srds.Runner())
    assert len({case.fit.mirrored == (n % 2) for n, case in enumerate(cohort.cases)}) == 1
    assert any("both sides, so 3" in note for note in cohort.notes)
    with pytest.raises(srds.SRDSError, match=r"other side.*align='rigid'"):
        train_model(replace(cohort, settings=replace(cohort.settings, align="none")))


def test_landmarks_tell_the_ends_of_a_symmetric_organ_apart():
    sphere = icosphere(642)
    tip, side = sphere.points[:, 0].argmax(), sphere.points[:, 1].argmax()
    turns = Rotation.random(4, np.random.default_rng(0))
    cases = {
        f"egg{n}": srds.Surface(turn.apply(sphere.points * [20 + n, 13, 9]), sphere.faces)
        for n, turn in enumerate(turns)
    }
    marks = {name: {"tip": s.points[tip], "side": s.points[side]} for name, s in cases.items()}
    results = srds.fit(cases, landmarks=marks, **MAPPED)
    nearest = lengths(results.points()[0] - marks["egg0"]["tip"]).argmin()
    carried = srds.carry_landmarks(results, {"tip": results.mean_surfaces[0].points[nearest]})
    for name in cases:
        assert lengths(carried[name]["tip"] - marks[name]["tip"]) < 2
    with pytest.raises(srds.SRDSError, match="no case's name"):
        srds.fit(cases, landmarks={"eg0": {}})


def test_a_landmark_that_the_model_never_saw_settles_a_new_case():
    sphere = icosphere(642)
    turns = Rotation.random(6, np.random.default_rng(1))
    place = sphere.points.sum(axis=1).argmax()
    bump = np.exp(-8 * lengths(sphere.points - sphere.points[place]) ** 2)[:, None]

    def egg(number, height=0.0):
        points = sphere.points * [22 + number / 4, 14, 9] * (1 + height * bump)
        return srds.Surface(turns[number].apply(points), sphere.faces)

    model = srds.train([egg(number) for number in range(4)], **MAPPED).model
    new = {"sure": egg(4), "unsure": egg(5, height=0.4)}
    marks = {name: {"corner": surface.points[place]} for name, surface in new.items()}
    assert [case.corresponds for case in srds.evaluate(model, new).cases] == [True, False]
    sure, settled = srds.evaluate(model, new, landmarks=marks).points()
    vertex = lengths(sure - marks["sure"]["corner"]).argmin()
    assert lengths(settled[vertex] - marks["unsure"]["corner"]) < 5


def test_an_undecided_pose_keeps_its_surface_and_is_left_out():
    settings = srds.Settings(method="given", degree=6)
    cohort = fit_cohort([blob(seed) for seed in range(4)], settings, srds.Runner())
    first, *others = cohort.cases
    doubtful = replace(first, fitted=replace(first.fit, undecided=True))
    cohort = replace(cohort, cases=(doubtful, *others))
    results = measure_fits(cohort, srds.Runner())
    case = results.cases[0]
    assert (len(case.surfaces), case.scores, case.figures["pose"]) == (1, None, "undecided")
    assert "`landmarks`" in case.note
    assert np.isnan(results.points()).any(axis=(1, 2)).tolist() == [True, False, False, False]
    assert train_model(cohort).case_count == len(study_of(cohort).names) == 3
