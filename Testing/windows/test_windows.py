"""What went wrong only on Windows. `.ci/windows` runs these under Wine."""

import os
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import psutil
import pytest
from blobs import write_blobs
from input_files import GRID, assert_same_surface, blob, egg, organ_in, organ_of

from SRDSLib.io.meshes import write_mesh
from SRDSLib.io.volumes import write_label_map
from SRDSLib.scene.jobs.process import ChildProcess

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
ACCENTED = "Zoë 肾"


def srds(*arguments):
    """The command, with its output redirected and so in the system's code page."""
    return subprocess.run([sys.executable, "-m", "SRDSLib", *arguments], capture_output=True)


def test_the_demo_runs_into_a_folder_with_accents(tmp_path):
    done = srds("demo", "-o", tmp_path / ACCENTED)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / ACCENTED / "report.html").stat().st_size


def test_the_command_expands_a_wildcard(tmp_path):
    write_blobs(tmp_path / ACCENTED, range(2))
    pattern, options = tmp_path / "*" / "*.nii.gz", ("--degree", "6", "--jobs", "1", "--no-report")
    done = srds("fit", pattern, *options, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert len(list((tmp_path / "out" / "meshes").iterdir())) == 2


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii.gz", ".vtp", ".vtk", ".stl"])
def test_a_path_may_have_accents(tmp_path, suffix):
    (tmp_path / ACCENTED).mkdir()
    path = tmp_path / ACCENTED / f"{ACCENTED}{suffix}"
    if suffix in (".vtp", ".vtk", ".stl"):
        write_mesh(path, egg())
        assert organ_in(path).closed[0].volume() == pytest.approx(egg().volume())
    else:
        write_label_map(path, blob(), GRID)
        assert_same_surface(organ_in(path).closed[0], organ_of(blob()).closed[0])


def test_a_cancelled_job_leaves_no_process(tmp_path, monkeypatch):
    tasks = Path(__file__).parents[1] / "scene"
    monkeypatch.setenv("PYTHONPATH", str(tasks), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tasks)
    (folder := tmp_path / ACCENTED).mkdir()
    child = ChildProcess(folder)
    child.send(import_module("child_tasks").keep_workers_busy, ())
    while not (busy := list(folder.glob("busy *"))):
        assert child.alive and not child.answers()[1:], child.printed()
        time.sleep(0.1)
    processes = [psutil.Process(child.pid), psutil.Process(int(busy[0].name.split()[1]))]
    child.end()
    assert not psutil.wait_procs(processes, timeout=20)[1]
