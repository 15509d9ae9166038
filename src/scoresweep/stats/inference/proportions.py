"""Bounds on a proportion: Wilson's interval, and Clopper and Pearson's one-sided test.

Weighted or clustered cells are first turned into the counts of independent rows that would vary as
much. Where each class has one weight, as after downsampling, those are the rows that were kept.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.quantities import Quantity
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.span import Tally
from scoresweep.stats.inference.covariance import Covariance, covariance_of_sums, mean_row
from scoresweep.stats.inference.distributions import (
    binomial_lower_bound,
    binomial_tail,
    normal_tail,
)

_FEW_SUCCESSES = 3.5
"""With 1 to 3 successes, Wilson's lower end is so high that a 95% interval may cover only 84%.
Brown, Cai and DasGupta (2001) put an exact bound in its place."""


class Trials(NamedTuple):
    """The effective counts behind a proportion, at each threshold."""

    successes: Array
    failures: Array
    relative_weight: Array
    """What one success weighs against one failure."""

    def interval(self, z: float) -> tuple[float, float]:
        """Return Wilson's interval at the only threshold; NaN if there are no trials."""
        successes, failures = self.successes.item(), self.failures.item()
        if not successes + failures > 0:
            return math.nan, math.nan
        shares = np.array(
            [_lower_end(successes, failures, z), 1 - _lower_end(failures, successes, z)]
        )
        low, high = _reweighted(shares, self.relative_weight).tolist()
        return low, high

    def p_value(self, limit: float, is_floor: bool) -> Array:
        """Return the probability of counts this good if the proportion were at the limit.

        It is at most 1 - c exactly where the one-sided Clopper-Pearson bound at c meets the limit.
        """
        share = _reweighted(np.clip(limit, 0, 1), 1 / self.relative_weight)
        if is_floor:
            return binomial_tail(self.successes, self.failures, share)
        return binomial_tail(self.failures, self.successes, 1 - share)


def _lower_end(successes: float, failures: float, z: float) -> float:
    if successes <= 0:
        return 0.0
    trials = successes + failures
    half_width = z * math.sqrt(successes * failures / trials + z * z / 4)
    end = (successes + z * z / 2 - half_width) / (trials + z * z)
    if successes < min(_FEW_SUCCESSES, failures):
        # With so few, the other end is hardly ever wrong, so this one may take both tails.
        return min(end, binomial_lower_bound(successes, failures, 2 * normal_tail(z)))
    return end


def effective_trials(
    result: Result, quantity: Quantity, flagged: Tally, covariances: Covariance
) -> Trials:
    """Return the counts of independent rows whose proportion would vary as this one does."""
    assert quantity.traits.proportion is not None
    matrix = result.totals.matrix(flagged)
    hit_cells, miss_cells = (dict.fromkeys(cells, 1) for cells in quantity.traits.proportion)
    hits = 1.0 * sum(map(matrix.cell, hit_cells))
    misses = 1.0 * sum(map(matrix.cell, miss_cells))
    has_both = hits * misses > 0
    with np.errstate(invalid="ignore", divide="ignore"):
        # The weight of one effective row is the variance of a sum, over that sum.
        hit_weight = covariance_of_sums(covariances, hit_cells, hit_cells) / hits
        miss_weight = covariance_of_sums(covariances, miss_cells, miss_cells) / misses
        # An empty cell shows nothing of its rows. It takes the other's weight, scaled to its class.
        by_class = mean_row(result, hit_cells) / mean_row(result, miss_cells)
        relative_weight = np.where(has_both, hit_weight / miss_weight, by_class)
        miss_weight = np.where(misses > 0, miss_weight, hit_weight / relative_weight)
        successes = hits / (miss_weight * relative_weight)
        failures = misses / miss_weight
        if result.provenance.clustered:
            # Clusters that have both outcomes make the two cells vary together, which cancels in
            # their ratio. That is worth more trials, but no more than there are rows.
            covariance = covariance_of_sums(covariances, hit_cells, miss_cells)
            cancelled = np.where(has_both, 2 * covariance / (hits * misses), 0)
            share_left = np.maximum(1 - cancelled / (1 / successes + 1 / failures), 0)
            largest_gain = np.maximum(sum(result.sizes) / (successes + failures), 1)
            gain = np.minimum(1 / share_left, largest_gain)
            successes, failures = gain * successes, gain * failures
    return Trials(successes, failures, relative_weight)


def _reweighted(share: Any, relative_weight: Any) -> Array:
    """Return a share of the trials as a share of their weight."""
    weighted: Array = share * relative_weight / (share * relative_weight + (1 - share))
    return weighted
