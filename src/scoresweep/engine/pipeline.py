"""The one way from a scan to sweeps: each target's rows go through a collector.

With `per`, they are first shuffled by their key and folded into cards.

Here it runs on threads, and through spill files when memory is short. `engine.dask` runs the same
steps on workers.
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.provenance import Provenance
from scoresweep.engine import alloc, span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget, Workspace
from scoresweep.engine.group_sweeps import GroupSweeps, LocalGroups
from scoresweep.engine.partition import regroup
from scoresweep.engine.reading import read
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.sorting.collector import TargetCollector
from scoresweep.engine.sorting.rows import Rows, aggregated, coalesced, from_batch, unpooled
from scoresweep.engine.spill import SortFiles
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.threads import parallel_map
from scoresweep.engine.units.buckets import LocalBuckets
from scoresweep.engine.units.cards import Cards
from scoresweep.engine.units.ids import first_rows, row_ids
from scoresweep.io.arrow.convert import to_arrow, to_numpy
from scoresweep.io.arrow.key_encoder import KeyEncoder
from scoresweep.scan.batch import Batch
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats

_MOST_MAPPED_ROWS = 1 << 30
"""More could use up the 65,530 mappings that Linux allows a process."""
_MOST_FILES = 32
"""More targets share their spill files, and so free no disk until all are merged."""


class SortedTarget(NamedTuple):
    """One target's sweep; with `by`, also those of its groups, in the order of their keys."""

    provenance: Provenance
    sweep: Sweep
    keys: pa.Table | None = None
    groups: GroupSweeps | None = None


def sweep_locally(scan: Scanner, budget: Budget) -> list[SortedTarget]:
    """Read, check and sort a scan."""
    collectors, all_stats = collect(scan, range(len(scan.fragments)), budget)
    order = None if scan.groups is None else key_order(scan.groups)
    provenances = scan.finish(all_stats)
    side_by_side = budget.threads if all(each.is_small for each in collectors) else 1
    all_runs = parallel_map(TargetCollector.finish, collectors, side_by_side)
    held = sum(run.__sizeof__() for runs in all_runs for run in runs if run.in_memory)
    workspace = budget.workspace.less(held if order is None else 2 * held)
    targets = []
    for provenance in provenances:
        runs = all_runs.pop(0)
        for run in () if scan.card_key else runs:  # a card has its id already
            _identify_rows(run, first_rows(all_stats), budget.threads)
        sweep = Sweep.of(Runs(*(run.without("group") for run in runs)), workspace)
        keys = groups = None
        if scan.groups is not None and order is not None:
            groups, present = group(runs, order, budget, workspace)
            keys = scan.groups.keys().take(to_arrow(order[present]))
        targets.append(SortedTarget(provenance, sweep, keys, groups))
    return targets


def collect(
    scan: Scanner, fragments: range, budget: Budget
) -> tuple[list[TargetCollector], list[ScanStats]]:
    """Read the fragments of these numbers into one collector for each target."""
    all_stats = [ScanStats() for _ in fragments]
    if scan.card_key:
        half = budget.share(2)
        return collect_cards(scan, Cards(scan).shuffle(fragments, all_stats, half), half), all_stats
    # The caller's own arrays are only viewed, and hold no memory of ours.
    rows = sum(scan.fragments[number].rows or 0 for number in fragments) if scan.portable else 0
    large = rows > alloc.LARGE_ROWS and min(rows, budget.row_bytes // 16) < _MOST_MAPPED_ROWS
    steps = read(scan, fragments, all_stats, partial(_prepared, scan, large), budget.threads)
    return _collected(scan, ((step.place, step.result) for step in steps), budget), all_stats


def collect_cards(scan: Scanner, buckets: LocalBuckets, budget: Budget) -> list[TargetCollector]:
    """Fold shuffled rows into cards, and give those to one collector for each target."""
    prepared = Cards(scan).map(buckets, partial(_prepared, scan, False))
    return _collected(scan, (((number,), each) for number, each in enumerate(prepared)), budget)


def _prepared(scan: Scanner, large: bool, batches: list[Batch]) -> list[list[list[Rows]]]:
    """Return, for each target, what its collector takes."""

    def prepare(target: int) -> list[list[Rows]]:
        split = [from_batch(batch, target, scan.has_unknown) for batch in batches]
        return [packed([each[k] for each in split]) for k in range(1 + scan.has_unknown)]

    def packed(some: list[Rows]) -> list[Rows]:
        prepared = list(map(aggregated, coalesced(some))) or some[:1]
        return unpooled(prepared) if large else prepared

    return list(map(prepare, range(len(scan.score_dtypes))))


def _collected(
    scan: Scanner, steps: Iterable[tuple[tuple[int, ...], list[list[list[Rows]]]]], budget: Budget
) -> list[TargetCollector]:
    share = budget.share(max(1, len(scan.score_dtypes)))
    files = SortFiles(budget.spill_folder) if len(scan.score_dtypes) > _MOST_FILES else None
    collectors = [TargetCollector(share, scan.has_unknown, files) for _ in scan.score_dtypes]
    for place, prepared in steps:
        for collector, batches in zip(collectors, prepared, strict=True):
            collector.add(place, batches)
    return collectors


def group(
    runs: Runs, order: Array, budget: Budget, workspace: Workspace
) -> tuple[LocalGroups, Array]:
    """Return the groups whose codes are in `order`, and which of those have any rows."""
    grouped, sizes = zip(*(regroup(run, order, budget) for run in runs), strict=True)
    present = np.sum(sizes, axis=0) > 0
    return LocalGroups(Runs(*grouped), tuple(each[present] for each in sizes), workspace), present


def key_order(encoder: KeyEncoder) -> Array:
    """Return the codes by rising key. The codes themselves depend on which thread came first."""
    import pyarrow.compute as pc

    keys = encoder.keys()
    keys = keys.rename_columns([f"k{i}" for i in range(keys.num_columns)])
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    return to_numpy(order).astype(np.int64)


def _identify_rows(run: Run, starts: Array, threads: int) -> None:
    """Turn the places of any paired rows into their ids, where they lie."""
    if (column := run.columns.get("row")) is None:
        return
    if run.in_memory:
        column = column.view()
        column.setflags(write=True)

    def rewrite(start: int) -> None:
        part = slice(start, start + span_store.SPAN_ROWS)
        column[part] = row_ids(column[part], starts)

    parallel_map(rewrite, range(0, len(run), span_store.SPAN_ROWS), threads)
