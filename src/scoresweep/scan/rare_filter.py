"""Which days a log has, where a filter keeps so few rows that some days have none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scoresweep.core.days import FEW_ROWS_A_DAY
from scoresweep.io.source import ReadOptions
from scoresweep.scan.columns.temporal import (
    read_times,
)
from scoresweep.scan.columns.time_format import TimeFormat, open_with_times
from scoresweep.scan.conditions.row_filter import RowFilter, note_unfiltered_days
from scoresweep.scan.stats import ScanStats

_BEYOND_CHANCE = 0.001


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


def count_days_again(
    given: Any, options: ReadOptions, time: str, time_format: TimeFormat | None, of_days: RowFilter
) -> ScanStats:
    """Read the column of times alone, with the parts of the log that `where` had skipped."""
    names = tuple(dict.fromkeys([time, *of_days.names]))
    options = replace(options, names=names, pruner=of_days or None)
    source = open_with_times(given, options, time_format, {time: False})
    stats = ScanStats()
    for fragment in source.fragments:
        for chunk in source.chunks(fragment):
            times = read_times(chunk, time, options.zone)
            note_unfiltered_days(times, of_days.keep(chunk, times, stats), stats)
    return stats
