"""The child process that does the module's heavy work. It never imports Slicer."""

import _thread
import os
import queue
import shutil
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from SRDSLib.core.errors import SRDSError
from SRDSLib.parallel.pool import usable_cores, use_one_thread
from SRDSLib.parallel.runner import Progress, Runner
from SRDSLib.scene.mailbox import Mailbox

_MOST_JOBS = 8  # each is a Python with VTK loaded, beside a Slicer that holds the images


@dataclass
class Workspace:
    """The first argument of every task. What a task leaves in `kept` is there for later ones.

    A task that is no longer wanted is stopped when it next reports `progress`, and at once inside
    `with interruptible():`. That is only for arithmetic: it must hold no lock, file or process.
    """

    folder: Path
    progress: Progress
    interruptible: Callable[[], AbstractContextManager[None]]
    kept: dict[str, Any] = field(default_factory=dict)

    def runner(self) -> Runner:
        """Workers for one task. Their fits outlast a Cancel, so the next Apply picks them up."""
        jobs = min(usable_cores(), _MOST_JOBS)
        return Runner(jobs, progress=self.progress, resume_folder=self.folder / "fits")


class Superseded(BaseException):
    """Slicer waits for one answer at a time, so a new request means the last is not wanted."""


def serve(mail: str, shared: str) -> None:
    """Run each request, until Slicer closes the standard input or ends this process."""
    use_one_thread()
    requests, answers = Mailbox(Path(mail), "request"), Mailbox(Path(mail), "answer")
    bell = _Bell(Path(shared))

    def progress(*step: Any) -> None:
        bell.stop_if_superseded()
        answers.put((bell.serving, "progress", step))

    workspace = Workspace(Path(shared), progress, bell.interruptible)
    while bell.rings.get():
        for number, task, arguments in requests.take():
            try:
                bell.begin(number)
                answers.put((number, "done", task(workspace, *arguments)))
            except Superseded:
                continue
            except SRDSError as error:
                answers.put((number, "refused", str(error)))
            except MemoryError:
                answers.put((number, "refused", "Memory ran out. Use fewer cases or degrees."))
            except Exception:
                answers.put((number, "fault", traceback.format_exc()))


class _Bell:
    """A byte arrives for each request. If Slicer dies, this process ends and removes the cases."""

    def __init__(self, folder: Path) -> None:
        self.rings: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.serving = self._rung = 0
        self._interruptible = False
        # On Windows a pending read of the standard input blocks the loading of libraries.
        line = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        signal.signal(signal.SIGINT, self._interrupt)
        threading.Thread(target=self._listen, args=(line, folder), daemon=True).start()

    def begin(self, number: int) -> None:
        self.serving = number
        self.stop_if_superseded()

    def stop_if_superseded(self) -> None:
        if self.serving < self._rung:
            self._interruptible = False  # once only, and never in what cleans up after it
            raise Superseded

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        try:
            self._interruptible = True
            self.stop_if_superseded()
            yield
        finally:
            self._interruptible = False

    def _listen(self, line: int, folder: Path) -> None:
        while ring := os.read(line, 1):
            self._rung += 1
            _thread.interrupt_main()
            self.rings.put(ring)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    def _interrupt(self, _: int, frame: FrameType | None) -> None:
        callers = (caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame))
        importing = any(name.startswith("<frozen importlib") for name in callers)
        if self._interruptible and not importing:  # half an import cannot be resumed
            self.stop_if_superseded()
