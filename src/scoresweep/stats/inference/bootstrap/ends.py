"""From replicates to the ends of an interval, and to a p-value."""

import math

import numpy as np

from scoresweep.core.quantities import HIGHER
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.stats.inference.bootstrap.replicates import Gains, Replicates
from scoresweep.stats.inference.bootstrap.unseen_rows import (
    row_effects,
    tail_effects,
    unseen_weights,
)


def interval_ends(
    result: Result, value: float, drawn: Replicates, level: float
) -> tuple[float, float]:
    """Return the interval of a metric that has this value in the log."""
    fall, rise = _unseen_reach(row_effects(drawn), len(drawn.values))
    beyond_largest = tail_effects(result, drawn)
    fall += np.maximum(-beyond_largest, 0)
    rise += np.maximum(beyond_largest, 0)
    tail = (1 - level) / 2
    if drawn.gains is None:
        values = drawn.values
        if drawn.metric.averages_precision:
            # A log that lacks its highest negatives overstates precision, and its replicates do so
            # again. Their bias is taken off once for each.
            values = values - 2 * _mean(values - value)
        low = _quantile(values - fall, tail)
        high = _quantile(values + rise, 1 - tail)
    elif drawn.metric.traits.better == HIGHER:
        worse, better = _reach_of_optimum(drawn.gains, fall, rise, tail)
        low, high = value - worse, value + better
    else:
        worse, better = _reach_of_optimum(drawn.gains, rise, fall, tail)
        low, high = value - better, value + worse
    possible = drawn.metric.range
    low, high = np.clip([low, high], possible.low, possible.high).tolist()
    return low, high


def _reach_of_optimum(
    gains: Gains, unseen_losses: Array, unseen_gains: Array, tail: float
) -> tuple[float, float]:
    """Return how much worse than a best over thresholds the truth may be, and how much better.

    Such a value is too good, since it takes the threshold that chance favoured. One estimate of
    each end takes the log to stand to the truth as a replicate stands to the log, which allows for
    that. The other is a percentile at the log's own threshold, which has the right skew. The
    further of the two counts.
    """

    def furthest(unseen: Array, *estimates: Array) -> float:
        return float(np.max([_quantile(unseen + gaps, 1 - tail) for gaps in estimates], initial=0))

    bias = _mean(gains.at_replicate_threshold)
    worse = furthest(unseen_losses, gains.at_replicate_threshold, -gains.at_log_threshold)
    better = furthest(unseen_gains, -gains.at_best, gains.at_log_threshold - bias)
    return worse, better


def difference_test(old: Replicates, new: Replicates, level: float) -> tuple[float, float, float]:
    """Return the ends of the interval of `new` less `old`, and its p-value against 0."""
    differences = new.values - old.values
    # Models that agree may still add their rows in another order.
    differences[np.abs(differences) <= 1e-12 * np.abs(old.values)] = 0
    fall, rise = _unseen_reach(effects_on_difference(old, new), len(differences))
    lowered, raised = differences - fall, differences + rise
    tail = (1 - level) / 2
    low, high = _quantile(lowered, tail), _quantile(raised, 1 - tail)
    if math.isnan(low):
        return math.nan, math.nan, math.nan
    beyond_zero = min(np.count_nonzero(lowered <= 0), np.count_nonzero(raised >= 0))
    p_value = 2 * (beyond_zero + 1) / (np.count_nonzero(~np.isnan(differences)) + 1)
    widest = old.metric.range.high - old.metric.range.low
    return max(low, -widest), min(high, widest), min(float(p_value), 1.0)


def effects_on_difference(old: Replicates, new: Replicates) -> Array:
    """Return what each kind of unseen row adds to `new` less `old`.

    The row has one class in both models, but each may put it in either place.
    """
    effects: Array = row_effects(new)[:, :, None] - row_effects(old)[:, None, :]
    return effects


def _unseen_reach(effects: Array, replicates: int) -> tuple[Array, Array]:
    """Return how far the worst of these rows lowers each replicate, and how far one raises it."""
    weights = unseen_weights(replicates)
    return max(-effects.min(), 0) * weights, max(effects.max(), 0) * weights


def _mean(values: Array) -> float:
    """Return the mean of the replicates that have a value."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else math.nan


def _quantile(values: Array, share: float) -> float:
    """Return the quantile of the replicates that have a value; NaN if fewer than two have."""
    defined = values[~np.isnan(values)]
    if len(defined) < 2:
        return math.nan
    # The k-th of n replicates has, on average, k / (n + 1) of their distribution below it.
    ranks = np.arange(1, len(defined) + 1)
    return float(np.interp(share * (len(defined) + 1), ranks, np.sort(defined)))
