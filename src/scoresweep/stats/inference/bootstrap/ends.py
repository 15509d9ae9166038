"""From replicates to the ends of an interval, and to a p-value."""

import math

import numpy as np

from scoresweep.core.quantities import Range, Traits
from scoresweep.engine.alloc import Array

# Set by simulation; docs/uncertainty.md has the coverage.
_WORSE, _BETTER = 1.5, 1.25
"""How far the two ends of a best value's interval move, for its bias."""
_NEAREST = 1 / 20
"""A replicate is kept this share of the value's distance from an end of the range."""


def percentiles(drawn: Array, level: float) -> tuple[float, float]:
    """Return the interval that holds this share of the replicates that have a value."""
    defined = np.sort(drawn[~np.isnan(drawn)])
    if len(defined) < 2:
        return math.nan, math.nan
    # The k-th of n replicates has, on average, k / (n + 1) of their distribution below it.
    places = np.array([1 - level, 1 + level]) / 2 * (len(defined) + 1)
    low, high = np.interp(places, np.arange(1, len(defined) + 1), defined).tolist()
    return low, high


def of_optimum(value: float, drawn: Array, traits: Traits, z: float) -> tuple[float, float] | None:
    """Return the interval of a best over thresholds; None if it lies at an end of its range.

    Such a value is too good, since it takes the threshold that chance favoured, and its replicates
    are better again. Their bias understates the log's, and most where one lucky threshold stands
    out. So the worse end moves by the geometric mean of that bias and the standard error.
    """
    span, drawn = traits.range, drawn[np.isfinite(drawn)]
    if len(drawn) < 2 or not span.low < value < span.high:
        return None
    if math.isinf(span.high) and span.low < 0 < min(value, drawn.min()):
        span = span._replace(low=0)
    floor, top = (end + (value - end) * _NEAREST if math.isfinite(end) else end for end in span[:2])
    centre = _unbounded(np.array(value), span)
    gains = traits.better * (_unbounded(np.clip(drawn, floor, top), span) - centre)
    bias, error = max(float(gains.mean()), 0), float(gains.std(ddof=1))
    reach = np.array([-z * error - _WORSE * math.sqrt(bias * error), z * error - _BETTER * bias])
    low, high = np.sort(_bounded(centre + traits.better * np.maximum(reach, [-np.inf, 0]), span))
    return float(low), float(high)


def difference_test(drawn: Array, level: float) -> tuple[float, float, float]:
    """Return the ends of a difference's interval, and its p-value against 0."""
    low, high = percentiles(drawn, level)
    fewer = min(np.count_nonzero(drawn <= 0), np.count_nonzero(drawn >= 0))
    p_value = min(1.0, 2 * (fewer + 1) / (np.count_nonzero(~np.isnan(drawn)) + 1))
    return low, high, math.nan if math.isnan(low) else float(p_value)


def _unbounded(values: Array, span: Range) -> Array:
    """Return the logit of values between two bounds, or the logarithm of those above one."""
    if math.isinf(span.low):
        return values
    if math.isinf(span.high):
        return np.asarray(np.log(values - span.low))
    return np.asarray(np.log((values - span.low) / (span.high - values)))


def _bounded(values: Array, span: Range) -> Array:
    if math.isinf(span.low):
        return np.minimum(values, span.high)
    if math.isinf(span.high):
        return np.asarray(span.low + np.exp(values))
    return np.asarray(span.low + (span.high - span.low) * (1 + np.tanh(values / 2)) / 2)
