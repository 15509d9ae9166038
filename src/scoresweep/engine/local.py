"""Sweep a scan in this process: on threads, and through spill files when memory is short."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.engine import memory
from scoresweep.engine.budget import Budget, size_text
from scoresweep.engine.collect import Collector, sorting_bytes
from scoresweep.engine.group_sweeps import GroupSweeps, LocalGroups
from scoresweep.engine.grouping import regroup
from scoresweep.engine.memory import Array
from scoresweep.engine.reading import read
from scoresweep.engine.rows import Rows, coalesced, counted, from_batch, returnable
from scoresweep.engine.runs import Runs
from scoresweep.engine.sort import sort
from scoresweep.engine.sweep import Sweep
from scoresweep.errors import InputError
from scoresweep.sources.account import Account
from scoresweep.sources.batch import Batch
from scoresweep.sources.buffers import to_arrow, to_numpy
from scoresweep.sources.codebook import Codebook
from scoresweep.sources.ledger import Ledger
from scoresweep.sources.origin import Piece
from scoresweep.sources.scan import Scan

_MOST_MAPPED_ROWS = 1 << 30
"""More could use up the 65,530 mappings that Linux allows a process."""
_RESAMPLING_BYTES = 32
"""What a paired test or a bootstrap of clusters needs for each row of each model."""


class Swept(NamedTuple):
    """One sweep per model; with `by`, the groups of the one model, in the order of their keys."""

    account: Account
    sweeps: list[Sweep]
    keys: pa.Table | None = None
    groups: GroupSweeps | None = None


def collect(scan: Scan, pieces: Sequence[Piece], budget: Budget) -> tuple[Collector, list[Ledger]]:
    """Read pieces of a scan of one model."""

    def prepare(batches: list[Batch]) -> list[Rows]:
        prepared = list(map(counted, coalesced(map(from_batch, batches))))
        return returnable(prepared) if large else prepared

    # The caller's own arrays are only viewed, and hold no memory of ours.
    rows = sum(piece.rows or 0 for piece in pieces) if scan.portable else 0
    large = rows > memory.LARGE_ROWS and min(rows, budget.row_bytes // 16) < _MOST_MAPPED_ROWS
    collector, ledgers = Collector(budget), [Ledger() for _ in pieces]
    for step in read(scan, pieces, ledgers, prepare, budget.threads):
        collector.add(step.place, step.result)
    return collector, ledgers


def sweep_locally(scan: Scan, budget: Budget) -> Swept:
    """Read, judge and sort a scan."""
    if len(scan.score_dtypes) > 1 or scan.clusters is not None:
        account, models = _sort_whole(scan, budget)
    else:
        collector, ledgers = collect(scan, scan.pieces, budget)
        account = scan.finish(ledgers)
        models = [collector.finish()]
    sweeps = [
        Sweep.of(Runs(*(r.without("group") for r in runs)), budget.threads) for runs in models
    ]
    if scan.groups is None:
        return Swept(account, sweeps)
    order = key_order(scan.groups)
    groups, present = group(models[0], order, budget)
    return Swept(account, sweeps, scan.groups.keys().take(to_arrow(order[present])), groups)


def group(runs: Runs, order: Array, budget: Budget) -> tuple[LocalGroups, Array]:
    """Return the groups whose codes are in `order`, and which of those have any rows."""
    (positives, p), (negatives, n) = (regroup(run, order, budget) for run in runs)
    present = p + n > 0
    grouped = Runs(positives, negatives)
    return LocalGroups(grouped, (p[present], n[present]), budget.threads), present


def key_order(codebook: Codebook) -> Array:
    """Return the codes by rising key. The codes themselves depend on which thread came first."""
    import pyarrow.compute as pc

    keys = codebook.keys()
    keys = keys.rename_columns([f"k{i}" for i in range(keys.num_columns)])
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    return to_numpy(order).astype(np.int64)


def _sort_whole(scan: Scan, budget: Budget) -> tuple[Account, list[Runs]]:
    """Sort each model with the rows' numbers and clusters, which resampling needs in memory."""
    models = range(len(scan.score_dtypes))
    check = _memory_check(scan, budget)
    if scan.rows is not None and not scan.filtered:
        check(scan.rows)

    def prepare(batches: list[Batch]) -> list[list[Rows]]:
        return [list(coalesced(from_batch(batch, model) for batch in batches)) for model in models]

    steps, rows, ledgers = {}, 0, [Ledger() for _ in scan.pieces]
    for step in read(scan, scan.pieces, ledgers, prepare, budget.threads):
        steps[step.place] = step.result
        check(rows := rows + step.rows)
    account = scan.finish(ledgers)
    ranks = None if scan.clusters is None else np.argsort(key_order(scan.clusters)).astype(np.int32)

    def runs(model: int) -> Runs:
        batches, start = [], 0
        for place in sorted(steps):
            for batch in steps[place].pop(0):
                columns = dict(batch.columns)
                if len(models) > 1:
                    columns["row"] = np.arange(start, start := start + len(batch.scores))
                if ranks is not None:
                    columns["cluster"] = ranks[columns["cluster"]]
                batches.append(batch._replace(columns=columns))
        return sort(batches, budget.threads)

    return account, list(map(runs, models))


def _memory_check(scan: Scan, budget: Budget) -> Callable[[int], None]:
    models = len(scan.score_dtypes)
    codes = (scan.groups is not None) + (scan.clusters is not None)
    width = 8 * (1 + scan.weighted + scan.has_amount + (models > 1)) + 4 * codes
    row_bytes = sorting_bytes(1, width) + models * (width + _RESAMPLING_BYTES)
    work = "A paired comparison" if models > 1 else "Resampling clusters"

    def check(rows: int) -> None:
        if rows * row_bytes > budget.row_bytes:
            # With a filter or a stream, the number of rows is known only once they are read.
            some = (
                "" if scan.rows and not scan.filtered else "up to " if scan.rows else "its first "
            )
            rows = scan.rows or rows
            raise InputError(
                f"{work} cannot spill to disk, and for {some}{rows:,} rows it needs a memory limit "
                f"of {size_text(budget.limit_for(rows * row_bytes))}, not "
                f"{size_text(budget.limit)}. Raise memory_limit (--memory-limit), or select fewer "
                "rows."
            )

    return check
