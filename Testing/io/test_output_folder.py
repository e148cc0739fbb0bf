import json
import subprocess
import sys

import pytest

from SRDSLib.core.errors import SRDSError
from SRDSLib.io.output import MANIFEST, check_folder, locked, replacing, staged_folder


def run(folder, files, inputs=()):
    with staged_folder(folder, inputs) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


def test_a_second_run_replaces_the_first_and_keeps_the_users_files(tmp_path):
    run(tmp_path, {"meshes/a.vtp": "1", "meshes/inner/b.vtp": "1", "report.html": "1"})
    (tmp_path / "meshes" / "mine.vtp").write_text("mine")
    run(tmp_path, {"meshes/c.vtp": "2"})
    assert contents(tmp_path) == {"meshes/mine.vtp": "mine", "meshes/c.vtp": "2"}
    assert not (tmp_path / "meshes" / "inner").exists()


@pytest.mark.parametrize("reason", ["not written by SRDS", "has been changed", "is an input"])
def test_nothing_of_the_users_is_replaced(tmp_path, reason):
    run(tmp_path, {"a": "1"})
    if reason != "is an input":
        (tmp_path / ("a" if "changed" in reason else "b")).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(SRDSError, match=reason):
        run(tmp_path, {"b": "2"}, [tmp_path / "a"] * (reason == "is an input"))
    assert contents(tmp_path) == before


def test_an_interrupted_run_leaves_the_earlier_one(tmp_path):
    run(tmp_path, {"a": "1"})
    with pytest.raises(KeyboardInterrupt), staged_folder(tmp_path) as staging:
        (staging / "a").write_text("2")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "1"}


def test_a_failure_halfway_through_the_renames_is_undone(tmp_path):
    run(tmp_path, {"a": "1"})
    (tmp_path / "meshes").write_text("a file where a folder must go")
    before = contents(tmp_path)
    with pytest.raises(SRDSError, match="could not be written"):
        run(tmp_path, {"a": "2", "meshes/b": "2"})
    assert contents(tmp_path) == before
    run(tmp_path, {"a": "3"})
    assert contents(tmp_path)["a"] == "3"


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    run(tmp_path / "other", {"a": "1"})
    checksum = json.loads((tmp_path / "other" / MANIFEST).read_text("utf-8"))["a"]
    (tmp_path / "out").mkdir()
    claims = {"../other/a": checksum, str(tmp_path / "other" / "a"): checksum}
    (tmp_path / "out" / MANIFEST).write_text(json.dumps(claims))
    run(tmp_path / "out", {"b": "2"})
    assert contents(tmp_path / "other") == {"a": "1"}


STALLED_RUN = """
import pathlib, sys
from SRDSLib.io.output import replacing, staged_folder
folder = pathlib.Path(sys.argv[1])
with staged_folder(folder) as staging, replacing(folder / "model.srds") as model:
    (staging / "patient.vtp").write_text("private")
    model.write_text("private")
    print("writing", flush=True)
    input()
"""


def test_a_second_run_is_refused_and_clears_up_once_the_first_is_killed(tmp_path):
    command = [sys.executable, "-c", STALLED_RUN, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline()
        with pytest.raises(SRDSError, match="Another run"):
            run(tmp_path, {"a": "2"})
        assert len(list(tmp_path.rglob("patient.vtp"))) == 1
        first.kill()
    with locked(tmp_path), replacing(tmp_path / "model.srds") as model:
        model.write_text("2")
        run(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "2", "model.srds": "2"}


def test_a_run_that_writes_nothing_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), locked(tmp_path / "new" / "out"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows keeps an open file in place")
def test_a_table_that_is_open_elsewhere_is_refused_before_the_work(tmp_path):
    run(tmp_path, {"cases.csv": "1"})
    with (tmp_path / "cases.csv").open(), pytest.raises(SRDSError, match="open in another program"):
        check_folder(tmp_path, ["cases.csv"])
