"""Sweep a scan on a Dask cluster. Dask schedules and retries; the rows stay on its workers."""

import operator
import pickle
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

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


def sweep_on_dask(scan: Scanner, scheduler: Any) -> list[SortedTarget]:
    """Sort parts of the files on the workers, and merge them there into shards of the scores."""
    _check(scan)
    workers = Workers(scheduler)
    rows = scan.rows or PART_ROWS * len(scan.fragments)
    count = min(MOST_PARTS, workers.threads * -(-rows // (PART_ROWS * workers.threads)))
    stride = max(1, rows // (max(1, count) * _SAMPLES_PER_PART))
    # A task, not scattered data, so that it can be made again when its worker dies.
    pickled = workers.submit(bytes, pickle.dumps(scan))
    task, size = (
        (tasks.shuffle_partition, count) if scan.card_key else (tasks.sort_partition, stride)
    )
    parts = [workers.submit(task, pickled, part, size) for part in _parts(scan, count)]
    infos = _infos(workers, "reading", parts)
    all_stats = [stats for info in infos for stats in info.all_stats]
    provenances, starts = scan.finish(all_stats), workers.submit(np.asarray, first_rows(all_stats))
    if scan.card_key:  # a card has its id already
        parts, starts = _sort_cards(workers, scan, parts, infos, count, stride), None
        infos = _infos(workers, "sorting", parts)
    parts = [part for part, info in zip(parts, infos, strict=True) if info.targets]
    infos = [info for info in infos if info.targets]
    keys, codes, sizes = _unite_groups(scan, infos)
    codes = [code if code is None else workers.submit(np.asarray, code) for code in codes]

    def shards_of(target: int) -> list[Any]:
        samples = [sample for info in infos for sample in info.targets[target].samples]
        bounds = [None, *span_store.every(samples, -(-sum(map(len, samples)) // count) + 1), None]
        sources = [
            (part, target, info.targets[target].entries, code, starts)
            for part, info, code in zip(parts, infos, codes, strict=True)
        ]
        return [
            workers.submit(
                tasks.merge_shard,
                *(workers.submit(tasks.score_cut, *source, high, low) for source in sources),
            )
            for high, low in pairwise(bounds)
        ]

    by_target = list(map(shards_of, range(len(provenances))))
    parts.clear()  # Dask frees each part once it is cut up
    return [
        SortedTarget(
            provenance,
            _sweep(workers, shards, scan.has_ids),
            keys,
            None if sizes is None else DaskGroups(workers, shards, sizes, scan.has_ids),
        )
        for provenance, shards in zip(provenances, by_target, strict=True)
    ]


def _infos(workers: Workers, stage: str, parts: list[Any]) -> list[tasks.PartitionInfo]:
    return list(workers.gather(stage, [workers.submit(tasks.info_of, part) for part in parts]))


def _sort_cards(
    workers: Workers,
    scan: Scanner,
    parts: list[Any],
    infos: list[tasks.PartitionInfo],
    count: int,
    stride: int,
) -> list[Any]:
    """Exchange shuffled rows, so that each of `count` sorted partitions has whole cards."""
    codes = [None if scan.groups is None else scan.groups.encode(info.keys) for info in infos]
    rows = [sum(stats.rows for stats in info.all_stats) for info in infos]
    shared = workers.submit(bytes, pickle.dumps(scan)), stride, workers.submit(list, codes)
    return [
        workers.submit(
            tasks.sort_cards,
            *shared,
            *(workers.submit(tasks.card_cut, p, i, n) for p, n in zip(parts, rows, strict=True)),
        )
        for i in range(count)
    ]


def _check(scan: Scanner) -> None:
    if not scan.portable:
        raise InputError(
            "With a scheduler, the workers read the source themselves, so it must be files that "
            "they can reach. Write the data to Parquet, or leave out the scheduler."
        )


def _sweep(workers: Workers, shards: list[Any], has_ids: bool) -> Sweep:
    return Sweep(DaskSpans(workers, shards), DaskRows(workers, shards) if has_ids else None)


def _parts(scan: Scanner, count: int) -> list[range]:
    """Share the fragments out into about `count` parts of equal size, in order."""
    sizes = np.array([fragment.rows or 1 for fragment in scan.fragments], np.float64)
    numbers = (np.cumsum(sizes) - sizes / 2) * count // max(1, sizes.sum())
    edges = [*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(sizes)]
    return [range(a, b) for a, b in pairwise(edges)]


def _unite_groups(scan: Scanner, infos: list[tasks.PartitionInfo]) -> tuple[Any, list[Any], Any]:
    """Return the sorted keys that have rows, each part's map to their numbers, and their sizes."""
    if scan.groups is None:
        return None, [None] * len(infos), None
    codes = [scan.groups.encode(info.keys) for info in infos]
    sizes = np.zeros(len(scan.groups), np.int64)
    for code, info in zip(codes, infos, strict=True):
        np.add.at(sizes, code, info.group_sizes)
    order = key_order(scan.groups)
    order = order[sizes[order] > 0]
    numbers = np.zeros(len(sizes), np.int32)
    numbers[order] = np.arange(len(order))
    return scan.groups.keys().take(to_arrow(order)), [numbers[c] for c in codes], sizes[order]


class DaskGroups:
    """Batches of groups that are on the workers."""

    def __init__(self, workers: Workers, shards: list[Any], sizes: Array, has_ids: bool) -> None:
        self._workers, self._has_ids = workers, has_ids
        self._edges = np.array(batch_edges(sizes, -(-int(sizes.sum()) // len(shards))))
        split = [workers.submit(tasks.by_batch, shard, self._edges) for shard in shards]
        self._batches = [
            workers.submit(
                tasks.group_batch,
                len(sizes),
                *(workers.submit(operator.getitem, cuts, batch) for cuts in split),
            )
            for batch in range(len(self._edges) - 1)
        ]

    def map(self, of_batch: Callable[[GroupBatch], T], of_sweep: Callable[[Sweep, int], T]) -> T:
        futures = [
            self._workers.submit(LocalGroups.map, batch, of_batch, of_sweep, first)
            for batch, first in zip(self._batches, self._edges.tolist(), strict=False)
        ]
        parts: Iterable[T] = self._workers.gather("grouping", futures)
        return concatenated(parts)

    def batch(self, first: int, stop: int) -> GroupBatch:
        part = int(np.searchsorted(self._edges, first, "right")) - 1
        low, high = self._edges[part : part + 2].tolist()
        own = self._batches[part], first - low, min(stop, high) - low, low
        batch: GroupBatch = self._workers.result(self._workers.submit(LocalGroups.batch, *own))
        return batch

    def sweep(self, group: int) -> Sweep:
        batch = int(np.searchsorted(self._edges, group, "right")) - 1
        first = group - int(self._edges[batch])
        runs = self._workers.submit(LocalGroups.runs, self._batches[batch], first, first + 1)
        return _sweep(self._workers, [runs], self._has_ids)
