"""NIfTI-1, placed as Slicer places it.

SimpleITK returns half a file as if it were whole, and holds every frame twice over. Reading a slab
at a time checks the length and the checksum.
"""

import gzip
import math
from collections.abc import Iterator
from functools import partial
from io import SEEK_END, BufferedIOBase
from pathlib import Path
from typing import Literal

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, lengths, swap_ras_lps, unit
from SRDSLib.io.files import damaged, first_bytes
from SRDSLib.io.sidecars import data_file
from SRDSLib.io.unpacking import unpacked
from SRDSLib.io.volume import Volume, slab_size

_HEADER_BYTES, _NIFTI2_HEADER_BYTES = 348, 540
_FIELDS = {
    "size": (0, "i4"),
    "dim": (40, "8i2"),
    "intent": (68, "i2"),
    "datatype": (70, "i2"),
    "pixdim": (76, "8f4"),
    "offset": (108, "f4"),
    "scaling": (112, "2f4"),
    "units": (123, "u1"),
    "qform_code": (252, "i2"),
    "sform_code": (254, "i2"),
    "quaternion": (256, "3f4"),
    "origin": (268, "3f4"),
    "sform": (280, "(3,4)f4"),
    "magic": (344, "S4"),
}
_OFFSETS, _FORMATS = zip(*_FIELDS.values(), strict=True)
_HEADER = np.dtype({"names": list(_FIELDS), "formats": _FORMATS, "offsets": _OFFSETS})
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4"}
_TYPES |= {1024: "i8", 1280: "u8"}
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and microns
_BYTE_ORDERS: tuple[Literal["<", ">"], ...] = ("<", ">")
_SCANNER = 1
_DISPLACEMENT_INTENT = 1006


def open_nifti(path: Path) -> Volume | None:
    """The volume, or None for Analyze 7.5, which has the same extensions."""
    voxel_file = data_file(path)
    header, order = _read_header(path)
    dim = header["dim"].tolist()
    if not 1 <= dim[0] <= 7:
        raise damaged("its header gives it no dimensions")
    if header["magic"] not in (b"n+1", b"ni1"):
        return None
    if int(header["datatype"]) not in _TYPES:
        raise SRDSError("its voxels are colours or complex numbers. Export it as a label map.")
    sizes = [*dim[1 : dim[0] + 1], 1, 1, 1, 1]
    sizes[3:] = [max(size, 1) for size in sizes[3:]]
    shape, depth = (sizes[2], sizes[1], sizes[0]), math.prod(sizes[3:])
    if not 0 <= header["offset"] < 2**31:
        raise damaged("its header does not say where the voxels start")
    offset = max(int(header["offset"]), _HEADER_BYTES * (header["magic"] == b"n+1"))
    kind = np.dtype(order + _TYPES[int(header["datatype"])])
    with np.errstate(invalid="ignore"):
        matrix, notes = _placement(header)
    slabs = partial(_slabs, voxel_file, offset, kind, shape, header["scaling"].tolist())
    space = "RAS" if header["intent"] == _DISPLACEMENT_INTENT else "LPS"
    return Volume(shape, matrix, depth, slabs, depth > sizes[3], notes=notes, vector_space=space)


def _open(path: Path) -> BufferedIOBase:
    # Browsers unpack `.gz` files and keep the name.
    return gzip.open(path) if first_bytes(path, 3) == b"\x1f\x8b\x08" else path.open("rb")


def _read_header(path: Path) -> tuple[np.void, str]:
    with _open(path) as file:
        content = file.read(_HEADER_BYTES)
    if len(content) == _HEADER_BYTES:
        for order in _BYTE_ORDERS:
            header = np.frombuffer(content, _HEADER.newbyteorder(order))[0]
            if header["size"] == _HEADER_BYTES:
                return header, order
            if header["size"] == _NIFTI2_HEADER_BYTES:
                raise SRDSError("it is NIfTI-2, which is not read. Save it as NIfTI-1 or NRRD.")
    raise damaged("it has no NIfTI header")


def _slabs(
    path: Path,
    offset: int,
    kind: np.dtype,
    shape: tuple[int, int, int],
    scaling: list[float],
    frame: int,
) -> Iterator[Array]:
    slope, intercept = (value if math.isfinite(value) else 0.0 for value in scaling)
    size, step = math.prod(shape) * kind.itemsize, slab_size(shape) * kind.itemsize
    for content in _pieces(path, offset + frame * size, size, step):
        slab = np.frombuffer(content, kind)
        yield slab if slope in (0, 1) and not intercept else slab * (slope or 1.0) + intercept


def _pieces(path: Path, offset: int, size: int, step: int) -> Iterator[bytes | memoryview]:
    if (whole := unpacked(path, offset + size)) is not None:
        yield from (whole.data[start : start + step] for start in range(offset, len(whole), step))
        return
    with _open(path) as file:
        file.seek(offset)
        for start in range(0, size, step):
            content = file.read(min(step, size - start))
            if len(content) < min(step, size - start):
                raise damaged("it ends before its last voxel")
            yield content
        # The checksum is at the very end, and vouches for every frame.
        if isinstance(file, gzip.GzipFile):
            file.seek(0, SEEK_END)


def _placement(header: np.void) -> tuple[Array, tuple[str, ...]]:
    """The voxel-to-LPS matrix by ITK's rules, and notes."""
    spacing = header["pixdim"][1:4].astype(float)
    spacing = np.where(np.isfinite(spacing) & (spacing != 0), spacing, 1.0)
    qform, sform, notes = np.eye(4), np.eye(4), []
    sform[:3] = header["sform"]
    qform[:3, :3] = _rotation(header["quaternion"].astype(float)) * np.abs(spacing)
    qform[:3, 2] *= -1 if header["pixdim"][0] < 0 else 1
    qform[:3, 3] = header["origin"]
    has_qform = header["qform_code"] > 0
    has_sform = header["sform_code"] > 0 and abs(np.linalg.det(np.nan_to_num(sform))) > 0
    axes = unit(sform[:3, :3].T)
    square = np.allclose(axes @ axes.T, np.eye(3), atol=1e-4)
    if has_sform and has_qform:
        agree = np.allclose(sform, qform, rtol=0, atol=1e-3)
        has_sform = square and (agree or header["sform_code"] == _SCANNER)
        if not np.allclose(sform, qform, rtol=0, atol=0.05):
            used = "sform" if has_sform else "qform"
            notes.append(f"Its qform and sform disagree: the {used} was used, as in Slicer.")
    if has_sform and square:  # ITK refuses a slanted sform, and here it is taken as it stands
        if not np.allclose(lengths(sform[:3, :3].T), np.abs(spacing), rtol=1e-3):
            notes.append("Its sform and pixdim disagree on the voxel size: pixdim was used.")
        sform[:3, :3] = axes.T * np.abs(spacing)
    if has_sform or has_qform:
        matrix = swap_ras_lps(sform if has_sform else qform)
    else:
        matrix = np.diag([*np.abs(spacing), 1.0])
        notes.append("Its header gives no orientation: its axes were taken as LPS.")
    matrix[:3, :3] *= np.sign(spacing)
    matrix[:3] *= _MM_PER_UNIT.get(int(header["units"]) & 7, 1.0)
    return matrix, tuple(notes)


def _rotation(vector: Array) -> Array:
    """The rotation of a unit quaternion, given its last three numbers."""
    spare = 1 - vector @ vector
    real = math.sqrt(spare) if spare > 1e-7 else 0.0
    vector = vector if real else unit(vector)
    cross = np.cross(np.eye(3), vector)
    return np.asarray(np.eye(3) + 2 * real * cross + 2 * cross @ cross)
