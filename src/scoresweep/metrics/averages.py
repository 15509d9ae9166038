"""The areas of several classes: a binary area for each class, row or pair, and then their mean."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import GroupBatch, figures_of_batch
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.sweep import Sweep
from scoresweep.metrics.arguments import read_indicators, read_table, read_weights
from scoresweep.metrics.counts import BATCH_ROWS, Sorted, comparable
from scoresweep.stats.curves import ranks
from scoresweep.stats.metric import group_curves


class Area(NamedTuple):
    """An area of one sweep, and of each small group in a batch. It is NaN where undefined."""

    of_sweep: Callable[[Sweep], Any]
    of_batch: Callable[[GroupBatch], Any]

    def of(self, positive: Array, scores: Any, weights: Any = None) -> float:
        return float(self.of_sweep(Sorted(positive, scores, weights).sweep))

    def alone(self, positive: Array, scores: Any, weights: Any) -> "Areas":
        return Areas(np.array([self.of(positive, scores, weights)]))


AVERAGE_PRECISION = Area(
    lambda sweep: sweep.summary.average_precision,
    lambda batch: figures_of_batch(batch).summary.average_precision,
)


def roc_auc(max_fpr: float) -> Area:
    if max_fpr == 1:
        return Area(lambda s: s.summary.roc_auc, lambda b: figures_of_batch(b).summary.roc_auc)

    def of_batch(batch: GroupBatch) -> Any:
        areas = np.empty(len(batch.ends[0]))
        for some, flagged in group_curves(batch, every_score=False):
            areas[some] = ranks.partial_areas(flagged, flagged.pick(np.s_[:, -1:]), max_fpr)
        return ranks.standardised(areas, max_fpr)

    return Area(lambda s: ranks.standardised(ranks.partial_area(s, max_fpr), max_fpr), of_batch)


class Areas(NamedTuple):
    """What is to be averaged."""

    values: Array
    weights: Array | None = None
    apart: bool = False
    """Whether the values themselves are wanted."""

    def result(self) -> float | Array:
        """One with no weight has no say, even if it is NaN; with none left, the mean is 0."""
        if self.apart:
            return self.values
        if self.weights is None:
            return float(self.values.mean())
        kept = self.weights > 0
        return (
            float(np.average(self.values[kept], weights=self.weights[kept])) if kept.any() else 0.0
        )


def of_labels(area: Area, y_true: Any, y_score: Any, weights: Any, average: str | None) -> Areas:
    positive = read_indicators(y_true)
    scores = read_table("y_score", y_score, positive.shape)
    return against_the_rest(area, positive, scores, weights, average)


def against_the_rest(
    area: Area, positive: Array, scores: Array, sample_weight: Any, average: str | None
) -> Areas:
    """Return what an average is of. `positive` and `scores` have a column for each class."""
    classes, weights = scores.shape[1], read_weights(sample_weight, len(scores))
    if average == "micro":
        repeated = None if weights is None else weights.repeat(classes)
        return area.alone(positive.ravel(), scores.ravel(), repeated)
    if average == "samples":
        step = math.ceil(BATCH_ROWS / classes)
        parts = (slice(start, start + step) for start in range(0, len(scores), step))
        batches = (_rows_as_groups(positive[part], scores[part]) for part in parts)
        return Areas(np.concatenate(list(map(area.of_batch, batches))), weights)
    sizes = None
    if average == "weighted":
        sizes = np.array([c.sum() if weights is None else weights[c].sum() for c in positive.T])
        if not sizes.any():
            return Areas(np.zeros(classes), sizes)
    columns = zip(positive.T, scores.T, strict=True)
    return Areas(
        np.array([area.of(*column, weights) for column in columns]), sizes, average is None
    )


def in_pairs(area: Area, positive: Array, scores: Array, average: str | None) -> Areas:
    """Return the mean of both areas for each pair of classes that have rows (Hand and Till)."""
    members = {own: np.flatnonzero(each) for own, each in enumerate(positive.T) if each.any()}
    values, sizes = [], []
    for pair in combinations(members, 2):
        rows = np.concatenate([members[own] for own in pair])
        values.append(sum(area.of(positive[rows, own], scores[rows, own]) for own in pair) / 2)
        sizes.append(len(rows))
    if not values:
        return Areas(np.array([math.nan]))
    return Areas(np.array(values), np.array(sizes) if average == "weighted" else None)


def _rows_as_groups(positive: Array, scores: Array) -> GroupBatch:
    floats = comparable(scores)[0].astype(np.float64)
    order = floats.argsort(axis=1)[:, ::-1]
    floats, positive = (np.take_along_axis(each, order, 1) for each in (floats + 0.0, positive))
    sides = positive, ~positive
    runs = Runs(*(Run(floats[side]) for side in sides)).load()
    return GroupBatch(runs, tuple(side.sum(axis=1).cumsum() for side in sides), 0)
