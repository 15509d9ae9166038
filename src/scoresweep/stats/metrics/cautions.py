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
    """Return the warnings for one who is shown these metrics and points, or a verdict."""
    metrics = list(metrics)
    used = (each.cells_used(result) for each in metrics)  # found only if rows are unknown
    warnings = unlabelled_alerts(result, chain(filter(None, used), points))
    if any(each.uses_volume for each in metrics) and (lost := dropped_volume(result.provenance)):
        return warnings + lost
    return warnings + many_dropped(result.provenance, result.rows) * (judged or bool(points))


def budgets_in_groups(groups: GroupedResult, metrics: Mapping[str, Metric]) -> list[str]:
    """Warn of a number of alerts that every group may spend. A period has a budget of its own."""
    names = [name for name, each in metrics.items() if each.has_budget]
    if not names or len(groups) == 1 or len(groups.periods) == groups.keys.num_columns:
        return []
    return [
        f"In {', '.join(names)}, each group gets the whole budget, at a threshold of its own. For "
        "one threshold from all rows, give `at` (--at) and a bare quantity, such as recall."
    ]


def unlabelled_alerts(result: Result, points: Iterable[Confusion]) -> list[str]:
    """With no control group, say how far the flagged rows with no label could move precision.

    It speaks of the point at which their share is highest.
    """
    if result.provenance.has_control or result.sweep.unknown in (0, result.rows):
        return []
    if not (doubtful := [point for point in points if point.unknown_alerts]):
        return []
    point = max(doubtful, key=lambda each: each.unknown_alerts / each.alerts)
    place = "" if point.threshold is None else f" at threshold {point.threshold:.6g}"
    return [
        f"{point.unknown_alerts:,.0f} of the {point.alerts:,.0f} flagged rows{place} have no "
        f"label, so precision lies between {point.tp / point.alerts:.4f} and "
        f"{(point.tp + point.unknown_alerts) / point.alerts:.4f}. The cells count only labelled "
        "rows. To estimate the others, give a control group (--control, --control-rate)."
    ]
