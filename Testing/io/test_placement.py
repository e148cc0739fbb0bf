"""Whatever a header says, an image lies where Slicer's own storage node puts it."""

import nibabel
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from SRDSLib.core.surface import swap_ras_lps
from SRDSLib.io.volumes import read_grid

slicer = pytest.importorskip("slicer", reason="needs slicer-core: install SRDS's `test` extra")
VOXELS = np.ones((3, 4, 5), np.uint8)
SEARCH = settings(
    max_examples=120,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def three(numbers):
    return st.tuples(numbers, numbers, numbers)


@st.composite
def grids(draw):
    angles = draw(three(st.sampled_from([0, 90, 180, 12, -37])))
    steps = draw(three(st.sampled_from([1, -1, 0.7, -2.5, 8])))
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix().round(9) * steps
    matrix[:3, 3] = draw(three(st.integers(-500, 500)))
    return matrix


def assert_placed_as_in_slicer(path):
    scene, matrix = slicer.vtkMRMLScene(), vtkMatrix4x4()
    node = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    storage = scene.AddNewNodeByClass("vtkMRMLVolumeArchetypeStorageNode")
    storage.SetFileName(str(path))
    storage.SetSingleFile(True)
    assert storage.ReadData(node)
    node.GetIJKToRASMatrix(matrix)
    theirs = swap_ras_lps(np.reshape(matrix.GetData(), (4, 4)))
    if np.linalg.det(ours := read_grid(path)[1]) * np.linalg.det(theirs) < 0:
        # Slicer turns the slices of a left-handed grid round, and leaves each in its place.
        theirs = theirs @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, len(VOXELS) - 1], [0, 0, 0, 1]]
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


@SEARCH
@given(
    grid=grids(),
    other=st.none() | grids(),
    change=st.sampled_from([(1, 1, 1, 1), (-1, 1, 1, 1), (1, 1, -1, 1), (2, 2, 2, 1)]),
    codes=st.tuples(st.integers(0, 2), st.integers(0, 4)),
    qfac=st.sampled_from([None, 0, 1, -1]),
    unit=st.sampled_from(["mm", "unknown", "meter", "micron"]),
)
def test_nifti(tmp_path, grid, other, change, codes, qfac, unit):
    header = nibabel.Nifti1Image(VOXELS.T, grid).header
    header.set_qform(grid)
    header.set_sform((grid if other is None else other) * change)
    header["qform_code"], header["sform_code"] = codes
    header["pixdim"][0] = header["pixdim"][0] if qfac is None else qfac
    header["vox_offset"] = 352
    header.set_xyzt_units(unit)
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4) + VOXELS.tobytes())
    assert_placed_as_in_slicer(tmp_path / "a.nii")


@SEARCH
@given(
    grid=grids(),
    space=st.sampled_from(
        ["LPS", "RAS", "LAS", "left-anterior-superior", "right-anterior-superior", "scanner-xyz"]
    ),
    unit=st.sampled_from(["", 'space units: "cm" "cm" "cm"\n']),
)
def test_nrrd(tmp_path, grid, space, unit):
    *axes, origin = ("({},{},{})".format(*column) for column in grid[:3].T)
    header = (
        f"NRRD0005\ntype: uchar\ndimension: 3\nsizes: 5 4 3\nencoding: raw\nspace: {space}\n"
        f"space directions: {' '.join(axes)}\nspace origin: {origin}\n{unit}\n"
    )
    (tmp_path / "a.nrrd").write_bytes(header.encode() + VOXELS.tobytes())
    assert_placed_as_in_slicer(tmp_path / "a.nrrd")
