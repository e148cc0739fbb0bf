from html import escape

import numpy as np
import pytest
from eggs import OPTIONS, egg, scanned, study
from PIL import Image

from SRDSLib import train
from SRDSLib.report.saving import save_classification, save_comparison, save_results
from SRDSLib.workflows.classify import cross_classify
from SRDSLib.workflows.compare import compare
from SRDSLib.workflows.deviation import deviation

ILL = "yes</script><b>/../$x$"


@pytest.fixture(scope="module")
def dented():
    """The odd cases have a dent of 4 mm on their left, and a count that is 10,000 higher."""
    rng = np.random.default_rng(0)
    return study(
        scanned(i, egg(rng, -4 * (i % 2)), rng, ill=["no", ILL][i % 2], count=10_000 * (i % 2) + i)
        for i in range(16)
    )


def deep_colours(path):
    """How many pixels above the colour bar are deep blue, and how many deep red."""
    image = np.asarray(Image.open(path)).astype(int)[:-170]
    redness = image[..., 0] - image[..., 2]
    return np.sum(redness < -80), np.sum(redness > 80)


@pytest.mark.parametrize("column", ["ill", "count"])
def test_a_dent_is_drawn_blue_however_small_its_unit(dented, tmp_path, column):
    save_comparison(found := compare(dented, column, permutations=199), tmp_path)
    blue, red = deep_colours(tmp_path / "figures" / f"{column}.png")
    assert blue > 500 > 10 * red
    assert (tmp_path / "figures" / f"{column}_means.png").exists()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert escape(found.terms[0].sentence) in page
    assert ILL not in page


def test_the_confusion_matrix_names_its_groups_as_text(dented, tmp_path):
    save_classification(cross_classify(dented, "ill"), tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"<tr><td>{escape(ILL)}</td><td>0</td><td>8</td></tr>" in page
    assert "<script" not in page


def test_a_patients_bulge_is_drawn_red_and_counted(rng, tmp_path):
    model = train([scanned(i, egg(rng), rng) for i in range(20)], **OPTIONS).model
    save_results(deviation(model, [scanned(b, egg(rng, b), rng) for b in (0, 6)]), tmp_path)
    blue, red = deep_colours(tmp_path / "figures" / "deviation.png")
    assert red > 300 > 10 * blue
    assert "<b>1 of 2</b>outside" in (tmp_path / "report.html").read_text(encoding="utf-8")
