"""Bounds on a proportion: Wilson's interval, and Clopper and Pearson's one-sided test.

Weighted or clustered cells are first turned into the counts of independent rows that would vary as
much. Where each class has one weight, as after downsampling, those are the rows that were kept.
"""

from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.quantities import Quantity, ratio
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.span import Tally
from scoresweep.stats.inference.covariance import Covariance, covariance_of_sums, mean_row
from scoresweep.stats.inference.distributions import binomial_tail


class Trials(NamedTuple):
    """The effective counts behind a proportion, at each threshold."""

    successes: Array
    failures: Array
    relative_weight: Array
    """What one success weighs against one failure."""

    def wilson(self, z: float) -> tuple[Array, Array]:
        """Return the ends of Wilson's interval, which are NaN where there are no trials."""
        successes, failures = self.successes, self.failures
        trials = successes + failures
        centre = successes + z * z / 2
        half_width = z * np.sqrt(ratio(successes * failures, trials) + z * z / 4)
        low = np.where(successes > 0, (centre - half_width) / (trials + z * z), 0)
        high = np.where(failures > 0, (centre + half_width) / (trials + z * z), 1)
        low, high = np.where(np.isnan(half_width), np.nan, [low, high])
        return _reweighted(low, self.relative_weight), _reweighted(high, self.relative_weight)

    def p_value(self, limit: float, is_floor: bool) -> Array:
        """Return the probability of counts this good if the proportion were at the limit.

        It is at most 1 - c exactly where the one-sided Clopper-Pearson bound at c meets the limit.
        """
        share = _reweighted(np.clip(limit, 0, 1), 1 / self.relative_weight)
        if is_floor:
            return binomial_tail(self.successes, self.failures, share)
        return binomial_tail(self.failures, self.successes, 1 - share)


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
