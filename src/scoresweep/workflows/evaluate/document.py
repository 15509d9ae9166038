"""What `scoresweep eval --json` prints: None for undefined, and "inf" for infinity."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

import numpy as np

from scoresweep.core.confusion import Confusion
from scoresweep.core.provenance import Provenance, Window
from scoresweep.core.quantities import Quantity
from scoresweep.core.scalars import json_number, listed
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.report.schema import (
    ClassesDocument,
    EvaluationDocument,
    EvaluationExtras,
    GroupEntry,
    IntervalEntry,
    RowCounts,
    WindowEntry,
)
from scoresweep.stats.checks import judge, requirement_checks
from scoresweep.stats.inference.intervals import IntervalSettings, intervals_of
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.cautions import budgets_in_groups, metric_cautions
from scoresweep.stats.metrics.operating_points import At, AtAlertBudget, threshold_at
from scoresweep.stats.metrics.parser import parse_alert_budget, parse_metric, parse_requirement
from scoresweep.stats.metrics.whole_log import AREAS
from scoresweep.workflows.checks import judged_part

Thresholds = Iterable[float] | float | None


def evaluation_document(
    result: Result,
    thresholds: Thresholds = None,
    metrics: Iterable[str] = (),
    intervals: IntervalSettings | None = None,
    require: Iterable[str] = (),
    groups: GroupedResult | None = None,
    gated: Iterable[Metric] = (),
    at: str | None = None,
    strict: bool = False,
) -> EvaluationDocument:
    """With a ceiling `at`, its point comes first, and bare quantities are taken there."""
    available = result.provenance.available
    ceiling = None if at is None else parse_alert_budget(at, available)
    named = {name: parse_metric(name, available, ceiling) for name in (*AREAS, *listed(metrics))}
    requirements = [parse_requirement(text, available, ceiling) for text in listed(require)]
    typed = result.thresholds_or_default(thresholds)
    if ceiling is not None:
        chosen = result.scale.shown(threshold_at(result, ceiling))
        typed = [chosen, *([] if thresholds is None else typed)]
        gated = [*gated, AtAlertBudget(ceiling.quantity, ceiling)]
    values = {name: json_number(each.value(result)) for name, each in named.items()}
    points = [result.at(None if each is None else result.rounded(each)) for each in typed]
    extras: EvaluationExtras = {} if ceiling is None else {"at": ceiling.text}
    given = [None if each is None else float(each) for each in typed]
    if given != [point.threshold for point in points]:
        extras["typed_thresholds"] = list(map(json_number, given))
    if undefined := [name for name, value in values.items() if value is None]:
        extras["undefined"] = {name: named[name].why_undefined(result) for name in undefined}
    asked = [*named.values(), *(each.metric for each in requirements), *gated]
    warnings = result.warnings + metric_cautions(result, asked, points, bool(requirements or gated))
    if intervals:
        found = intervals_of(result, _estimates(named, points), intervals)
        extras["intervals"] = {
            name: cast(IntervalEntry, each.to_dict()) for name, each in found.items()
        }
        warnings += dict.fromkeys(note for each in found.values() for note in each.warnings)
    if groups is not None:
        warnings += budgets_in_groups(groups, named)
    verdicts = judge(requirement_checks(requirements, result), strict)
    document: EvaluationDocument = {
        **row_counts(result),
        "metrics": values,
        "points": [point.to_dict() for point in points],
        **extras,
        **judged_part(verdicts, warnings, strict),
    }
    if groups is not None:
        document["groups"] = _groups(groups, typed, named)
    return document


def row_counts(result: Result) -> RowCounts:
    sweep, provenance = result.sweep, result.provenance
    counts: RowCounts = {
        "schema": 1,
        "rows": result.rows,
        "positives": sweep.positives,
        "negatives": sweep.negatives,
        "unknown": sweep.unknown,
        "dropped": provenance.dropped,
        "distinct_scores": result.distinct_scores,
        "left_out": dict(provenance.left_out),
    }
    if "per" in provenance.options:
        counts["per"] = list(provenance.options["per"])
    if provenance.source_rows is not None:
        counts["source_rows"] = provenance.source_rows
    if result.scale.reversed:
        counts["lower_is_positive"] = True
    if result.scale.missing is not None:
        counts["missing_score"] = provenance.options["missing_score"]
        counts["missing_score_rate"] = result.unscored / result.volume
    note_source(counts, provenance)
    if provenance.event_age_days is not None:
        counts["event_age_days"] = provenance.event_age_days
    if provenance.older_events:
        counts["events_within_maturity"] = provenance.older_events.share
    return counts


def note_source(document: RowCounts | ClassesDocument, provenance: Provenance) -> None:
    """Add which part of the source was read."""
    if provenance.unread_files:
        document["unread_files"] = dict(provenance.unread_files)
    if provenance.table_version is not None:
        document["table_version"] = provenance.table_version
    if provenance.calendar:
        document["window"] = window_entry(provenance.calendar.window)


def window_entry(window: Window) -> WindowEntry:
    return {
        "start": window.start.isoformat(),
        "end": window.end.isoformat(),
        "days": window.days,
        "empty_days": window.empty_days,
        "as_of": window.as_of.isoformat() if window.as_of else None,
    }


def _estimates(named: dict[str, Metric], points: list[Confusion]) -> dict[str, Metric]:
    """Return the metrics that can have an interval, with the precision and recall of each point."""
    estimates = {name: each for name, each in named.items() if each.method}
    for threshold in (point.threshold for point in points if point.threshold is not None):
        for name in ("precision", "recall"):
            estimates[f"{name}(threshold={threshold!r})"] = At(Quantity(name), threshold)
    return estimates


def _groups(
    groups: GroupedResult, thresholds: list[float], metrics: Mapping[str, Metric]
) -> list[GroupEntry]:
    values = {name: each.of_groups(groups).astype(np.float64) for name, each in metrics.items()}
    counts = [each.tolist() for each in (*groups.figures[:3], groups.counts["distinct_scores"])]
    tables = map(records, [values, *map(groups.point, thresholds)])
    return [
        {
            "key": key,
            "rows": positives + negatives + unknown,
            "positives": positives,
            "negatives": negatives,
            "unknown": unknown,
            "distinct_scores": distinct,
            "metrics": own,
            "points": points,
        }
        for key, positives, negatives, unknown, distinct, own, *points in zip(
            json_keys(groups), *counts, *tables, strict=True
        )
    ]


def records(columns: Mapping[str, Array]) -> Iterator[dict[str, Any]]:
    """Yield each row of some columns, ready for strict JSON."""
    lists = (
        values.tolist() if np.isfinite(values).all() else list(map(json_number, values.tolist()))
        for values in columns.values()
    )
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))


def json_keys(groups: GroupedResult) -> Iterator[dict[str, Any]]:
    """Yield each group's key, by the names of its columns."""
    names = groups.keys.column_names
    return (dict(zip(names, map(json_key, key), strict=True)) for key in groups.key_tuples)


def json_key(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
