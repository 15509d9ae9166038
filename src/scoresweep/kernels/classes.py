"""What each row says across many classes. A block of scores has a line for each class."""

from typing import Any

import numpy as np

from scoresweep.kernels.jit import ZERO, Array, U, kernel

UNSEEN = -2
_TILE = U(32)
_ROWS = U(1024)


@kernel
def look_up_codes(table: Array, indices: Array, first: Any, start: Any, codes: Array) -> Any:
    """Write `table[index - first]` from the row `start`; stop at UNSEEN, and return that row."""
    for i in range(U(start), U(indices.size)):
        code = table[U(np.int64(indices[i]) - first)]
        if code == UNSEEN:
            return np.int64(i)
        codes[i] = code
    return indices.size


@kernel
def transpose(rows: Array, first: Any, block: Array) -> None:
    """Copy the columns from `first` on into the lines of a block."""
    start, end = ZERO, U(rows.shape[0])
    while start < end:
        stop = start + _TILE if start + _TILE < end else end
        for line in range(U(block.shape[0])):
            for i in range(start, stop):
                block[line, i] = rows[i, U(first) + line]
        start = stop


@kernel
def own_scores(block: Array, first: Any, true: Array, own: Array) -> None:
    """Write the score of each row's true class, if that is in a block from the class `first`."""
    if block.shape[0] == 1:
        for i in range(U(true.size)):
            score, before = block[0, i], own[i]
            own[i] = score if true[i] == first else before
        return
    for i in range(U(true.size)):
        if U(true[i] - first) < U(block.shape[0]):
            own[i] = block[U(true[i] - first), i]


@kernel
def rank(block: Array, first: Any, own: Array, floats: Array, wholes: Array) -> None:
    """Take a block into each row's figures so far.

    The lines of `floats` are the highest score and the sum. Those of `wholes` are the first class
    with that score, and how many classes are above the row's own score, and level with it.
    """
    highest, total, best, above, level = floats[0], floats[1], wholes[0], wholes[1], wholes[2]
    start, end = ZERO, U(own.size)
    while start < end:
        stop = start + _ROWS if start + _ROWS < end else end
        for line in range(block.shape[0]):
            scores, number = block[line], np.int16(first + line)
            # Short loops, since a compiler vectorises none that writes to many arrays.
            for i in range(start, stop):
                score, most, before = scores[i], highest[i], best[i]
                best[i] = number if score > most else before
                highest[i] = score if score > most else most
            for i in range(start, stop):
                score, mine = scores[i], own[i]
                above[i] += score > mine
                level[i] += score == mine
            for i in range(start, stop):
                total[i] += scores[i]
        start = stop
