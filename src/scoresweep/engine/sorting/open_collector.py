"""A collector that can give its sorted rows at any time, and then take more."""

from itertools import count

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.budget import Budget
from scoresweep.engine.runs import Run, Runs, copied
from scoresweep.engine.sorting.collector import TargetCollector
from scoresweep.engine.sorting.rows import Rows, aggregated, coalesced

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
