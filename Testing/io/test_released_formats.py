"""Files that a release wrote open in every later one. The fixtures are never rewritten."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from blobs import blob, mask_case

import SRDSLib as srds
from SRDSLib.geometry.distance import two_way

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1, VERSION_2 = FIXTURES / "version_1", FIXTURES / "version_2"
CODES = [
    "map_best",
    "map_repursuit",
    "map_ranked",
    "map_corrected",
    "given_best",
    "given_corrected",
]


@pytest.mark.parametrize("name", CODES)
def test_codes_decode_to_the_surfaces_that_their_release_measured(name):
    model = srds.load_model(VERSION_1 / f"{name.split('_')[0]}.srds")
    (case,) = srds.decode(model, srds.load_codes(VERSION_1 / f"{name}.npz", model)).cases
    with np.load(VERSION_1 / "surfaces.npz") as surfaces:
        np.testing.assert_allclose(
            np.vstack([s.points for s in case.surfaces]), surfaces[name], atol=1e-3
        )


def test_a_model_opens_whole_and_codes_a_new_case():
    model = srds.load_model(VERSION_1 / "map.srds")
    assert (model.degree, model.group_sizes) == (5, {"a": 3, "b": 3})
    assert len(srds.shape_modes(model).modes) == 5 and "each training case" in model.disclosure
    (case,) = srds.evaluate(model, mask_case(21), nonzeros=40).cases
    assert two_way(case.surfaces[0], blob(21)).hausdorff < 1.2
    assert srds.load_model(VERSION_1 / "given.srds").layer_names == ("inner", "outer")


@pytest.mark.parametrize("name", ["map_repursuit", "given_corrected"])
def test_a_model_that_is_saved_again_still_opens_its_codes(tmp_path, name):
    model = srds.load_model(VERSION_1 / f"{name.split('_')[0]}.srds")
    srds.save_model(model, tmp_path / "again.srds")
    (case,) = srds.decode(tmp_path / "again.srds", VERSION_1 / f"{name}.npz").cases
    with np.load(VERSION_1 / "surfaces.npz") as surfaces:
        np.testing.assert_allclose(
            np.vstack([s.points for s in case.surfaces]), surfaces[name], atol=1e-3
        )


@pytest.mark.parametrize("name", ["map_extended", "map_corrected", "given_repursuit"])
def test_codes_of_format_2_decode_to_the_surfaces_that_were_measured(name):
    model = srds.load_model(VERSION_2 / f"{name.split('_')[0]}.srds")
    ((surface,),) = model.decode(srds.load_codes(VERSION_2 / f"{name}.npz", model)).values()
    with np.load(VERSION_2 / "surfaces.npz") as surfaces:
        np.testing.assert_allclose(surface.points, surfaces[name], atol=1e-3)


def test_a_model_of_format_2_serves_every_question_without_its_cases():
    model = srds.load_model(VERSION_2 / "map.srds")
    assert (model.cases, model.group_sizes) == (None, {"a": 6, "b": 6})
    assert len(srds.mode_quality(srds.shape_modes(model)).generalisation) == 9
    case = replace(mask_case(21), covariates={"age": "55"})
    (coded,) = srds.evaluate(model, case, nonzeros=40).cases
    assert two_way(coded.surfaces[0], blob(21)).hausdorff < 1.2
    assert srds.classify(model, case).rows[0].group in ("a", "b")
    assert srds.deviation(model, case).values("p")[0] > 0.05
    recovered = srds.Recovery(model).fit(blob(21).points[::10])
    assert two_way(recovered.surfaces[0], blob(21)).mean < 0.4
