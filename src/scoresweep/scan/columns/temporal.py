"""Timestamps, dates and ISO text as UTC days, and the periods that group them."""

import re
from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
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

DAY_NANOS = 86_400 * 10**9
_EPOCH = date(1970, 1, 1).toordinal()
FIRST_DAY, LAST_DAY = date.min.toordinal() - _EPOCH, date.max.toordinal() - _EPOCH
TICK_NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}

# The year comes first, so nothing here can be read in two ways.
ZONE = r"Z|UTC|(?P<sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?"
FRACTION = r"(?P<fraction>\d{1,9})\d*"
_TIME = (
    r"(?i)^(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)|(?P<compact>\d{8}))"
    r"(?:(?:T| +)(?:(?P<clock>\d{4}(?:\d\d)?)|(?P<hour>\d\d?)(?::(?P<minute>\d\d)"
    rf"(?::(?P<second>\d\d))?)?)(?:[.,]{FRACTION})? ?(?:{ZONE})?)?$"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH


def to_date(day: int) -> date:
    return date.fromordinal(day + _EPOCH)


class Times:
    """Instants as days from 1970 and ticks into the day, which is exact for every unit and year."""

    def __init__(
        self,
        days: Integers,
        ticks: Callable[[Any], Integers],
        null: Mask | None,
        span: tuple[int, int] | None = None,
    ) -> None:
        self.days, self.null = days, null
        self.ticks = ticks
        """Gives the nanoseconds since midnight of the rows at an index; few callers need them."""
        if span is None and len(dated := days if null is None else days[~null]):
            span = int(dated.min()), int(dated.max())
        self.span = span
        """The first and the last day, unless all rows are null."""

    def only(self, keep: Mask) -> "Times":
        kept = np.flatnonzero(keep)
        null = None if self.null is None or not self.null[kept].any() else self.null[kept]
        return Times(self.days[kept], lambda rows: self.ticks(kept[rows]), null)

    def instants(self, rows: Any) -> Instants:
        return instants(self.days[rows], self.ticks(rows))

    def distinct_days(self) -> list[int]:
        """Return the days that have rows, of times with no null."""
        assert self.span is not None
        first, last = self.span
        if last - first < 2:
            return list(range(first, last + 1))
        days: list[int] = (places_used(self.days - first, last - first + 1) + first).tolist()
        return days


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


def read_times(chunk: Chunk, name: str) -> Times:
    """Read a column of times, and refuse text that is not one."""
    array = chunk.columns[name]
    if kind_of(array.type) == "text":
        times, unread = from_text(array)
        if unread is not None:
            row = int(unread.argmax())
            cell = array[row].as_py()
            raise InputError(
                f"Column {name!r} holds {cell!r} at {chunk.place(row)}. {advice(cell)} Or say how "
                f"it is written, with time_format (--time-format), such as {_example(cell)}."
            )
    else:
        times = from_stored(decoded(array))
    if times.span and (times.span[0] < FIRST_DAY or times.span[1] > LAST_DAY):
        row = int(((times.days < FIRST_DAY) | (times.days > LAST_DAY)).argmax())
        raise InputError(
            f"Column {name!r} holds a time outside the years 1 to 9999 at {chunk.place(row)}. "
            "Check the unit that it was written in."
        )
    return times


def advice(text: str) -> str:
    if re.match(r"\s*\d\d?[-/.]\d\d?[-/.]\d\d", text):
        cause = "That date is ambiguous, since the day or the month may come first."
    else:
        cause = "That is not a valid ISO date or time."
    return f"{cause} Write it as 2026-03-31 or 2026-03-31T12:00:00Z."


def _example(cell: str) -> str:
    if found := re.match(r"\s*\d\d?([-/.])\d\d?[-/.]\d\d(\d\d)?", cell):
        year, mark = "%Y" if found[2] else "%y", found[1]
        clock = ["", " %H:%M", " %H:%M:%S"][min(2, cell.count(":"))]
        return f"'%d{mark}%m{mark}{year}{clock}' or '%m{mark}%d{mark}{year}{clock}'"
    return "epoch_s or epoch_ms" if re.fullmatch(r"[\s\d.]+", cell) else "'%d %b %Y'"


def from_stored(array: pa.Array) -> Times:
    """Read timestamps or dates. Arrow stores an instant in UTC, whatever its time zone."""
    null = nulls(array)
    if kind_of(array.type) == "null":
        stored, tick = np.zeros(len(array), np.int64), DAY_NANOS
    elif kind_of(array.type) == "timestamp":
        stored, tick = to_numpy(array), TICK_NANOS[array.type.unit]
    else:
        stored = to_numpy(array).astype(np.int64, copy=False)
        tick = DAY_NANOS if array.type == pa.date32() else TICK_NANOS["ms"]
    if null is not None:
        stored = np.where(null, 0, stored)
    per_day = DAY_NANOS // tick
    span = None
    if null is None and len(stored):
        span = int(stored.min()) // per_day, int(stored.max()) // per_day
    days = np.full(len(stored), span[0]) if span and span[0] == span[1] else stored // per_day
    return Times(days, lambda rows: stored[rows] % per_day * tick, null, span)


def from_text(array: pa.Array) -> tuple[Times, Mask | None]:
    """Parse text. Also return where it is no time at all; those rows count as null."""
    if isinstance(array, pa.DictionaryArray):
        values, indices, used = factorize(array)
        times, unread = from_text(values)
        nanos = times.ticks(slice(None))
        return Times(
            spread(times.days, indices, used),
            lambda rows: spread(nanos, indices[rows], used),
            None if times.null is None else spread(times.null, indices, used),
        ), None if unread is None else spread(unread, indices, used)
    for zone in (None, "UTC"):  # Arrow's parser is fast, but takes one style at a time
        try:
            array.slice(0, 16).cast(pa.timestamp("us", zone))
            return from_stored(array.cast(pa.timestamp("us", zone))), None
        except pa.ArrowInvalid:
            continue
    return from_pattern(array, _TIME)


def from_pattern(array: pa.Array, pattern: str) -> tuple[Times, Mask | None]:
    """Parse text by a regular expression that names the parts of a time, as `_TIME` does."""
    pc = compute()
    array = without_null_words(pc.utf8_trim_whitespace(array))
    found = pc.extract_regex(array, pattern)
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    read = truths(found.is_valid())

    def number(part: str, digits: int = 1) -> Integers:
        if part not in parts:
            return np.zeros(len(array), np.int64)
        padded = pc.utf8_rpad(parts[part], width=digits, padding="0")  # an absent part is ""
        return np.where(read, to_numpy(padded.cast(pa.int64())), 0)

    def has(part: str, start: str = "") -> Mask:
        if part not in parts:
            return np.zeros(len(array), bool)
        return truths(pc.match_substring_regex(parts[part], f"(?i)^{start or '.'}"))

    compact, clock = number("compact"), number("clock", 6)
    year = number("year") + compact // 10_000
    month, day = number("month") + compact // 100 % 100, number("day") + compact % 100
    hour, minute = number("hour") + clock // 10_000, number("minute") + clock // 100 % 100
    second = number("second") + clock % 100
    if "short_year" in parts:  # as POSIX has it: 69 to 99 are of the last century
        year = (number("short_year") - 69) % 100 + 1969
    if "month_name" in parts:
        places = pc.index_in(pc.utf8_lower(parts["month_name"]), value_set=texts(_MONTHS))
        month = np.where(truths(places.is_valid()), to_numpy(places) + 1, 0)
    if "half" in parts:
        read &= (hour >= 1) & (hour <= 12)
        hour = hour % 12 + 12 * has("half", "p")
    if "fraction" in parts:  # it is of a second, and not of a minute or an hour
        read &= ~has("fraction") | has("second") | has("clock", ".{6}")
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    read &= (year >= 1) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    read &= (hour < 24) & (minute < 60) & (second < 60)
    west = has("sign", "-")
    offset = (number("zone_hour") * 60 + number("zone_minute")) * np.where(west, -1, 1)
    nanos = ((hour * 60 + minute - offset) * 60 + second) * 10**9 + number("fraction", 9)
    carry, nanos = np.divmod(nanos, DAY_NANOS)
    unread = ~read & truths(array.is_valid())
    times = Times(
        np.where(read, days.astype(np.int64) + carry, 0),
        nanos.__getitem__,
        None if read.all() else ~read,
    )
    return times, unread if unread.any() else None


def period_type(period: str) -> pa.DataType:
    return pa.date32() if period == "day" else pa.string()


def period_key(day: date, period: str) -> date | str:
    """Name a day's period: the date, an ISO week such as 2026-W14, or a month such as 2026-03."""
    if period == "week":
        return "{:04}-W{:02}".format(*day.isocalendar())
    return f"{day.year:04}-{day.month:02}" if period == "month" else day


def period_numbers(times: Times, period: str) -> Integers:
    """Return a number for each row that is equal where the `period_key` is."""
    if period == "month":
        return times.days.astype("datetime64[D]").astype("datetime64[M]").view(np.int64)
    return (times.days + 3) // 7 if period == "week" else times.days  # 1970 began on a Thursday


def periods(times: Times, period: str) -> pa.Array:
    """Return the `period_key` of each row."""
    if period == "day":
        return wrap(times.days.astype(np.int32), times.null, pa.date32())
    first = int(times.days.min())
    offsets = times.days - first
    used = np.flatnonzero(np.bincount(offsets))
    names = [str(period_key(to_date(first + offset), period)) for offset in used.tolist()]
    indices = spread(np.arange(len(used), dtype=np.int32), offsets, used)
    return pa.DictionaryArray.from_arrays(wrap(indices, times.null), texts(names), safe=False)
