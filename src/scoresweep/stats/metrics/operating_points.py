"""The metrics that take a quantity of the confusion matrix at one point of the curve.

The point is a typed threshold, the top rows, the best under constraints, or the lowest threshold
that keeps to an alert budget such as `alerts_per_day<=500`.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from scoresweep.core.confusion import Confusion
from scoresweep.core.constraints import Constraint, Objective
from scoresweep.core.costs import Costs
from scoresweep.core.errors import Infeasible, InputError
from scoresweep.core.provenance import Provenance
from scoresweep.core.quantities import HIGHER, Quantity, Traits
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result, Totals
from scoresweep.engine.span import Span, Tally
from scoresweep.stats.curves import ranks, search
from scoresweep.stats.inference.methods import FixedThreshold
from scoresweep.stats.metric import CurveMetric, Curves, Grid, Method, Metric, Payload

BUDGET_QUANTITIES = ("alerts", "alert_rate", "alerts_per_day", "fp", "fpr")
"""The quantities that an alert budget may limit. None of them falls as the threshold does."""

_GRID_GROWTH = 1 / 64
"""A replicate's cut lies on a grid, whose steps are this share of their distance to the log's."""


@dataclass(frozen=True)
class PointMetric(CurveMetric):
    """A quantity at one point. A subclass says which."""

    quantity: Quantity

    @abstractmethod
    def point(self, result: Result) -> Confusion | None:
        """Return the confusion at which the quantity is taken, if there is one."""

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return self.quantity.traits

    @property
    def quantities(self) -> list[Quantity]:
        """The quantity, and any that choose its point."""
        return [self.quantity]

    @property
    def needs(self) -> frozenset[str]:
        needs = {quantity.traits.needs for quantity in self.quantities if quantity.traits.needs}
        if any(quantity.money for quantity in self.quantities):
            needs.add("amount")
        return frozenset(needs)

    @property
    def uses_volume(self) -> bool:
        return any(quantity.traits.is_volume for quantity in self.quantities)

    def cells_used(self, result: Result) -> Confusion | None:
        only_volume = all(quantity.traits.is_volume for quantity in self.quantities)
        return None if only_volume else self.point(result)

    def value(self, result: Result) -> float:
        point = self.point(result)
        return math.nan if point is None else self.quantity.of(point)

    def why_undefined(self, result: Result) -> str:
        point = self.point(result)
        if point is not None:
            return self.quantity.traits.undefined(point)
        if Best(self.quantity).point(result) is not None:
            return "no threshold meets the constraints"
        # The quantity is undefined at every threshold, so any will give the reason.
        highest = max(float(result.sweep.highest[0]), result.scale.lowest)
        return self.quantity.traits.undefined(result.at(highest))

    def payload(self, provenance: Provenance) -> Payload:
        of_money = [quantity for quantity in self.quantities if quantity.money]
        if not of_money or not provenance.has_amount:
            return None, None
        # Negatives are most of a log, so their amounts are added up only where they count.
        used = [quantity.amounts_used(provenance.costs) for quantity in of_money]
        needs_negatives = any(negatives for _, negatives in used)
        return "amount", ("amount" if needs_negatives else None)


@dataclass(frozen=True)
class At(PointMetric):
    """A quantity at a typed threshold: `precision(threshold=0.5)`."""

    threshold: float

    @property
    def method(self) -> Method:  # type: ignore[override]
        return FixedThreshold(self.quantity, self.threshold)

    def point(self, result: Result) -> Confusion:
        return result.at(result.rounded(self.threshold))

    def of_groups(self, groups: GroupedResult) -> Array:
        return np.asarray(self.quantity.of(groups.at(groups.overall.rounded(self.threshold))))

    def grid(self, costs: Costs | None) -> Grid:
        # One large fraud can outweigh the rest, so replicates draw each apart.
        return Grid(positives=self.quantity.money)

    def thresholds(self, result: Result) -> Any:
        return np.array([result.rounded(self.threshold)])

    def of_curves(self, curves: Curves) -> Any:
        assert curves.thresholds is not None
        point = np.count_nonzero(curves.thresholds >= curves.rounded(self.threshold))
        flagged = curves.flagged.pick(np.s_[:, [point]])
        return self.quantity.of(curves.matrix(flagged))[:, 0]


@dataclass(frozen=True)
class Top(PointMetric):
    """A quantity among the highest scores: `precision(top=1000)`, `lift(top=1%)`."""

    size: float
    percent: bool = False
    uses_volume = True

    @property
    def has_budget(self) -> bool:
        return not self.percent

    def point(self, result: Result) -> Confusion:
        scores, flagged = self._cut(result)
        return result.point(scores.item(), flagged.as_numbers())

    def grid(self, costs: Costs | None) -> Grid:
        return Grid(positives=True, approaches=True)

    def thresholds(self, result: Result) -> Any:
        scores, _ = self._cut(result)
        return scores

    def of_curves(self, curves: Curves) -> Any:
        alerts = self._alerts(curves.total)
        point_before = np.sum(curves.flagged.alerts[:, 1:-1] < alerts, axis=1, keepdims=True)
        before = _point_of_each(curves, point_before)
        after = _point_of_each(curves, point_before + 1)
        return self.quantity.of(curves.matrix(ranks.between(before, after, alerts)))[:, 0]

    def _cut(self, result: Result) -> tuple[Array, Tally]:
        total = result.sweep.edges.pick([-1])
        return ranks.top(result, self._alerts(total))

    def _alerts(self, total: Tally) -> Array:
        """Return how much is flagged in each of several logs with these totals."""
        rows: Array = total.alerts
        return rows * self.size / 100 if self.percent else np.full(rows.shape, self.size)


@dataclass(frozen=True)
class Best(PointMetric):
    """A quantity's best value under constraints: `recall(fpr<=0.001)`, `best(f1)`."""

    constraints: tuple[Constraint, ...] = ()

    @property
    def objective(self) -> Objective:
        return Objective(self.quantity, self.constraints)

    @property
    def quantities(self) -> list[Quantity]:
        return [self.quantity, *(constraint.quantity for constraint in self.constraints)]

    @property
    def has_budget(self) -> bool:
        return any(
            not constraint.is_floor and not constraint.quantity.traits.is_rate
            for constraint in self.constraints
        )

    def point(self, result: Result) -> Confusion | None:
        return search.best(result, self.objective)

    def is_optimum(self, result: Result) -> bool:
        return not self.constraints or Best(self.quantity).value(result) == self.value(result)

    def grid(self, costs: Costs | None) -> Grid:
        # The best point is at a positive, unless flagging another negative can help. It can where
        # that saves money, or where a constraint asks for a worse value, as `alerts>=500` does.
        false_alarms_pay = (
            "costs" in self.needs
            and costs is not None
            and (costs.fp < costs.tn or costs.fp_amount < costs.tn_amount)
        )
        asks_for_worse = any(
            constraint.is_floor != (constraint.quantity.traits.better == HIGHER)
            for constraint in self.constraints
        )
        return Grid(positives=True, negatives=false_alarms_pay or asks_for_worse)

    def thresholds(self, result: Result) -> Any:
        """Return the highest score; and the lowest threshold, if some rows have no score."""
        highest = result.sweep.highest[0]
        return np.array([highest, result.scale.lowest] if result.unscored else [highest])

    def needs_whole_sweep(self, result: Result) -> bool:
        return result.scale.missing is not None or super().needs_whole_sweep(result)

    def of_curves(self, curves: Curves) -> Any:
        best = self.merits(curves).max(axis=1)
        return np.where(best > -np.inf, self.traits.better * best, np.nan)

    def merits(self, curves: Curves) -> Array:
        merits = self.objective.merits(curves.matrix())
        reachable = curves.reachable
        return merits if reachable is True else np.where(reachable, merits, -np.inf)


@dataclass(frozen=True)
class AtAlertBudget(PointMetric):
    """A bare quantity, taken at the threshold of the alert budget `at`.

    Each replicate chooses that threshold again. Groups share the threshold of all rows.
    """

    budget: Constraint

    @property
    def quantities(self) -> list[Quantity]:
        return [self.quantity, self.budget.quantity]

    def point(self, result: Result) -> Confusion:
        return result.at(threshold_at(result, self.budget))

    def of_groups(self, groups: GroupedResult) -> Array:
        threshold = threshold_at(groups.overall, self.budget)
        return np.asarray(self.quantity.of(groups.at(threshold)))

    def in_groups(self, overall: Result) -> Metric:
        return At(self.quantity, typed_threshold(overall, self.budget))

    def grid(self, costs: Costs | None) -> Grid:
        return Grid()

    def thresholds(self, result: Result) -> Any:
        """Return every score next to the log's own cut, and ever fewer away from it."""
        alerts = self.point(result).alerts
        half_a_row = result.volume / result.rows / 2
        # The steps start at half a row's weight, and grow until they have covered the log.
        steps = math.ceil(math.log1p(2 * result.rows * _GRID_GROWTH) / _GRID_GROWTH) + 1
        offsets = np.expm1(np.arange(steps) * _GRID_GROWTH) / _GRID_GROWTH * half_a_row
        fewer = alerts - offsets[offsets < alerts][::-1]
        more = alerts + offsets[1:]
        scores, _ = ranks.top(result, np.concatenate([fewer, more]))
        return np.append(scores, result.sweep.highest[0])

    def of_curves(self, curves: Curves) -> Any:
        met = _meets(self.budget, curves.matrix()) & curves.reachable
        last_met = met.shape[1] - 1 - np.argmax(met[:, ::-1], axis=1, keepdims=True)
        values = self.quantity.of(curves.matrix(_point_of_each(curves, last_met)))[:, 0]
        return np.where(met.any(axis=1), values, np.nan)


def threshold_at(result: Result, budget: Constraint) -> float | None:
    """Return the lowest threshold that meets an alert budget, as `Result.at` takes it.

    It is None if even the highest score flags too much. If flagging nothing breaks the budget too,
    it raises `Infeasible`.
    """
    _check_feasible(result, budget)
    sweep = result.sweep
    edges_met = int(np.count_nonzero(_meets(budget, result.totals.matrix(sweep.edges))))
    last_span = min(edges_met, len(sweep)) - 1
    task = partial(_lowest_in_span, budget, result.totals, result.scale.lowest)
    # That span may break the budget at its first score, or hold only rows that have no score.
    for span in range(last_span, -1, -1):
        (threshold,) = sweep.map(task, [span])
        if threshold is not None:
            return None if threshold == result.scale.missing else threshold
    return None


def typed_threshold(result: Result, budget: Constraint) -> float:
    """Return a threshold that flags what an alert budget does, as a user would type it."""
    threshold = threshold_at(result, budget)
    if threshold is None:
        has_infinite_score = result.sweep.highest[0] == math.inf and result.scale.highest is None
        if has_infinite_score:
            raise InputError(
                f"The rows with an infinite score alone break {budget.text}, so no threshold can "
                "be shared by the groups. Raise the budget."
            )
        threshold = math.inf
    return float(result.scale.turned(threshold))


def _check_feasible(result: Result, budget: Constraint) -> None:
    least_flagged = result.at(None)
    value = budget.quantity.of(least_flagged)
    if math.isnan(value):
        reason = budget.quantity.traits.undefined(least_flagged)
        raise Infeasible(f"No threshold meets {budget.text}: {reason}. Limit alerts instead.")
    if not budget.met_by(value):
        rows = "nothing"
        if least_flagged.alerts:
            rows = "the rows with no score, which are always flagged,"
        raise Infeasible(
            f"No threshold meets {budget.text}: flagging {rows} gives {value:.6g}. "
            "Raise the budget."
        )


def _meets(budget: Constraint, matrix: Any) -> Any:
    return budget.met_by(budget.quantity.of(matrix))


def _lowest_in_span(budget: Constraint, totals: Totals, floor: float, span: Span) -> float | None:
    thresholds, flagged = span.steps()
    allowed = thresholds[_meets(budget, totals.matrix(flagged)) & (thresholds >= floor)]
    return float(allowed[-1]) if len(allowed) else None


def _point_of_each(curves: Curves, points: Array) -> Tally:
    """Return one tally from each curve. `points` is a column with the index of each."""
    curve_numbers = np.arange(len(points))[:, None]
    return curves.flagged.pick((curve_numbers, points))
