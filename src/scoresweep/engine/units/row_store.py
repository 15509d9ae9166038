"""Where the sorted rows are kept with their ids, which a sweep's spans may have folded away."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Protocol, Self, TypeVar

from scoresweep.engine import span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Workspace
from scoresweep.engine.runs import Runs
from scoresweep.engine.units.buckets import Buckets, LocalBuckets

T = TypeVar("T")

Emit = Callable[[Runs, Any], Array]
"""Takes a slice, which may not be loaded, and an argument; returns a record for each entry."""


class RowStore(span_store.SpanStore, Protocol):
    """Slices of the runs, highest scores first. Unlike spans, several may share one score."""

    @property
    def memory(self) -> int:
        """The bytes that this process has to spare."""
        ...

    def shuffle(
        self, emit: Emit, width: int, sources: Sequence[tuple[Self, Sequence[Any]]]
    ) -> Buckets:
        """Shuffle together the records, of so many words, of stores that are kept like this one.

        Each store comes with an argument for each of its slices.
        """
        ...


def slices(runs: Runs) -> list[Runs]:
    """Cut runs as into spans, but cut up a frequent score rather than fold it."""
    if not runs.entries:
        return []
    most = span_store.SPAN_ROWS
    parts = []
    for span in span_store.cut(runs, most):
        entries = sum(map(len, span))
        is_long_tie = entries > most and span_store.single_score(span)
        count = math.ceil(entries / most) if is_long_tie else 1
        for i in range(count):
            part = (run[len(run) * i // count : len(run) * (i + 1) // count] for run in span)
            parts.append(Runs(*part))
    return [part for part in parts if part.entries]


class LocalRows:
    """Rows in this process: in memory, or in a spill file."""

    def __init__(self, runs: Runs, workspace: Workspace) -> None:
        self.runs = runs
        self._workspace = workspace

    @cached_property
    def slices(self) -> list[Runs]:
        return slices(self.runs)

    @property
    def memory(self) -> int:
        return self._workspace.memory

    def __len__(self) -> int:
        return len(self.slices)

    def map(self, task: Callable[[Runs, Any], T], jobs: Iterable[tuple[int, Any]]) -> Iterator[T]:
        return span_store.LocalSpans(self.slices, self._workspace.threads).map(task, jobs)

    def shuffle(
        self, emit: Emit, width: int, sources: Sequence[tuple[Self, Sequence[Any]]]
    ) -> Buckets:
        chunks = [
            partial(emit, runs, argument)
            for store, arguments in sources
            for runs, argument in zip(store.slices, arguments, strict=True)
        ]
        rows = sum(store.runs.entries for store, _ in sources)
        return LocalBuckets(chunks, rows, width, self._workspace)
