"""Collect rows into sorted runs within a memory budget.

Rows wait in memory and are sorted together, so the sample that places the ranges has seen them
all. Whenever they fill the budget they are sorted into a spill file, and those runs are merged.

Merge sorted runs, a slice of scores at a time.

A collector that can give its sorted rows at any time, and then take more.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from scoresweep.core import progress
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget
from scoresweep.engine.runs import Allocator, Run, Runs, copied, joined
from scoresweep.engine.sorting.rows import Rows, aggregated, coalesced, unify_layouts
from scoresweep.engine.sorting.sort import TASK_ROWS, sort
from scoresweep.engine.span_store import cut, single_score
from scoresweep.engine.spill import SortFiles
from scoresweep.engine.threads import parallel_map, stream

SLICE_BYTES = 4 << 20
"""The least that one task merges. Sorting that again beats a heap of its runs several times."""
_RUNS_PER_SLICE = 8
_MOST_SLICE_BYTES = 128 << 20


def merge(parts: Sequence[Runs], allocate: Allocator, budget: Budget) -> Runs:
    """Return all entries of `parts` in order, in columns from `allocate`."""
    return Runs(*(_merge(runs, allocate, budget) for runs in zip(*parts, strict=True)))


def _merge(runs: Sequence[Run], allocate: Allocator, budget: Budget) -> Run:
    widest = max(runs, key=lambda run: "rows" in run.columns)
    out = widest.empty_like(sum(map(len, runs)), allocate)

    def task(job: tuple[int, list[Run]]) -> int:
        start, slices = job
        loaded = [run.load() for run in slices]
        entries = joined([run.measured() for run in loaded] if "rows" in out.columns else loaded)
        del loaded
        if len(slices) > 1:
            with progress.silenced():
                entries = sort([Rows.of_run(entries, False)], 1).negatives
        out.write(start, entries)
        return start + len(entries)

    # Each slice is sought in every run, so slices grow with the runs as far as memory allows.
    most = min(budget.row_bytes // (8 * budget.threads), _MOST_SLICE_BYTES)
    size = max(SLICE_BYTES, min(SLICE_BYTES * len(runs) // _RUNS_PER_SLICE, most))
    for done in stream(task, _jobs(runs, size // out.entry_bytes), budget.threads):
        progress.report("merging", done, len(out))
    return out


def _jobs(runs: Sequence[Run], rows: int) -> Iterator[tuple[int, list[Run]]]:
    """Yield where each task writes, and what it reads. Entries of one score need no order."""
    start = 0
    for slices in cut(runs, rows):
        tasks = [[run for run in slices if len(run)]]
        if sum(map(len, slices)) > rows and single_score(slices):
            tasks = [[run[i : i + rows]] for run in slices for i in range(0, len(run), rows)]
        for task in filter(None, tasks):
            yield start, task
            start += sum(map(len, task))


_WRITE_ROWS = 1 << 20


def sorting_bytes(entries: int, entry_bytes: int) -> int:
    """Return the most that sorting holds: the entries twice, and the bucket and label of each."""
    return entries * (2 * entry_bytes + 3)


class Collector:
    """Takes batches in any order, each with a number that says where it belongs."""

    def __init__(self, budget: Budget, files: SortFiles | None = None) -> None:
        self._budget, self._files = budget, files or SortFiles(budget.spill_folder)
        self._waiting: list[tuple[tuple[int, ...], Rows]] = []
        self._entries = self._entry_bytes = 0
        self._spilled: list[Runs] = []
        self._buffers: list[Array] = []
        self._empty: Run | None = None

    def add(self, place: tuple[int, ...], batches: list[Rows]) -> None:
        """Take the batches out of the list, so that sorting can free them.

        An empty one only says which columns there would have been.
        """
        while batches:
            batch = batches.pop(0)
            if not len(batch.scores):
                self._empty = batch.entries.empty_like(0, np.empty).load()
                continue
            width = max(self._entry_bytes, batch.entries.entry_bytes)
            needed = sorting_bytes(self._entries + len(batch.scores), width)
            if self._waiting and needed > self._budget.row_bytes:
                self._spill()
            self._waiting.append((place, batch))
            self._entries += len(batch.scores)
            self._entry_bytes = width

    @property
    def is_small(self) -> bool:
        """Whether its rows are in memory, and too few to keep several threads busy."""
        return not self._spilled and self._entries <= TASK_ROWS

    def finish(self) -> Runs:
        """Return all rows sorted, in memory if they fitted and else in a spill file."""
        if not self._waiting and not self._spilled and self._empty is not None:
            return Runs(self._empty, self._empty)
        if not self._spilled:
            return self._sorted(alloc.empty)
        self._spill()
        parts, file, self._spilled = self._spilled, self._files.merged, []
        self._buffers, self._files = [], SortFiles(self._budget.spill_folder)  # frees the parts'
        alloc.release()
        merged = merge(parts, file.column, self._budget)
        alloc.release()
        return merged

    def _sorted(self, allocate: Allocator) -> Runs:
        # In the order of the input, so that weights add up the same way on any number of threads.
        batches = [batch for _, batch in sorted(self._waiting, key=lambda item: item[0])]
        self._waiting, self._entries = [], 0
        unify_layouts(batches)
        return sort(batches, self._budget.threads, allocate)

    def _spill(self) -> None:
        def recycled(length: int, dtype: Any) -> Array:
            # Each spill is sorted into the pages of the one before, since fresh ones are slow.
            size = length * dtype.itemsize
            buffer = spare.pop(0) if spare else None
            if buffer is None or not size <= len(buffer) <= size + size // 2:
                buffer = alloc.mapped(size + size // 8, np.uint8)
            self._buffers.append(buffer)
            return np.frombuffer(buffer.data, dtype, length)

        spare, self._buffers = self._buffers, []
        file = self._files.parts
        with progress.silenced():
            runs = self._sorted(recycled)
        copies = Runs(*(run.empty_like(len(run), file.column) for run in runs))
        jobs = [
            (copy, start, run[start : start + _WRITE_ROWS])
            for run, copy in zip(runs, copies, strict=True)
            for start in range(0, len(run), _WRITE_ROWS)
        ]
        parallel_map(lambda job: job[0].write(*job[1:]), jobs, self._budget.threads)
        self._spilled.append(copies)
        del runs, jobs
        alloc.release()


class TargetCollector:
    """Collects one target's labelled rows, and apart from them any unknown ones."""

    def __init__(self, budget: Budget, has_unknown: bool, files: SortFiles | None = None) -> None:
        self._collectors = [
            Collector(budget.share(1 + has_unknown), files) for _ in range(1 + has_unknown)
        ]

    @property
    def is_small(self) -> bool:
        return all(each.is_small for each in self._collectors)

    def add(self, place: tuple[int, ...], parts: list[list[Rows]]) -> None:
        """Take batches of labelled rows, and then any of unknown ones, which are negatives here."""
        for collector, batches in zip(self._collectors, parts, strict=True):
            collector.add(place, batches)

    def finish(self) -> Runs:
        labelled, *unknown = (collector.finish() for collector in self._collectors)
        return Runs(*labelled, *(each.negatives for each in unknown))


_JOINED_ROWS = 1 << 16
_MOST_WAITING = 1 << 10
_SLICE_ROWS = 1 << 18


class OpenCollector:
    """Holds copies of one target's rows. Scores stay float32 until a batch has float64."""

    def __init__(self, budget: Budget, runs: Runs | None = None) -> None:
        self._budget, self._runs, self._places = budget, runs, count()
        self._dtype = np.dtype(np.float32) if runs is None else runs.positives.scores.dtype
        self._collector: TargetCollector | None = None
        self._small: list[list[Rows]] = []
        self._small_rows = 0

    def add(self, parts: list[Rows]) -> None:
        """Copy a batch's labelled rows, and then any unknown ones, as `from_batch` gives them."""
        if parts[0].scores.itemsize > self._dtype.itemsize:
            self.runs()
            self._dtype = parts[0].scores.dtype
        self._small.append([self._own(part) for part in parts])
        self._small_rows += sum(len(part.scores) for part in parts)
        if self._small_rows >= _JOINED_ROWS or len(self._small) >= _MOST_WAITING:
            self._hand_over()

    def runs(self) -> Runs | None:
        """Return all rows so far, sorted; they never change afterwards."""
        self._hand_over()
        if self._collector is not None:
            collector, self._collector = self._collector, None
            self._runs = collector.finish()
        return self._runs

    def _own(self, rows: Rows) -> Rows:
        entries = copied([self._widened(rows.entries)], alloc.empty)
        return Rows(entries.scores, rows.packed, entries.columns)

    def _widened(self, run: Run) -> Run:
        return Run(run.scores.astype(self._dtype, copy=False), run.columns)

    def _hand_over(self) -> None:
        if not self._small:
            return
        sides = list(zip(*self._small, strict=True))
        self._small, self._small_rows = [], 0
        self._collector = self._collector or self._reopened(len(sides))
        joined = [list(map(aggregated, coalesced(side))) or [side[0]] for side in sides]
        self._collector.add((next(self._places),), joined)

    def _reopened(self, sides: int) -> TargetCollector:
        """Return a collector that has the rows which were sorted before."""
        collector, runs, self._runs = TargetCollector(self._budget, sides > 1), self._runs, None
        for number, run in enumerate(runs or ()):
            for start in range(0, len(run), _SLICE_ROWS):
                entries = self._widened(run[start : start + _SLICE_ROWS].load())
                parts: list[list[Rows]] = [[] for _ in range(sides)]
                parts[number // 2].append(Rows.of_run(entries, positive=number == 0))
                collector.add((next(self._places),), parts)
        return collector
