import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
from blobs import SMALL, mask_case, trained, write_blobs
from worker_tasks import die_while_answering, square_unless

import SRDSLib as srds
from SRDSLib.parallel.runner import Failure


def test_a_killed_worker_costs_only_the_case_that_kills_it(tmp_path):
    with srds.Runner(2) as runner:
        results = list(runner.map("", square_unless, [1, 2, 3, tmp_path / "once", 4, 5, 6]))
    assert results[:5] == [1, 4, Failure("three is bad"), "survived", 16]
    assert "killed" in results[5].message
    assert results[6] == 36


@pytest.mark.skipif(sys.platform == "win32", reason="there an answer is sent in one piece")
def test_a_worker_killed_halfway_through_its_answer_is_one_failure():
    with srds.Runner(2) as runner:
        killed, fine = runner.map("", die_while_answering, [True, False])
    assert "killed" in killed.message
    assert fine == "fine"


def test_a_run_can_be_left_while_answers_are_on_their_way():
    before = set(multiprocessing.active_children())
    for _ in range(5):
        with srds.Runner(2) as runner:
            assert len(next(runner.map("", bytes, [3_000_000] * 40))) == 3_000_000
    assert set(multiprocessing.active_children()) <= before


def test_a_script_without_a_main_guard_is_told_so_at_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import SRDSLib\nprint('started')\n"
        "with SRDSLib.Runner(2) as runner:\n    list(runner.map('', abs, range(20)))\n"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert "must do its work under" in result.stderr
    assert result.stdout.count("started") <= 3


def test_a_bug_in_one_case_keeps_its_traceback(caplog):
    first, second = srds.Runner().map("", square_unless, ["text", 2])
    assert "fault in SRDS" in first.message
    assert "Traceback" in caplog.text
    assert second == 4


def test_two_processes_learn_the_same_model_and_leave_none_behind():
    before = set(multiprocessing.active_children())
    with srds.Runner(2) as runner:
        model = srds.train([mask_case(seed) for seed in range(10)], runner=runner, **SMALL).model
    np.testing.assert_array_equal(model.pca.modes, trained().model.pca.modes)
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the fork server")
def test_a_temporary_folder_may_have_a_long_path(tmp_path):
    (long := tmp_path / ("t" * 120)).mkdir()
    code = (
        "from SRDSLib.parallel import pool, runner\npool.prepare_workers()\n"
        "with runner.Runner(2) as two:\n    print(list(two.map('', abs, [-1, -2])))"
    )
    environment = os.environ | {"TMPDIR": str(long)}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (result.stdout, result.stderr) == (b"[1, 2]\n", b"")


def test_an_interrupted_run_picks_up_and_never_reuses_a_stale_fit(tmp_path):
    folder = write_blobs(tmp_path / "in", range(10))

    def fit(stop_after=None, **options):
        totals = {}

        def progress(stage, done, total):
            totals[stage] = total
            if (stage, done) == ("Fitting", stop_after):
                raise KeyboardInterrupt

        runner = srds.Runner(progress=progress, resume_folder=tmp_path / "resume")
        return srds.fit(folder, runner=runner, **(SMALL | options)), totals

    with pytest.raises(KeyboardInterrupt):
        fit(stop_after=4)
    resumed, totals = fit()
    assert totals["Fitting"] == 6
    assert "Learning the template" not in totals
    for ours, fresh in zip(resumed.cases, srds.fit(folder, **SMALL).cases, strict=True):
        np.testing.assert_array_equal(ours.coefficients, fresh.coefficients)
        assert ours.row() == fresh.row()

    assert fit(degree=8)[1]["Fitting"] == 10
    (write_blobs(tmp_path / "other", [30]) / "blob30.nii.gz").replace(folder / "blob0.nii.gz")
    changed = fit()[0].cases[0]
    assert changed.hausdorff < 1
    assert np.abs(changed.coefficients - resumed.cases[0].coefficients).max() > 1
