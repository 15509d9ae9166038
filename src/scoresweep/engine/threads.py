"""Run tasks on threads, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

A = TypeVar("A")
T = TypeVar("T")


def stream(task: Callable[[A], T], items: Iterable[A], threads: int) -> Iterator[T]:
    """Yield `task(item)` for each item, with only a few results waiting at a time.

    The pool lives for one call, so a forked child never inherits threads that it does not have.
    """
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if threads == 1 or len(first) < 2:
        yield from map(task, chain(first, remaining))
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="scoresweep")
    waiting: deque[Future[T]] = deque()
    try:
        for item in chain(first, remaining):
            waiting.append(pool.submit(task, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        # A consumer that stops early may drop this generator on any thread, a worker included.
        pool.shutdown(wait=False, cancel_futures=True)


def each(task: Callable[[A], T], items: Iterable[A], threads: int) -> list[T]:
    """Return `task(item)` for each item."""
    return list(stream(task, items, threads))
