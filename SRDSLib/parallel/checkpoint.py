"""Keeping finished work on disk, so that an interrupted run picks up where it stopped."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array
from SRDSLib.io.archive import reading_archive, write_archive
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.version import __version__

Item = TypeVar("Item")
Value = TypeVar("Value")
Record = tuple[dict[str, Any], dict[str, Array]]  # plain values and arrays

_KIND = "checkpoint"
_RECORD = "[0-9a-f]" * 64  # matches a `work_key`


def work_key(*parts: object, arrays: Mapping[str, Array] | None = None) -> str:
    """Names a piece of work by everything that its result depends on."""
    digest = hashlib.sha256(json.dumps([__version__, parts]).encode())
    for _, array in sorted((arrays or {}).items()):
        digest.update(array.tobytes())
    return digest.hexdigest()


def recall(runner: Runner, key: str) -> Record | None:
    """What an earlier run kept under this key, if it is whole."""
    if runner.resume_folder is not None:
        with suppress(SRDSError), reading_archive(runner.resume_folder / key, _KIND) as record:
            return record[0]["values"], record[1]
    return None


def keep(runner: Runner, key: str, record: Record) -> None:
    if runner.resume_folder is not None:
        # A record that a power cut spoils fails its checksum and is made again.
        write_archive(
            runner.resume_folder / key, _KIND, {"values": record[0]}, record[1], sync=False
        )


def has_records(folder: Path) -> bool:
    return any(folder.glob(_RECORD))


def forget(folder: Path) -> None:
    """Remove a finished run's records."""
    with suppress(OSError):
        for path in list(folder.glob(_RECORD)):
            path.unlink()
        folder.rmdir()


def resumable_map(
    runner: Runner,
    stage: str,
    function: Callable[[Item], Value],
    items: Sequence[Item],
    *,
    keys: Sequence[str],
    pack: Callable[[Value], Record],
    unpack: Callable[[Record], Value],
) -> Iterator[tuple[Item, Value | Failure]]:
    """Run the function on the items whose results an earlier run has not left under their keys."""
    records = [recall(runner, key) for key in keys]
    missing = [item for item, record in zip(items, records, strict=True) if record is None]
    fresh = runner.map(stage, function, missing)
    for item, key, record in zip(items, keys, records, strict=True):
        value = next(fresh) if record is None else unpack(record)
        if record is None and not isinstance(value, Failure):
            keep(runner, key, pack(value))
        yield item, value
    next(fresh, None)  # lets the runner report its last step
