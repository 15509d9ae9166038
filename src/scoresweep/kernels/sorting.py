"""Split scores into ranges, and sort each range inside the cache.

Scores arrive as their bits. They are compared as keys: unsigned integers that rise as the score
falls. Each step has a loop of its own, so that the arithmetic runs in vector registers and no
store waits for a counter that was only just written.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from scoresweep.kernels.jit import ONE, TWO, ZERO, Array, U, inner, kernel

BLOCK = 1024
"""Rows that `deal` takes through all of its steps at a time."""
SEARCH = 1 << 15
"""Marks a cell of `deal`'s table that holds several ranges."""
CACHED_ROWS = 1 << 16
"""A stretch up to this long is sorted in one counting pass; a longer one is split first."""
CROWDED = 24
"""A cell with more rows is counted again, since insertion is quadratic."""


@intrinsic
def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of `array[index]`. An index out of bounds is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
        builder.call(function, [address, flag(1), flag(2), flag(1)])

    return types.void(array, index), emit


@inner
def _flip(word: Any, sign: Any) -> Any:
    """Turn a float's bits into its key, or back. Minus zero becomes zero."""
    return word if word > sign else ~word & (sign - ONE)


@inner
def _clamp(key: Any, low: Any, high: Any) -> Any:
    """Return how far past `low` the key lies, up to `high`."""
    key = key if key > low else low
    return (key if key < high else high) - low


@kernel
def to_keys(scores: Array, keys: Array) -> None:
    """Write the key of each score."""
    sign = ONE << U(8 * scores.itemsize - 1)
    for i in range(U(scores.size)):
        keys[i] = _flip(U(scores[i]), sign)


@kernel
def deal(
    scores: Array,
    positive: Array,
    grid: Array,
    table: Array,
    splitters: Array,
    cursors: Array,
    cells: Array,
    places: Array,
    out: Array,
) -> None:
    """Advance one cursor per row, `2 * range + positive`, and write the score there in `out`.

    `grid` cuts two stretches of keys into cells; `table[2 * cell + positive]` is the cursor. In a
    cell marked SEARCH it is the first of several, and range `r` ends before `splitters[r]`.
    An empty `out` only counts. `places` keeps each row's place, if it is long enough.
    """
    sign = ONE << U(8 * scores.itemsize - 1)
    a, b, c, d, shift = grid[0], grid[1], grid[2], grid[3], grid[4]
    start, rows = ZERO, U(scores.size)
    while start < rows:
        count = rows - start if rows - start < U(BLOCK) else U(BLOCK)
        first = start if U(places.size) >= rows else ZERO
        for i in range(count):
            key = _flip(U(scores[start + i]), sign)
            cell = (_clamp(key, a, b) >> shift) + (_clamp(key, c, d) >> shift)
            cells[i] = cell * TWO + U(positive[start + i])
        for i in range(count):
            cursor = U(table[cells[i]])
            if cursor >= U(SEARCH):
                key = _flip(U(scores[start + i]), sign)
                cursor -= U(SEARCH)
                width = (U(table[U(cells[i]) + TWO]) % U(SEARCH) - cursor) // TWO + ONE
                while width > ONE:
                    half = width >> ONE
                    cursor += TWO * half * U(key >= splitters[cursor // TWO + half - ONE])
                    width -= half
            place = cursors[cursor]
            cursors[cursor] = place + ONE
            places[first + i] = place
        if out.size:
            for i in range(count):
                place = places[first + i]
                out[place] = scores[start + i]
                _prefetch(out, place + U(16))
        start += count


@kernel
def assign(codes: Array, cursors: Array, places: Array) -> None:
    """Give each row the next place of its code."""
    for i in range(U(codes.size)):
        code = U(codes[i])
        place = cursors[code]
        cursors[code] = place + ONE
        places[i] = place


@kernel
def put(values: Array, places: Array, out: Array) -> None:
    """Write each value to its place."""
    for i in range(U(values.size)):
        place = places[i]
        out[place] = values[i]
        _prefetch(out, place + U(16))


@kernel
def sort_stretches(
    scores: Array,
    riders: Array | None,
    stack: Array,
    top: Any,
    keys: Array,
    carried: Array,
    ranks: Array,
    cells: Array,
) -> None:
    """Sort each stretch whose ends are in `stack[:top]`, highest first. `riders` move along.

    A counting pass on the leading bits in which the keys differ leaves most rows within a place or
    two of their own. A crowded cell goes back on the stack. Each pass takes at least four bits,
    so the time is linear for any spread of scores. The other arrays are scratch.
    """
    sign = ONE << U(8 * scores.itemsize - 1)
    while top:
        top -= TWO
        start, rows = stack[top], stack[top + ONE] - stack[top]
        low, high = ~ZERO, ZERO
        for i in range(rows):
            key = _flip(U(scores[start + i]), sign)
            scores[start + i] = key
            low = key if key < low else low
            high = key if key > high else high
        most = rows * TWO if rows <= U(CACHED_ROWS) else rows >> U(12)
        most = most if most <= U(2 * CACHED_ROWS) else U(2 * CACHED_ROWS)
        shift = ZERO
        while (high - low) >> shift >= most:
            shift += ONE
        used = ((high - low) >> shift) + ONE

        for cell in range(used):
            cells[cell] = 0
        for i in range(rows):
            cell = (U(scores[start + i]) - low) >> shift
            rank = cells[cell]
            cells[cell] = rank + ONE
            ranks[i] = rank
        filled, pushed = ZERO, top
        for cell in range(used):
            count = U(cells[cell])
            cells[cell] = filled
            if count > U(CROWDED) and shift:
                stack[top], stack[top + ONE] = start + filled, start + filled + count
                top += TWO
            filled += count
        for i in range(rows):
            key = U(scores[start + i])
            place = U(cells[(key - low) >> shift]) + U(ranks[i])
            keys[place] = key
            if riders is not None:
                carried[place] = riders[start + i]

        # Exchanging neighbours takes no branch, and leaves almost nothing for insertion to do.
        for turn in range(U(4) if shift and rows <= U(CACHED_ROWS) else ZERO):
            for pair in range((rows - (turn & ONE)) >> ONE):
                i = pair * TWO + (turn & ONE)
                x, y = keys[i], keys[i + ONE]
                keys[i] = y if y < x else x
                keys[i + ONE] = x if y < x else y
                if riders is not None:
                    p, q = carried[i], carried[i + ONE]
                    carried[i] = q if y < x else p
                    carried[i + ONE] = p if y < x else q
        after = ONE
        while shift:
            for i in range(after, stack[pushed] - start if pushed < top else rows):
                j = i
                while keys[j - ONE] > keys[j]:
                    keys[j - ONE], keys[j] = keys[j], keys[j - ONE]
                    if riders is not None:
                        carried[j - ONE], carried[j] = carried[j], carried[j - ONE]
                    j -= ONE
                    if not j:
                        break
            if pushed == top:
                break
            after = stack[pushed + ONE] - start
            pushed += TWO

        for i in range(rows):
            scores[start + i] = _flip(U(keys[i]), sign)
        if riders is not None:
            for i in range(rows):
                riders[start + i] = carried[i]
