from dataclasses import replace

import numpy as np
import pytest
from eggs import OPTIONS, egg, scanned, study

from SRDSLib import SRDSError, classify, load_model, save_model, train
from SRDSLib.workflows.classify import cross_classify


def hearts(rng, count=20, first=0):
    """Hearts of any size, of which the weak ones contract less. Neither phase alone shows it."""
    return [
        scanned(
            f"{subject} {phase}",
            egg(rng, size=size * share),
            rng,
            subject=subject,
            phase=phase,
            group=["sound", "weak"][subject % 2],
        )
        for subject, size in enumerate(np.exp(rng.normal(0, 0.15, count)), first)
        for phase, share in (("ED", 1), ("ES", [0.85, 0.92][subject % 2]))
    ]


def test_a_subjects_phases_are_judged_together_out_of_fold(rng):
    fitted = study(hearts(rng))
    found = cross_classify(fitted, "group")
    assert found.confusion.tolist() == [[10, 0], [0, 10]] and len(found.rows) == 40
    assert (found.accuracy.low, found.accuracy.high) == pytest.approx((0.839, 1), abs=0.001)
    apart = replace(fitted, columns={k: c for k, c in fitted.columns.items() if k != "phase"})
    assert cross_classify(apart, "group").accuracy.right < 0.75


def test_a_shared_model_judges_new_subjects_whole_and_takes_a_lone_phase(rng, tmp_path):
    save_model(train(hearts(rng), **OPTIONS).model, tmp_path / "hearts.srds")
    new = hearts(rng, 7, first=100)[:-1]
    unlabelled = [replace(case, group="", phase=case.phase.lower()) for case in new]
    rows = classify(load_model(tmp_path / "hearts.srds"), unlabelled).rows
    assert [row.group for row in rows[:-1]] == [case.group for case in new[:-1]]
    assert rows[-1].confidence < 0.8 < np.median([row.confidence for row in rows])


def test_a_column_that_changes_within_subjects_is_judged_case_by_case(rng):
    cases = [
        scanned(f"{s} {visit}", egg(rng, 4 * visit), rng, subject=s, phase=visit)
        for s in range(8)
        for visit in (0, 1)
    ]
    assert cross_classify(cases, "phase", **OPTIONS).confusion.tolist() == [[8, 0], [0, 8]]


def test_copies_are_never_scored_on_each_other(rng):
    cases = [scanned(i, egg(rng), rng, coin=i % 2, age=i) for i in range(24)]
    twice = study(cases + [replace(case, name=f"{case.name} again") for case in cases])
    found = cross_classify(twice, "coin")
    assert found.accuracy.low < 0.5 and "are copies" in str(found)
    assert cross_classify(replace(twice, digests=twice.names), "coin").accuracy.right > 0.9
    with pytest.raises(SRDSError, match="24 values in 24 cases"):
        cross_classify(cases, "age", **OPTIONS)
