"""Chooses rows by the window and by `where`; whole partitions and row groups where it can.

A row that fails both is counted against the window.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from scoresweep.io.arrow.convert import Mask, texts
from scoresweep.io.arrow.text import fold
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import Chunk, ColumnStatistics, Source
from scoresweep.scan.columns.temporal import Times, from_stored, from_text, totals_by_day
from scoresweep.scan.conditions.predicates import Predicate, rows_meeting
from scoresweep.scan.stats import ScanStats
from scoresweep.scan.time_window import Bounds


def note_unfiltered_days(times: Times, keep: Mask | None, stats: ScanStats) -> None:
    """Count the rows of each day, among those that `keep` marks."""
    dated = _both(keep, None if times.null is None else ~times.null)
    days = times.days if dated is None else times.days[dated]
    stats.unfiltered_days.update(totals_by_day(days, span=times.span))


def _both(first: Mask | None, second: Mask | None) -> Mask | None:
    """Return the rows that two masks keep. None keeps all."""
    if first is None or second is None:
        return second if first is None else first
    return first & second


class RowFilter:
    """A filter of rows, and the `Pruner` of its source."""

    def __init__(
        self, predicates: Sequence[Predicate], time: str | None = None, bounds: Bounds | None = None
    ) -> None:
        self.predicates = predicates
        self._bounds = bounds or Bounds()
        self._time = None if self._bounds.last is None else time
        """The column of times, if a window limits it."""
        self._on_time = [test for test in predicates if time and fold(test.name) == fold(time)]
        self._on_others = [test for test in predicates if test not in self._on_time]
        self._reasons: dict[tuple[tuple[str, str | None], ...], str | None] = {}
        """What `rules_out_partition` has answered, by the partition's keys."""

    def __bool__(self) -> bool:
        return bool(self.predicates) or self._time is not None

    @property
    def names(self) -> list[str]:
        return [predicate.name for predicate in self.predicates]

    @property
    def typed(self) -> tuple[str, ...]:
        """Its conditions, as the user wrote them."""
        return tuple(predicate.typed for predicate in self.predicates)

    def of_days(self, time: str) -> "RowFilter":
        """Return the filter without its conditions on other columns than the time."""
        return RowFilter(self._on_time, time, self._bounds)

    def check_types(self, source: Source) -> None:
        for predicate in self.predicates:
            for kind, file in source.types[predicate.name].items():
                predicate.check_type(kind, file)

    def keep(self, chunk: Chunk, times: Times | None, stats: ScanStats) -> Mask | None:
        """Return the rows to keep, or None for all, and count the others."""
        keep = None
        in_window = chunk.rows
        if self._bounds.last is not None and times is not None and times.span is not None:
            first_day, last_day = times.span
            stats.note_span(first_day, last_day)
            for reason, rows in self._outside_rows(times, first_day, last_day).items():
                count = int(np.count_nonzero(rows))
                stats.left_out[reason] += count
                in_window -= count
                keep = ~rows if keep is None else keep & ~rows
        keep = _both(keep, rows_meeting(self._on_time, chunk, stats.near_misses, keep))
        if self._on_others and times is not None:
            note_unfiltered_days(times, keep, stats)
        keep = _both(keep, rows_meeting(self._on_others, chunk, stats.near_misses, keep))
        kept = chunk.rows if keep is None else int(np.count_nonzero(keep))
        stats.left_out["where"] += in_window - kept
        return None if kept == chunk.rows else keep

    def rules_out_partition(self, keys: Mapping[str, str | None], source_name: str) -> str | None:
        """Say why no row of a partition is wanted, if that is so."""
        partition = tuple(keys.items())
        if partition not in self._reasons:
            self._reasons[partition] = self._test_partition(keys, source_name)
        return self._reasons[partition]

    def _test_partition(self, keys: Mapping[str, str | None], source_name: str) -> str | None:
        if self._time and (reason := self._outside(texts([keys.get(self._time)]))):
            return reason
        for predicate in self.predicates:
            if predicate.name in keys:
                key = texts([keys[predicate.name]])
                if not predicate.may_hold_for(key, source_name):
                    return "where"
        return None

    def rules_out_rows(
        self, statistics: Callable[[str], ColumnStatistics | None], source_name: str
    ) -> str | None:
        """Say why none of some rows is wanted, if their statistics prove that."""
        times = statistics(self._time) if self._time is not None else None
        if times and times.complete and (reason := self._outside(times.extremes)):
            return reason
        for predicate in self.predicates:
            column = statistics(predicate.name)
            if column and not predicate.may_hold(column, source_name):
                return "where"
        return None

    def comparisons(self, name: str, kind: pa.DataType) -> list[tuple[str, pa.Array]]:
        """Return tests of a column that no wanted row fails, for a reader that can apply them."""
        on_column = (predicate for predicate in self.predicates if predicate.name == name)
        return [test for predicate in on_column for test in predicate.comparisons(kind)]

    def _outside_rows(self, times: Times, low: int, high: int) -> dict[str, Mask]:
        """Return the rows that the window leaves out, by reason, given their first and last day."""
        first, last = self._bounds.first, self._bounds.last
        outside = {}
        if last is not None and high > last:
            outside["immature"] = times.days > last
        if first is not None and low < first:
            outside["before_window"] = times.days < first
        null = times.null
        return {reason: rows if null is None else rows & ~null for reason, rows in outside.items()}

    def _outside(self, extremes: pa.Array) -> str | None:
        """Say why the window holds no time from the first of these to the last, if it does not."""
        kind = kind_of(extremes.type)
        if extremes.null_count:
            return None
        if kind == "text" and extremes[0].equals(extremes[-1]):  # text is not in time's order
            times, _ = from_text(extremes)
        elif kind in ("date", "timestamp"):
            times = from_stored(extremes)
        else:
            return None
        if times.null is not None:
            return None
        days = times.on_clocks_of(self._bounds.zone).days
        return self._bounds.rules_out(int(days[0]), int(days[-1]))
