"""What `scoresweep watch --json` prints, its figures under flat names, and what its charts draw."""

from itertools import product
from typing import Any, cast

from scoresweep.core.scalars import json_number
from scoresweep.report.schema import AlarmEntry, CheckEntry, SignalHistory, WatchDocument
from scoresweep.stats.checks import Check, UsualRange, Verdict, run_passed
from scoresweep.workflows.evaluate.document import records, window_entry
from scoresweep.workflows.flat import Flat, flat
from scoresweep.workflows.watch.alarms import WatchResult

_MOST_CHARTS_OF_GROUPS = 12


def watch_document(result: WatchResult, *, days_of_groups: bool) -> WatchDocument:
    """Return the JSON. Only it shows the days of each group, so a view can do without them."""
    assert result.provenance.calendar is not None
    thresholds = [signal.threshold for signal in result.signals if signal.threshold is not None]
    document: WatchDocument = {
        "schema": 1,
        "passed": run_passed(result.verdicts),
        "day": result.days[-1].isoformat(),
        "confidence": result.confidence,
        "strict": result.strict,
        "checks": len(result.verdicts) - len(result.not_judged),
        "failures": sum(verdict.passed is False for verdict in result.verdicts),
        "alarms": [_alarm_entry(verdict.check) for _, _, verdict in result.alarms],
        "not_judged": [
            {**_check_entry(verdict.check), "reason": str(verdict.check.why_not_judged)}
            for verdict in result.not_judged
        ],
        "thresholds": [json_number(threshold) for threshold in thresholds],
        "days": _day_entries(result, len(result.keys) if days_of_groups else 1),
        "rows": result.rows,
        "dropped": result.provenance.dropped,
        "window": window_entry(result.provenance.calendar.window, result.provenance),
        "warnings": result.warnings,
    }
    if result.beyond_scores:
        document["cannot_fail"] = list(result.beyond_scores.values())
    if remedy := result.verdicts[0].remedy:
        document["remedy"] = remedy
    return document


def alarms_first(result: WatchResult) -> list[Verdict]:
    """Return every verdict, as a job and JUnit list them."""
    alarms = [verdict for _, _, verdict in result.alarms]
    usual = [verdict for verdict in result.verdicts if verdict.met]
    return alarms + usual + result.not_judged


def flat_watch(result: WatchResult) -> Flat:
    """Return the number of alarms, and the signals of the day that was judged."""
    overall, *groups = records({signal.label: signal.values[:, -1] for signal in result.signals})
    counts = {"alarms": len(result.alarms), "checks": len(result.verdicts) - len(result.not_judged)}
    parts = [
        (key, flat(values.items())) for key, values in zip(result.keys[1:], groups, strict=True)
    ]
    return flat((counts | overall).items(), parts)


def signal_histories(result: WatchResult) -> list[SignalHistory]:
    """Return each signal of all rows that has a value, and then the first alarms of groups."""
    of_all_rows = [(0, signal, result.verdict(0, signal)) for signal in result.signals]
    of_groups = [(series, signal, alarm) for series, signal, alarm in result.alarms if series]
    histories = []
    for series, signal, verdict in of_all_rows + of_groups[:_MOST_CHARTS_OF_GROUPS]:
        columns = {
            "value": signal.values[series],
            "low": signal.low[series],
            "high": signal.high[series],
        }
        days = [
            {"day": day.isoformat(), **figures, "alarm": False}
            for day, figures in zip(result.days, records(columns), strict=True)
        ]
        days[-1]["alarm"] = verdict.met is False
        if any(day["value"] is not None for day in days):
            histories.append(SignalHistory(signal.label, result.keys[series], days))
    return histories


def _day_entries(result: WatchResult, series_count: int) -> list[dict[str, Any]]:
    keys = [dict(key) for key in result.keys[:series_count]]
    days = [day.isoformat() for day in result.days]
    columns = {signal.label: signal.values[:series_count].ravel() for signal in result.signals}
    return [
        {"key": key, "day": day, **values}
        for (key, day), values in zip(product(keys, days), records(columns), strict=True)
    ]


def _check_entry(check: Check) -> CheckEntry:
    entry: CheckEntry = {"signal": check.subject["signal"], "key": dict(check.key)}
    if "threshold" in check.subject:
        entry["threshold"] = check.subject["threshold"]
    return entry


def _alarm_entry(check: Check) -> AlarmEntry:
    assert isinstance(check.limit, UsualRange)
    entry: dict[str, Any] = {
        **_check_entry(check),
        "value": json_number(check.value),
        "low": json_number(check.limit.low),
        "high": json_number(check.limit.high),
    }
    if check.why_undefined:
        entry["reason"] = check.why_undefined
    return cast(AlarmEntry, entry)
