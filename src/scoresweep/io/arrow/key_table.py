"""Dense codes for the values of one column, from any number of threads.

Arrow's `index_in` builds its table again for every batch, which is quadratic in a long log.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.io.arrow.convert import Mask, decoded, nans, nulls, to_numpy, wrap
from scoresweep.io.arrow.types import kind_of
from scoresweep.kernels import hashing
from scoresweep.kernels.hashing import ABSENT
from scoresweep.kernels.jit import frozen

Codes = NDArray[np.int32]

_NULL = -2
_FREE = np.iinfo(np.uint32).max
_SLOTS_PER_KEY, _FIRST_ROOM = 4, 1 << 12  # powers of two


class _Keys(NamedTuple):
    """Keys as the kernels take them."""

    words: NDArray[np.uint64]
    offsets: NDArray[Any] = np.empty(0, np.int64)
    letters: NDArray[np.uint8] = np.empty(0, np.uint8)


class KeyTable:
    """Numbers the values of a type 0, 1, 2... as they are added. Null and NaN are one value."""

    def __init__(self, kind: pa.DataType) -> None:
        self._type = kind
        self._text = kind_of(kind) in ("text", "binary")
        self._lock = threading.Lock()
        self._slots = np.full(1, _FREE, np.uint32)
        self._known = _Keys(np.empty(0, np.uint64), np.zeros(1, np.int64))
        self._count, self._filling = 0, False
        self._recent = (pa.nulls(0), np.empty(0, np.int32))
        self._null: int | None = None  # null has a code but no slot: later codes move up by one

    def reserve(self, count: int) -> None:
        """Make room for so many values, most of which one thread is about to add."""
        self._filling = True
        self._move(max(count, self._count, _FIRST_ROOM))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __len__(self) -> int:
        return self._count + (self._null is not None)

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + sum(array.nbytes for array in self._known)

    def values(self) -> pa.Array:
        """Return the values in the order of their codes."""
        with self._lock:
            count, null, (words, offsets, letters) = self._count, self._null, self._held()
        if self._text:
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
            values = pa.Array.from_buffers(pa.large_binary(), count, buffers).cast(self._type)
        elif self._type == pa.bool_():
            values = wrap(words != 0)
        else:
            values = wrap(words.astype(f"u{self._type.byte_width}"), kind=self._type)
        if null is None:
            return values
        return pa.concat_arrays([values[:null], pa.nulls(1, self._type), values[null:]])

    def codes(self, array: pa.Array, add: bool = False) -> Codes:
        """Return each row's code. A new value gets the next one with `add`, and else ABSENT."""
        if (few := few_values(array)) is not None:
            values, indices, low = few
            last, table = self._recent
            if not values.equals(last):
                table = self.codes(values)
                if ABSENT not in table:  # a code is for good, and an absence is not
                    self._recent = (values, table)
            codes = np.empty(len(indices), np.int32)
            hashing.recode(table, frozen(indices), low, codes)
            if not add or codes.min() != ABSENT:  # a value that no row has must not be added
                return codes
        keys, null = as_keys(decoded(array), self._type)
        keys = keys._replace(offsets=keys.offsets.astype(np.int64, copy=False))
        codes = np.full(len(array), ABSENT, np.int32)
        if null is not None:
            codes[null] = _NULL
        with self._lock:
            state = (self._slots, self._known, self._count)
        if not (add and self._filling):
            _look_up(keys, codes, *state, add=False)
        if add and codes.min(initial=0) < 0:
            with self._lock:
                if null is not None and self._null is None:
                    self._null = self._count
                self._add(keys, codes)
                while ABSENT in codes:
                    self._grow()
                    self._add(keys, codes)
        if self._null is not None:
            codes += codes >= self._null
        if null is not None:
            codes[null] = ABSENT if self._null is None else self._null
        return codes

    def _held(self) -> _Keys:
        words, offsets, letters = self._known
        if not self._text:
            return _Keys(words[: self._count])
        return _Keys(words[: self._count], offsets[: self._count + 1], letters)

    def _add(self, keys: _Keys, codes: Codes) -> None:
        self._count = _look_up(keys, codes, self._slots, self._known, self._count, add=True)

    def _grow(self) -> None:
        """Move to larger arrays. Other threads may go on reading the present ones."""
        words, offsets, letters = self._known
        if self._count < len(words):
            more = np.zeros(2 * len(letters) + _FIRST_ROOM, np.uint8)
            more[: len(letters)] = letters
            self._known = _Keys(words, offsets, more)
        else:
            self._move(max(2 * len(words), _FIRST_ROOM))

    def _move(self, room: int) -> None:
        held, letters = self._held(), self._known.letters
        self._slots = np.full(1 << (room * _SLOTS_PER_KEY).bit_length() - 1, _FREE, np.uint32)
        offsets = np.zeros(room + 1 if self._text else 1, np.int64)
        self._known = _Keys(np.zeros(room, np.uint64), offsets, np.zeros_like(letters))
        self._count = 0
        self._add(held, np.full(len(held.words), ABSENT, np.int32))


def hashes(array: pa.Array, kind: pa.DataType) -> NDArray[np.uint64]:
    """Return a word for each value as a key of this type: a number's bits, or a hash of text."""
    return as_keys(decoded(array), kind)[0].words


def as_keys(
    array: pa.Array, kind: pa.DataType, hash_texts: Callable[..., None] = hashing.hash_texts
) -> tuple[_Keys, Mask | None]:
    """Return decoded values as keys of this type, and where they are null or NaN."""
    if array.null_count == len(array):
        array = pa.nulls(len(array), kind)
    if kind_of(kind) in ("text", "binary"):
        if kind_of(array.type) not in ("text", "binary"):
            array = array.cast(pa.large_string())
        width = 4 if array.type in (pa.string(), pa.binary()) else 8
        array = array if width == 4 else array.cast(pa.large_binary())
        _, ends, data = array.buffers()
        offsets = np.frombuffer(ends, f"i{width}", len(array) + 1, array.offset * width)
        letters, words = np.frombuffer(data, np.uint8), np.empty(len(array), np.uint64)
        hash_texts(frozen(offsets), frozen(letters), words)
        return _Keys(words, offsets, letters), nulls(array)
    values = to_numpy(array if array.type == kind else array.cast(kind))
    if values.dtype.kind == "f":
        return _Keys((values + 0.0).view(np.uint64)), nans(values)  # -0.0 + 0.0 is 0.0
    words = values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)
    return _Keys(words), nulls(array)


def _look_up(
    keys: _Keys, codes: Codes, slots: NDArray[np.uint32], known: _Keys, count: int, add: bool
) -> int:
    words, offsets, letters = frozen(keys.words), frozen(keys.offsets), frozen(keys.letters)
    return hashing.look_up(words, offsets, letters, codes, slots, *known, count, add)


def few_values(array: pa.Array) -> tuple[pa.Array, NDArray[Any], int] | None:
    """Return a few values, each row's index, and the first value's, if that takes no hashing."""
    if array.null_count or not len(array):
        return None
    if isinstance(array, pa.DictionaryArray) and len(array.dictionary) <= len(array):
        return array.dictionary, to_numpy(array.indices), 0
    if (days := array.type == pa.date32()) or pa.types.is_signed_integer(array.type):
        values = to_numpy(array)
        low, high = int(values.min()), int(values.max())
        if high - low < len(array) // 2 - 1:
            few = np.arange(high - low + 1) + low
            return wrap(few.astype(np.int32), None, array.type) if days else wrap(few), values, low
    return None
