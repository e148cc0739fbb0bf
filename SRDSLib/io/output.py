"""Writing files and folders so that a failure, or another run, loses nothing.

A manifest lists what SRDS wrote, with checksums. A new run replaces exactly those files, if they
are unchanged, and only once all of its own are written.
"""

import json
import os
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from SRDSLib.core.errors import SRDSError


@contextmanager
def writing(destination: Path) -> Iterator[None]:
    """Say what happened when the disk is full or the place cannot be written."""
    try:
        yield
    except OSError as error:
        raise SRDSError(
            f"{destination} could not be written: {error.strerror or error}. Earlier files are "
            "unchanged. Free some space, or choose another place."
        ) from error


@contextmanager
def replacing(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """Give a temporary path with the same ending, and rename it to `path` on success."""
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name[-60:]}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            if sync:
                with temporary.open("rb+") as written:
                    os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


MANIFEST = ".srds-files.json"


def check_folder(folder: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> list[str]:
    """Refuse a folder where writing these relative paths would lose something.

    Returns the earlier run's files, which a new run removes.
    """
    if any(place.exists() and not place.is_dir() for place in (folder, *folder.parents)):
        raise SRDSError(f"{folder} cannot be a folder: a file is in its way. Choose another.")
    recorded = _read_manifest(folder)
    earlier = [name for name in recorded if (folder / name).is_file()]
    sources = {path.resolve() for path in inputs}
    for name in dict.fromkeys([*earlier, *names]):
        path = folder / name
        if not (path.exists() or path.is_symlink()):
            continue
        if path.resolve() in sources:
            reason = "is an input of this run"
        elif name not in earlier:
            reason = "was not written by SRDS"
        elif _checksum(path) != recorded[name]:
            reason = "has been changed since SRDS wrote it"
        else:
            continue
        raise SRDSError(f"{path} {reason}, and would be lost. Choose another output folder.")
    return earlier


@contextmanager
def staged_folder(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Give an empty folder to write in; on success its files replace the earlier run's."""
    check_folder(folder, [])
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=".srds-writing-", dir=folder))
        try:
            (staging := work / "new").mkdir()
            yield staging
            files = sorted(path for path in staging.rglob("*") if path.is_file())
            sums = {path.relative_to(staging).as_posix(): _checksum(path) for path in files}
            (staging / MANIFEST).write_text(json.dumps(sums, indent=0), encoding="utf-8")
            earlier = check_folder(folder, sums, inputs)
            earlier += [MANIFEST] * (folder / MANIFEST).exists()
            _move_all(
                [(folder / name, work / "old" / name) for name in earlier]
                + [(staging / name, folder / name) for name in (MANIFEST, *sums)]
            )
        finally:
            shutil.rmtree(work, ignore_errors=True)
    for emptied in sorted({p for name in earlier for p in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / emptied).rmdir()


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """All of them or, after an error or Ctrl-C, none."""
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.rename(source)
        raise


def _read_manifest(folder: Path) -> dict[str, int]:
    """An unreadable manifest claims nothing, so nothing is replaced on its word."""
    try:
        recorded = dict(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}
    return {
        name: checksum
        for name, checksum in recorded.items()
        if not Path(name).anchor and ".." not in Path(name).parts
    }


def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
