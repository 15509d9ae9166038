"""The days of a result: its window, and those of them on which the log has rows.

A window is held as spans, and never as a list of its days. One row with a placeholder date, such
as 9999-12-31, makes a window of millions.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

Span = tuple[date, date]
"""The first and the last of some consecutive days."""

LONGEST_PAUSE = 366
"""Rows that lie more days than this from all others are taken to have a placeholder date."""
FEW_ROWS_A_DAY = 100
"""A filter that keeps fewer rows than this on its days may keep none on some days by chance."""
_WEEKEND = {5, 6}
_WEEKS_OF_A_HABIT = 3
_PERIODS = ("day", "week", "month")
_PERIOD = re.compile(rf"\s*({'|'.join(_PERIODS)})\s*\((.+)\)\s*", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Window:
    """The days that a result covers; `start` and `end` are both included."""

    start: date
    end: date
    days: int
    empty_days: int
    as_of: date | None = None


@dataclass(frozen=True, kw_only=True)
class Calendar:
    """The days of a window, and those of them that have rows."""

    spans: tuple[Span, ...]
    """The window, in order. Only that of merged results can have more than one span."""
    days_with_rows: frozenset[date]
    """Daily figures divide by these. A group, or a rare filter, has those of the whole log."""
    as_of: date | None = None
    maturity_days: int | None = None

    @cached_property
    def window(self) -> Window:
        days = sum((last - first).days + 1 for first, last in self.spans)
        return Window(
            start=self.spans[0][0],
            end=self.spans[-1][1],
            days=days,
            empty_days=days - len(self.days_with_rows),
            as_of=self.as_of,
        )

    def between(self, start: date, end: date) -> "Calendar":
        """Return the part of the calendar from one day to another."""
        spans = tuple(
            (max(first, start), min(last, end))
            for first, last in self.spans
            if first <= end and start <= last
        )
        # A calendar may be cut into thousands of single days, so the shorter list is the one tried.
        is_short = (end - start).days < len(self.days_with_rows)
        candidates = days_in([(start, end)]) if is_short else self.days_with_rows
        days = self.days_with_rows.intersection(day for day in candidates if start <= day <= end)
        return replace(self, spans=spans, days_with_rows=days)

    def missing_days(self) -> tuple[int, date] | None:
        """Count the empty days on which the log usually has rows, and return the first as well."""
        if not self.window.empty_days:
            return None
        usual = self._usual_weekdays()
        window_days = sum(_count_weekdays(span, usual) for span in self.spans)
        count = window_days - sum(1 for day in self.days_with_rows if day.weekday() in usual)
        if not count:
            return None
        empty_days = (day for day in days_in(self.spans) if day not in self.days_with_rows)
        return count, next(day for day in empty_days if day.weekday() in usual)

    def _usual_weekdays(self) -> set[int]:
        """Return the days of the week on which the log has rows as a rule. Monday is 0."""
        weeks = Counter(day.weekday() for day in self.days_with_rows)
        most_weeks = max(weeks.values())
        if most_weeks >= _WEEKS_OF_A_HABIT:
            return {weekday for weekday, count in weeks.items() if 2 * count >= most_weeks}
        # So short a log shows no habit, but a weekend with no rows needs none.
        return set(range(7)) - _WEEKEND if _WEEKEND.isdisjoint(weeks) else set(range(7))


def days_in(spans: Iterable[Span]) -> Iterator[date]:
    for first, last in spans:
        yield from map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1))


def united(spans: Iterable[Span], longest_gap: int = 0) -> tuple[Span, ...]:
    """Return the fewest spans that hold these, and any gaps of up to so many days between them."""
    joined: list[Span] = []
    for first, last in sorted(spans):
        if joined and (first - joined[-1][1]).days <= longest_gap + 1:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return tuple(joined)


@lru_cache(maxsize=64)  # A job saves thousands of groups that have the same days.
def spans_of(days: frozenset[date], longest_gap: int = 0) -> tuple[Span, ...]:
    return united(((day, day) for day in days), longest_gap)


def spans_to_json(spans: Iterable[Span]) -> list[list[str]]:
    return [[first.isoformat(), last.isoformat()] for first, last in spans]


def spans_from_json(stored: Iterable[Sequence[str]]) -> tuple[Span, ...]:
    """Read what `spans_to_json` wrote, or raise ValueError or TypeError."""
    spans = [(date.fromisoformat(first), date.fromisoformat(last)) for first, last in stored]
    if any(first > last for first, last in spans):
        raise ValueError("a span of its days ends before it starts")
    return united(spans)


def _count_weekdays(span: Span, weekdays: set[int]) -> int:
    """Count the days of a span that fall on these days of the week."""
    first, last = span
    weeks, extra_days = divmod((last - first).days + 1, 7)
    extra_weekdays = {(first.weekday() + offset) % 7 for offset in range(extra_days)}
    return weeks * len(weekdays) + len(extra_weekdays & weekdays)


# Periods in `by` and `per`, such as "week(ts)"


def split_period(typed: str) -> tuple[str, str | None]:
    """Return the column of a part of `by` or `per`, and "day", "week", "month" or None."""
    match = _PERIOD.fullmatch(typed)
    if match is None:
        return typed, None
    period, column = match.groups()
    return column.strip(), period.lower()


def period_of_per(settings: Mapping[str, Any]) -> tuple[str, str] | None:
    """Return the column and the name of the shortest period in `per`. `time` itself is a day."""
    parts = [split_period(part) for part in settings.get("per", ()) if isinstance(part, str)]
    time = settings.get("time")
    if (time, None) in parts:
        parts.append((str(time), "day"))
    for shortest in _PERIODS:
        for column, period in parts:
            if period == shortest:
                return column, shortest
    return None
