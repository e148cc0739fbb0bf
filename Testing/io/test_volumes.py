import gzip
import itertools
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from input_files import GRID, SHAPE, blob, organ_in, save_image, save_list_nrrd
from scipy.spatial.transform import Rotation

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.io.images import image_matrix
from SRDSLib.io.volumes import (
    read_displacement_field,
    read_grid,
    read_mask,
    write_displacement_field,
    write_label_map,
)

SUFFIXES = [".nrrd", ".nii", ".nii.gz", ".mha"]


def random_grid(rng):
    matrix = np.eye(4)
    spacing = rng.uniform(0.3, 8, 3) * rng.choice([-1, 1], 3)
    matrix[:3, :3] = Rotation.random(random_state=rng).as_matrix() * spacing
    matrix[:3, 3] = rng.uniform(-900, 900, 3)
    return matrix


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("label", [1, 300, -2, 70_000])
def test_a_label_map_reads_back(tmp_path, suffix, label):
    path, matrix = tmp_path / f"a{suffix}", random_grid(np.random.default_rng(abs(label)))
    write_label_map(path, blob() * label, matrix)
    assert np.array_equal(read_mask(path, Settings(labels=label)).voxels, blob())
    assert read_grid(path)[0] == SHAPE
    np.testing.assert_allclose(read_grid(path)[1], matrix, atol=1e-3)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_field_reads_back_here_and_in_itk(tmp_path, rng, suffix):
    path, vectors, matrix = tmp_path / f"a{suffix}", rng.normal(size=(3, 4, 5, 3)), random_grid(rng)
    write_displacement_field(path, vectors, matrix)
    found, grid = read_displacement_field(path)
    assert np.array_equal(found, vectors)
    np.testing.assert_allclose(grid, matrix, atol=1e-3)
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)), vectors)
    with pytest.raises(SRDSError, match="vectors or colours"):
        organ_in(path)


def test_a_field_as_itk_writes_it(tmp_path, rng):
    vectors = rng.normal(size=(3, 4, 5, 3))
    image = sitk.GetImageFromArray(vectors, isVector=True)
    sitk.WriteImage(image, tmp_path / "a.nii.gz")
    sitk.WriteTransform(sitk.DisplacementFieldTransform(image), tmp_path / "a.h5")
    for name in ("a.nii.gz", "a.h5"):
        assert np.array_equal(read_displacement_field(tmp_path / name)[0], vectors)


def test_three_frames_are_not_a_field(tmp_path):
    with pytest.raises(SRDSError, match="vector of three"):
        read_displacement_field(save_image(tmp_path / "a.nii", np.stack([blob()] * 3)))


def test_an_image_that_cannot_be_written_says_so(tmp_path):
    slanted = GRID + np.outer([0.5, 0, 0, 0], [0, 0, 1, 0])
    for name, cause in (("no/a.nrrd", "could not be"), ("a.png", "end in"), ("a.nii", "slanted")):
        with pytest.raises(SRDSError, match=cause):
            write_label_map(tmp_path / name, blob(), slanted)


@pytest.mark.parametrize("change", ["none", "shift", "scale", "mirror", "metres", "microns"])
def test_nifti_lands_where_itk_puts_it(tmp_path, rng, change):
    path = save_image(tmp_path / "a.nii", blob(), random_grid(rng))
    content = bytearray(path.read_bytes())
    sform = np.frombuffer(content, "<f4", 12, 280).reshape(3, 4)
    sform *= {"scale": (2, 2, 2, 1), "mirror": (-1, 1, 1, 1)}.get(change, 1)
    sform[:, 3] += 10 * (change == "shift")
    content[123] = {"metres": 1, "microns": 3}.get(change, 2)
    for codes in itertools.product((0, 1, 2), (0, 1, 2, 4)):
        content[252:256] = struct.pack("<hh", *codes)
        path.write_bytes(content)
        expected = image_matrix(sitk.ReadImage(path))
        np.testing.assert_allclose(read_grid(path)[1], expected, atol=1e-5 * abs(expected).max())


def test_nifti_scaling_byte_order_and_packing(tmp_path):
    header = bytearray(352)
    struct.pack_into(
        ">i36x8h14xhh2x8f3f",
        header,
        0,
        348,
        3,
        *SHAPE[::-1],
        1,
        1,
        1,
        1,
        4,
        16,
        *[1] * 8,
        352,
        0.5,
        -5,
    )
    header[344:348] = b"n+1\0"
    content = header + np.where(blob(), 14, 10).astype(">i2").tobytes()
    in_two_members = gzip.compress(content[:999]) + gzip.compress(content[999:])
    for packed in (content, in_two_members):
        (tmp_path / "a.nii.gz").write_bytes(packed)
        assert np.array_equal(read_mask(tmp_path / "a.nii.gz", Settings(labels=2)).voxels, blob())


def test_a_nrrd_unit_is_ignored_as_in_slicer_and_noted(tmp_path):
    path = save_image(tmp_path / "a.nrrd", blob())
    path.write_bytes(path.read_bytes().replace(b"kinds:", b'space units: "cm" "cm" "cm"\nkinds:'))
    organ = organ_in(path)
    assert organ.voxel_size == (1, 1.5, 2)
    assert "cm, was read as mm" in organ.notes[0]


def test_a_nrrd_in_las_has_its_second_axis_turned(tmp_path):
    path = save_image(tmp_path / "a.nrrd", blob())
    path.write_bytes(path.read_bytes().replace(b"left-posterior-superior", b"LAS"))
    np.testing.assert_allclose(read_grid(path)[1], np.diag([1, -1, 1, 1]) @ GRID)


def test_a_list_of_three_is_a_field_as_in_slicer(tmp_path, rng):
    vectors = rng.integers(9, size=(3, 4, 5, 6))
    found, _ = read_displacement_field(save_list_nrrd(tmp_path / "a.nrrd", vectors))
    assert np.array_equal(found, np.moveaxis(vectors, 0, -1))


def test_a_packed_nifti_is_not_read_from_its_unpacked_namesake(tmp_path):
    save_image(tmp_path / "a.nii", blob(radii=(3, 3, 3)))
    path = save_image(tmp_path / "a.nii.gz", blob())
    assert np.array_equal(read_mask(path, Settings()).voxels, blob())
