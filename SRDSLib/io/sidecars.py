"""Images that are two files: a header, and the voxels beside it."""

import re
from contextlib import suppress
from pathlib import Path

from SRDSLib.core.errors import SRDSError
from SRDSLib.io.files import first_bytes, suffix_of

_HEADERS = {".img": (".hdr", ".mhd", ".nhdr"), ".raw": (".mhd", ".nhdr"), ".zraw": (".mhd",)}
_DATA_LINE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *([^\r\n\0]+?) *\r?$", re.MULTILINE)


def header_file(path: Path) -> Path:
    """The header beside a file of bare voxels; any other path as it is."""
    headers = _HEADERS.get(suffix_of(path).removesuffix(".gz"), ())
    return next((found for suffix in headers if (found := _beside(path, suffix))), path)


def data_file(path: Path) -> Path:
    """The file that holds a header's voxels, which is most often the header's own."""
    suffix = suffix_of(path)
    if suffix.startswith(".hdr"):
        found, name = _beside(path, ".img"), "an .img file of the same name"
    elif suffix.startswith(".img"):
        raise SRDSError("its header, an .hdr file of the same name, is missing. Copy both files.")
    elif suffix in (".mhd", ".mha", ".nhdr", ".nrrd"):
        line = _DATA_LINE.search(text_header(path))
        name = line[1].decode(errors="replace") if line else "LOCAL"
        if name.upper() == "LOCAL":
            return path
        if name.startswith("LIST") or re.search(r"%\d*d", name):
            raise SRDSError("its voxels are in a file for each slice. Save it as one file.")
        found = path.parent / name
    else:
        return path
    if found is None or not _is_file(found):
        raise SRDSError(f"its voxels are in {name}, which is missing. Copy both files.")
    return found


def text_header(path: Path) -> bytes:
    """The start of a file, as far as a NRRD's header goes."""
    start = first_bytes(path, 2**16)
    return re.split(rb"\n\r?\n", start)[0] if start.startswith(b"NRRD") else start


def _is_file(path: Path) -> bool:
    with suppress(OSError):  # a name that is too long, or a folder that is closed to us
        return path.is_file()
    return False


def _beside(path: Path, suffix: str) -> Path | None:
    stem = path.name[: -len(suffix_of(path))]
    endings = (suffix, f"{suffix}.gz", suffix.upper(), f"{suffix}.gz".upper())
    return next((p for end in endings if _is_file(p := path.with_name(stem + end))), None)
