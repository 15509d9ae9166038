"""Why a requirement or a gate could not catch a regression, from what its metric declares."""

import math
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, Protocol

from scoresweep.core.constraints import Limit
from scoresweep.core.quantities import HIGHER, Range, Traits, ratio
from scoresweep.engine.result import Result
from scoresweep.stats.metrics.group_mean import GroupMean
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
    higher_is_better = metric.traits.better == HIGHER
    if limit.is_floor != higher_is_better and Side(metric, is_floor=higher_is_better) in sides:
        return None  # Of a limit on both sides, it is the bad side that must be within reach.
    return _out_of_reach(metric, limit)


def threshold_beyond_scores(threshold: float, result: Result) -> str | None:
    """Say so if a threshold, as it was typed, lies outside a result's scores."""
    low, high = result.score_range
    if math.isnan(low) or low <= result.scale.turned(result.rounded(threshold)) <= high:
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
    return (
        f"{traits.name} is better when {better}, and nothing limits its {worse}. Reverse the limit"
    )


def _operating_point_beyond_scores(metric: AnyMetric, result: Result) -> str | None:
    if isinstance(metric, GroupMean):
        metric = metric.metric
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


# A limit at a typed threshold, which a model can meet just by moving its scores


_FALL_WITH_MORE_FLAGS = ("fn", "fnr", "tn", "specificity", "precision", "amount_precision", "lift")
_RISE_WITH_MORE_FLAGS = ("tp", "recall", "amount_recall", "npv", "fp", "fpr")
_FAR = 2
"""The factor by which the flagged rows must change to be far more, or far fewer."""
_BEYOND_CHANCE = 4
"""In standard errors. Chance then adds next to nothing to a gate's rate of false failures."""


class Flagged(NamedTuple):
    """The shares of some rows that a typed threshold flags. result.json stores these by name."""

    alert_rate: float
    recall: float
    false_alarm_rate: float
    """Of the rows that are not known to be positive."""
    positives: float
    others: float
    """With `positives`, the numbers of rows on which the last two shares rest."""

    @classmethod
    def of(cls, result: Result, metric: At) -> "Flagged":
        point = metric.point(result)
        false_alarm_rate = ratio(point.alerts - point.tp, result.volume - point.tp - point.fn)
        # A control group's estimates can put that share a little outside its range.
        false_alarm_rate = min(max(false_alarm_rate, 0.0), 1.0)
        positives, negatives = result.sizes
        return cls(
            alert_rate=float(point.alert_rate),
            recall=float(point.recall),
            false_alarm_rate=float(false_alarm_rate),
            positives=float(positives),
            others=float(negatives + result.sweep.unknown),
        )


def at_typed_threshold(metric: AnyMetric | None) -> At | None:
    """Return the quantity at a typed threshold that a metric is, or is the groups' mean of."""
    inner = metric.metric if isinstance(metric, GroupMean) else metric
    return inner if isinstance(inner, At) else None


def is_one_sided(side: Side, sides: Iterable[Side]) -> bool:
    """Whether flagging more rows would meet a limit, or fewer would, and no check limits that."""
    easing = _eased_by(side)
    if easing not in ("more", "fewer") or side.metric.traits.is_volume:
        return False
    return all(_eased_by(other) in (easing, None) for other in sides)


def why_met_by_flagging(
    side: Side, before: Flagged, now: Flagged, hard_predictions: bool
) -> str | None:
    """Say so if a model meets a one-sided limit by flagging far more rows, or far fewer.

    A better model is let through: far more rows count only if the false alarms have grown as much,
    and far fewer only if the positives that are caught have shrunk as much.
    """
    if _eased_by(side) == "more":
        moved = _odds_grew(before.alert_rate, now.alert_rate)
        is_worse = _odds_grew(before.false_alarm_rate, now.false_alarm_rate) and _beyond_chance(
            before.false_alarm_rate, before.others, now.false_alarm_rate, now.others
        )
        direction = "more"
        other_side = "fpr or precision"
    else:
        moved = before.alert_rate > _FAR * now.alert_rate
        is_worse = before.recall > _FAR * now.recall and _beyond_chance(
            now.recall, now.positives, before.recall, before.positives
        )
        direction = "fewer"
        other_side = "recall"
    if not (moved and is_worse):
        return None
    finding = f"the model flags far {direction} rows"
    shares = f"{100 * now.alert_rate:.3g}% against {100 * before.alert_rate:.3g}%"
    if hard_predictions:
        return f"{finding}, {shares}, and nothing limits that. Limit {other_side} too"
    return (
        f"{finding} at this threshold, {shares}, and nothing limits that. Compare scores at one "
        f"budget, with `at` (--at) and {side.metric.traits.name} with no threshold, or limit "
        f"{other_side} too"
    )


def _eased_by(side: Side) -> Literal["more", "fewer", "neither"] | None:
    """Return which change in the flagged rows helps to meet a limit.

    It is None for a limit that is not at a typed threshold, or that only bounds a gain.
    """
    point = at_typed_threshold(side.metric)
    if point is None:
        return None
    traits = point.traits
    if not traits.is_volume and side.is_floor != (traits.better == HIGHER):
        return None
    if traits.is_volume or traits.name in _RISE_WITH_MORE_FLAGS:
        return "more" if side.is_floor else "fewer"
    if traits.name in _FALL_WITH_MORE_FLAGS:
        return "fewer" if side.is_floor else "more"
    return "neither"


def _odds_grew(share_before: float, share_now: float) -> bool:
    """Odds are used because a share above a half could never double."""
    return share_now * (1 - share_before) > _FAR * share_before * (1 - share_now)


def _beyond_chance(low: float, low_rows: float, high: float, high_rows: float) -> bool:
    """Whether one share lies surely above another, by the pooled test of two proportions."""
    if not (low_rows and high_rows):
        return False
    pooled = (low * low_rows + high * high_rows) / (low_rows + high_rows)
    variance = pooled * (1 - pooled) * (1 / low_rows + 1 / high_rows)
    return high - low > _BEYOND_CHANCE * math.sqrt(max(variance, 0))
