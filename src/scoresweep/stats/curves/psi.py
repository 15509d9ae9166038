"""The population stability index: how far one distribution of scores lies from another."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run
from scoresweep.io.column_paths import fold
from scoresweep.stats.curves.ranks import top
from scoresweep.stats.curves.sums import Sums, times

BINS = 10


def psi_of_bins(
    weights: Array, rows: Any, reference: Array, reference_rows: Any, used: Any = True
) -> Array:
    """Return psi from the weights in the `used` bins, which lie along the last axis.

    It is NaN with one bin, or where a side has no rows.
    """
    q, p = _shares(weights, rows), _shares(reference, reference_rows)
    used = np.broadcast_to(used, q.shape)
    return np.where(used.sum(-1) > 1, np.sum((q - p) * np.log(q / p), -1, where=used), np.nan)


def _shares(weights: Array, rows: Any) -> Array:
    if_empty = 0.5 / np.where(rows > 0, rows, np.nan)[..., None]
    return np.where(weights > 0, ratio(weights, weights.sum(-1, keepdims=True)), if_empty)


class Reference(NamedTuple):
    """All that psi needs of the distribution that others are set against."""

    cuts: Array
    """Falling, on the sweep's scale."""
    weights: Array
    rows: float
    reversed: bool
    per: list[str]

    @classmethod
    def of(cls, result: Result, bins: int = BINS) -> "Reference":
        """Cut at the thresholds of `gains(bins)` of the rows that have a score."""
        first, last = result.at(None).alerts, result.at(result.scale.lowest).alerts
        alerts = np.append(first + np.arange(1.0, bins) * (last - first) / bins, last)
        cuts = np.unique(top(result, alerts)[0])[:0:-1]
        return cls(cuts, *_binned(result, cuts), result.scale.reversed, _per(result))

    def psi(self, result: Result) -> float:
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
        return float(psi_of_bins(*_binned(result, self.cuts), self.weights, self.rows))


def _per(result: Result) -> list[str]:
    return sorted(map(fold, result.provenance.options.get("per", ())))


def _binned(result: Result, cuts: Array) -> tuple[Array, float]:
    """Return the weight in each bin and the rows in all, of those that have a score."""
    measures = partial(_scored, result.scale.missing)
    sums = Sums(result.sweep, measures, classes=3).blocks(cuts).sum(axis=0)
    return sums[0], sums[1].sum()


def _scored(missing: float | None, run: Run, _: bool) -> list[Array | None]:
    # A control row counts at its own weight.
    measures = [run.columns.get("volume", run.measure("weight")), run.measure("rows")]
    if missing is None:
        return measures
    scored = 1.0 * (run.scores != missing)
    return [times(scored, each) for each in measures]
