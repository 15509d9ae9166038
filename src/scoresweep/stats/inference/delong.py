"""The variance of ROC AUC by DeLong's method, with weights and clusters.

A row's placement is the share of the other class that it ranks correctly against. The area is the
mean placement of either class, so a row's influence on it is its placement less the area, over its
class's total weight. The variance is the sum of the squared influences of the sampling units.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Span, Tally
from scoresweep.engine.units.ids import without_ids
from scoresweep.stats.curves.sums import times
from scoresweep.stats.inference.sampling_units import (
    UnitSums,
    bessel,
    cached,
    map_slices,
    scale,
    unit_sums,
    weights,
)


def variance(result: Result) -> float:
    """Return the variance of a log's area, which must be defined."""
    if result.provenance.clustered:
        sums = cached(result, "area", partial(_cluster_sums, result))
        return sums.squares * bessel(sums.units)
    area = result.sweep.summary.roc_auc
    task = partial(_squared_influences, result.sweep.total, area, result.squares[0])
    squares_by_class = zip(*result.sweep.map(task), strict=True)
    return sum(
        math.fsum(squares) * bessel(size)
        for squares, size in zip(squares_by_class, result.sizes, strict=True)
    )


def paired_variance(first: Result, second: Result) -> float:
    """Return the variance of the difference between the areas of two models on the same rows."""
    sources = [(first, _slice_contexts(first, -1)), (second, _slice_contexts(second, 1))]
    sums = unit_sums(_weighted_influences, sources)
    return sums.squares * bessel(sums.units) if first.provenance.clustered else sums.squares


def above_slices(result: Result) -> list[Tally]:
    """Return the weight of each class that outscores each slice of the rows."""
    extents = np.array(list(map_slices(result, _highest_score_and_weights)))
    highest, slice_weights = extents[:, 0], extents[:, 1:]
    # Slices that share a score each count half of the others, as tied rows do.
    starts_tie = np.append(True, highest[1:] != highest[:-1])
    tie_of_slice = np.cumsum(starts_tie) - 1
    tie_weights = np.add.reduceat(slice_weights, np.flatnonzero(starts_tie))
    above_ties = np.cumsum([[0, 0], *tie_weights], axis=0)
    above = above_ties[tie_of_slice] + (tie_weights[tie_of_slice] - slice_weights) / 2
    return [Tally(positives, negatives) for positives, negatives in above.tolist()]


def _highest_score_and_weights(runs: Runs, _: None) -> list[float]:
    extent = [max(float(run.scores[0]) for run in runs if len(run))]
    for run in runs[:2]:
        weight = weights(run)
        extent.append(len(run) if weight is None else weight.sum())
    return extent


class _SliceContext(NamedTuple):
    """What a slice must know of its log, to tell how far each of its rows moves the area."""

    total: Tally
    area: float
    above: Tally
    factors: list[float]
    """What the influences of the positives, and of the negatives, are multiplied by."""
    counted: bool


def _cluster_sums(result: Result) -> UnitSums:
    return unit_sums(_weighted_influences, [(result, _slice_contexts(result, 1))])


def _slice_contexts(result: Result, sign: int) -> list[_SliceContext]:
    if result.provenance.clustered:
        factors = [float(sign), float(sign)]
    else:  # independent rows vary about a mean in each class
        factors = [sign * bessel(size) ** 0.5 for size in result.sizes]
    total, area = result.sweep.total, result.sweep.summary.roc_auc
    return [
        _SliceContext(total, area, above, factors, result.counted) for above in above_slices(result)
    ]


def _weighted_influences(runs: Runs, context: _SliceContext) -> list[Array]:
    """Return what each row of a slice adds to the error of the area."""
    positives, negatives = (without_ids(run).without("amount").load() for run in runs[:2])
    span = Span(positives, negatives, context.above)
    influences = _influences(context.total, context.area, span, context.factors)
    return [
        times(influence, scale(run, context.counted))
        for run, influence in zip(span.runs, influences, strict=True)
    ]


def _squared_influences(total: Tally, area: float, measure: str, span: Span) -> list[float]:
    """Return a span's sum for each class. `measure` names the variance of an entry's weight."""
    influences = _influences(total, area, span)
    return [
        float(times(influence * influence, run.measure(measure)).sum())
        for run, influence in zip(span.runs[:2], influences, strict=True)
    ]


def _influences(
    total: Tally, area: float, span: Span, factors: Sequence[float] = (1, 1)
) -> tuple[Array, Array]:
    """Return the influence of one unit of each entry's weight, times its class's factor."""
    corners = span.corners()
    counts = Span(
        span.positives.without("amount"),
        span.negatives.without("amount"),
        Tally(span.above.tp, span.above.fp),
    )
    # Each corner has a stretch of negatives above it, and one that is tied with it. A last stretch
    # lies below all the corners. The negatives of a stretch have one placement.
    stretch_ends = np.column_stack([corners.before, corners.level]).ravel()
    flagged = counts.tally(np.append(0, corners.through), stretch_ends)
    corner_placements = 1 - (flagged.fp[::2] + flagged.fp[1::2]) / (2 * total.fp)
    positives_above = np.repeat(flagged.tp, 2)
    stretch_placements = (positives_above[:-1] + positives_above[1:]) / (2 * total.tp)
    corner_sizes = np.diff(corners.through, prepend=0)
    stretch_sizes = np.diff(stretch_ends, prepend=0, append=len(span.negatives))
    return (
        np.repeat((corner_placements - area) / total.tp * factors[0], corner_sizes),
        np.repeat((stretch_placements - area) / total.fp * factors[1], stretch_sizes),
    )
