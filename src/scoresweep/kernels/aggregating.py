"""Count rows by score in a hash table, for logs with few distinct scores."""

from scoresweep.kernels.jit import ONE, TWO, Array, U, kernel
from scoresweep.kernels.signatures import SCORE_BITS

SLOT_BITS = 16
EMPTY = U(2**64 - 1)
"""The bits of a NaN, which no score is."""

_GOLDEN_RATIO = U(0x9E3779B97F4A7C15)


@kernel("{bits}[], uint8[], out uint64[], out uint32[], out int64[]", bits=SCORE_BITS)
def count_scores(scores: Array, positive: Array, slots: Array, counts: Array, used: Array) -> int:
    """Count rows in `counts[2 * slot + positive]`, and list the slots that they take in `used`.

    Return how many are used, or -1 as soon as `used` is too short. Scores are given as their bits.
    """
    distinct = 0
    for i in range(U(scores.size)):
        word = U(scores[i])
        slot = ((word ^ (word >> U(29))) * _GOLDEN_RATIO) >> U(64 - SLOT_BITS)
        while slots[slot] != word:
            if slots[slot] == EMPTY:
                if distinct == used.size:
                    return -1
                slots[slot] = word
                used[distinct] = slot
                counts[slot * TWO] = counts[slot * TWO + ONE] = 0
                distinct += 1
            else:
                slot = (slot + ONE) % U(1 << SLOT_BITS)
        counts[slot * TWO + U(positive[i])] += ONE
    return distinct
