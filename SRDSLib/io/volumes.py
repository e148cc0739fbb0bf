"""Label maps and displacement fields, to and from files."""

from collections import deque
from pathlib import Path

import numpy as np

from SRDSLib.core.case import Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array, lengths
from SRDSLib.io.dicom import dicom_refusal, is_dicom
from SRDSLib.io.files import NIFTI_SUFFIXES, reading, suffix_of
from SRDSLib.io.labels import LabelMap
from SRDSLib.io.meshes import points_in_lps
from SRDSLib.io.nifti import open_nifti
from SRDSLib.io.sidecars import header_file
from SRDSLib.io.volume import Volume

WRITTEN_SUFFIXES = (".nrrd", ".nii.gz", ".nii", ".mha")
TRANSFORM_SUFFIXES = (".h5", ".hdf5", ".tfm")


def open_volume(path: Path) -> Volume:
    """Read an image's header. Call it, and read the voxels, inside `reading(path)`."""
    if is_dicom(path):
        raise dicom_refusal(path)
    path = header_file(path)
    if suffix_of(path) in NIFTI_SUFFIXES and (volume := open_nifti(path)):
        return volume
    from SRDSLib.io.itk_images import open_image  # SimpleITK is slow to load

    return open_image(path)


def read_grid(path: str | Path) -> tuple[tuple[int, int, int], Array]:
    """An image's shape [k, j, i] and its matrix from (i, j, k) to LPS millimetres."""
    with reading(Path(path)):
        volume = open_volume(Path(path))
    return volume.shape, volume.voxel_to_world


def read_mask(path: str | Path, settings: Settings) -> Mask:
    """The settings' labels, on the image's whole grid."""
    with reading(Path(path)):
        volume = open_volume(Path(path))
        if volume.frames > 1:
            raise SRDSError(f"it has {volume.frames} frames, and a mask is one. Save one of them.")
        return LabelMap(volume, 0, settings.threshold).mask(settings.labels, crop=False)


def read_displacement_field(path: str | Path) -> tuple[Array, Array]:
    """Vectors [k, j, i, 3] in LPS mm and their grid's matrix, from an image or a grid transform."""
    from SRDSLib.io.itk_images import read_grid_transform

    with reading(Path(path)):
        if suffix_of(path) in TRANSFORM_SUFFIXES:
            vectors, matrix = read_grid_transform(Path(path))
        else:
            volume = open_volume(Path(path))
            if volume.depth != 3 or not volume.is_vector:
                raise SRDSError(
                    "it does not have a vector of three numbers in each voxel. Export the "
                    "transform from Slicer as a displacement field."
                )
            axes = [np.concatenate(list(volume.slabs(axis))) for axis in range(3)]
            vectors = np.stack(axes, axis=-1, dtype=float).reshape(*volume.shape, 3)
            vectors, matrix = points_in_lps(vectors, volume.vector_space), volume.voxel_to_world
        if not np.isfinite(vectors).all():
            raise SRDSError("some of its vectors are NaN or infinite. Export it again.")
    return vectors, matrix


def write_label_map(path: str | Path, voxels: Array, voxel_to_world: Array) -> None:
    """Write whole numbers [k, j, i], compressed, in the smallest type that holds them."""
    low, high = int(voxels.min()), int(voxels.max())
    kind = np.result_type(np.min_scalar_type(low), np.min_scalar_type(high))
    _write(Path(path), voxels.astype(kind, copy=False), voxel_to_world)


def write_displacement_field(path: str | Path, vectors: Array, voxel_to_world: Array) -> None:
    """Write vectors [k, j, i, 3] in LPS mm, which Slicer can load as a transform."""
    _write(Path(path), np.asarray(vectors, dtype=np.float64), voxel_to_world)


def _write(path: Path, voxels: Array, voxel_to_world: Array) -> None:
    from SRDSLib.io.itk_images import write_image

    if not path.name.endswith(WRITTEN_SUFFIXES):
        raise SRDSError(
            f"{path}: an image's name must end in one of {', '.join(WRITTEN_SUFFIXES)}."
        )
    axes = voxel_to_world[:3, :3] / lengths(voxel_to_world[:3, :3].T)
    if suffix_of(path) in NIFTI_SUFFIXES and not np.allclose(axes.T @ axes, np.eye(3), atol=1e-4):
        raise SRDSError(f"{path}: NIfTI cannot hold this slanted grid. Write it as .nrrd.")
    try:
        write_image(path, voxels, voxel_to_world)
        # ITK does not always notice a full disk.
        with reading(path):
            deque(open_volume(path).slabs(0), maxlen=0)
    except SRDSError:
        raise SRDSError(
            f"{path}: it could not be written. Check that the folder exists and the disk has room."
        ) from None
