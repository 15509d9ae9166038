"""Hash rows, and add up the hashes, so that their order does not matter."""

from typing import Any

import numpy as np

from scoresweep.kernels.jit import ZERO, Array, U, inner, kernel
from scoresweep.kernels.signatures import FLOATS

_MULTIPLIER = U(0x9E3779B97F4A7C15)


@inner
def _mixed(word: Any) -> Any:
    """Apply a bijection. It is not linear, so two rows that exchange a value change the sum."""
    word = (word ^ (word >> U(32))) * _MULTIPLIER
    return word ^ (word >> U(29))


@kernel("uint64[], {word}[], out uint64[]", word=("uint32", "uint64"))
def start_hashes(first: Array, second: Array, hashes: Array) -> None:
    """Write the hash of each row of two columns."""
    for i in range(U(hashes.size)):
        hashes[i] = _mixed(first[i] + _MULTIPLIER) + U(second[i])


@kernel("{word}[], out uint64[]", word=("uint32", "uint64"))
def extend_hashes(column: Array, hashes: Array) -> None:
    """Add a column to the hash of each row."""
    for i in range(U(hashes.size)):
        hashes[i] = _mixed(hashes[i] + _MULTIPLIER) + U(column[i])


@kernel(
    "{score}[], uint8[], uint64[], None[]",
    "{score}[], uint8[], None[], None[]",
    "{score}[], uint8[], None[], int64[]",
    score=FLOATS,
)
def sum_hashes(scores: Array, classes: Array, hashes: Array | None, repeats: Array | None) -> Any:
    """Return the sum, modulo 2^64, of a hash of each row's score, class and any `hashes`."""
    total = ZERO
    for i in range(U(scores.size)):
        # Adding zero turns -0.0 into 0.0, as the sort does.
        word = np.float64(np.float64(scores[i]) + 0.0).view(np.uint64)
        if hashes is not None:
            word += _mixed(hashes[i] + _MULTIPLIER)
        word = _mixed(_mixed(word) + U(classes[i]) + _MULTIPLIER)
        if repeats is not None:
            word *= U(repeats[i])
        total += word
    return np.int64(total)
