"""The areas of several classes: a binary area for each class, row or pair, and then their mean."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.provenance import Provenance
from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import GroupBatch, figures_of_batch
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.sweep import Sweep
from scoresweep.metrics.arguments import read_indicators, read_table, read_weights
from scoresweep.metrics.sweeps import BATCH_ROWS, ArraySweep, comparable
from scoresweep.stats.curves import ranks
from scoresweep.stats.curves.group_curves import group_curves
from scoresweep.stats.metrics.pairwise import outscored_weights, pair_areas


class Area(ABC):
    """An area under a curve of two classes. It is NaN where it is undefined."""

    @abstractmethod
    def of_sweep(self, sweep: Sweep) -> Any: ...

    @abstractmethod
    def of_batch(self, batch: GroupBatch) -> Any:
        """Return the area of each small group in a batch."""

    def of_arrays(self, positive: Array, scores: Any, weights: Any) -> float:
        return float(self.of_sweep(ArraySweep(positive, scores, weights).sweep))


class PrecisionRecallArea(Area):
    def of_sweep(self, sweep: Sweep) -> Any:
        return sweep.summary.average_precision

    def of_batch(self, batch: GroupBatch) -> Any:
        return figures_of_batch(batch).summary.average_precision


@dataclass(frozen=True)
class RocArea(Area):
    max_fpr: float
    """Below 1, the area is partial and standardised."""

    def of_sweep(self, sweep: Sweep) -> Any:
        if self.max_fpr == 1:
            return sweep.summary.roc_auc
        return ranks.standardised(ranks.partial_area(sweep, self.max_fpr), self.max_fpr)

    def of_batch(self, batch: GroupBatch) -> Any:
        if self.max_fpr == 1:
            return figures_of_batch(batch).summary.roc_auc
        areas = np.empty(len(batch.ends[0]))
        for groups, flagged in group_curves(batch, every_score=False):
            total = flagged.pick(np.s_[:, -1:])
            areas[groups] = ranks.partial_areas(flagged, total, self.max_fpr)
        return ranks.standardised(areas, self.max_fpr)


class Areas(NamedTuple):
    """Some areas, and how they are to be averaged."""

    values: Array
    weights: Array | None = None
    unaveraged: bool = False
    """Whether the caller wants the values themselves."""

    def result(self) -> float | Array:
        """Return the mean. An area with no weight is left out, and the mean of none is 0."""
        if self.unaveraged:
            return self.values
        if self.weights is None:
            return float(self.values.mean())
        kept = self.weights > 0
        if not kept.any():
            return 0.0
        return float(np.average(self.values[kept], weights=self.weights[kept]))


def binary(area: Area, positive: Array, scores: Any, weights: Any) -> Areas:
    """Return the one area of two classes."""
    return Areas(np.array([area.of_arrays(positive, scores, weights)]))


def multilabel(area: Area, y_true: Any, y_score: Any, weights: Any, average: str | None) -> Areas:
    """Return the areas to average, where `y_true` has a column for each label."""
    positive = read_indicators(y_true)
    scores = read_table("y_score", y_score, positive.shape)
    return one_vs_rest(area, positive, scores, weights, average)


def one_vs_rest(
    area: Area, positive: Array, scores: Array, sample_weight: Any, average: str | None
) -> Areas:
    """Return the areas to average. `positive` and `scores` have a column for each class."""
    rows, classes = scores.shape
    weights = read_weights(sample_weight, rows)
    if average == "micro":
        repeated = None if weights is None else weights.repeat(classes)
        return binary(area, positive.ravel(), scores.ravel(), repeated)
    if average == "samples":
        step = math.ceil(BATCH_ROWS / classes)
        parts = (slice(start, start + step) for start in range(0, rows, step))
        by_part = [area.of_batch(_rows_as_groups(positive[part], scores[part])) for part in parts]
        return Areas(np.concatenate(by_part), weights)
    class_weights = None
    if average == "weighted":
        class_weights = np.array(
            [members.sum() if weights is None else weights[members].sum() for members in positive.T]
        )
        if not class_weights.any():
            return Areas(np.zeros(classes), class_weights)
    values = [area.of_arrays(positive[:, i], scores[:, i], weights) for i in range(classes)]
    return Areas(np.array(values), class_weights, unaveraged=average is None)


def one_vs_one(positive: Array, scores: Array, average: str | None) -> Areas:
    """Return Hand and Till's area for each pair of classes that have rows."""
    present = np.flatnonzero(positive.any(axis=0))
    if len(present) < 2:
        return Areas(np.array([math.nan]))
    class_of_row = positive[:, present].argmax(axis=1).astype(np.int32)
    provenance = Provenance(score="y_score", score_type="float64", positive="1")
    outscored = []
    for column in present:
        sweep = ArraySweep(positive[:, column], scores[:, column], None, class_of_row).sweep
        outscored.append(outscored_weights(len(present), Result(sweep, provenance)))
    class_rows = np.bincount(class_of_row)
    areas = pair_areas(outscored, class_rows)
    if average != "weighted":
        return Areas(areas)
    return Areas(areas, np.array([sum(pair) for pair in combinations(class_rows, 2)]))


def _rows_as_groups(positive: Array, scores: Array) -> GroupBatch:
    """Return a batch in which each row of the tables is a group, with an entry for each class."""
    distinct, _ = comparable(scores)
    floats = distinct.astype(np.float64) + 0.0  # Adding zero turns minus zero into zero.
    order = floats.argsort(axis=1)[:, ::-1]
    floats = np.take_along_axis(floats, order, axis=1)
    positive = np.take_along_axis(positive, order, axis=1)
    negative = ~positive
    runs = Runs(Run(floats[positive]), Run(floats[negative])).load()
    ends = positive.sum(axis=1).cumsum(), negative.sum(axis=1).cumsum()
    return GroupBatch(runs, ends, first=0)
