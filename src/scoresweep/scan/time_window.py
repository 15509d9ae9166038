"""The days whose rows are evaluated: those that are mature, and recent enough."""

import re
from collections.abc import Set
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from numbers import Integral
from typing import Any

from scoresweep.core.days import Calendar
from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.core.time_zone import Zone, read_zone, today
from scoresweep.scan.columns.temporal import FIRST_DAY, day_number, to_date, why_not_a_time

_DAYS = re.compile(r"(?i)\s*(?P<count>\d{1,9})\s*(?:d|days?|(?P<weeks>w|weeks?))?\s*")


@dataclass(frozen=True)
class Bounds:
    """The ends of the window, as days from 1970. Both are included, and None is no limit."""

    as_of: date | None = None
    maturity: int | None = None
    first: int | None = None
    last: int | None = None
    zone: Zone = None
    """Where the days begin."""

    def rules_out(self, low: int, high: int) -> str | None:
        """Say why no day from `low` to `high` is wanted, if there is one reason."""
        if self.last is not None and low > self.last:
            return "immature"
        return "before_window" if self.first is not None and high < self.first else None

    @property
    def start_and_end(self) -> tuple[date | None, date | None]:
        """The first day, and the day after the last."""
        start = None if self.first is None else to_date(self.first)
        end = None if self.last is None else to_date(self.last + 1)
        return start, end

    def calendar(self, days_with_rows: Set[int]) -> Calendar:
        """Return the window's days. An open end is the first or last day that has rows."""
        first = min(days_with_rows) if self.first is None else self.first
        last = max(days_with_rows) if self.last is None else self.last
        return Calendar(
            spans=((to_date(first), to_date(last)),),
            days_with_rows=frozenset(map(to_date, days_with_rows)),
            as_of=self.as_of,
            maturity_days=self.maturity,
        )

    def __str__(self) -> str:
        if self.last is None:
            return "all days"
        start = "up" if self.first is None else f"from {to_date(self.first)}"
        maturity = "" if self.maturity is None else f", maturity {self.maturity}d"
        return f"{start} to {to_date(self.last)} (as of {self.as_of}{maturity})"


def day_of_run(options: Options) -> date:
    """Return `as_of`, which is by default today."""
    zone = read_zone(options.timezone)
    return today(zone) if options.as_of is None else parse_date(options.as_of, "as_of", zone)


def takes_labels_as_they_are(options: Options) -> bool:
    """Whether `maturity` is "none", which says that no label is still to come."""
    return isinstance(options.maturity, str) and options.maturity.strip().lower() == "none"


def window_bounds(options: Options) -> Bounds:
    """Return the window that `as_of`, `maturity` and `last` give."""
    if takes_labels_as_they_are(options):
        options = replace(options, maturity=None)
    zone = read_zone(options.timezone)
    given = [name for name in ("as_of", "maturity", "last") if getattr(options, name) is not None]
    timed_events = options.events is not None and options.events.time is not None
    if not given and not timed_events:
        return Bounds(zone=zone)
    as_of = day_of_run(options)
    # `as_of` alone has a use with no `time`: it says which events were known.
    only_dates_events = timed_events and given == ["as_of"]
    if options.time is None and given and not only_dates_events:
        raise InputError(f"{given[-1]} needs time (--time), the column that dates each row.")
    if options.time is None or not given:
        return Bounds(as_of, zone=zone)
    maturity = None if options.maturity is None else parse_days(options.maturity, "maturity")
    last = day_number(as_of) - (maturity or 0) - 1
    first = None
    if options.last is not None:
        days = parse_days(options.last, "last")
        if days == 0:
            raise InputError('last must be at least one day, such as "30d".')
        first = last - days + 1
    if (last if first is None else first) < FIRST_DAY:
        raise InputError("The window would start before the year 1. Shorten maturity or last.")
    return Bounds(as_of, maturity, first, last, zone)


def parse_days(value: Any, option: str) -> int:
    """Read a whole number of days: "60d", "8w", 60 or a timedelta."""
    if isinstance(value, timedelta):
        if value.days >= 0 and value == timedelta(value.days):
            return value.days
    elif isinstance(value, str | Integral) and (match := _DAYS.fullmatch(str(value))):
        count = int(match["count"])
        return 7 * count if match["weeks"] else count
    raise InputError(f'{option} must be a whole number of days, such as "60d", not {value!r}.')


def parse_date(value: Any, option: str, zone: Zone = None) -> date:
    """Read a date, given as an object or as ISO text. A time must be a midnight in the zone."""
    if isinstance(value, datetime):
        offset_of_zone = zone.utcoffset(value) if zone else timedelta()
        if value.time() != time() or value.utcoffset() not in (None, offset_of_zone):
            raise InputError(f"{option} must be a date, such as 2026-03-31, not the time {value}.")
        return value.date()
    if isinstance(value, date):
        return value
    try:
        return date.fromisoformat(str(value).strip())
    except ValueError:
        if re.match(r"\s*\d{4}-\d\d-\d\d[T ]\d", str(value)):
            cause = "It must be a day, with no time."
        else:
            cause = why_not_a_time(str(value))
        raise InputError(f"{option} is {value!r}. {cause} Write it as 2026-03-31.") from None
