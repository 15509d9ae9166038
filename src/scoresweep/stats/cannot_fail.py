"""Why a requirement or a gate could not catch a regression, from what its metric declares."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple, Protocol

from scoresweep.core.constraints import Limit
from scoresweep.core.quantities import HIGHER, Range, Traits
from scoresweep.engine.result import Result
from scoresweep.stats.metrics.operating_points import At, AtAlertBudget


class AnyMetric(Protocol):
    """A metric of two classes or of many."""

    @property
    def traits(self) -> Traits: ...

    @property
    def range(self) -> Range: ...


class Side(NamedTuple):
    """What a check limits: a metric, from below or from above."""

    metric: AnyMetric
    is_floor: bool


class _LimitOnMetric(Protocol):
    @property
    def metric(self) -> AnyMetric: ...

    @property
    def is_floor(self) -> bool: ...


def sides_of(requirements: Iterable[_LimitOnMetric]) -> list[Side]:
    return [Side(requirement.metric, requirement.is_floor) for requirement in requirements]


def why_it_cannot_fail(
    metric: AnyMetric, limit: Limit, sides: Collection[Side], results: Iterable[Result] = ()
) -> str | None:
    """Return why a limit on a metric's value would let any regression pass, and the remedy.

    `sides` are those that the run's checks limit, and `results` those on which the metric is taken.
    """
    if reason := _points_the_wrong_way(metric, limit, sides):
        return reason
    for result in results:
        if reason := _operating_point_beyond_scores(metric, result):
            return reason
    return _out_of_reach(metric, limit)


def threshold_beyond_scores(threshold: float, result: Result) -> str | None:
    """Say so if a threshold, as it was typed, lies outside a result's scores."""
    low, high = result.score_range
    if not low < high or low <= result.scale.turned(result.rounded(threshold)) <= high:
        return None
    return (
        f"the threshold {float(threshold):g} lies beyond the scores, which run from {low:.6g} "
        f"to {high:.6g}. Check its scale"
    )


def _points_the_wrong_way(metric: AnyMetric, limit: Limit, sides: Collection[Side]) -> str | None:
    traits = metric.traits
    higher_is_better = traits.better == HIGHER
    if limit.comparison == "==" or limit.is_floor == higher_is_better:
        return None
    # A volume can be wrong either way, and so can a metric whose bad side has a limit too.
    if traits.is_volume or Side(metric, is_floor=higher_is_better) in sides:
        return None
    better, worse = ("higher", "fall") if higher_is_better else ("lower", "rise")
    return f"{traits.name} is better when {better}, and nothing limits its {worse}. Turn it around"


def _operating_point_beyond_scores(metric: AnyMetric, result: Result) -> str | None:
    if isinstance(metric, AtAlertBudget):
        return _budget_flags_all_or_none(metric, result)
    if isinstance(metric, At) and not result.provenance.hard_predictions:
        return threshold_beyond_scores(metric.threshold, result)
    return None


def _budget_flags_all_or_none(metric: AtAlertBudget, result: Result) -> str | None:
    point = metric.point(result)
    budget = metric.budget.text
    if not point.alerts:
        return f"{budget} flags no row. Raise `at` (--at)"
    if math.isclose(point.alert_rate, 1, rel_tol=1e-12):  # Sums of weights are rounded.
        return f"{budget} flags every row. Lower `at` (--at) to suit this log"
    return None


def _out_of_reach(metric: AnyMetric, limit: Limit) -> str | None:
    low, high = metric.range.low, metric.range.high
    if not (limit.met_by(low) and limit.met_by(high)):
        return None
    end = f"below {low:.4g}" if limit.is_floor else f"above {high:.4g}"
    return f"{metric.traits.name} is never {end}. Tighten the limit"
