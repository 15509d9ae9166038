"""What a scan counts for each day, and which days a filtered log has."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoresweep.core.days import FEW_ROWS_A_DAY
from scoresweep.scan.batch import TargetValues
from scoresweep.scan.columns.temporal import Times, totals_by_day

_BEYOND_CHANCE = 0.001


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


def is_rare(selected: Mapping[int, int]) -> bool:
    """Whether a filter keeps so few rows, or so few days, that its own days are not the log's."""
    has_few_rows = sum(selected.values()) < FEW_ROWS_A_DAY * len(selected)
    return has_few_rows or 2 * len(selected) < max(selected) - min(selected)


def days_of_rare_filter(selected: Mapping[int, int], whole_log: Mapping[int, int]) -> set[int]:
    """Return the days over which a rare filter's rows are spread, given the rows of each day.

    They are the whole log's days, as for a group. But a filter such as `split=test` picks a period,
    and then has only the days of that. It shows this by keeping most of the period's rows, or by
    having its days closer together than chance would put them.
    """
    all_days = {*whole_log, *selected}
    first, last = min(selected), max(selected)
    period = {day for day in all_days if first <= day <= last}
    keeps_most = 2 * sum(selected.values()) > sum(whole_log.get(day, 0) for day in period)
    chance = len(selected) * (len(period) / len(all_days)) ** (len(selected) - 1)
    return period if keeps_most or chance < _BEYOND_CHANCE else all_days
