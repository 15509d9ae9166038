"""Dense integer codes for the keys of groups and clusters."""

import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.errors import InputError
from scoresweep.sources.buffers import either, nans, nulls, texts, to_numpy, wrap
from scoresweep.sources.distinct import decoded, factorise, places_used, spread
from scoresweep.sources.keytable import KeyTable
from scoresweep.sources.kinds import kind_of, value_type

MAX_GROUPS = 1_000_000

Codes = NDArray[np.int32]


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


class Codebook:
    """Gives each distinct key, of one column or several, the next code. Null is a key."""

    def __init__(self, types: Mapping[str, pa.DataType], limit: int | None = None) -> None:
        self._names = tuple(types)
        self._limit = limit
        self._columns = [
            _Words(kind) if kind_of(kind) in ("text", "binary") else _Numbers(kind)
            for kind in types.values()
        ]
        # Each table numbers the pairs (code of the columns so far, code in the next column).
        self._pairs = [_Numbers(pa.int64()) for _ in self._names[1:]]

    def __len__(self) -> int:
        return len(self._pairs[-1] if self._pairs else self._columns[0])

    def keys(self) -> pa.Table:
        """Return the keys: row i is that of code i."""
        if not self._pairs:
            return pa.Table.from_arrays([self._columns[0].values()], names=list(self._names))
        codes = np.arange(len(self))
        arrays = []
        for pairs, column in zip(self._pairs[::-1], self._columns[:0:-1], strict=True):
            codes, own = np.divmod(to_numpy(pairs.values())[codes], 1 << 32)
            arrays.append(column.values().take(wrap(own)))
        arrays.append(self._columns[0].values().take(wrap(codes)))
        return pa.Table.from_arrays(arrays[::-1], names=list(self._names))

    def encode(self, keys: pa.Table) -> Codes:
        """Return the code of each row of a table shaped like `keys()`."""
        return self.encode_columns([column.combine_chunks() for column in keys.columns])

    def encode_columns(self, arrays: Sequence[pa.Array]) -> Codes:
        if len(arrays[0]) == 0:
            return np.empty(0, np.int32)
        try:
            codes, *others = (c.encode(a) for c, a in zip(self._columns, arrays, strict=True))
        except pa.ArrowInvalid as error:
            raise InputError(
                f"The keys in {self._spelt()} have types that differ between files and cannot be "
                f"united ({error}). Write them with one type."
            ) from None
        for pairs, own in zip(self._pairs, others, strict=True):
            codes = pairs.encode(wrap(codes.astype(np.int64) << 32 | own))
        if self._limit is not None and len(self) > self._limit:
            raise InputError(
                f"Grouping by {self._spelt()} gives more than {self._limit:,} groups. "
                "Group by a coarser column, or by day(...), week(...) or month(...) of a time."
            )
        return codes

    def _spelt(self) -> str:
        return " and ".join(map(repr, self._names))


class _Locked:
    """Has a lock, which a pickled copy gets afresh."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())


class _Words(_Locked):
    """Codes for one column of text or bytes."""

    def __init__(self, kind: pa.DataType) -> None:
        super().__init__()
        self._type = kind
        self._codes: dict[str | bytes | None, int] = {}

    def __len__(self) -> int:
        return len(self._codes)

    def values(self) -> pa.Array:
        with self._lock:
            return texts(list(self._codes), self._type)

    def encode(self, array: pa.Array) -> Codes:
        if (settled := self._if_all_known(array)) is not None:
            return settled
        values, indices, used = factorise(array)
        words = (values if values.type == self._type else values.cast(self._type)).to_pylist()
        known = self._codes
        with self._lock:
            codes = [known.setdefault(word, len(known)) for word in words]
        return spread(np.array(codes, np.int32), indices, used)

    def _if_all_known(self, array: pa.Array) -> Codes | None:
        """Once a small dictionary's words all have codes, it matters not which the rows use."""
        if not isinstance(array, pa.DictionaryArray) or array.null_count:
            return None
        if len(array.dictionary) > len(array) // 16:
            return None
        codes = list(map(self._codes.get, array.dictionary.to_pylist()))
        if None in codes:
            return None
        return np.array(codes, np.int32).take(to_numpy(array.indices).astype(np.intp), mode="clip")


class _Numbers(_Locked):
    """Codes for one column whose values fit in 64 bits."""

    def __init__(self, kind: pa.DataType) -> None:
        super().__init__()
        self._type = kind
        self._table = KeyTable()
        self._null: int | None = None  # null's code; the table's later codes move up by one
        # The codes of a span of small integers, or -1. Threads replace it whole and never edit it.
        self._recent: tuple[int, Codes] = (0, np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self._table) + (self._null is not None)

    def values(self) -> pa.Array:
        with self._lock:
            bits, null = self._table.keys.copy(), None
            if self._null is not None:
                bits = np.insert(bits, self._null, 0)
                null = np.arange(len(bits)) == self._null
        if self._type == pa.bool_():
            return wrap(bits != 0, null)
        return wrap(bits.astype(f"i{self._type.byte_width}"), null, self._type)

    def encode(self, array: pa.Array) -> Codes:
        if kind_of(array.type) == "null":
            array = pa.nulls(len(array), self._type)
        bits, null = self._bits(decoded(array))
        if null is None:
            return self._encode_bits(bits)
        with self._lock:
            if self._null is None:
                self._null = len(self._table)
        codes = np.full(len(bits), self._null, np.int32)
        if not null.all():
            codes[~null] = self._encode_bits(bits[~null])
        return codes

    def _bits(self, array: pa.Array) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        narrow_integers = kind_of(array.type) == "integer" and array.type != pa.uint64()
        if array.type != self._type and not (narrow_integers and self._type == pa.int64()):
            array = array.cast(self._type)
        values, null = to_numpy(array), nulls(array)
        if values.dtype.kind == "f":
            return (values + 0.0).view(np.int64), either(null, nans(values))  # -0.0 + 0.0 is 0.0
        return values.view(np.int64) if values.itemsize == 8 else values, null

    def _encode_bits(self, bits: NDArray[Any]) -> Codes:
        low, high = int(bits.min()), int(bits.max())
        first, table = self._recent
        if first <= low and high < first + len(table):
            codes = table.take(np.subtract(bits, first, dtype=np.intp), mode="clip")
            if codes.min() >= 0:
                return codes
        if high - low > len(bits):
            return self._look_up(bits.astype(np.int64, copy=False))
        indices = np.subtract(bits, low, dtype=np.intp)
        used = places_used(indices, high - low + 1)
        same_span = (first, len(table)) == (low, high - low + 1)
        table = table.copy() if same_span else np.full(high - low + 1, -1, np.int32)
        used = used[table[used] < 0]
        table[used] = self._look_up(used + low)
        self._recent = (low, table)
        return table.take(indices, mode="clip")

    def _look_up(self, bits: NDArray[np.int64]) -> Codes:
        with self._lock:
            codes = self._table.encode(bits)
            return codes if self._null is None else codes + (codes >= self._null)
