"""The time that the report takes to write, and its size and time to open with 1,000 cases.

It needs playwright, and chromium on the PATH.

    PYTHONPATH=Testing python Testing/Benchmarks/report.py
"""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from real_cases import data_folder

import SRDSLib as srds


def main():
    measure(srds.fit(data_folder() / "hippocampus" / "train", labels=[1, 2]))


def measure(results):
    with tempfile.TemporaryDirectory() as scratch:
        for cohort in (results, multiplied(results, 1000)):
            start = time.process_time()
            from SRDSLib.report.page import results_report  # a command pays for this too

            results_report(cohort).write(Path(scratch))
            written, page = time.process_time() - start, Path(scratch, "report.html")
            print(
                f"{len(cohort.cases)} cases: written in {written:.2f} s of CPU, "
                f"{page.stat().st_size / 1e6:.1f} MB, opened in {time_to_open(page)}"
            )


def multiplied(results, count):
    """The cases over again, each a little changed so that the page cannot share their arrays."""
    rng, cases = np.random.default_rng(0), []
    for number in range(count):
        case = results.cases[number % len(results.cases)]
        (surface,), (arrays,) = case.surfaces, case.point_arrays
        moved = replace(surface, points=surface.points + rng.normal(0, 0.01, surface.points.shape))
        errors = {"Error": arrays["Error"] * rng.uniform(0.99, 1, len(surface.points))}
        cases.append(
            replace(case, name=f"case_{number}", surfaces=(moved,), point_arrays=(errors,))
        )
    return replace(results, cases=tuple(cases))


def time_to_open(path):
    """In a browser that has just started, until the viewer has drawn its first surface."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, system = browser.new_page(), browser.new_browser_cdp_session()

        def clocks():
            processes = system.send("SystemInfo.getProcessInfo")["processInfo"]
            return np.array([time.perf_counter(), sum(p["cpuTime"] for p in processes)])

        page.wait_for_timeout(10_000)
        start = clocks()
        page.goto(path.as_uri(), timeout=0)
        page.wait_for_selector("#viewer[aria-busy=false]", timeout=0)
        return "{:.1f} s ({:.1f} s of CPU in all the browser's processes)".format(*clocks() - start)


if __name__ == "__main__":
    main()
