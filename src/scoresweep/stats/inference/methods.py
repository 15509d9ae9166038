"""The closed forms of intervals, standard errors and paired tests. A metric names its own.

Intervals and tests that take whole days as the sampling units, by leaving out each in turn.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.quantities import Quantity
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Tally
from scoresweep.stats.curves.sums import times
from scoresweep.stats.inference import covariance, delong
from scoresweep.stats.inference.distributions import binomial_tail, student_quantile, student_tail
from scoresweep.stats.inference.proportions import trials
from scoresweep.stats.inference.sampling_units import bessel, smaller_class, unit_sums, weights
from scoresweep.stats.metric import Method

Test = tuple[float, float, float]
"""The ends of a difference's interval, and its p-value."""

_AMPLE_UNITS = 100_000


@dataclass(frozen=True)
class DeLong(Method):
    """For a metric that is linear in the area under the ROC curve."""

    slope: int = 1
    intercept: int = 0

    def of_area(self, area: Any) -> Any:
        return self.slope * area + self.intercept

    def interval_name(self, result: Result) -> str:
        return "delong" if result.counted else "linearised"

    test_name = interval_name

    def interval(self, result: Result, z: float) -> tuple[float, float]:
        half = z * math.sqrt(delong.variance(result))
        ends = np.clip(result.sweep.summary.roc_auc + np.array([-half, half]), 0, 1)
        low, high = self.of_area(ends).tolist()
        return low, high

    def standard_error(self, result: Result) -> float:
        return math.sqrt(delong.variance(result)) * self.slope

    def test(self, first: Result, second: Result, z: float) -> Test:
        old, new = (self.of_area(each.sweep.summary.roc_auc) for each in (first, second))
        variance = delong.variance_of_sum([(first, -1), (second, 1)])
        return _normal(new - old, variance * self.slope**2, z)

    def paired_error(self, first: Result, second: Result) -> tuple[float, float]:
        variance = delong.variance_of_sum([(first, -1), (second, 1)])
        return math.sqrt(variance) * self.slope, max(min(first.sizes) - 1, 1)


class Logit(DeLong):
    """DeLong's variance on the logit scale, with Student's t. It covers with few positives."""

    def interval_name(self, result: Result) -> str:
        return "logit"

    def interval(self, result: Result, z: float) -> tuple[float, float]:
        area, tail = result.sweep.summary.roc_auc, math.erfc(z / math.sqrt(2)) / 2
        if area in (0, 1):  # the exact binomial bound, had each unit been one trial
            reach = tail ** (1 / smaller_class(result, _AMPLE_UNITS))
            ends = np.array([reach, 1] if area else [0, 1 - reach])
        elif (error := math.sqrt(delong.variance(result))) > 0:
            half = error * student_quantile(tail, delong.freedom(result)) / (area * (1 - area))
            ends = (1 + np.tanh((math.log(area / (1 - area)) + np.array([-half, half])) / 2)) / 2
        else:
            ends = np.full(2, area + error)
        low, high = self.of_area(ends).tolist()
        return low, high


@dataclass(frozen=True)
class FixedThreshold(Method):
    """For a quantity at a typed threshold: Wilson's interval for a proportion of rows, McNemar's
    test for the share that is classed correctly, and a linearised standard error for all."""

    quantity: Quantity
    threshold: float

    def interval_name(self, result: Result) -> str:
        if not self.quantity.traits.proportion or self.quantity.money or self._beyond_cells(result):
            return "bootstrap"
        return "wilson" if result.counted else "linearised"

    def test_name(self, result: Result) -> str:
        if self.quantity.traits.proportion != (("tp", "tn"), ("fp", "fn")):
            return "bootstrap"
        return "mcnemar" if result.counted else "linearised"

    def interval(self, result: Result, z: float) -> tuple[float, float]:
        low, high = trials(result, self.quantity, *self._covariance(result)).wilson(z)
        return low.item(), high.item()

    def standard_error(self, result: Result) -> float | None:
        if self._beyond_cells(result):
            return None
        return float(covariance.standard_error(result, self.quantity, *self._covariance(result))[0])

    def test(self, first: Result, second: Result, z: float) -> Test:
        models, total = (first, second), first.sweep.total.tp + first.sweep.total.fp
        old, new = (self.quantity.of(each.at(each.rounded(self.threshold))) for each in models)
        terms = (
            [(0.0, -1.0), (0.0, 1.0)] if first.counted else [(old, -1 / total), (new, 1 / total)]
        )
        sources = [
            (each, [_Correct(each.rounded(self.threshold), *term)] * len(each.row_store()))
            for each, term in zip(models, terms, strict=True)
        ]
        sums = unit_sums(_weight_correct, sources)
        if first.counted:
            return _mcnemar(sums.gains, sums.losses, sum(first.sizes), z)
        return _normal(new - old, sums.squares * bessel(sums.units), z)

    def _beyond_cells(self, result: Result) -> bool:
        return self.quantity.traits.is_volume and result.provenance.has_unknown

    def _covariance(self, result: Result) -> tuple[Tally, covariance.Covariance]:
        threshold = result.rounded(self.threshold)
        flagged = Tally(*(None if e is None else np.array([e]) for e in result.sweep.at(threshold)))
        cells = covariance.CellCovariances(result, self.quantity.money and result.sweep.has_amount)
        return flagged, cells.at(np.array([threshold]), flagged)


class _Correct(NamedTuple):
    """How to count a row that is classed correctly, as 1, or not, as 0."""

    threshold: float
    mean: float
    factor: float


def _weight_correct(runs: Runs, count: _Correct) -> list[Array]:
    right, wrong = ((each - count.mean) * count.factor for each in (1, 0))
    values = []
    for run, sides in zip(runs[:2], ((right, wrong), (wrong, right)), strict=True):
        flagged = run.flagged(count.threshold)
        values.append(times(np.repeat(sides, [flagged, len(run) - flagged]), weights(run)))
    return values


def _normal(difference: float, variance: float, z: float) -> Test:
    error = math.sqrt(variance)
    if error < 1e-14:  # rounding alone
        return difference, difference, float(abs(difference) < 1e-12)
    p_value = math.erfc(abs(difference) / error / math.sqrt(2))
    return difference - z * error, difference + z * error, p_value


def _mcnemar(gained: float, lost: float, rows: float, z: float) -> Test:
    """Test exactly on the rows that only one model gets right."""
    p_value = min(1.0, 2 * binomial_tail(max(gained, lost), min(gained, lost), 0.5).item())
    # Bonett and Price's interval adds one row of each kind, so that it agrees with the exact test.
    rows += 2
    centre = (gained - lost) / rows
    half = z * math.sqrt(((gained + lost + 2) / rows - centre**2) / rows)
    return max(-1.0, centre - half), min(1.0, centre + half), p_value


@dataclass(frozen=True)
class Jackknife(Method):
    value: Callable[[Result], float]
    without_each: Callable[[Result], Array]
    """Gives the value without each day."""

    def interval_name(self, result: Result) -> str:
        return "jackknife"

    test_name = interval_name

    def interval(self, result: Result, z: float) -> tuple[float, float]:
        return _student(self.value(result), *_error(self.without_each(result)), z)[:2]

    def standard_error(self, result: Result) -> float:
        return _error(self.without_each(result))[0]

    def paired_error(self, first: Result, second: Result) -> tuple[float, float]:
        return _error(self.without_each(second) - self.without_each(first))

    def test(self, first: Result, second: Result, z: float) -> Test:
        difference = self.value(second) - self.value(first)
        return _student(difference, *self.paired_error(first, second), z)


def _error(values: Array) -> tuple[float, float]:
    """Return the standard error, and its degrees of freedom."""
    freedom = len(values) - 1
    return (float(values.std()) * math.sqrt(freedom), freedom) if freedom > 0 else (math.nan, 1)


def _student(value: float, error: float, freedom: float, z: float) -> Test:
    if math.isnan(error):
        return math.nan, math.nan, math.nan
    if error < 1e-14:  # rounding alone
        return value, value, float(abs(value) < 1e-12)
    half = error * student_quantile(math.erfc(z / math.sqrt(2)) / 2, freedom)
    return value - half, value + half, 2 * student_tail(abs(value) / error, freedom)
