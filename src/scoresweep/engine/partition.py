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
from scoresweep.kernels.jit import U


def edges_of(sizes: Array) -> Array:
    """Return where each of some neighbouring parts starts, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)])


def batch_edges(sizes: Array, most: int) -> list[int]:
    """Gather neighbouring parts into batches of at most `most` in size, and return their edges.

    A part that is larger than that is a batch by itself.
    """
    starts = edges_of(sizes)
    edges = [0]
    while (first := edges[-1]) < len(sizes):
        stop = int(np.searchsorted(starts, starts[first] + most, "right")) - 1
        edges.append(max(first + 1, stop))
    return edges


def group_sizes(run: Run, groups: int) -> Array:
    """Return how many entries have each group code."""
    sizes = np.zeros(groups, U)
    for start in range(0, len(run), TASK_ROWS):
        codes = np.asarray(run.columns["group"][start : start + TASK_ROWS])
        sorting.count(codes, sizes)
    return sizes.astype(np.int64)


def partition(run: Run, buckets: Array, order: Array, threads: int) -> tuple[Run, Array]:
    """Return a loaded run with its buckets laid out in `order`, and their sizes in that order.

    `buckets` has the bucket of each entry.
    """
    tasks = min(threads, 1 + len(run) // TASK_ROWS)
    parts = [slice(len(run) * i // tasks, len(run) * (i + 1) // tasks) for i in range(tasks)]
    counts = np.zeros((tasks, len(order)), U)

    def count_part(task: int) -> None:
        sorting.count(buckets[parts[task]], counts[task])

    parallel_map(count_part, range(tasks), threads)
    sizes = counts.sum(axis=0)[order]
    # Within each bucket, a task writes after the tasks before it.
    cursors = np.cumsum(counts, axis=0) - counts
    cursors[:, order] += np.cumsum(sizes) - sizes
    out = run.empty_like(len(run), alloc.empty)

    def scatter_part(task: int) -> None:
        scatter(run[parts[task]], buckets[parts[task]], cursors[task], out)

    parallel_map(scatter_part, range(tasks), threads)
    return out, sizes.astype(np.int64)


def regroup(run: Run, order: Array, budget: Budget) -> tuple[Run, Array]:
    """Return a run with its group codes laid out in `order`, and their sizes in that order."""
    if run.in_memory:
        return partition(run.without("group"), run.columns["group"], order, budget.threads)
    return _regroup_spilled(run, order, budget)


def _regroup_spilled(run: Run, order: Array, budget: Budget) -> tuple[Run, Array]:
    """Split a run into batches of groups that fit in memory, and then regroup each batch."""
    most_rows = max(1, budget.row_bytes // sorting_bytes(1, run.entry_bytes + 2))
    sizes = group_sizes(run, len(order))[order]
    group_edges = batch_edges(sizes, most_rows)
    groups_in_batch = np.diff(group_edges)
    batches = np.arange(len(groups_in_batch))
    batch_of_code = np.empty(len(order), np.int32)
    batch_of_code[order] = np.repeat(batches, groups_in_batch)
    entry_edges = edges_of(sizes)[group_edges]

    out = run.empty_like(len(run), ColumnFile(budget.spill_folder).column)
    cursors = entry_edges[:-1].copy()
    for offset in range(0, len(run), most_rows):
        part = run[offset : offset + most_rows].load()
        buckets = batch_of_code[part.columns["group"]]
        part, counts = partition(part, buckets, batches, budget.threads)
        for batch, (start, end) in enumerate(pairwise(edges_of(counts).tolist())):
            out.write(int(cursors[batch]), part[start:end])
        cursors += counts
        del part, buckets
        alloc.release()

    without_codes = out.without("group")
    for batch in np.flatnonzero(groups_in_batch > 1).tolist():
        start, end = entry_edges[batch : batch + 2].tolist()
        regrouped, _ = regroup(out[start:end].load(), order, budget)
        without_codes.write(start, regrouped)
        del regrouped
        alloc.release()
    return without_codes, sizes
