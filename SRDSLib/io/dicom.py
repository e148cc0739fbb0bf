"""DICOM is brought in through Slicer: here it is only recognised."""

from pathlib import Path

from SRDSLib.core.errors import SRDSError
from SRDSLib.io.files import first_bytes
from SRDSLib.io.images import Volume

_KINDS = {
    b"1.2.840.10008.5.1.4.1.1.66.4": ("DICOM SEG", "QuantitativeReporting"),
    b"1.2.840.10008.5.1.4.1.1.481.3": ("DICOM RTSTRUCT", "SlicerRT"),
}


def is_dicom(path: Path) -> bool:
    """By its extension, or by the mark that follows the preamble."""
    return path.suffix.lower() == ".dcm" or first_bytes(path, 132)[128:] == b"DICM"


def open_dicom(path: Path) -> Volume:
    """Not read yet."""
    raise dicom_refusal(path)


def dicom_refusal(path: Path) -> SRDSError:
    """How to make this file into one that is read."""
    start = first_bytes(path, 2048)
    kind, extension = next(
        (names for uid, names in _KINDS.items() if uid in start),
        ("DICOM", "QuantitativeReporting for SEG, SlicerRT for RTSTRUCT"),
    )
    return SRDSError(
        f"it is {kind}, which comes in through Slicer. Load it in the DICOM module (with the "
        f"extension {extension}), then use the SRDS module or save the segmentation as .seg.nrrd."
    )
