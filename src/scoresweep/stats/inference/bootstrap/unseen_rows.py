"""What a log may lack, and what that would do to a metric.

A replicate has only the rows that the log has. But a small log often has none of the few frauds
that score like good rows, or none that a challenger loses. So each end of an interval is taken as
if the log had one more row, of the kind that is worst for that end, with an exponential weight.
That weight is the share of the population that may lie beyond all the rows of a sample. For a
proportion, the Bayesian bootstrap with such a row gives Clopper and Pearson's interval exactly.
With Poisson draws, an end lies within half a row of theirs.

Amounts have no largest value, so a sum of money also allows for amounts beyond the log's largest.
"""

import math
from functools import partial

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.span import Span, Tally
from scoresweep.stats.curves.sums import block_sums
from scoresweep.stats.inference.bootstrap.replicates import Replicates

_ROWS = 3
"""A row's effect is measured with this many, about what an end allows for. One alone would often
move a metric such as `recall(precision>=0.9)` by nothing, or by a whole step."""


def unseen_weights(replicates: int) -> Array:
    """Return the unseen row's weight in each replicate: the quantiles of an exponential variable.

    The replicates are in random order already, so these need not be.
    """
    return -np.log1p(-np.arange(1, replicates + 1) / (replicates + 1))


def row_effects(drawn: Replicates) -> Array:
    """Return what one more effective row adds to the metric, by its class and then by its place.

    The classes are positive and negative, and the places are above all the rows and below them.
    """
    metric, log, unit = drawn.metric, drawn.log, drawn.unit
    points = np.arange(log.tp.shape[1])
    above, below = np.where([points > 0, points == points[-1]], _ROWS, 0)
    absent = np.zeros(len(points))
    high_negative = above
    if metric.averages_precision:
        # One negative above all the positives would lower the precision of each of them, which is
        # far more than a row can be expected to do. It is placed as the positives are.
        high_negative = _ROWS * log.tp[0] / log.tp[0, -1]
    # The first curve is the log as it is.
    positives = np.array([absent, above, below, absent, absent])
    negatives = np.array([absent, absent, absent, high_negative, below])
    added = Tally(positives * unit.tp, negatives * unit.fp)
    if log.tp_amount is not None:
        positive_amounts, negative_amounts = _row_amounts(drawn)
        added = added._replace(
            tp_amount=positives * positive_amounts[:, None],
            fp_amount=negatives * negative_amounts[:, None],
        )
    values = metric.of_curves(drawn.curves(_sum(log, added)))
    # The rows may leave no threshold that meets the constraints, which is the worst that can be.
    worst = metric.range.low if metric.traits.better > 0 else metric.range.high
    changed = np.where(np.isnan(values[1:]), worst, values[1:])
    effects: Array = np.nan_to_num((changed - values[0]) / _ROWS, posinf=0, neginf=0)
    return effects.reshape(2, 2)


def _row_amounts(drawn: Replicates) -> tuple[Array, Array]:
    """Return the amount of the unseen positive, and negative, in each curve of `row_effects`."""
    unit = drawn.unit
    provenance = drawn.curves(drawn.log).provenance
    if not callable(drawn.metric.payload(provenance)[0]):
        return np.full(5, unit.tp_amount), np.full(5, unit.fp_amount)
    # The amount is a loss. A row in its right place has none, and one in the wrong place has the
    # largest, if there is a largest.
    largest = drawn.metric.range.high
    if math.isfinite(largest):
        low_positive, high_negative = largest * unit.tp, largest * unit.fp
    else:
        low_positive, high_negative = unit.tp_amount, unit.fp_amount
    return np.array([0, 0, low_positive, 0, 0]), np.array([0, 0, 0, high_negative, 0])


def _sum(log: Tally, added: Tally) -> Tally:
    """Return a curve for each of `added`, with the log's rows and those."""
    fields = []
    for of_log, of_rows in zip(log, added, strict=True):
        if of_log is not None:
            of_log = of_log + (np.zeros(added.tp.shape) if of_rows is None else of_rows)
        fields.append(of_log)
    return Tally(*fields)


def tail_effects(result: Result, drawn: Replicates) -> Array:
    """Return what the positives' amounts beyond the log's largest add to each replicate.

    That excess is spread over the thresholds as the positives are. A share of the amount has none:
    it would be added to both sides of the ratio.
    """
    metric, log = drawn.metric, drawn.log
    no_effects = np.zeros(len(drawn.values))
    if metric.payload(result.provenance)[0] != "amount" or math.isfinite(metric.range.high):
        return no_effects
    tail = _tail_amounts(result)
    if len(tail) < 2:
        return no_effects
    largest = tail[-1]
    excess = np.array([[0], [largest]]) * log.tp / log.tp[0, -1]
    added = Tally(np.zeros(excess.shape), None, tp_amount=excess)
    without, with_excess = metric.of_curves(drawn.curves(_sum(log, added)))
    effect = np.nan_to_num(with_excess - without)
    effects: Array = effect * (_next_ratios(tail, len(drawn.values)) - 1)
    return effects


def _next_ratios(tail: Array, replicates: int) -> Array:
    """Return quantiles of the next amount beyond these, as a multiple of the largest.

    In a Pareto tail, the logarithms of the amounts are exponential. The quantiles predict one more
    from those that were seen, so they allow for the error in Hill's estimate of the tail's index.
    They stop at those of an index of 1, beyond which amounts would have no mean.
    """
    log_ratios = np.log(tail[1:] / tail[0])
    exponential = unseen_weights(replicates)
    predicted = log_ratios.sum() * np.expm1(exponential / len(log_ratios))
    ratios: Array = np.exp(np.minimum(predicted, exponential))
    return ratios


def _tail_amounts(result: Result) -> Array:
    """Return the largest root n + 1 of the n positives' amounts, in rising order."""
    most = math.isqrt(math.ceil(result.sizes[0])) + 1
    task = partial(_largest_amounts, result.squares[2], most)
    count, largest = 0, np.empty(0)
    for span_count, amounts in result.sweep.map(task):
        count += span_count
        largest = np.sort(np.append(largest, amounts))[-most:]
    return largest[-(math.isqrt(count) + 1) :]


def _largest_amounts(squares: str, most: int, span: Span) -> tuple[int, Array]:
    """Return how many of a span's scores have positives with an amount, and the largest amounts.

    A sweep may keep only the sums of rows with one score, so those count as one effective row.
    """
    run = span.positives
    if not len(run):
        return 0, np.empty(0)
    bounds = np.flatnonzero(np.r_[True, run.scores[1:] != run.scores[:-1], True])
    totals = block_sums(run.measure("amount"), bounds)
    amounts = block_sums(run.measure(squares), bounds)[totals > 0] / totals[totals > 0]
    return len(amounts), np.sort(amounts[amounts > 0])[-most:]
