"""Rearrange sorted runs group by group. Order is kept, so each group's scores stay sorted."""

from itertools import pairwise

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget
from scoresweep.engine.runs import Run
from scoresweep.engine.sorting.collector import sorting_bytes
from scoresweep.engine.sorting.sort import TASK_ROWS, scatter
from scoresweep.engine.spill import ColumnFile
from scoresweep.engine.threads import parallel_map
from scoresweep.kernels import sorting
from scoresweep.kernels.jit import U, frozen


def batch_edges(sizes: Array, most: int) -> list[int]:
    """Return the edges of batches of neighbours that hold at most `most` in all, or are alone."""
    starts = np.concatenate([[0], np.cumsum(sizes)])
    edges = [0]
    while (first := edges[-1]) < len(sizes):
        edges.append(
            max(first + 1, int(np.searchsorted(starts, starts[first] + most, "right")) - 1)
        )
    return edges


def group_sizes(run: Run, groups: int) -> Array:
    """Return the entries that each group code has."""
    sizes = np.zeros(groups, U)
    for start in range(0, len(run), TASK_ROWS):
        sorting.count(frozen(np.asarray(run.columns["group"][start : start + TASK_ROWS])), sizes)
    return sizes.astype(np.int64)


def partition(run: Run, buckets: Array, order: Array, threads: int) -> tuple[Run, Array]:
    """Return a loaded run with its buckets laid out in `order`, and their sizes in that order."""
    tasks = min(threads, 1 + len(run) // TASK_ROWS)
    parts = [slice(len(run) * i // tasks, len(run) * (i + 1) // tasks) for i in range(tasks)]
    buckets, counts = frozen(buckets), np.zeros((tasks, len(order)), U)
    parallel_map(lambda i: sorting.count(buckets[parts[i]], counts[i]), range(tasks), threads)
    sizes = counts.sum(axis=0)[order]
    cursors = np.cumsum(counts, axis=0) - counts
    cursors[:, order] += np.cumsum(sizes) - sizes
    out = run.empty_like(len(run), alloc.empty)
    parallel_map(
        lambda i: scatter(run[parts[i]], buckets[parts[i]], cursors[i], out), range(tasks), threads
    )
    return out, sizes.astype(np.int64)


def regroup(run: Run, order: Array, budget: Budget) -> tuple[Run, Array]:
    """Return a run with its group codes laid out in `order`, and their sizes in that order."""
    if run.in_memory:
        return partition(run.without("group"), run.columns["group"], order, budget.threads)

    # First into batches of groups that fit in memory, and then within each batch.
    rows = max(1, budget.row_bytes // sorting_bytes(1, run.entry_bytes + 2))
    sizes = group_sizes(run, len(order))[order]
    edges = batch_edges(sizes, rows)
    batch_of = np.empty(len(order), np.int32)
    batch_of[order] = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    starts = np.concatenate([[0], np.cumsum(sizes)])[edges]
    out, cursors = (
        run.empty_like(len(run), ColumnFile(budget.spill_folder).column),
        starts[:-1].copy(),
    )
    for start in range(0, len(run), rows):
        part = run[start : start + rows].load()
        buckets = batch_of[part.columns["group"]]
        part, counts = partition(part, buckets, np.arange(len(cursors)), budget.threads)
        for batch, (a, b) in enumerate(pairwise([0, *np.cumsum(counts).tolist()])):
            out.write(int(cursors[batch]), part[a:b])
        cursors += counts
        del part, buckets
        alloc.release()
    for batch in np.flatnonzero(np.diff(edges) > 1).tolist():
        start, end = starts[batch : batch + 2].tolist()
        out.without("group").write(start, regroup(out[start:end].load(), order, budget)[0])
        alloc.release()
    return out.without("group"), sizes
