"""Local worker processes that can be ended, or killed, at any moment."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from typing import Any, TypeVar

from SRDSLib.core.errors import SRDSError

Value = TypeVar("Value")

_PYTHON_ERROR = 1
_start_method = "spawn"


def usable_cores() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def use_one_thread() -> None:
    """Keep processes that load NumPy from now on to one thread each.

    Cases run side by side, so more would only compete, and rounding would depend on their number.
    """
    for library in ("OPENBLAS", "MKL", "OMP"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"


def prepare_workers() -> None:
    """On Linux, import the library in a fork server while this process imports it too."""
    global _start_method
    if sys.platform == "linux":
        use_one_thread()
        multiprocessing.set_forkserver_preload(["SRDSLib.workflows.evaluate"])
        with suppress(OSError):  # its socket cannot lie in a temporary folder with a long path
            forkserver.ensure_running()
            _start_method = "forkserver"


class WorkerPool:
    """Processes with a pipe each. Closing ends them at once, whatever they are doing.

    ProcessPoolExecutor's workers share pipes and locks, so it waits for ever on one that dies
    while it holds a lock or is halfway through an answer.
    """

    def __init__(self, count: int) -> None:
        use_one_thread()
        context: Any = multiprocessing.get_context(_start_method)
        self._workers: list[tuple[BaseProcess, Connection]] = []
        self._idle: SimpleQueue[tuple[BaseProcess, Connection]] = SimpleQueue()
        self._greeted: set[BaseProcess] = set()
        self._callers = ThreadPoolExecutor(count)
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs,), daemon=True)
            with theirs:  # closed here, so that the worker's death ends the pipe
                process.start()
            self._workers.append((process, ours))
            self._idle.put((process, ours))

    def size(self) -> int:
        return len(self._workers)

    def submit(self, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
        return self._callers.submit(self._call, partial(function, *arguments))

    def result(self, future: Future[Value]) -> Value:
        while not futures.wait([future], timeout=0.2).done:
            pass  # on Windows, Ctrl-C does not end a wait
        return future.result()

    def close(self) -> None:
        for process, _ in self._workers:
            process.kill()
        self._callers.shutdown(cancel_futures=True)
        for process, pipe in self._workers:
            process.join()
            pipe.close()

    def _call(self, task: Callable[[], Value]) -> Any:
        process, pipe = self._idle.get()
        try:
            if process not in self._greeted:
                # On Windows, a worker that dies before it has taken its pipe leaves it open.
                if pipe not in wait([pipe, process.sentinel]):
                    raise EOFError
                pipe.recv()
                self._greeted.add(process)
            pipe.send(task)
            return pipe.recv()
        except (EOFError, OSError) as error:
            process.join()
            if process.exitcode == _PYTHON_ERROR:
                raise SRDSError(
                    "A worker process stopped on the Python error above. A script that uses more "
                    'than one job must do its work under `if __name__ == "__main__":`.'
                ) from None
            raise BrokenExecutor("A worker process died.") from error
        finally:
            self._idle.put((process, pipe))


def _serve(pipe: Connection) -> None:
    """Answer each task. Ctrl-C is left to the parent, whose end is this process's too."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        pipe.send("ready")
        while True:
            pipe.send(pipe.recv()())
    except (EOFError, ConnectionError):
        return


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
