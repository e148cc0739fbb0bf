import json
import re
from dataclasses import replace

import numpy as np
from blobs import evaluated
from PIL import Image
from scipy.spatial.transform import Rotation

import SRDSLib as srds
from SRDSLib.report.page import results_report
from SRDSLib.workflows.results import failed


def page_of(results, folder):
    results_report(results).write(folder)
    return (folder / "report.html").read_text(encoding="utf-8")


def copies(count):
    cases = evaluated().cases
    return [replace(cases[n % len(cases)], name=f"case{n}") for n in range(count)]


def test_the_page_lists_the_worst_first_and_its_figures_are_saved_for_print(tmp_path):
    srds.save_results(evaluated(), tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    by_error = sorted(evaluated().cases, key=lambda case: -case.hausdorff)
    assert re.findall(r">(blob\d+)</th>", page) == [case.name for case in by_error]
    assert f"<b>{by_error[1].hausdorff:.2f} mm</b>typical largest error" in page
    figures = sorted((tmp_path / "figures").iterdir())
    assert len(figures) == page.count("<figure>") == 4
    for image in map(Image.open, figures):
        assert round(image.info["dpi"][0]) == 300
        assert round(image.width / 300 * 25.4) in (120, 180)

    srds.save_results(evaluated(), tmp_path, report=False)
    assert not (tmp_path / "figures").exists()


def test_like_warnings_are_said_once_and_crowd_out_nothing(tmp_path):
    cases = [replace(c, warnings=(f"It is odd ({n} mm). Look.",)) for n, c in enumerate(copies(20))]
    cases += [replace(copies(21)[-1], warnings=("It is flipped. Turn it.",)), failed("x", "Empty.")]
    page = page_of(replace(evaluated(), cases=tuple(cases)), tmp_path)
    head = page[: page.index('id="viewer"')]
    assert [head.count(s) for s in ("It is odd. Look.", "It is flipped.", "Empty.")] == [1, 1, 1]
    assert "<b>0 of 22</b>" in head


def test_a_models_own_cases_stay_out_of_the_typical_figures(tmp_path):
    new, *own = evaluated().cases
    own = [replace(c, figures=c.figures | {"trained_on": "yes", "hausdorff_mm": 0.0}) for c in own]
    page = page_of(replace(evaluated(), cases=(new, *own)), tmp_path)
    assert f"<b>{new.hausdorff:.2f} mm</b>typical largest error" in page


def test_a_flipped_case_comes_first_among_a_thousand_and_the_page_stays_small(tmp_path):
    cases = copies(1000)
    best = min(cases, key=lambda case: case.hausdorff)
    (surface,) = best.surfaces
    turned = Rotation.from_rotvec([0, 0, np.pi]).apply(surface.points)
    cases[500] = replace(best, name="flipped", surfaces=(replace(surface, points=turned),))
    for number, case in enumerate(cases):  # equal arrays would be stored once
        (surface,) = case.surfaces
        noise = np.random.default_rng(number).normal(0, 0.01, surface.points.shape)
        cases[number] = replace(case, surfaces=(replace(surface, points=surface.points + noise),))
    page = page_of(replace(evaluated(), cases=tuple(cases)), tmp_path)
    assert len(page.encode()) < 25e6
    viewer = json.loads(re.search(r'id="viewer-data">(.*?)</script>', page)[1])
    assert viewer["omitted"] == 1001 - len(viewer["specimens"]) > 0
    assert "flipped" in [specimen["title"] for specimen in viewer["specimens"]]

    # The sheet's first three pictures: the mean, the flipped case and a sound one.
    row = np.asarray(Image.open(tmp_path / "figures/correspondence.png"))[40:140].astype(int)
    coloured = np.ptp(row, axis=2) > 25
    slopes = []
    for start in 20 + 174 * np.arange(3):
        rows, columns = np.nonzero(coloured[:, start : start + 174])
        slopes.append(np.sign(np.polyfit(columns, row[rows, start + columns, 0], 1)[0]))
    assert slopes[0] == slopes[2] == -slopes[1]
