"""The variance of ROC AUC by DeLong's method, with weights and clusters.

The area is the mean, over either class, of each row's placement: the share of the other class that
it ranks correctly against.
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
    each_slice,
    remembered,
    scale,
    unit_sums,
    weights,
)


class _Context(NamedTuple):
    """What a slice must know of its log, to tell how far each row moves the area."""

    total: Tally
    area: float
    above: Tally
    factors: list[float]
    """For each class."""
    counted: bool


def variance(result: Result) -> float:
    """Return the variance of a log's area, which must be defined."""
    if result.provenance.clustered:
        return (sums := _of_clusters(result)).squares * bessel(sums.units)
    task = partial(_squares, result.sweep.total, result.sweep.summary.roc_auc, result.squares[0])
    by_class = zip(*result.sweep.map(task), strict=True)
    return sum(math.fsum(sums) * bessel(n) for sums, n in zip(by_class, result.sizes, strict=True))


def freedom(result: Result) -> float:
    """Return the degrees of freedom of a variance above 0: few, where a few rows make most of it.

    They are half of Satterthwaite's, since a small log understates the fourth powers.
    """
    if result.provenance.clustered:
        fourths = _of_clusters(result).fourth_powers
    else:
        task = partial(_fourths, result.sweep.total, result.sweep.summary.roc_auc, result.counted)
        fourths = math.fsum(result.sweep.map(task))
    return variance(result) ** 2 / fourths


def _of_clusters(result: Result) -> UnitSums:
    return remembered(
        result, "area", lambda: unit_sums(_deviations, [(result, _contexts(result, 1))])
    )


def variance_of_sum(terms: list[tuple[Result, int]]) -> float:
    """Return the variance of a sum of areas, each with its sign, of models on the same rows."""
    sums = unit_sums(_deviations, [(result, _contexts(result, sign)) for result, sign in terms])
    return sums.squares * (bessel(sums.units) if terms[0][0].provenance.clustered else 1)


def above_slices(result: Result) -> list[Tally]:
    """Return the weight of each class that outscores each slice of the rows."""
    extents = np.array(list(each_slice(result, _extent)))
    own = extents[:, 1:]
    # Slices that share a score each count half of the others, as a tie does.
    new = np.append(True, extents[1:, 0] != extents[:-1, 0])
    ties, tie = np.add.reduceat(own, np.flatnonzero(new)), np.cumsum(new) - 1
    above = np.cumsum([[0, 0], *ties], axis=0)[tie] + (ties[tie] - own) / 2
    return [Tally(*each) for each in above.tolist()]


def _contexts(result: Result, sign: int) -> list[_Context]:
    # Independent rows vary about a mean in each class.
    clustered = result.provenance.clustered
    factors = [sign * (1.0 if clustered else bessel(size) ** 0.5) for size in result.sizes]
    total, area = result.sweep.total, result.sweep.summary.roc_auc
    return [_Context(total, area, each, factors, result.counted) for each in above_slices(result)]


def _extent(runs: Runs, _: None) -> list[float]:
    """Return a slice's highest score, and the weight of each class."""
    sizes = (len(run) if (weight := weights(run)) is None else weight.sum() for run in runs[:2])
    return [max(float(run.scores[0]) for run in runs if len(run)), *sizes]


def _deviations(runs: Runs, context: _Context) -> list[Array]:
    """Return what each row adds to the error of the area."""
    positives, negatives = (without_ids(run).without("amount").load() for run in runs[:2])
    span = Span(positives, negatives, context.above)
    influences = _influences(context.total, context.area, span, context.factors)
    return [
        times(influence, scale(run, context.counted))
        for run, influence in zip(span.runs, influences, strict=True)
    ]


def _influences(
    total: Tally, area: float, span: Span, factors: Sequence[float] = (1, 1)
) -> tuple[Array, Array]:
    """Return each entry's placement less the area, times its class's factor over its total."""
    through, before, level, *_ = span.corners()
    runs = span.positives.without("amount"), span.negatives.without("amount")
    # A corner has a stretch of negatives above it and one level with it; a last lies below all.
    ends = np.column_stack([before, level]).ravel()
    tp, fp, *_ = Span(*runs, Tally(span.above.tp, span.above.fp)).tally(np.append(0, through), ends)
    beaten = 1 - (fp[::2] + fp[1::2]) / (2 * total.fp)
    sides = np.repeat(tp, 2)
    beating = (sides[:-1] + sides[1:]) / (2 * total.tp)
    return (
        np.repeat((beaten - area) / total.tp * factors[0], np.diff(through, prepend=0)),
        np.repeat(
            (beating - area) / total.fp * factors[1], np.diff(ends, prepend=0, append=len(runs[1]))
        ),
    )


def _squares(total: Tally, area: float, measure: str, span: Span) -> list[float]:
    pairs = zip((span.positives, span.negatives), _influences(total, area, span), strict=True)
    return [float(times(each * each, run.measure(measure)).sum()) for run, each in pairs]


def _fourths(total: Tally, area: float, counted: bool, span: Span) -> float:
    found = 0.0
    for run, each in zip(span.runs, _influences(total, area, span), strict=False):
        if counted:
            found += times(each**4, run.measure("weight")).sum()
        else:  # the rows of one entry are taken to have one weight
            rows = run.measure("rows")
            found += (times(each**2, run.measure("w2")) ** 2 / (1 if rows is None else rows)).sum()
    return found
