"""The columns that are searched, as compact arrays: a code for each value, or else the numbers."""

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
from scoresweep.scan.columns.numeric import unscaled
from scoresweep.workflows.explain.settings import MOST_VALUES

NO_CODE = 0
"""The code of a row that is held as a number. The values' codes start at 1."""
_TRIED_FOR_FRACTIONS = 1000


class Coded(NamedTuple):
    """Some rows of one column. At least one of the two arrays is there."""

    codes: Array | None
    numbers: Array | None = None
    """NaN where the row has no number, and then has a code."""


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
        with casting_keys(repr(self.name)):
            codes = self.table.codes(array, add=True)
        narrow: Array = codes.astype(np.min_scalar_type(len(self.table)))
        narrow += 1
        return narrow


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
