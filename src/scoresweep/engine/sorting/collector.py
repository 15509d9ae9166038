"""Collect rows into sorted runs within a memory budget.

Rows wait in memory and are sorted together, so the sample that places the ranges has seen them
all. Whenever they fill the budget they are sorted into a spill file, and those runs are merged.
"""

from typing import Any

import numpy as np

from scoresweep import progress
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget
from scoresweep.engine.runs import Allocator, Run, Runs
from scoresweep.engine.sorting.merge_runs import merge
from scoresweep.engine.sorting.rows import Rows, unify_layouts
from scoresweep.engine.sorting.sort import TASK_ROWS, sort
from scoresweep.engine.spill import SpillFiles
from scoresweep.engine.threads import each

_WRITE_ROWS = 1 << 20


def sorting_bytes(entries: int, entry_bytes: int) -> int:
    """Return the most that sorting holds: the entries twice, and the bucket and label of each."""
    return entries * (2 * entry_bytes + 3)


class Collector:
    """Takes batches in any order, each with a number that says where it belongs."""

    def __init__(self, budget: Budget, files: SpillFiles | None = None) -> None:
        self._budget, self._files = budget, files or SpillFiles(budget.spill_folder)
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
        self._buffers, self._files = [], SpillFiles(self._budget.spill_folder)  # frees the parts'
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
        each(lambda job: job[0].write(*job[1:]), jobs, self._budget.threads)
        self._spilled.append(copies)
        del runs, jobs
        alloc.release()


class TargetCollector:
    """Collects one target's labelled rows, and apart from them any unknown ones."""

    def __init__(self, budget: Budget, has_unknown: bool, files: SpillFiles | None = None) -> None:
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
