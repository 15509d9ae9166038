"""The one way from a scan to sweeps: each target's rows go through a collector.

With `per`, they are first shuffled by their key, and those of each key are folded into one.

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
from scoresweep.engine.sorting.rows import Place, Rows, compacted, from_batch, unpooled
from scoresweep.engine.spill import SortFiles
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.threads import parallel_map
from scoresweep.engine.units.buckets import LocalBuckets
from scoresweep.engine.units.cards import Cards
from scoresweep.engine.units.ids import first_rows, row_ids
from scoresweep.io.arrow.convert import compute, to_arrow, to_numpy
from scoresweep.io.arrow.key_encoder import KeyEncoder
from scoresweep.scan.batch import Batch
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats

_MOST_MAPPED_ROWS = 1 << 30
"""More rows could use up the 65,530 memory mappings that Linux allows a process."""
_MOST_TARGETS_WITH_OWN_FILES = 32
"""More targets share their spill files, and so free no disk until all are merged."""

_TargetRows = list[list[Rows]]
"""What a target's collector takes: batches of labelled rows, and then any of unknown ones."""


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
    # Small targets are sorted side by side. A large one uses all the threads itself.
    all_small = all(collector.is_small for collector in collectors)
    all_runs = parallel_map(TargetCollector.finish, collectors, budget.threads if all_small else 1)
    held_bytes = sum(run.__sizeof__() for runs in all_runs for run in runs if run.in_memory)
    # Groups take a second copy of the rows.
    workspace = budget.workspace.less(held_bytes if order is None else 2 * held_bytes)
    targets = []
    for provenance in provenances:
        runs = all_runs.pop(0)  # Once it is out of the list, its group codes can be freed.
        if not scan.card_key:  # With `per`, the rows have their ids already.
            for run in runs:
                _identify_rows(run, first_rows(all_stats), budget.threads)
        sweep = Sweep.of(Runs(*(run.without("group") for run in runs)), workspace)
        keys = groups = None
        if scan.groups is not None and order is not None:
            groups, has_rows = split_into_groups(runs, order, budget, workspace)
            keys = scan.groups.keys().take(to_arrow(order[has_rows]))
        targets.append(SortedTarget(provenance, sweep, keys, groups))
    return targets


def collect(
    scan: Scanner, fragments: range, budget: Budget
) -> tuple[list[TargetCollector], list[ScanStats]]:
    """Read the fragments of these numbers into one collector for each target."""
    all_stats = [ScanStats() for _ in fragments]
    if scan.card_key:
        half = budget.share(2)  # The shuffle and the sort hold their rows at the same time.
        buckets = Cards(scan).shuffle(fragments, all_stats, half)
        return collect_cards(scan, buckets, half), all_stats
    prepare = partial(_prepare, scan, unpool=_is_large(scan, fragments, budget))
    steps = read(scan, fragments, all_stats, prepare, budget.threads)
    return _fill_collectors(scan, ((step.place, step.result) for step in steps), budget), all_stats


def collect_cards(scan: Scanner, buckets: LocalBuckets, budget: Budget) -> list[TargetCollector]:
    """Fold the shuffled rows of each key of `per`, and collect the results for each target."""
    by_bucket = Cards(scan).map(buckets, partial(_prepare, scan, unpool=False))
    steps = (((number,), by_target) for number, by_target in enumerate(by_bucket))
    return _fill_collectors(scan, steps, budget)


def _is_large(scan: Scanner, fragments: range, budget: Budget) -> bool:
    """Whether the waiting rows should be in pages of their own, which the sort frees as it goes."""
    if not scan.portable:  # The caller's own arrays are only viewed, and hold no memory of ours.
        return False
    rows = sum(scan.fragments[number].rows or 0 for number in fragments)
    held_at_once = min(rows, budget.row_bytes // 16)
    return rows > alloc.LARGE_ROWS and held_at_once < _MOST_MAPPED_ROWS


def _prepare(scan: Scanner, batches: list[Batch], unpool: bool) -> list[_TargetRows]:
    """Return, for each target, what its collector takes."""

    def of_target(target: int) -> _TargetRows:
        split = [from_batch(batch, target, scan.has_unknown) for batch in batches]
        sides = (0, 1) if scan.has_unknown else (0,)
        packed = [compacted([parts[side] for parts in split]) for side in sides]
        return [unpooled(rows) for rows in packed] if unpool else packed

    return [of_target(target) for target in range(len(scan.score_dtypes))]


def _fill_collectors(
    scan: Scanner, steps: Iterable[tuple[Place, list[_TargetRows]]], budget: Budget
) -> list[TargetCollector]:
    targets = len(scan.score_dtypes)
    share = budget.share(max(1, targets))
    files = SortFiles(budget.spill_folder) if targets > _MOST_TARGETS_WITH_OWN_FILES else None
    collectors = [TargetCollector(share, scan.has_unknown, files) for _ in range(targets)]
    for place, by_target in steps:
        for collector, rows in zip(collectors, by_target, strict=True):
            collector.add(place, rows)
    return collectors


def split_into_groups(
    runs: Runs, order: Array, budget: Budget, workspace: Workspace
) -> tuple[LocalGroups, Array]:
    """Return the groups whose codes are in `order`, and which of those codes have any rows."""
    grouped, sizes = zip(*(regroup(run, order, budget) for run in runs), strict=True)
    has_rows = np.sum(sizes, axis=0) > 0
    kept_sizes = tuple(class_sizes[has_rows] for class_sizes in sizes)
    return LocalGroups(Runs(*grouped), kept_sizes, workspace), has_rows


def key_order(encoder: KeyEncoder) -> Array:
    """Return the codes by rising key. The codes themselves depend on which thread came first."""
    keys = encoder.keys()
    # Arrow could read a user's column name as a path.
    keys = keys.rename_columns([f"key{number}" for number in range(keys.num_columns)])
    order = compute().sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    return to_numpy(order).astype(np.int64)


def _identify_rows(run: Run, fragment_starts: Array, threads: int) -> None:
    """Overwrite the "row" column, if there is one, with the ids of the rows that it numbers."""
    column = run.columns.get("row")
    if column is None:
        return

    def rewrite(start: int) -> None:
        part = slice(start, start + span_store.SPAN_ROWS)
        column[part] = row_ids(column[part], fragment_starts)

    parallel_map(rewrite, range(0, len(run), span_store.SPAN_ROWS), threads)
