"""Choose a threshold, or a review band, and try it day by day and on a holdout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction

from scoresweep.core.confusion import Confusion, Matrix
from scoresweep.core.constraints import Constraint, Declined, Objective, of_band
from scoresweep.core.errors import InputError
from scoresweep.core.quantities import Quantity
from scoresweep.engine.cautions import dropped_volume
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.stats.checks import Check, Verdict, judge
from scoresweep.stats.curves import search
from scoresweep.stats.inference.margin import choose
from scoresweep.stats.metrics.cautions import unlabelled_alerts

_ALERTS = Quantity("alerts")


def days_needed(share: float, days: int) -> int:
    """Return the fewest days that make a share. In floats, 0.07 of 100 would be over 7."""
    return math.ceil(Fraction(str(share)) * days)


@dataclass(frozen=True)
class DailyAlerts:
    """The alerts of every day on which the log has rows, in order."""

    alerts: dict[date, float]
    budget: Constraint | None

    @classmethod
    def of(
        cls,
        result: Result,
        days: GroupedResult,
        threshold: float | None,
        declined_at: float | None,
        budget: Constraint | None,
    ) -> "DailyAlerts":
        """Count at exact thresholds of the sweep. The result says which days are the window's."""
        alerts = days.at(threshold).alerts
        if declined_at is not None:
            alerts = alerts - days.at(declined_at).alerts
        zero = alerts.dtype.type(0).item()  # a whole number, unless the rows have weights
        by_day = dict.fromkeys(sorted(result.provenance.day_set), zero)
        for (day,), count in zip(days.key_tuples, alerts.tolist(), strict=True):
            if day in by_day:
                by_day[day] = count
        return cls(by_day, budget)

    @property
    def over_budget(self) -> list[bool | None]:
        if self.budget is None:
            return [None for _ in self.alerts]
        return [not self.budget.met_by(alerts) for alerts in self.alerts.values()]

    def quantile(self, share: float) -> float:
        """Return the alerts that this share of the days do not exceed."""
        return sorted(self.alerts.values())[days_needed(share, len(self.alerts)) - 1]


def highest_overrun(
    result: Result, days: GroupedResult, budget: Constraint, share: float, declined_at: float | None
) -> float | None:
    """Return the highest score at which less than a share of the days meet the budget, if any.

    A day's alerts only grow as the threshold falls, so each day has a highest score at which it
    is over budget. If k days may be over, the answer is the (k + 1)-th highest of those scores.
    """
    day_count = len(result.provenance.day_set)
    days_allowed_over = day_count - days_needed(share, day_count)
    overruns = (_overrun(budget, declined_at, days[number]) for number in range(len(days)))
    scores = sorted((score for score in overruns if score is not None), reverse=True)
    return scores[days_allowed_over] if days_allowed_over < len(scores) else None


def declined_rows(result: Result, threshold: float) -> Declined:
    return Declined(threshold, result.at(threshold), result.sweep.total, result.provenance.days)


def _overrun(budget: Constraint, declined_at: float | None, day: Result) -> float | None:
    """Return the highest score at which a day is over budget, or None if it never is."""
    over = Constraint(
        budget.text, ">" if budget.comparison == "<=" else ">=", budget.limit, _ALERTS
    )
    fewest = Objective(_ALERTS, (over,))
    if declined_at is not None:
        fewest = of_band(fewest, declined_rows(day, declined_at))
    point = search.best(day, fewest)
    if point is None:
        return None
    return math.inf if point.threshold is None else float(day.scale.turned(point.threshold))


ByDay = tuple[Result, GroupedResult | None]
"""The result of some rows, and of each of their days if they have a time column."""


@dataclass(frozen=True)
class Policy:
    """What is asked of a threshold, as it was typed."""

    best: str
    objective: Objective
    confidence: float | None = None
    declined_at: float | None = None
    day_quantile: float | None = None

    @property
    def budget(self) -> Constraint | None:
        """The tightest limit on alerts a day, if there is any."""
        budgets = [
            constraint
            for constraint in self.objective.constraints
            if constraint.quantity.name == "alerts_per_day" and not constraint.is_floor
        ]
        return min(budgets, key=lambda budget: (budget.limit, budget.comparison), default=None)

    @property
    def on_most_days(self) -> str:
        """The budget under `day_quantile`, in words."""
        assert self.budget is not None
        assert self.day_quantile is not None
        days = "every day" if self.day_quantile == 1 else f"{100 * self.day_quantile:.10g}% of days"
        return f"{self.budget.text} on {days}"


@dataclass(frozen=True)
class Trial:
    """How the chosen threshold fares on some rows."""

    result: Result
    point: Confusion
    band: Matrix[float] | None
    constraints: Sequence[Verdict]
    days: DailyAlerts | None


@dataclass(frozen=True)
class ChoiceResult:
    policy: Policy
    chosen: Trial
    holdout: Trial | None
    warnings: Sequence[str]

    @property
    def trials(self) -> list[Trial]:
        return [self.chosen] if self.holdout is None else [self.chosen, self.holdout]


def decide(policy: Policy, rows: ByDay, holdout: ByDay | None) -> ChoiceResult:
    """Return the best threshold on some rows, or raise `Infeasible`."""
    result, days = rows
    objective = policy.objective
    warnings = result.warnings
    declined_at = None if policy.declined_at is None else result.rounded(policy.declined_at)
    if declined_at is not None:
        warnings += _check_band(result, policy.declined_at, declined_at)
        objective = of_band(objective, declined_rows(result, declined_at))
    scope = search.Scope(highest=declined_at)
    if policy.day_quantile and policy.budget and days is not None:
        above = highest_overrun(result, days, policy.budget, policy.day_quantile, declined_at)
        scope = scope._replace(above=above, reason=policy.on_most_days)
    shown = choose(result, objective, policy.confidence, scope).threshold
    # It is exact from here on, and never rounded to the holdout's score type.
    threshold = None if shown is None else result.scale.turned(shown)
    chosen = _trial(policy, rows, threshold, declined_at)
    tried = holdout and _trial(policy, holdout, threshold, declined_at)
    warnings += unlabelled_alerts(result, [chosen.point])
    if objective.uses_volume:
        warnings += dropped_volume(result.provenance)
    if tried:
        warnings += [f"In the holdout: {warning}" for warning in tried.result.warnings]
    return ChoiceResult(policy, chosen, tried, warnings)


def _check_band(result: Result, typed: float | None, declined_at: float) -> list[str]:
    """Refuse a decline threshold that leaves no score for a band; warn if it reaches none."""
    lowest, highest = sorted(map(result.scale.turned, result.score_range))
    scores = "the scores run from {:.6g} to {:.6g}".format(*result.score_range)
    if not declined_at > lowest:
        raise InputError(
            f"declined_at (--declined-at) {typed} declines every row that has a score, and leaves "
            f"none for a review band: {scores}. {'Lower' if result.scale.reversed else 'Raise'} "
            "it, or leave it out to choose a single threshold."
        )
    if declined_at > highest:
        return [f"No score reaches declined_at (--declined-at) {typed}: {scores}. Check its scale."]
    return []


def _trial(
    policy: Policy, rows: ByDay, threshold: float | None, declined_at: float | None
) -> Trial:
    result, groups = rows
    objective = policy.objective
    band = days = None
    point = result.at(threshold)
    if declined_at is not None:
        declined = declined_rows(result, declined_at)
        objective = of_band(objective, declined)
        band = declined.band(point)
    checks = [Check(limit.text, limit.quantity.of(point), limit) for limit in objective.constraints]
    if groups is not None:
        days = DailyAlerts.of(result, groups, threshold, declined_at, policy.budget)
        if policy.day_quantile is not None and policy.budget is not None:
            alerts = days.quantile(policy.day_quantile)
            checks.append(Check(policy.on_most_days, alerts, policy.budget))
    return Trial(result, point, band, judge(checks), days)
