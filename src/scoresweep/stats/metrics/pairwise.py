"""The area under the ROC curve for each pair of classes (Hand and Till, 2001).

Each class is swept once against all others, and its negatives carry their true class. One pass over
that sweep gives the class's area against every other, so no pair is sorted on its own.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Tally, find_corners, running_sums
from scoresweep.stats.curves.sums import times
from scoresweep.stats.inference.delong import above_slices


def outscored_weights(class_count: int, result: Result) -> Array:
    """Return the weight of each class that a positive of this result outscores, on average.

    A tie counts half. The result's rows must have the column "class".
    """
    # Scaling by a power of two keeps the products in range, and the sums of counts exact.
    scaled_total, exponent = math.frexp(result.sweep.total.tp)
    task = partial(_outscored_in_slice, class_count, exponent)
    by_slice = list(result.row_store().map(task, enumerate(above_slices(result))))
    outscored: Array = np.sum(by_slice, axis=0) / scaled_total
    return outscored


def pair_areas(outscored: Sequence[Array], class_weights: Array) -> Array:
    """Return the mean of the two areas of each pair, in the order of `itertools.combinations`.

    `outscored` has the `outscored_weights` of each class, and every class has some weight.
    """
    one_way = np.array(outscored) / class_weights
    first, second = np.triu_indices(len(class_weights), 1)
    areas: Array = (one_way[first, second] + one_way[second, first]) / 2
    return areas


def _outscored_in_slice(class_count: int, exponent: int, runs: Runs, above: Tally) -> Array:
    runs = runs.load()
    positives, negatives = runs
    corners = find_corners(runs, np.array([len(positives)]), np.array([len(negatives)]))
    entries = np.append(0, corners.through)
    weights = positives.measure("weight")
    tp = above.tp + (entries if weights is None else running_sums(weights)[entries])
    # The negatives alternate between a stretch above a corner and a stretch level with it, where
    # half of the corner's positives count as ahead. A last stretch lies below all corners.
    tp_at_ends = np.repeat(tp, 2)
    ahead_of_stretch = np.ldexp((tp_at_ends[:-1] + tp_at_ends[1:]) / 2, -exponent)
    stretch_ends = np.column_stack([corners.before, corners.level]).ravel()
    ahead = np.repeat(ahead_of_stretch, np.diff(stretch_ends, prepend=0, append=len(negatives)))
    pair_weights = times(ahead, negatives.measure("weight"))
    return np.bincount(negatives.columns["class"], pair_weights, class_count)
