"""Images and transforms through SimpleITK, and the segments of Slicer's NRRD files."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.limits import MAX_IMAGE_BYTES
from SRDSLib.core.surface import Array, lengths, swap_ras_lps
from SRDSLib.geometry.regions import moved_origin
from SRDSLib.io.files import damaged, library_name, suffix_of
from SRDSLib.io.integrity import StoredVoxels
from SRDSLib.io.sidecars import data_file, text_header
from SRDSLib.io.volume import Segment, Volume, slab_size

# ITK goes by the extension, and only in lower case.
_IMAGE_IO = {
    **dict.fromkeys((".nrrd", ".nhdr"), "NrrdImageIO"),
    **dict.fromkeys((".mha", ".mhd"), "MetaImageIO"),
    **dict.fromkeys((".tif", ".tiff"), "TIFFImageIO"),
    ".vtk": "VTKImageIO",
    ".gipl": "GiplImageIO",
    ".mrc": "MRCImageIO",
}
_UNPLACED = {
    **dict.fromkeys((".tif", ".tiff"), "TIFF holds no slice thickness: check the organ's size."),
    **dict.fromkeys((".hdr", ".hdr.gz"), "Analyze holds no sure orientation: check its side."),
}


def open_image(path: Path) -> Volume:
    """Any image that SimpleITK reads."""
    voxel_file, header = data_file(path), text_header(path)
    if re.search(rb"^NDims *= *(?![1-5]\s)\S", header, re.MULTILINE):  # ITK would crash
        raise damaged("its NDims is not a number of dimensions")
    reader = sitk.ImageFileReader()
    reader.SetImageIO(_IMAGE_IO.get(suffix_of(path), ""))
    with quiet_itk():
        reader.SetFileName(library_name(path))
        reader.ReadImageInformation()
    details = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
    sizes, components = [*reader.GetSize(), 1, 1], reader.GetNumberOfComponents()
    shape, depth = (sizes[2], sizes[1], sizes[0]), math.prod(sizes[3:]) * components
    is_list = re.search(rb"^kinds:.*\b(list|time)\b", header, re.MULTILINE)
    matrix, segments = image_matrix(reader), _segments(details, depth)
    if segments and reader.GetDimension() == 4 and "NRRD_space" not in details:
        matrix = _old_segmentation_matrix(matrix, details)

    @cache
    def image() -> Any:
        return _read_voxels(reader, StoredVoxels(voxel_file, header), math.prod(shape) * depth)

    def slabs(frame: int) -> Iterator[Array]:
        voxels = sitk.GetArrayViewFromImage(image()).reshape(-1, math.prod(shape), components)
        flat, step = voxels[frame // components, :, frame % components], slab_size(shape)
        for start in range(0, len(flat), step):
            yield np.ascontiguousarray(flat[start : start + step])

    notes = [_UNPLACED[suffix_of(path)]] if suffix_of(path) in _UNPLACED else []
    if unit := re.search(
        rb'^(?:space )?units: *(?:"" *)?"(?!mm"|milli)(\w+)"', header, re.MULTILINE
    ):
        notes.append(f"Its unit, {unit[1].decode()}, was read as mm, as in Slicer.")
    is_vector = components > 1 and not is_list and not segments
    return Volume(shape, matrix, depth, slabs, is_vector, segments, tuple(notes))


def image_matrix(image: Any) -> Array:
    """The voxel-to-world matrix of the first three axes of a SimpleITK image or reader."""
    rank = image.GetDimension()
    axes = np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing()
    matrix, used = np.eye(4), min(rank, 3)
    matrix[:used, :used], matrix[:used, 3] = axes[:used, :used], image.GetOrigin()[:used]
    return matrix


@contextmanager
def quiet_itk() -> Iterator[None]:
    """Turn ITK's exceptions into refusals, and drop what its C libraries print."""
    try:
        terminal = os.dup(2)
    except OSError:  # a windowed program has no standard error
        terminal = None
    try:
        if terminal is not None:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        yield
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1]
        if "Unable to determine ImageIO" in cause:
            raise SRDSError(
                "it is not a label map or mesh of a kind that is read. Load it in Slicer, and "
                "save it as NRRD or VTP; or unpack it, if it is packed."
            ) from None
        cause = "" if cause.startswith("Reason:") else cause  # a stale errno
        raise damaged(re.sub(r"^.*(\(0x\w+\)|\] \w+|ERROR): *", "", cause)) from None
    finally:
        if terminal is not None:
            os.dup2(terminal, 2)
            os.close(terminal)


def _read_voxels(reader: Any, stored: StoredVoxels, values: int) -> Any:
    value_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    if values * value_bytes > MAX_IMAGE_BYTES:
        raise SRDSError(
            f"its voxels take over {MAX_IMAGE_BYTES // 2**30} GB. Crop it to the organ."
        )
    stored.check_length(values, value_bytes)
    with quiet_itk():
        image = reader.Execute()
    stored.check_sum(sitk.GetArrayViewFromImage(image).ravel().view(np.uint8))
    return image


def _segments(details: dict[str, str], depth: int) -> tuple[Segment, ...]:
    segments: list[Segment] = []
    while (key := f"Segment{len(segments)}_") + "ID" in details or key + "Name" in details:
        try:
            # Before Slicer 4.11 each segment had a layer to itself.
            layer = int(details.get(key + "Layer", len(segments) if depth > 1 else 0))
            value = int(details[key + "LabelValue"]) if key + "LabelValue" in details else None
        except ValueError as error:
            raise damaged(str(error)) from None
        if not 0 <= layer < depth or (value is None and depth <= len(segments)):
            raise damaged("a segment is in a layer that is not there")
        name = details.get(key + "Name") or details.get(key + "ID", "")
        name = name.encode(errors="replace").decode()
        segments.append(Segment(len(segments) + 1 if value is None else value, name, layer, value))
    return tuple(segments)


def _old_segmentation_matrix(matrix: Array, details: dict[str, str]) -> Array:
    """Slicer's first segmentations are RAS, and their origin is that of the uncropped image."""
    extent = re.findall(r"-?\d{1,9}", details.get("Segmentation_Extent", "0 0 0 0 0 0"))
    if len(extent) != 6:
        raise damaged("its extent is not six numbers")
    return swap_ras_lps(moved_origin(matrix, tuple(int(start) for start in extent[4::-2])))


def write_image(path: Path, voxels: Array, voxel_to_world: Array) -> None:
    """Write scalars [k, j, i] or displacements [k, j, i, 3]."""
    spacing = lengths(voxel_to_world[:3, :3].T)
    image = sitk.GetImageFromArray(voxels, isVector=voxels.ndim == 4)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((voxel_to_world[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(voxel_to_world[:3, 3].tolist())
    with quiet_itk():
        sitk.WriteImage(image, library_name(path), useCompression=True)


def read_grid_transform(path: Path) -> tuple[Array, Array]:
    """The vectors and the grid's matrix of a transform file that holds one displacement field."""
    try:
        with quiet_itk():
            transform = sitk.ReadTransform(library_name(path)).Downcast()
    except SRDSError:
        raise SRDSError(
            "it is cut short or damaged, or is a transform that Slicer saved inverted. In "
            "Slicer's Transforms module, convert it to a displacement field."
        ) from None
    if not isinstance(transform, sitk.DisplacementFieldTransform) or transform.GetDimension() != 3:
        raise SRDSError(
            "it is not a 3D grid transform. In Slicer's Transforms module, convert it to a "
            "displacement field."
        )
    field = transform.GetDisplacementField()
    return sitk.GetArrayFromImage(field), image_matrix(field)


def write_affine(path: Path, matrix: Array) -> None:
    """Write a 4 x 4 matrix in LPS, in the same direction as a displacement field's vectors."""
    parameters = [*matrix[:3, :3].ravel().tolist(), *matrix[:3, 3].tolist()]
    lines = [
        "#Insight Transform File V1.0",
        "#Transform 0",
        "Transform: AffineTransform_double_3_3",
        f"Parameters: {' '.join(map(repr, parameters))}",
        "FixedParameters: 0 0 0",
    ]
    path.write_text("\n".join(lines) + "\n", encoding="ascii")
