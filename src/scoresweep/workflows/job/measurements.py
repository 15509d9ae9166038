"""Measure what gates compare: on one result, or on all groups at once."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from scoresweep.core import progress
from scoresweep.core.quantities import Formulas
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.stats.curves.psi import Reference
from scoresweep.stats.inference.intervals import IntervalSettings, intervals_of, standard_error
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.operating_points import At
from scoresweep.workflows.job.gates import Measurement, Observation
from scoresweep.workflows.job.significance import Uncertainty

_ONE_SIGMA = IntervalSettings(2 * NormalDist().cdf(1) - 1, replicates=2)


def measure(result: Result, metric: Metric, thresholds: Sequence[float] = ()) -> Measurement:
    """Return a metric, and the positives caught where it looks.

    A metric that has no one threshold counts them at the first of the job's `thresholds`.
    """
    value, positives = float(metric.value(result)), result.sweep.total.tp
    caught = value * positives if metric.name == "recall" else math.nan
    if (typed := _threshold(result, metric, thresholds)) is not None:
        caught = result.at(result.rounded(typed)).tp
    reason = metric.why_undefined(result) if math.isnan(value) else None
    return Measurement(value, caught, positives, reason)


def measure_groups(
    groups: GroupedResult, metric: Metric, thresholds: Sequence[float]
) -> list[Measurement]:
    """Return `measure` of each group."""
    values, positives = metric.of_groups(groups).astype(np.float64), groups.figures.total.tp
    caught = values * positives if metric.name == "recall" else np.full(len(groups), np.nan)
    if (typed := _threshold(groups.overall, metric, thresholds)) is not None:
        caught = groups.at(groups.overall.rounded(typed)).tp
    reasons: list[str | None] = [None] * len(groups)
    for number in np.flatnonzero(np.isnan(values)).tolist():
        reasons[number] = metric.why_undefined(groups[number])
    return list(map(Measurement, values.tolist(), caught.tolist(), positives.tolist(), reasons))


def observe_psi(result: Result, reference: Reference | None) -> Observation:
    """Return a result's psi, as a gate compares it. A new group has no reference."""
    value = math.nan if reference is None else reference.psi(result)
    why = None
    if math.isnan(value):
        why = "its scores fill only one bin" if result.distinct_scores else "no row has a score"
    # With no positives, no misses are put down to it.
    measured = Measurement(value, caught=math.nan, positives=0, undefined=why)
    return Observation.of(measured, None, frozenset(), counted=True)


def _threshold(result: Result, metric: Metric, thresholds: Sequence[float]) -> float | None:
    if isinstance(metric, At):
        return metric.threshold
    typed = result.thresholds_or_default(thresholds or None)
    return typed[0] if typed and metric.name != "recall" else None


def uncertainty_of(result: Result, metric: Metric) -> Uncertainty:
    """Return a metric's standard error, which respects weights and clusters."""
    if not isinstance(metric, At) or not metric.quantity.traits.proportion:
        return Uncertainty(standard_error(result, metric))
    if _is_binomial(result, metric):
        flagged = result.sweep.at(result.rounded(metric.threshold))
        return Uncertainty(*map(float, _binomial(metric, result.totals.matrix(flagged))))
    error, share = standard_error(result, metric), metric.value(result)
    if share in (0, 1):
        # Nothing varies, but Wilson's interval at one sigma is 1 / (trials + 1) wide there.
        (interval,) = intervals_of(result, {metric.name: metric}, _ONE_SIGMA).values()
        width = interval.high - interval.low
        return Uncertainty(error, 1 / width - 1 if 0 < width < 1 else math.nan)
    return Uncertainty(error, share * (1 - share) / error**2 if error > 0 else math.nan)


def uncertainties_of(
    groups: GroupedResult, metric: Metric, numbers: Sequence[int]
) -> list[Uncertainty]:
    """Return `uncertainty_of` these groups."""
    if isinstance(metric, At) and _is_binomial(groups.overall, metric):
        matrix = groups.at(groups.overall.rounded(metric.threshold))
        errors, trials = (each[list(numbers)].tolist() for each in _binomial(metric, matrix))
        return list(map(Uncertainty, errors, trials))
    found = []
    for number in numbers:
        with progress.silenced():
            found.append(uncertainty_of(groups[number], metric))
        progress.report("measuring groups", len(found), len(numbers))
    return found


def _is_binomial(result: Result, metric: At) -> bool:
    return metric.method.interval_name(result) == "wilson"


def _binomial(metric: At, matrix: Formulas[Any]) -> tuple[Any, Any]:
    """Return the standard error and the trials of a proportion of independent rows."""
    cells = [cell for side in metric.quantity.traits.proportion or () for cell in side]
    share, trials = metric.quantity.of(matrix), sum(getattr(matrix, cell) for cell in cells)
    trials = np.where(trials > 0, trials, np.nan)
    return np.sqrt(share * (1 - share) / trials), trials
