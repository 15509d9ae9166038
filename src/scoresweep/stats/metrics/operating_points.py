"""The metrics that take a quantity at a point: a threshold, the top rows, or the best one.

The threshold that a budget such as `alerts_per_day<=500` gives, and quantities taken there.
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
from scoresweep.core.quantities import HIGHER, Quantity, Traits, ratio
from scoresweep.engine.alloc import Array
from scoresweep.engine.cautions import FEW_ROWS
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result, Totals, numbers
from scoresweep.engine.span import Span, Tally
from scoresweep.stats.curves import ranks, search
from scoresweep.stats.curves.sums import Sums, stored
from scoresweep.stats.inference.methods import FixedThreshold
from scoresweep.stats.metric import CurveMetric, Curves, Grid, Method, Metric, Payload

_FEW_POSITIVES = 10
"""With fewer on one side of a constraint's threshold, percentiles miss the truth too often."""


@dataclass(frozen=True)
class PointMetric(CurveMetric):
    quantity: Quantity

    @abstractmethod
    def point(self, result: Result) -> Confusion | None:
        """Return the confusion at which the quantity is taken, if there is one."""

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return self.quantity.traits

    @property
    def quantities(self) -> list[Quantity]:
        return [self.quantity]

    @property
    def needs(self) -> frozenset[str]:
        needs = {each.traits.needs for each in self.quantities}
        needs |= {"amount" for each in self.quantities if each.money}
        return frozenset(filter(None, needs))

    @property
    def uses_volume(self) -> bool:
        return any(each.traits.is_volume for each in self.quantities)

    def cells_used(self, result: Result) -> Confusion | None:
        only_volume = all(each.traits.is_volume for each in self.quantities)
        return None if only_volume else self.point(result)

    def value(self, result: Result) -> float:
        point = self.point(result)
        return math.nan if point is None else self.quantity.of(point)

    def why_undefined(self, result: Result) -> str:
        if point := self.point(result):
            return self.quantity.traits.undefined(point)
        if Best(self.quantity).point(result) is None:
            return self.quantity.traits.undefined(
                result.at(max(float(result.sweep.highest[0]), result.scale.lowest))
            )
        return "no threshold meets the constraints"

    def payload(self, provenance: Provenance) -> Payload:
        money = [each for each in self.quantities if each.money and provenance.has_amount]
        # Negatives are most of a log, so their amounts are added up only where they count.
        both = any(each.amounts_used(provenance.costs)[1] for each in money)
        return "amount" if money else None, "amount" if both else None

    def few_decisive_rows(self, result: Result) -> str | None:
        if self.traits.range.is_share or not self.quantity.amounts_used(result.provenance.costs)[0]:
            return None
        squares = Sums(result.sweep, stored(result.squares[2:])).blocks(np.empty(0))[0].item()
        amount = result.sweep.total.tp_amount
        few = amount * ratio(amount, squares) < FEW_ROWS  # Kish's effective number of rows
        return "a few positives hold most of the amount" if few else None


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
        return self.quantity.of(curves.matrix(curves.flagged.pick(np.s_[:, [point]])))[:, 0]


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
        scores, flagged = ranks.top(result, self._alerts(result.sweep.edges.pick([-1])))
        return result.point(scores.item(), numbers(flagged))

    def grid(self, costs: Costs | None) -> Grid:
        return Grid(positives=True, approaches=True)

    def thresholds(self, result: Result) -> Any:
        return ranks.top(result, self._alerts(result.sweep.edges.pick([-1])))[0]

    def of_curves(self, curves: Curves) -> Any:
        flagged, alerts = curves.flagged, self._alerts(curves.total)
        before = np.sum(flagged.alerts[:, 1:-1] < alerts, axis=1, keepdims=True)
        each = np.arange(len(before))[:, None]
        cut = ranks.between(flagged.pick((each, before)), flagged.pick((each, before + 1)), alerts)
        return self.quantity.of(curves.matrix(cut))[:, 0]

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
        return [self.quantity, *(each.quantity for each in self.constraints)]

    @property
    def has_budget(self) -> bool:
        return any(not (c.quantity.traits.is_rate or c.is_floor) for c in self.constraints)

    def point(self, result: Result) -> Confusion | None:
        return search.best(result, self.objective)

    def is_optimum(self, result: Result) -> bool:
        return not self.constraints or Best(self.quantity).value(result) == self.value(result)

    def few_decisive_rows(self, result: Result) -> str | None:
        if self.is_optimum(result) or not (point := self.point(result)):
            return super().few_decisive_rows(result)
        total = result.sweep.total.tp
        if result.sizes[0] * min(point.tp, point.fn) >= _FEW_POSITIVES * total:
            return super().few_decisive_rows(result)
        return "the same rows choose its threshold, and very few positives lie on one side of it"

    def grid(self, costs: Costs | None) -> Grid:
        """Flagging another negative can help: to meet `alerts>=500`, or where it saves money."""
        pays = costs is not None and (costs.fp < costs.tn or costs.fp_amount < costs.tn_amount)
        against = (c.is_floor != (c.quantity.traits.better == HIGHER) for c in self.constraints)
        return Grid(positives=True, negatives=(pays and "costs" in self.needs) or any(against))

    def thresholds(self, result: Result) -> Any:
        """The least that can be flagged, corner or not; and the most, if that is not all."""
        return np.append(result.sweep.highest[:1], [result.scale.lowest] * bool(result.unscored))

    def needs_whole_sweep(self, result: Result) -> bool:
        return result.scale.missing is not None or super().needs_whole_sweep(result)

    def of_curves(self, curves: Curves) -> Any:
        merits = self.objective.merits(curves.matrix())
        most = merits.max(axis=1, where=curves.reachable, initial=-np.inf)
        return np.where(most > -np.inf, self.traits.better * most, np.nan)


BUDGET_QUANTITIES = ("alerts", "alert_rate", "alerts_per_day", "fp", "fpr")
"""The quantities that never fall as the threshold does, and that a team has a budget for."""

_GROWTH = 1 / 64
"""A replicate's cut lies on a grid whose steps are this share of the way to the log's own cut."""


def threshold_at(result: Result, budget: Constraint) -> float | None:
    """Return the lowest threshold that meets a budget, as `Result.at` takes it.

    It is None where even the highest score flags too much. Raises `Infeasible` if that does too.
    """
    least = result.at(None)
    if math.isnan(value := budget.quantity.of(least)):
        reason = budget.quantity.traits.undefined(least)
        raise Infeasible(f"No threshold meets {budget.text}: {reason}. Limit alerts instead.")
    if not budget.met_by(value):
        what = "the rows with no score, which are always flagged," if least.alerts else "nothing"
        raise Infeasible(
            f"No threshold meets {budget.text}: flagging {what} gives {value:.6g}. "
            "Raise the budget."
        )
    sweep = result.sweep
    whole = int(np.count_nonzero(_meets(budget, result.totals.matrix(sweep.edges)))) - 1
    task = partial(_lowest_in_span, budget, result.totals, result.scale.lowest)
    # The span that breaks the budget may not meet it anywhere, and one with no score has no say.
    for index in range(min(whole, len(sweep) - 1), -1, -1):
        (found,) = sweep.map(task, [index])
        if found is not None:
            return None if found == result.scale.missing else found
    return None


def typed_threshold(result: Result, budget: Constraint) -> float:
    """Return a threshold that flags what a budget does, as a user would type it."""
    threshold = threshold_at(result, budget)
    if threshold is None and result.sweep.highest[0] == math.inf != result.scale.missing:
        raise InputError(
            f"The rows with an infinite score alone break {budget.text}, so no threshold can be "
            "shared by the groups. Raise the budget."
        )
    return float(result.scale.turned(math.inf if threshold is None else threshold))


def _meets(budget: Constraint, matrix: Any) -> Any:
    return budget.met_by(budget.quantity.of(matrix))


def _lowest_in_span(budget: Constraint, totals: Totals, floor: float, span: Span) -> float | None:
    thresholds, flagged = span.steps()
    allowed = thresholds[_meets(budget, totals.matrix(flagged)) & (thresholds >= floor)]
    return float(allowed[-1]) if len(allowed) else None


@dataclass(frozen=True)
class AtAlertBudget(PointMetric):
    """A bare quantity, where `at` is given.

    Replicates choose the threshold again. Groups do not: `of_groups` uses that of all rows.
    """

    budget: Constraint

    @property
    def quantities(self) -> list[Quantity]:
        return [self.quantity, self.budget.quantity]

    def point(self, result: Result) -> Confusion:
        return result.at(threshold_at(result, self.budget))

    def of_groups(self, groups: GroupedResult) -> Array:
        return np.asarray(self.quantity.of(groups.at(threshold_at(groups.overall, self.budget))))

    def in_groups(self, overall: Result) -> Metric:
        return At(self.quantity, typed_threshold(overall, self.budget))

    def grid(self, costs: Costs | None) -> Grid:
        return Grid()

    def thresholds(self, result: Result) -> Any:
        """Every score next to the log's own cut, and ever fewer away from it."""
        step, alerts = result.volume / result.rows / 2, self.point(result).alerts
        count = math.ceil(math.log1p(2 * result.rows * _GROWTH) / _GROWTH) + 1
        offsets = np.expm1(np.arange(count) * _GROWTH) / _GROWTH * step
        cuts = np.concatenate([alerts - offsets[offsets < alerts][::-1], alerts + offsets[1:]])
        return np.append(ranks.top(result, cuts)[0], result.sweep.highest[0])

    def of_curves(self, curves: Curves) -> Any:
        met = _meets(self.budget, curves.matrix()) & curves.reachable
        last = met.shape[1] - 1 - np.argmax(met[:, ::-1], axis=1, keepdims=True)
        flagged = curves.flagged.pick((np.arange(len(met))[:, None], last))
        return np.where(met.any(axis=1), self.quantity.of(curves.matrix(flagged))[:, 0], np.nan)
