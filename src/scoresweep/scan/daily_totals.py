"""What a scan counts for each day."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoresweep.scan.batch import TargetValues
from scoresweep.scan.columns.temporal import Times, totals_by_day


@dataclass
class DailyTotals:
    """Totals of the selected rows, by their day from 1970. Labels are the first target's."""

    rows: Counter[int] = field(default_factory=Counter)
    labelled: Counter[int] = field(default_factory=Counter)
    """The weight of the rows whose label is used."""
    positives: Counter[int] = field(default_factory=Counter)
    """The weight of the positive rows."""
    positive_squares: Counter[int] = field(default_factory=Counter)
    """The sum of their squared weights, which is the variance of `positives`."""

    def add(self, times: Times, target: TargetValues | None, weight: NDArray[Any] | None) -> None:
        """Count a batch of rows, whose times have no null."""
        rows = totals_by_day(times.days, span=times.span)
        self.rows.update(rows)
        if target is None or target.positive is None:
            return
        is_positive = target.positive.view(bool)
        if target.unknown is None:
            labelled = rows if weight is None else totals_by_day(times.days, weight, times.span)
        else:
            is_positive = is_positive & ~target.unknown
            known_weight = ~target.unknown if weight is None else weight * ~target.unknown
            labelled = totals_by_day(times.days, known_weight, times.span)
        self.labelled.update(labelled)
        positive_rows = np.flatnonzero(is_positive)
        days = times.days[positive_rows]
        if weight is None:
            positives = squares = totals_by_day(days, span=times.span)
        else:
            positives = totals_by_day(days, weight[positive_rows], times.span)
            with np.errstate(over="ignore"):
                squares = totals_by_day(days, weight[positive_rows] ** 2, times.span)
        self.positives.update(positives)
        self.positive_squares.update(squares)

    def update(self, other: "DailyTotals") -> None:
        self.rows.update(other.rows)
        self.labelled.update(other.labelled)
        self.positives.update(other.positives)
        self.positive_squares.update(other.positive_squares)
