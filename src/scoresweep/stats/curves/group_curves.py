"""The exact curves of many small groups at once, as arrays with a row for each group."""

from collections.abc import Iterator

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import GroupBatch
from scoresweep.engine.runs import Run
from scoresweep.engine.span import Tally, find_corners, running_sums


def group_curves(batch: GroupBatch, every_score: bool) -> Iterator[tuple[Array, Tally]]:
    """Yield the numbers of some groups in the batch, and their tallies by group and point.

    A curve that is shorter than its row repeats its last point. Curves of similar length are
    yielded together, so that this padding at most doubles the work. Without `every_score`, a curve
    has only its corners, the point before each, and its highest score.
    """
    group, positive_index, negative_index = _points(batch, every_score)
    tp, tp_amount = _flagged(batch.runs.positives, batch.ends[0], group, positive_index)
    fp, fp_amount = _flagged(batch.runs.negatives, batch.ends[1], group, negative_index)
    flagged = Tally(tp, fp, tp_amount, fp_amount)

    lengths = np.bincount(group)
    curve_ends = np.cumsum(lengths)
    curve_starts = curve_ends - lengths
    _, length_bits = np.frexp(lengths)
    for bits in np.unique(length_bits):
        groups = np.flatnonzero(length_bits == bits)
        points = curve_starts[groups, None] + np.arange(lengths[groups].max())
        yield groups, flagged.pick(np.minimum(points, curve_ends[groups, None] - 1))


def _flagged(run: Run, ends: Array, group: Array, index: Array) -> tuple[Array, Array | None]:
    """Return the weight and amount of a run's entries, from each point's group up to its index."""
    # Each group's running sums start with a zero of their own, which shifts the later groups.
    weights = run.measure("weight")
    if weights is None:
        weight = index - _starts(ends)[group]
    else:
        weight = running_sums(weights, ends)[index + group]
    if "amount" not in run.columns:
        return weight, None
    return weight, running_sums(run.columns["amount"], ends)[index + group]


def _points(batch: GroupBatch, every_score: bool) -> tuple[Array, Array, Array]:
    """Return each point's group, and its index into the positives and the negatives, in order."""
    positive_ends, negative_ends = batch.ends[:2]
    positive_starts, negative_starts = _starts(positive_ends), _starts(negative_ends)
    corners = find_corners(batch.runs, positive_ends, negative_ends)
    groups = np.arange(len(corners.ends))
    corner_group = np.repeat(groups, np.diff(corners.ends, prepend=0))
    positives_above_corner = np.append(0, corners.through)

    # Each negative that ends a tie is a point, with the positives of the corners down to it.
    scores = batch.runs.negatives.scores
    last_of_tie = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))[: len(scores)]
    if len(last_of_tie) and not every_score:
        last_of_tie = last_of_tie[np.searchsorted(last_of_tie[:-1], negative_starts)]
    tie_ends = last_of_tie + 1
    tie_group = np.searchsorted(negative_ends, tie_ends)
    positives_at_tie = np.maximum(
        positives_above_corner[np.searchsorted(corners.before, tie_ends)],
        positive_starts[tie_group],
    )

    kinds_of_point = [
        (groups, positive_starts, negative_starts),  # Nothing is flagged.
        (corner_group, positives_above_corner[:-1], corners.before),  # Just before a corner.
        (corner_group, corners.through, corners.level),  # At a corner.
        (tie_group, positives_at_tie, tie_ends),  # At a negative's score.
        (groups, positive_ends, negative_ends),  # Everything is flagged.
    ]
    group, positives, negatives = map(np.concatenate, zip(*kinds_of_point, strict=True))
    # This sum rises along each curve, and from each group to the next.
    keys = group + positives + negatives
    order = np.argsort(keys, kind="stable")
    order = order[np.diff(keys[order], prepend=-1) > 0]
    return group[order], positives[order], negatives[order]


def _starts(ends: Array) -> Array:
    return np.append(0, ends[:-1])
