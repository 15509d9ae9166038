"""Make ids from keys, and bring together the records that share one.

A record is a row of 64-bit words. Its first is the id, whose bits are spread evenly by `spread`.
"""

from typing import Any

import numpy as np

from scoresweep.kernels.jit import ONE, ZERO, Array, U, inner, kernel, prefetch
from scoresweep.kernels.signatures import OFFSETS

DIGIT_BITS = 16
"""The bits of an id that choose among the buckets of one level."""

UNKNOWN, POSITIVE = 1, 2
"""The classes of `fold_records`, after 0 for a negative. A key takes the highest of its rows'."""

_GOLDEN_RATIO = U(0x9E3779B97F4A7C15)
_DIGIT_MASK = U((1 << DIGIT_BITS) - 1)
_WORD_BYTES = U(8)


@inner
def _spread(word: Any) -> Any:
    """Apply SplitMix64's output function, a bijection in which each bit depends on all."""
    word = (word + _GOLDEN_RATIO) * _GOLDEN_RATIO
    word = (word ^ (word >> U(30))) * U(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> U(27))) * U(0x94D049BB133111EB)
    return word ^ (word >> U(31))


@kernel("uint64[], out uint64[]")
def spread(words: Array, ids: Array) -> None:
    """Write an id for each word. Different words have different ids."""
    for i in range(U(words.size)):
        ids[i] = _spread(words[i])


@kernel("{offset}[], uint8[], out uint64[], uint64", offset=OFFSETS)
def digest_texts(offsets: Array, letters: Array, words: Array, seed: Any) -> None:
    """Write a hash of each text that, unlike a hash table's, is good enough to stand in for it."""
    for row in range(U(words.size)):
        start, end = U(offsets[row]), U(offsets[row + ONE])
        digest = _spread((end - start) ^ seed)
        while start < end:
            word = ZERO
            if end - start >= _WORD_BYTES:
                for place in range(8):  # the compiler makes one load of these
                    word |= U(letters[start + U(place)]) << U(8 * place)
            else:
                for letter in range(start, end):
                    word = word << U(8) | U(letters[letter])
            digest = _spread(digest ^ word)
            start += _WORD_BYTES
        words[row] = digest


@kernel("uint64[], uint64[], uint64, out uint64[]")
def spread_places(places: Array, starts: Array, bits: Any, ids: Array) -> None:
    """Write an id for each row, from its number in the whole log.

    A place holds a fragment and, in its low `bits`, a row of it. `starts` has the number of each
    fragment's first row.
    """
    for i in range(U(places.size)):
        ids[i] = starts[places[i] >> bits] + (places[i] & ((ONE << bits) - ONE))
    for i in range(U(places.size)):
        ids[i] = _spread(ids[i])


@kernel("uint64[,], uint64, uint64, out uint16[]")
def choose_buckets(records: Array, shift: Any, count: Any, buckets: Array) -> None:
    """Write which of `count` buckets each record is in, by the digit of its id at `shift`."""
    for i in range(U(buckets.size)):
        buckets[i] = ((records[i, 0] >> shift) & _DIGIT_MASK) * count >> U(DIGIT_BITS)


@kernel("uint64[,], out uint32[], uint64, out uint64[], out int64[]")
def number_ids(records: Array, slots: Array, shift: Any, known: Array, codes: Array) -> int:
    """Number the ids 0, 1, 2... as they first come, list them in `known`, and return how many.

    `slots` is a hash table of zeros, with 64 - `shift` bits of index and room to spare. A slot in
    use holds one more than its id's number.
    """
    mask = U(slots.size - 1)
    count = ZERO
    for i in range(U(codes.size)):
        word = records[i, 0]
        slot = word * _GOLDEN_RATIO >> shift
        while slots[slot] and known[U(slots[slot]) - ONE] != word:
            slot = (slot + ONE) & mask
        if not slots[slot]:
            known[count] = word
            count += ONE
            slots[slot] = count
        codes[i] = U(slots[slot]) - ONE
    return int(count)


@inner
def _same_later_words(records: Array, row: Any, out: Array, folded: Any, key_end: Any) -> Any:
    """Tell whether two records with one id have the same key."""
    place = ONE
    while place < key_end and out[folded, place] == records[row, place]:
        place += ONE
    return place == key_end


@kernel(
    "uint64[,], float64[,], out uint64[,], out float64[,], "
    "uint64, uint64, bool, out uint32[], uint64, out uint64[]"
)
def fold_records(
    records: Array,
    floats: Array,
    out: Array,
    out_floats: Array,
    key_end: Any,
    class_place: Any,
    has_amount: bool,
    slots: Array,
    shift: Any,
    targets: Array,
) -> Any:
    """Write one record for each key, and return how many. `slots` is as for `number_ids`.

    `floats` and `out_floats` are views of `records` and `out`. A record has these parts:

    - The key, before `key_end`.
    - Words that must not vary within a key, before `class_place`. If they do in some row, the key's
      record is moved to the front of `out`, and the result is `~row`.
    - A class and scores, each of which keeps its highest value.
    - With `has_amount`, an amount: the sum of the positive rows, or of all while there is none.

    `targets` is scratch for a block of rows. Each step has a loop of its own over the block, so
    that a mispredicted branch of the search does not hold up the loads of the other steps.
    """
    mask = U(slots.size - 1)
    rows, width = U(records.shape[0]), U(records.shape[1])
    scores_end = width - ONE if has_amount else width
    count = ZERO
    start = ZERO
    while start < rows:
        block = min(rows - start, U(targets.size))
        for i in range(block):
            targets[i] = records[start + i, 0] * _GOLDEN_RATIO >> shift
            prefetch(slots, targets[i])
        for i in range(block):
            prefetch(out, (max(U(slots[targets[i]]), ONE) - ONE) * width)

        # Find each row's record in `out`, and start one for a new key.
        for i in range(block):
            row = start + i
            word = records[row, 0]
            slot = targets[i]
            while slots[slot]:
                folded = U(slots[slot]) - ONE
                if out[folded, 0] == word and _same_later_words(records, row, out, folded, key_end):
                    break
                slot = (slot + ONE) & mask
            if not slots[slot]:
                place = ZERO
                while place < scores_end:
                    out[count, place] = records[row, place]
                    place += ONE
                if has_amount:
                    out_floats[count, scores_end] = 0.0
                count += ONE
                slots[slot] = count
            targets[i] = U(slots[slot]) - ONE

        for place in range(key_end, class_place):
            for i in range(block):
                if out[targets[i], place] != records[start + i, place]:
                    for moved in range(width):
                        out[0, moved] = out[targets[i], moved]
                    return ~np.int64(start + i)
        if has_amount:
            for i in range(block):
                row, folded = start + i, targets[i]
                is_positive = floats[row, class_place] == POSITIVE
                was_positive = out_floats[folded, class_place] == POSITIVE
                if is_positive == was_positive:
                    out_floats[folded, scores_end] += floats[row, scores_end]
                elif is_positive:
                    out_floats[folded, scores_end] = floats[row, scores_end]
                    out_floats[folded, class_place] = POSITIVE
        for place in range(class_place, scores_end):
            for i in range(block):
                highest, value = out_floats[targets[i], place], floats[start + i, place]
                out_floats[targets[i], place] = value if value > highest else highest
        start += block
    return np.int64(count)
