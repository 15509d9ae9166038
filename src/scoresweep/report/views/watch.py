"""The morning check: its alarms, and then its days."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median

from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import (
    CheckEntry,
    Number,
    Point,
    RequirementEntry,
    WatchDocument,
)
from scoresweep.report.text import EVERY_GROUP, WEEKDAYS, counted, figure, group_name, threshold
from scoresweep.report.views.view import View, warning_sections

_LEAST_ALARMS = 30
_MOST_PLACES = 7


def alarms_section(document: WatchDocument, most: int) -> Section:
    """Return the outcome, and the first alarms, each with its usual range."""
    alarms, day, checks = document["alarms"], document["day"], document["checks"]
    if not checks:
        return Section(f"NOT JUDGED: {day}", style="summary")
    if not alarms:
        return Section(f"NO ALARM on {day}: {counted(checks, 'check')} passed", style="passed")
    rows = [
        [
            group_name(each["key"]) or EVERY_GROUP,
            _name(each),
            "rose to" if each["value"] > each["high"] else "fell to",
            signal_value(each["signal"], each["value"]),
            usual_range(each["signal"], each["low"], each["high"]),
        ]
        for each in alarms[: max(most, _LEAST_ALARMS)]
    ]
    hidden = len(alarms) - len(rows)
    return Section(
        f"ALARM on {day}: {len(alarms):,} of {counted(checks, 'check')} failed",
        [Table("lllrn", rows, ("group", "signal", "", "value", "usual range"))]
        + [f"The JSON has {hidden:,} more, in smaller groups."] * bool(hidden),
        "failed",
    )


def unjudged_section(document: WatchDocument, most: int) -> Section:
    """Return the checks that fail a strict run for having no verdict."""
    if not (checks := document["not_judged"]):
        return Section("FAILED: strict, and an alert rate cannot alarm", style="failed")
    rows = [[group_name(e["key"]) or EVERY_GROUP, _name(e), e["reason"]] for e in checks[:most]]
    title = f"FAILED: strict, and {counted(len(checks), 'check')} not judged"
    return Section(title, [Table("lln", rows, ("group", "signal", ""))], "failed")


def days_section(document: WatchDocument) -> Section:
    """Return the signals of all rows, the newest day last."""
    window, thresholds = document["window"], document["thresholds"]
    days = document["days"][: window["days"]]
    volumes, *shares = zip(*(list(each.values())[2:] for each in days), strict=True)
    columns = [
        [f"{e['day']} {WEEKDAYS[date.fromisoformat(e['day']).weekday()]}" for e in days],
        [signal_value("volume", each) for each in volumes],
        *map(_aligned, shares),
    ]
    names = ["day", "volume", "no score", *(f"flagged at {_short(e)}" for e in thresholds), "psi"]
    parts: list[str | Table] = [
        Table("l" + "r" * len(names[1:]), list(zip(*columns, strict=True)), names)
    ]
    if any(_short(each) != threshold(each) for each in thresholds):
        parts.append(f"The exact thresholds: {', '.join(map(threshold, thresholds))}.")
    if document["dropped"]:
        parts.append(f"Left out: {counted(document['dropped'], 'row')} with a missing value.")
    title = f"{counted(document['rows'], 'row')} in {counted(window['days'], 'day')}"
    return Section(f"{title}, as of {window['as_of']}", parts, "groups", "Days")


def signal_value(signal: str, value: Number) -> str:
    if value is None:
        return "-"
    if signal.startswith("volume"):
        return f"{value:,.0f}" if float(value) >= 100 else figure("rows", value)
    return figure(signal, value)


def usual_range(signal: str, low: Number, high: Number) -> str:
    return f"{'up' if low is None else signal_value(signal, low)} to {signal_value(signal, high)}"


def _aligned(values: Sequence[float | None]) -> list[str]:
    """Spell a column with one number of places, which gives its middle value three digits."""
    middle = median([each for each in values if each] or [1])
    places = min(max(4, 2 - math.floor(math.log10(middle))), _MOST_PLACES)
    return ["-" if each is None else f"{each:.{places}f}" for each in values]


def _name(check: CheckEntry) -> str:
    return check["signal"] + (f" at {_short(check['threshold'])}" if "threshold" in check else "")


def _short(at: Number) -> str:
    """A default threshold has up to 17 digits."""
    exact = threshold(at)
    return exact if len(exact) <= 8 else f"{figure('threshold', at).removesuffix('.00')}..."


@dataclass(frozen=True)
class WatchView(View):
    document: WatchDocument
    list_checks: Callable[[], Sequence[RequirementEntry]] = tuple
    """Returns an entry for every signal of every group. The document leaves out those that pass."""

    @property
    def checks(self) -> Sequence[RequirementEntry]:
        return self.list_checks()

    @property
    def points(self) -> list[list[Point]]:
        return []

    def title(self, models: Sequence[str]) -> str:
        return f"The morning check of {models[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        if self.document["failures"] > len(self.document["alarms"]):
            yield unjudged_section(self.document, most)
        yield alarms_section(self.document, most)
        yield from warning_sections(self.document["warnings"], most)
        yield days_section(self.document)
