import csv
import json

import numpy as np
import pytest
from input_files import egg

from SRDSLib.core.errors import SRDSError
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import real_harmonics
from SRDSLib.io.meshes import write_mesh
from SRDSLib.io.points import read_landmarks, read_points, write_markups, write_particles
from SRDSLib.io.spharm import read_coef, write_coef
from SRDSLib.io.tables import read_groups, tidy_column, write_table

POINTS = [[1.5, -20.25, 3], [1204.5, 5, -6]]
RAS_ROWS = "1,-1.5,20.25,3{0}\n2,-1204.5,-5,-6{0}\n"
FCSV_REST = ',0,0,0,1,1,1,0,"a, ""b""",,'


def saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def markups(points, **details):
    return json.dumps({"markups": [{"controlPoints": points, **details}]})


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n1.5,-20.25,3\n1204.5,5,-6",
        "\ufeffX;Y;Z\r\n1,5;-20,25;3\r\n;;\r\n1.204,5;5;-6\r\n",
        'Probe, 3 May\n\nname,Z (mm),x_mm, y \na,3,"1,5","\u221220,25"\nb,-6,"1204,5",5\n',
        'sep=,\nx,y,z,\nmm,mm,mm,\n1.5,-20.25,3,\n# a, b, c, d, e\n"1,204.5",5,-6e0\n',
        "x [cm]\ty [cm]\tz [cm]\r0.15\t-2.025\t0.3\r120.45\t0.5\t-0.6\r",
        "label,r,a,s,defined\n" + RAS_ROWS.format(",1") + "3,0,0,0,0\n",
        "1.5,-20.25,3\n1204.5,5,-6\n",
        "1,5;-20,25;3\n1204,5;5;-6\n",
        "x y z\n1.5  -20.25 3 \n1204.5 5 -6\n",
    ],
)
def test_points_as_spreadsheets_save_them(tmp_path, text):
    np.testing.assert_allclose(read_points(saved(tmp_path, "p.CSV", text)), POINTS)


@pytest.mark.parametrize(
    "text",
    [
        "# columns = label,x,y,z,sel,vis\n" + RAS_ROWS.format(",1,1"),
        "# CoordinateSystem = 0\n" + RAS_ROWS.format(FCSV_REST),
        "# CoordinateSystem = RAS\n"
        + RAS_ROWS.format(FCSV_REST + ",2,0")
        + f"3,0,0,0{FCSV_REST},0,0",
        "# CoordinateSystem = LPS\n1,1.5,-20.25,3\n2,1204.5,5,-6\n",
    ],
)
def test_fcsv_of_every_age(tmp_path, text):
    assert read_points(saved(tmp_path, "p.fcsv", text)).tolist() == POINTS


@pytest.mark.parametrize(
    ("details", "factors"),
    [
        ({}, 1),
        ({"coordinateSystem": "RAS"}, (-1, -1, 1)),
        ({"coordinateUnits": ["um", "UCUM", "micrometer"]}, 1),
        ({"coordinateUnits": "cm"}, 1),
    ],
)
def test_markups_without_their_unplaced_points(tmp_path, details, factors):
    points = [{"position": point} for point in np.multiply(POINTS, factors).tolist()]
    points.append({"position": "", "positionStatus": "undefined"})
    points.append({"label": "later"})
    path = saved(tmp_path, "p.mrk.json", markups(points, **details))
    np.testing.assert_allclose(read_points(path), POINTS)


def test_particles_and_meshes_read_back_as_points(tmp_path):
    write_particles(tmp_path / "a.particles", np.array(POINTS))
    assert (tmp_path / "a.particles").read_text("utf-8") == "1.5 -20.25 3\n1204.5 5 -6\n"
    assert read_points(tmp_path / "a.particles").tolist() == POINTS
    write_mesh(tmp_path / "a.vtp", egg())
    assert np.array_equal(read_points(tmp_path / "a.vtp"), egg().points)
    cloud = saved(tmp_path, "a.obj", "v 1 2 3\n")
    assert read_points(cloud, untagged="RAS").tolist() == [[-1, -2, 3]]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.csv", "x,y,z\n1,2,n/a", "line 2 has 'n/a'"),
        ("p.csv", "x,y,z\n1,2,NaN", "line 2 has 'NaN'"),
        ("p.csv", "x,y,z\n1,2", "line 2 has nothing"),
        ("p.csv", "x,y,z\n1,5,2,3", "line 2 has more cells"),
        ("p.csv", "x;y;z\n1,234;2.5;3", "thousands or decimals"),
        ("p.csv", "x;y;z\n1,5;2;3\n4;5;-1.100", "line 3 has -1.100, which may mark thousands"),
        ("p.csv", "x (voxel),y,z\n1,2,3", "marked 'voxel'"),
        ("p.csv", "x,y,z,X\n1,2,3,4", "2 columns named x"),
        ("p.csv", "x,y\n1,2", "columns x, y and z"),
        ("p.csv", "x,y,z\n", "no points"),
        ("p.csv", "x,y,z\n1,2,3".encode("utf-16"), "not UTF-8"),
        ("p.fcsv", "# CoordinateSystem = 2\n1,1,2,3", "neither LPS nor RAS"),
        ("p.json", '{"markups": [', "line 1"),
        ("p.json", "[" * 100_000, "not a Slicer markups"),
        ("p.json", markups([{"position": [1, 2]}]), "three numbers"),
        ("p.json", markups([{"position": [1, 2, None]}]), "NaN"),
        ("p.json", markups([{"position": [1, 2, 3], "positionStatus": "Set"}]), "'Set'"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_points_are_refused(tmp_path, name, text, cause):
    with pytest.raises(SRDSError, match=f"{name}: .*{cause}"):
        read_points(saved(tmp_path, name, text))


def test_groups_as_spreadsheets_save_them(tmp_path):
    text = '\ufeffStudy;;\r\nGroup;Age;Case ID\r\nControl;1,5;007\r\n"ill; mild" ;2;Zoë.nii.gz\r\n'
    groups = read_groups(saved(tmp_path, "g.csv", text + "control.;3;c\r\n;4;d\r\n"))
    assert groups["007"] == groups.pop("c")
    assert {case: group.lower() for case, group in groups.items()} == {
        "007": "control",
        "Zoë": "ill; mild",
    }
    with pytest.raises(SRDSError, match="a is in both x and y"):
        read_groups(saved(tmp_path, "g.csv", "case,group\na,x\na,y"))


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    groups = ["=1+1", "+x", "-x", "@x", 'a,"b"\nc', "Zoë"]
    rows = [{"case": f"c{n}", "group": group, "mm": -1.5} for n, group in enumerate(groups)]
    write_table(tmp_path / "t.csv", ["case", "group", "mm", "note"], rows)
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        written = list(csv.DictReader(file))
    assert not any(row["group"].startswith(tuple("=+-@")) for row in written)
    assert {(row["mm"], row["note"]) for row in written} == {("-1.5", "")}
    assert list(read_groups(tmp_path / "t.csv").values()) == groups


def test_spharm_pdms_unit_sphere(tmp_path):
    text = "{ 4,{0, 0, 0},\r\n{0, 0, 2.046653},\r\n{-2.894405, 0, 0},\r\n{0, -2.894405, 0}}"
    directions = icosphere(42).points
    points = real_harmonics(directions, 1) @ read_coef(saved(tmp_path, "a.coef", text))
    np.testing.assert_allclose(points, directions * (-1, -1, 1), atol=1e-6)
    for broken in (text[:-9], text.replace("4,", "9,", 1), text.replace("2.046653", "x")):
        with pytest.raises(SRDSError, match="cut short or damaged"):
            read_coef(saved(tmp_path, "a.coef", broken))


@pytest.mark.parametrize("degree", [1, 2, 20])
def test_coefficients_read_back(tmp_path, rng, degree):
    coefficients = rng.normal(0, 30, ((degree + 1) ** 2, 3))
    write_coef(tmp_path / "a.coef", coefficients)
    np.testing.assert_allclose(read_coef(tmp_path / "a.coef"), coefficients, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("P7.csv", "Name;x;y;z\nApex;1,5;-20,25;3\nF-2;1204,5;5;-6\nskipped;;;\nTotal;1;2;3"),
        ("P7.fcsv", "1,-1.5,20.25,3,0,0,0,1,1,1,0,Apex,,\n2,-1204.5,-5,-6,0,0,0,1,1,1,0,F_3-2,,"),
        (
            "P7.mrk.json",
            markups(
                [{"label": "Apex", "position": POINTS[0]}, {"label": "P7-2", "position": POINTS[1]}]
            ),
        ),
    ],
    ids=["csv", "fcsv", "json"],
)
def test_landmarks_have_names_that_hold_between_cases(tmp_path, name, text):
    found = read_landmarks(saved(tmp_path, name, text))
    assert (list(found), np.array([*found.values()]).tolist()) == (["Apex", "F-2"], POINTS)
    write_markups(tmp_path / "again.mrk.json", found)
    np.testing.assert_equal(read_landmarks(tmp_path / "again.mrk.json"), found)


@pytest.mark.parametrize(
    ("text", "cause"), [("x,y,z\n1,2,3", "no name"), ("name,x,y,z\na,1,2,3\nA,4,5,6", "called a")]
)
def test_landmarks_that_cannot_be_matched_are_refused(tmp_path, text, cause):
    with pytest.raises(SRDSError, match=cause):
        read_landmarks(saved(tmp_path, "p.csv", text))


@pytest.mark.parametrize(
    ("typed", "tidy"),
    [
        ("1,5| 2 |N/A||#DIV/0!|1.204,5|3.5", "1.5|2||||1204.5|3.5"),
        ("1,234|2,500", "1.234|2.500"),
        ("1,234|987", "1,234|987"),
        ("1.204,5|2.310|7,125", "1204.5|2310|7.125"),
        ("1,204.5|2,310|1 100|0.125", "1204.5|2310|1100|0.125"),
        ("987,5|2.310", "987,5|2.310"),
        ("2.310|7|14.03.2020", "2.310|7|14.03.2020"),
        ("Yes|yes|YES.|none|a,b", "yes|yes|yes|none|a,b"),
    ],
)
def test_a_column_as_people_type_it(typed, tidy):
    assert tidy_column(typed.split("|")) == tidy.split("|")
