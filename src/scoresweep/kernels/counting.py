"""Count along the sorted scores of the two classes. All scores run from highest to lowest.

A corner is a distinct score of a positive: only there does recall change. Kernels that take `ends`
work on several groups at once, each of which stops before its end.
"""

from typing import Any

import numpy as np

from scoresweep.kernels.jit import (
    ONE,
    TWO,
    ZERO,
    Array,
    U,
    broadcast,
    inner,
    intrinsic,
    kernel,
    load_vector,
    store_vector,
)
from scoresweep.kernels.signatures import FLOATS

BLOCK = U(128)
"""The corners that `areas` adds up side by side. Its scratch has seven rows of BLOCK + 1."""

_LANES = U(16)
_STEP = U(4)
"""The negatives that a block of positives is compared with at a time."""
_FEW_NEGATIVES = U(64)
"""A block of positives with no more negatives among them is compared with each of those."""


def _emit_count_above(builder: Any, scores: Any, start: Any, score: Any) -> Any:
    from llvmlite import ir

    lanes = int(_LANES)
    candidates = load_vector(builder, scores, start, lanes)
    is_above = builder.fcmp_ordered(">", candidates, broadcast(builder, score, lanes))
    mask = builder.zext(builder.bitcast(is_above, ir.IntType(lanes)), ir.IntType(64))
    return builder.ctpop(mask)


@intrinsic(_emit_count_above, returns="uint64")
def _count_above(scores: Array, start: Any, score: Any) -> Any:
    """Count the scores above `score` among the next _LANES. Bounds are unchecked."""
    return U(np.count_nonzero(scores[start : start + _LANES] > score))


def _emit_add_above(
    builder: Any, positives: Any, start: Any, negatives: Any, first: Any, counts: Any
) -> None:
    lanes = int(_LANES)
    scores = load_vector(builder, positives, start, lanes)
    sums = load_vector(builder, counts, start, lanes)
    for step in range(int(_STEP)):
        negative = builder.load(builder.gep(negatives, [builder.add(first, first.type(step))]))
        is_above = builder.fcmp_ordered(">", broadcast(builder, negative, lanes), scores)
        sums = builder.add(sums, builder.zext(is_above, sums.type))
    store_vector(builder, sums, counts, start)


@intrinsic(_emit_add_above)
def _add_above(positives: Array, start: Any, negatives: Array, first: Any, counts: Array) -> None:
    """Add, for each of _LANES positives, how many of _STEP negatives are above it."""
    for i in range(start, start + _LANES):
        counts[i] += np.count_nonzero(negatives[first : first + _STEP] > positives[i])


@kernel("{score}[], {score}[], int64[], int64[], out int64[]", score=FLOATS)
def search_sorted(
    positives: Array, negatives: Array, positive_ends: Array, negative_ends: Array, above: Array
) -> None:
    """Write, for each positive, the index of the first negative in its group that is not above it.

    A merge would read every negative, and wait on each comparison for the next. Here a block of
    positives gallops to its range of negatives, and takes each step of a binary search together.
    Where that range is short, the block is compared with all of it, in vector registers.
    """
    start = first = ZERO
    for group in range(U(positive_ends.size)):
        positive_end, negative_end = U(positive_ends[group]), U(negative_ends[group])
        while start < positive_end:
            stop = start + _LANES if start + _LANES < positive_end else positive_end
            remaining = negative_end - first
            lowest = positives[stop - ONE]
            fills_vectors = stop - start == _LANES and remaining > _FEW_NEGATIVES
            if fills_vectors and negatives[first + _FEW_NEGATIVES] <= lowest:
                for i in range(_LANES):
                    above[start + i] = first
                while negatives[first] > lowest:
                    _add_above(positives, start, negatives, first, above)
                    first += _STEP
                first = U(above[stop - ONE])
                start = stop
                continue
            length = _LANES
            while length < remaining and negatives[first + length - ONE] > lowest:
                length *= TWO
            # Until the last step, `above` holds the number of a window of `length` negatives.
            for i in range(start, stop):
                above[i] = 0
            while length > _LANES:
                length >>= ONE
                for i in range(start, stop):
                    window = TWO * U(above[i])
                    j = first + (window + ONE) * length - ONE
                    above[i] = window + (
                        U(negatives[j] > positives[i]) if j < negative_end else ZERO
                    )
            for i in range(start, stop):
                j = first + U(above[i]) * _LANES
                if j + _LANES <= negative_end:
                    j += _count_above(negatives, j, positives[i])
                else:
                    while j < negative_end and negatives[j] > positives[i]:
                        j += ONE
                above[i] = j
            first = U(above[stop - ONE])
            start = stop
        first = negative_end


@kernel(
    "{score}[], {score}[], int64[], int64[], "
    "out int64[], out int64[], out int64[], out int64[], out int64[]",
    score=FLOATS,
)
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
    """Find the corners of each group. `before` arrives as `search_sorted` wrote it.

    A corner gets the index past its positives (`through`), and those of the first negative that is
    not above it (`before`) and that is below it (`level`). A group gets the index past its corners
    and its number of distinct scores.
    """
    i = negative_start = corner = ZERO
    for group in range(U(positive_ends.size)):
        positive_end, negative_end = U(positive_ends[group]), U(negative_ends[group])
        distinct_scores = ONE if negative_start < negative_end else ZERO
        for j in range(negative_start + ONE, negative_end):
            distinct_scores += U(negatives[j] != negatives[j - ONE])
        while i < positive_end:
            score = positives[i]
            first_tie = U(before[i])
            i += ONE
            while i < positive_end and positives[i] == score:
                i += ONE
            past_ties = first_tie
            while past_ties < negative_end and negatives[past_ties] == score:
                past_ties += ONE
            through[corner], before[corner], level[corner] = i, first_tie, past_ties
            distinct_scores += U(past_ties == first_tie)
            corner += ONE
        negative_start = negative_end
        corner_ends[group] = corner
        distinct[group] = distinct_scores


@inner
def _counts_at(
    indices: Array,
    start: Any,
    count: Any,
    origin: Any,
    sums: Array,
    group: Any,
    out: Array,
    place: Any,
) -> None:
    """Write a group's counts at a block of indices to `out[place:]`, as `areas` describes them."""
    if sums.size:
        for k in range(count):
            out[place + k] = origin + sums[U(indices[start + k]) + group]
    else:
        for k in range(count):
            out[place + k] = origin + indices[start + k]


@kernel(
    "int64[], int64[], int64[], int64[], float64[], float64[], float64[,], "
    "out float64[,], out uint64[], out float64[,]"
)
def areas(
    through: Array,
    before: Array,
    level: Array,
    ends: Array,
    tp_sums: Array,
    fp_sums: Array,
    totals: Array,
    sums: Array,
    lost_pairs: Array,
    scratch: Array,
) -> None:
    """Add up each group's corners. Between corners recall stands still, so no area is missed.

    A group's count at index `i` is its origin plus `i`, or plus its running sum where those are
    given. A row of `totals` holds the group's first index of a positive, then the origin, the total
    and a scale (a power of two, against overflow) for positives, and the same three for negatives.

    A row of `sums` gets twice the pairs won and lost by the positive, where a tie is half of each;
    the sum of precision over positives; and the largest gap between recall and FPR, times both
    totals. All are scaled. Past 2^53 pairs, `lost_pairs` gets the second exactly, modulo 2^64.
    """
    # Each place in a block has its own sums: the compiler may not reorder one sum to vectorise it.
    tp, fp_before, fp = scratch[0], scratch[1], scratch[2]
    won, lost, precision, gap = scratch[3], scratch[4], scratch[5], scratch[6]
    start = ZERO
    for group in range(U(ends.size)):
        tp_origin, tp_total, tp_scale = totals[group, 1], totals[group, 2], totals[group, 3]
        fp_origin, fp_total, fp_scale = totals[group, 4], totals[group, 5], totals[group, 6]
        positives, negatives = tp_total * tp_scale, fp_total * fp_scale
        needs_integers = 2 * tp_total * fp_total >= 2.0**53 and tp_total + fp_total < 2.0**53
        exactly_lost = ZERO
        end = U(ends[group])
        tp[0] = tp_origin + (0.0 if tp_sums.size else totals[group, 0])
        places = BLOCK if start + BLOCK < end else end - start
        for k in range(places):
            won[k] = lost[k] = precision[k] = gap[k] = 0.0
        while start < end:
            count = BLOCK if start + BLOCK < end else end - start
            _counts_at(through, start, count, tp_origin, tp_sums, group, tp, ONE)
            _counts_at(before, start, count, fp_origin, fp_sums, group, fp_before, ZERO)
            _counts_at(level, start, count, fp_origin, fp_sums, group, fp, ZERO)
            if needs_integers:
                for k in range(count):
                    new_positives = U(np.int64(tp[k + ONE] - tp[k]))
                    exactly_lost += new_positives * U(np.int64(fp_before[k] + fp[k]))
            for k in range(count):
                tp_earlier, tp_here, fp_here = tp[k], tp[k + ONE], fp[k]
                caught = (tp_here - tp_earlier) * tp_scale
                above, above_or_level = fp_before[k] * fp_scale, fp_here * fp_scale
                won[k] += caught * ((negatives - above) + (negatives - above_or_level))
                lost[k] += caught * (above + above_or_level)
                precision[k] += caught * (tp_here / (tp_here + fp_here))
                # The gap peaks at a corner, and its opposite just before one.
                ahead = tp_here * tp_scale * negatives - above_or_level * positives
                behind = above * positives - tp_earlier * tp_scale * negatives
                widest = ahead if ahead > gap[k] else gap[k]
                gap[k] = behind if behind > widest else widest
            tp[0] = tp[count]
            start += count
        all_won = all_lost = all_precision = widest_gap = 0.0
        for k in range(places):
            all_won += won[k]
            all_lost += lost[k]
            all_precision += precision[k]
            widest_gap = gap[k] if gap[k] > widest_gap else widest_gap
        sums[group, 0], sums[group, 1] = all_won, all_lost
        sums[group, 2], sums[group, 3] = all_precision, widest_gap
        lost_pairs[group] = exactly_lost


@kernel("{value}[], int64[], out float64[]", value=("float64", "int64"))
def running_sums(values: Array, ends: Array, sums: Array) -> None:
    """Write each group's running sum of values that are at least 0: a zero, then one per value.

    Group `g` starts `g` places further on in `sums` than in `values`. The rounding error of each
    addition is carried along (Knuth's two-sum), since a plain sum drifts by 1e-11 over a million
    rows.
    """
    start = ZERO
    for group in range(U(ends.size)):
        total = error = 0.0
        sums[start + group] = 0.0
        for i in range(start, U(ends[group])):
            value = values[i]
            rounded = total + value
            added = rounded - total
            error += (total - (rounded - added)) + (value - added)
            total = rounded
            sums[i + group + ONE] = total + error
        start = U(ends[group])


@kernel("float64[], float64, int64[], uint64, out float64[]")
def look_up(sums: Array, origin: float, indices: Array, first: Any, out: Array) -> None:
    """Write `origin + sums[index - first]` for each index."""
    for i in range(U(indices.size)):
        out[i] = origin + sums[U(indices[i]) - first]
