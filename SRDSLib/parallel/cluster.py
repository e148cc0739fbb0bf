"""A Dask cluster, whose workers may come and go, and whose scheduler need not have SRDS."""

import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from SRDSLib.core.errors import Option, SRDSError

_ANSWER_SECONDS = 10
_PATIENCE_SECONDS = 2  # between looks at whether there are any workers


class DaskPool:
    """The same face as `WorkerPool`, for the cluster whose scheduler has this address."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SRDSError(
                Option("scheduler"), " needs Dask. Install SRDS with its `dask` extra."
            ) from None
        try:
            self._client = Client(address, set_as_default=False, timeout=_ANSWER_SECONDS)
        except (OSError, ValueError) as error:
            raise SRDSError(
                f"No Dask scheduler answered at {address} ({error}). Check the address."
            ) from None
        self._address, self._warned = address, False

    def size(self) -> int:
        """How many tasks the workers can run at once, just now."""
        with self._connected():
            return sum(self._client.nthreads().values())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # The scheduler unpickles whatever it is sent, so it is sent only bytes.
        with self._connected():
            task = pickle.dumps(_Call(_packed_result, function, arguments))
            return self._client.submit(pickle.loads, task, pure=False)

    def result(self, future: Any) -> Any:
        with self._connected():
            while True:
                with suppress(TimeoutError):
                    return pickle.loads(future.result(_PATIENCE_SECONDS))
                if not self._warned and not self.size():
                    self._warned = True
                    logging.getLogger("SRDS").warning(
                        f"The Dask cluster at {self._address} has no workers, and SRDS is waiting "
                        "for one. Start some, or press Ctrl-C."
                    )

    def close(self) -> None:
        # A client that was trying to reach a lost scheduler logs a traceback as it closes.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        with suppress(OSError):
            self._client.close()
        log.disabled = was_disabled

    @contextmanager
    def _connected(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except KilledWorker as error:
            raise BrokenExecutor("A worker process died.") from error
        except ImportError as error:
            raise SRDSError(
                f"The workers at {self._address} cannot load SRDS ({error}). Install the same "
                "version on each of them."
            ) from None
        except (OSError, CancelledError):
            raise SRDSError(
                f"The Dask scheduler at {self._address} was lost. Start it again, and run the same "
                "command, which picks up from the cases that were fitted."
            ) from None


class _Call:
    """Unpickling it makes the call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _packed_result(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    return pickle.dumps(function(*arguments))
