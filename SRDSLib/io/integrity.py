"""Whether an image file holds all its voxels, unharmed. ITK fills what is missing with zeros."""

import re
import zlib
from functools import cache, reduce
from operator import xor
from pathlib import Path

from SRDSLib.core.surface import Array
from SRDSLib.io.files import damaged, first_bytes, suffix_of

_HEADER_BYTES = {".gipl": 256, ".mrc": 1024}
_HEADER_ENDS = {
    ".nrrd": rb"\n\r?\n",
    ".mha": rb"ElementDataFile *=.*\n",
    ".vtk": rb"\n(LOOKUP_TABLE|COLOR_SCALARS|VECTORS).*\n",
}
_PACKED = re.compile(rb"^(encoding: *gz|CompressedData *= *[Tt1])", re.MULTILINE)
_TEXT = re.compile(rb"^(encoding: *(asc|te?xt)|BinaryData *= *[Ff0]|ASCII)", re.MULTILINE | re.I)
_PACKED_AT_MOST = 1100  # deflate cannot do better than 1032 to 1
_BLOCK = 2**18


class StoredVoxels:
    """The bytes that follow `header` in a file, or fill a file of their own."""

    def __init__(self, path: Path, header: bytes) -> None:
        suffix = suffix_of(path)
        end = re.search(_HEADER_ENDS.get(suffix, b""), first_bytes(path, 2**22))
        self._path, self._start = path, _HEADER_BYTES.get(suffix, end.end() if end else 0)
        self._checks_itself = suffix in (".tif", ".tiff", ".mnc")
        self._packed = suffix.endswith(".gz") or bool(_PACKED.search(header))
        self._text = bool(_TEXT.search(header))

    def check_length(self, values: int, value_bytes: int) -> None:
        """Refuse a file that is too short, before the memory for its voxels is taken."""
        room = (self._path.stat().st_size - self._start) // value_bytes
        if self._text:
            room = len(self._content().split())
        if room * (_PACKED_AT_MOST if self._packed else 1) < values and not self._checks_itself:
            raise damaged("it ends before its last voxel")

    def check_sum(self, voxel_bytes: Array) -> None:
        """Refuse packed voxels that fail their checksum, given the bytes that ITK made of them."""
        if not self._packed:
            return
        content = self._content()
        if content.startswith(b"\x1f\x8b"):
            agrees = gzip_agrees(content, voxel_bytes)
        else:
            agrees = content[-4:] == zlib.adler32(voxel_bytes.data).to_bytes(4, "big")
        if agrees:
            return
        # ITK may have swapped or reordered the bytes, so only unpacking them again can tell.
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        for start in range(0, len(content), 2**14):
            stream.decompress(content[start : start + 2**14])
        if not stream.eof:
            raise damaged("it ends before its checksum")

    def _content(self) -> bytes:
        return self._path.read_bytes()[self._start :]


def gzip_agrees(packed: bytes, content: Array) -> bool:
    """Whether these bytes have the checksum at the end of a gzip stream."""
    return packed[-8:-4] == _crc32(content).to_bytes(4, "little")


def _crc32(content: Array) -> int:
    """As zlib's, but quick over the empty blocks that make up most of a label map."""
    crc = 0
    for start in range(0, len(content), _BLOCK):
        block = content[start : start + _BLOCK]
        if len(content) < 64 * _BLOCK or len(block) < _BLOCK or block.max():
            crc = zlib.crc32(block.data, crc)
        else:
            constant, bits = _empty_block()
            crc = reduce(xor, (bits[bit] for bit in range(32) if crc >> bit & 1), constant)
    return crc


@cache
def _empty_block() -> tuple[int, list[int]]:
    """What an empty block makes of a CRC of 0, and what each bit of another CRC adds to that."""
    zeros = bytes(_BLOCK)
    return zlib.crc32(zeros), [zlib.crc32(zeros, 1 << bit) ^ zlib.crc32(zeros) for bit in range(32)]
