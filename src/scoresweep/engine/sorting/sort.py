"""Sort rows that are in memory into one run per class.

The rows are scattered by class and range of scores into segments that fit the cache, and each
segment is then sorted by itself. NumPy's sort is several times slower on some CPUs, and cannot
carry a weight along.
"""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from scoresweep.core import progress
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Allocator, Run, Runs
from scoresweep.engine.sorting.ranges import choose_ranges
from scoresweep.engine.sorting.rows import Rows
from scoresweep.engine.threads import parallel_map, stream
from scoresweep.kernels import sorting, streaming
from scoresweep.kernels.jit import U, bits

TASK_ROWS = 1 << 19
"""Rows that a thread takes at a time."""
STREAMED_ROWS = 1 << 20
"""An output this long would not stay in the cache, and so is written past it."""

_MOST_STREAMED_BUCKETS = 1 << 12


def sort(batches: list[Rows], threads: int, allocate: Allocator = alloc.empty) -> Runs:
    """Sort batches of one layout. The list is emptied, to free each batch once it is scattered."""
    ranges = choose_ranges([batch.scores for batch in batches])
    rows = sum(len(batch.scores) for batch in batches)
    out = batches[0].entries.empty_like(rows, allocate)
    tasks = list(_batch_tasks(batches))
    batches.clear()
    # A large log finds its buckets twice, rather than hold two more bytes a row.
    keeps_buckets = rows <= alloc.LARGE_ROWS

    def locate(task: list[Rows]) -> tuple[list[Array], Array]:
        located = [ranges.locate(batch.scores, batch.positive) for batch in task]
        buckets, counts = zip(*located, strict=True)
        return list(buckets) if keeps_buckets else [], reduce(np.add, counts)

    kept_buckets, task_counts = zip(*parallel_map(locate, tasks, threads), strict=True)
    starts, ends, cursors = _lay_out(np.array(task_counts))

    def scatter_task(task: int) -> None:
        while tasks[task]:
            batch = tasks[task].pop(0)
            if keeps_buckets:
                buckets = kept_buckets[task].pop(0)
            else:
                buckets, _ = ranges.locate(batch.scores, batch.positive)
            cursors[task] = scatter(batch.entries, buckets, cursors[task], out)

    parallel_map(scatter_task, range(len(tasks)), threads)

    # A range of one score needs no sorting, but its -0.0 must still become 0.0.
    single = ranges.single_score
    for start, end in zip(starts[:, single].ravel(), ends[:, single].ravel(), strict=True):
        if start < end and out.scores[start] == 0:
            out.scores[start:end] = 0.0
    unsorted = (starts < ends) & ~single
    sorts = list(_segment_tasks(starts[unsorted], ends[unsorted], threads))
    for done, _ in enumerate(stream(partial(_sort_segments, out), sorts, threads), 1):
        progress.report("sorting", done, len(sorts))
    positives = int(ends[0, -1])
    return Runs(out[:positives], out[positives:])


def _batch_tasks(batches: list[Rows]) -> Iterator[list[Rows]]:
    """Group batches into tasks of about TASK_ROWS."""
    task: list[Rows] = []
    rows = 0
    for batch in batches:
        if rows >= TASK_ROWS:
            yield task
            task = []
            rows = 0
        task.append(batch)
        rows += len(batch.scores)
    yield task


def _lay_out(counts: Array) -> tuple[Array, Array, Array]:
    """Place the buckets in the output, given each task's rows in each bucket.

    Return where the segments start and end, with a row for the positives' ranges and then one for
    the negatives'; and where each task starts to write each bucket, which is after earlier tasks.
    """
    # Buckets alternate between the negatives and the positives of a range.
    counts_so_far = counts.cumsum(axis=0)
    sizes = np.array([counts_so_far[-1, 1::2], counts_so_far[-1, 0::2]])
    ends = sizes.cumsum().reshape(sizes.shape)
    starts = ends - sizes
    cursors = counts_so_far - counts
    cursors[:, 1::2] += starts[0]
    cursors[:, 0::2] += starts[1]
    return starts, ends, cursors


def scatter(entries: Run, buckets: Array, cursors: Array, out: Run) -> Array:
    """Write entries, in their order, at the cursors of their buckets; return the cursors after."""
    is_streamed = len(out) >= STREAMED_ROWS and len(cursors) <= _MOST_STREAMED_BUCKETS
    lines = alloc.empty(len(cursors) * streaming.LINE_BYTES if is_streamed else 0, np.uint8)
    columns = [(entries.columns[name], column) for name, column in out.columns.items()]
    for values, column in [(entries.scores, out.scores), *columns]:
        source, target = bits(values), bits(column)
        advanced = cursors.copy()
        if is_streamed:
            scratch = np.empty(len(cursors), np.uint32)
            streaming.scatter(source, buckets, advanced, target, lines.view(target.dtype), scratch)
        else:
            sorting.scatter(source, buckets, advanced, target, np.empty(sorting.BLOCK, U))
    return advanced


def _segment_tasks(starts: Array, ends: Array, threads: int) -> Iterator[Array]:
    """Group segments into tasks, each an array of (start, end).

    The first tasks are long, to spend little time in Python. The last are short, so that the
    threads end together.
    """
    segments = np.column_stack([starts, ends])
    first = 0
    while first < len(segments):
        start = int(starts[first])
        remaining_rows = int(ends[-1]) - start
        rows = min(max(TASK_ROWS // 4, remaining_rows // (2 * threads)), 4 * TASK_ROWS)
        stop = max(first + 1, int(ends.searchsorted(U(start + rows), "right")))
        yield segments[first:stop]
        first = stop


def _sort_segments(out: Run, segments: Array) -> None:
    """Sort each (start, end) of a run in place."""
    first = segments[0, 0]
    run = out[first : segments[-1, 1]]
    segments = segments - first
    longest = int((segments[:, 1] - segments[:, 0]).max())
    stack = alloc.empty(segments.size + 2 * longest // sorting.CROWDED + 2, U)
    stack[: segments.size] = segments[::-1].ravel()

    # One column moves along with the scores. With several, an index does, and they follow it.
    columns = list(run.columns.values())
    order = np.arange(len(run), dtype=np.uint32) if len(columns) > 1 else None
    payload = bits(columns[0]) if len(columns) == 1 else order
    scores = bits(run.scores)
    sorting.sort_segments(
        scores,
        payload,
        stack,
        U(segments.size),
        alloc.empty(longest, scores.dtype),
        None if payload is None else alloc.empty(longest, payload.dtype),
        alloc.empty(longest, np.uint32),
        alloc.empty(min(longest, sorting.CACHED_ROWS) + sorting.LANES, np.uint32),
    )
    if order is not None:
        for column in columns:
            words = bits(column)
            sorting.permute(words, order, segments, alloc.empty(longest, words.dtype))
