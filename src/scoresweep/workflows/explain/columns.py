"""The columns that are searched, as compact arrays: a code for each value, or else the numbers."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.engine.alloc import Array
from scoresweep.io.arrow.convert import compute, decoded, nulls, to_numpy, wrap
from scoresweep.io.arrow.key_hash import casting_keys, key_type
from scoresweep.io.arrow.key_table import KeyTable
from scoresweep.io.arrow.text import EXACT_INTEGERS, decoding, without_null_words
from scoresweep.io.arrow.types import kind_of, value_type
from scoresweep.kernels import tabulating
from scoresweep.scan.columns.numeric import unscaled
from scoresweep.workflows.explain.settings import MOST_VALUES

NO_CODE = 0
"""The code of a row that is held as a number. The values' codes start at 1."""
_TRIED_FOR_FRACTIONS = 1000
_DIRECT_TYPES = (pa.int64(), pa.bool_(), pa.date32())
_WIDEST_LOOKUP = 1 << 20
_RECENT_DICTIONARIES = 4
"""The batches of a row group share a dictionary, and each thread reads another row group."""


class Coded(NamedTuple):
    """Some rows of one column. At least one of the two arrays is there."""

    codes: Array | None
    numbers: Array | None = None
    """NaN where the row has no number, and then has a code."""


class _Lookup(NamedTuple):
    """The codes of some neighbouring whole numbers, and then NO_CODE for all others."""

    first: int
    codes: Array

    @classmethod
    def of(cls, first: int, codes: Array) -> "_Lookup":
        codes = np.append(codes, NO_CODE)
        return cls(first, codes.astype(np.min_scalar_type(codes.max())))


class ColumnCoder:
    """Codes one column, from any number of threads.

    Once the column shows a fraction, or has too many values, its numbers are kept as they are.
    """

    def __init__(self, name: str, types: Sequence[pa.DataType], is_untyped: bool) -> None:
        """`is_untyped` says that its text, as in a CSV file, may be numbers."""
        self.name = name
        stored = [pa.float64() if _has_decimal_places(kind) else kind for kind in types]
        for kind in stored:
            if kind_of(kind) in ("timestamp", "binary", "other"):
                raise InputError(
                    f"explain cannot search the column {name!r}, which holds {kind}. Give over "
                    "(--over) columns of text, numbers, booleans or dates; times go in `time`."
                )
        self.type = key_type(name, stored)
        self.is_text = kind_of(self.type) == "text"
        numeric = {kind_of(kind) for kind in stored} <= {"integer", "float", "decimal", "null"}
        self.may_be_numbers = numeric or (is_untyped and self.is_text)
        self.only_ranges = False
        self.table = KeyTable(self.type)
        self._recent: deque[tuple[pa.Array, _Lookup]] = deque(maxlen=_RECENT_DICTIONARIES)
        self._direct: tuple[int, _Lookup | None] = (0, None)
        """The last `_direct_lookup`, after the number of values that it was made for."""

    def encode(self, array: pa.Array) -> Coded:
        """Return a batch of the column."""
        if kind_of(array.type) == "float" or _has_decimal_places(array.type):
            floats = _floats(decoded(array))
            array = wrap(floats)
            if not self.only_ranges and has_fraction(floats):
                self.only_ranges = True
        if not self.only_ranges:
            codes = self._codes(array)
            if len(self.table) > MOST_VALUES:
                self.checked_numbers(self.values())
                self.only_ranges = True
            return Coded(codes)
        numbers = self.checked_numbers(array)
        if not np.isnan(numbers.min()):
            return Coded(None, numbers)
        gaps = np.flatnonzero(np.isnan(numbers))
        gap_codes = self._codes(array.take(wrap(gaps)))
        codes = np.full(len(numbers), NO_CODE, gap_codes.dtype)
        codes[gaps] = gap_codes
        return Coded(codes, numbers)

    def values(self) -> pa.Array:
        """Return the values that have a code, in the order of their codes."""
        with decoding(f"Column {self.name!r}"):
            return self.table.values()

    def numbers_of(self, values: pa.Array) -> Array | None:
        """Return values as floats, with NaN for a missing one; None if any is no such number."""
        if not self.may_be_numbers:
            return None
        values = decoded(values)
        if kind_of(values.type) == "float":
            return to_numpy(values)
        if kind_of(values.type) == "integer":
            numbers = to_numpy(values).astype(np.float64)
            if (null := nulls(values)) is not None:
                numbers[null] = np.nan
        elif (parsed := _parsed(values)) is not None:
            numbers = parsed
        else:
            return None
        # Longer whole numbers are ids, which a float would round.
        largest = max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0))
        return None if EXACT_INTEGERS <= largest < np.inf and not has_fraction(numbers) else numbers

    def checked_numbers(self, values: pa.Array) -> Array:
        """Return the numbers of a column that has too many values, or refuse it."""
        numbers = self.numbers_of(values)
        if numbers is None:
            raise self.too_many_values()
        return numbers

    def too_many_values(self) -> InputError:
        return InputError(
            f"Column {self.name!r} has more than {MOST_VALUES:,} values, which is too many to "
            "search. Leave it out of over (--over), or give a coarser column."
        )

    def _codes(self, array: pa.Array) -> Array:
        """Return the rows' codes, in the narrowest type that holds them."""
        codes = self._known_codes(array)
        if codes is None:
            return self._added_codes(array)
        if codes.min() != NO_CODE:
            return codes
        new_rows = np.flatnonzero(codes == NO_CODE)
        new_codes = self._added_codes(array.take(wrap(new_rows)))
        codes = codes.astype(new_codes.dtype, copy=False)
        codes[new_rows] = new_codes
        return codes

    def _added_codes(self, array: pa.Array) -> Array:
        with casting_keys(repr(self.name)):
            codes = self.table.codes(array, add=True)
        narrow: Array = codes.astype(np.min_scalar_type(len(self.table)))
        narrow += 1
        return narrow

    def _known_codes(self, array: pa.Array) -> Array | None:
        """Look up the rows with no hashing, where that can be done. Some may get NO_CODE."""
        if not len(self.table) or array.null_count == len(array):
            return None
        if isinstance(array, pa.DictionaryArray) and len(array.dictionary) <= len(array):
            lookup = self._dictionary_lookup(array.dictionary)
            array = array.indices
        elif self.type in _DIRECT_TYPES and kind_of(array.type) in ("integer", "bool", "date"):
            is_plain = pa.types.is_primitive(array.type) and array.type != pa.date64()
            if not is_plain or (direct := self._direct_lookup()) is None:
                return None
            lookup = direct
        else:
            return None
        indices = to_numpy(array)
        codes = np.empty(len(array), lookup.codes.dtype)
        indices = indices.view(np.uint8) if indices.dtype == bool else indices
        tabulating.narrow_codes(lookup.codes, indices, lookup.first, codes)
        if (null := nulls(array)) is not None:
            codes[null] = NO_CODE
        return codes

    def _dictionary_lookup(self, dictionary: pa.Array) -> _Lookup:
        for recent, lookup in list(self._recent):  # Other threads may add to it.
            if recent.equals(dictionary):
                return lookup
        with casting_keys(repr(self.name)):
            codes = self.table.codes(dictionary) + 1
        lookup = _Lookup.of(0, codes)
        if codes.all():  # A code never changes, but a value that has none may get one later.
            self._recent.appendleft((dictionary, lookup))
        return lookup

    def _direct_lookup(self) -> _Lookup | None:
        """Return the codes of the whole numbers so far, if those lie close together."""
        count, lookup = self._direct
        if count != len(self.table):
            values = self.table.values()
            null = nulls(values)
            places = np.arange(len(values)) if null is None else np.flatnonzero(~null)
            numbers = to_numpy(values)[places].astype(np.int64)
            lookup = None
            if len(numbers) and int(numbers.max()) - int(numbers.min()) < _WIDEST_LOOKUP:
                first = int(numbers.min())
                codes = np.full(int(numbers.max()) - first + 1, NO_CODE)
                codes[numbers - first] = places + 1
                lookup = _Lookup.of(first, codes)
            self._direct = (len(values), lookup)
        return lookup


def has_fraction(numbers: Array) -> bool:
    """Tell whether any number is not whole. NaN does not count."""
    first = numbers[:_TRIED_FOR_FRACTIONS]
    return bool((np.floor(first) < first).any() or (np.floor(numbers) < numbers).any())


def _has_decimal_places(kind: pa.DataType) -> bool:
    return kind_of(kind) == "decimal" and value_type(kind).scale > 0


def _floats(array: pa.Array) -> Array:
    """Return floats as they are stored, and decimals as the nearest floats."""
    if kind_of(array.type) == "float":
        return to_numpy(array)
    integers = unscaled(array)
    if integers is None or np.abs(integers).max() >= EXACT_INTEGERS:
        return to_numpy(array.cast(pa.string()).cast(pa.float64()))
    floats = integers / float(10**array.type.scale)
    if (null := nulls(array)) is not None:
        floats[null] = np.nan
    return floats


def _parsed(values: pa.Array) -> Array | None:
    """Read text as a condition such as `amount>=5` does."""
    with suppress(pa.ArrowInvalid):
        cells = without_null_words(compute().utf8_trim_whitespace(values.cast(pa.string())))
        return to_numpy(cells.cast(pa.float64()))
    return None
