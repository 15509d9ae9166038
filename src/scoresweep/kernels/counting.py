"""Count along the sorted scores of the two classes. All scores run from highest to lowest."""

from typing import Any

import numpy as np

from scoresweep.kernels.jit import ONE, ZERO, Array, U, kernel

EIGHT = U(8)


@kernel
def steps(
    positives: Array, negatives: Array, above: Array, thresholds: Array, tp: Array, fp: Array
) -> Any:
    """Write each distinct score and the entries of each class at or above it; return how many.

    The two counts start from `above`. The outputs have room for every entry.
    """
    i = j = ZERO
    k, previous = ~ZERO, np.nan
    tp_above, fp_above = above[0], above[1]
    last_positive, last_negative = U(positives.size), U(negatives.size)
    # No branch depends on the scores: a tie overwrites its own step.
    while i < last_positive or j < last_negative:
        a = positives[i] if i < last_positive else -np.inf
        b = negatives[j] if j < last_negative else -np.inf
        score = a if a > b else b
        i += U(a >= b) & U(i < last_positive)
        j += U(b >= a) & U(j < last_negative)
        k += U(score != previous)
        previous = score
        thresholds[k], tp[k], fp[k] = score, tp_above + i, fp_above + j
    return k + ONE


@kernel
def corners(
    positives: Array,
    negatives: Array,
    positive_ends: Array,
    negative_ends: Array,
    through: Array,
    before: Array,
    level: Array,
    corner_ends: Array,
    distinct: Array,
) -> None:
    """Find each distinct score of a positive, in each group of entries.

    A corner gets the index past its positives (`through`), and those of the first negative that is
    not above it (`before`) and that is below it (`level`). A group gets the index past its corners
    and its number of distinct scores.
    """
    i = j = k = ZERO
    for group in range(U(positive_ends.size)):
        last_positive, last_negative = U(positive_ends[group]), U(negative_ends[group])
        scores = U(j < last_negative)
        for n in range(j + ONE, last_negative):
            scores += U(negatives[n] != negatives[n - ONE])
        while i < last_positive:
            score = positives[i]
            i += ONE
            while i < last_positive and positives[i] == score:
                i += ONE
            # Skip whole blocks of eight, then count within one without a branch.
            while j + EIGHT < last_negative and negatives[j + EIGHT] > score:
                j += EIGHT
            first = j
            if j + EIGHT < last_negative:
                for n in range(EIGHT):
                    first += U(negatives[j + n] > score)
            else:
                while first < last_negative and negatives[first] > score:
                    first += ONE
            past = first
            while past < last_negative and negatives[past] == score:
                past += ONE
            through[k], before[k], level[k] = i, first, past
            scores += U(past == first)
            k += ONE
        j = last_negative
        corner_ends[group], distinct[group] = k, scores


@kernel
def areas(
    through: Array,
    before: Array,
    level: Array,
    ends: Array,
    tp_sums: Array,
    fp_sums: Array,
    frames: Array,
    sums: Array,
    lost_pairs: Array,
) -> None:
    """Add up each group's corners. Between corners recall stands still, so no area is missed.

    A group's count at index `i` is its origin plus `i`, or plus its running sum where those are
    given. A row of `frames` holds the group's first index of a positive, then the origin, the total
    and a scale (a power of two, against overflow) for positives, and the same three for negatives.

    A row of `sums` gets twice the pairs won and lost by the positive, where a tie is half of each;
    the sum of precision over positives; and the largest gap between recall and FPR, times both
    totals. All are scaled. `lost_pairs` gets the second unscaled, and exact modulo 2^64.
    """
    start = ZERO
    for group in range(U(ends.size)):
        tp_origin, tp_scale = frames[group, 1], frames[group, 3]
        fp_origin, fp_scale = frames[group, 4], frames[group, 6]
        positives, negatives = frames[group, 2] * tp_scale, frames[group, 5] * fp_scale
        tp = tp_origin + (0.0 if tp_sums.size else frames[group, 0])
        won = lost = precision = gap = 0.0
        exact = ZERO
        for k in range(start, U(ends[group])):
            tp_before = tp
            if tp_sums.size:
                tp = tp_origin + tp_sums[U(through[k]) + group]
            else:
                tp = tp_origin + through[k]
            if fp_sums.size:
                fp_before = fp_origin + fp_sums[U(before[k]) + group]
                fp = fp_origin + fp_sums[U(level[k]) + group]
            else:
                fp_before, fp = fp_origin + before[k], fp_origin + level[k]
            if tp + fp < 2.0**53:
                exact += U(np.int64(tp - tp_before)) * U(np.int64(fp_before + fp))
            caught, x, y = (tp - tp_before) * tp_scale, fp_before * fp_scale, fp * fp_scale
            won += caught * ((negatives - x) + (negatives - y))
            lost += caught * (x + y)
            precision += caught * (tp / (tp + fp))
            # The gap peaks at a corner, and its opposite just before one.
            ahead = tp * tp_scale * negatives - y * positives
            behind = x * positives - tp_before * tp_scale * negatives
            gap = ahead if ahead > gap else gap
            gap = behind if behind > gap else gap
        sums[group, 0], sums[group, 1], sums[group, 2], sums[group, 3] = won, lost, precision, gap
        lost_pairs[group] = exact
        start = U(ends[group])


@kernel
def running_sums(values: Array, ends: Array, sums: Array) -> None:
    """Write each group's running sum of values that are at least 0: a zero, then one per value.

    Group `g` starts `g` places further on in `sums` than in `values`. The rounding error of each
    addition is carried along, since a plain sum drifts by 1e-11 over a million rows.
    """
    start = ZERO
    for group in range(U(ends.size)):
        total = error = 0.0
        sums[start + group] = 0.0
        for i in range(start, U(ends[group])):
            value = values[i]
            rounded = total + value
            part = rounded - total
            error += (total - (rounded - part)) + (value - part)
            total = rounded
            sums[i + group + ONE] = total + error
        start = U(ends[group])
