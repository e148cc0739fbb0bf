"""Files as other programs wrote them."""

import numpy as np
import pytest
import SimpleITK as sitk
from input_files import assert_watertight, organ_in
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOLegacy import vtkPolyDataReader

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Surface
from SRDSLib.harmonics.basis import degree_of, real_harmonics
from SRDSLib.io.discovery import find_cases
from SRDSLib.io.meshes import read_mesh
from SRDSLib.io.spharm import read_coef
from SRDSLib.io.volumes import read_grid


def test_every_file_of_other_programs_is_a_sound_organ(data):
    labels = {"slicerio": "right lung", "totalsegmentator": "5", "freesurfer": "2"}
    labels |= {"rtstruct": "2"}
    files = sorted((data / "formats").glob("*/*"))
    files = [path for path in files if not path.name.startswith(("partial_overlaps", "RS_"))]
    assert files
    for path in files:
        assert_watertight(organ_in(path, labels=labels.get(path.parent.name, ())).closed[0])


@pytest.mark.parametrize(
    ("file", "label"),
    [
        ("abdomen_mri/labels/label_1.nii.gz", 2),
        ("formats/totalsegmentator/example_seg_mr.nii.gz", 1),
        ("formats/slicerio/Segmentation.seg.nrrd", 5),
    ],
)
def test_an_organ_has_the_volume_and_place_that_itk_measures(data, file, label):
    measured = sitk.LabelShapeStatisticsImageFilter()
    measured.Execute(sitk.ReadImage(data / file) == label)
    (surface,) = organ_in(data / file, labels=label).surfaces
    assert surface.volume() == pytest.approx(measured.GetPhysicalSize(1), rel=0.06)
    middle = surface.points.mean(axis=0)
    cones = np.einsum("ij,ij->i", surface.face_centres() - middle, surface.face_normals())
    centroid = middle + 0.75 * np.average(surface.face_centres() - middle, axis=0, weights=cones)
    np.testing.assert_allclose(centroid, measured.GetCentroid(1), atol=0.5)


def test_the_old_segmentation_lies_where_slicer_loads_it(data):
    shape, matrix = read_grid(next((data / "formats/slicerrt").iterdir()))
    corners = np.array([[-0.5] * 3, np.array(shape[::-1]) - 0.5]) @ matrix[:3, :3].T + matrix[:3, 3]
    slicer_bounds = [[-38.57, -62.01, -71.25], [31.74, 23.93, 1.25]]
    np.testing.assert_allclose(corners, slicer_bounds, atol=0.01)


def test_grey_images_are_refused_whatever_the_label(data):
    for case in find_cases([data / "hippocampus/mri", data / "abdomen_mri/mri"], Settings()):
        with pytest.raises(SRDSError, match="grey image"):
            case.read(Settings(labels="1,2"))


def test_one_kidney_of_two_is_the_cropped_one(data):
    whole = data / "kidney_ct_whole/case_00000.nii.gz"
    with pytest.raises(SRDSError, match="2 pieces of like size"):
        organ_in(whole, labels=1)
    (cropped,) = organ_in(data / "kidney_ct/left/case_00000.nrrd").surfaces
    (chosen,) = organ_in(whole, labels=1, piece="left").surfaces
    np.testing.assert_allclose(chosen.points, cropped.points, atol=1e-3)


def test_a_hearts_valves_are_capped_alike_and_without_folds(data):
    for wall in ("inner", "outer"):
        organs = [organ_in(path) for path in sorted((data / "heart_cine" / wall).iterdir())[::8]]
        for organ in organs:
            (closed,) = organ.closed
            assert np.array_equal(closed.faces, organs[0].closed[0].faces)
            caps = Surface(closed.points, closed.faces[len(organ.surfaces[0].faces) :])
            around = caps.vertex_normals()[caps.faces]
            assert np.einsum("fi,fci->fc", caps.face_normals(), around).min() > 0


def test_spharm_pdms_coefficients_give_its_mesh(data):
    stem = data / "formats/spharm_pdm/hippocampus_190_SPHARM"
    reader = vtkPolyDataReader()
    reader.SetFileName(f"{stem}.vtk")
    reader.ReadAllScalarsOn()
    reader.Update()
    arrays = reader.GetOutput().GetPointData()
    theta, phi = (vtk_to_numpy(arrays.GetArray(name)) for name in ("_paraTheta", "_paraPhi"))
    sine = np.sin(theta)
    directions = np.column_stack([sine * np.cos(phi), sine * np.sin(phi), np.cos(theta)])
    coefficients = read_coef(f"{stem}.coef")
    points = real_harmonics(directions, degree_of(len(coefficients))) @ coefficients
    np.testing.assert_allclose(points, read_mesh(f"{stem}.vtk", untagged="RAS").points, atol=1e-3)
    source = organ_in(data / "hippocampus/test/hippocampus_190.nii.gz", labels="1,2")
    as_case = organ_in(f"{stem}.coef")
    np.testing.assert_allclose(as_case.closed[0].centre(), source.closed[0].centre(), atol=1)
