"""Warnings that depend on what was asked of a result."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from scoresweep.core.confusion import Confusion
from scoresweep.engine.cautions import dropped_volume, many_dropped
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.stats.metric import Metric


def metric_cautions(
    result: Result,
    metrics: Iterable[Metric],
    points: Sequence[Confusion] = (),
    judged: bool = False,
) -> list[str]:
    """Return the warnings that go with these metrics and points, and with a verdict if `judged`."""
    metrics = list(metrics)
    # This is lazy, so that the points are only searched for in a log that has unknown rows.
    metric_points = filter(None, (metric.cells_used(result) for metric in metrics))
    warnings = unlabelled_alerts(result, chain(metric_points, points))
    if any(metric.uses_volume for metric in metrics):
        about_volume = dropped_volume(result.provenance)
        if about_volume:
            return warnings + about_volume
    if judged or points:
        warnings += many_dropped(result.provenance, result.rows)
    return warnings


def budgets_in_groups(groups: GroupedResult, metrics: Mapping[str, Metric]) -> list[str]:
    """Warn that each group gets the whole of a budget of alerts.

    Groups that are only periods get no warning, since a budget for each period is usual.
    """
    names = [name for name, metric in metrics.items() if metric.has_budget]
    are_periods = len(groups.periods) == groups.keys.num_columns
    if not names or len(groups) == 1 or are_periods:
        return []
    return [
        f"In {', '.join(names)}, each group gets the whole budget, at a threshold of its own. For "
        "one threshold from all rows, give `at` (--at) and a metric that names no threshold, "
        "such as recall."
    ]


def unlabelled_alerts(result: Result, points: Iterable[Confusion]) -> list[str]:
    """With no control group, say how far the flagged rows with no label could move precision.

    The warning is about the point at which their share is highest.
    """
    if result.provenance.has_control or result.sweep.unknown in (0, result.rows):
        return []
    doubtful = [point for point in points if point.unknown_alerts]
    if not doubtful:
        return []
    point = max(doubtful, key=lambda point: point.unknown_alerts / point.alerts)
    place = "" if point.threshold is None else f" at threshold {point.threshold:.6g}"
    return [
        f"{point.unknown_alerts:,.0f} of the {point.alerts:,.0f} flagged rows{place} have no "
        f"label, so precision lies between {point.tp / point.alerts:.4f} and "
        f"{(point.tp + point.unknown_alerts) / point.alerts:.4f}. The confusion matrix counts "
        "only labelled rows. To estimate the others, give a control group (--control, "
        "--control-rate)."
    ]
