"""Sweep a scan on a Dask cluster. Dask schedules and retries; the rows stay on its workers.

Each task reads and sorts a partition, which is some of the input's fragments. The partitions are
cut at the same scores, and the cuts of one range of scores are merged into a shard.
"""

import math
import operator
import pickle
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.engine import span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.dask import tasks
from scoresweep.engine.dask.connection import Workers
from scoresweep.engine.dask.stores import DaskRows, DaskSpans
from scoresweep.engine.group_sweeps import GroupBatch, LocalGroups, concatenated
from scoresweep.engine.partition import batch_edges
from scoresweep.engine.pipeline import SortedTarget, key_order
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.units.ids import first_rows
from scoresweep.io.arrow.convert import to_arrow
from scoresweep.scan.scanner import Scanner

T = TypeVar("T")

PART_ROWS = 1 << 24
"""About the rows that one task sorts or merges, until there are MOST_PARTS."""
MOST_PARTS = 256
"""The exchange takes the square of this in tasks, and each costs the scheduler a millisecond."""
_SAMPLES_PER_PART = 1024


def connect(scan: Scanner, scheduler: Any) -> tuple[Workers, int]:
    """Return the workers that will read a scan, and the number of its partitions."""
    if not scan.portable:
        raise InputError(
            "With a scheduler, the workers read the source themselves, so it must be files that "
            "they can reach. Write the data to Parquet, or leave out the scheduler."
        )
    workers = Workers(scheduler)
    rounds = math.ceil(_likely_rows(scan) / (PART_ROWS * workers.threads))
    return workers, min(MOST_PARTS, workers.threads * rounds)


def _likely_rows(scan: Scanner) -> int:
    return scan.rows or PART_ROWS * len(scan.fragments)


def sweep_on_dask(scan: Scanner, scheduler: Any) -> list[SortedTarget]:
    """Sort parts of the files on the workers, and merge them there into shards of the scores."""
    workers, count = connect(scan, scheduler)
    stride = max(1, _likely_rows(scan) // (max(1, count) * _SAMPLES_PER_PART))

    pickled_scan = _put_on_workers(workers, bytes, pickle.dumps(scan))
    partitions = [
        workers.submit(tasks.shuffle_partition, pickled_scan, fragments, count)
        if scan.card_key
        else workers.submit(tasks.sort_partition, pickled_scan, fragments, stride)
        for fragments in share_out_fragments(scan, count)
    ]
    infos = _gather_infos(workers, "reading", partitions)
    all_stats = [stats for info in infos for stats in info.all_stats]
    provenances = scan.finish(all_stats)
    if scan.card_key:
        partitions = _sort_cards(workers, scan, partitions, infos, count, stride)
        infos = _gather_infos(workers, "sorting", partitions)
        fragment_starts = None  # The folded rows have their ids already.
    else:
        fragment_starts = _put_on_workers(workers, np.asarray, first_rows(all_stats))

    partitions = [part for part, info in zip(partitions, infos, strict=True) if info.targets]
    infos = [info for info in infos if info.targets]
    keys, group_numbers, group_sizes = _unite_groups(scan, infos)
    group_numbers = [
        None if numbers is None else _put_on_workers(workers, np.asarray, numbers)
        for numbers in group_numbers
    ]

    def shard(target: int, high: float | None, low: float | None) -> Any:
        cuts = [
            workers.submit(
                tasks.score_cut,
                partition,
                target,
                info.targets[target].entries,
                numbers,
                fragment_starts,
                high,
                low,
            )
            for partition, info, numbers in zip(partitions, infos, group_numbers, strict=True)
        ]
        return workers.submit(tasks.merge_shard, *cuts)

    shards_by_target = [
        [shard(target, high, low) for high, low in pairwise(_shard_bounds(infos, target, count))]
        for target in range(len(provenances))
    ]
    partitions.clear()  # This lets Dask free each partition once it is cut up.
    targets = []
    for provenance, shards in zip(provenances, shards_by_target, strict=True):
        sweep = _sweep(workers, shards, scan.has_ids)
        groups = None
        if group_sizes is not None:
            groups = DaskGroups(workers, shards, group_sizes, scan.has_ids)
        targets.append(SortedTarget(provenance, sweep, keys, groups))
    return targets


def _put_on_workers(workers: Workers, convert: Callable[[Any], Any], value: Any) -> Any:
    """Return a future of a value that many tasks use.

    It is the result of a task, which Dask runs again if its worker dies. Scattered data is lost.
    """
    return workers.submit(convert, value)


def share_out_fragments(scan: Scanner, count: int) -> list[range]:
    """Divide the fragments, in order, into about `count` partitions of equal size."""
    sizes = np.array([fragment.rows or 1 for fragment in scan.fragments], np.float64)
    middles = np.cumsum(sizes) - sizes / 2
    partition_numbers = middles * count // max(1, sizes.sum())
    edges = [*np.flatnonzero(np.diff(partition_numbers, prepend=-1)).tolist(), len(sizes)]
    return [range(first, stop) for first, stop in pairwise(edges)]


def _gather_infos(workers: Workers, stage: str, partitions: list[Any]) -> list[tasks.PartitionInfo]:
    futures = [workers.submit(tasks.info_of, partition) for partition in partitions]
    return list(workers.gather(stage, futures))


def _sort_cards(
    workers: Workers,
    scan: Scanner,
    partitions: list[Any],
    infos: list[tasks.PartitionInfo],
    count: int,
    stride: int,
) -> list[Any]:
    """Exchange shuffled rows, so that all rows of a key are in one of `count` partitions."""
    codes = [None if scan.groups is None else scan.groups.encode(info.keys) for info in infos]
    row_counts = [sum(stats.rows - stats.passed_over for stats in info.all_stats) for info in infos]
    # The scan is pickled again, since it now knows the groups of the whole log.
    pickled_scan = _put_on_workers(workers, bytes, pickle.dumps(scan))
    shared_codes = _put_on_workers(workers, list, codes)
    sorted_partitions = []
    for number in range(count):
        cuts = [
            workers.submit(tasks.card_cut, partition, number, rows)
            for partition, rows in zip(partitions, row_counts, strict=True)
        ]
        sorted_partitions.append(
            workers.submit(tasks.sort_cards, pickled_scan, stride, shared_codes, *cuts)
        )
    return sorted_partitions


def _shard_bounds(infos: list[tasks.PartitionInfo], target: int, count: int) -> list[float | None]:
    """Return the falling scores between about `count` equal shards, with None at either end."""
    samples = [sample for info in infos for sample in info.targets[target].samples]
    samples_per_shard = math.ceil(sum(map(len, samples)) / count) + 1
    return [None, *span_store.every_nth_score(samples, samples_per_shard), None]


def _unite_groups(
    scan: Scanner, infos: list[tasks.PartitionInfo]
) -> tuple[pa.Table | None, list[Any], Array | None]:
    """Number the groups of the whole log by rising key, leaving out those with no rows.

    Return their keys, each partition's map from its codes to those numbers, and their sizes.
    """
    if scan.groups is None:
        return None, [None] * len(infos), None
    codes_by_partition = [scan.groups.encode(info.keys) for info in infos]
    sizes = np.zeros(len(scan.groups), np.int64)
    for codes, info in zip(codes_by_partition, infos, strict=True):
        np.add.at(sizes, codes, info.group_sizes)
    order = key_order(scan.groups)
    order = order[sizes[order] > 0]
    numbers = np.zeros(len(sizes), np.int32)
    numbers[order] = np.arange(len(order))
    keys = scan.groups.keys().take(to_arrow(order))
    return keys, [numbers[codes] for codes in codes_by_partition], sizes[order]


def _sweep(workers: Workers, shards: list[Any], has_ids: bool) -> Sweep:
    return Sweep(DaskSpans(workers, shards), DaskRows(workers, shards) if has_ids else None)


class DaskGroups:
    """The `GroupSweeps` of shards: batches of whole groups, each on one worker."""

    def __init__(self, workers: Workers, shards: list[Any], sizes: Array, has_ids: bool) -> None:
        self._workers = workers
        self._has_ids = has_ids
        self._edges = np.array(batch_edges(sizes, math.ceil(int(sizes.sum()) / len(shards))))
        split = [workers.submit(tasks.by_batch, shard, self._edges) for shard in shards]
        self._batches = [
            workers.submit(
                tasks.group_batch,
                len(sizes),
                *(workers.submit(operator.getitem, cuts, batch) for cuts in split),
            )
            for batch in range(len(self._edges) - 1)
        ]

    def map(
        self,
        of_batch: Callable[[GroupBatch], T],
        of_sweep: Callable[[Sweep, int], T],
        spans: int = 1,
    ) -> T:
        futures = [
            self._workers.submit(LocalGroups.map, batch, of_batch, of_sweep, spans, first)
            for batch, first in zip(self._batches, self._edges.tolist(), strict=False)
        ]
        parts: Iterable[T] = self._workers.gather("grouping", futures)
        return concatenated(parts)

    def batch(self, first: int, stop: int) -> GroupBatch:
        future, low, high = self._batch_with(first)
        task = self._workers.submit(
            LocalGroups.batch, future, first - low, min(stop, high) - low, low
        )
        batch: GroupBatch = self._workers.result(task)
        return batch

    def sweep(self, group: int) -> Sweep:
        future, low, _ = self._batch_with(group)
        runs = self._workers.submit(LocalGroups.runs, future, group - low, group - low + 1)
        return _sweep(self._workers, [runs], self._has_ids)

    def _batch_with(self, group: int) -> tuple[Any, int, int]:
        """Return the batch that holds a group, its first group, and the next batch's first."""
        number = int(np.searchsorted(self._edges, group, "right")) - 1
        low, high = self._edges[number : number + 2].tolist()
        return self._batches[number], low, high
