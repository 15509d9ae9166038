"""Read the fragments of a scan on threads, a step at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import count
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
    place: tuple[int, int]
    """The fragment, and the step within it."""
    result: T
    rows: int
    last: bool


def read(
    scan: Scanner,
    fragments: range,
    all_stats: Sequence[ScanStats],
    prepare: Callable[[list[Batch]], T],
    threads: int,
) -> Iterator[Step[T]]:
    """Yield `prepare(batches)`, run while they are still in the cache, for these fragments."""

    def steps(index: int) -> Iterator[Step[T]]:
        batches = iter(scan.read(fragments[index], all_stats[index]))
        for number in count():
            taken, rows, size = [], 0, 0
            for batch in batches:
                taken.append(batch)
                rows += batch.rows
                size += batch.nbytes
                if size >= STEP_BYTES:
                    break
            ready = [Step((index, number), prepare(taken), rows, size < STEP_BYTES)]
            taken = []
            yield ready.pop()  # a paused reader must not hold rows that the sort wants to free
            if size < STEP_BYTES:
                return

    readers = map(steps, range(len(fragments)))
    alone = threads == 1 or len(fragments) == 1
    done = 0
    for step in (s for r in readers for s in r) if alone else _interleaved(readers, threads):
        done += step.rows
        progress.report("reading", done, scan.rows)
        yield step


def _interleaved(readers: Iterator[Iterator[Step[T]]], threads: int) -> Iterator[Step[T]]:
    def advance(reader: Iterator[Step[T]]) -> tuple[Iterator[Step[T]], Step[T]]:
        return reader, next(reader)

    with closing(OrderedPool[tuple[Iterator[Step[T]], Step[T]]](threads)) as pool:
        while True:
            while not pool.full and (unread := next(readers, None)) is not None:
                pool.put(partial(advance, unread))
            if not pool:
                return
            reader, step = pool.take()
            if not step.last:
                pool.put(partial(advance, reader))
            yield step
