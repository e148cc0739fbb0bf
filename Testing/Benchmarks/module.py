"""What the module adds to Slicer's start, and how quickly it follows its controls.

    python Testing/Benchmarks/module.py            (under xvfb-run where there is no display)

It starts the Slicer that SLICER_EXECUTABLE names, or `Slicer`, which then runs this same file.
The cases are hippocampus/test in the folder that SRDS_DATA names.
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from math import sin
from pathlib import Path
from statistics import median
from unittest import TestCase

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("SRDS_DATA", ROOT.parent / "shared" / "data")).resolve()
STARTS = 9
MOUSE_INTERVAL = 16  # ms
MOVES = {
    "delta": (0.002, 0.01, 0.02, 0.004, 0.03, 0.008, 0.005),
    "epsilon": (0.01, 0.02, 0.03, 0.002, 0.005),
    "eta": (0.02, 0.03, 0.05, 0.005, 0.01),
    "degree": (18, 16, 12, 14, 20),
    "tolerance": (2.0, 1.5, 1.0),
}


def main():
    slicer = [os.environ.get("SLICER_EXECUTABLE", "Slicer"), "--no-splash", "--testing"]
    module = ["--additional-module-paths", str(ROOT / "SRDS")]
    seconds = {"without": [], "with": []}
    for _ in range(STARTS):
        for name, more in (("without", []), ("with", module)):
            started = time.perf_counter()
            subprocess.run(
                [*slicer, *more, "--python-code", "pass"], check=True, capture_output=True
            )
            seconds[name].append(time.perf_counter() - started)
    for name, times in seconds.items():
        print(f"Start and exit {name} SRDS: median {median(times):.2f} s, least {min(times):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report"
        subprocess.run(
            [*slicer, *module, "--python-script", str(Path(__file__).resolve())],
            env=os.environ | {"SRDS_BENCHMARK_REPORT": str(report)},
            check=True,
            capture_output=True,
        )
        print(report.read_text("utf-8"))


def inside_slicer(say):
    import slicer

    started = time.perf_counter()
    runpy.run_path(str(ROOT / "SRDS" / "SRDS.py"))
    say(f"Running SRDS.py, as Slicer does at its start: {time.perf_counter() - started:.4f} s")
    started = time.perf_counter()
    slicer.util.selectModule("SRDS")
    say(f"Opening the module for the first time: {time.perf_counter() - started:.2f} s")

    from SRDSLib.ui.selftest.user import play

    def story(user):
        for path in sorted((DATA / "hippocampus" / "test").glob("*.nii.gz")):
            slicer.util.loadLabelVolume(str(path))
        user.tick("Label 1", "Label 2")
        user.press(user.ui.applyButton, wait=False)
        total, pause = timed(user, lambda: not user.session.jobs.busy)
        say(f"Apply, {user.ui.casesTable.rowCount} cases: {total:.1f} s; pause {pause:.3f} s")
        user.wait()
        for name, values in MOVES.items():
            shown, every, pause = zip(*(move(user, name, value) for value in values), strict=True)
            say(
                f"{name}: shown case {median(shown):.3f} s (at most {max(shown):.3f}), "
                f"all cases {median(every):.1f} s; pause {max(pause):.3f} s"
            )
        say(f"Recovery from 30 points, one of them dragged: {drag(user)}")

    play(TestCase(), story)


def drag(user, steps=100):
    import qt
    import slicer

    from SRDSLib.ui.tools.recovery import RecoveryTool

    surface = slicer.util.arrayFromModelPoints(user.node("SRDS reconstruction"))
    points, tool = surface[:: len(surface) // 30][:30].copy(), user.open(RecoveryTool)
    user.press(tool.points.place)
    slicer.util.updateMarkupsControlPointsFromArray(user.node("Points"), points)
    user.press(tool.points.place)
    markups, mouse = user.node("Points"), qt.QTimer()
    mouse.connect(
        "timeout()",
        lambda: markups.SetNthControlPointPosition(0, *(points[0] + sin(time.perf_counter()))),
    )

    def rate():
        started = time.perf_counter()
        for _ in range(steps):
            last = tool.follower.recovered
            user.until(lambda last=last: tool.follower.recovered is not last)
        return steps / (time.perf_counter() - started)

    mouse.start(MOUSE_INTERVAL)
    drawn = rate()
    with slicer.util.RenderBlocker():
        undrawn = rate()
    mouse.stop()
    return f"{drawn:.0f} surfaces a second, and {undrawn:.0f} with the views' drawing paused"


def move(user, name, value):
    """Seconds until the scene has the shown case, until all are done, and the longest pause."""
    node = user.node("SRDS reconstruction")
    mesh, changed = node.GetPolyData(), []
    tag = node.AddObserver(node.MeshModifiedEvent, lambda *_: changed.append(time.perf_counter()))
    control = getattr(user.ui, f"{name}Slider", None) or user.control(name)
    started = time.perf_counter()
    control.value = value
    _, pause = timed(user, lambda: node.GetPolyData() is not mesh and not user.session.catching_up)
    every = time.perf_counter() - started
    node.RemoveObserver(tag)
    user.wait()
    return changed[0] - started, every, pause


def timed(user, condition):
    """Seconds until the condition holds, and the longest that the window went unanswered."""
    turns = [time.perf_counter()]
    user.until(lambda: turns.append(time.perf_counter()) or condition())
    return turns[-1] - turns[0], max(b - a for a, b in pairwise(turns))


if "slicer" in sys.modules:
    with Path(os.environ["SRDS_BENCHMARK_REPORT"]).open("w", buffering=1) as file:
        inside_slicer(lambda line: print(line, file=file))
elif __name__ == "__main__":
    main()
