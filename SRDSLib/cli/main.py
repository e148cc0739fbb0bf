"""The `srds` command: parse, run, and turn the outcome into an exit status."""

import argparse
import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence
from inspect import getdoc

from SRDSLib.cli import analysis, coding, compare, recover, train
from SRDSLib.cli.options import as_flag
from SRDSLib.core.errors import SRDSError, worded
from SRDSLib.version import __version__

COMMANDS = {
    name: functions
    for module in (train, coding, recover, compare, analysis)
    for name, functions in module.COMMANDS.items()
}
_DESCRIPTION = """\
Turn organ segmentations into corresponding surfaces, describe each with a few
numbers, and measure the error in millimetres."""
_EPILOG = """\
example:
  srds demo -o demo

exit status: 0 if every case is ok, 1 if some are not, 2 if nothing could be done"""
_NOTHING_DONE = 2
_INTERRUPTED = 130


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str:
        return (action.help or "").replace("%", "%%")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "srds", description=_DESCRIPTION, epilog=_EPILOG, formatter_class=_Formatter
    )
    parser.add_argument("--version", action="version", version=f"srds {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (add_arguments, run) in COMMANDS.items():
        text = getdoc(run) or ""
        command = commands.add_parser(
            name, help=text.partition("\n")[0], description=text, formatter_class=_Formatter
        )
        add_arguments(command)
        command.set_defaults(run=run, command=name)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        # Windows redirects in a code page that lacks most names' letters.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _prepare(arguments)
        return int(arguments.run(arguments))
    except SRDSError as error:
        _report(worded(error.message, as_flag), error)
        return _NOTHING_DONE
    except KeyboardInterrupt as error:
        _report("interrupted. Earlier files are unchanged.", error)
        return _INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, on_termination)


def _report(message: str, error: BaseException) -> None:
    print(f"srds: {message}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)


def _prepare(arguments: argparse.Namespace) -> None:
    from SRDSLib.parallel.pool import prepare_workers, use_one_thread

    use_one_thread()
    # Arrays are freed by their counts, so the collector's passes over the libraries are wasted.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if getattr(arguments, "jobs", 1) != 1:
        prepare_workers()
