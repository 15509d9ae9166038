"""The thresholds at which a replicate must be counted, to give a metric's value.

Most metrics change only at the corners of the curve, which are the scores of the positives. So a
replicate of a fraud log is far smaller than the log.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.span import Span
from scoresweep.stats.curves.sums import highest
from scoresweep.stats.metric import CurveMetric

EVERY_ROW = 5_000
"""Up to so many rows of a class, each one's score is a threshold. Past it, neighbours share one."""

_PER_DEVIATION = 8
"""Shared thresholds lie at least this densely, against the standard deviation of the count."""


class ThresholdGrid(NamedTuple):
    thresholds: Array
    """Highest first."""
    complete: bool
    """Whether the counts at these thresholds give the metrics exactly."""


def threshold_grid(result: Result, metrics: list[CurveMetric]) -> ThresholdGrid:
    """Return the thresholds that these metrics need between them."""
    parts = [metric.thresholds(result) for metric in metrics]
    grids = [metric.grid(result.provenance.costs) for metric in metrics]
    sides = []
    if any(grid.positives for grid in grids):
        sides.append(0)
    if any(grid.negatives for grid in grids):
        sides.append(1)
    complete = True
    for side in sides:
        if result.sweep.counts[side] <= EVERY_ROW:
            by_span = result.sweep.map(partial(_span_scores, side))
            scores = steep_scores = np.concatenate(list(by_span), dtype=np.float64)
        else:
            scores, steep_scores = _spaced_scores(result, side)
            complete = False
        parts.append(scores)
        if any(grid.approaches for grid in grids):
            with np.errstate(over="ignore"):
                parts.append(np.nextafter(steep_scores, np.inf))
    return ThresholdGrid(np.unique(np.concatenate(parts))[::-1], complete)


def _spaced_scores(result: Result, side: int) -> tuple[Array, Array]:
    """Return some scores of a large class, which lie closest together at either end.

    Also return those at which the curve's step is large enough to need the point just before it.
    """
    measure = "weight" if result.frequency else "rows"
    span_edges = np.cumsum([0, *result.sweep.map(partial(_span_size, side, measure))])
    rows = span_edges[-1]
    # A count of n varies by its root, and so do the gaps between the squares.
    density = max(2 * _PER_DEVIATION, EVERY_ROW / math.sqrt(2 * rows))
    steps = math.ceil(density * math.sqrt(rows / 2))
    upper_half = np.linspace(0, 1, steps + 1) ** 2 * rows / 2
    ranks = np.concatenate([upper_half[1:], rows - upper_half[-2::-1]])
    split_ranks = np.split(ranks, np.searchsorted(ranks, span_edges[1:-1], "right"))
    ranks_by_span = {
        highest_score: span_ranks - edge
        for highest_score, span_ranks, edge in zip(
            result.sweep.highest.tolist(), split_ranks, span_edges, strict=False
        )
    }
    by_span = result.sweep.map(partial(_scores_at_ranks, side, measure, ranks_by_span))
    scores = np.concatenate(list(by_span), dtype=np.float64)
    # One row is a small share of a standard deviation, except near either end. A tie need not be.
    is_steep = np.minimum(ranks, rows - ranks) < (2 * _PER_DEVIATION) ** 2
    is_steep[1:] |= scores[1:] == scores[:-1]
    return scores, scores[is_steep]


def _span_scores(side: int, span: Span) -> Array:
    return np.array(span.runs[side].scores)


def _span_size(side: int, measure: str, span: Span) -> float:
    run = span.runs[side]
    sizes = run.measure(measure)
    return len(run) if sizes is None else float(sizes.sum())


def _scores_at_ranks(
    side: int, measure: str, ranks_by_span: dict[float, Array], span: Span
) -> Array:
    """A span finds its ranks by its highest score."""
    run = span.runs[side]
    if not len(run):
        return np.empty(0)
    sizes = run.measure(measure)
    last_ranks = np.arange(1, len(run) + 1) if sizes is None else np.cumsum(sizes)
    scores: Array = run.scores[np.searchsorted(last_ranks[:-1], ranks_by_span[highest(span)])]
    return scores
