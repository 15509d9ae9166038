"""Split scores into ranges, and sort each range inside the cache.

Scores arrive as their bits. They are compared as keys: unsigned integers that rise as the score
falls. Each step has a loop of its own, so that the arithmetic runs in vector registers and no
store waits for a counter that was only just written.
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
    prefetch,
    store_vector,
)
from scoresweep.kernels.signatures import BUCKETS, COLUMN_BITS, SCORE_BITS

BLOCK = U(256)
"""The rows that go through all the steps of a kernel at a time, and the length of its scratch."""
CACHED_ROWS = 1 << 16
"""A segment up to this long is sorted in one counting pass; a longer one is split first."""
CROWDED = 24
"""A cell with more rows is counted again, since insertion is quadratic."""
LANES = 16
"""The values in one vector. The scratch for cells has room for this many more."""

_EXCHANGE_ROUNDS = U(4)
_CACHE_LINE_BYTES = 64


def _emit_shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """Return a vector of these lanes. Those of `second` are numbered after those of `first`."""
    from llvmlite import ir

    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), LANES)(lanes))


def _emit_exchange(builder: Any, keys: Any, payload: Any, start: Any) -> None:
    arrays = [keys] if payload is None else [keys, payload]
    vectors = [load_vector(builder, array, start, LANES) for array in arrays]
    key_vector = vectors[0]
    left = _emit_shuffle(builder, key_vector, key_vector, [lane & ~1 for lane in range(LANES)])
    right = _emit_shuffle(builder, key_vector, key_vector, [lane | 1 for lane in range(LANES)])
    out_of_order = builder.icmp_unsigned("<", right, left)
    for array, vector in zip(arrays, vectors, strict=True):
        swapped = _emit_shuffle(builder, vector, vector, [lane ^ 1 for lane in range(LANES)])
        store_vector(builder, builder.select(out_of_order, swapped, vector), array, start)


@intrinsic(_emit_exchange)
def _exchange(keys: Array, payload: Array | None, start: Any) -> None:
    """Put each pair of neighbours among LANES keys in order, and any payload with them."""
    for i in range(start, start + LANES, 2):
        if keys[i + 1] < keys[i]:
            keys[i], keys[i + 1] = keys[i + 1], keys[i]
            if payload is not None:
                payload[i], payload[i + 1] = payload[i + 1], payload[i]


def _emit_in_order(builder: Any, keys: Any, start: Any) -> Any:
    from llvmlite import ir

    earlier = load_vector(builder, keys, start, LANES)
    later = load_vector(builder, keys, builder.add(start, start.type(1)), LANES)
    descents = builder.bitcast(builder.icmp_unsigned(">", earlier, later), ir.IntType(LANES))
    return builder.zext(builder.cttz(descents, ir.IntType(1)(0)), ir.IntType(64))


@intrinsic(_emit_in_order, returns="uint64")
def _in_order(keys: Array, start: Any) -> Any:
    """Count the keys after `start`, up to LANES, until one is less than the key before it."""
    for lane in range(LANES):
        if keys[start + lane] > keys[start + lane + 1]:
            return U(lane)
    return U(LANES)


def _emit_accumulate(builder: Any, cells: Any, start: Any, total: Any) -> Any:
    counts = load_vector(builder, cells, start, LANES)
    zeros = counts.type(None)
    sums = counts
    step = 1
    while step < LANES:
        shifted = [LANES + lane - step for lane in range(LANES)]
        sums = builder.add(sums, _emit_shuffle(builder, zeros, sums, shifted))
        step *= 2
    starts = builder.add(broadcast(builder, total, LANES), builder.sub(sums, counts))
    store_vector(builder, starts, cells, start)
    return builder.add(total, builder.extract_element(sums, total.type(LANES - 1)))


@intrinsic(_emit_accumulate, returns="uint32")
def _accumulate(cells: Array, start: Any, total: Any) -> Any:
    """Replace LANES counts by `total` plus those before each, and return the new total.

    The compiler does not vectorise a running sum.
    """
    for i in range(start, start + LANES):
        count = cells[i]
        cells[i] = total
        total = total + count
    return total


@inner
def _flip(word: Any, sign: Any) -> Any:
    """Turn a float's bits into its key, or back. Minus zero becomes zero."""
    return word if word > sign else ~word & (sign - ONE)


@inner
def _clamp(key: Any, low: Any, high: Any) -> Any:
    """Return how far past `low` the key lies, up to `high`."""
    key = key if key > low else low
    return (key if key < high else high) - low


@kernel("{bits}[], out uint64[]", bits=SCORE_BITS)
def to_keys(scores: Array, keys: Array) -> None:
    """Write the key of each score."""
    sign = ONE << U(8 * scores.itemsize - 1)
    for i in range(U(scores.size)):
        keys[i] = _flip(U(scores[i]), sign)


@kernel(
    "{bits}[], uint8[], uint64[], uint16[], out uint16[], out uint64[], out uint32[]",
    bits=SCORE_BITS,
)
def locate(
    scores: Array,
    positive: Array,
    grid: Array,
    table: Array,
    buckets: Array,
    counts: Array,
    cells: Array,
) -> None:
    """Look up each row's bucket, and count the rows of each bucket.

    `grid` holds the two ends of each of two segments of keys, and the shift that cuts them into
    cells. A row's bucket is `table[2 * cell + positive]`. `cells` is scratch.
    """
    sign = ONE << U(8 * scores.itemsize - 1)
    first_low, first_high, second_low, second_high = grid[0], grid[1], grid[2], grid[3]
    shift = grid[4]
    start, rows = ZERO, U(scores.size)
    while start < rows:
        count = rows - start if rows - start < BLOCK else BLOCK
        for i in range(BLOCK // U(8)):
            prefetch(scores, start + TWO * BLOCK + i * U(8))
        for i in range(count):
            key = _flip(U(scores[start + i]), sign)
            cell = _clamp(key, first_low, first_high) >> shift
            cell += _clamp(key, second_low, second_high) >> shift
            cells[i] = cell * TWO + U(positive[start + i])
        for i in range(count):
            bucket = table[cells[i]]
            buckets[start + i] = bucket
            counts[bucket] += ONE
        start += count


@kernel("{bits}[], uint64[], uint64, out uint16[], out uint64[], out uint64[,]", bits=SCORE_BITS)
def search(
    scores: Array, splitters: Array, unknown: Any, buckets: Array, counts: Array, scratch: Array
) -> None:
    """Move the rows of the buckets `unknown` and `unknown + 1` to the bucket of their range.

    Range `r` ends before the key `splitters[r]`; their number is a power of two. The rows of a
    block take each step of the binary search together, so that none waits for another.
    """
    sign = ONE << U(8 * scores.itemsize - 1)
    rows, keys, ranges = scratch[0], scratch[1], scratch[2]
    row = ZERO
    while row < U(scores.size):
        count = ZERO
        while row < U(scores.size) and count < BLOCK:
            rows[count] = row
            count += U(U(buckets[row]) >= unknown)  # no branch to mispredict
            row += ONE
        for i in range(count):
            keys[i] = _flip(U(scores[rows[i]]), sign)
            ranges[i] = ZERO
        half = U(splitters.size) >> ONE
        while half:
            for i in range(count):
                ranges[i] += half * U(keys[i] >= splitters[ranges[i] + half - ONE])
            half >>= ONE
        for i in range(count):
            bucket = ranges[i] * TWO + (U(buckets[rows[i]]) & ONE)
            buckets[rows[i]] = bucket
            counts[bucket] += ONE


@kernel("{bucket}[], out uint64[]", bucket=BUCKETS)
def count(buckets: Array, counts: Array) -> None:
    """Add the rows of each bucket to `counts`."""
    for i in range(U(buckets.size)):
        counts[U(buckets[i])] += ONE


@kernel(
    "{bits}[], {bucket}[], out uint64[], out {bits}[], out uint64[]",
    bits=COLUMN_BITS,
    bucket=BUCKETS,
)
def scatter(values: Array, buckets: Array, cursors: Array, out: Array, places: Array) -> None:
    """Write each value at the cursor of its bucket, and advance that. `places` is scratch."""
    start, rows = ZERO, U(values.size)
    while start < rows:
        count = rows - start if rows - start < BLOCK else BLOCK
        for i in range(count):
            bucket = U(buckets[start + i])
            place = cursors[bucket]
            cursors[bucket] = place + ONE
            places[i] = place
            prefetch(values, start + i + BLOCK)
        for i in range(count):
            place = places[i]
            out[place] = values[start + i]
            prefetch(out, place + U(_CACHE_LINE_BYTES // out.itemsize))
        start += count


@inner
def _move_records(
    records: Array, start: Any, count: Any, places: Array, out: Array, width: Any
) -> None:
    for i in range(count):
        place = places[i]
        for word in range(width):
            out[place, word] = records[start + i, word]
        prefetch(out, place * width + U(_CACHE_LINE_BYTES // 8))


@kernel("uint64[,], uint16[], out uint64[], out uint64[,], out uint64[]")
def scatter_records(
    records: Array, buckets: Array, cursors: Array, out: Array, places: Array
) -> None:
    """Like `scatter`, for records that are rows of words."""
    width = U(records.shape[1])
    start, rows = ZERO, U(records.shape[0])
    while start < rows:
        count = rows - start if rows - start < BLOCK else BLOCK
        for i in range(count):
            bucket = U(buckets[start + i])
            place = cursors[bucket]
            cursors[bucket] = place + ONE
            places[i] = place
            prefetch(records, (start + i + BLOCK) * width)
        # The usual widths are spelt out, so that the compiler unrolls the loop over the words.
        if width == 2:
            _move_records(records, start, count, places, out, U(2))
        elif width == 3:
            _move_records(records, start, count, places, out, U(3))
        elif width == 4:
            _move_records(records, start, count, places, out, U(4))
        else:
            _move_records(records, start, count, places, out, width)
        start += count


@kernel(
    "out {bits}[], out {payload}[], out uint64[], uint64, "
    "out {bits}[], out {payload}[], out uint32[], out uint32[]",
    bits=SCORE_BITS,
    payload=(*COLUMN_BITS, "None"),
)
def sort_segments(
    scores: Array,
    payload: Array | None,
    stack: Array,
    top: Any,
    keys: Array,
    moved: Array | None,
    ranks: Array,
    cells: Array,
) -> None:
    """Sort each segment whose ends are in `stack[:top]`, highest first. `payload` moves along.

    A counting pass on the leading bits in which the keys differ leaves most rows within a place or
    two of where they belong. A crowded cell goes back on the stack. Each pass takes at least three
    bits, so the time is linear for any spread of scores. The other arrays are scratch.
    """
    sign = ONE << U(8 * scores.itemsize - 1)
    while top:
        top -= TWO
        start = stack[top]
        rows = stack[top + ONE] - start

        # Turn the scores into keys, and cut their range into cells.
        low, high = ~ZERO, ZERO
        for i in range(rows):
            key = _flip(U(scores[start + i]), sign)
            scores[start + i] = key
            low = key if key < low else low
            high = key if key > high else high
        most_cells = rows if rows <= U(CACHED_ROWS) else rows >> U(12)
        most_cells = most_cells if most_cells <= U(CACHED_ROWS) else U(CACHED_ROWS)
        shift = ZERO
        while (high - low) >> shift >= most_cells:
            shift += ONE
        used_cells = ((high - low) >> shift) + ONE

        # Count the rows of each cell, and then turn the counts into the cells' starts.
        for cell in range(used_cells + U(LANES)):
            cells[cell] = 0
        for i in range(rows):
            cell = (U(scores[start + i]) - low) >> shift
            rank = cells[cell]
            cells[cell] = rank + ONE
            ranks[i] = rank
        filled = np.uint32(0)
        for first in range(ZERO, used_cells + ONE, U(LANES)):
            filled = _accumulate(cells, first, filled)

        # Put the crowded cells on the stack. With no shift, a cell holds only equal keys.
        next_crowded = top
        highest_rank = np.uint32(0)
        for i in range(rows):
            highest_rank = ranks[i] if ranks[i] > highest_rank else highest_rank
        if highest_rank >= CROWDED and shift:
            for cell in range(used_cells):
                if cells[cell + ONE] - cells[cell] > U(CROWDED):
                    stack[top], stack[top + ONE] = start + cells[cell], start + cells[cell + ONE]
                    top += TWO

        # Move each row to its cell.
        for i in range(rows):
            key = U(scores[start + i])
            place = U(cells[(key - low) >> shift]) + U(ranks[i])
            keys[place] = key
            if payload is not None and moved is not None:
                moved[place] = payload[start + i]

        # Exchanging neighbours takes no branch, and leaves almost nothing for insertion to do.
        if shift and U(LANES) < rows <= U(CACHED_ROWS):
            for turn in range(_EXCHANGE_ROUNDS):
                for i in range(turn & ONE, rows - U(LANES - 1), U(LANES)):
                    _exchange(keys, moved, i)

        # Finish by insertion, except within the crowded cells.
        unsorted = ONE
        while shift:
            stop = stack[next_crowded] - start if next_crowded < top else rows
            while unsorted < stop:
                if unsorted + U(LANES) <= stop:
                    ordered = _in_order(keys, unsorted - ONE)
                    if ordered == U(LANES):
                        unsorted += U(LANES)
                        continue
                    unsorted += ordered
                j = unsorted
                while j and keys[j - ONE] > keys[j]:
                    keys[j - ONE], keys[j] = keys[j], keys[j - ONE]
                    if moved is not None:
                        moved[j - ONE], moved[j] = moved[j], moved[j - ONE]
                    j -= ONE
                unsorted += ONE
            if next_crowded == top:
                break
            unsorted = stack[next_crowded + ONE] - start
            next_crowded += TWO

        for i in range(rows):
            scores[start + i] = _flip(U(keys[i]), sign)
        if payload is not None and moved is not None:
            for i in range(rows):
                payload[start + i] = moved[i]


@kernel("out {bits}[], uint32[], uint64[,], out {bits}[]", bits=COLUMN_BITS)
def permute(values: Array, order: Array, segments: Array, scratch: Array) -> None:
    """Set `values[i] = values[order[i]]` within each (start, end) in `segments`."""
    for segment in range(U(len(segments))):
        start, end = segments[segment, 0], segments[segment, 1]
        for i in range(end - start):
            scratch[i] = values[start + i]
        for i in range(start, end):
            values[i] = scratch[U(order[i]) - start]


@kernel("{bits}[], uint8[], out {bits}[], out {bits}[]", bits=("uint8", *COLUMN_BITS))
def split(values: Array, marks: Array, unmarked: Array, marked: Array) -> None:
    """Deal values, in order, by their marks of 0 or 1. Each output needs one place to spare."""
    count = ZERO
    for i in range(U(values.size)):
        unmarked[i - count] = marked[count] = values[i]  # no branch to mispredict
        count += U(marks[i] != 0)
