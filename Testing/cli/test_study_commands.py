import csv

import numpy as np
import pytest
import SimpleITK as sitk
from spoon import spoon_case

from SRDSLib.cli.main import main
from SRDSLib.io.meshes import read_mesh, write_mesh

FITTING = ("--method", "given", "--degree", "8", "--jobs", "1")


def srds(*arguments):
    return main([str(argument) for argument in arguments])


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Twelve spoons of four subjects, narrow and wide in turn, with their table and model."""
    folder, rng = tmp_path_factory.mktemp("spoons"), np.random.default_rng(0)
    (folder / "meshes").mkdir()
    lines = ["case,path,subject,group"]
    for index in range(12):
        case = spoon_case("", [rng.normal(0, 2), rng.normal(2 * (index % 2), 0.2)])
        write_mesh(folder / "meshes" / f"s{index:02}.vtp", case.layers["surface"])
        group = ("narrow", "wide")[index % 2]
        lines.append(f"s{index:02},meshes/s{index:02}.vtp,<b>{index // 3},{group}")
    (folder / "cohort.csv").write_text("\n".join(lines))
    assert srds("train", folder / "cohort.csv", "-o", folder / "model.srds", *FITTING) == 0
    return folder


def test_modes(folder, tmp_path):
    assert srds("modes", folder / "model.srds", "--count", 2, "-o", tmp_path) == 0
    rows = table(tmp_path / "modes.csv")
    assert list(rows[0])[:3] == ["mode", "variance", "share"] and rows[0]["mode"] == "1"
    assert sum(float(row["share"]) for row in rows) == pytest.approx(1, abs=1e-5)
    assert len(list((tmp_path / "meshes").iterdir())) == 5
    mean, end = (read_mesh(tmp_path / "meshes" / f"{n}.vtp") for n in ("mean", "mode_02_plus"))
    squares = np.sum((end.points - mean.points) ** 2, axis=1)
    assert squares.mean() == pytest.approx(4 * float(rows[1]["variance"]), rel=1e-3)
    cases = [read_mesh(path).points for path in (folder / "meshes").iterdir()]
    np.testing.assert_allclose(mean.points, np.mean(cases, axis=0), atol=1)
    assert "Mode 2" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_similar_among_codes_goes_on_past_a_bad_file(folder, tmp_path, capsys):
    model, codes, ranks = folder / "model.srds", tmp_path / "codes.bin", tmp_path / "ranks.csv"
    assert srds("encode", model, folder / "meshes", "-o", codes, "--jobs", 1) == 0
    (tmp_path / "bad.vtp").write_text("not a mesh")
    queries = (folder / "meshes" / "s05.vtp", tmp_path / "bad.vtp")
    assert srds("similar", model, *queries, "--among", codes, "-o", ranks, "--jobs", 1) == 1
    assert "bad [failed]" in capsys.readouterr().out
    rows = table(ranks)
    assert list(rows[0]) == ["query", "rank", "case", "distance"]
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(1, 13)]
    assert (rows[0]["query"], rows[0]["case"]) == ("s05", "s05")
    assert srds("similar", model, codes, "--among", codes, "--top", 2, "-o", ranks) == 0
    assert len(table(ranks)) == 24


def test_classify_keeps_a_table_that_is_not_its_own(folder, tmp_path, capsys):
    command = ("classify", folder / "model.srds", folder / "meshes", "--jobs", 1, "-o")
    assert srds(*command, tmp_path / "classes.csv") == 0
    assert "where chance is 50% (12 cases, in 4 folds by subject" in capsys.readouterr().out
    rows = table(tmp_path / "classes.csv")
    assert list(rows[0]) == ["case", "group", "confidence"]
    assert [row["group"] for row in rows] == ["narrow", "wide"] * 6
    (tmp_path / "groups.csv").write_text("case,group\ns00,narrow\n")
    assert srds(*command, tmp_path / "groups.csv") == 2
    assert table(tmp_path / "groups.csv") == [{"case": "s00", "group": "narrow"}]


def test_cross_validate(folder, tmp_path):
    assert srds("cross-validate", folder / "cohort.csv", "--add-one", "-o", tmp_path, *FITTING) == 0
    assert [row["tested_cases"] for row in table(tmp_path / "folds.csv")] == ["2"] * 4
    assert [bool(row["pca_mean_mm"]) for row in table(tmp_path / "cases.csv")] == [0, 1, 1] * 4
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Against PCA" in page and "&lt;b&gt;3" in page and "<b>3" not in page


def test_sweep(folder, tmp_path):
    vary = ("--vary", "max-atoms=1,4", "--vary", "nonzeros=2", "--folds", 2)
    assert srds("sweep", folder / "cohort.csv", *vary, "-o", tmp_path, *FITTING) == 0
    rows = table(tmp_path / "sweep.csv")
    assert [(row["parameter"], row["value"], row["coder"], row["cases"]) for row in rows] == [
        ("max_atoms", "1", "best", "12"),
        ("max_atoms", "4", "best", "12"),
        ("nonzeros", "2", "ranked", "12"),
    ]
    assert "Most atoms" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["field.nrrd", "field.nii.gz", "field.h5"])
def test_minimal_writes_two_transforms_that_compose_to_the_field(name, tmp_path, rng):
    motion = sitk.Similarity3DTransform(1.1, (0, 0.6, 0.8), 0.3, (4, -2, 1), (30, 0, 10))
    field = sitk.TransformToDisplacementField(
        motion,
        sitk.sitkVectorFloat64,
        (14, 12, 10),
        (20, -8, 3),
        (2, 2, 3),
        (0, 1, 0, -1, 0, 0, 0, 0, 1),
    )
    labels = np.ones((10, 12, 14), np.uint8)
    labels[5:] = 2
    vectors = (
        sitk.GetArrayFromImage(field) + rng.normal(size=(10, 12, 14, 3)) * (labels == 2)[..., None]
    )
    noisy, mask = sitk.GetImageFromArray(vectors, isVector=True), sitk.GetImageFromArray(labels)
    noisy.CopyInformation(field)
    mask.CopyInformation(field)
    sitk.WriteImage(mask, tmp_path / "mask.nrrd")
    given = sitk.DisplacementFieldTransform(sitk.Image(noisy))
    write, content = (sitk.WriteTransform, given) if ".h5" in name else (sitk.WriteImage, noisy)
    write(content, tmp_path / name)

    out, masked = tmp_path / "out", ("--mask", tmp_path / "mask.nrrd", "--label", 1)
    assert srds("minimal", tmp_path / name, *masked, "-o", out) == 0
    (row,) = table(out / "minimal.csv")
    figures = [float(row[column]) for column in ("scale", "angle_degrees", "after_mm", "voxels")]
    assert figures == pytest.approx([1.1, np.degrees(0.3), 0, 840], abs=1e-3)
    similarity = sitk.ReadTransform(out / "similarity.tfm")
    remaining = sitk.DisplacementFieldTransform(sitk.ReadImage(out / "minimal.nrrd"))
    for index in rng.uniform(1, 8, (20, 3)):
        point = field.TransformContinuousIndexToPhysicalPoint(index.tolist())
        composed = similarity.TransformPoint(remaining.TransformPoint(point))
        np.testing.assert_allclose(composed, given.TransformPoint(point), atol=1e-4)
    assert srds("minimal", out / "minimal.nrrd", "-o", out) == 2
    assert srds("minimal", tmp_path / "mask.nrrd", "-o", out) == 2
