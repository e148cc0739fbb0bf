"""The viewer in a real browser, on shapes whose every point and value is known."""

import re
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from blobs import blob, evaluated, trained
from solids import ball

import SRDSLib as srds
from SRDSLib.io.meshes import write_mesh
from SRDSLib.report.page import results_report
from SRDSLib.workflows.results import failed

playwright = pytest.importorskip("playwright.sync_api")
TEXT = '</script><!--<script>"\'><img src="x" onerror="document.title=1"> $\\a$ &amp; é'
CENTRE, RADIUS = np.array([100.0, -50, 20]), 30


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-quic"])


@contextmanager
def opened(browser, folder):
    """The page must ask for nothing but itself, and meet no error, its own policy's included."""
    page, asked, errors = browser.new_page(viewport={"width": 800, "height": 800}), [], []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(address := (folder / "report.html").as_uri())
    page.wait_for_selector("#viewer[aria-busy=false]")
    yield page
    page.close()
    assert [url for url in asked if not url.startswith("data:")] == [address]
    assert not errors


def pixels_per_mm(page):
    ruler = page.locator("#ruler")
    return ruler.bounding_box()["width"] / float(ruler.inner_text().split()[0])


def middle(page):
    page.locator("#stage").scroll_into_view_if_needed()
    box = page.locator("#stage").bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def read_at(page, right=0, up=0):
    """The value and the place under the pointer, so many mm by the scale bar from the middle."""
    page.locator("#stage").hover(position={"x": 5, "y": 5})
    page.wait_for_selector("#readout:empty", state="attached")
    page.mouse.move(*(middle(page) + pixels_per_mm(page) * np.array([right, -up])), steps=3)
    text = page.wait_for_selector("#readout:not(:empty)").inner_text()
    value, *place = map(float, re.findall(r"-?\d+(?:\.\d+)?", text)[-4:])
    return value, np.array(place)


def test_a_surface_turns_zooms_and_tells_its_values_and_names_stay_text(browser, tmp_path):
    surface = ball(RADIUS, CENTRE)
    errors = (surface.points[:, 0] - CENTRE[0] + RADIUS) / 10
    case = replace(
        evaluated().cases[0],
        name=TEXT,
        surfaces=(surface,),
        point_arrays=({"Error": errors},),
        warnings=(TEXT,),
    )
    results = replace(
        evaluated(), cases=(case, failed("bad", TEXT)), layer_names=(TEXT,), mean_surfaces=()
    )
    results_report(results).write(tmp_path)
    with opened(browser, tmp_path) as page:
        assert page.locator("#specimen option").text_content().startswith(TEXT)
        assert page.locator("th a").text_content() == TEXT
        assert page.title() == "SRDS: Shapes from their codes"
        assert page.locator("img:not([src^='data:'])").count() == 0

        page.select_option("#view", "the front")
        value, place = read_at(page, right=20, up=10)
        assert place - CENTRE == pytest.approx([20, -20, 10], abs=3)  # to the nearest vertex
        assert value == pytest.approx((place[0] - CENTRE[0] + RADIUS) / 10, abs=0.02)

        before = pixels_per_mm(page)
        for _ in range(6):
            page.mouse.wheel(0, 100)
        page.wait_for_function("() => state.zoom < 4")
        assert pixels_per_mm(page) < 0.8 * before
        assert read_at(page, right=-20)[1][0] - CENTRE[0] == pytest.approx(-20, abs=3)

        page.mouse.move(*middle(page))
        page.mouse.down()
        page.mouse.move(*(middle(page) + np.array([-80, 0])), steps=4)
        page.mouse.up()
        facing = (read_at(page)[1] - CENTRE) / RADIUS
        assert facing[0] > 0.3
        letter = page.locator("#compass span", has_text="A")
        shift = float(letter.evaluate("e => parseFloat(e.style.translate)")) / 30
        assert shift == pytest.approx(-facing[0], abs=0.12)


def test_a_slider_moves_the_surface_along_its_mode(browser, tmp_path):
    study = srds.modes(trained().model, count=1)
    srds.save_modes(study, tmp_path)
    with opened(browser, tmp_path) as page:
        sliders = page.locator("#sliders input")
        assert sliders.count() == len(study.modes.modes)
        sliders.nth(0).fill("3")
        sliders.nth(1).fill("-2")
        (mean,), (moved,) = study.modes.surfaces(), study.modes.surfaces([3, -2])
        value, place = read_at(page, right=8)
        distances = np.linalg.norm(moved.points - place, axis=1)
        vertex = distances.argmin()
        assert distances[vertex] < 0.1 < np.linalg.norm(mean.points - place, axis=1).min()
        outward = (moved.points - mean.points)[vertex] @ mean.vertex_normals()[vertex]
        assert value == pytest.approx(outward, abs=0.02)


def test_a_carried_target_is_named_where_it_lies(browser, tmp_path):
    organ, inside = blob(0, posed=False), np.array([6.0, 2, -3])
    write_mesh(tmp_path / "organ.ply", organ)
    (tmp_path / "plan.csv").write_text("name,x,y,z\n<b>tumour</b>,6,2,-3\n", encoding="utf-8")
    seen = organ.points[::3] + CENTRE / 50
    results = srds.recover(tmp_path / "organ.ply", seen, carry=tmp_path / "plan.csv")
    srds.save_results(results, tmp_path / "out")
    with opened(browser, tmp_path / "out") as page:
        assert page.locator("#parts label").all_text_contents()[1].startswith("Points")
        page.select_option("#parts select >> nth=0", "hidden")
        page.select_option("#parts select >> nth=1", "hidden")
        tag = page.locator("#tags span")
        assert tag.text_content().startswith("<b>tumour</b>, within")
        right, down = map(float, re.findall(r"(\S+)px", tag.evaluate("e => e.style.translate")))
        _, place = read_at(page, right / pixels_per_mm(page), -down / pixels_per_mm(page))
        assert place == pytest.approx(inside + CENTRE / 50, abs=0.3)
