"""The formats that nibabel reads give what their label map gives, in the same place."""

import nibabel
import numpy as np
import pytest
from input_files import GRID, assert_same_surface, blob, egg, organ_in, organ_of
from nibabel.gifti import GiftiDataArray, GiftiImage

from SRDSLib.core.case import Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import swap_ras_lps

EGG, MIDDLE = egg(), np.array([3.0, 20, -7])
SLANTED = GRID + np.outer([0.5, 0, 0, 0], [0, 0, 1, 0])


def volume(kind, matrix=GRID):
    return lambda path: nibabel.save(kind(blob().T.astype("i2"), swap_ras_lps(matrix)), path)


def freesurfer_surface(path):
    grid = dict(zip(("voxelsize", "xras", "yras", "zras"), [np.ones(3), *np.eye(3)], strict=True))
    details = {"head": [2, 0, 20], "valid": "1", "filename": "a", "volume": [9] * 3, "cras": MIDDLE}
    points = swap_ras_lps(EGG.points) - MIDDLE
    nibabel.freesurfer.write_geometry(path, points, EGG.faces, volume_info=details | grid)


def gifti(middle):
    details = {f"VolGeomC_{axis}": str(value) for axis, value in zip("RAS", middle, strict=False)}
    points = swap_ras_lps(EGG.points) - (middle if len(middle) else 0)
    arrays = [
        GiftiDataArray(points.astype("f4"), "pointset", meta=details),
        GiftiDataArray(EGG.faces.astype("i4"), "triangle"),
    ]
    return lambda path: nibabel.save(GiftiImage(darrays=arrays), path)


FILES = {
    "aseg.mgz": (volume(nibabel.MGHImage), Mask(blob(), GRID)),
    "aseg.mgh": (volume(nibabel.MGHImage), Mask(blob(), GRID)),
    "two.nii": (volume(nibabel.Nifti2Image), Mask(blob(), GRID)),
    "two.nii.gz": (volume(nibabel.Nifti2Image), Mask(blob(), GRID)),
    "slanted.nii.gz": (volume(nibabel.Nifti1Image, SLANTED), Mask(blob(), SLANTED)),
    "lh.white": (freesurfer_surface, EGG),
    "plain.surf.gii": (gifti([]), EGG),
    "converted.gii": (gifti(MIDDLE), EGG),
}


@pytest.mark.parametrize("name", FILES)
def test_a_whole_file_is_read_and_a_cut_one_refused(tmp_path, capfd, name):
    write, truth = FILES[name]
    write(path := tmp_path / name)
    assert_same_surface(organ_in(tmp_path).surfaces[0], organ_of(truth).surfaces[0])
    content = path.read_bytes()
    for broken in (content[:9], content[: len(content) // 2], content[:-60], b"<html>" * 99):
        path.write_bytes(broken)
        with pytest.raises(SRDSError, match=f"{name}: .*cut short"):
            organ_in(tmp_path)
    assert capfd.readouterr() == ("", "")


def test_a_gifti_of_values_is_not_a_surface(tmp_path):
    nibabel.save(
        GiftiImage(darrays=[GiftiDataArray(np.ones(9, "f4"), "shape")]), tmp_path / "a.gii"
    )
    with pytest.raises(SRDSError, match="no surface"):
        organ_in(tmp_path)
