"""The population stability index: how far one distribution of scores lies from another."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run
from scoresweep.io.arrow.text import fold
from scoresweep.stats.curves.ranks import top
from scoresweep.stats.curves.sums import Sums, times

BINS = 10


def cuts_of(quantiles: Array) -> Array:
    """Return the falling cuts between bins, from the falling quantiles along the last axis.

    A score on which several quantiles fall is a heavy tie. It gets a bin of its own, so that psi
    sees rows leave it. A cut that repeats, or is minus infinity, leaves an empty bin.
    """
    tied_with_next = np.zeros(quantiles.shape, bool)
    tied_with_next[..., :-1] = quantiles[..., :-1] == quantiles[..., 1:]
    with np.errstate(over="ignore", under="ignore"):
        cuts = np.where(tied_with_next, np.nextafter(quantiles, np.inf), quantiles)
    # The last quantile is the lowest score. Unless that is a heavy tie, its bin has no lower end.
    lowest_is_tied = tied_with_next[..., -2:].any(axis=-1)
    cuts[..., -1] = np.where(lowest_is_tied, cuts[..., -1], -np.inf)
    return cuts


def psi_of_bins(weights: Array, rows: Any, reference: Array, reference_rows: Any) -> Array:
    """Return psi from the weights in bins, which lie along the last axis.

    A bin that is empty on both sides does not count. Psi is NaN with one bin, or where a side has
    no rows.
    """
    shares = _shares(weights, rows)
    reference_shares = _shares(reference, reference_rows)
    used = (weights > 0) | (reference > 0)
    terms = (shares - reference_shares) * np.log(shares / reference_shares)
    return np.where(used.sum(axis=-1) > 1, np.sum(terms, axis=-1, where=used), np.nan)


def _shares(weights: Array, rows: Any) -> Array:
    """Return each bin's share of the weight. An empty bin gets the share of half a row."""
    half_a_row = 0.5 / np.where(rows > 0, rows, np.nan)[..., None]
    return np.where(weights > 0, ratio(weights, weights.sum(axis=-1, keepdims=True)), half_a_row)


class Reference(NamedTuple):
    """All that psi needs of the distribution that others are set against."""

    cuts: Array
    """The thresholds between the bins, falling, on the sweep's scale."""
    weights: Array
    rows: float
    reversed: bool
    per: list[str]

    @classmethod
    def of(cls, result: Result, bins: int = BINS) -> "Reference":
        """Cut at the thresholds of `gains(bins)` of the rows that have a score."""
        always_flagged = result.at(None).alerts
        most_flagged = result.at(result.scale.lowest).alerts
        steps = np.arange(1.0, bins) * (most_flagged - always_flagged) / bins
        thresholds, _ = top(result, np.append(always_flagged + steps, most_flagged))
        cuts = np.unique(cuts_of(thresholds))[::-1]
        cuts = cuts[cuts > -np.inf]
        weights, rows = _binned(result, cuts)
        return cls(cuts, weights, rows, result.scale.reversed, _per(result))

    def psi(self, result: Result) -> float:
        """Return how far a result's scores lie from this distribution."""
        if result.scale.reversed != self.reversed:
            raise InputError(
                "psi needs the same lower_is_positive on both sides, and only the "
                f"{'reference' if self.reversed else 'result'} has it. Evaluate both alike."
            )
        if _per(result) != self.per:
            raise InputError(
                f"psi needs the same `per` on both sides, but it is {self.per or 'unset'} in the "
                f"reference and {_per(result) or 'unset'} in the result. Evaluate both alike."
            )
        weights, rows = _binned(result, self.cuts)
        return float(psi_of_bins(weights, rows, self.weights, self.rows))


def _per(result: Result) -> list[str]:
    return sorted(map(fold, result.provenance.options.get("per", ())))


def _binned(result: Result, cuts: Array) -> tuple[Array, float]:
    """Return the weight in each bin, and the number of rows. Rows with no score are left out."""
    measures = partial(_weight_and_rows, result.scale.missing)
    weights, rows = Sums(result.sweep, measures, classes=3).blocks(cuts).sum(axis=0)
    return weights, rows.sum()


def _weight_and_rows(missing: float | None, run: Run, _: bool) -> list[Array | None]:
    # A control row counts at its own weight, not for the blocked rows that it stands for.
    weight = run.columns.get("volume", run.measure("weight"))
    rows = run.measure("rows")
    if missing is None:
        return [weight, rows]
    has_score = (run.scores != missing).astype(np.float64)
    return [times(has_score, weight), times(has_score, rows)]
