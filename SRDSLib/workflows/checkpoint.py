"""Keeping finished work on disk, so that an interrupted run picks up where it stopped."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import PARAMETERS, Settings
from SRDSLib.core.surface import Array
from SRDSLib.io.archive import reading_archive, write_archive
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.version import __version__
from SRDSLib.workflows.members import Member

Value = TypeVar("Value")
Record = tuple[dict[str, Any], dict[str, Array]]  # plain values and arrays

_KIND = "checkpoint"


def work_key(settings: Settings, *parts: object, arrays: Mapping[str, Array] | None = None) -> str:
    """Names a piece of work by everything that its result depends on."""
    used = {
        name: value
        for name, value in settings.as_dict().items()
        if PARAMETERS[name].stage in ("extract", "fit")
    }
    digest = hashlib.sha256(json.dumps([__version__, used, parts]).encode())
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


def forget(folder: Path) -> None:
    """Remove a finished run's records."""
    with suppress(OSError):
        for path in folder.iterdir():
            if re.fullmatch("[0-9a-f]{64}", path.name):
                path.unlink()
        folder.rmdir()


def resumable_map(
    runner: Runner,
    stage: str,
    function: Callable[[Member], Value],
    members: Sequence[Member],
    *,
    key: str,
    pack: Callable[[Value], Record],
    unpack: Callable[[Record], Value],
) -> Iterator[tuple[Member, Value | Failure]]:
    """Run the function on the members whose results an earlier run has not left."""
    keys = [
        hashlib.sha256(f"{key} {m.digest} {m.source.side}".encode()).hexdigest() for m in members
    ]
    records = [recall(runner, key) for key in keys]
    missing = [member for member, record in zip(members, records, strict=True) if record is None]
    fresh = runner.map(stage, function, missing)
    for member, member_key, record in zip(members, keys, records, strict=True):
        value = next(fresh) if record is None else unpack(record)
        if record is None and not isinstance(value, Failure):
            keep(runner, member_key, pack(value))
        yield member, value
    next(fresh, None)  # lets the runner report its last step
