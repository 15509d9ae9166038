"""Each day's confusion matrix at one threshold, counted while the log is read.

A typed threshold is applied to each batch. That of an alert budget is known only once all rows are
sorted, so each batch's highest rows are held until then. Nearly always it lies among them.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoresweep.core.options import DaysAt
from scoresweep.core.score_scale import ScoreScale
from scoresweep.scan.columns.temporal import totals_by_day

_SHARE_HELD = 1 / 16
_FEWEST_HELD = 1 << 12
"""A batch holds that share of its rows, or so many if that is more."""
_MOST_HELD = 1 << 20
"""A scan holds about this many rows at most, which take up to 42 MiB."""
_SAMPLE_STEP = 61


class _Rows(NamedTuple):
    """What the cells need of some rows. None stands for a column that the log lacks."""

    scores: NDArray[Any]
    days: NDArray[np.int64]
    positive: NDArray[np.bool_]
    unknown: NDArray[np.bool_] | None
    weight: NDArray[Any] | None
    volume: NDArray[Any] | None
    amount: NDArray[Any] | None

    @classmethod
    def of(
        cls, target: Sequence[Any], columns: Mapping[str, NDArray[Any]], days: NDArray[np.int64]
    ) -> "_Rows":
        scores, labels, unknown = target
        if labels is None:
            positive = np.zeros(len(scores), bool)
            unknown = ~positive
        else:
            positive = labels.view(bool) if unknown is None else labels.view(bool) & ~unknown
        weight = columns.get("weight")
        volume = columns.get("volume", weight)
        return cls(scores, days, positive, unknown, weight, volume, columns.get("amount"))

    def only(self, keep: NDArray[np.bool_]) -> "_Rows":
        rows = np.flatnonzero(keep)
        return _Rows._make(None if column is None else column.take(rows) for column in self)


@dataclass
class DailyCells:
    """Sums by their name, such as "tp" or "fn_amount", and then by their day from 1970."""

    sums: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    held: list[_Rows] = field(default_factory=list)
    """The rows that wait for the threshold."""
    highest_not_held: float = -math.inf
    """The sums take the rows up to this score to be unflagged."""

    def update(self, other: "DailyCells") -> None:
        for name, by_day in other.sums.items():
            self.sums[name].update(by_day)
        self.held += other.held
        self.highest_not_held = max(self.highest_not_held, other.highest_not_held)

    def add(self, rows: _Rows, threshold: float | None) -> None:
        """Count rows at a threshold on the sweep's scale. None flags nothing."""
        lowest_flagged = np.float64(np.nan if threshold is None else threshold)
        rows = rows.only(rows.positive | (rows.scores >= lowest_flagged))  # These are few.
        flagged = rows.scores >= lowest_flagged
        negative = ~rows.positive if rows.unknown is None else ~(rows.positive | rows.unknown)
        self._add_sum("positives", rows, rows.positive, None)
        self._add_sum("alerts", rows, flagged, rows.volume)
        cells = {"tp": rows.positive & flagged, "fp": negative, "fn": ~flagged}
        for name, in_cell in cells.items():
            self._add_sum(name, rows, in_cell, rows.weight)
            if rows.amount is not None:
                money = rows.amount if rows.weight is None else rows.amount * rows.weight
                self._add_sum(f"{name}_amount", rows, in_cell, money)

    def reaches(self, threshold: float | None) -> bool:
        """Whether every row that this threshold flags has been counted or held."""
        return not self.held or threshold is None or threshold > self.highest_not_held

    def at(self, threshold: float | None) -> dict[str, Counter[int]]:
        """Return the sums, with the held rows in them. It must reach the threshold."""
        whole = DailyCells()
        whole.update(self)
        for rows in self.held:
            whole.add(rows, threshold)
        return whole.sums

    def _add_sum(
        self, name: str, rows: _Rows, counted: NDArray[np.bool_], sizes: NDArray[Any] | None
    ) -> None:
        chosen_sizes = None if sizes is None else sizes[counted]
        self.sums[name].update(totals_by_day(rows.days[counted], chosen_sizes))


class DailyCounter:
    """Puts the batches of one scan into `DailyCells`."""

    def __init__(self, days_at: DaysAt, scale: ScoreScale, log_rows: int | None) -> None:
        typed = days_at.threshold
        self._threshold = None if typed is None else scale.rounded(typed)
        self._share_held = min(_SHARE_HELD, _MOST_HELD / 2 / (log_rows or 1))
        self._rows_held = 0
        """Threads may lose an addition to this, which only limits the memory."""

    def add(
        self,
        target: Sequence[Any],
        columns: Mapping[str, NDArray[Any]],
        days: NDArray[np.int64],
        cells: DailyCells,
    ) -> None:
        """Count a batch, given its first target's values and its shared columns."""
        rows = _Rows.of(target, columns, days)
        if self._threshold is not None:
            cells.add(rows, self._threshold)
            return
        cut = self._highest_not_to_hold(rows.scores)
        is_held = rows.scores > np.float64(cut)
        cells.held.append(rows.only(is_held))
        self._rows_held += len(cells.held[-1].scores)
        cells.highest_not_held = max(cells.highest_not_held, cut)
        cells.add(rows.only(rows.positive & ~is_held), None)

    def _highest_not_to_hold(self, scores: NDArray[Any]) -> float:
        if self._rows_held >= _MOST_HELD:
            return float(scores.max())
        wanted = max(_FEWEST_HELD, int(self._share_held * len(scores)))
        if wanted >= len(scores):
            return -math.inf
        sample = scores[::_SAMPLE_STEP]
        place = max(0, len(sample) - 1 - wanted // _SAMPLE_STEP)
        return float(np.partition(sample, place)[place])
