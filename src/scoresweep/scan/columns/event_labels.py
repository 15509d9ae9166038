"""Labels from events, such as chargebacks: a row is positive when its key has one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.core.options import Events
from scoresweep.core.provenance import OlderEvents
from scoresweep.io.arrow.convert import Mask
from scoresweep.io.arrow.key_map import SpillLimit, Values
from scoresweep.io.source import Chunk, ReadOptions, Source
from scoresweep.scan.columns.joined_table import JoinedRows, JoinedTable
from scoresweep.scan.columns.temporal import (
    Instants,
    Times,
    check_time_type,
    day_number,
    read_times,
    to_date,
    totals_by_day,
)
from scoresweep.scan.columns.time_format import TimeFormat
from scoresweep.scan.stats import ScanStats
from scoresweep.scan.time_window import Bounds

_FEW_ROWS = 30
_LARGE_KEYLESS_SHARE = 0.1
"""A healthy feed has a few events that nobody could tie to a row, but not this many."""
_NEARLY_ALL = 0.95
"""If this share of the rows has an event, the events are more likely a table of labels."""


class EventLabels:
    """Holds each key once, with the time of its first event."""

    def __init__(
        self,
        events: Events,
        log: Source,
        options: ReadOptions,
        bounds: Bounds,
        drop: bool,
        limit: SpillLimit | None = None,
        time_format: TimeFormat | None = None,
    ) -> None:
        self._time = events.time
        self._bounds = bounds
        if not isinstance(events.time, str | None) or events.time == "":
            raise InputError("The time of events (--event-time) must be the name of a column.")
        wanted = replace(options, names=(events.time,) if events.time else (), labels=frozenset())
        table = JoinedTable(events, "events", log, wanted, time_format)
        self.table = table
        if events.time:
            check_time_type(events.time, table.source)
        self.age_days: int | None = None
        """The whole days from the newest known event to `as_of`."""
        self.feed: Counter[int] = Counter()
        """The known events, matched or not, by their day."""
        # A key's first event is within maturity of a row whenever any of its events is.
        if not len(table.load(self._load(drop), np.minimum, limit)):
            meeting = " that meet the conditions" if table.row_filter else ""
            message = (
                f"There are no events{meeting} in {table.name}, so every row would be negative. "
                "Check the source of the events and their where (--event-where)."
            )
            raise InputError(" ".join([message, *table.warnings]))

    def _load(self, drop: bool) -> Iterator[tuple[pa.Array, Values]]:
        """Yield the events' keys, each with its time if events have times."""
        rows = 0
        undated = 0
        first_undated = ""
        for chunk, keys in self.table.chunks():
            rows += chunk.rows
            values: Values = np.ones(chunk.rows, bool)
            if self._time:
                times = read_times(chunk, self._time, self._bounds.zone)
                if times.null is not None:
                    undated += int(times.null.sum())
                    first_undated = first_undated or chunk.place(int(times.null.argmax()))
                values = self._known_times(times)
            yield keys, values
        if undated and not drop:
            raise InputError(
                f"Column {self._time!r} is missing in {undated:,} of the events, first at "
                f'{first_undated}. Fill it in, or leave those events out with missing="drop" '
                "(--missing drop)."
            )
        keyless = self.table.keyless_rows
        if not drop and keyless >= max(_FEW_ROWS, _LARGE_KEYLESS_SHARE * rows):
            raise InputError(
                f"Column {self.table.key} is missing in {keyless:,} of the {rows:,} events in "
                f"{self.table.name}, so their rows would count as negative. Fill it in, or leave "
                'those events out with missing="drop" (--missing drop).'
            )
        warnings = self.table.warnings
        if undated:
            warnings.append(f"{undated:,} of the events have no {self._time!r} and label no row.")
        if self._time and rows and self.age_days is None:
            raise InputError(
                f"No event in {self.table.name} is dated before {self._bounds.as_of}, so every row "
                "would be negative. Check as_of (--as-of) and the events' time (--event-time)."
            )

    def _known_times(self, times: Times) -> Instants:
        """Return when events came, with infinity for those not known by `as_of`; note their age."""
        assert self._bounds.as_of is not None
        as_of = day_number(self._bounds.as_of)
        instants = times.instants(slice(None))
        known = times.days < as_of
        if times.null is not None:
            known &= ~times.null
        if known.any():
            newest = instants[known].max()
            self.feed.update(totals_by_day(times.days[known]))
            age = as_of - int(newest.real)
            if newest.imag > 0:  # it came after midnight, so its own day is not a whole one
                age -= 1
            self.age_days = age if self.age_days is None else min(age, self.age_days)
        instants[~known] = np.inf
        return instants

    def read(
        self,
        chunk: Chunk,
        joined: JoinedRows,
        times: Times | None,
        unknown: Mask | None,
        stats: ScanStats,
    ) -> NDArray[np.uint8]:
        """Return 1 for each row that has an event in time, and 0 for the others."""
        rows, first_event, _, _ = joined
        used = np.isfinite(first_event) if self._time else np.ones(len(rows), bool)
        if unknown is not None:
            stats.unknown_events += int(np.count_nonzero(used & unknown[rows]))
            used &= ~unknown[rows]
        if times is not None and times.null is not None:
            used &= ~times.null[rows]
        rows = rows[used]
        first_event = first_event[used]
        if self._time and times is not None:
            days = times.days[rows]
            # Dates and time zones can put an event on the day before its row.
            stats.early_events += int(np.count_nonzero(first_event.real < days - 1))
            if self._bounds.maturity is not None:
                mature = first_event <= times.instants(rows) + self._bounds.maturity
                stats.event_days.update(totals_by_day(days))
                stats.late_event_days.update(totals_by_day(days[~mature]))
                rows = rows[mature]
                first_event = first_event[mature]
        if self._time:
            event_days = first_event.real.astype(np.int64)
            stats.event_arrivals.update(totals_by_day(event_days))
            if times is not None:
                delays = np.maximum(event_days - times.days[rows], 0)
                stats.event_delays.update(totals_by_day(delays))
        positive = np.zeros(chunk.rows, np.uint8)
        positive[rows] = 1
        return positive

    def older(self, stats: ScanStats) -> OlderEvents | None:
        """Count the events of the older half of the days that have rows, if there is a maturity."""
        older_days = sorted(stats.days.rows)[: (len(stats.days.rows) + 1) // 2]
        events = sum(stats.event_days[day] for day in older_days)
        late_events = sum(stats.late_event_days[day] for day in older_days)
        return OlderEvents(mature=events - late_events, all=events) if events else None

    def _check_they_are_events(self, stats: ScanStats) -> list[str]:
        """Refuse events that nearly every row has, unless a choice of rows may explain that."""
        if self.table.row_filter:
            return []
        message = (
            f"{stats.used_matches / stats.rows:.0%} of the rows have an event in "
            f"{self.table.name}, and so are positive. If it holds a label for each row, give "
            "it as label_from (--label-from), with that column as label (--label)."
        )
        if stats.rows < _FEW_ROWS or stats.left_out["where"]:
            return [message]
        raise InputError(
            f"{message} If they are all events, give them a time (--event-time) or a condition "
            "(--event-where)."
        )

    def check(self, stats: ScanStats, log: str, allows_repeats: bool) -> list[str]:
        """Refuse events that match nothing, and return the warnings."""
        try:
            warnings = self.table.check(stats, log, allows_repeats)
        except InputError as error:
            if stats.matched_keys or not self.feed:
                raise
            message = f"{error} Their feed ends on {to_date(max(self.feed))}."
            if self._bounds.maturity is None and stats.days.rows:
                message += " If the rows are too new to have events, give a maturity (--maturity)."
            raise InputError(message) from None
        key = self.table.log_key
        if stats.rows > 1 and stats.used_matches >= _NEARLY_ALL * stats.rows and not self._time:
            warnings += self._check_they_are_events(stats)
        if count := stats.early_events:
            warnings.append(
                f"{count:,} of the rows have an event that is dated days before them, and count as "
                f"positive. Check that the `key` (--key) {key} is never used again, and the "
                "`time` of the rows (--time) and of the events (--event-time)."
            )
        if count := stats.unknown_events:
            warnings.append(
                f"{count:,} of the unknown rows have an event, which is not used. If their "
                "outcome can be known, narrow `unknown` (--unknown), or name the rows that were "
                "let through with `control` (--control)."
            )
        return warnings
