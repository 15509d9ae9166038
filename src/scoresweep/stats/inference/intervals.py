"""Confidence intervals and standard errors, for any metric."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.core.options import AREA_METHODS
from scoresweep.core.scalars import check_level, check_whole, json_number
from scoresweep.engine.alloc import Array
from scoresweep.engine.cautions import FEW_ROWS
from scoresweep.engine.result import Result, check_scale
from scoresweep.stats.inference.bootstrap.ends import of_optimum, percentiles
from scoresweep.stats.inference.bootstrap.replicates import replicate
from scoresweep.stats.inference.methods import DeLong, Logit
from scoresweep.stats.inference.sampling_units import fewest_units
from scoresweep.stats.metric import CurveMetric, Method, Metric


def undefined_replicates(name: str, drawn: Array) -> list[str]:
    count = np.count_nonzero(np.isnan(drawn))
    note = f"{name} is undefined in {count:,} of {len(drawn):,} replicates, which are left out"
    return [f"{note}: the interval is optimistic."] if count else []


def odd_ends(name: str, low: float, high: float) -> list[str]:
    if math.isnan(low):
        return [f"{name} has no interval: there are too few independent rows."]
    note = (
        f"The interval of {name} has zero width, which is optimistic: nothing varies in this log."
    )
    return [note] if math.isclose(low, high, rel_tol=1e-12) else []


def few_clusters(result: Result) -> list[str]:
    fewest = fewest_units(result, FEW_ROWS) if result.provenance.clustered else 0
    note = f"One class lies in only {fewest} clusters, so intervals and tests are optimistic."
    return [note] if 0 < fewest < FEW_ROWS else []


def few_decisive_rows(result: Result, name: str, metric: Metric) -> list[str]:
    """Warn where a handful of rows decide the variance, which a log then tends to understate."""
    reason = metric.few_decisive_rows(result)
    return [f"The interval of {name} is optimistic: {reason}."] if reason else []


@dataclass(frozen=True)
class Interval:
    """A two-sided confidence interval; its ends are NaN where it is undefined."""

    low: float
    high: float
    level: float
    method: str
    """One of "delong", "logit", "wilson", "linearised", "jackknife" and "bootstrap"."""
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, ready for strict JSON."""
        ends = {"low": json_number(self.low), "high": json_number(self.high)}
        return vars(self) | ends | {"warnings": list(self.warnings)}


@dataclass(frozen=True)
class IntervalSettings:
    level: float = 0.95
    replicates: int = 1000
    seed: int = 0
    method: str | None = None
    """That of the area: one of `AREA_METHODS`."""

    def __post_init__(self) -> None:
        if self.method not in (None, *AREA_METHODS):
            raise InputError(
                f"There is no method {self.method!r}. Use {' or '.join(AREA_METHODS)}."
            )
        check_level("level", self.level)
        check_whole("replicates", self.replicates, 2, 1_000_000)
        check_whole("seed", self.seed, 0, 2**64)

    @property
    def z(self) -> float:
        return -NormalDist().inv_cdf((1 - self.level) / 2)


def intervals_of(
    result: Result, metrics: dict[str, Metric], settings: IntervalSettings
) -> dict[str, Interval]:
    """Return the interval of each named metric."""
    check_scale(result.sweep)
    values = {metric: metric.value(result) for metric in metrics.values()}
    chosen = _chosen(metrics, settings.method)
    methods = {metric: method.interval_name(result) for metric, method in chosen.items()}
    wanted = [m for m in values if methods[m] == "bootstrap" and math.isfinite(values[m])]
    drawn = replicate(result, wanted, settings.replicates, settings.seed, unseen=True)
    shared = few_clusters(result)
    found = {}
    for name, metric in metrics.items():
        value, notes = values[metric], list(shared)
        if not math.isfinite(value):
            reason = metric.why_undefined(result) if math.isnan(value) else "its value is infinite"
            low, high, notes = math.nan, math.nan, [f"{name} has no interval: {reason}."]
        else:
            if metric in drawn:
                low, high = _bootstrapped(result, metric, value, drawn[metric], settings)
                notes += undefined_replicates(name, drawn[metric])
            else:
                low, high = chosen[metric].interval(result, settings.z)
            notes += odd_ends(name, low, high)
            notes += [] if methods[metric] == "logit" else few_decisive_rows(result, name, metric)
        found[name] = Interval(low, high, settings.level, methods[metric], tuple(notes))
    return found


def _chosen(metrics: dict[str, Metric], asked: str | None) -> dict[Metric, Method]:
    """Return each metric's own method, or the one that was asked for the areas."""
    chosen = {metric: method_of(metric) for metric in metrics.values()}
    areas = {metric: own for metric, own in chosen.items() if isinstance(own, DeLong)}
    if asked is not None and not areas:
        raise InputError(
            f"`method` is for roc_auc and gini. Leave it out for {', '.join(metrics)}."
        )
    if asked == "logit":
        chosen |= {metric: Logit(own.slope, own.intercept) for metric, own in areas.items()}
    return chosen


def standard_error(result: Result, metric: Metric) -> float:
    """Return a metric's standard error: NaN if it is undefined, and 0 if it is counted."""
    if metric.method is None:
        return 0.0
    check_scale(result.sweep)
    if not math.isfinite(metric.value(result)):
        return math.nan
    if (error := metric.method.standard_error(result)) is not None:
        return error
    drawn = replicate(result, [metric], replicates=400, seed=0)[metric]
    drawn = drawn[~np.isnan(drawn)]
    return float(drawn.std(ddof=1)) if len(drawn) > 1 else math.nan


def _bootstrapped(
    result: Result, metric: Metric, value: float, drawn: Array, settings: IntervalSettings
) -> tuple[float, float]:
    ends = percentiles(drawn, settings.level)
    if not metric.is_optimum(result):
        return ends
    seen = drawn
    if isinstance(metric, CurveMetric) and any(metric.payload(result.provenance)):
        # Unseen amounts would hide the bias. They widen the interval as they do the percentiles.
        seen = replicate(result, [metric], settings.replicates, settings.seed)[metric]
    if (best := of_optimum(value, seen, metric.traits, settings.z)) is None:
        return ends
    low, high = np.subtract(ends, percentiles(seen, settings.level)).tolist()
    span = metric.range
    return max(best[0] + min(low, 0), span.low), min(best[1] + max(high, 0), span.high)


def method_of(metric: Metric) -> Method:
    """Return the method of a metric that is estimated, and refuse any other."""
    if metric.method is None:
        raise InputError(f"{metric.name} is counted, not estimated, so it has no interval or test.")
    return metric.method
