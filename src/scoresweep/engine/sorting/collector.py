"""Collect rows into sorted runs within a memory budget.

Rows wait in memory and are sorted together, so the sample that places the ranges has seen them
all. Whenever they fill the budget they are sorted into a spill file, and those runs are merged.
"""

from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np

from scoresweep.core import progress
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget
from scoresweep.engine.runs import Allocator, Run, Runs, copied
from scoresweep.engine.sorting.merge import merge
from scoresweep.engine.sorting.rows import Place, Rows, compacted, unify_layouts
from scoresweep.engine.sorting.sort import TASK_ROWS, sort
from scoresweep.engine.spill import SortFiles
from scoresweep.engine.threads import parallel_map

_ROWS_PER_WRITE = 1 << 20
_ROWS_PER_RELOAD = 1 << 18
# An `OpenCollector` joins small batches once it has this many rows, or this many batches.
_MOST_PENDING_ROWS = 1 << 16
_MOST_PENDING_BATCHES = 1 << 10


def sorting_bytes(entries: int, entry_bytes: int) -> int:
    """Return the most that sorting holds: the entries twice, and the bucket and label of each."""
    return entries * (2 * entry_bytes + 3)


class Collector:
    """Sorts batches that come in any order, each with its place in the input."""

    def __init__(self, budget: Budget, files: SortFiles | None = None) -> None:
        self._budget = budget
        self._files = files or SortFiles(budget.spill_folder)
        self._waiting: list[tuple[Place, Rows]] = []
        self._waiting_entries = 0
        self._entry_bytes = 0
        self._spilled: list[Runs] = []
        self._sort_buffers: list[Array] = []
        self._empty: Run | None = None

    @property
    def is_small(self) -> bool:
        """Whether its rows are in memory, and too few to keep several threads busy."""
        return not self._spilled and self._waiting_entries <= TASK_ROWS

    def add(self, place: Place, batches: list[Rows]) -> None:
        """Take the batches out of the list, so that sorting can free them.

        An empty batch only says which columns there would have been.
        """
        while batches:
            batch = batches.pop(0)
            if not len(batch.scores):
                self._empty = batch.entries.empty_like(0, np.empty).load()
                continue
            entry_bytes = max(self._entry_bytes, batch.entries.entry_bytes)
            needed = sorting_bytes(self._waiting_entries + len(batch.scores), entry_bytes)
            if self._waiting and needed > self._budget.row_bytes:
                self._spill()
            self._waiting.append((place, batch))
            self._waiting_entries += len(batch.scores)
            self._entry_bytes = entry_bytes

    def finish(self) -> Runs:
        """Return all rows sorted, in memory if they fitted and else in a spill file."""
        if not self._waiting and not self._spilled and self._empty is not None:
            return Runs(self._empty, self._empty)
        if not self._spilled:
            return self._sort_waiting(alloc.empty)
        self._spill()
        parts = self._spilled
        merged_file = self._files.merged
        # With these references gone, the file of the parts is freed as soon as they are merged.
        self._spilled = []
        self._files = SortFiles(self._budget.spill_folder)
        self._sort_buffers = []
        alloc.release()
        merged = merge(parts, merged_file.column, self._budget)
        alloc.release()
        return merged

    def _sort_waiting(self, allocate: Allocator) -> Runs:
        # The input's order is restored, so that weights add up alike on any number of threads.
        batches = [batch for _, batch in sorted(self._waiting, key=itemgetter(0))]
        self._waiting = []
        self._waiting_entries = 0
        unify_layouts(batches)
        return sort(batches, self._budget.threads, allocate)

    def _spill(self) -> None:
        """Sort the waiting rows, and move them to the spill file."""
        old_buffers = self._sort_buffers
        self._sort_buffers = []

        def recycled(length: int, dtype: Any) -> Array:
            # Each spill is sorted into the pages of the one before, since fresh ones are slow.
            size = length * dtype.itemsize
            buffer = old_buffers.pop(0) if old_buffers else None
            if buffer is None or not size <= len(buffer) <= size + size // 2:
                buffer = alloc.mapped(size + size // 8, np.uint8)
            self._sort_buffers.append(buffer)
            return np.frombuffer(buffer.data, dtype, length)

        file = self._files.parts
        with progress.silenced():
            runs = self._sort_waiting(recycled)
        self._spilled.append(Runs(*(self._copy(run, file.column) for run in runs)))
        del runs
        alloc.release()

    def _copy(self, run: Run, allocate: Allocator) -> Run:
        """Copy a run into columns from `allocate`, on all threads."""
        copy = run.empty_like(len(run), allocate)

        def write(start: int) -> None:
            copy.write(start, run[start : start + _ROWS_PER_WRITE])

        parallel_map(write, range(0, len(run), _ROWS_PER_WRITE), self._budget.threads)
        return copy


class TargetCollector:
    """Collects one target's labelled rows, and apart from them any unknown ones."""

    def __init__(self, budget: Budget, has_unknown: bool, files: SortFiles | None = None) -> None:
        sides = 2 if has_unknown else 1
        self._collectors = [Collector(budget.share(sides), files) for _ in range(sides)]

    @property
    def is_small(self) -> bool:
        return all(collector.is_small for collector in self._collectors)

    def add(self, place: Place, sides: list[list[Rows]]) -> None:
        """Take batches of labelled rows, and then any of unknown ones, which are negatives here."""
        for collector, batches in zip(self._collectors, sides, strict=True):
            collector.add(place, batches)

    def finish(self) -> Runs:
        """Return the sorted run of each class."""
        labelled, *unknown = (collector.finish() for collector in self._collectors)
        return Runs(*labelled, *(runs.negatives for runs in unknown))


class OpenCollector:
    """A collector that can give its sorted rows at any time, and then take more.

    It holds copies of one target's rows. Scores stay float32 until a batch has float64.
    """

    def __init__(self, budget: Budget, runs: Runs | None = None) -> None:
        self._budget = budget
        self._runs = runs
        self._dtype = np.dtype(np.float32) if runs is None else runs.positives.scores.dtype
        self._collector: TargetCollector | None = None
        self._places = count()
        self._pending: list[list[Rows]] = []
        self._pending_rows = 0

    def add(self, sides: list[Rows]) -> None:
        """Copy a batch's labelled rows, and then any unknown ones, as `from_batch` gives them."""
        if sides[0].scores.itemsize > self._dtype.itemsize:
            self.runs()  # The narrower rows are sorted now, and widened when they are reloaded.
            self._dtype = sides[0].scores.dtype
        self._pending.append([self._copy(rows) for rows in sides])
        self._pending_rows += sum(len(rows.scores) for rows in sides)
        if self._pending_rows >= _MOST_PENDING_ROWS or len(self._pending) >= _MOST_PENDING_BATCHES:
            self._flush()

    def runs(self) -> Runs | None:
        """Return all rows so far, sorted. What is returned never changes afterwards."""
        self._flush()
        if self._collector is not None:
            collector = self._collector
            self._collector = None
            self._runs = collector.finish()
        return self._runs

    def _copy(self, rows: Rows) -> Rows:
        entries = copied([self._widened(rows.entries)], alloc.empty)
        return Rows(entries.scores, rows.packed, entries.columns)

    def _widened(self, run: Run) -> Run:
        return Run(run.scores.astype(self._dtype, copy=False), run.columns)

    def _flush(self) -> None:
        """Join the pending batches, and give them to the collector."""
        if not self._pending:
            return
        sides = list(zip(*self._pending, strict=True))
        self._pending = []
        self._pending_rows = 0
        if self._collector is None:
            self._collector = self._reopened(has_unknown=len(sides) > 1)
        self._collector.add((next(self._places),), [compacted(batches) for batches in sides])

    def _reopened(self, has_unknown: bool) -> TargetCollector:
        """Return a collector that has the rows which were sorted before."""
        collector = TargetCollector(self._budget, has_unknown)
        runs = self._runs or ()
        self._runs = None
        for number, run in enumerate(runs):
            is_unknown = number == 2
            for start in range(0, len(run), _ROWS_PER_RELOAD):
                entries = self._widened(run[start : start + _ROWS_PER_RELOAD].load())
                sides: list[list[Rows]] = [[], []] if has_unknown else [[]]
                sides[1 if is_unknown else 0].append(Rows.of_run(entries, positive=number == 0))
                collector.add((next(self._places),), sides)
        return collector
