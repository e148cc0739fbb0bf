"""What every command does around its workflow: guard the output, show progress, sum up."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from SRDSLib.cli.options import as_flag
from SRDSLib.core.errors import SRDSError, worded
from SRDSLib.io.archive import read_header
from SRDSLib.io.files import first_bytes
from SRDSLib.io.output import check_folder
from SRDSLib.parallel.checkpoint import forget
from SRDSLib.parallel.pool import usable_cores
from SRDSLib.parallel.runner import Runner
from SRDSLib.report.saving import save_results
from SRDSLib.workflows.results import Results
from SRDSLib.workflows.saving import REPORT, TABLE
from SRDSLib.workflows.summary import summarise

_LISTED_WARNINGS = 12
_LISTED_NOTES = 4


class ProgressBars:
    """One bar for each stage on a terminal; elsewhere, a line when a stage starts."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._stage = ""

    def __call__(self, stage: str, done: int, total: int) -> None:
        if done == 0:
            self.close()
            self._bar = tqdm(desc=stage, total=total, disable=None, leave=False, unit="case")
            if self._bar.disable and stage != self._stage:
                print(f"{stage} ...", file=sys.stderr, flush=True)
            self._stage = stage
        elif self._bar is not None:
            self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def running(arguments: Namespace, resume_folder: Path) -> Iterator[Runner]:
    """A runner for the command's options. Its records outlive only a run that did not finish."""
    jobs, bars = getattr(arguments, "jobs", 1), ProgressBars()
    try:
        with Runner(
            usable_cores() if jobs is None else jobs,
            scheduler=getattr(arguments, "scheduler", None),
            progress=bars,
            resume_folder=resume_folder,
        ) as runner:
            yield runner
    finally:
        bars.close()
    forget(resume_folder)


@contextmanager
def running_to_folder(arguments: Namespace, *names: str) -> Iterator[Runner]:
    """Refuse an output folder that cannot be used before the work, not after it."""
    names = (*(names or [TABLE]), *[REPORT] * (not arguments.no_report))
    if earlier := check_folder(arguments.output, names, named_inputs(arguments)):
        print(
            f"{arguments.output} holds an earlier run. Its {len(earlier)} files will be removed "
            "when this one is done.",
            file=sys.stderr,
        )
    with running(arguments, arguments.output / ".srds-resume") as runner:
        yield runner


@contextmanager
def running_to_file(arguments: Namespace, is_ours: Callable[[Path], bool]) -> Iterator[Runner]:
    """The same for one file, which may replace only an earlier file of its own kind."""
    path = arguments.output
    if path.is_dir():
        raise SRDSError(f"{path} is a folder. Give -o the name of a file.")
    if path.exists() and path.resolve() in {p.resolve() for p in named_inputs(arguments)}:
        raise SRDSError(f"{path} is an input of this run, and would be lost. Choose another name.")
    if path.exists() and path.stat().st_size and not is_ours(path):
        raise SRDSError(f"{path} holds something else, which would be lost. Choose another name.")
    with running(arguments, path.with_name(f".{path.name}.resume")) as runner:
        yield runner


def is_archive(kind: str) -> Callable[[Path], bool]:
    """A test for an SRDS model or codes file."""

    def test(path: Path) -> bool:
        try:
            return bool(read_header(path)["kind"] == kind)
        except SRDSError:
            return kind == "model" and path.suffix == ".srds"  # a damaged model may be made again

    return test


def named_inputs(arguments: Namespace) -> list[Path]:
    """Every path on the command line but the output."""
    values = [value for name, value in vars(arguments).items() if name != "output"]
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if isinstance(item, Path)]


def save_folder(results: Results, arguments: Namespace, **more: Any) -> None:
    save_results(results.worded(as_flag), arguments.output, **folder_options(arguments), **more)


def folder_options(arguments: Namespace) -> dict[str, Any]:
    """What the command line says about a folder of surfaces."""
    return {
        "report": not arguments.no_report,
        "exports": arguments.export,
        "spacing": arguments.spacing,
        "inputs": named_inputs(arguments),
    }


def conclude(results: Results, arguments: Namespace) -> int:
    """Print the summary, the cases to look at and where the files are; return the exit status."""
    results = results.worded(as_flag)
    print(*summarise(results), sep="\n")
    has_table = arguments.output.is_dir()
    noted = [case for case in results.worst_first() if case.note]
    noted.sort(key=lambda case: (case.status == "ok", not case.warnings))
    warned = sum(bool(case.warnings) for case in noted)
    # Without a table this is the only record of a doubtful case, so none is left out.
    shown = max(min(warned, _LISTED_WARNINGS) if has_table else warned, _LISTED_NOTES)
    for case in noted[:shown]:
        label = "needs a look" if case.status == "ok" and case.warnings else case.status
        print(f"  {case.name} [{label}]: {case.note.removeprefix(f'{case.name}: ')}")
    if len(noted) > shown:
        print(f"  ... and {len(noted) - shown} more with notes" + f", in {TABLE}" * has_table + ".")
    point_to_output(arguments)
    return 0 if results.ok else 1


def point_to_output(arguments: Namespace) -> None:
    """Print what to open."""
    report = arguments.output.is_dir() and not arguments.no_report
    print(f"Open {arguments.output / REPORT}" if report else f"Wrote {arguments.output}")


_LISTED = 12


def is_table(columns: Sequence[str]) -> Callable[[Path], bool]:
    """A test for a table that SRDS wrote with these columns."""
    header = f"{','.join(columns)}\n".encode()

    def test(path: Path) -> bool:
        with suppress(OSError):
            return first_bytes(path, len(header)) == header
        return False

    return test


def shortened(lines: Sequence[str]) -> list[str]:
    """The first few of lines that the table also holds."""
    more = len(lines) - _LISTED
    return [*lines[:_LISTED], *[f"... and {more} more."] * (more > 0)]


def conclude_study(
    summary: Sequence[str],
    arguments: Namespace,
    failures: Sequence[tuple[str, str]] = (),
    warnings: Sequence[tuple[str, str]] = (),
) -> int:
    """Print the summary, every failure and warning, and where the files are; return the status."""
    print(*(worded(line, as_flag) for line in summary), sep="\n")
    for kind, cases in (("failed", failures), ("ok", warnings)):
        for name, text in cases:
            print(f"  {name} [{kind}]: {worded(text, as_flag)}")
    point_to_output(arguments)
    return 1 if failures else 0
