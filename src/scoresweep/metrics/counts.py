"""Sweep plain arrays, and count at each of their distinct scores."""

from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.options import Resources
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget, Workspace
from scoresweep.engine.sorting.rows import Rows, aggregated, unify_layouts
from scoresweep.engine.sorting.sort import sort
from scoresweep.engine.span import Span
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.threads import parallel_map
from scoresweep.metrics.arguments import read_scores, read_weights

BATCH_ROWS = 1 << 18


class Counts(NamedTuple):
    """What is flagged at each threshold, highest first; the counts are float64."""

    thresholds: Array
    tp: Array
    fp: Array

    def only(self, inner: Array) -> "Counts":
        """Keep the first and last point, and those between them that `inner` marks."""
        keep = np.ones(len(self.tp), bool)
        keep[1:-1] = inner
        return Counts(*(each[keep] for each in self))

    def where_tp_turns(self) -> "Counts":
        """Drop the points that have the same `tp` as both their neighbours."""
        return self.only(self.tp[:-2] != self.tp[2:])

    def from_nothing(self) -> "Counts":
        """Start with a threshold of infinity, which flags nothing."""
        firsts = (np.inf, 0.0, 0.0)
        joined = (
            np.append(a, b.astype(float, copy=False)) for a, b in zip(firsts, self, strict=True)
        )
        return Counts(*joined)


class Sorted:
    """The sweep of labelled scores."""

    def __init__(self, positive: Array, y_score: Any, sample_weight: Any) -> None:
        scores = read_scores(y_score, len(positive))
        weights = read_weights(sample_weight, len(positive))
        if weights is not None and not weights.all():
            kept = weights > 0
            positive, scores, weights = positive[kept], scores[kept], weights[kept]
        self._dtype = scores.dtype
        scores, self._by_rank = comparable(scores)
        dtype = np.float32 if np.can_cast(scores.dtype, np.float32) else np.float64

        def batch(start: int) -> Rows:
            part = slice(start, start + BATCH_ROWS)
            columns = {} if weights is None else {"weight": np.ascontiguousarray(weights[part])}
            own = np.require(scores[part], dtype, ["C", "A"])
            return aggregated(Rows.of(own, positive[part], columns))

        threads = Budget.of(Resources()).threads if len(scores) > BATCH_ROWS else 1
        batches = parallel_map(batch, range(0, len(scores), BATCH_ROWS), threads)
        unify_layouts(batches)
        self.sweep = Sweep.of(sort(batches, threads), Workspace(threads))

    def counts(self) -> Counts:
        """Return the counts, with thresholds in the scores' own type."""
        size = self.sweep.summary.distinct_scores
        dtype = self._dtype if self._by_rank is None else np.intp
        counts = Counts(*(alloc.empty(size, each) for each in (dtype, np.float64, np.float64)))
        start = 0
        for thresholds, flagged in self.sweep.map(Span.steps):
            part = slice(start, start := start + len(thresholds))
            for column, values in zip(counts, (thresholds, flagged.tp, flagged.fp), strict=True):
                column[part] = values
        if self._by_rank is None:
            return counts
        return counts._replace(thresholds=self._by_rank[counts.thresholds])


def comparable(scores: Array) -> tuple[Array, Array | None]:
    """Return scores that float64 keeps apart: these, or their ranks and what those stand for."""
    if scores.dtype.kind in "iu":
        fits = max(int(scores.max()), -int(scores.min())) <= 2**53
    else:
        fits = scores.itemsize <= 8 and scores.dtype != object
    if fits:
        return scores, None
    by_rank, ranks = np.unique(scores, return_inverse=True)
    return ranks.reshape(scores.shape), by_rank
