"""Spans, rows and shuffled records that are on the workers, and tasks over them."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby, islice
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from scoresweep.engine.budget import MIB
from scoresweep.engine.dask import tasks
from scoresweep.engine.dask.connection import Workers
from scoresweep.engine.runs import Runs
from scoresweep.engine.units.buckets import Bucket, Buckets
from scoresweep.engine.units.row_store import Emit

T = TypeVar("T")

_PARTS_PER_TASK = 8


class _Part(NamedTuple):
    """A shard's number, and a slice of each of its runs."""

    shard: int
    slices: tuple[slice, ...]


class _ShardParts:
    """Shards, each cut into parts by a task that gives their lengths."""

    def __init__(self, workers: Workers, shards: list[Any], cut: Callable[[Runs], Any]) -> None:
        self._workers = workers
        self._shards = shards
        self._cut = cut

    @cached_property
    def _parts(self) -> list[_Part]:
        futures = [self._workers.submit(self._cut, shard) for shard in self._shards]
        parts = []
        for shard, part_lengths in enumerate(self._workers.gather("merging", futures)):
            if part_lengths:
                ends = np.cumsum(part_lengths, axis=0)
                starts = ends - part_lengths
                for part_starts, part_ends in zip(starts.tolist(), ends.tolist(), strict=True):
                    parts.append(_Part(shard, tuple(map(slice, part_starts, part_ends))))
        return parts

    def __len__(self) -> int:
        return len(self._parts)

    def by_shard(self, jobs: Iterable[tuple[int, Any]]) -> Iterator[tuple[Any, Iterator[Any]]]:
        """Yield each shard with its jobs, as `tasks.visit` takes them."""
        for shard, shard_jobs in groupby(jobs, key=lambda job: self._parts[job[0]].shard):
            sliced = ((self._parts[index].slices, argument) for index, argument in shard_jobs)
            yield self._shards[shard], sliced

    def map(self, task: Callable[[Runs, Any], T], jobs: Iterable[tuple[int, Any]]) -> Iterator[T]:
        def futures() -> Iterator[Any]:
            for shard, shard_jobs in self.by_shard(jobs):
                while batch := list(islice(shard_jobs, _PARTS_PER_TASK)):
                    yield self._workers.submit(partial(tasks.visit, task=task, jobs=batch), shard)

        return _in_order(self._workers, futures())


class DaskSpans(_ShardParts):
    """The `SpanStore` of shards."""

    def __init__(self, workers: Workers, shards: list[Any]) -> None:
        super().__init__(workers, shards, tasks.span_lengths)

    def map(self, task: Callable[[Runs, Any], T], jobs: Iterable[tuple[int, Any]]) -> Iterator[T]:
        return super().map(partial(tasks.on_span, task), jobs)


class DaskRows(_ShardParts):
    """The `RowStore` of shards."""

    memory = 256 * MIB

    def __init__(self, workers: Workers, shards: list[Any]) -> None:
        super().__init__(workers, shards, tasks.slice_lengths)

    def shuffle(
        self, emit: Emit, width: int, sources: Sequence[tuple[Self, Sequence[Any]]]
    ) -> Buckets:
        submit = self._workers.submit
        count = len(self._shards)
        split = [
            submit(partial(tasks.split_records, emit=emit, jobs=list(jobs), count=count), shard)
            for store, arguments in sources
            for shard, jobs in store.by_shard(enumerate(arguments))
        ]
        partitions = [
            submit(
                tasks.gather_records, *(submit(operator.getitem, cuts, number) for cuts in split)
            )
            for number in range(count)
        ]
        return DaskBuckets(self._workers, partitions)


class DaskBuckets:
    """The `Buckets` of partitions that are on the workers."""

    def __init__(self, workers: Workers, partitions: list[Any]) -> None:
        self._workers = workers
        self._partitions = partitions

    def map(self, task: Callable[[Bucket], T]) -> Iterator[T]:
        visit = partial(tasks.visit_buckets, task=task)
        futures = (self._workers.submit(visit, partition) for partition in self._partitions)
        return _in_order(self._workers, futures)


def _in_order(workers: Workers, futures: Iterable[Any]) -> Iterator[Any]:
    """Yield the items of each future's list, with only a few tasks submitted ahead."""
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > 4 * workers.threads:
            yield from workers.result(waiting.popleft())
    while waiting:
        yield from workers.result(waiting.popleft())
