import csv

import numpy as np
import pytest
from eggs import egg, moved
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from SRDSLib.cli.main import main
from SRDSLib.io.meshes import write_mesh

FITTING = ["--degree", "10", "--jobs", "1"]


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def arrays(path):
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput().GetPointData()
    found = map(data.GetArray, range(data.GetNumberOfArrays()))
    return {array.GetName(): vtk_to_numpy(array) for array in found}


def run(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """As a European spreadsheet saves it. The groups C and b/2 have a dent and a bulge."""
    folder, rng = tmp_path_factory.mktemp("eggs"), np.random.default_rng(0)
    lines = ["Case;Mesh;Arm;Age (years)"]
    for index in range(24):
        write_mesh(folder / f"{index}.vtp", moved(egg(rng, [0, 4, -4][index % 3]), index))
        arm, age = ["a", "b/2", "C"][index % 3], f"{rng.integers(30, 70)},5" if index else "n/a"
        lines.append(f"{index};{index}.vtp;{arm.upper() if index == 3 else arm};{age}")
    (folder / "cohort.csv").write_text("\r\n".join(lines), "utf-8-sig")
    return folder / "cohort.csv"


def test_a_fitted_folder_is_compared_and_classified_without_its_cases(table, tmp_path, capsys):
    study, out = tmp_path / "study", tmp_path / "out"
    question = ["--test", "arm", "--adjust", "age", "--permutations", 999, "--no-report"]
    assert run("fit", table, *FITTING, "--no-report", "-o", study) == 0
    assert run("compare", table, *question, *FITTING, "-o", tmp_path / "direct") == 0
    capsys.readouterr()
    assert run("compare", study, *question, "-o", out) == 0
    said = capsys.readouterr()
    assert "Fitting" not in said.err and "Left out 1 case with no Age (years): 0." in said.out
    tests = rows(out / "tests.csv")
    assert tests == rows(tmp_path / "direct" / "tests.csv")
    assert [row["term"] for row in tests] == ["Arm", "Arm_b/2", "Arm_C", "Age (years)"]
    assert float(tests[0]["p"]) < 0.01 and tests[0]["cases"] == "23"
    for name, height in (("Arm", 8), ("Arm_b_2", 4), ("Arm_C", -4)):
        found = arrays(out / "maps" / f"{name}.vtp")
        peak = np.abs(found["Effect"]).argmax()
        assert found["Effect"][peak] == pytest.approx(height, rel=0.2) and found["P"][peak] < 0.05
    assert len(list((out / "means").iterdir())) == 3

    assert run("compare", study, *question, "-o", study) == 2
    assert run("classify", study, "--groups", "arm", "--no-report", "-o", tmp_path / "told") == 0
    assert all(row["true"] == row["group"] for row in rows(tmp_path / "told" / "classes.csv"))
    assert [row["C"] for row in rows(tmp_path / "told" / "confusion.csv")].count("8") == 1


def test_a_wrong_column_is_named_before_any_case_is_read(table, tmp_path, capsys):
    assert run("compare", table, "--test", "sex", "-o", tmp_path) == 2
    said = capsys.readouterr().err
    assert "no column 'sex'. They have Arm, Age (years)" in said and "Reading" not in said


def test_deviation_writes_each_cases_map_and_p(table, tmp_path, capsys):
    normals = [table.with_name(f"{index}.vtp") for index in range(0, 24, 3)]
    model, out = tmp_path / "normal.srds", tmp_path / "out"
    assert run("train", *normals, *FITTING, "-o", model) == 0
    patients = table.with_name("2.vtp"), tmp_path / "absent.vtp"
    assert run("deviation", model, *patients, "--jobs", 1, "--no-report", "-o", out) == 1
    assert "2: Outside the normal range" in capsys.readouterr().out
    judged, failed = rows(out / "cases.csv")
    assert float(judged["p"]) < 0.05 and failed["status"] == "failed" and "mode_1_sd" in judged
    found = arrays(out / "meshes" / "2.vtp")
    assert found["Deviation"][found["Z"].argmin()] == pytest.approx(-4, abs=1.5)


def test_a_case_that_fails_is_named_and_counted(table, tmp_path, capsys):
    broken = table.with_name("broken.csv")
    broken.write_text(table.read_text("utf-8").replace(";7.vtp", ";absent.vtp"), "utf-8")
    assert run("compare", broken, "--test", "age", *FITTING, "--no-report", "-o", tmp_path) == 1
    assert "absent.vtp" in capsys.readouterr().out
    assert rows(tmp_path / "tests.csv")[0]["cases"] == "22"
