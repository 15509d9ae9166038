"""Count along the sorted scores of the two classes. All scores run from highest to lowest."""

from scoresweep.kernels.jit import ONE, ZERO, Array, U, kernel


@kernel
def steps(
    positives: Array, negatives: Array, above: Array, thresholds: Array, tp: Array, fp: Array
) -> int:
    """Write each distinct score and the entries of each class at or above it; return how many.

    The two counts start from `above`. The outputs have room for every entry.
    """
    i = j = k = ZERO
    tp_above, fp_above = above[0], above[1]
    last_positive, last_negative = U(positives.size), U(negatives.size)
    while True:
        # Negatives above the next positive. A tie overwrites its own step.
        bounded = i < last_positive
        score = positives[i] if bounded else negatives[0] if last_negative else thresholds[0]
        if j < last_negative and (negatives[j] > score or not bounded):
            previous = negatives[j]
            while j < last_negative and (negatives[j] > score or not bounded):
                k += U(negatives[j] != previous)
                previous = negatives[j]
                j += ONE
                thresholds[k], tp[k], fp[k] = previous, tp_above + i, fp_above + j
            k += ONE
        if not bounded:
            return k  # type: ignore[no-any-return]
        while i < last_positive and positives[i] == score:
            i += ONE
        while j < last_negative and negatives[j] == score:
            j += ONE
        thresholds[k], tp[k], fp[k] = score, tp_above + i, fp_above + j
        k += ONE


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
            while j + U(16) < last_negative and negatives[j + U(16)] > score:
                j += U(16)
            while j < last_negative and negatives[j] > score:
                j += ONE
            first = j
            while j < last_negative and negatives[j] == score:
                j += ONE
            through[k], before[k], level[k] = i, first, j
            scores += U(j == first)
            k += ONE
        j = last_negative
        corner_ends[group], distinct[group] = k, scores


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
