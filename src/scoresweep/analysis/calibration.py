"""How well scores serve as probabilities: the Brier score, log loss and the calibration table."""

import math
from functools import partial

import numpy as np
import pyarrow as pa

from scoresweep.analysis.log import Log
from scoresweep.engine.memory import Array
from scoresweep.engine.runs import Run
from scoresweep.engine.span import Span
from scoresweep.sources.buffers import to_arrow, wrap
from scoresweep.vocabulary.confusion import ratio


def losses(name: str, run: Run, positive: bool) -> Array:
    """Return the "brier" or "log_loss" of each entry's score."""
    scores: Array = run.scores.astype(np.float64, copy=False)
    if name == "brier":
        return np.square(1 - scores if positive else scores)
    with np.errstate(divide="ignore"):
        return -(np.log(scores) if positive else np.log1p(-scores))


def mean_loss(log: Log, name: str) -> float:
    if not log.probabilities:
        return math.nan
    total = log.sweep.total
    return math.fsum(log.sweep.map(partial(_loss, name))) / float(total.tp + total.fp)


def calibration(log: Log, bins: int) -> pa.Table:
    edges = np.arange(bins + 1) / bins
    if log.probabilities:
        # An edge is rounded like a typed threshold, so that a float32 0.7 opens the bin from 0.7.
        inner = edges[1:-1].astype(log.score_type).astype(np.float64)
        rows, weight, score, positive = sum(log.sweep.map(partial(_sums, inner)), np.zeros((4, 1)))
        counts, means = wrap(rows.astype(np.int64)), [ratio(score, weight), ratio(positive, weight)]
    else:
        counts, means = pa.nulls(bins, pa.int64()), [np.full(bins, np.nan)] * 2
    return pa.Table.from_arrays(
        [wrap(edges[:-1]), wrap(edges[1:]), counts, *map(to_arrow, means)],
        names=["low", "high", "rows", "mean_score", "positive_rate"],
    )


def _loss(name: str, span: Span) -> float:
    total = 0.0
    for run, positive in ((span.positives, True), (span.negatives, False)):
        values, weight = losses(name, run, positive), run.measure("weight")
        total += float(np.sum(values if weight is None else values * weight))
    return total


def _sums(inner: Array, span: Span) -> Array:
    """Return each bin's rows, weight, weighted score and positive weight."""
    sums = np.zeros((4, len(inner) + 1))
    for run, positive in ((span.positives, True), (span.negatives, False)):
        scores = run.scores[::-1].astype(np.float64)
        starts = np.concatenate([[0], np.searchsorted(scores, inner), [len(scores)]])
        entries = np.diff(starts)
        used = entries > 0
        rows, weight = (
            None if each is None else each[::-1] for each in map(run.measure, ("rows", "weight"))
        )
        measures = [rows, weight, scores if weight is None else scores * weight]
        for row, values in zip(sums, [*measures, weight] if positive else measures, strict=False):
            row[used] += (
                entries[used] if values is None else np.add.reduceat(values, starts[:-1][used])
            )
    return sums
