"""Give keys dense codes: by a hash table, or by a plain table where they have few values.

A key is a 64-bit word. For text, the word is a hash, and `offsets` and `letters` hold the text in
Arrow's layout, to be compared in full. For numbers, `offsets` is empty.
"""

from typing import Any

import numpy as np

from scoresweep.kernels.jit import ONE, ZERO, Array, U, inner, kernel, prefetch
from scoresweep.kernels.signatures import INTEGERS, OFFSETS

ABSENT = -1
"""The code of a key that is not in the table."""
GOLDEN = U(0x9E3779B97F4A7C15)
"""2^64 divided by the golden ratio, the multiplier of Fibonacci hashing."""

_WORD_BYTES = U(8)
_EVERY_BYTE = U(0x0101010101010101)
_SPACE, _TAB, _CARRIAGE_RETURN = b" \t\r"
_DIGIT_ZERO, _DIGIT_NINE = b"09"
_CACHED_SLOTS = U(1 << 18)
"""A table with more slots than this does not stay in the cache."""
_PREFETCHED_ROWS = U(12)


@inner
def _mixed(word: Any) -> Any:
    word *= GOLDEN
    return word ^ (word >> U(32))


@inner
def _hash(word: Any) -> Any:
    return _mixed(_mixed(word))


@inner
def _word_at(letters: Array, start: Any) -> Any:
    """Read eight bytes. The compiler makes one load of them."""
    word = ZERO
    for place in range(8):
        word |= U(letters[start + U(place)]) << U(8 * place)
    return word


@inner
def _same_text(letters: Array, start: Any, others: Array, other_start: Any, length: Any) -> Any:
    """Compare two texts of at least eight bytes."""
    place = length - _WORD_BYTES
    difference = _word_at(letters, start + place) ^ _word_at(others, other_start + place)
    while place > _WORD_BYTES:
        place -= _WORD_BYTES
        difference |= _word_at(letters, start + place) ^ _word_at(others, other_start + place)
    difference |= _word_at(letters, start) ^ _word_at(others, other_start)
    return not difference


@kernel("{offset}[], uint8[], out uint64[]", offset=OFFSETS)
def hash_texts(offsets: Array, letters: Array, words: Array) -> None:
    """Write a word for each text. That of a text under eight bytes is its length and letters."""
    for row in range(U(len(words))):
        start, end = U(offsets[row]), U(offsets[row + ONE])
        word = end - start
        if word < _WORD_BYTES:
            for place in range(start, end):
                word = word << U(8) | U(letters[place])
        else:
            while start + _WORD_BYTES < end:
                word = _mixed(word ^ _word_at(letters, start))
                start += _WORD_BYTES
            word = _mixed(word ^ _word_at(letters, end - _WORD_BYTES))
        words[row] = word


@inner
def _lower_case(word: Any) -> Any:
    """Turn the ASCII capitals among eight bytes into small letters."""
    ascii_bits = word & (_EVERY_BYTE * U(0x7F))
    # Each sum sets the top bit of a byte that has reached "A", or passed "Z".
    from_a = ascii_bits + _EVERY_BYTE * U(0x80 - 0x41)
    past_z = ascii_bits + _EVERY_BYTE * U(0x7F - 0x5A)
    capitals = from_a & ~past_z & ~word & (_EVERY_BYTE * U(0x80))
    return word | capitals >> U(2)


@inner
def _is_space(letter: Any) -> Any:
    return letter == _SPACE or _TAB <= letter <= _CARRIAGE_RETURN


@inner
def _after_leading_zeros(letters: Array, start: Any, end: Any) -> Any:
    """Return where a whole number's digits start. Any other text keeps its zeros."""
    for place in range(start, end):
        if not _DIGIT_ZERO <= letters[place] <= _DIGIT_NINE:
            return start
    while start + ONE < end and letters[start] == _DIGIT_ZERO:
        start += ONE
    return start


@kernel("{offset}[], uint8[], out uint64[]", offset=OFFSETS)
def hash_loosely(offsets: Array, letters: Array, words: Array) -> None:
    """Write a hash of each text that ignores ASCII case, surrounding spaces and leading zeros."""
    for row in range(U(len(words))):
        start, end = U(offsets[row]), U(offsets[row + ONE])
        while start < end and _is_space(letters[start]):
            start += ONE
        while start < end and _is_space(letters[end - ONE]):
            end -= ONE
        if start < end and letters[start] == _DIGIT_ZERO:
            start = _after_leading_zeros(letters, start, end)
        word = end - start
        if word < _WORD_BYTES:
            for place in range(start, end):
                word = word << U(8) | U(letters[place])
            word = _lower_case(word)
        else:
            # No texts are compared afterwards, so each step mixes twice.
            word = _hash(word)
            while start + _WORD_BYTES < end:
                word = _hash(word ^ _lower_case(_word_at(letters, start)))
                start += _WORD_BYTES
            word = _hash(word ^ _lower_case(_word_at(letters, end - _WORD_BYTES)))
        words[row] = word


@kernel(
    "uint64[], int64[], uint8[], out int32[], "
    "out uint32[], out uint64[], out int64[], out uint8[], int64, bool"
)
def look_up(
    words: Array,
    offsets: Array,
    letters: Array,
    codes: Array,
    slots: Array,
    known_words: Array,
    known_offsets: Array,
    known_letters: Array,
    count: int,
    add: bool,
) -> int:
    """Fill in the codes that are ABSENT, and return the new count of known keys.

    With `add`, a new key gets the next code, until there is no room for one. A slot with a code of
    `count` or more is free, so a reader never follows a key that another thread is adding.
    """
    mask = U(len(slots) - 1)
    is_text = len(offsets) > 0
    for row in range(U(len(words))):
        if codes[row] != ABSENT:
            continue
        if mask >= _CACHED_SLOTS and row + U(3) * _PREFETCHED_ROWS < U(len(words)):
            # A look-up is a chain of cache misses, so start each link for a later row. A free
            # slot's code is multiplied by zero, since a branch on it would be mispredicted.
            prefetch(slots, _hash(words[row + U(3) * _PREFETCHED_ROWS]) & mask)
            code = U(slots[_hash(words[row + U(2) * _PREFETCHED_ROWS]) & mask])
            code *= U(code < U(count))
            prefetch(known_words, code)
            if is_text:
                prefetch(known_offsets, code)
                code = U(slots[_hash(words[row + _PREFETCHED_ROWS]) & mask])
                code *= U(code < U(count))
                prefetch(known_letters, known_offsets[code])
        word = words[row]
        start = length = ZERO
        if is_text:
            start = U(offsets[row])
            length = U(offsets[row + ONE]) - start
        slot = _hash(word) & mask
        code = U(slots[slot])
        while code < U(count):
            if known_words[code] == word:
                if not is_text:
                    break
                known_start = U(known_offsets[code])
                known_length = U(known_offsets[code + ONE]) - known_start
                if known_length == length and (
                    length < _WORD_BYTES  # the word is then the text itself
                    or _same_text(letters, start, known_letters, known_start, length)
                ):
                    break
            slot = (slot + ONE) & mask
            code = U(slots[slot])
        if code < U(count):
            codes[row] = code
        elif add:
            known_start = U(known_offsets[count if is_text else 0])
            if count == len(known_words) or known_start + length > U(len(known_letters)):
                break
            slots[slot] = codes[row] = count
            known_words[count] = word
            if is_text:
                for place in range(length):
                    known_letters[known_start + place] = letters[start + place]
                known_offsets[count + 1] = known_start + length
            count += 1
    return count


@inner
def _bloom_bits(hashed: Any) -> Any:
    return ONE << (hashed >> U(58)) | ONE << (hashed >> U(52) & U(63))


@kernel("out uint64[], uint64[]")
def bloom_add(blocks: Array, words: Array) -> None:
    """Add keys to a Bloom filter of 2^n blocks, in which a key has two bits of one block."""
    mask = U(len(blocks) - 1)
    for row in range(U(len(words))):
        hashed = _hash(words[row])
        blocks[hashed & mask] |= _bloom_bits(hashed)


@kernel("uint64[], uint64[], out int64[]")
def bloom_select(blocks: Array, words: Array, rows: Array) -> int:
    """Write the rows whose keys may be in the filter, and return how many they are."""
    mask = U(len(blocks) - 1)
    count = ZERO
    for row in range(U(len(words))):
        hashed = _hash(words[row])
        bits = _bloom_bits(hashed)
        rows[count] = row
        count += U(blocks[hashed & mask] & bits == bits)  # no branch to mispredict
    return int(count)


@kernel("int32[], {index}[], int64, out int32[]", index=INTEGERS)
def recode(table: Array, indices: Array, first: int, codes: Array) -> None:
    """Write `table[index - first]` for each index. One that is out of range takes the last."""
    last = U(table.size) - ONE
    for i in range(U(indices.size)):
        place = U(indices[i]) - U(first)
        codes[i] = table[place if place < last else last]


@kernel("out int32[], int64, {index}[], int64", index=INTEGERS)
def add_digit(numbers: Array, base: int, indices: Array, first: int) -> None:
    """Append the digit `index - first` to each number."""
    for i in range(U(indices.size)):
        numbers[i] = numbers[i] * base + (np.int64(indices[i]) - first)


@kernel("out bool[], int32[]")
def mark(seen: Array, places: Array) -> None:
    """Set `seen[place]` for each place. One that is out of range sets the last."""
    last = U(seen.size) - ONE
    for i in range(U(places.size)):
        seen[min(U(places[i]), last)] = True
