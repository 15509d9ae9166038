"""What `scoresweep watch --json` prints, what a job takes of it, and what its charts draw."""

from itertools import product
from typing import Any

from scoresweep.core.scalars import json_number
from scoresweep.report.schema import (
    AlarmEntry,
    CheckEntry,
    RequirementEntry,
    SignalHistory,
    WatchDocument,
)
from scoresweep.workflows.evaluate.document import json_key, records, window_entry
from scoresweep.workflows.watch.alarms import WatchResult
from scoresweep.workflows.watch.signals import Verdicts

_DRAWN_ALARMS = 12


def watch_document(result: WatchResult, groups_days: bool = True) -> WatchDocument:
    """Without `groups_days`, which only the JSON shows, "days" has those of all rows."""
    keys, days = _keys(result), [day.isoformat() for day in result.days]
    listed = keys if groups_days else keys[:1]
    values = records({each.label: each.values[: len(listed)].ravel() for each in result.signals})
    assert result.provenance.calendar is not None
    document: WatchDocument = {
        "schema": 1,
        "day": days[-1],
        "confidence": result.confidence,
        "checks": sum(int(each.judged.sum()) for each in result.signals),
        "alarms": [_alarm(each, keys[series], series) for series, each in result.alarms],
        "not_judged": [
            {**_check(each, keys[series]), "reason": why} for series, each, why in result.unjudged
        ],
        "thresholds": [json_number(e.threshold) for e in result.signals if e.threshold is not None],
        "days": [
            {"key": key, "day": day, **own}
            for (key, day), own in zip(product(listed, days), values, strict=True)
        ],
        "rows": result.rows,
        "dropped": result.provenance.dropped,
        "window": window_entry(result.provenance.calendar.window),
        "warnings": result.warnings,
    }
    if result.blind:
        document["cannot_fail"] = list(result.blind.values())
    return document


def watch_requirements(result: WatchResult) -> list[RequirementEntry]:
    """Return an entry for each signal of all rows and of each group, with the alarms first."""
    keys, day, entries = _keys(result), result.days[-1], []
    usual = [(n, each, "") for each in result.signals for n in each.usual.nonzero()[0].tolist()]
    alarms = [(*each, "") for each in result.alarms]
    for outcome, checks in ((False, alarms), (True, usual), (None, result.unjudged)):
        for series, each, why in checks:
            found = _alarm(each, keys[series], series)
            entry: RequirementEntry = {
                "requirement": f"{each.label} must be in its usual range",
                "signal": each.name,
                "day": day.isoformat(),
                "value": found["value"],
                "low": found["low"],
                "high": found["high"],
                "passed": outcome,
            }
            if series:
                entry["key"] = keys[series]
            if "threshold" in found:
                entry["threshold"] = found["threshold"]
            if outcome and each.threshold in result.blind:
                entry["cannot_fail"] = result.blind[each.threshold]
            if why:
                entry["reason"] = why
            entries.append(entry)
    return entries


def signal_histories(result: WatchResult) -> list[SignalHistory]:
    """Return each signal of all rows that has a value, and then the first alarms of groups."""
    keys, histories = _keys(result), []
    of_groups = [alarm for alarm in result.alarms if alarm[0]][:_DRAWN_ALARMS]
    for series, each in [*((0, each) for each in result.signals), *of_groups]:
        columns = {"value": each.values[series], "low": each.low[series], "high": each.high[series]}
        days = [
            {"day": day.isoformat(), **own, "alarm": False}
            for day, own in zip(result.days, records(columns), strict=True)
        ]
        days[-1]["alarm"] = bool(each.alarms[series])
        if any(day["value"] is not None for day in days):
            histories.append(SignalHistory(each.label, keys[series], days))
    return histories


def _keys(result: WatchResult) -> list[dict[str, Any]]:
    names = result.keys.column_names
    return [{}, *(dict(zip(names, map(json_key, key), strict=True)) for key in result.key_tuples)]


def _check(signal: Verdicts, key: dict[str, Any]) -> CheckEntry:
    entry: CheckEntry = {"signal": signal.name, "key": key}
    if signal.threshold is not None:
        entry["threshold"] = json_number(signal.threshold)
    return entry


def _alarm(signal: Verdicts, key: dict[str, Any], series: int) -> AlarmEntry:
    value, low, high = (
        json_number(each[series, -1].item()) for each in (signal.values, signal.low, signal.high)
    )
    return {**_check(signal, key), "value": value, "low": low, "high": high}
