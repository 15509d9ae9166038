"""Kernels whose output is far larger than the cache, and so is written past it.

An ordinary store first reads its line from memory. These gather whole lines in a small buffer, and
write them with non-temporal stores, which is three times as fast. Taking Python's lock again, with
its atomic instructions, makes those stores visible to other threads.
"""

from typing import Any

import numpy as np

from scoresweep.kernels.jit import (
    ONE,
    ZERO,
    Array,
    U,
    inner,
    intrinsic,
    kernel,
    load_vector,
    store_vector,
)
from scoresweep.kernels.signatures import BUCKETS, COLUMN_BITS, FLOATS

LINE_BYTES = 128
"""What is written at a time: two cache lines, since each write costs a mispredicted branch."""
STAGED = 256
"""The steps that are gathered before they are written. Their scratch has room for twice as many."""

_ALIGNMENT = 64
_BLOCK = U(128)


def _emit_stream(builder: Any, values: Any, start: Any, out: Any, place: Any) -> None:
    from llvmlite import ir

    words = ir.IntType(64).as_pointer()
    source = builder.bitcast(builder.gep(values, [start]), words)
    target = builder.bitcast(builder.gep(out, [place]), words)
    zero = start.type(0)
    line = load_vector(builder, source, zero, LINE_BYTES // 8)
    store = store_vector(builder, line, target, zero, align=_ALIGNMENT)
    store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))


@intrinsic(_emit_stream)
def _stream(values: Array, start: Any, out: Array, place: Any) -> None:
    """Copy LINE_BYTES to an address that is a multiple of _ALIGNMENT. Bounds are unchecked."""
    width = U(LINE_BYTES // out.itemsize)
    out[place : place + width] = values[start : start + width]


@inner
def _write(values: Array, count: Any, out: Array, place: Any) -> None:
    """Copy `count` values to `out[place:]`, past the cache if they fill whole lines."""
    size = U(out.itemsize)
    if count * size % U(LINE_BYTES) or (U(out.ctypes.data) + place * size) % U(_ALIGNMENT):
        for i in range(count):
            out[place + i] = values[i]
    else:
        i = ZERO
        while i < count:
            _stream(values, i, out, place + i)
            i += U(LINE_BYTES) // size


@kernel(
    "{bits}[], {bucket}[], out uint64[], out {bits}[], out {bits}[], out uint32[]",
    bits=COLUMN_BITS,
    bucket=BUCKETS,
)
def scatter(
    values: Array, buckets: Array, cursors: Array, out: Array, lines: Array, slots: Array
) -> None:
    """Write each value at the cursor of its bucket, and advance that.

    `lines` is scratch of LINE_BYTES for each bucket, and `slots` holds the next place in each. A
    value has the same place in its bucket's line as it will have in a line of `out`.
    """
    width = U(LINE_BYTES // out.itemsize)
    mask = width - ONE
    phase = U(out.ctypes.data) // U(out.itemsize)
    for bucket in range(U(cursors.size)):
        slots[bucket] = bucket * width + ((cursors[bucket] + phase) & mask)
    for i in range(U(values.size)):
        row_bucket = U(buckets[i])
        slot = U(slots[row_bucket])
        lines[slot] = values[i]
        slot += ONE
        if not slot & mask:  # the line is full
            count = width - ((cursors[row_bucket] + phase) & mask)
            if count == width:
                _stream(lines, slot - width, out, cursors[row_bucket])
            else:
                for k in range(count):
                    out[cursors[row_bucket] + k] = lines[slot - count + k]
            cursors[row_bucket] += count
            slot -= width
        slots[row_bucket] = slot
    for bucket in range(U(cursors.size)):
        first = bucket * width + ((cursors[bucket] + phase) & mask)
        for slot in range(first, U(slots[bucket])):
            out[cursors[bucket]] = lines[slot]
            cursors[bucket] += ONE


@kernel(
    "{score}[], {score}[], int64[], uint64[], out uint8[], "
    "out float64[], out int64[], out int64[], out float64[], out int64[], out int64[]",
    score=FLOATS,
)
def steps(
    positives: Array,
    negatives: Array,
    above: Array,
    origins: Array,
    is_positive: Array,
    thresholds: Array,
    tp: Array,
    fp: Array,
    out_thresholds: Array,
    out_tp: Array,
    out_fp: Array,
) -> Any:
    """Write each distinct score and the entries of each class at or above it; return how many.

    `above` is from `search_sorted`, and the two counts start from `origins`. The three outputs have
    room for every entry, and so has `is_positive`, which is scratch and all zeros. Steps are staged
    in `thresholds`, `tp` and `fp`.
    """
    for n in range(U(positives.size)):
        is_positive[n + U(above[n])] = 1
    tp_origin, fp_origin = origins[0], origins[1]
    entries = U(is_positive.size)
    i = seen = written = ZERO  # i counts the positives that have been seen, and j the negatives
    last = ~ZERO  # the place of the last staged step, which wraps to zero for the first
    previous = np.nan
    while seen < entries:
        count = _BLOCK if seen + _BLOCK < entries else entries - seen
        j = seen - i
        free = last + ONE
        if i < U(positives.size) and U(above[i]) < j + count:
            # No branch depends on the scores: the entry is the lower of each class's latest.
            for n in range(count):
                i += U(is_positive[seen + n])
                j = seen + n + ONE - i
                positive = positives[i - ONE] if i else np.inf
                negative = negatives[j - ONE] if j else np.inf
                thresholds[free + n] = positive if positive < negative else negative
                tp[free + n] = tp_origin + i
        else:
            # Where positives are rare, most blocks have none, and fill in vector registers.
            for n in range(count):
                thresholds[free + n] = negatives[j + n]
                tp[free + n] = tp_origin + i
        flagged = tp_origin + fp_origin + seen + ONE
        ties = U(thresholds[free] == previous)
        for n in range(count):
            fp[free + n] = flagged + n - U(tp[free + n])
        for n in range(count - ONE):
            ties += U(thresholds[free + n] == thresholds[free + n + ONE])
        if ties:
            for n in range(free, free + count):  # a tie overwrites the step before it
                score = thresholds[n]
                last += U(score != previous)
                thresholds[last], tp[last], fp[last] = score, tp[n], fp[n]
                previous = score
        else:
            last += count
            previous = thresholds[last]
        seen += count
        # The last step stays, since a tie may yet overwrite it.
        if last >= U(STAGED) or seen == entries:
            count = U(STAGED) if seen < entries else last + ONE
            _write(thresholds, count, out_thresholds, written)
            _write(tp, count, out_tp, written)
            _write(fp, count, out_fp, written)
            for n in range(last + ONE - count):
                thresholds[n], tp[n], fp[n] = thresholds[count + n], tp[count + n], fp[count + n]
            last -= count
            written += count
    return written
