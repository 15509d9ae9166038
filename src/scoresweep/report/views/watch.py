"""The view of `watch`: the alarms of monitoring, and then its days."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median

from scoresweep.core.errors import counted
from scoresweep.report.charts.daily import add_signals
from scoresweep.report.charts.drawing import Drawing
from scoresweep.report.layout import Part, Section, Table, list_length
from scoresweep.report.schema import (
    AlarmEntry,
    ChartData,
    CheckEntry,
    Number,
    RequirementEntry,
    WatchDocument,
)
from scoresweep.report.text import (
    EVERY_GROUP,
    WEEKDAYS,
    figure,
    group_name,
    signal_and_range,
    signal_value,
    threshold,
)
from scoresweep.report.views.rows import inputs_section
from scoresweep.report.views.view import View, warning_sections

_LEAST_ALARMS = 30
"""The alarms that any medium has room for."""
_MOST_PLACES = 7
_LONGEST_THRESHOLD = 8


@dataclass(frozen=True)
class WatchView(View):
    document: WatchDocument
    list_checks: Callable[[], Sequence[RequirementEntry]] = tuple
    """Returns an entry for every signal of every group. The document leaves out those that pass."""

    @property
    def checks(self) -> Sequence[RequirementEntry]:
        return self.list_checks()

    def title(self, subjects: Sequence[str]) -> str:
        return f"Monitoring of {subjects[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        yield from _sections_without_evidence(self.document, most)
        if self.document["checks"] and (self.document["alarms"] or self.passed):
            yield _alarms_section(self.document, most)
        yield from warning_sections(self.document["warnings"], most)
        yield days_section(self.document)

    def drawing(self, data: ChartData) -> Drawing:
        drawing = Drawing(subjects=[data.provenance.score])
        add_signals(drawing, data.signals)
        return drawing

    def inputs(self, data: ChartData) -> Section:
        return inputs_section(data.provenance, hidden=("no_labels", "missing_score"))


def _alarms_section(document: WatchDocument, most: int) -> Section:
    """Return the outcome, and the first alarms, each with its usual range."""
    alarms = document["alarms"]
    day = document["day"]
    checks = counted(document["checks"], "check")
    if not alarms:
        return Section(f"NO ALARM on {day}: {checks} passed", _not_judged_parts(document), "passed")
    rows = [
        [
            group_name(alarm["key"]) or EVERY_GROUP,
            _signal_name(alarm),
            *_alarm_cells(alarm),
        ]
        for alarm in alarms[: max(list_length(most), _LEAST_ALARMS)]
    ]
    parts: list[Part] = [Table("lllrn", rows, ("group", "signal", "", "value", "usual range"))]
    stuck_reasons = dict.fromkeys(alarm["reason"] for alarm in alarms if "reason" in alarm)
    parts += [f"Stuck: {reason}." for reason in stuck_reasons]
    if len(rows) < len(alarms):
        parts.append(f"The JSON has {len(alarms) - len(rows):,} more, in smaller groups.")
    parts += _not_judged_parts(document)
    return Section(f"ALARM on {day}: {len(alarms):,} of {checks} failed", parts, "failed")


def _alarm_cells(alarm: AlarmEntry) -> list[str]:
    """Return what happened, the value and the usual range."""
    if "reason" in alarm:
        return ["scores stuck", signal_value(alarm["signal"], alarm["value"]), "-"]
    change = "rose to" if alarm["value"] > alarm["high"] else "fell to"
    return [change, *signal_and_range(alarm["signal"], alarm["value"], alarm["low"], alarm["high"])]


def _not_judged_parts(document: WatchDocument) -> list[Part]:
    """Return a line on the checks that had too little data, unless they fail the run."""
    checks = [check for check in document["not_judged"] if check["reason"] != "no rows"]
    if not checks or document["failures"] > len(document["alarms"]):
        return []
    reasons = ", or ".join(sorted({check["reason"] for check in checks}))
    return [f"Not judged, for having {reasons}: {counted(len(checks), 'check')}. See the JSON."]


def _sections_without_evidence(document: WatchDocument, most: int) -> Iterator[Section]:
    """Yield what fails the run, other than its alarms."""
    if document["failures"] == len(document["alarms"]):
        return
    checks = document["not_judged"]
    rows = [
        [group_name(check["key"]) or EVERY_GROUP, _signal_name(check), check["reason"]]
        for check in checks[: list_length(most)]
    ]
    table = Table("lln", rows, ("group", "signal", ""))
    if "remedy" in document:
        title = f"NOT JUDGED: {document['day']}, so the run fails"
        yield Section(title, [table, f"{document['remedy']}."], "failed")
        return
    if reasons := document.get("cannot_fail"):
        sentences: list[Part] = [f"It cannot catch a regression: {why}." for why in reasons]
        yield Section("FAILED: an alert rate cannot alarm", sentences, "failed")
    if checks and document["strict"]:
        title = f"FAILED: strict, and {counted(len(checks), 'check')} not judged"
        yield Section(title, [table], "failed")


def days_section(document: WatchDocument) -> Section:
    """Return the signals of all rows, with the newest day last."""
    window = document["window"]
    thresholds = document["thresholds"]
    days = document["days"][: window["days"]]
    signals = [name for name in days[0] if name not in ("key", "day", "volume")]
    columns = [
        [_with_weekday(day["day"]) for day in days],
        [signal_value("volume", day["volume"]) for day in days],
        *(_aligned([day[signal] for day in days]) for signal in signals),
    ]
    alert_rates = [f"flagged at {_short_threshold(at)}" for at in thresholds]
    header = ["day", "volume", "no score", *alert_rates, "psi"]
    parts: list[Part] = [Table.of_figures(list(zip(*columns, strict=True)), header)]
    if any(_short_threshold(at) != threshold(at) for at in thresholds):
        parts.append(f"The exact thresholds: {', '.join(map(threshold, thresholds))}.")
    if document["dropped"]:
        parts.append(f"Left out: {counted(document['dropped'], 'row')} with a missing value.")
    title = f"{counted(document['rows'], 'row')} in {counted(window['days'], 'day')}"
    return Section(f"{title}, as of {window['as_of']}", parts, "groups", "Days")


def _with_weekday(day: str) -> str:
    return f"{day} {WEEKDAYS[date.fromisoformat(day).weekday()]}"


def _aligned(values: Sequence[float | None]) -> list[str]:
    """Write a column with one number of places, which gives its median three digits."""
    typical = median([value for value in values if value] or [1])
    places = min(max(4, 2 - math.floor(math.log10(typical))), _MOST_PLACES)
    return ["-" if value is None else f"{value:.{places}f}" for value in values]


def _signal_name(check: CheckEntry) -> str:
    if "threshold" in check:
        return f"{check['signal']} at {_short_threshold(check['threshold'])}"
    return check["signal"]


def _short_threshold(at: Number) -> str:
    """Return a threshold that fits a heading. A default one has up to 17 digits."""
    exact = threshold(at)
    if len(exact) <= _LONGEST_THRESHOLD:
        return exact
    return f"{figure('threshold', at).removesuffix('.00')}..."
