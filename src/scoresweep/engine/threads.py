"""Run tasks on threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from contextvars import Context
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Generic, TypeVar

A = TypeVar("A")
T = TypeVar("T")


@lru_cache(maxsize=4)
def _pool(workers: int) -> ThreadPoolExecutor:
    """Return a pool that lasts, since Arrow's allocator gives every new thread fresh pages."""
    return ThreadPoolExecutor(workers, thread_name_prefix="scoresweep")


# A forked child has its parent's pools, and none of their threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class OrderedPool(Generic[T]):
    """A queue of tasks whose results are taken in order. The caller is one of the threads.

    A caller that only waited would be woken for each result, and would stall a worker each time.
    """

    def __init__(self, threads: int) -> None:
        self._pool = _pool(threads - 1)
        self._queue: deque[tuple[Callable[[], T], Future[T]]] = deque()
        self._capacity = 2 * threads

    def __bool__(self) -> bool:
        return bool(self._queue)

    @property
    def full(self) -> bool:
        return len(self._queue) >= self._capacity

    def put(self, task: Callable[[], T]) -> None:
        """Add a task to the end of the queue."""
        future: Future[T] = Future()
        self._queue.append((task, future))
        # After the main thread ends, or past a limit on threads, `take` does the work.
        with suppress(RuntimeError):
            self._pool.submit(_run_on_worker, task, future)

    def take(self) -> T:
        """Return the oldest result. Until it is ready, run tasks that no thread has started."""
        for place in range(len(self._queue)):
            _, oldest = self._queue[0]
            if oldest.done():
                break
            task, future = self._queue[place]
            if future.cancel():
                self._queue[place] = task, _run_on_caller(task)
        _, oldest = self._queue.popleft()
        return oldest.result()

    def close(self) -> None:
        """Cancel the tasks that have not started."""
        for _, future in self._queue:
            future.cancel()


def _run_on_worker(task: Callable[[], T], future: Future[T]) -> None:
    """Run a task, unless the caller has taken it over."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)


def _run_on_caller(task: Callable[[], T]) -> Future[T]:
    """Run a task here as a worker would: it reports no progress, and its error waits its turn."""
    future: Future[T] = Future()
    try:
        future.set_result(Context().run(task))
    except Exception as error:
        future.set_exception(error)
    return future


def stream(task: Callable[[A], T], items: Iterable[A], threads: int) -> Iterator[T]:
    """Yield `task(item)` for each item, with only a few results waiting at a time."""
    remaining = iter(items)
    first_two = list(islice(remaining, 2))
    if threads == 1 or len(first_two) < 2:
        yield from map(task, chain(first_two, remaining))
        return
    with closing(OrderedPool[T](threads)) as pool:
        for item in chain(first_two, remaining):
            pool.put(partial(task, item))
            if pool.full:
                yield pool.take()
        while pool:
            yield pool.take()


def parallel_map(task: Callable[[A], T], items: Iterable[A], threads: int) -> list[T]:
    """Return `task(item)` for each item, in order, computed on up to so many threads."""
    return list(stream(task, items, threads))
