"""Sort rows that are in memory into one run per class.

Choose the score ranges that rows are split into, from a sample of all of them.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from scoresweep.core import progress
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Allocator, Run, Runs
from scoresweep.engine.sorting.rows import Rows
from scoresweep.engine.threads import parallel_map, stream
from scoresweep.kernels import sorting, streaming
from scoresweep.kernels.jit import U, bits, frozen

RANGE_ROWS = 24_000
"""Rows in a range that is sorted inside the L2 cache."""
MOST_RANGES = 768
"""Past this, writing to all ranges at once misses the cache, so ranges are split twice."""
LARGE_RANGE_ROWS = 1 << 21
"""Rows in a range that is split twice. Few ranges touch few pages ahead of the rows they hold."""

_SAMPLES_PER_RANGE = 16
_CELL_BITS = 12
_NO_KEY = 2**64 - 1


class Ranges(NamedTuple):
    """Ranges of scores, highest first. A row's bucket is twice its range, plus 1 for a positive."""

    grid: Array
    table: Array
    splitters: Array
    """The key that each range ends before."""

    def locate(self, scores: Array, positive: Array) -> tuple[Array, Array]:
        """Return each row's bucket, and the rows in each bucket."""
        words, unknown = frozen(bits(scores)), 2 * len(self.splitters)
        buckets, counts = alloc.empty(len(scores), np.uint16), np.zeros(unknown + 2, U)
        cells = np.empty(sorting.BLOCK, np.uint32)
        sorting.locate(words, positive, self.grid, self.table, buckets, counts, cells)
        if counts[unknown] or counts[unknown + 1]:
            padded = np.full(1 << (len(self.splitters) - 1).bit_length(), _NO_KEY, U)
            padded[: len(self.splitters)] = self.splitters
            scratch = np.empty((3, sorting.BLOCK), U)
            sorting.search(words, padded, U(unknown), buckets, counts, scratch)
        return frozen(buckets), counts[:unknown]

    @property
    def single_score(self) -> Array:
        """Whether each range has room for only one score."""
        single: Array = np.diff(self.splitters, prepend=U(0)) == 1
        return single


def choose_ranges(batches: Sequence[Array]) -> Ranges:
    """Return ranges of about equal size. A very frequent score gets a range to itself."""
    rows = sum(map(len, batches))
    count = rows // RANGE_ROWS
    if count > 2 * MOST_RANGES:
        count = max(32, rows // LARGE_RANGE_ROWS)
    count = min(count, MOST_RANGES)
    if count < 3:
        return _one_range()
    sample = _sample_keys(batches, rows, max(count * _SAMPLES_PER_RANGE, min(rows // 64, 4096)))
    quantiles = sample[np.arange(1, count) * len(sample) // count]
    frequent = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    splitters = np.concatenate([quantiles, frequent + U(1)])

    # Splitters move to the start of their cell, so that a look-up decides. Only a cell with too
    # many rows for one range keeps them where they are, and is searched.
    grid, starts = _grid(quantiles)
    cells = np.searchsorted(starts, splitters, "right") - 1
    crowded = np.bincount(cells, minlength=len(starts)) > 3
    splitters = np.sort(np.where(crowded[cells], splitters, starts[cells]))
    splitters = np.append(splitters[np.diff(splitters, prepend=U(0)) > 0], U(_NO_KEY))
    ranges = np.where(crowded, len(splitters), np.searchsorted(splitters, starts, "right"))
    table = (2 * ranges[:, None] + [0, 1]).astype(np.uint16)
    return Ranges(grid, table.ravel(), splitters)


@cache
def _one_range() -> Ranges:
    return Ranges(np.zeros(5, U), np.array([0, 1], np.uint16), np.array([_NO_KEY], U))


def _sample_keys(batches: Sequence[Array], rows: int, size: int) -> Array:
    """Return the sorted keys of one row from each segment of the input, at no fixed period."""
    stride = max(1, rows // size)
    segment = np.arange(rows // stride)
    picks = segment * stride + segment * segment * 40503 % 65521 * stride // 65521
    starts = np.cumsum([0, *map(len, batches)])
    cuts = np.searchsorted(picks, starts)
    sample = np.concatenate(
        [batch[picks[cuts[i] : cuts[i + 1]] - starts[i]] for i, batch in enumerate(batches)]
    )
    keys = np.empty(len(sample), U)
    sorting.to_keys(frozen(bits(sample)), keys)
    keys.sort()
    return keys


def _grid(quantiles: Array) -> tuple[Array, Array]:
    """Cut the keys between the quantiles into cells; return the grid and each cell's first key.

    The widest gap gets no cells. Among logits it is the one around zero, and holds most keys.
    """
    gap = int(np.argmax(np.diff(quantiles)))
    a, b, c, d = (int(quantiles[i]) for i in (0, gap, gap + 1, -1))
    shift = max(0, (b - a + d - c).bit_length() - _CELL_BITS)
    starts = np.concatenate(
        [
            np.zeros(1, U),
            *(
                U(low) + (np.arange(1, ((high - low) >> shift) + 1, dtype=U) << U(shift))
                for low, high in ((a, b), (c, d))
            ),
        ]
    )
    return np.array([a, b, c, d, shift], U), starts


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

    def locate(task: list[Rows]) -> tuple[list[Array], Array]:
        buckets, counts = zip(*(ranges.locate(b.scores, b.positive) for b in task), strict=True)
        # A large log finds its buckets again, rather than hold two more bytes a row.
        return [] if rows > alloc.LARGE_ROWS else list(buckets), np.sum(counts, axis=0)

    buckets, by_task = zip(*parallel_map(locate, tasks, threads), strict=True)
    # Positives come first; then each range, and within it each task, has a segment of its own.
    counts = np.array(by_task)
    sizes = counts.sum(axis=0).reshape(-1, 2)[:, ::-1].T
    ends = np.cumsum(sizes).reshape(sizes.shape)
    starts = ends - sizes
    cursors = np.cumsum(counts, axis=0) - counts + starts.T[:, ::-1].ravel()

    def scatter_task(i: int) -> None:
        while tasks[i]:
            batch = tasks[i].pop(0)
            own = (
                buckets[i].pop(0) if buckets[i] else ranges.locate(batch.scores, batch.positive)[0]
            )
            cursors[i] = scatter(batch.entries, own, cursors[i], out)

    parallel_map(scatter_task, range(len(tasks)), threads)

    single = ranges.single_score
    for start, end in zip(starts[:, single].ravel(), ends[:, single].ravel(), strict=True):
        if start < end and out.scores[start] == 0:
            out.scores[start:end] = 0.0  # joins minus zero, as sorting would
    unsorted = (sizes > 0) & ~single
    sorts = list(_segment_tasks(starts[unsorted], ends[unsorted], threads))
    for done, _ in enumerate(stream(lambda task: _sort(out, task), sorts, threads)):
        progress.report("sorting", done + 1, len(sorts))
    positives = int(ends[0, -1])
    return Runs(out[:positives], out[positives:]).load()


def _batch_tasks(batches: list[Rows]) -> Iterator[list[Rows]]:
    """Group batches into tasks."""
    task: list[Rows] = []
    rows = 0
    for batch in batches:
        if rows >= TASK_ROWS:
            yield task
            task, rows = [], 0
        task.append(batch)
        rows += len(batch.scores)
    yield task


def scatter(entries: Run, buckets: Array, cursors: Array, out: Run) -> Array:
    """Write entries, in their order, at the cursors of their buckets; return the cursors after."""
    streamed = len(out) >= STREAMED_ROWS and len(cursors) <= _MOST_STREAMED_BUCKETS
    lines = alloc.empty(streamed * len(cursors) * streaming.LINE_BYTES, np.uint8)
    pairs = [(entries.columns[name], column) for name, column in out.columns.items()]
    for values, column in [(entries.scores, out.scores), *pairs]:
        after, words = cursors.copy(), bits(column)
        arguments = frozen(bits(values)), buckets, after, words
        if streamed:
            streaming.scatter(*arguments, lines.view(words.dtype), np.empty(len(after), np.uint32))
        else:
            sorting.scatter(*arguments, np.empty(sorting.BLOCK, U))
    return after


def _segment_tasks(starts: Array, ends: Array, threads: int) -> Iterator[Array]:
    """Group segments into tasks, each an array of (start, end).

    The first tasks are long, to spare Python, and the last short, so that threads end together.
    """
    segments, first = np.column_stack([starts, ends]), 0
    while first < len(segments):
        start = int(starts[first])
        rows = min(max(TASK_ROWS // 4, (int(ends[-1]) - start) // (2 * threads)), 4 * TASK_ROWS)
        stop = max(first + 1, int(ends.searchsorted(U(start + rows), "right")))
        yield segments[first:stop]
        first = stop


def _sort(out: Run, segments: Array) -> None:
    first = segments[0, 0]
    run = out[first : segments[-1, 1]]
    segments = segments - first
    longest = int((segments[:, 1] - segments[:, 0]).max())
    stack = alloc.empty(segments.size + 2 * longest // sorting.CROWDED + 2, U)
    stack[: segments.size] = segments[::-1].ravel()

    # A lone column is the payload itself. Several follow an index.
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
