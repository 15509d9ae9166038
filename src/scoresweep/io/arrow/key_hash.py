"""Keys as 64-bit words: the one type that a column's keys share, their hashes and their ids.

A number, date or time is its own word, so two different ones never share it. A text is hashed:

- For a hash table, which also compares the texts in full, by the quick `hashing.hash_texts`.
- For an id, which must stand in for the text, by `shuffling.digest_texts`. Two texts share a digest
  by a chance of 2^-64. Using it for tables too would add 30% to 75% to a look-up's CPU time.

An id needs no table, so it is the same in any thread or process. Bootstrap draws are made from ids:
any change to them changes the intervals of every clustered or paired result.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import Mask, decoded, nans, nulls, to_numpy
from scoresweep.io.arrow.types import kind_of, value_type
from scoresweep.kernels import hashing, shuffling
from scoresweep.kernels.jit import U

Words = NDArray[np.uint64]

_TIME_UNITS = ["s", "ms", "us", "ns"]
_MOST_DIGITS = 76
_DIGEST_SEEDS = U(0), U(0xD1B5_4A32_D192_ED03)
_NULL_WORD = U(0x7FF4_D1CE_5EED_C0DE)
"""Stands for null and NaN in an id. As a float it is a NaN, and as an integer no likely key."""


class Keys(NamedTuple):
    """Keys as the kernels take them. Only texts have `offsets` and `letters`, in Arrow's layout."""

    words: Words
    offsets: NDArray[Any] = np.empty(0, np.int64)
    letters: NDArray[np.uint8] = np.empty(0, np.uint8)


def key_type(name: str, types: Collection[pa.DataType]) -> pa.DataType:
    """Return the one type that holds a column's keys, given its type in each file."""
    stored = {value_type(data_type) for data_type in types} - {pa.null()}
    kinds = {kind_of(data_type) for data_type in stored}
    if kinds == {"integer"}:
        return pa.uint64() if stored == {pa.uint64()} else pa.int64()
    if "float" in kinds and kinds <= {"float", "integer"}:
        return pa.float64()
    if kinds == {"bool"}:
        return pa.bool_()
    if kinds == {"date"}:
        return pa.date32()
    if kinds == {"timestamp"}:
        return max(stored, key=lambda stamp: (_TIME_UNITS.index(stamp.unit), str(stamp)))
    if "binary" in kinds and kinds <= {"binary", "text"}:
        return pa.binary()
    scales = {data_type.scale if pa.types.is_decimal(data_type) else 0 for data_type in stored}
    if len(scales) > 1 and kinds <= {"decimal", "integer"}:
        return pa.decimal256(_MOST_DIGITS, max(scales))  # so that 1 and 1.00 are spelt alike
    if len(scales) <= 1 and kinds <= {"text", "integer", "decimal", "date", "bool"}:
        return pa.string()
    raise InputError(
        f"Column {name!r} holds {' and '.join(sorted(map(str, stored)))}, which cannot be a key. "
        "Use a column of text, numbers, booleans or dates that has one type in all files."
    )


@contextmanager
def casting_keys(columns: str) -> Iterator[None]:
    """Refuse keys that cannot be cast to their `key_type`."""
    try:
        yield
    except pa.ArrowInvalid:  # Arrow's message would show a key.
        raise InputError(
            f"The keys in {columns} have types that differ between files and cannot be combined. "
            "Write them with one type."
        ) from None


def is_hashed(data_type: pa.DataType) -> bool:
    """Whether keys of this type are held as text, since they do not fit in a word."""
    return kind_of(data_type) in ("text", "binary", "decimal")


def as_keys(
    array: pa.Array, data_type: pa.DataType, digest_seed: np.uint64 | None = None
) -> tuple[Keys, Mask | None]:
    """Return an array's values as keys of this type, and where they are null or NaN.

    A text's word is its hash for a table, or with a seed, its digest.
    """
    array = decoded(array)
    if array.null_count == len(array):
        array = pa.nulls(len(array), data_type)
    if pa.types.is_decimal(data_type):
        array = array.cast(data_type)
    if is_hashed(data_type):
        return _text_keys(array, digest_seed), nulls(array)
    values = to_numpy(array if array.type == data_type else array.cast(data_type))
    if values.dtype.kind == "f":
        # Adding zero turns -0.0 into 0.0, whose bits differ.
        return Keys((values + 0.0).view(np.uint64)), nans(values)
    words = values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)
    return Keys(words), nulls(array)


def _text_layout(array: pa.Array) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Return the offsets and the letters of an array's values as text."""
    if kind_of(array.type) not in ("text", "binary"):
        array = array.cast(pa.large_string())
    if array.type in (pa.string(), pa.binary()):
        offset_bytes = 4
    else:
        offset_bytes = 8
        array = array.cast(pa.large_binary())
    _, offset_buffer, letter_buffer = array.buffers()
    offsets = np.frombuffer(
        offset_buffer, f"i{offset_bytes}", len(array) + 1, array.offset * offset_bytes
    )
    return offsets, np.frombuffer(letter_buffer, np.uint8)


def loose_hashes(array: pa.Array) -> Words:
    """Return words that are equal for texts that differ only in case, spaces or leading zeros."""
    offsets, letters = _text_layout(array)
    words = np.empty(len(array), np.uint64)
    hashing.hash_loosely(offsets, letters, words)
    return words


def _text_keys(array: pa.Array, digest_seed: np.uint64 | None) -> Keys:
    offsets, letters = _text_layout(array)
    words = np.empty(len(array), np.uint64)
    if digest_seed is None:
        hashing.hash_texts(offsets, letters, words)
    else:
        shuffling.digest_texts(offsets, letters, words, digest_seed)
    return Keys(words, offsets, letters)


def table_hashes(array: pa.Array, data_type: pa.DataType) -> Words:
    """Return the word by which a hash table places each value, as a key of this type."""
    keys, _ = as_keys(array, data_type)
    return keys.words


def word_count(data_type: pa.DataType) -> int:
    """Return how many `key_words` a key of this type has."""
    return len(_DIGEST_SEEDS) if is_hashed(data_type) else 1


def key_words(
    name: str, array: pa.Array, data_type: pa.DataType
) -> tuple[list[Words], Mask | None]:
    """Return words that are equal only for equal keys, and where the keys are null or NaN.

    A text gets two digests, so that even among billions of keys no two are likely to agree.
    """
    array = decoded(array)
    words = []
    with casting_keys(repr(name)):
        for seed in _DIGEST_SEEDS[: word_count(data_type)]:
            keys, null = as_keys(array, data_type, seed)
            words.append(keys.words)
    return words, null


def key_ids(name: str, array: pa.Array, data_type: pa.DataType) -> Words:
    """Return the id of each value of a column, as a key of this type. Null is a key."""
    with casting_keys(repr(name)):
        keys, null = as_keys(array, data_type, _DIGEST_SEEDS[0])
    words = keys.words if null is None else np.where(null, _NULL_WORD, keys.words)
    return ids_of_words([words], np.empty(len(words), U))


def ids_of_words(words: Sequence[Words], out: Words) -> Words:
    """Fill `out` with evenly spread ids for keys of one or more words, and return it.

    The id and a key's later words determine its first, so the id can take that word's place.
    """
    shuffling.spread(words[0], out)
    for later in words[1:]:
        shuffling.spread(out ^ later, out)
    return out
