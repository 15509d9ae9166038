"""Kernels for logs of many classes.

A block is an array of scores with a line for each of some neighbouring classes, and a place in
each line for every row. `first_class` is the class of its first line.
"""

import numpy as np

from scoresweep.kernels.jit import ZERO, Array, U, kernel
from scoresweep.kernels.signatures import FLOATS, INTEGERS, SCORE_BITS

UNSEEN = -2
"""The code of a value that has not been given a class yet."""

# The rows that are taken at a time, so that they stay in the L1 cache.
_TRANSPOSED_ROWS = U(32)
_RANKED_ROWS = U(1024)


@kernel("int16[], {index}[], int64, int64, out int16[]", index=INTEGERS)
def look_up_codes(table: Array, indices: Array, first: int, start: int, codes: Array) -> int:
    """Write `table[index - first]` from the row `start`; stop at UNSEEN, and return that row."""
    for i in range(U(start), U(indices.size)):
        code = table[U(np.int64(indices[i]) - first)]
        if code == UNSEEN:
            return np.int64(i)  # type: ignore[return-value]
        codes[i] = code
    return indices.size


@kernel("{bits}[,], int64, out {bits}[,]", bits=SCORE_BITS)
def transpose(rows: Array, first_class: int, block: Array) -> None:
    """Copy the columns from `first_class` on into the lines of a block."""
    start, end = ZERO, U(rows.shape[0])
    while start < end:
        stop = start + _TRANSPOSED_ROWS if start + _TRANSPOSED_ROWS < end else end
        for line in range(U(block.shape[0])):
            for i in range(start, stop):
                block[line, i] = rows[i, U(first_class) + line]
        start = stop


@kernel("{score}[,], int64, int16[], out float64[]", score=FLOATS)
def own_scores(block: Array, first_class: int, true_classes: Array, true_scores: Array) -> None:
    """Write the score of each row's true class, if the block has that class."""
    if block.shape[0] == 1:
        # Both values are loaded whatever the class, so that the loop is vectorised.
        for i in range(U(true_classes.size)):
            score = block[0, i]
            before = true_scores[i]
            true_scores[i] = score if true_classes[i] == first_class else before
        return
    for i in range(U(true_classes.size)):
        line = U(true_classes[i] - first_class)
        if line < U(block.shape[0]):
            true_scores[i] = block[line, i]


@kernel("{score}[,], int64, float64[], out float64[,], out int16[,]", score=FLOATS)
def rank(
    block: Array, first_class: int, true_scores: Array, floats: Array, integers: Array
) -> None:
    """Take a block into each row's figures so far.

    The lines of `floats` are the highest score and the sum of the scores. Those of `integers` are
    the first class with the highest score, and how many classes score above the row's true class,
    and level with it.
    """
    highest, total = floats[0], floats[1]
    best_class, above, level = integers[0], integers[1], integers[2]
    start, end = ZERO, U(true_scores.size)
    while start < end:
        stop = start + _RANKED_ROWS if start + _RANKED_ROWS < end else end
        for line in range(block.shape[0]):
            scores = block[line]
            this_class = np.int16(first_class + line)
            # The loops are short, since the compiler vectorises none that writes to many arrays.
            for i in range(start, stop):
                score = scores[i]
                highest_before, best_before = highest[i], best_class[i]
                best_class[i] = this_class if score > highest_before else best_before
                highest[i] = score if score > highest_before else highest_before
            for i in range(start, stop):
                score, true_score = scores[i], true_scores[i]
                above[i] += score > true_score
                level[i] += score == true_score
            for i in range(start, stop):
                total[i] += scores[i]
        start = stop
