"""Confidence intervals and standard errors, for any metric, and the warnings that go with them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.core.options import AREA_METHODS
from scoresweep.core.scalars import check_level, check_whole, json_number
from scoresweep.engine.alloc import Array
from scoresweep.engine.cautions import FEW_ROWS
from scoresweep.engine.result import Result, check_scale
from scoresweep.stats.inference.bootstrap.ends import interval_ends
from scoresweep.stats.inference.distributions import normal_quantile
from scoresweep.stats.inference.methods import DeLong
from scoresweep.stats.inference.sampling_units import fewest_units
from scoresweep.stats.metric import Method, Metric

_ERROR_REPLICATES = 400
"""A standard error from so many replicates is good to about 4%."""


@dataclass(frozen=True)
class Interval:
    """A two-sided confidence interval; its ends are NaN where it is undefined."""

    low: float
    high: float
    level: float
    method: str
    """One of "logit", "delong", "wilson", "linearised", "jackknife" and "bootstrap"."""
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
    """The method for `roc_auc` and `gini`: one of `AREA_METHODS`."""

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
        """How many standard errors a normal interval reaches to either side."""
        return normal_quantile((1 - self.level) / 2)


def intervals_of(
    result: Result, metrics: dict[str, Metric], settings: IntervalSettings
) -> dict[str, Interval]:
    """Return the interval of each named metric."""
    from scoresweep.stats.inference.bootstrap.replicates import replicate

    check_scale(result.sweep)
    values = {metric: metric.value(result) for metric in metrics.values()}
    methods = _chosen_methods(metrics, settings.method)
    bootstrapped = [
        metric
        for metric, value in values.items()
        if methods[metric].interval_name(result) == "bootstrap" and math.isfinite(value)
    ]
    optima = [metric for metric in bootstrapped if metric.is_optimum(result)]
    drawn = replicate(result, bootstrapped, settings.replicates, settings.seed, optima=optima)
    cluster_warnings = few_clusters(result)
    intervals = {}
    for name, metric in metrics.items():
        value = values[metric]
        if not math.isfinite(value):
            reason = metric.why_undefined(result) if math.isnan(value) else "its value is infinite"
            low = high = math.nan
            warnings = [f"{name} has no interval: {reason}."]
        elif metric in drawn:
            low, high = interval_ends(result, value, drawn[metric], settings.level)
            undefined = undefined_replicates(name, drawn[metric].values)
            warnings = cluster_warnings + undefined + odd_ends(name, low, high)
        else:
            low, high = methods[metric].interval(result, settings.z)
            warnings = cluster_warnings + odd_ends(name, low, high)
        method_name = methods[metric].interval_name(result)
        intervals[name] = Interval(low, high, settings.level, method_name, tuple(warnings))
    return intervals


def _chosen_methods(metrics: dict[str, Metric], area_method: str | None) -> dict[Metric, Method]:
    """Return each metric's own method, or for the areas the one that was asked for."""
    methods = {metric: method_of(metric) for metric in metrics.values()}
    areas = {metric: method for metric, method in methods.items() if isinstance(method, DeLong)}
    if area_method is not None and not areas:
        raise InputError(
            f"`method` is for roc_auc and gini. Leave it out for {', '.join(metrics)}."
        )
    if area_method == "delong":
        for metric, method in areas.items():
            methods[metric] = DeLong(method.slope, method.intercept)
    return methods


def method_of(metric: Metric) -> Method:
    """Return the method of a metric that is estimated, and refuse any other."""
    if metric.method is None:
        raise InputError(f"{metric.name} {metric.why_no_interval}, so it has no interval or test.")
    return metric.method


def standard_error(result: Result, metric: Metric) -> float:
    """Return a metric's standard error: NaN if it is undefined, and 0 if it is counted."""
    from scoresweep.stats.inference.bootstrap.replicates import replicate

    if metric.method is None:
        return 0.0
    check_scale(result.sweep)
    if not math.isfinite(metric.value(result)):
        return math.nan
    error = metric.method.standard_error(result)
    if error is not None:
        return error
    values = replicate(result, [metric], _ERROR_REPLICATES, seed=0)[metric].values
    defined = values[~np.isnan(values)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else math.nan


def undefined_replicates(name: str, values: Array) -> list[str]:
    """Warn if some replicates have no value."""
    count = np.count_nonzero(np.isnan(values))
    if not count:
        return []
    return [
        f"{name} is undefined in {count:,} of {len(values):,} bootstrap replicates, which are "
        "left out: the interval is optimistic."
    ]


def odd_ends(name: str, low: float, high: float) -> list[str]:
    """Warn if an interval is undefined, or has no width."""
    if math.isnan(low):
        return [f"{name} has no interval: there are too few independent rows."]
    if math.isclose(low, high, rel_tol=1e-12):
        return [
            f"The interval of {name} has zero width, which is optimistic: nothing varies in this "
            "log."
        ]
    return []


def few_clusters(result: Result) -> list[str]:
    """Warn if a class lies in too few clusters to show how they vary."""
    if not result.provenance.clustered:
        return []
    fewest = fewest_units(result, FEW_ROWS)
    if not 0 < fewest < FEW_ROWS:
        return []
    return [f"One class lies in only {fewest} clusters, so intervals and tests are optimistic."]
