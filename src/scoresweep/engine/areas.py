"""ROC AUC, average precision and KS, for one span of a log or for a batch of whole groups."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Corners, Ends, Tally, find_corners, running_sums
from scoresweep.kernels import counting
from scoresweep.kernels.jit import U


class Summary(NamedTuple):
    """The figures of a whole log, or an array of each for groups. One with no value is NaN."""

    distinct_scores: Any
    roc_auc: Any
    average_precision: Any
    ks: Any


class PartialAreas(NamedTuple):
    """What some scores add to each group's `Summary`, as `counting.areas` describes it."""

    distinct_scores: Array
    lost_pairs: Array
    sums: Array


def partial_areas(runs: Runs, ends: Ends, above: Tally, total: Tally) -> PartialAreas:
    """Return the sums of loaded runs whose groups end at `ends`, and have these totals."""
    corners = find_corners(runs, ends[0], ends[1])
    groups = len(corners.ends)
    # A group's row has the index of its first positive, and then three columns for each class.
    totals = np.zeros((groups, 7))
    totals[1:, 0] = ends[0][:-1]
    weight_sums = []
    for side, class_totals in enumerate((totals[:, 1:4], totals[:, 4:7])):
        class_totals[:, 0] = above[side]
        class_totals[:, 1] = total[side]
        class_totals[:, 2] = _scale(total[side])
        weights = runs[side].measure("weight")
        if weights is None:
            # An index then serves as a count, once the entries of earlier groups are taken off.
            class_totals[1:, 0] -= ends[side][:-1]
            weight_sums.append(np.empty(0))
        else:
            weight_sums.append(running_sums(weights, ends[side]))
    tp_sums, fp_sums = weight_sums
    sums = np.empty((groups, 4))
    lost_pairs = np.empty(groups, U)
    scratch = np.empty((7, counting.BLOCK + 1))
    through, before, level, corner_ends, distinct = corners
    counting.areas(
        through, before, level, corner_ends, tp_sums, fp_sums, totals, sums, lost_pairs, scratch
    )
    if len(runs) > 2 and len(runs[2]):
        distinct = _distinct_with_unknown(runs, ends, corners)
    return PartialAreas(distinct, lost_pairs, sums)


def _distinct_with_unknown(runs: Runs, ends: Ends, corners: Corners) -> Array:
    """Count each group's distinct scores over all three classes.

    They are those of the negative and unknown rows, and those that only positives have.
    """
    # Finding corners takes time for each score of the first run, so that is the shorter one.
    shorter, longer = (1, 2) if len(runs[1]) <= len(runs[2]) else (2, 1)
    not_positive = find_corners(Runs(runs[shorter], runs[longer]), ends[shorter], ends[longer])
    among_unknown = find_corners(Runs(runs[0], runs[2]), ends[0], ends[2])
    has_no_negative = corners.level == corners.before
    has_no_unknown = among_unknown.level == among_unknown.before
    only_positive = np.flatnonzero(has_no_negative & has_no_unknown)
    only_positive_counts = np.diff(np.searchsorted(only_positive, corners.ends), prepend=0)
    distinct: Array = not_positive.distinct + only_positive_counts
    return distinct


def summarise(parts: Iterable[PartialAreas], total: Tally) -> Summary:
    """Add up partial areas. `total` and the result hold one value per group."""
    groups = len(total.tp)
    distinct_parts, lost_parts, sum_parts = zip(*parts, strict=True)
    # The first axis of each array is the span, and the second is the group.
    distinct = np.concatenate(distinct_parts).reshape(-1, groups)
    lost_pairs = np.concatenate(lost_parts).reshape(-1, groups)
    sums = np.concatenate(sum_parts).reshape(-1, groups, 4)
    won, lost, precision_sum, _ = sums.sum(axis=0).T
    largest_gap = sums[:, :, 3].max(axis=0)
    tp_scale, fp_scale = _scale(total.tp), _scale(total.fp)
    positives, negatives = total.tp * tp_scale, total.fp * fp_scale
    with np.errstate(invalid="ignore"):
        roc_auc = won / (won + lost)
        average_precision = np.minimum(1.0, precision_sum / positives)
        ks = largest_gap / (positives * negatives)
    if total.tp.dtype.kind == "i":
        # Below 2^53 pairs the float sums are exact. Above that, `lost_pairs` is exact modulo 2^64,
        # and the float sum is close enough to tell how often it wrapped.
        for group in np.flatnonzero(2.0 * total.tp * total.fp >= 2**53):
            wrapped = sum(lost_pairs[:, group].tolist())
            wraps = round((lost[group] / tp_scale[group] / fp_scale[group] - wrapped) / 2**64)
            pairs = 2 * int(total.tp[group]) * int(total.fp[group])
            roc_auc[group] = (pairs - wrapped - wraps * 2**64) / pairs
    return Summary(distinct.sum(axis=0), roc_auc, average_precision, ks)


def _scale(totals: Array) -> Array:
    """Return powers of two that bring totals near 1, so that no product overflows."""
    _, exponents = np.frexp(totals)
    scales: Array = np.ldexp(1.0, np.minimum(-exponents, 1000))
    return scales
