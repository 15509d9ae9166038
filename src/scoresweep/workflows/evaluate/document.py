"""What `scoresweep eval --json` prints: None for undefined, and "inf" for infinity."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

import numpy as np

from scoresweep.core.confusion import Confusion
from scoresweep.core.days import Window
from scoresweep.core.provenance import Provenance
from scoresweep.core.quantities import Quantity
from scoresweep.core.scalars import json_number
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
    typed_thresholds,
)
from scoresweep.stats.checks import judge, requirement_checks
from scoresweep.stats.inference.intervals import intervals_of
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.cautions import budgets_in_groups, metric_cautions
from scoresweep.stats.metrics.operating_points import At, AtAlertBudget, threshold_at
from scoresweep.stats.metrics.parser import parse_alert_budget, parse_metric, parse_requirement
from scoresweep.stats.metrics.whole_log import AREAS
from scoresweep.workflows.checks import judged_part
from scoresweep.workflows.evaluate.question import Question
from scoresweep.workflows.flat import (
    Flat,
    evaluation_figures,
    flat,
)


def evaluation_document(
    result: Result,
    question: Question,
    groups: GroupedResult | None = None,
    gated: Iterable[Metric] = (),
) -> EvaluationDocument:
    """Answer a question about a result and its groups.

    `gated` are the metrics that the caller judges itself. They only get their warnings here.
    """
    available = result.provenance.available
    budget = None if question.at is None else parse_alert_budget(question.at, available)
    metrics = {name: parse_metric(name, available, budget) for name in (*AREAS, *question.metrics)}
    requirements = [parse_requirement(text, available, budget) for text in question.require]
    judged = [*(requirement.metric for requirement in requirements), *gated]

    extras: EvaluationExtras = {}
    thresholds: list[Any] = result.thresholds_or_default(question.thresholds)
    if budget is not None:
        extras["at"] = budget.text
        chosen = result.scale.shown(threshold_at(result, budget))
        thresholds = [chosen, *(question.thresholds or ())]
        judged.append(AtAlertBudget(budget.quantity, budget))
    points = [result.at(None if typed is None else result.rounded(typed)) for typed in thresholds]
    as_typed = [None if typed is None else float(typed) for typed in thresholds]
    if as_typed != [point.threshold for point in points]:
        extras["typed_thresholds"] = list(map(json_number, as_typed))

    values = {name: json_number(metric.value(result)) for name, metric in metrics.items()}
    undefined = [name for name, value in values.items() if value is None]
    if undefined:
        extras["undefined"] = {name: metrics[name].why_undefined(result) for name in undefined}

    warnings = result.warnings
    warnings += metric_cautions(result, [*metrics.values(), *judged], points, bool(judged))
    if question.intervals:
        intervals = intervals_of(result, _with_intervals(metrics, points), question.intervals)
        extras["intervals"] = {
            name: cast(IntervalEntry, interval.to_dict()) for name, interval in intervals.items()
        }
        warnings += dict.fromkeys(
            warning for interval in intervals.values() for warning in interval.warnings
        )
    if groups is not None:
        warnings += budgets_in_groups(groups, metrics)

    verdicts = judge(requirement_checks(requirements, result), question.strict)
    document: EvaluationDocument = {
        **row_counts(result),
        "metrics": values,
        "points": [point.to_dict() for point in points],
        **extras,
        **judged_part(verdicts, warnings, question.strict),
    }
    if groups is not None:
        document["groups"] = _group_entries(groups, thresholds, metrics)
    return document


def row_counts(result: Result) -> RowCounts:
    """Return the part of every document that says which rows it covers."""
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
    if provenance.control_rows:
        counts["control_rows"] = provenance.control_rows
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
        document["window"] = window_entry(provenance.calendar.window, provenance)


def window_entry(window: Window, provenance: Provenance) -> WindowEntry:
    entry: WindowEntry = {
        "start": window.start.isoformat(),
        "end": window.end.isoformat(),
        "days": window.days,
        "empty_days": window.empty_days,
        "as_of": window.as_of.isoformat() if window.as_of else None,
    }
    if timezone := provenance.options.get("timezone"):
        entry["timezone"] = timezone
    return entry


def _with_intervals(metrics: dict[str, Metric], points: list[Confusion]) -> dict[str, Metric]:
    """Return the metrics that can have an interval, with the precision and recall of each point."""
    chosen = {name: metric for name, metric in metrics.items() if metric.method}
    for threshold in (point.threshold for point in points if point.threshold is not None):
        for name in ("precision", "recall"):
            chosen[f"{name}(threshold={threshold!r})"] = At(Quantity(name), threshold)
    return chosen


def _group_entries(
    groups: GroupedResult, thresholds: list[float], metrics: Mapping[str, Metric]
) -> list[GroupEntry]:
    positives, negatives, unknown = (counts.tolist() for counts in groups.figures[:3])
    distinct_scores = groups.counts["distinct_scores"].tolist()
    values = records(
        {name: metric.of_groups(groups).astype(np.float64) for name, metric in metrics.items()}
    )
    points = [records(groups.point(threshold)) for threshold in thresholds]
    return [
        {
            "key": key,
            "rows": positives[number] + negatives[number] + unknown[number],
            "positives": positives[number],
            "negatives": negatives[number],
            "unknown": unknown[number],
            "distinct_scores": distinct_scores[number],
            "metrics": next(values),
            "points": [next(at_threshold) for at_threshold in points],
        }
        for number, key in enumerate(json_keys(groups))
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
    """Return a value of a group's key as JSON can hold it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def flat_evaluation(document: Mapping[str, Any]) -> Flat:
    """Return an evaluation's figures and its groups'."""
    thresholds = typed_thresholds(document)
    groups = (
        (group["key"], flat(evaluation_figures(group, thresholds)))
        for group in document.get("groups", ())
    )
    return flat(evaluation_figures(document, thresholds), groups)
