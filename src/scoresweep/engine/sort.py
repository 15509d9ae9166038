"""Sort rows that are in memory into one run per class."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from scoresweep import progress
from scoresweep.engine import memory
from scoresweep.engine.memory import Array
from scoresweep.engine.ranges import Ranges, choose_ranges
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.threads import each, stream
from scoresweep.kernels import sorting
from scoresweep.kernels.jit import U, bits, frozen

TASK_ROWS = 1 << 19
"""Rows that a thread takes at a time."""
_RELEASE_ROWS = 1 << 22


class Rows(NamedTuple):
    """Unsorted entries, with the columns that `Run` describes."""

    scores: Array
    packed: Array
    """One bit per entry, set for a positive."""
    columns: Mapping[str, Array]

    @classmethod
    def of(cls, scores: Array, positive: Array, columns: Mapping[str, Array]) -> "Rows":
        return cls(scores, np.packbits(positive), columns)

    @property
    def positive(self) -> Array:
        return np.unpackbits(self.packed, count=len(self.scores))


def sort(batches: list[Rows], threads: int) -> Runs:
    """Sort batches of one layout. The list is emptied, to free each batch once it is dealt."""
    ranges = choose_ranges([batch.scores for batch in batches])
    dtypes = {name: column.dtype for name, column in batches[0].columns.items()}
    rows = sum(len(batch.scores) for batch in batches)
    out = Run(
        memory.empty(rows, batches[0].scores.dtype),
        {name: memory.empty(rows, dtype) for name, dtype in dtypes.items()},
    )
    hands = list(_hands(batches))
    batches.clear()

    # Positives come first; then each range, and within it each hand, has a stretch of its own.
    counts = np.array(each(lambda hand: _count(hand, ranges), hands, threads))
    sizes = counts.sum(axis=0).reshape(-1, 2)[:, ::-1].T
    ends = np.cumsum(sizes).reshape(sizes.shape)
    starts = ends - sizes
    cursors = np.cumsum(counts, axis=0) - counts + starts.T[:, ::-1].ravel()

    def deal(i: int) -> None:
        while hands[i]:
            _deal(hands[i].pop(0), ranges, cursors[i], out)
        if rows > 4 * _RELEASE_ROWS and i % (_RELEASE_ROWS // TASK_ROWS) == 0:
            memory.release()

    each(deal, range(len(hands)), threads)

    for start, end in zip(
        *(edge[:, ranges.single_score].ravel() for edge in (starts, ends)), strict=True
    ):
        if start < end and out.scores[start] == 0:
            out.scores[start:end] = 0.0  # joins minus zero, as sorting would
    unsorted = (sizes > 0) & ~ranges.single_score
    tasks = list(_tasks(starts[unsorted], ends[unsorted]))
    for done, _ in enumerate(stream(lambda task: _sort(out, task), tasks, threads)):
        progress.report("sorting", done + 1, len(tasks))
    positives = int(ends[0, -1])
    return Runs(out[:positives], out[positives:]).load()


def _hands(batches: list[Rows]) -> Iterator[list[Rows]]:
    """Group batches into tasks."""
    hand: list[Rows] = []
    rows = 0
    for batch in batches:
        if rows >= TASK_ROWS:
            yield hand
            hand, rows = [], 0
        hand.append(batch)
        rows += len(batch.scores)
    yield hand


def _count(hand: list[Rows], ranges: Ranges) -> Array:
    cursors = np.zeros(2 * len(ranges.splitters), U)
    for batch in hand:
        _deal(batch, ranges, cursors, Run(np.empty(0, batch.scores.dtype)))
    return cursors


def _deal(batch: Rows, ranges: Ranges, cursors: Array, out: Run) -> None:
    cells = np.empty(sorting.BLOCK, np.uint32)
    places = memory.empty(len(batch.scores) if out.columns else sorting.BLOCK, U)
    scores = frozen(bits(batch.scores))
    sorting.deal(scores, batch.positive, *ranges, cursors, cells, places, bits(out.scores))
    for name, column in out.columns.items():
        sorting.put(frozen(bits(batch.columns[name])), places, bits(column))


def _tasks(starts: Array, ends: Array) -> Iterator[Array]:
    """Group adjacent stretches into tasks, each an array of (start, end)."""
    stretches = np.column_stack([starts, ends])
    apart = (starts[1:] != ends[:-1]) | (ends[1:] // U(TASK_ROWS) != ends[:-1] // U(TASK_ROWS))
    cuts = [0, *(np.flatnonzero(apart) + 1), len(stretches)]
    for i in range(len(cuts) - 1 if len(stretches) else 0):
        yield stretches[cuts[i] : cuts[i + 1]]


def _sort(out: Run, stretches: Array) -> None:
    first = stretches[0, 0]
    run = out[first : stretches[-1, 1]]
    longest = int((stretches[:, 1] - stretches[:, 0]).max())
    stack = memory.empty(stretches.size + 2 * longest // sorting.CROWDED + 2, U)
    stack[: stretches.size] = (stretches[::-1] - first).ravel()

    # A lone weight or amount rides along itself. Other columns follow an index.
    columns = list(run.columns.values())
    direct = len(columns) == 1 and columns[0].itemsize == 8
    riders = bits(columns[0]) if direct else np.arange(len(run), dtype=U) if columns else None
    scores = bits(run.scores)
    sorting.sort_stretches(
        scores,
        riders,
        stack,
        U(stretches.size),
        memory.empty(longest, scores.dtype),
        memory.empty(longest if columns else 0, U),
        memory.empty(longest, np.uint32),
        memory.empty(2 * min(longest, sorting.CACHED_ROWS), np.uint32),
    )
    if riders is not None and not direct:
        for column in columns:
            column[:] = column.take(riders.view(np.int64))
