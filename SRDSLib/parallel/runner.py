"""Running one function over many cases: in this process, in local ones, or on a Dask cluster."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

from SRDSLib.core.errors import Message, Option, SRDSError
from SRDSLib.parallel.cluster import DaskPool
from SRDSLib.parallel.pool import WorkerPool

Item = TypeVar("Item")
Value = TypeVar("Value")
Progress = Callable[[str, int, int], None]  # stage, done, total; it may raise to cancel the run

_LARGEST_BATCH = 8
_BATCHES_AHEAD = 4
_LESS_MEMORY = Message("Use fewer ", Option("jobs"), ", or a lower degree.")


@dataclass(frozen=True)
class Failure:
    """What stands in a case's place when it could not be done."""

    message: str


class Runner:
    """Where per-case work runs. Use it in a `with` block, which ends its workers.

    More than one of `jobs` starts new Python processes, so a script needs the usual
    `if __name__ == "__main__":` guard. `scheduler` is the address of a Dask cluster. Finished fits
    are kept in `resume_folder`, where a later run finds them.
    """

    def __init__(
        self,
        jobs: int = 1,
        *,
        scheduler: str | None = None,
        progress: Progress | None = None,
        resume_folder: str | Path | None = None,
    ) -> None:
        if jobs < 1:
            raise SRDSError(Option("jobs"), f" cannot be {jobs}. Use 1 or more.")
        self.resume_folder = None if resume_folder is None else Path(resume_folder)
        self.progress: Progress = progress or (lambda stage, done, total: None)
        self._jobs = jobs
        self._scheduler = scheduler
        self._pool: WorkerPool | DaskPool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.close()

    def map(
        self, stage: str, function: Callable[[Item], Value], items: Sequence[Item]
    ) -> Iterator[Value | Failure]:
        """Each item's result, in order. The function and the items must pickle."""
        if not items:
            return
        self.progress(stage, 0, len(items))
        local = self._scheduler is None and (self._jobs == 1 or len(items) == 1)
        results = (
            (_attempt(function, item) for item in items) if local else self._spread(function, items)
        )
        for done, result in enumerate(results, 1):
            yield result
            self.progress(stage, done, len(items))

    def _spread(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Any]:
        self._started()
        pickled, sent = pickle.dumps(function), 0
        running: deque[tuple[Sequence[Item], Any]] = deque()
        while sent < len(items) or running:
            try:
                pool = self._started()
                workers = pool.size()  # a cluster may start empty, and grow
                size = len(items) // (_LARGEST_BATCH * workers) if workers else 1
                while sent < len(items) and len(running) < _BATCHES_AHEAD * max(workers, 1):
                    batch = items[sent : sent + min(max(size, 1), _LARGEST_BATCH)]
                    running.append((batch, pool.submit(_run, pickled, batch)))
                    sent += len(batch)
                results = pool.result(running[0][1])
                running.popleft()
            except BrokenExecutor:
                # Any of the running cases may be the cause, so each gets a try of its own.
                self.__exit__()
                results = [self._alone(pickled, item) for batch, _ in running for item in batch]
                running.clear()
            yield from results

    def _alone(self, pickled: bytes, item: Any) -> Any:
        try:
            pool = self._started()
            return pool.result(pool.submit(_run, pickled, [item]))[0]
        except BrokenExecutor:
            self.__exit__()
            return Failure(
                "The worker process was killed twice on this case, which usually means that "
                "memory ran out. " + _LESS_MEMORY
            )

    def _started(self) -> WorkerPool | DaskPool:
        if self._pool is None:
            self._pool = DaskPool(self._scheduler) if self._scheduler else WorkerPool(self._jobs)
        return self._pool


def _attempt(function: Callable[[Item], Value], item: Item) -> Value | Failure:
    try:
        return function(item)
    except SRDSError as error:
        return Failure(error.message)
    except MemoryError:
        return Failure("Memory ran out on this case. " + _LESS_MEMORY)
    except Exception as error:
        # A bug keeps its traceback, but should not cost the other cases.
        logging.getLogger("SRDS").exception("A fault in SRDS stopped one case")
        return Failure(f"A fault in SRDS stopped this case ({error!r}). Please report it.")


def _run(pickled: bytes, batch: Sequence[Any]) -> list[Any]:
    return [_attempt(lambda item: _unpickled(pickled)(item), item) for item in batch]


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Any:
    """One copy for each worker, so that what a model or template has factored is kept."""
    return pickle.loads(pickled)
