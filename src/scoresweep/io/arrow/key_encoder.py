"""Dense integer codes for the keys of groups.

A 64-bit id for each key, which needs no table and so is the same in any thread or process.

Two numbers, dates or times never share an id. Two texts do by a chance of 2^-64. Where that is
too much, since all pairs of many keys count, `key_words` makes it 2^-128.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import Mask, decoded, to_numpy, wrap
from scoresweep.io.arrow.key_table import Codes, KeyTable, as_keys, few_values
from scoresweep.io.arrow.text import decoding
from scoresweep.io.arrow.types import kind_of, value_type
from scoresweep.kernels import hashing, shuffling
from scoresweep.kernels.jit import U, frozen

MAX_GROUPS = 1_000_000


def key_type(name: str, types: Collection[pa.DataType]) -> pa.DataType:
    """Return the one type that holds the keys of all files."""
    stored = {value_type(kind) for kind in types} - {pa.null()}
    kinds = {kind_of(kind) for kind in stored}
    if kinds == {"integer"}:
        return pa.uint64() if stored == {pa.uint64()} else pa.int64()
    if "float" in kinds and kinds <= {"float", "integer"}:
        return pa.float64()
    if kinds == {"bool"}:
        return pa.bool_()
    if kinds == {"date"}:
        return pa.date32()
    if kinds == {"timestamp"}:
        return max(stored, key=lambda kind: (["s", "ms", "us", "ns"].index(kind.unit), str(kind)))
    if "binary" in kinds and kinds <= {"binary", "text"}:
        return pa.binary()
    if kinds <= {"text", "integer", "decimal", "date", "bool"}:
        return pa.string()
    raise InputError(
        f"Column {name!r} holds {' and '.join(sorted(map(str, stored)))}, which cannot be a key. "
        "Use a column of text, numbers, booleans or dates that has one type in all files."
    )


@contextmanager
def uniting(columns: str) -> Iterator[None]:
    """Refuse keys that cannot be cast to the type of all files."""
    try:
        yield
    except pa.ArrowInvalid as error:
        raise InputError(
            f"The keys in {columns} have types that differ between files and cannot be "
            f"united ({error}). Write them with one type."
        ) from None


class KeyEncoder:
    """Gives each distinct key, of one column or several, the next code. Null is a key."""

    def __init__(self, types: Mapping[str, pa.DataType], limit: int | None = None) -> None:
        self._names = tuple(types)
        self._limit = limit
        self._columns = [KeyTable(kind) for kind in types.values()]
        # Each table numbers the pairs (code of the columns so far, code in the next column).
        self._pairs = [KeyTable(pa.int64()) for _ in self._names[1:]]

    def __len__(self) -> int:
        return len(self._pairs[-1] if self._pairs else self._columns[0])

    def keys(self) -> pa.Table:
        """Return the keys: row i is that of code i."""
        with decoding(f"A key in {self._spelt()}"):
            first, *others = (column.values() for column in self._columns)
        codes = np.arange(len(self))
        arrays = []
        for pairs, values in zip(self._pairs[::-1], others[::-1], strict=True):
            codes, own = np.divmod(to_numpy(pairs.values())[codes], 1 << 32)
            arrays.append(values.take(wrap(own)))
        arrays.append(first.take(wrap(codes)))
        return pa.Table.from_arrays(arrays[::-1], names=list(self._names))

    def encode(self, keys: pa.Table) -> Codes:
        """Return the code of each row of a table shaped like `keys()`."""
        return self.encode_columns([column.combine_chunks() for column in keys.columns])

    def encode_columns(self, arrays: Sequence[pa.Array]) -> Codes:
        if len(arrays[0]) == 0:
            return np.empty(0, np.int32)
        if len(arrays) == 1 or (few := _combinations(arrays)) is None:
            return self._encode(arrays)
        values, cells, used = few
        table, codes = np.zeros(used[-1] + 1, np.int32), np.empty(len(cells), np.int32)
        table[used] = self._encode(values)
        hashing.recode(table, frozen(cells), 0, codes)
        return codes

    def _encode(self, arrays: Sequence[pa.Array]) -> Codes:
        with uniting(self._spelt()):
            codes, *others = (
                c.codes(a, add=True) for c, a in zip(self._columns, arrays, strict=True)
            )
        for pairs, own in zip(self._pairs, others, strict=True):
            codes = pairs.codes(wrap(codes.astype(np.int64) << 32 | own), add=True)
        if self._limit is not None and len(self) > self._limit:
            raise InputError(
                f"Grouping by {self._spelt()} gives more than {self._limit:,} groups. "
                "Group by a coarser column, or by day(...), week(...) or month(...) of a time."
            )
        return codes

    def _spelt(self) -> str:
        return " and ".join(map(repr, self._names))


def _combinations(
    arrays: Sequence[pa.Array],
) -> tuple[list[pa.Array], Codes, NDArray[np.intp]] | None:
    """Place rows in the grid of all their columns' values, if it is small; that takes no hashing.

    Return the values of the cells that have rows, each row's cell, and those cells.
    """
    few = [found for array in arrays if (found := few_values(array))]
    shape = [len(values) for values, _, _ in few]
    if len(few) < len(arrays) or math.prod(shape) > len(arrays[0]) // 8:
        return None
    cells, seen = np.zeros(len(arrays[0]), np.int32), np.zeros(math.prod(shape), bool)
    for values, indices, low in few:
        hashing.add_digit(cells, len(values), frozen(indices), low)
    hashing.mark(seen, cells)
    used = np.flatnonzero(seen)
    places = np.unravel_index(used, shape)
    return [each[0].take(wrap(own)) for each, own in zip(few, places, strict=True)], cells, used


_NULL = U(0x7FF4_D1CE_5EED_C0DE)
"""Stands for null and NaN. As a float it is a NaN, and as an integer no likely key."""
_SEEDS = U(0), U(0xD1B5_4A32_D192_ED03)


def key_ids(name: str, array: pa.Array, kind: pa.DataType) -> NDArray[np.uint64]:
    """Return the id of each value of a column, as a key of this type. Null is a key."""
    words, null = _words(name, decoded(array), kind, _SEEDS[0])
    ids = np.empty(len(array), U)
    shuffling.spread(frozen(words if null is None else np.where(null, _NULL, words)), ids)
    return ids


def word_count(kind: pa.DataType) -> int:
    """Return how many `key_words` a key of this type has."""
    return 2 if kind_of(kind) in ("text", "binary") else 1


def key_words(
    name: str, array: pa.Array, kind: pa.DataType
) -> tuple[list[NDArray[np.uint64]], Mask | None]:
    """Return the bits of numbers, or two hashes of texts; and where they are null or NaN."""
    values = decoded(array)
    found = [_words(name, values, kind, seed) for seed in _SEEDS[: word_count(kind)]]
    return [words for words, _ in found], found[0][1]


def _words(
    name: str, values: pa.Array, kind: pa.DataType, seed: np.uint64
) -> tuple[NDArray[np.uint64], Mask | None]:
    with uniting(repr(name)):
        keys, null = as_keys(values, kind, partial(shuffling.digest_texts, seed=seed))
    return keys.words, null
