"""Timestamps, dates and text as days in a time zone, and the periods that group them."""

import re
from calendar import monthrange
from collections.abc import Callable
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.days import Span
from scoresweep.core.errors import InputError
from scoresweep.core.time_zone import DAY_SECONDS, Offset, Zone, offsets_on
from scoresweep.io.arrow.convert import (
    Mask,
    compute,
    decoded,
    factorize,
    nulls,
    places_used,
    spread,
    texts,
    to_numpy,
    truths,
    wrap,
)
from scoresweep.io.arrow.text import without_null_words
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import Chunk, Source

Integers = NDArray[np.int64]
Instants = NDArray[np.complex128]

DAY_NANOS = DAY_SECONDS * 10**9
_EPOCH = date(1970, 1, 1).toordinal()
FIRST_DAY = date.min.toordinal() - _EPOCH
_LAST_DAY = date.max.toordinal() - _EPOCH
_MOST_COUNTERS = 1 << 16
"""A placeholder date can put millions of days between two rows. Those are sorted instead."""
_MOST_LISTED_DAYS = 1 << 10
"""Past this span, a zone's offsets are looked up only for the days that have rows."""
TICK_NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}

ZONE = r"(?P<zone>Z|UTC|(?P<sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)"
FRACTION = r"(?P<fraction>\d{1,9})\d*"
# ISO 8601 and its common variants. The year comes first, so none can be read in two ways.
_YEAR_FIRST_TIME = (
    r"(?i)^(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)|(?P<compact>\d{8}))"
    r"(?:(?:T| +)(?:(?P<clock>\d{4}(?:\d\d)?)|(?P<hour>\d\d?)(?::(?P<minute>\d\d)"
    rf"(?::(?P<second>\d\d))?)?)(?:[.,]{FRACTION})? ?(?:{ZONE})?)?$"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# A date with an English month and a whole year has one meaning too, as in 1 Mar 2026.
_MONTH_NAME = (
    r"(?P<month_name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR_AND_CLOCK = (
    r"(?P<year>\d{4})(?:,? +(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?"
    rf"(?:\.{FRACTION})? ?(?P<am_pm>[ap]m)? ?(?:{ZONE})?)?$"
)
NAMED_MONTH_TIMES = (
    rf"(?i)^(?P<day>\d\d?)[-/. ]*{_MONTH_NAME}[-/, ]*{_YEAR_AND_CLOCK}",
    rf"(?i)^{_MONTH_NAME}[-/ ]*(?P<day>\d\d?)[-/, ]+{_YEAR_AND_CLOCK}",
)


def day_number(day: date) -> int:
    """Count the days from 1 January 1970."""
    return day.toordinal() - _EPOCH


def to_date(day: int) -> date:
    return date.fromordinal(day + _EPOCH)


class Times:
    """Times as days from 1970 and ticks into the day, which is exact for every unit and year.

    A row that is `zoned` is an instant, and is held in UTC. Any other is a clock time or a date.
    """

    def __init__(
        self,
        days: Integers,
        ticks: Callable[[Any], Integers],
        null: Mask | None,
        span: tuple[int, int] | None = None,
        zoned: Mask | bool = False,
    ) -> None:
        self.days = days
        self.zoned = zoned
        self.null = null
        self.ticks = ticks
        """Gives the nanoseconds since midnight of the rows at an index; few callers need them."""
        if span is None:
            dated = days if null is None else days[~null]
            span = (int(dated.min()), int(dated.max())) if len(dated) else None
        self.span = span
        """The first and the last day, unless all rows are null."""

    def only(self, keep: Mask) -> "Times":
        kept = np.flatnonzero(keep)
        null = None if self.null is None or not self.null[kept].any() else self.null[kept]
        zoned = self.zoned if isinstance(self.zoned, bool) else self.zoned[kept]
        return Times(self.days[kept], lambda rows: self.ticks(kept[rows]), null, zoned=zoned)

    def instants(self, rows: Any) -> Instants:
        return instants(self.days[rows], self.ticks(rows))

    def on_clocks_of(self, zone: Zone) -> "Times":
        """Return the times that the zone's clocks show."""
        if zone is None or self.span is None or not np.any(self.zoned):
            return self
        nanos = self.ticks(slice(None))
        starts, offsets = self._offsets(zone, self.span)
        shift = np.where(self.zoned, self._in_force(starts, offsets, nanos), 0)
        return self._shifted(nanos, shift, zoned=False)

    def in_utc(self, zone: Zone) -> "Times":
        """Return instants. A clock time that the zone has twice is taken for the earlier one."""
        if zone is None or self.span is None or np.all(self.zoned):
            return self
        nanos = self.ticks(slice(None))
        starts, offsets = self._offsets(zone, self.span)
        # On the clock, an offset starts once the hour that is skipped or repeated is over.
        starts[1:] += np.maximum(offsets[:-1], offsets[1:])
        shift = np.where(self.zoned, 0, -self._in_force(starts, offsets, nanos))
        return self._shifted(nanos, shift, zoned=True)

    def _offsets(self, zone: ZoneInfo, span: tuple[int, int]) -> tuple[Integers, Integers]:
        """Return when each of the zone's offsets starts, and its seconds, around these days."""
        first, last = span
        if last - first < _MOST_LISTED_DAYS:
            days = np.arange(first - 1, last + 2)
        else:
            days = np.unique(np.add.outer(np.unique(self.days), [-1, 0, 1]))
        changes: list[Offset] = []
        for day in days.tolist():
            for offset in offsets_on(zone, day):
                if not changes or offset.seconds != changes[-1].seconds:
                    changes.append(offset)
        starts, offsets = np.array(changes, np.int64).T
        return starts, offsets

    def _in_force(self, starts: Integers, offsets: Integers, nanos: Integers) -> Integers:
        """Return each row's offset, or just one if the clocks never change among the rows."""
        if len(offsets) == 1:
            return offsets
        seconds = self.days * DAY_SECONDS + nanos // 10**9
        return offsets[np.searchsorted(starts[1:], seconds, side="right")]

    def _shifted(self, nanos: Integers, seconds: Integers, zoned: bool) -> "Times":
        moved = nanos + seconds * 10**9
        days = moved // DAY_NANOS
        days += self.days
        if self.null is not None:
            days[self.null] = 0
        return Times(days, lambda rows: moved[rows] % DAY_NANOS, self.null, zoned=zoned)


def totals_by_day(
    days: Integers, weights: NDArray[Any] | None = None, span: tuple[int, int] | None = None
) -> dict[int, Any]:
    """Return the rows of each day that has any, or their weight. `span` holds all the days."""
    if not len(days):
        return {}
    first, last = span or (int(days.min()), int(days.max()))
    if first == last:
        return {first: len(days) if weights is None else weights.sum().item()}
    if last - first == 1 and weights is None:  # A chunk of a log in order often spans a midnight.
        on_last = int(np.count_nonzero(days == last))
        distinct, totals = np.array([first, last]), np.array([len(days) - on_last, on_last])
    elif last - first < _MOST_COUNTERS:
        distinct = np.arange(first, last + 1)
        totals = np.bincount(days - first, weights, len(distinct))
    else:
        distinct, places = np.unique(days, return_inverse=True)
        totals = np.bincount(places, weights)
    used = np.flatnonzero(totals)
    return dict(zip(distinct[used].tolist(), totals[used].tolist(), strict=True))


def instants(days: Integers, nanos: Integers) -> Instants:
    """Return one number for each time: day + nanoseconds * i.

    No integer holds every nanosecond of every year. Both parts are exact as floats, and NumPy
    orders complex numbers by the real part first.
    """
    return days + nanos * np.complex128(1j)


def check_time_type(name: str, source: Source) -> None:
    for kind, file in source.types[name].items():
        if kind_of(kind) not in ("timestamp", "date", "text", "null"):
            raise InputError(
                f"Column {name!r} of {file} holds {kind}, not times, and a number has no known "
                "unit. Give time_format (--time-format), such as epoch_s, epoch_ms or %Y%m%d; or "
                "store it as timestamps, dates or ISO text."
            )


def read_times(chunk: Chunk, name: str, zone: Zone) -> Times:
    """Read a column as the times on the zone's clocks, and refuse text that is no time."""
    array = chunk.columns[name]
    if kind_of(array.type) == "text":
        times, unread = from_text(array)
        if unread is not None:
            row = int(unread.argmax())
            cell = array[row].as_py()
            raise InputError(
                f"Column {name!r} holds {cell!r} at {chunk.place(row)}. {advice(cell)} Or say how "
                "it is written, with time_format (--time-format), such as "
                f"{_likely_formats(cell)}."
            )
    else:
        times = from_stored(decoded(array))
    if times.span and (times.span[0] < FIRST_DAY or times.span[1] > _LAST_DAY):
        row = int(((times.days < FIRST_DAY) | (times.days > _LAST_DAY)).argmax())
        raise InputError(
            f"Column {name!r} holds a time outside the years 1 to 9999 at {chunk.place(row)}. "
            "Check the unit that it was written in."
        )
    return times.on_clocks_of(zone)


def why_not_a_time(text: str) -> str:
    """Say why some text was not read as a time."""
    if re.match(r"\s*\d\d?[-/.]\d\d?[-/.]\d\d", text):
        return "That date is ambiguous, since the day or the month may come first."
    return "That is not a valid ISO date or time."


def advice(text: str) -> str:
    """Say why some text was not read as a time, and how to write one."""
    return f"{why_not_a_time(text)} Write it as 2026-03-31 or 2026-03-31T12:00:00Z."


def _likely_formats(cell: str) -> str:
    """Suggest values of `time_format` that may read this text."""
    match = re.match(r"\s*\d\d?(?P<mark>[-/.])\d\d?[-/.]\d\d(?P<long_year>\d\d)?", cell)
    if match is None:
        return "epoch_s or epoch_ms" if re.fullmatch(r"[\s\d.]+", cell) else "'%d %b %Y'"
    mark = match["mark"]
    year = "%Y" if match["long_year"] else "%y"
    clock = {0: "", 1: " %H:%M"}.get(cell.count(":"), " %H:%M:%S")
    return f"'%d{mark}%m{mark}{year}{clock}' or '%m{mark}%d{mark}{year}{clock}'"


def from_stored(array: pa.Array) -> Times:
    """Read timestamps or dates. Arrow stores an instant in UTC, whatever its time zone."""
    null = nulls(array)
    if kind_of(array.type) == "null":
        stored = np.zeros(len(array), np.int64)
        tick_nanos = DAY_NANOS
    elif kind_of(array.type) == "timestamp":
        stored = to_numpy(array)
        tick_nanos = TICK_NANOS[array.type.unit]
    else:
        stored = to_numpy(array).astype(np.int64, copy=False)
        tick_nanos = DAY_NANOS if array.type == pa.date32() else TICK_NANOS["ms"]
    if null is not None:
        stored = np.where(null, 0, stored)
    ticks_per_day = DAY_NANOS // tick_nanos
    span = None
    if null is None and len(stored):
        span = int(stored.min()) // ticks_per_day, int(stored.max()) // ticks_per_day
    # Most chunks of a log lie within one day, and need no division.
    days = np.full(len(stored), span[0]) if span and span[0] == span[1] else stored // ticks_per_day
    zoned = isinstance(array.type, pa.TimestampType) and array.type.tz is not None
    return Times(days, lambda rows: stored[rows] % ticks_per_day * tick_nanos, null, span, zoned)


def from_text(array: pa.Array) -> tuple[Times, Mask | None]:
    """Parse text. Also return where it is no time at all; those rows count as null."""
    if isinstance(array, pa.DictionaryArray):
        return _from_dictionary(array)
    # Arrow's cast is fast, but takes only strict ISO text, and either all with a zone or none.
    for zone in (None, "UTC"):
        timestamp = pa.timestamp("us", zone)
        try:
            array.slice(0, 16).cast(timestamp)  # a cast that fails is slow, so try a few rows first
            return from_stored(array.cast(timestamp)), None
        except pa.ArrowInvalid:
            continue
    times, unread = from_pattern(array, _YEAR_FIRST_TIME)
    for pattern in NAMED_MONTH_TIMES:
        if unread is not None:
            other_times, other_unread = from_pattern(array, pattern)
            times = _replaced(times, unread, other_times)
            unread = None if times.null is None or other_unread is None else unread & other_unread
    return times, unread if unread is not None and unread.any() else None


def _replaced(times: Times, rows: Mask, others: Times) -> Times:
    """Return the times with other ones in some rows."""
    nanos = np.where(rows, others.ticks(slice(None)), times.ticks(slice(None)))
    null = np.where(
        rows,
        False if others.null is None else others.null,
        False if times.null is None else times.null,
    )
    return Times(
        np.where(rows, others.days, times.days),
        lambda wanted: nanos[wanted],
        null if null.any() else None,
        zoned=np.where(rows, others.zoned, times.zoned),
    )


def _from_dictionary(array: pa.DictionaryArray) -> tuple[Times, Mask | None]:
    """Parse each distinct text once."""
    values, indices, used = factorize(array)
    distinct, unread = from_text(values)
    nanos = distinct.ticks(slice(None))
    zoned = distinct.zoned
    times = Times(
        spread(distinct.days, indices, used),
        lambda rows: spread(nanos, indices[rows], used),
        None if distinct.null is None else spread(distinct.null, indices, used),
        zoned=zoned if isinstance(zoned, bool) else spread(zoned, indices, used),
    )
    return times, None if unread is None else spread(unread, indices, used)


def from_pattern(array: pa.Array, pattern: str) -> tuple[Times, Mask | None]:
    """Parse text by a regular expression whose groups name the parts of a time.

    Also return where the text is no time at all; those rows count as null.
    """
    array = without_null_words(compute().utf8_trim_whitespace(array))
    parts = _TimeParts(array, pattern)
    days, valid_date = parts.days()
    nanos, valid_clock = parts.nanos_from_utc_midnight()
    valid = parts.matched & valid_date & valid_clock
    extra_days, nanos = np.divmod(nanos, DAY_NANOS)  # a time zone may move it to another day
    times = Times(
        np.where(valid, days + extra_days, 0),
        lambda rows: nanos[rows],
        None if valid.all() else ~valid,
        zoned=parts.has("zone"),
    )
    unread = ~valid & truths(array.is_valid())
    return times, unread if unread.any() else None


class _TimeParts:
    """The groups of a regular expression in each row. A part that a row lacks counts as 0."""

    def __init__(self, array: pa.Array, pattern: str) -> None:
        groups = compute().extract_regex(array, pattern)
        self._parts = dict(zip(groups.type.names, groups.flatten(), strict=True))
        self.matched = truths(groups.is_valid())

    def days(self) -> tuple[Integers, Mask]:
        """Return the days from 1970, and where the date exists."""
        compact = self._number("compact")  # as in 20260331
        year = self._number("year") + compact // 10_000
        month = self._number("month") + compact // 100 % 100
        day = self._number("day") + compact % 100
        if "short_year" in self._parts:  # as in POSIX, 69 to 99 are of the last century
            year = (self._number("short_year") - 69) % 100 + 1969
        if "month_name" in self._parts:
            starts = compute().utf8_slice_codeunits(self._parts["month_name"], 0, 3)
            names = compute().utf8_lower(starts)
            places = compute().index_in(names, value_set=texts(_MONTHS))
            month = np.where(truths(places.is_valid()), to_numpy(places) + 1, 0)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        day_is_in_month = days.astype("datetime64[M]") == months
        return days.astype(np.int64), (year >= 1) & (month >= 1) & (month <= 12) & day_is_in_month

    def nanos_from_utc_midnight(self) -> tuple[Integers, Mask]:
        """Return the time of day less the zone's offset, and where that time exists."""
        compact = self._number("clock", digits=6)  # as in 1305 or 130559
        hour = self._number("hour") + compact // 10_000
        minute = self._number("minute") + compact // 100 % 100
        second = self._number("second") + compact % 100
        valid = (hour < 24) & (minute < 60) & (second < 60)
        if "am_pm" in self._parts:
            of_twelve = self.has("am_pm")
            valid &= ~of_twelve | ((hour >= 1) & (hour <= 12))
            hour = np.where(of_twelve, hour % 12, hour) + np.where(self.has("am_pm", "p"), 12, 0)
        if "fraction" in self._parts:  # it must be of a second, and not of a minute or an hour
            valid &= ~self.has("fraction") | self.has("second") | self.has("clock", ".{6}")
        offset = self._number("zone_hour") * 60 + self._number("zone_minute")
        offset = np.where(self.has("sign", "-"), -offset, offset)
        seconds = (hour * 60 + minute - offset) * 60 + second
        return seconds * 10**9 + self._number("fraction", digits=9), valid

    def _number(self, part: str, digits: int = 1) -> Integers:
        """Return a part's value, with zeros added on its right up to so many digits."""
        if part not in self._parts:
            return np.zeros(len(self.matched), np.int64)
        padded = compute().utf8_rpad(self._parts[part], width=digits, padding="0")
        return np.where(self.matched, to_numpy(padded.cast(pa.int64())), 0)

    def has(self, part: str, start: str = ".") -> Mask:
        """Return where a part is there, and starts with this pattern."""
        if part not in self._parts:
            return np.zeros(len(self.matched), bool)
        return truths(compute().match_substring_regex(self._parts[part], f"(?i)^{start}"))


def period_type(period: str) -> pa.DataType:
    """Return the type of a period's keys."""
    return pa.date32() if period == "day" else pa.string()


def period_key(day: date, period: str) -> date | str:
    """Name a day's period: the date, an ISO week such as 2026-W14, or a month such as 2026-03."""
    if period == "week":
        return "{:04}-W{:02}".format(*day.isocalendar())
    return f"{day.year:04}-{day.month:02}" if period == "month" else day


def period_span(day: date, period: str) -> Span:
    """Return the first and the last day of a day's period."""
    if period == "week":
        monday = day_number(day) - day.weekday()
        return to_date(monday), to_date(min(monday + 6, _LAST_DAY))
    if period == "month":
        return day.replace(day=1), day.replace(day=monthrange(day.year, day.month)[1])
    return day, day


def period_numbers(times: Times, period: str) -> Integers:
    """Return a number for each row that is equal where the `period_key` is."""
    if period == "month":
        return times.days.astype("datetime64[D]").astype("datetime64[M]").view(np.int64)
    if period == "week":
        return (times.days + 3) // 7  # 1970 began on a Thursday, and ISO weeks begin on Monday
    return times.days


def periods(times: Times, period: str) -> pa.Array:
    """Return the `period_key` of each row."""
    if period == "day":
        return wrap(times.days.astype(np.int32), times.null, pa.date32())
    first = int(times.days.min())
    offsets = times.days - first
    used = places_used(offsets, int(offsets.max()) + 1)
    names = [str(period_key(to_date(first + offset), period)) for offset in used.tolist()]
    indices = spread(np.arange(len(used), dtype=np.int32), offsets, used)
    return pa.DictionaryArray.from_arrays(wrap(indices, times.null), texts(names), safe=False)
