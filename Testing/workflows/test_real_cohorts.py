import numpy as np
import pytest

import SRDSLib as srds


@pytest.fixture(scope="module")
def model(data):
    return srds.train(data / "hippocampus" / "train", labels=[1, 2]).model


def test_hippocampi_are_coded_within_the_stated_figures(data, model):
    cases = data / "hippocampus" / "test"
    paper = srds.evaluate(model, cases, coder="best")
    assert paper.ok
    assert np.median(paper.values("hausdorff_mm")) <= 1.1
    assert paper.values("nonzeros").max() <= 160

    ranked = srds.evaluate(model, cases, nonzeros=int(np.median(paper.values("nonzeros")) // 3))
    assert np.median(ranked.values("mean_mm")) <= np.median(paper.values("mean_mm"))

    within = srds.evaluate(model, cases, tolerance=1)
    assert sum(case.status == "ok" and case.hausdorff <= 1 for case in within.cases) >= 39
    assert np.median(within.values("nonzeros")) <= 150
