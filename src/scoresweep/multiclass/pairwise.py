"""The mean area over all pairs of classes, of Hand and Till (2001)."""

from functools import partial

import numpy as np

from scoresweep.analysis.result import Result
from scoresweep.analysis.sums import times
from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Tally, running_sums
from scoresweep.inference.delong import above_slices
from scoresweep.multiclass.result import ClassesResult


def pairwise_area(result: ClassesResult) -> float:
    """Return the mean chance that a class's score is higher in its own row than in another's."""
    count, sizes = len(result.classes), result.total.tp
    areas = np.array(result.map(partial(_beaten, count))) / sizes
    return float(areas.sum() / (count * (count - 1)))


def _beaten(count: int, result: Result) -> Array:
    """Return how much of each other class a row of this one outscores, on average."""
    task = partial(_of_slice, count, result.sweep.total.tp)
    beaten: Array = np.sum(list(result.row_store().map(task, enumerate(above_slices(result)))), 0)
    return beaten


def _of_slice(count: int, total: float, runs: Runs, above: Tally) -> Array:
    positives, negatives = runs.load()
    weight = positives.measure("weight")
    sums = np.arange(len(positives) + 1) if weight is None else running_sums(weight)
    rising, scores = -positives.scores, -negatives.scores
    ahead = sums[rising.searchsorted(scores, "left")] + sums[rising.searchsorted(scores, "right")]
    shares = times((above.tp + ahead / 2) / total, negatives.measure("weight"))
    return np.bincount(negatives.columns["class"], shares, count)
