"""The tasks that Dask workers run. `driver` explains partitions, cuts and shards."""

import pickle
import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.engine import alloc, span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget
from scoresweep.engine.group_sweeps import LocalGroups
from scoresweep.engine.partition import edges_of, group_sizes, partition
from scoresweep.engine.pipeline import collect, collect_cards, split_into_groups
from scoresweep.engine.reading import read
from scoresweep.engine.runs import Run, Runs, joined
from scoresweep.engine.sorting.collector import TargetCollector
from scoresweep.engine.sorting.merge import merge
from scoresweep.engine.units import row_store
from scoresweep.engine.units.buckets import Bucket, LocalBuckets, scattered
from scoresweep.engine.units.cards import Cards
from scoresweep.engine.units.ids import has_ids, row_ids
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats

T = TypeVar("T")

# Dask gives each task one thread, and moves results to disk itself.
_WORKER = Budget(threads=1, limit=sys.maxsize)
_INPUT_CHANGED = (
    "The input changed while it was being read. Run again once nothing is writing to it."
)


class RunsInfo(NamedTuple):
    """What the client learns of one target's runs."""

    entries: int
    samples: list[Array]
    """Every `stride`-th score of each class."""


class PartitionInfo(NamedTuple):
    """What the client learns of a partition of the input."""

    all_stats: list[ScanStats]
    targets: list[RunsInfo]
    """Empty if no row was selected."""
    keys: pa.Table | None = None
    group_sizes: Any = None


class SortedPartition(NamedTuple):
    """The sorted runs of each target in a partition of the input."""

    targets: list[Runs]
    info: PartitionInfo


class ShuffledPartition(NamedTuple):
    """The records of a partition of the input, split by the key of `per`."""

    cuts: list[Array]
    info: PartitionInfo


def sort_partition(pickled_scan: bytes, fragments: range, stride: int) -> SortedPartition:
    """Read and sort some fragments. Each call has a scanner, and so group codes, of its own."""
    scan = pickle.loads(pickled_scan)
    collectors, all_stats = collect(scan, fragments, _WORKER)
    if not any(stats.rows - stats.passed_over for stats in all_stats):
        return SortedPartition([], PartitionInfo(all_stats, []))
    return _finish_partition(scan, collectors, all_stats, stride)


def shuffle_partition(pickled_scan: bytes, fragments: range, count: int) -> ShuffledPartition:
    """Read some fragments, and split their rows into so many parts by the key of `per`."""
    scan = pickle.loads(pickled_scan)
    all_stats = [ScanStats() for _ in fragments]
    steps = read(scan, fragments, all_stats, Cards(scan).records, _WORKER.threads)
    split = [_split_by_id(step.result, count) for step in steps]
    keys = None if scan.groups is None else scan.groups.keys()
    cuts = list(map(np.concatenate, zip(*split, strict=True)))
    return ShuffledPartition(cuts, PartitionInfo(all_stats, [], keys))


def card_cut(partition: ShuffledPartition, part: int, rows: int) -> Array:
    """Return one part of a partition's records. `rows` is how many it had when first read."""
    if sum(map(len, partition.cuts)) != rows:
        raise InputError(_INPUT_CHANGED)
    return partition.cuts[part]


def sort_cards(
    pickled_scan: bytes, stride: int, codes: list[Array | None], *cuts: Array
) -> SortedPartition:
    """Fold and sort one part of the keys, given each partition's cut and the log's group codes."""
    scan = pickle.loads(pickled_scan)
    if not any(map(len, cuts)):
        return SortedPartition([], PartitionInfo([], []))
    buckets = gather_records(*map(Cards(scan).recoded, cuts, codes))
    return _finish_partition(scan, collect_cards(scan, buckets, _WORKER), [], stride)


def _finish_partition(
    scan: Scanner, collectors: list[TargetCollector], all_stats: list[ScanStats], stride: int
) -> SortedPartition:
    targets = [_fold_if_tied(collector.finish(), stride) for collector in collectors]
    keys = sizes = None
    if scan.groups is not None:
        keys = scan.groups.keys()
        sizes = np.sum([group_sizes(run, len(keys)) for run in targets[0]], axis=0)
    infos = [
        RunsInfo(runs.entries, [run.scores[::stride].copy() for run in runs]) for runs in targets
    ]
    return SortedPartition(targets, PartitionInfo(all_stats, infos, keys, sizes))


def _fold_if_tied(runs: Runs, stride: int) -> Runs:
    """Fold runs that have a frequent score, unless their rows must be told apart.

    All entries of one score go to one shard, so they are better sent as a count.
    """
    rows_are_distinct = "group" in runs.positives.columns or has_ids(runs.positives)
    if rows_are_distinct or not any(_has_long_tie(run, 4 * stride) for run in runs):
        return runs
    return Runs(*(run.folded() for run in runs))


def _has_long_tie(run: Run, length: int) -> bool:
    """Whether some score has more than about `length` entries."""
    samples = run.scores[:: max(length, len(run) // 64)]
    return bool((samples[1:] == samples[:-1]).any())


def info_of(partition: SortedPartition | ShuffledPartition) -> PartitionInfo:
    return partition.info


def score_cut(
    partition: SortedPartition,
    target: int,
    entries: int,
    codes: Array | None,
    fragment_starts: Array | None,
    high: float | None,
    low: float | None,
) -> Runs:
    """Return the entries below `high` and at or above `low`, with the log's group codes and ids.

    `entries` is how many the target had when first read. Dask reads again if a worker dies.
    """
    if not partition.targets or partition.targets[target].entries != entries:
        raise InputError(_INPUT_CHANGED)
    cuts = []
    for run in partition.targets[target]:
        start = 0 if high is None else run.flagged(high)
        end = len(run) if low is None else run.flagged(low)
        cut = run[start:end]
        if codes is not None:
            cut = Run(cut.scores, {**cut.columns, "group": codes[cut.columns["group"]]})
        if fragment_starts is not None and "row" in cut.columns:
            cut = Run(
                cut.scores, {**cut.columns, "row": row_ids(cut.columns["row"], fragment_starts)}
            )
        cuts.append(cut)
    return Runs(*cuts)


def merge_shard(*cuts: Runs) -> Runs:
    """Return the shard of one range of scores, given its cut of each partition."""
    return merge(cuts, alloc.empty, _WORKER).load()


def span_lengths(shard: Runs) -> list[list[int]]:
    """Return the entries of each class in each of a shard's spans."""
    spans = span_store.cut(shard, span_store.SPAN_ROWS) if shard.entries else []
    return [list(map(len, runs)) for runs in spans]


def slice_lengths(shard: Runs) -> list[list[int]]:
    """Return the entries of each class in each of a shard's slices; see `RowStore`."""
    return [list(map(len, runs)) for runs in row_store.slices(shard)]


def visit(shard: Runs, task: Callable[[Runs, Any], T], jobs: list[tuple[Any, Any]]) -> list[T]:
    """Run a task on parts of a shard, each given as a slice of each class."""
    results = []
    for slices, argument in jobs:
        runs = Runs(*(run[part] for run, part in zip(shard, slices, strict=True)))
        results.append(task(runs, argument))
    return results


def on_span(task: Callable[[Runs, Any], T], runs: Runs, argument: Any) -> T:
    """Run a task on a slice of a shard, as the span that a local store would give it."""
    return task(span_store.fold_long_tie(runs), argument)


def split_records(
    shard: Runs, emit: row_store.Emit, jobs: list[tuple[Any, Any]], count: int
) -> list[Array]:
    """Return the records of a shard's slices, in so many partitions by id."""
    split = visit(shard, lambda runs, argument: _split_by_id(emit(runs, argument), count), jobs)
    return list(map(np.concatenate, zip(*split, strict=True)))


def _split_by_id(records: Array, count: int) -> list[Array]:
    laid_out, edges = scattered(records, count, level=0)
    return [laid_out[start:end] for start, end in pairwise(edges.tolist())]


def gather_records(*cuts: Array) -> LocalBuckets:
    """Return the buckets of one partition, given its records from each shard in turn."""
    step = span_store.SPAN_ROWS
    chunks = [
        partial(np.asarray, cut[start : start + step])
        for cut in cuts
        for start in range(0, len(cut), step)
    ]
    # Level 0 chose the partition, so the buckets within it go by the next bits of the id.
    return LocalBuckets(chunks, sum(map(len, cuts)), cuts[0].shape[1], _WORKER.workspace, level=1)


def visit_buckets(buckets: LocalBuckets, task: Callable[[Bucket], T]) -> list[T]:
    return list(buckets.map(task))


def by_batch(shard: Runs, edges: Array) -> list[Runs]:
    """Split a shard by batches of group codes, keeping the order."""
    sides = []
    for run in shard.load():
        buckets = (np.searchsorted(edges, run.columns["group"], "right") - 1).astype(np.int32)
        split, sizes = partition(run, buckets, np.arange(len(edges) - 1), threads=1)
        sides.append([split[start:end] for start, end in pairwise(edges_of(sizes).tolist())])
    return [Runs(*batch) for batch in zip(*sides, strict=True)]


def group_batch(groups: int, *cuts: Runs) -> LocalGroups:
    """Return the groups in one batch, given its cut of each shard from the highest scores down."""
    runs = Runs(*(joined(list(side)) for side in zip(*cuts, strict=True)))
    batch, _ = split_into_groups(runs.load(), np.arange(groups), _WORKER, _WORKER.workspace)
    return batch
