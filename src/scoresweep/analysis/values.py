"""The value of any metric on a log, or the reason that it has none."""

import math
from typing import Any

import numpy as np

from scoresweep.analysis import ranks, search
from scoresweep.analysis.calibration import mean_loss
from scoresweep.analysis.log import Log, numbers
from scoresweep.vocabulary.confusion import Confusion
from scoresweep.vocabulary.metrics import LOSSES, At, Best, Metric, Partial, Top
from scoresweep.vocabulary.remarks import missing_class, why_undefined


def gini(roc_auc: Any) -> Any:
    return 2 * roc_auc - 1


def value_of(log: Log, metric: Metric) -> float:
    """Return the value of a metric other than the counted facts; NaN if it is undefined."""
    if isinstance(metric, At | Top | Best):
        point = _point(log, metric)
        return math.nan if point is None else metric.quantity.of(point)
    if isinstance(metric, Partial):
        return ranks.partial_area(log, metric)
    if metric.name in LOSSES:
        return mean_loss(log, metric.name)
    summary = log.sweep.summary
    return float(gini(summary.roc_auc) if metric.name == "gini" else getattr(summary, metric.name))


def why_no_value(log: Log, metric: Metric) -> str:
    """Return why a metric that is NaN has no value, as a clause."""
    one_class = missing_class(log.sweep.positives, log.sweep.negatives)
    if isinstance(metric, At | Top | Best):
        if point := _point(log, metric):
            return why_undefined(metric.name, point)
        if math.isnan(value_of(log, Best(metric.quantity))):
            return why_undefined(metric.name, log.at(float(log.sweep.highest[0])))
        return "no threshold meets the constraints"
    if metric.name in LOSSES:
        return "a score lies outside [0, 1]"
    if metric.name == "event_age_days":
        return "no event has a time before as_of"
    return one_class or "it has no value"


def _point(log: Log, metric: At | Top | Best) -> Confusion | None:
    if isinstance(metric, At):
        return log.at(log.rounded(metric.threshold))
    if isinstance(metric, Best):
        return search.best(log, metric)
    alerts = metric.alerts(log.sweep.total.tp + log.sweep.total.fp)
    scores, flagged = ranks.top(log, np.array([alerts]))
    return log.point(scores.item(), numbers(flagged))
