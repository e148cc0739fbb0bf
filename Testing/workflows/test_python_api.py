"""Cases in memory, results as arrays and tables, and scikit-learn."""

import pickle
from typing import get_args, get_type_hints

import numpy as np
import pytest
import SimpleITK as sitk

import SRDSLib as srds
from SRDSLib.core.settings import PARAMETERS, SettingKeywords
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.io.meshes import write_mesh

SPHERE = icosphere(162)
LENGTHS = [20, 27, 21, 28, 19, 26, 22, 29]


def egg(length):
    bent = SPHERE.points + SPHERE.points**2 @ np.random.default_rng(length).normal(0, 0.02, (3, 3))
    return srds.Surface(bent * [length, 13, 9], SPHERE.faces)


EGGS = [egg(length) for length in LENGTHS]


def test_every_kind_of_shape_in_memory_comes_back_where_it_lay():
    k, j, i = np.indices((24, 32, 48))
    voxels = ((i - 24) / 20) ** 2 + ((j - 16) / 13) ** 2 + ((k - 12) / 9) ** 2 < 1
    image = sitk.GetImageFromArray(voxels.astype(np.uint8))
    image.SetOrigin((100, 0, 0))
    shapes = [image, srds.Mask(voxels, np.eye(4)), EGGS[0], srds.to_polydata(EGGS[0])]
    results = srds.fit(shapes, degree=4, points=162)
    centres = np.array([case.surfaces[0].centre() for case in results.cases])
    assert centres == pytest.approx(np.array([[124, 16, 12], [24, 16, 12], *[[0] * 3] * 2]), abs=1)
    assert srds.fit(image, degree=4, points=162).ok  # an image can be iterated, but is one case
    with pytest.raises(srds.SRDSError, match=r"ndarray.*Mask"):
        srds.fit([voxels])


def test_points_and_table_keep_a_row_for_a_failed_case():
    empty = sitk.Image(8, 8, 8, sitk.sitkUInt8)
    results = srds.fit({"b": EGGS[0], "<empty>": empty, "a": EGGS[1]}, degree=4, method="given")
    table, points = results.table(), results.points()
    assert [(row["case"], row["status"]) for row in table] == [
        ("b", "ok"),
        ("<empty>", "failed"),
        ("a", "ok"),
    ]
    assert list(table[1]) == results.columns
    assert np.isnan(points[1]).all()
    assert points[2] == pytest.approx(EGGS[1].points, abs=0.01)
    assert len(repr(results)) < 200
    assert "<td>&lt;empty&gt;</td>" in results._repr_html_()


def test_rows_of_scores_follow_the_order_of_the_files(tmp_path):
    paths = [tmp_path / f"{name}.vtp" for name in "zaybxcwd"]
    for path, surface in zip(paths, EGGS, strict=True):
        write_mesh(path, surface)
    transformer = srds.ShapeTransformer(2, degree=4, method="given")
    scores = transformer.fit_transform(paths)
    assert abs(np.corrcoef(scores[:, 0], LENGTHS)[0, 1]) > 0.98
    assert transformer.transform([paths[0], paths[1], paths[0]]) == pytest.approx(scores[[0, 1, 0]])
    assert transformer.transform(transformer.inverse_transform(scores)) == pytest.approx(
        scores, abs=0.02
    )
    with pytest.raises(srds.SRDSError, match="missing"):
        transformer.transform([paths[0], tmp_path / "missing.vtp"])


def test_it_works_inside_scikit_learn():
    pytest.importorskip("sklearn")
    from sklearn.base import clone
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, cross_val_score
    from sklearn.pipeline import make_pipeline

    steps = make_pipeline(
        srds.ShapeTransformer(2, degree=4, method="given", labels=[1]), LogisticRegression(C=99)
    )
    assert clone(steps)[0].get_params() == steps[0].get_params()
    is_long = np.array(LENGTHS) > 24
    assert cross_val_score(steps, EGGS, is_long, cv=2, error_score="raise").tolist() == [1, 1]
    grid = {"shapetransformer__degree": [3]}
    best = GridSearchCV(steps, grid, cv=2, error_score="raise").fit(EGGS, is_long).best_estimator_
    assert pickle.loads(pickle.dumps(best))[0].model_.degree == 3


def test_the_typed_keywords_are_the_settings():
    hints = get_type_hints(SettingKeywords)
    assert hints.keys() == PARAMETERS.keys()
    for name, parameter in PARAMETERS.items():
        offered = {c for hint in (hints[name], *get_args(hints[name])) for c in get_args(hint)}
        assert set(parameter.choices) == {choice for choice in offered if isinstance(choice, str)}
