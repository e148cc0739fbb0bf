"""Unpacking a large, mostly empty gzip file with ITK's zlib, thrice as fast as Python's."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array
from SRDSLib.io.files import first_bytes, library_name
from SRDSLib.io.integrity import gzip_agrees

_WORTH_IT = range(2**26, 2**30)  # bytes: enough to repay loading ITK, and few enough to hold
_LIGHTLY_PACKED = 240  # to 1, the most that zlib's level 1 reaches


def unpacked(path: Path, length: int) -> Array | None:
    """The file's `length` bytes if they pass its checksum; None where Python should read it."""
    if length not in _WORTH_IT or first_bytes(path, 2) != b"\x1f\x8b":
        return None
    packed = path.read_bytes()
    # Python is the faster at level 1, which nibabel writes. Byte 8 is 0 at the usual level.
    if packed[8] and length < _LIGHTLY_PACKED * len(packed):
        return None
    if packed[-4:] != length.to_bytes(4, "little"):
        return None
    try:
        content = _as_nrrd(path, length)
    except (SRDSError, OSError):
        return None
    return content if gzip_agrees(packed, content) else None


def _as_nrrd(path: Path, length: int) -> Array:
    import SimpleITK as sitk

    from SRDSLib.io.itk_images import quiet_itk

    with TemporaryDirectory() as folder, quiet_itk():
        header = Path(folder, "bytes.nhdr")
        header.write_text(
            f"NRRD0004\ntype: uchar\ndimension: 2\nsizes: {length} 1\nencoding: gzip\n"
            f"data file: {library_name(path.absolute())}\n",
            encoding="utf-8",
        )
        image = sitk.ReadImage(library_name(header))
    return np.asarray(_Pixels(image, sitk.GetArrayViewFromImage(image).ravel()))


class _Pixels:
    """Keeps an image alive for as long as an array views it."""

    def __init__(self, image: object, view: Array) -> None:
        self._image, self.__array_interface__ = image, view.__array_interface__
