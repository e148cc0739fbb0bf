"""The child process that does the heavy work, and both ends of the line to it.

Python threads stand still while Slicer's event loop is idle, and a full pipe would block the
window; a file is either whole or not there yet. The folder never outlives the session.
"""

import _thread
import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from SRDSLib.core.errors import SRDSError
from SRDSLib.parallel.pool import usable_cores, use_one_thread
from SRDSLib.parallel.runner import Progress, Runner

_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from SRDSLib.scene.jobs.process import serve; serve(*sys.argv[2:])"
)
_NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)

Answer = tuple[int, str, Any]  # the request's number; progress, done, refused or fault; the value


class ChildProcess:
    """A Python process that runs tasks one after another, with its files under `folder`."""

    def __init__(self, folder: Path) -> None:
        self._mail = Path(tempfile.mkdtemp(dir=folder))
        self._requests = MessageQueue(self._mail, "request")
        self._answers = MessageQueue(self._mail, "answer")
        self._sent = 0
        library = str(Path(__file__).parents[3])
        with (self._mail / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, library, str(self._mail), str(folder)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                start_new_session=True,
                creationflags=_NO_CONSOLE,
            )
        self._log = (self._mail / "log").open(encoding="utf-8", errors="replace")

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> int:
        """Ask for `task(workspace, *arguments)`; its answers carry the number returned."""
        self._sent += 1
        self._requests.put((self._sent, task, arguments))
        assert self._process.stdin
        with suppress(OSError):  # a dead worker is noticed by `alive`
            self._process.stdin.write(b"!")
        return self._sent

    def answers(self) -> list[Answer]:
        return list(self._answers.take())

    def printed(self) -> str:
        """What the process has printed since this was last called."""
        return self._log.read()

    def end(self) -> None:
        """End the whole tree: in Slicer, `sys.executable` is a launcher and Python its child."""
        if sys.platform == "win32":
            if self.alive:
                command = ["taskkill", "/T", "/F", "/PID", str(self.pid)]
                subprocess.run(command, capture_output=True, creationflags=_NO_CONSOLE)
        else:  # even if the launcher is dead, and by a signal that cannot be ignored or held
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        assert self._process.stdin
        self._process.stdin.close()
        self._log.close()
        shutil.rmtree(self._mail, ignore_errors=True)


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
    requests, answers = MessageQueue(Path(mail), "request"), MessageQueue(Path(mail), "answer")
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


class MessageQueue:
    """One direction of the traffic. One process puts, and the other takes."""

    def __init__(self, folder: Path, name: str) -> None:
        self._stem, self._count = folder / name, 0

    def put(self, message: object) -> None:
        draft = self._stem.with_suffix(".draft")
        with draft.open("wb") as file:
            pickle.dump(message, file, pickle.HIGHEST_PROTOCOL)
        draft.replace(self._next())
        self._count += 1

    def take(self) -> Iterator[Any]:
        """The messages that have arrived, in order."""
        while (path := self._next()).exists():
            content = path.read_bytes()
            path.unlink()
            self._count += 1
            yield pickle.loads(content)

    def _next(self) -> Path:
        return self._stem.with_suffix(f".{self._count}")
