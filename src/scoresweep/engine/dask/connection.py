"""A connection to a Dask scheduler, whose failures become our errors."""

import os
import re
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from scoresweep import __version__
from scoresweep.core import progress
from scoresweep.core.errors import InputError, ResourceError, missing_extra

try:
    import distributed
except ImportError as error:
    raise missing_extra("dask", "A scheduler") from error

CONNECT_SECONDS = 3
WORKER_SECONDS = 120.0
"""How long a cluster may be without any worker, at the start or later."""
_POLL_SECONDS = 1


class Workers:
    """The workers of a `Client`, or of an address. A client that this opens closes with it."""

    def __init__(self, scheduler: Any) -> None:
        if isinstance(scheduler, distributed.Client):
            self._client = scheduler
            self._name = "of this client"
        elif isinstance(scheduler, str) and re.fullmatch(r"(\w+://)?[^\s@/]+:\d+/?", scheduler):
            self._name = f"at {scheduler}"
            with self._explaining_failures():
                self._client = distributed.Client(
                    scheduler.rstrip("/"), timeout=CONNECT_SECONDS, set_as_default=False
                )
            weakref.finalize(self, self._client.close)
        else:
            raise InputError(
                f"The scheduler is {scheduler!r}. Give a dask.distributed.Client, or an address "
                "with its port, such as tcp://127.0.0.1:8786."
            )
        self._checked_addresses: set[str] = set()
        self.result(self.submit(int))  # An adaptive cluster starts a worker only for a task.
        self.threads: int = max(1, sum(self._threads_by_worker().values()))

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """Start a task. Its key is random: the same files may hold other rows another time."""
        name = getattr(task, "func", task).__name__
        with self._explaining_failures():
            return self._client.submit(task, *arguments, key=f"{name}-{os.urandom(16).hex()}")

    def result(self, future: Any) -> Any:
        """Wait for a task, for as long as there is a worker that could run it."""
        worker_last_seen = time.monotonic()
        with self._explaining_failures():
            while not _ends_soon(future):
                if self._threads_by_worker():
                    worker_last_seen = time.monotonic()
                elif time.monotonic() - worker_last_seen > WORKER_SECONDS:
                    raise ResourceError(
                        f"The Dask scheduler {self._name} has had no worker for "
                        f"{WORKER_SECONDS:g} seconds. Start some, and run again."
                    )
            return future.result()

    def gather(self, stage: str, futures: Sequence[Any]) -> Iterator[Any]:
        """Yield the results in order, and report the progress."""
        for done, future in enumerate(futures):
            progress.report(stage, done, len(futures))
            yield self.result(future)
        self._threads_by_worker()  # This checks the version of any that have joined.

    def _threads_by_worker(self) -> dict[str, int]:
        """Return each worker's threads, and refuse a new one that has another version."""

        def version() -> str:
            # A local function is sent whole, so it runs even where scoresweep is missing.
            try:
                return str(__import__("scoresweep").__version__)
            except ImportError:
                return ""

        with self._explaining_failures():
            workers: dict[str, int] = self._client.nthreads()
            new = list(workers.keys() - self._checked_addresses)
            versions = self._client.run(version, workers=new, on_error="ignore") if new else {}
        for address, installed in versions.items():
            if installed != __version__:
                package = f"scoresweep {installed}" if installed else "no scoresweep"
                raise ResourceError(
                    f"The Dask worker {address} has {package}, and this is {__version__}. Install "
                    "this version on every worker."
                )
        self._checked_addresses.update(versions)
        return workers

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise ResourceError(
                "Dask gave up on a task whose workers kept dying. They may need more memory: "
                "give them more, or lower memory_limit (--memory-limit)."
            ) from error
        except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
            raise ResourceError(
                f"Cannot work with the Dask scheduler {self._name}: {error}. Check that it is "
                "running, and has workers with this version of scoresweep."
            ) from error


def _ends_soon(future: Any) -> bool:
    """Wait a short while for a task to end, and return whether it has.

    This does not fetch the result. A fetch that times out can leave Dask's client unable to fetch
    anything again.
    """
    if not future.done():
        with suppress(TimeoutError):
            future.exception(_POLL_SECONDS)
    return bool(future.done())
