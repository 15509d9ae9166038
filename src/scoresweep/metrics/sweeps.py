"""Sweep plain arrays, and count the flagged rows at each of their distinct scores."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.options import Resources
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget, Workspace
from scoresweep.engine.sorting.rows import Rows, aggregated, unify_layouts
from scoresweep.engine.sorting.sort import sort
from scoresweep.engine.span import Span, Tally
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.threads import parallel_map
from scoresweep.metrics.arguments import read_scores, read_weights

BATCH_ROWS = 1 << 18


class Counts(NamedTuple):
    """What is flagged at each threshold, highest first. The counts are float64."""

    thresholds: Array
    tp: Array
    fp: Array

    def pick(self, index: Any) -> "Counts":
        """Index each array."""
        return Counts(self.thresholds[index], self.tp[index], self.fp[index])

    def without_midpoints(self) -> "Counts":
        """Drop the points that lie midway between their neighbours."""
        return self._ends_and((np.diff(self.tp, 2) != 0) | (np.diff(self.fp, 2) != 0))

    def without_level_points(self) -> "Counts":
        """Drop the points that have the same `tp` as both their neighbours."""
        return self._ends_and(self.tp[:-2] != self.tp[2:])

    def from_nothing(self) -> "Counts":
        """Start with a threshold of infinity, which flags nothing."""
        thresholds = np.append(np.inf, self.thresholds.astype(float, copy=False))
        return Counts(thresholds, np.append(0.0, self.tp), np.append(0.0, self.fp))

    def _ends_and(self, inner: Array) -> "Counts":
        """Keep the first and last point, and those between them that `inner` marks."""
        keep = np.ones(len(self.tp), bool)
        keep[1:-1] = inner
        return self.pick(keep)


class ArraySweep:
    """The sweep of one array of scores. Rows with no weight are left out.

    With `classes`, each row carries the number of its true class through the sort.
    """

    def __init__(
        self, positive: Array, y_score: Any, sample_weight: Any, classes: Array | None = None
    ) -> None:
        scores = read_scores(y_score, len(positive))
        weights = read_weights(sample_weight, len(positive))
        columns = {} if classes is None else {"class": classes}
        if weights is not None:
            columns["weight"] = weights
            if not weights.all():
                kept = weights > 0
                positive, scores = positive[kept], scores[kept]
                columns = {name: column[kept] for name, column in columns.items()}
        self._score_type = scores.dtype
        scores, self._scores_by_rank = comparable(scores)
        self.sweep = _sweep(positive, scores, columns)

    def counts(self) -> Counts:
        """Return the counts, with thresholds in the type that the scores were given in."""
        steps: Iterable[tuple[Array, Tally]] = self.sweep.map(Span.steps)
        if len(self.sweep) == 1:  # For few rows, the summary would take a third of the time.
            steps = list(steps)
            size = sum(len(scores) for scores, _ in steps)
        else:
            size = self.sweep.summary.distinct_scores
        is_ranked = self._scores_by_rank is not None
        thresholds = alloc.empty(size, np.intp if is_ranked else self._score_type)
        tp = alloc.empty(size, np.float64)
        fp = alloc.empty(size, np.float64)
        start = 0
        for scores, flagged in steps:
            stop = start + len(scores)
            thresholds[start:stop] = scores
            tp[start:stop] = flagged.tp
            fp[start:stop] = flagged.fp
            start = stop
        if self._scores_by_rank is not None:
            thresholds = self._scores_by_rank[thresholds]
        return Counts(thresholds, tp, fp)


def comparable(scores: Array) -> tuple[Array, Array | None]:
    """Return scores that stay distinct as float64, and None.

    Where these scores would not, return their ranks, and the score that each rank stands for.
    """
    if scores.dtype.kind in "iu":
        fits = max(int(scores.max()), -int(scores.min())) <= 2**53
    else:
        fits = scores.itemsize <= 8 and scores.dtype != object
    if fits:
        return scores, None
    scores_by_rank, ranks = np.unique(scores, return_inverse=True)
    return ranks.reshape(scores.shape), scores_by_rank


def _sweep(positive: Array, scores: Array, columns: dict[str, Array]) -> Sweep:
    float_type = np.float32 if np.can_cast(scores.dtype, np.float32) else np.float64

    def batch_from(start: int) -> Rows:
        part = slice(start, start + BATCH_ROWS)
        floats = np.require(scores[part], float_type, ["C", "A"])
        carried = {name: np.ascontiguousarray(column[part]) for name, column in columns.items()}
        return aggregated(Rows.of(floats, positive[part], carried))

    threads = Budget.of(Resources()).threads if len(scores) > BATCH_ROWS else 1
    batches = parallel_map(batch_from, range(0, len(scores), BATCH_ROWS), threads)
    unify_layouts(batches)
    return Sweep.of(sort(batches, threads), Workspace(threads))
