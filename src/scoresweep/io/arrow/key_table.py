"""A hash table that gives dense codes to the values of one column, from any number of threads.

Arrow's `index_in` builds its table again for every batch, which is quadratic in a long log.
"""

import threading
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.io.arrow.convert import Mask, to_numpy, wrap
from scoresweep.io.arrow.key_hash import Keys, as_keys, is_hashed
from scoresweep.kernels import hashing
from scoresweep.kernels.hashing import ABSENT

Codes = NDArray[np.int32]

_NULL_ROW = -2
"""Marks a null row among the codes, so that the kernel passes over it."""
_FREE_SLOT = np.iinfo(np.uint32).max
# Both are powers of two.
_SLOTS_PER_KEY = 4
_FIRST_CAPACITY = 1 << 12
_LEAST_REPEATS = 4


class FewValues(NamedTuple):
    """A column as a short list of values. Row i has `values[indices[i] - first_index]`."""

    values: pa.Array
    indices: NDArray[Any]
    first_index: int


def few_values(array: pa.Array) -> FewValues | None:
    """Return a dictionary array, or integers or dates in a narrow range, as a few values.

    That takes no hashing. Any other array gives None, as does one with nulls.
    """
    if array.null_count or not len(array):
        return None
    if isinstance(array, pa.DictionaryArray) and len(array.dictionary) <= len(array):
        return FewValues(array.dictionary, to_numpy(array.indices), 0)
    is_date = array.type == pa.date32()
    if not is_date and not pa.types.is_signed_integer(array.type):
        return None
    numbers = to_numpy(array)
    low, high = int(numbers.min()), int(numbers.max())
    if high - low >= len(array) // 2 - 1:
        return None
    whole_range = np.arange(high - low + 1) + low
    values = wrap(whole_range.astype(np.int32), None, array.type) if is_date else wrap(whole_range)
    return FewValues(values, numbers, low)


def _recoded(few: FewValues, value_codes: Codes) -> Codes:
    """Return each row's code, given that of each value. Arrow's pool spares fresh pages."""
    codes = np.frombuffer(pa.allocate_buffer(4 * len(few.indices)), np.int32)
    hashing.recode(value_codes, few.indices, few.first_index, codes)
    return codes


def _used_values(few: FewValues) -> pa.Array:
    """Return those of the values that some row has."""
    is_used = np.zeros(len(few.values), bool)
    hashing.mark(is_used, _recoded(few, np.arange(len(few.values), dtype=np.int32)))
    return few.values.take(wrap(np.flatnonzero(is_used)))


class KeyTable:
    """Numbers the values of a type 0, 1, 2... as they are added. Null and NaN are one value.

    Adding takes a lock. Looking up does not hold it, since known keys never move or change.
    """

    def __init__(self, data_type: pa.DataType) -> None:
        self._type = data_type
        self._is_text = is_hashed(data_type)
        self._lock = threading.Lock()
        self._slots = np.full(1, _FREE_SLOT, np.uint32)
        self._known = Keys(np.empty(0, np.uint64), np.zeros(1, np.int64))
        self._count = 0
        self._expects_new_keys = False
        # Batches often repeat a dictionary, so the last one is kept with its codes.
        self._last_dictionary = (pa.nulls(0), np.empty(0, np.int32))
        # Null has a code but no slot, so the codes of later keys are one above the kernel's.
        self._null_code: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __len__(self) -> int:
        return self._count if self._null_code is None else self._count + 1

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + sum(array.nbytes for array in self._known)

    def reserve(self, count: int) -> None:
        """Make room for so many values, most of which one thread is about to add."""
        self._expects_new_keys = True
        self._rebuild(max(count, self._count, _FIRST_CAPACITY))

    def values(self) -> pa.Array:
        """Return the values in the order of their codes."""
        with self._lock:
            words, offsets, letters = self._added_keys()
            null_code = self._null_code
        if self._is_text:
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
            values = pa.Array.from_buffers(pa.large_binary(), len(words), buffers)
            values = values.cast(pa.string() if pa.types.is_decimal(self._type) else self._type)
        elif self._type == pa.bool_():
            values = wrap(words != 0)
        else:
            values = wrap(words.astype(f"u{self._type.byte_width}"), kind=self._type)
        if null_code is None:
            return values
        return pa.concat_arrays([values[:null_code], pa.nulls(1, values.type), values[null_code:]])

    def codes(self, array: pa.Array, add: bool = False) -> Codes:
        """Return each row's code. A new value gets the next one with `add`, and else ABSENT."""
        if (few := few_values(array)) is not None:
            value_codes = self._codes_of_list(few.values)
            codes = _recoded(few, value_codes)
            if not add or ABSENT not in value_codes or codes.min() != ABSENT:
                return codes
            # Adding holds the lock, so where values repeat, each is added once, and not by row.
            if len(few.values) * _LEAST_REPEATS <= len(array):
                self.codes(_used_values(few), add=True)
                return _recoded(few, self._codes_of_list(few.values))
        keys, null = as_keys(array, self._type)
        keys = keys._replace(offsets=keys.offsets.astype(np.int64, copy=False))
        return self._codes_of_keys(keys, null, add)

    def _codes_of_list(self, values: pa.Array) -> Codes:
        last_values, value_codes = self._last_dictionary
        if not values.equals(last_values):
            value_codes = self.codes(values)
            # A code never changes, but an absent value may get one later.
            if ABSENT not in value_codes:
                self._last_dictionary = (values, value_codes)
        return value_codes

    def _codes_of_keys(self, keys: Keys, null: Mask | None, add: bool) -> Codes:
        codes = np.full(len(keys.words), ABSENT, np.int32)
        if null is not None:
            codes[null] = _NULL_ROW
        if not (add and self._expects_new_keys):
            with self._lock:
                slots, known, count = self._slots, self._known, self._count
            _look_up(keys, codes, slots, known, count, add=False)
        if add and codes.min(initial=0) < 0:
            with self._lock:
                if null is not None and self._null_code is None:
                    self._null_code = self._count
                self._add_while_room(keys, codes)
                while ABSENT in codes:
                    self._grow()
                    self._add_while_room(keys, codes)
        if self._null_code is not None:
            codes += codes >= self._null_code
        if null is not None:
            codes[null] = ABSENT if self._null_code is None else self._null_code
        return codes

    def _added_keys(self) -> Keys:
        """Return the known keys without the spare room after them."""
        words, offsets, letters = self._known
        if not self._is_text:
            return Keys(words[: self._count])
        return Keys(words[: self._count], offsets[: self._count + 1], letters)

    def _add_while_room(self, keys: Keys, codes: Codes) -> None:
        self._count = _look_up(keys, codes, self._slots, self._known, self._count, add=True)

    def _grow(self) -> None:
        """Move to larger arrays. Other threads may go on reading the present ones."""
        words, offsets, letters = self._known
        if self._count == len(words):
            self._rebuild(max(2 * len(words), _FIRST_CAPACITY))
        else:
            more_letters = np.zeros(2 * len(letters) + _FIRST_CAPACITY, np.uint8)
            more_letters[: len(letters)] = letters
            self._known = Keys(words, offsets, more_letters)

    def _rebuild(self, capacity: int) -> None:
        """Add the known keys again, to new arrays with room for `capacity` keys."""
        keys = self._added_keys()
        slot_bits = (capacity * _SLOTS_PER_KEY).bit_length() - 1
        self._slots = np.full(1 << slot_bits, _FREE_SLOT, np.uint32)
        self._known = Keys(
            words=np.zeros(capacity, np.uint64),
            offsets=np.zeros(capacity + 1 if self._is_text else 1, np.int64),
            letters=np.zeros_like(self._known.letters),
        )
        self._count = 0
        self._add_while_room(keys, np.full(len(keys.words), ABSENT, np.int32))


def _look_up(
    keys: Keys, codes: Codes, slots: NDArray[np.uint32], known: Keys, count: int, add: bool
) -> int:
    """Fill in the codes that are ABSENT, and return the new count of known keys."""
    return hashing.look_up(
        keys.words,
        keys.offsets,
        keys.letters,
        codes,
        slots,
        known.words,
        known.offsets,
        known.letters,
        count,
        add,
    )
