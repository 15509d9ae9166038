"""Read the fragments of a scan on threads, a step at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, count
from typing import Generic, NamedTuple, TypeVar

from scoresweep.core import progress
from scoresweep.engine.threads import OrderedPool
from scoresweep.scan.batch import Batch
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats

T = TypeVar("T")

STEP_BYTES = 8 << 20
"""A fragment may be endless, so a thread returns what it has after about this much."""


class Step(NamedTuple, Generic[T]):
    """What a thread made of some batches of one fragment."""

    place: tuple[int, int]
    """The fragment, and the step within it."""
    result: T
    rows: int
    is_last: bool


def read(
    scan: Scanner,
    fragments: range,
    all_stats: Sequence[ScanStats],
    prepare: Callable[[list[Batch]], T],
    threads: int,
) -> Iterator[Step[T]]:
    """Yield the steps of these fragments, and fill in each fragment's stats.

    `prepare` runs on the thread that read the batches, while they are still in its cache.
    """

    def steps_of(index: int) -> Iterator[Step[T]]:
        batches = iter(scan.read(fragments[index], all_stats[index]))
        for number in count():
            # Nothing here keeps the step, or a paused reader would hold rows that the sort frees.
            steps = [_next_step(batches, (index, number), prepare)]
            is_last = steps[0].is_last
            yield steps.pop()
            if is_last:
                return

    readers = map(steps_of, range(len(fragments)))
    is_serial = threads == 1 or len(fragments) == 1
    rows_read = 0
    for step in chain.from_iterable(readers) if is_serial else _interleaved(readers, threads):
        rows_read += step.rows
        progress.report("reading", rows_read, scan.rows)
        yield step


def _next_step(
    batches: Iterator[Batch], place: tuple[int, int], prepare: Callable[[list[Batch]], T]
) -> Step[T]:
    taken = []
    size = 0
    for batch in batches:
        taken.append(batch)
        size += batch.nbytes
        if size >= STEP_BYTES:
            break
    rows = sum(batch.rows for batch in taken)
    return Step(place, prepare(taken), rows, is_last=size < STEP_BYTES)


def _interleaved(readers: Iterator[Iterator[Step[T]]], threads: int) -> Iterator[Step[T]]:
    """Advance several readers at once. Each goes to the back of the queue after a step."""

    def advance(reader: Iterator[Step[T]]) -> tuple[Iterator[Step[T]], Step[T]]:
        return reader, next(reader)

    with closing(OrderedPool[tuple[Iterator[Step[T]], Step[T]]](threads)) as pool:
        while True:
            while not pool.full and (unread := next(readers, None)) is not None:
                pool.put(partial(advance, unread))
            if not pool:
                return
            reader, step = pool.take()
            if not step.is_last:
                pool.put(partial(advance, reader))
            yield step
