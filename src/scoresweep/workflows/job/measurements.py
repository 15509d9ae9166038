"""Measure what gates compare: on one result, or on all groups at once."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from scoresweep.core import progress
from scoresweep.core.quantities import Formulas
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.stats.cannot_fail import Flagged, at_typed_threshold
from scoresweep.stats.curves.psi import Reference
from scoresweep.stats.inference.intervals import IntervalSettings, intervals_of, standard_error
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.operating_points import At
from scoresweep.workflows.evaluate.document import json_keys
from scoresweep.workflows.job.gates import BaselineObservations, Gate, Key, Measurement, Observation
from scoresweep.workflows.job.manifest import SweepEntry, spelling
from scoresweep.workflows.job.question import Job
from scoresweep.workflows.job.significance import Uncertainty

_ONE_SIGMA = IntervalSettings(2 * NormalDist().cdf(1) - 1, replicates=2)


def overall_entry(job: Job, result: Result) -> SweepEntry:
    """Return what a run records of all rows together."""
    measurements: dict[str, Measurement] = {}
    uncertainties: dict[str, Uncertainty] = {}
    flagged: dict[str, Flagged] = {}
    reference = None
    thresholds = job.thresholds_of(result)
    for gate in job.gates:
        name = spelling(gate.name)
        if gate.metric is None:
            reference = reference or Reference.of(result)
            measurements[name] = own_psi(result, reference)
            continue
        if name not in measurements:
            measurements[name] = measure(result, gate.metric, thresholds)
        if point := at_typed_threshold(gate.metric):
            flagged[name] = Flagged.of(result, point)
        needs_error = gate.confidence or _sweep_lacks_error(result, gate.metric)
        if needs_error and name not in uncertainties:
            uncertainties[name] = uncertainty_of(result, gate.metric)
    return SweepEntry(
        key=(),
        rows=result.rows,
        positives=result.sweep.positives,
        days=result.provenance.day_set,
        measurements=measurements,
        uncertainties=uncertainties,
        flagged=flagged,
        psi_reference=reference,
    )


def group_entries(
    job: Job, groups: GroupedResult, baseline: Mapping[Gate, BaselineObservations]
) -> list[SweepEntry]:
    """Return what a run records of each group. `baseline` is empty if it has none."""
    keys: list[Key] = [tuple(key.items()) for key in json_keys(groups)]
    positives = groups.counts["positives"].tolist()
    measurements: list[dict[str, Measurement]] = [{} for _ in keys]
    uncertainties: list[dict[str, Uncertainty]] = [{} for _ in keys]
    references: list[Reference | None] = [None] * len(keys)
    thresholds = job.thresholds_of(groups.overall)
    for gate in job.gates:
        if not gate.per_group:
            continue
        name = spelling(gate.name)
        if gate.metric is None:
            for number, count in enumerate(positives):
                if count >= gate.min_positives and references[number] is None:
                    group = groups[number]
                    reference = Reference.of(group)
                    references[number] = reference
                    measurements[number][name] = own_psi(group, reference)
            continue
        metric = gate.metric.in_groups(groups.overall)
        if name not in measurements[0]:
            for number, measured in enumerate(_measure_groups(groups, metric, thresholds)):
                measurements[number][name] = measured
        if not (gate.confidence or _sweep_lacks_error(groups.overall, metric)):
            continue
        # A group needs its error if this run tests it, or if a run with this baseline would.
        before = baseline.get(gate, {})
        numbers = [
            number
            for number, key in enumerate(keys)
            if name not in uncertainties[number]
            and (
                positives[number] >= gate.min_positives or isinstance(before.get(key), Observation)
            )
        ]
        for number, error in zip(numbers, _uncertainties_of(groups, metric, numbers), strict=True):
            uncertainties[number][name] = error
    rows = groups.counts["rows"].tolist()
    days = (groups.provenance_of(number).day_set for number in range(len(groups)))
    flagged: list[dict[str, Flagged]] = [{} for _ in keys]
    return list(
        map(
            SweepEntry,
            keys,
            rows,
            positives,
            days,
            measurements,
            uncertainties,
            flagged,
            references,
        )
    )


def _sweep_lacks_error(result: Result, metric: Metric) -> bool:
    """Return whether a standard error needs clusters or days, which a saved sweep does not hold.

    A run then records it even for a gate without `confidence`, in case the gate gets one later.
    """
    return result.provenance.clustered or metric.rereads


# Values


def measure(result: Result, metric: Metric, thresholds: Sequence[float] = ()) -> Measurement:
    """Return a metric, and the positives that are caught at its threshold.

    A metric that has no one threshold counts them at the first of the job's `thresholds`.
    """
    value = float(metric.value(result))
    positives = result.sweep.total.tp
    threshold = _threshold_for_caught(result, metric, thresholds)
    if threshold is not None:
        caught = result.at(result.rounded(threshold)).tp
    else:
        caught = value * positives if metric.name == "recall" else math.nan
    why_undefined = metric.why_undefined(result) if math.isnan(value) else None
    return Measurement(value, caught, positives, why_undefined)


def _measure_groups(
    groups: GroupedResult, metric: Metric, thresholds: Sequence[float]
) -> list[Measurement]:
    """Return `measure` of each group."""
    values = metric.of_groups(groups).astype(np.float64)
    positives = groups.figures.total.tp
    threshold = _threshold_for_caught(groups.overall, metric, thresholds)
    if threshold is not None:
        caught = groups.at(groups.overall.rounded(threshold)).tp
    else:
        caught = values * positives if metric.name == "recall" else np.full(len(groups), np.nan)
    reasons: list[str | None] = [None] * len(groups)
    for number in np.flatnonzero(np.isnan(values)).tolist():
        reasons[number] = metric.why_undefined(groups[number])
    return list(map(Measurement, values.tolist(), caught.tolist(), positives.tolist(), reasons))


def _threshold_for_caught(
    result: Result, metric: Metric, thresholds: Sequence[float]
) -> float | None:
    if isinstance(metric, At):
        return metric.threshold
    if metric.name == "recall":  # Its own value says how many are caught.
        return None
    typed = result.thresholds_or_default(thresholds or None)
    return typed[0] if typed else None


def own_psi(result: Result, reference: Reference) -> Measurement:
    """Return the psi of a result against its own bins: 0, unless psi is undefined on them."""
    return observe_psi(result, reference).measured


def observe_psi(result: Result, reference: Reference | None) -> Observation:
    """Return a result's psi, as a gate compares it. A new group has no reference."""
    value = math.nan if reference is None else reference.psi(result)
    why = None
    if math.isnan(value):
        why = "its scores fill only one bin" if result.distinct_scores else "no row has a score"
    # With no positives, no misses are put down to it.
    measured = Measurement(value, caught=math.nan, positives=0, undefined=why)
    return Observation.of(measured, None, frozenset(), counted=True)


# Standard errors


def uncertainty_of(result: Result, metric: Metric) -> Uncertainty:
    """Return a metric's standard error, which respects weights and clusters."""
    if not isinstance(metric, At) or not metric.quantity.traits.proportion:
        return Uncertainty(standard_error(result, metric))
    if _is_binomial(result, metric):
        flagged = result.sweep.at(result.rounded(metric.threshold))
        error, trials = _binomial_error(metric, result.totals.matrix(flagged))
        return Uncertainty(float(error), float(trials))
    error = standard_error(result, metric)
    share = metric.value(result)
    if share in (0, 1):
        # Nothing varies, but Wilson's interval at one sigma is 1 / (trials + 1) wide there.
        (interval,) = intervals_of(result, {metric.name: metric}, _ONE_SIGMA).values()
        width = interval.high - interval.low
        return Uncertainty(error, 1 / width - 1 if 0 < width < 1 else math.nan)
    return Uncertainty(error, share * (1 - share) / error**2 if error > 0 else math.nan)


def _uncertainties_of(
    groups: GroupedResult, metric: Metric, numbers: list[int]
) -> list[Uncertainty]:
    """Return `uncertainty_of` these groups."""
    if isinstance(metric, At) and _is_binomial(groups.overall, metric):
        matrix = groups.at(groups.overall.rounded(metric.threshold))
        errors, trials = _binomial_error(metric, matrix)
        return list(map(Uncertainty, errors[numbers].tolist(), trials[numbers].tolist()))
    uncertainties = []
    for number in numbers:
        with progress.silenced():
            uncertainties.append(uncertainty_of(groups[number], metric))
        progress.report("measuring groups", len(uncertainties), len(numbers))
    return uncertainties


def _is_binomial(result: Result, metric: At) -> bool:
    return metric.method.interval_name(result) == "wilson"


def _binomial_error(metric: At, matrix: Formulas[Any]) -> tuple[Any, Any]:
    """Return the standard error and the trials of a proportion of independent rows."""
    cells = [cell for side in metric.quantity.traits.proportion or () for cell in side]
    share = metric.quantity.of(matrix)
    trials = sum(getattr(matrix, cell) for cell in cells)
    trials = np.where(trials > 0, trials, np.nan)
    return np.sqrt(share * (1 - share) / trials), trials
