"""Whether the change in a metric between two runs is more than chance."""

import math
from datetime import date
from typing import NamedTuple

from scoresweep.stats.inference.distributions import normal_tail, student_tail


class Uncertainty(NamedTuple):
    standard_error: float
    trials: float = math.nan
    """For a proportion, the number of independent rows that would vary as much."""


class Estimate(NamedTuple):
    """A metric's value in one run, and what a test needs to know about it."""

    value: float
    uncertainty: Uncertainty
    days: frozenset[date]
    counted: bool
    """Whether the rows are independent and unweighted, so that `trials` is known exactly."""


def p_value(higher: Estimate, lower: Estimate) -> float:
    """Return the chance that `higher` would lie so far above `lower` if nothing had changed.

    It is NaN if either has too few rows for a standard error.
    """
    gap = higher.value - lower.value
    higher_error, higher_trials = higher.uncertainty
    lower_error, lower_trials = lower.uncertainty
    trials = higher_trials + lower_trials
    is_proportion = math.isfinite(trials)
    if is_proportion:
        # A proportion's own error shrinks to nothing at 0 and 1, and it moves in steps. Without
        # the pooled share and the half step, small groups would fail too often.
        pooled = (higher_trials * higher.value + lower_trials * lower.value) / trials
        higher_error = math.sqrt(pooled * (1 - pooled) / higher_trials)
        lower_error = math.sqrt(pooled * (1 - pooled) / lower_trials)
        gap -= (1 / higher_trials + 1 / lower_trials) / 2
    unshared = 1 - _correlation(higher.days, lower.days)
    error = math.sqrt((higher_error - lower_error) ** 2 + 2 * unshared * higher_error * lower_error)
    if math.isnan(error):
        return math.nan
    if error == 0:
        return 1.0 if gap <= 0 else 0.0
    if is_proportion and not (higher.counted and lower.counted):
        return float(student_tail(gap / error, max(trials - 2, 1)))
    return normal_tail(gap / error)


def _correlation(first: frozenset[date], second: frozenset[date]) -> float:
    """Return the correlation between the means over two sets of like, independent days."""
    if not (first and second):
        return 0.0
    return len(first & second) / math.sqrt(len(first) * len(second))
