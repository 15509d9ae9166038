"""The closed forms of intervals, standard errors and paired tests. A metric names its method."""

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
from scoresweep.stats.inference import delong
from scoresweep.stats.inference.covariance import CellCovariances, Covariance, linearised_error
from scoresweep.stats.inference.distributions import (
    binomial_tail,
    normal_quantile,
    normal_tail,
    student_quantile,
    student_tail,
)
from scoresweep.stats.inference.proportions import effective_trials
from scoresweep.stats.inference.sampling_units import bessel, effective_row, unit_sums, weights
from scoresweep.stats.metric import Method

Test = tuple[float, float, float]
"""The ends of a difference's interval, and its p-value."""

_ROUNDING_ERROR = 1e-14
"""A standard error below this comes from rounding alone."""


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
        half_width = z * math.sqrt(delong.variance(result))
        ends = np.clip(result.sweep.summary.roc_auc + np.array([-half_width, half_width]), 0, 1)
        low, high = self.of_area(ends).tolist()
        return low, high

    def standard_error(self, result: Result) -> float:
        return math.sqrt(delong.variance(result)) * self.slope

    def test(self, first: Result, second: Result, z: float) -> Test:
        old = self.of_area(first.sweep.summary.roc_auc)
        new = self.of_area(second.sweep.summary.roc_auc)
        error, _ = self.paired_error(first, second)
        return _normal_test(new - old, error, z)

    def paired_error(self, first: Result, second: Result) -> tuple[float, float]:
        error = math.sqrt(delong.paired_variance(first, second)) * self.slope
        return error, max(min(first.sizes) - 1, 1)

    def row_effect(self, result: Result) -> float:
        return self.slope / _smaller_class(result)


class Logit(DeLong):
    """DeLong's variance on the logit scale, and room for the rows that the log may lack."""

    def interval_name(self, result: Result) -> str:
        return "logit"

    def interval(self, result: Result, z: float) -> tuple[float, float]:
        area = result.sweep.summary.roc_auc
        error = math.sqrt(delong.variance(result))
        if math.isnan(error):
            return math.nan, math.nan
        # This share of the smaller class could be ranked in any way, and a log would lack all of it
        # as often as an end may be wrong. It is Clopper and Pearson's bound on a count of 0.
        unseen = -math.expm1(math.log(normal_tail(z)) / _smaller_class(result))
        low = area - unseen * area
        high = area + unseen * (1 - area)
        if 0 < area < 1:
            logit = math.log(area / (1 - area))
            half_width = z * error / (area * (1 - area))
            low = min(low, _logistic(logit - half_width))
            high = max(high, _logistic(logit + half_width))
        return self.of_area(low), self.of_area(high)


def _smaller_class(result: Result) -> float:
    """Return the effective rows of the class that has fewer."""
    total, row = result.sweep.total, effective_row(result)
    return float(min(total.tp / row.tp, total.fp / row.fp))


def _logistic(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


@dataclass(frozen=True)
class FixedThreshold(Method):
    """For a quantity at a typed threshold.

    A proportion of rows has Wilson's interval, accuracy has McNemar's test, and every quantity of
    the cells has a linearised standard error.
    """

    quantity: Quantity
    threshold: float

    def interval_name(self, result: Result) -> str:
        is_share_of_rows = self.quantity.traits.proportion and not self.quantity.money
        if not is_share_of_rows or self._counts_unknown_rows(result):
            return "bootstrap"
        return "wilson" if result.counted else "linearised"

    def test_name(self, result: Result) -> str:
        if self.quantity.name != "accuracy":
            return "bootstrap"
        return "mcnemar" if result.counted else "linearised"

    def interval(self, result: Result, z: float) -> tuple[float, float]:
        flagged, covariances = self._cells(result)
        return effective_trials(result, self.quantity, flagged, covariances).interval(z)

    def standard_error(self, result: Result) -> float | None:
        if self._counts_unknown_rows(result):
            return None
        flagged, covariances = self._cells(result)
        return float(linearised_error(result, self.quantity, flagged, covariances)[0])

    def test(self, first: Result, second: Result, z: float) -> Test:
        total_weight = first.sweep.total.tp + first.sweep.total.fp
        accuracies, sources = [], []
        for result, sign in ((first, -1.0), (second, 1.0)):
            threshold = result.rounded(self.threshold)
            accuracy = self.quantity.of(result.at(threshold))
            if result.counted:
                marks = _Marks(threshold, right=sign, wrong=0.0)
            else:
                factor = sign / total_weight
                marks = _Marks(threshold, right=(1 - accuracy) * factor, wrong=-accuracy * factor)
            accuracies.append(accuracy)
            sources.append((result, [marks] * len(result.row_store())))
        sums = unit_sums(_weighted_marks, sources)
        if first.counted:
            return _mcnemar_test(sums.gains, sums.losses, sum(first.sizes), z)
        error = math.sqrt(sums.squares * bessel(sums.units))
        return _normal_test(accuracies[1] - accuracies[0], error, z)

    def row_effect(self, result: Result) -> float:
        total, row = result.sweep.total, effective_row(result)
        return float(max(row.tp, row.fp) / (total.tp + total.fp))

    def _counts_unknown_rows(self, result: Result) -> bool:
        """Unknown rows lie in no cell, so the cells' covariance leaves them out."""
        return self.quantity.traits.is_volume and result.provenance.has_unknown

    def _cells(self, result: Result) -> tuple[Tally, Covariance]:
        """Return the tally and the covariance at the threshold, as arrays of one value."""
        threshold = result.rounded(self.threshold)
        sums = result.sweep.at(threshold)
        flagged = Tally(*(None if value is None else np.array([value]) for value in sums))
        cells = CellCovariances(result, self.quantity.money and result.sweep.has_amount)
        return flagged, cells.at(np.array([threshold]), flagged)


class _Marks(NamedTuple):
    """What a row counts for when a threshold classes it rightly, and when wrongly."""

    threshold: float
    right: float
    wrong: float


def _weighted_marks(runs: Runs, marks: _Marks) -> list[Array]:
    values = []
    for run, if_flagged, if_not in (
        (runs.positives, marks.right, marks.wrong),
        (runs.negatives, marks.wrong, marks.right),
    ):
        flagged = run.flagged(marks.threshold)
        row_marks = np.repeat([if_flagged, if_not], [flagged, len(run) - flagged])
        values.append(times(row_marks, weights(run)))
    return values


@dataclass(frozen=True)
class Jackknife(Method):
    """Takes whole days as the sampling units, and leaves out each in turn."""

    value: Callable[[Result], float]
    without_each_day: Callable[[Result], Array]
    effect_of_miss: Callable[[Result], float]

    def interval_name(self, result: Result) -> str:
        return "jackknife"

    test_name = interval_name

    def interval(self, result: Result, z: float) -> tuple[float, float]:
        error, freedom = _jackknife_error(self.without_each_day(result))
        low, high, _ = _student_test(self.value(result), error, freedom, z)
        return low, high

    def standard_error(self, result: Result) -> float:
        error, _ = _jackknife_error(self.without_each_day(result))
        return error

    def paired_error(self, first: Result, second: Result) -> tuple[float, float]:
        return _jackknife_error(self.without_each_day(second) - self.without_each_day(first))

    def test(self, first: Result, second: Result, z: float) -> Test:
        error, freedom = self.paired_error(first, second)
        return _student_test(self.value(second) - self.value(first), error, freedom, z)

    def row_effect(self, result: Result) -> float:
        return self.effect_of_miss(result)


def one_sided_bounds(
    method: Method, first: Result, second: Result, difference: float, level: float
) -> tuple[float, float]:
    """Return the lower and the upper bound of a difference whose test has a closed form.

    The test's variance comes from the rows on which the models differ, and a small log may have
    none. So, as in Wilson's interval, each bound takes the variance that the difference would have
    there, if rows that only one model gets right made up the gap. For a count of such rows, that is
    within a few hundredths of a row of the exact Poisson bound.
    """
    low, high, _ = method.test(first, second, normal_quantile(1 - level))
    half_unseen = unseen_margin(method.row_effect(first), level) / 2
    return (
        difference - half_unseen - math.hypot(difference - low, half_unseen),
        difference + half_unseen + math.hypot(high - difference, half_unseen),
    )


def unseen_margin(row_effect: float, level: float) -> float:
    """Return the margin of a one-sided bound for rows with this effect, of which a log has none."""
    return -math.log(1 - level) * row_effect


def _jackknife_error(values: Array) -> tuple[float, float]:
    """Return the standard error, and its degrees of freedom."""
    freedom = len(values) - 1
    if freedom < 1:
        return math.nan, 1
    return float(values.std()) * math.sqrt(freedom), freedom


def _normal_test(difference: float, error: float, z: float) -> Test:
    if error < _ROUNDING_ERROR:
        return _without_error(difference)
    p_value = 2 * normal_tail(abs(difference) / error)
    return difference - z * error, difference + z * error, p_value


def _student_test(difference: float, error: float, freedom: float, z: float) -> Test:
    if error < _ROUNDING_ERROR:
        return _without_error(difference)
    half_width = error * student_quantile(normal_tail(z), freedom)
    p_value = 2 * student_tail(abs(difference) / error, freedom)
    return difference - half_width, difference + half_width, p_value


def _without_error(difference: float) -> Test:
    return difference, difference, 1.0 if abs(difference) < 1e-12 else 0.0


def _mcnemar_test(gained: float, lost: float, rows: float, z: float) -> Test:
    """Test exactly, on the rows that only one model gets right."""
    p_value = min(1.0, 2 * binomial_tail(max(gained, lost), min(gained, lost), 0.5).item())
    # Bonett and Price's interval adds one row of each kind, so that it agrees with the exact test.
    rows += 2
    centre = (gained - lost) / rows
    half_width = z * math.sqrt(((gained + lost + 2) / rows - centre**2) / rows)
    return max(-1.0, centre - half_width), min(1.0, centre + half_width), p_value
