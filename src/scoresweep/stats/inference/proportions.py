"""Bounds on a proportion: Wilson's interval, and the binomial tail behind Clopper-Pearson's.

Weighted or clustered cells are first turned into the counts of independent rows that would vary as
much. Where each class has one weight, as after downsampling, those are the rows that were kept.
"""

from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.quantities import Quantity, ratio
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.span import Tally
from scoresweep.stats.inference.covariance import Covariance, covariance, mean_row
from scoresweep.stats.inference.distributions import binomial_tail


class Trials(NamedTuple):
    """Effective counts at each threshold, and what one success weighs against one failure."""

    successes: Array
    failures: Array
    odds: Array

    def wilson(self, z: float) -> tuple[Array, Array]:
        k, m = self.successes, self.failures
        half = z * np.sqrt(ratio(k * m, k + m) + z * z / 4)
        low = np.where(k > 0, (k + z * z / 2 - half) / (k + m + z * z), 0 * half)
        high = np.where(m > 0, (k + z * z / 2 + half) / (k + m + z * z), 1 + 0 * half)
        return _reweighted(low, self.odds), _reweighted(high, self.odds)

    def risk(self, limit: float, is_floor: bool) -> Array:
        """Return the chance of counts this good if the proportion were at the limit.

        It is at most 1 - c exactly where the one-sided Clopper-Pearson bound at c meets the limit.
        """
        share = _reweighted(np.clip(limit, 0, 1), 1 / self.odds)
        if is_floor:
            return binomial_tail(self.successes, self.failures, share)
        return binomial_tail(self.failures, self.successes, 1 - share)


def trials(result: Result, quantity: Quantity, flagged: Tally, covariances: Covariance) -> Trials:
    """Return the effective counts behind a proportion at each threshold."""
    matrix = result.totals.matrix(flagged)
    hits, misses = (dict.fromkeys(cells, 1) for cells in quantity.traits.proportion or ())
    k, m = (1.0 * sum(map(matrix.cell, cells)) for cells in (hits, misses))
    with np.errstate(invalid="ignore", divide="ignore"):
        unit_k, unit_m = (
            covariance(covariances, hits, hits) / k,
            covariance(covariances, misses, misses) / m,
        )
        # An empty cell shows nothing of its unit: take the other's, scaled to its own class.
        odds = np.where(
            k * m > 0, unit_k / unit_m, mean_row(result, hits) / mean_row(result, misses)
        )
        unit_m = np.where(m > 0, unit_m, unit_k / odds)
        successes, failures = k / (unit_m * odds), m / unit_m
        if result.provenance.clustered:
            # Clusters that have both outcomes make the two cells vary together, which cancels.
            shared = np.where(k * m > 0, 2 * covariance(covariances, hits, misses) / (k * m), 0)
            left = np.maximum(1 - shared / (1 / successes + 1 / failures), 0)
            most = np.maximum(sum(result.sizes) / (successes + failures), 1)
            gain = np.minimum(1 / left, most)
            successes, failures = gain * successes, gain * failures
    return Trials(successes, failures, odds)


def _reweighted(share: Any, odds: Any) -> Array:
    return share * odds / (share * odds + (1 - share))  # type: ignore[no-any-return]
