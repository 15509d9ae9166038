"""Rows that a log may not have shown, for the replicates of an interval.

A few rows hold most of the money, or of a downsampled log's weight among the highest scores. A
small log usually lacks its share of them, so the replicates of its own rows vary too little. As in
Fay and Feuer's gamma intervals for weighted counts, each replicate gets one more such row.

Allowances for a log that kept few of its highest negatives, each with a large weight.
"""

from functools import partial
from statistics import NormalDist

import numpy as np

from scoresweep.core.constraints import Constraint, Objective
from scoresweep.core.quantities import Quantity
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Tally
from scoresweep.engine.units.ids import without_ids
from scoresweep.stats.curves import search
from scoresweep.stats.curves.sums import Sums, stored
from scoresweep.stats.inference.distributions import student_quantile
from scoresweep.stats.inference.sampling_units import cached, unit_sums
from scoresweep.stats.metric import Payload

_HALF_CAUGHT = Objective(
    Quantity("fp"), (Constraint("recall>=0.5", ">=", 0.5, Quantity("recall")),)
)


def excess_weight(result: Result) -> float:
    """Return how much more a negative weighs than a positive, for having been sampled."""
    total = result.sweep.total
    if result.frequency or not (result.sweep.weighted and total.tp and total.fp):
        return 0
    squares = Sums(result.sweep, stored(["w2"])).blocks(np.empty(0)).ravel()
    return max(float(squares[1] / total.fp - squares[0] / total.tp), 0)


def widening(first: Result, second: Result, level: float) -> float:
    """Return Student's quantile over the normal one, for a difference that those rows decide.

    The degrees of freedom follow from the rows above the median positive, as simulation set them.
    """
    points = [search.best(each, _HALF_CAUGHT) for each in (first, second) if excess_weight(each)]
    if not (above := [each.fp for each in points if each]):
        return 1
    rows, tail = np.mean(above) * first.sweep.negatives / first.sweep.total.fp, (1 - level) / 2
    return student_quantile(tail, 4 + round(rows) / 2) / -NormalDist().inv_cdf(tail)


# Set by simulation on lognormal amounts; docs/uncertainty.md has the coverage.
_SHAPE, _SCALE = 0.45, 3
"""Of the amount's gamma distribution. A scale of 1 is the class's variance over its sum."""
_BEYOND = 1 / 7
"""The row's rank is uniform over its class, and over this much more at either end."""
_NEGATIVE_SHAPE = 0.08


class UnseenAmounts:
    """A row of each class whose amounts count."""

    def __init__(self, result: Result, payload: Payload, replicates: int, seed: int) -> None:
        self._rows = {}
        for side, name in enumerate(("tp_amount", "fp_amount")):
            if payload[side] == "amount" and (total := getattr(result.sweep.total, name)):
                random = np.random.default_rng([seed, side, 1])
                ranks = random.uniform(-_BEYOND, 1 + _BEYOND, (replicates, 1))
                amounts = random.gamma(_SHAPE, _SCALE, (replicates, 1))
                self._rows[side, name] = ranks, amounts * (_variance(result, side) / total)

    def added(self, flagged: Tally, start: int) -> Tally:
        """Return the tally of the replicates from `start` on, with their rows' amounts."""
        own = slice(start, start + len(flagged.tp))
        for (side, name), (ranks, amounts) in self._rows.items():
            reached = flagged[side] >= ranks[own] * flagged[side][:, -1:]
            reached[:, 0], reached[:, -1] = False, True
            flagged = flagged._replace(**{name: getattr(flagged, name) + reached * amounts[own]})
        return flagged


class UnseenNegative:
    """A negative above all the positives. It weighs nothing unless negatives were downsampled."""

    def __init__(self, result: Result, replicates: int, seed: int) -> None:
        random = np.random.default_rng([seed, 2, 1])
        self._weights = random.standard_gamma(_NEGATIVE_SHAPE, (replicates, 1)) * excess_weight(
            result
        )

    def added(self, flagged: Tally, start: int) -> Tally:
        weights = self._weights[start : start + len(flagged.tp)]
        return flagged._replace(fp=flagged.fp + weights) if weights.any() else flagged


def _variance(result: Result, side: int) -> float:
    """Return that of a class's amount. Negatives are too many to sum by cluster for this alone."""
    if side or not result.provenance.clustered:
        return float(
            Sums(result.sweep, stored(result.squares[2:])).blocks(np.empty(0))[side].item()
        )
    sums = partial(unit_sums, _positive_amounts, [(result, [None] * len(result.row_store()))])
    return cached(result, _positive_amounts, sums).squares


def _positive_amounts(runs: Runs, _: None) -> list[Array]:
    amounts = without_ids(runs[0]).load().measure("amount")
    assert amounts is not None
    return [amounts]
