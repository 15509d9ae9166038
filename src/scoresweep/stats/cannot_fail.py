"""Why a requirement or a gate could not catch a regression, from what its metric declares."""

import math
from collections.abc import Collection
from typing import NamedTuple, Protocol

from scoresweep.core.constraints import Limit
from scoresweep.core.quantities import HIGHER, Range, Traits
from scoresweep.engine.result import Result
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.operating_points import At, AtAlertBudget


class Declared(Protocol):
    """A metric, of two classes or of many."""

    @property
    def traits(self) -> Traits: ...

    @property
    def range(self) -> Range: ...


class Side(NamedTuple):
    """What a check limits: a metric, from below or from above."""

    metric: Declared
    is_floor: bool


def wrong_way(side: Side, others: Collection[Side]) -> str | None:
    """A volume can be wrong either way, and so can a metric that is limited on both sides."""
    traits, higher = side.metric.traits, side.metric.traits.better == HIGHER
    if side.is_floor == higher or traits.is_volume or Side(side.metric, higher) in others:
        return None
    better, worse = ("higher", "fall") if higher else ("lower", "rise")
    return f"{traits.name} is better when {better}, and nothing limits its {worse}. Turn it around"


def out_of_range(metric: Declared, limit: Limit) -> str | None:
    low, high, _ = metric.range
    if not (limit.met_by(low) and limit.met_by(high)):
        return None
    end = f"below {low:.4g}" if limit.is_floor else f"above {high:.4g}"
    return f"{metric.traits.name} is never {end}. Tighten the limit"


def beyond_scores(metric: Metric, result: Result) -> str | None:
    """Say so if a metric's threshold, typed or from a budget, cannot tell two models apart."""
    if isinstance(metric, AtAlertBudget):
        return _budget_beyond(metric, result)
    if not isinstance(metric, At) or result.provenance.hard_predictions:
        return None
    return threshold_beyond(metric.threshold, result)


def _budget_beyond(metric: AtAlertBudget, result: Result) -> str | None:
    point, ceiling = metric.point(result), metric.budget.text
    if not point.alerts:
        return f"{ceiling} flags no row. Raise `at` (--at)"
    if math.isclose(point.alert_rate, 1, rel_tol=1e-12):  # sums of weights are rounded
        return f"{ceiling} flags every row. Lower `at` (--at) to suit this log"
    return None


def threshold_beyond(typed: float, result: Result) -> str | None:
    """Say so if a threshold lies outside a result's scores."""
    low, high = result.score_range
    if not low < high or low <= result.scale.turned(result.rounded(typed)) <= high:
        return None
    return (
        f"the threshold {float(typed):g} lies beyond the scores, which run from {low:.6g} "
        f"to {high:.6g}. Check its scale"
    )
