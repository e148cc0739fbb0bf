"""The labels that files hold. Reading voxels is slow, so the child process does it."""

from contextlib import suppress

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.io.case_file import is_mesh
from SRDSLib.io.discovery import find_cases
from SRDSLib.io.files import reading
from SRDSLib.io.labels import read_runs
from SRDSLib.io.volume import Volume
from SRDSLib.io.volumes import open_volume

SCANNED = 3  # label maps of a batch that are searched for their values
_MOST_LISTED = 2000


def labels_on_disk(place: str) -> tuple[str, ...]:
    """Those of the first cases of a file, folder or cohort table."""
    found: list[str] = []
    for path in dict.fromkeys(case.paths[0] for case in find_cases([place], Settings())[:SCANNED]):
        with suppress(SRDSError), reading(path):  # reading the case says why
            found += () if is_mesh(path) else labels_in(open_volume(path))
    return tuple(dict.fromkeys(found))


def labels_in(volume: Volume) -> tuple[str, ...]:
    """Its segments' names, or else its values."""
    if volume.is_vector:
        return ()
    if volume.segments:
        return tuple(segment.name or str(segment.number) for segment in volume.segments)
    return tuple(map(str, np.unique(read_runs(volume, 0).values)[:_MOST_LISTED].tolist()))
