import pickle

import numpy as np
import openpyxl
import pytest
import SimpleITK as sitk
from input_files import GRID, assert_same_surface, blob, egg, organ_in, organ_of, save_image

from SRDSLib.core.case import Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Surface
from SRDSLib.geometry.polydata import to_polydata
from SRDSLib.io.case_file import case_from, content_digest, is_shape
from SRDSLib.io.discovery import find_cases, landmark_files, passed_over
from SRDSLib.io.files import case_name, numbered_apart, safe_name
from SRDSLib.io.meshes import read_mesh, write_mesh
from SRDSLib.io.output import locked, staged_folder

DEFAULTS = Settings()


def names(*inputs):
    return [case.name for case in find_cases(inputs, DEFAULTS)]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("a.b.nii.gz", "a.b"),
        ("P 1.5.SEG.NRRD", "P 1.5"),
        ("beat.seq.nrrd", "beat"),
        ("tip.mrk.json", "tip"),
        ("1.2.840", "1.2.840"),
    ],
)
def test_a_case_is_named_after_its_file(file, name):
    assert case_name(f"folder/{file}") == name


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("../../x", "_._.._x"),
        ("..", "__"),
        ("C:\\a|b", "C__a_b"),
        ("NUL", "NUL_"),
        ("com1.left", "com1_.left"),
        ("console", "console"),
        ("a\nb\0\udcff.", "a_b___"),
        ("Zoe\u0308 2", "Zoë 2"),
        ("é" * 300, "é" * 60),
        ("", "_"),
    ],
)
def test_safe_names(text, safe):
    assert safe_name(text) == safe_name(safe) == safe


def test_twins_are_numbered_without_taking_another_cases_name():
    assert numbered_apart(["a", "A", "a_2", "a?", "a*"]) == ["a", "A_3", "a_2", "a_", "a__2"]


def test_clashing_names_gain_what_differs_in_any_order(tmp_path, rng):
    files = ["a/x/seg.nii.gz", "b/x/SEG.nii.gz", "a/x/one.nii", "a/x/one.nrrd", "b/x/two.nii"]
    paths = [save_image(tmp_path / file, blob()) for file in files]
    cases = find_cases(paths, DEFAULTS)
    assert [case.name for case in cases] == ["a_seg", "b_SEG", "one_nii", "one_nrrd", "two"]
    for _ in range(5):
        assert find_cases(list(rng.permutation(paths)), DEFAULTS) == cases
    assert pickle.loads(pickle.dumps(cases)) == cases


def test_a_file_reached_twice_is_one_case(tmp_path, monkeypatch):
    path = save_image(tmp_path / "in" / "a.nii", blob())
    monkeypatch.chdir(tmp_path)
    assert names(path, "in", "in/../in/a.nii", "./in/a.nii") == ["a"]


def test_sidecars_hidden_files_and_second_halves_are_not_cases(tmp_path):
    for name in ("a.mhd", "b.nhdr", "c.hdr"):
        save_image(tmp_path / name, blob())
    assert names(*tmp_path.iterdir()) == ["a", "b", "c"]
    for name in ("._a.nii.gz", ".DS_Store", "a.json", "cases.csv", "Thumbs.db", "view.png"):
        (tmp_path / name).write_text("x")
    assert names(tmp_path) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "name", ["b.off", "b.nii.zip", "b.nii (1).gz", "b.NII.gz.part", "b.stl.gz"]
)
def test_a_shape_that_cannot_be_read_is_not_passed_over(tmp_path, name):
    save_image(tmp_path / "a.nii", blob())
    for other in (name, "a.nii.md5", "all.zip", "notes.txt.gz"):
        (tmp_path / other).write_text("x")
    _, unread = find_cases([tmp_path], DEFAULTS)
    with pytest.raises(SRDSError, match="not a label map or mesh of a kind that is read"):
        unread.read(DEFAULTS)


def test_a_digest_follows_the_voxels_and_not_the_name(tmp_path):
    def digest(folder, voxels):
        path = save_image(tmp_path / folder / "a.mhd", voxels, compress=False)
        return find_cases([path], DEFAULTS)[0].digest()

    assert digest("x", blob()) == digest("y", blob()) != digest("x", blob()[::-1])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.nii.gz", None, "no such file"),
        ("blank.vtk", b"", "empty"),
        ("page.nii.gz", b"<html>" * 99, "no NIfTI header"),
        ("page.nrrd", b"<html>" * 99, "damaged"),
        ("page.vtp", b"<html>" * 99, "not a VTK"),
        ("half.img", b"\0" * 999, r"\.hdr file"),
        ("half.mhd", b"NDims = 3\nElementDataFile = half.raw\n", "half.raw, which is missing"),
        ("aseg.mgz", b"\x1f\x8b", "cut short or damaged"),
        ("page.dcm", b"<html>" * 99, "no DICOM header"),
    ],
)
def test_a_bad_file_fails_alone_and_in_silence(tmp_path, capfd, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    bad, good = find_cases([tmp_path / name, save_image(tmp_path / "z.nii", blob())], DEFAULTS)
    assert good.read(DEFAULTS).name == "z"
    assert bad.digest() != good.digest()
    with pytest.raises(SRDSError, match=f"{name}: .*{cause}"):
        bad.read(DEFAULTS)
    assert capfd.readouterr() == ("", "")


def test_a_folder_without_cases_says_what_it_has(tmp_path):
    (tmp_path / "series").mkdir()
    (tmp_path / "series" / "IM0001").touch()
    with pytest.raises(SRDSError, match=r"such as .*series"):
        names(tmp_path)
    (tmp_path / "table.csv").touch()
    with pytest.raises(SRDSError, match=r"Name its table, .*table\.csv"):
        names(tmp_path)


def test_a_cohort_table_pairs_layers(tmp_path):
    (tmp_path / "m").mkdir()
    write_mesh(tmp_path / "m" / "in.vtp", egg(scale=0.5))
    write_mesh(tmp_path / "m" / "out.vtp", egg())
    (tmp_path / "t.csv").write_text(
        "Case,age,Inner,Outer,Subject,Group,Side\n"
        "../p,61.5,m\\in.vtp,m/out.vtp,s1,ill,L\nq,70,m/in.vtp,,s2,Ill,right\n"
    )
    first, second = find_cases([tmp_path / "t.csv", tmp_path / "m"], DEFAULTS)
    for settings in (DEFAULTS, Settings(labels="1,2"), Settings(layers={"inner": 3, "outer": 2})):
        case = first.read(settings)
        assert (case.name, case.subject, case.side) == ("_._p", "s1", "left")
        assert list(case.layers) == ["inner", "outer"]
        assert_same_surface(case.layers["outer"], egg())
    assert first.group == second.group
    with pytest.raises(SRDSError, match="q lacks a path"):
        second.read(DEFAULTS)
    with pytest.raises(SRDSError, match="Name the columns"):
        first.read(Settings(layers={"endo": 3, "epi": 2}))
    with pytest.raises(SRDSError, match="a mesh is one wall"):
        organ_in(tmp_path / "m" / "in.vtp", layers={"inner": 3, "outer": 2})


def test_a_layer_in_its_own_mask_needs_no_label(tmp_path):
    save_image(tmp_path / "in.nii", blob(radii=(4, 5, 6)))
    save_image(tmp_path / "out.nii", blob() * np.uint8(255))
    (tmp_path / "t.csv").write_text("case,Image,outer,inner\np,mri.nii,out.nii,in.nii\n")
    for options in ({"layers": {"inner": "3", "outer": "2,3"}}, {"hollow": True}):
        organ = organ_in(tmp_path / "t.csv", **options)
        assert organ.layer_names == ("inner", "outer")
        assert_same_surface(organ.surfaces[1], organ_of(blob()).surfaces[0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,file\na,a.nii", "column case"),
        ("case,file\n", "no rows"),
        ("case,age\na,3", "no column holds paths"),
        ("case,file\na,a.nii\na,b.nii", "line 3 names the case a again"),
        ("case,file\n,a.nii", "line 2 has no name"),
        ("case,file,side\na,a.nii,both", "'both'"),
        ('case,file\na,"a.nii\nb,b.nii', "quotation marks"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(SRDSError, match=f"t.csv: .*{cause}"):
        names(tmp_path / "t.csv")


STUDY = [
    ["Case", "labels", "Scan", "landmarks", "Subject", "Phase", "PSA (ng/mL)", "Sex"],
    ["007", "a.nii", "ct/007", "marks/007.csv", "P0", "ED", "1,5", "F"],
    ["008", "a.nii", "ct/8.nii", "n/a", "p0", "ed", "n/a", "f"],
]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_cohort_tables_other_columns(tmp_path, suffix):
    (tmp_path / "t.csv").write_text("\n".join(map(";".join, STUDY)))
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet()
    for row in (["Study"], [], *STUDY):
        sheet.append(row)
    sheet["A4"], sheet["A4"].number_format, sheet["G4"] = 7, "000", 1.5
    book.save(tmp_path / "t.xlsx")
    save_image(tmp_path / "a.nii", blob())
    (tmp_path / "marks").mkdir()
    (tmp_path / "marks" / "007.csv").write_text("name,x,y,z\ntip,1,2,3")

    first, second = find_cases([tmp_path / f"t{suffix}"], DEFAULTS)
    assert (first.subject, first.phase) == (second.subject, second.phase)
    assert (first.scan, second.landmarks) == (tmp_path / "ct/007", None)
    assert second.covariates == {"PSA (ng/mL)": "", "Sex": "f"}
    case = first.read(DEFAULTS)
    assert (case.name, case.covariates) == ("007", {"PSA (ng/mL)": "1.5", "Sex": "f"})
    assert case.landmarks["tip"].tolist() == [1, 2, 3]
    assert landmark_files(tmp_path / "marks", ["007", "008"]) == {"007": first.landmarks}


def test_a_case_knows_where_its_files_other_labels_are(tmp_path):
    labels = blob().astype(np.uint8)
    labels[1:3, 2:5, 4:9], labels[20, 25, 30] = 7, 9
    path, settings = save_image(tmp_path / "a.nrrd", labels), Settings(labels="1,9")
    on_disk = find_cases([path], settings)[0].read(settings)
    for case in (on_disk, case_from("a", sitk.ReadImage(path), settings)):
        assert list(case.neighbours) == ["7"]
        np.testing.assert_allclose(case.neighbours["7"], (GRID @ (6, 3, 1.5, 1))[:3])


def test_a_copy_is_known_in_any_format_and_axis_order(tmp_path):
    def digest(shape):
        assert is_shape(shape)
        return content_digest(case_from("a", shape, DEFAULTS))

    voxels = blob() & ~blob((5, 8, 9), (4, 4, 4))
    image = sitk.ReadImage(save_image(tmp_path / "a.nii", voxels))
    assert digest(Mask(voxels, GRID)) == digest(image) == digest(sitk.DICOMOrient(image, "IRA"))
    assert digest(image) != digest(Mask(voxels[::-1], GRID))

    mesh = organ_of(voxels).closed[0]
    for suffix in (".stl", ".ply", ".obj"):
        write_mesh(tmp_path / f"a{suffix}", mesh)
        assert digest(read_mesh(tmp_path / f"a{suffix}")) == digest(to_polydata(mesh))
    dented = mesh.points - mesh.vertex_normals() * (mesh.points[:, :1] > 30)
    assert digest(mesh) != digest(Surface(dented, mesh.faces))


def test_a_wildcard_gives_each_patients_file_and_names_those_without(tmp_path):
    root = tmp_path / "study [2]"
    for name in ("p1/kidney_left.nii.gz", "p1/liver.nii.gz", "p2/kidney_left.nii.gz", "p3/a.nii"):
        save_image(root / name, blob())
    inputs = [root / "*/kidney_left.nii.gz"]
    cases = find_cases(inputs, DEFAULTS)
    assert [case.name for case in cases] == ["p1_kidney_left", "p2_kidney_left"]
    assert find_cases([tmp_path / "**/kidney_l???.nii.gz"], DEFAULTS) == cases
    assert passed_over(inputs, cases) == [
        f"Skipped {root / 'p3'}: the wildcard matches no case there."
    ]
    with pytest.raises(SRDSError, match="nothing matches"):
        names(root / "*/spleen.nii.gz")


def test_patients_in_subfolders_and_archives_are_named(tmp_path):
    for name in ("a.nii", "late/deep/b.nii", "given/c.nii"):
        save_image(tmp_path / name, blob())
    (tmp_path / "more.ZIP").touch()
    (tmp_path / "empty").mkdir()
    with staged_folder(tmp_path / "out") as staging:
        write_mesh(staging / "a.vtp", egg())
    inputs = [tmp_path, tmp_path / "given"]
    (warning,) = passed_over(inputs, find_cases(inputs, DEFAULTS))
    assert warning.startswith(f"Skipped {tmp_path / 'late'}, {tmp_path / 'more.ZIP'}: ")


def test_a_cut_workbook_is_refused(tmp_path):
    openpyxl.Workbook().save(path := tmp_path / "t.xlsx")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(SRDSError, match=r"t\.xlsx: .*cut short"):
        names(path)


def test_a_wildcard_names_patients_it_misses_at_any_level(tmp_path):
    for name in ("p1/ses-1/seg.nii", "p2/seg.nii", "p3/ses-1/other.nii"):
        save_image(tmp_path / name, blob())
    (tmp_path / "p4.zip").touch()
    inputs = [tmp_path / "*/ses-*/seg.nii"]
    skipped = ", ".join(str(tmp_path / name) for name in ("p2", "p3", "p4.zip"))
    (warning,) = passed_over(inputs, find_cases(inputs, DEFAULTS))
    assert warning.startswith(f"Skipped {skipped}: ")


def test_a_wildcard_does_not_take_earlier_results_for_patients(tmp_path):
    (tmp_path / "p1").mkdir()
    write_mesh(tmp_path / "p1" / "a.vtp", egg())
    with staged_folder(tmp_path / "out") as staging:
        (staging / "meshes").mkdir()
        write_mesh(staging / "meshes" / "fitted.vtp", egg())
    inputs = [tmp_path / "**/*.vtp"]
    assert names(*inputs) == ["a"]
    assert passed_over(inputs, find_cases(inputs, DEFAULTS)) == []
    assert names(tmp_path / "out/*/*.vtp") == ["fitted"]
    with locked(tmp_path / "next"):
        assert names(tmp_path / "*") == ["a"]


def test_a_cell_merged_down_a_workbook_belongs_to_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in (["case", "file", "subject"], ["a", "a.nii", "P1"], ["b", "b.nii"], ["c", "c.nii"]):
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save(tmp_path / "t.xlsx")
    assert [case.subject for case in find_cases([tmp_path / "t.xlsx"], DEFAULTS)] == [
        "P1",
        "P1",
        "",
    ]
