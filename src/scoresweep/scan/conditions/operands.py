"""The values in a condition, and how stored values compare with one of them.

Which stored values equal any of a list of operands, found in one pass.

Equal means what it does to `operands.compare`.
"""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.io.arrow.convert import (
    Mask,
    compute,
    either,
    nans,
    nulls,
    texts,
    to_numpy,
    truths,
    wrap,
)
from scoresweep.io.arrow.text import NUMBER, without_null_words
from scoresweep.io.arrow.types import kind_of
from scoresweep.scan.columns import temporal
from scoresweep.scan.columns.numeric import unscaled

_TRUTHS = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}

# How a stored operand stands to an operand. UNLIKE: they differ, but have no order.
BELOW, EQUAL, ABOVE, UNLIKE, NULL = range(5)

Ordering = NDArray[np.uint8]


class Operand(NamedTuple):
    """One operand of a condition, in each of the ways that it can be read."""

    text: str
    number: Decimal | None
    truth: int | None
    day: int | None = None
    nanos: int | None = None
    """None for a date, which compares with a time's UTC day."""

    @property
    def is_figure(self) -> bool:
        return self.number is not None or self.day is not None

    @property
    def is_word(self) -> bool:
        return not self.is_figure and self.truth is None


def read_operands(cells: Sequence[str]) -> list[Operand]:
    operands = [
        Operand(
            text,
            Decimal(text) if re.match(NUMBER, text, re.ASCII) else None,
            _TRUTHS.get(text.casefold()),
        )
        for text in cells
    ]
    if dated := [i for i, text in enumerate(cells) if text[:4].isdigit() and len(text) >= 8]:
        times, _ = temporal.from_text(texts([cells[i] for i in dated]))
        ticks = times.ticks(slice(None))
        for row, i in enumerate(dated):
            if times.null is None or not times.null[row]:
                nanos = int(ticks[row]) if len(cells[i]) > 10 else None
                operands[i] = operands[i]._replace(day=int(times.days[row]), nanos=nanos)
    return operands


def stored_span(operand: Operand, kind: pa.DataType) -> tuple[int, int] | None:
    """Return stored integers at or around an operand, in a column of integers or times."""
    if kind_of(kind) == "integer" and operand.number is not None and operand.number.is_finite():
        return math.floor(operand.number), math.ceil(operand.number)
    if operand.day is None or not (kind == pa.date32() or kind_of(kind) == "timestamp"):
        return None
    ticks = 1 if kind == pa.date32() else temporal.DAY_NANOS // temporal.TICK_NANOS[kind.unit]
    return operand.day * ticks, (operand.day + 1) * ticks - 1


def spells_truth(array: pa.Array, wanted: set[int | None]) -> Mask:
    """Return where text is a spelling of one of these truth values."""
    spellings = [text for text, truth in _TRUTHS.items() if truth in wanted]
    if not spellings:
        return np.zeros(len(array), bool)
    return truths(compute().is_in(compute().utf8_lower(array), value_set=texts(spellings)))


def compare(array: pa.Array, operand: Operand) -> Ordering:
    """Tell how each stored value stands to the operand."""
    kind = kind_of(array.type)
    if array.null_count == len(array):
        return np.full(len(array), NULL, np.uint8)
    if kind in ("text", "binary"):
        ordering = _compare_text(array.cast(pa.large_string()), operand)
    elif kind in ("date", "timestamp"):
        ordering = _compare_times(temporal.from_stored(array), operand)
    elif kind == "bool":
        ordering = _ordering(to_numpy(array).view(np.uint8), operand.truth)
    else:
        ordering = _compare_numbers(array, operand)
    if (null := nulls(array)) is not None:
        ordering[null] = NULL
    return ordering


def _ordering(stored: NDArray[Any], operand: Any) -> Ordering:
    ordering: Ordering = (stored >= operand).view(np.uint8) + (stored > operand).view(np.uint8)
    return ordering


def _compare_numbers(array: pa.Array, operand: Operand) -> Ordering:
    assert operand.number is not None  # check_type has seen to it
    kind = kind_of(array.type)
    if kind == "float":
        floats = to_numpy(array)
        with np.errstate(over="ignore"):  # like a threshold, the operand takes the column's type
            ordering = _ordering(floats, floats.dtype.type(float(operand.number)))
        ordering[np.isnan(floats)] = NULL
        return ordering
    if operand.number.is_infinite():
        return np.full(len(array), BELOW if operand.number > 0 else ABOVE, np.uint8)
    if (stored := to_numpy(array) if kind == "integer" else unscaled(array)) is None:
        return _compare_text(array.cast(pa.string()), operand)
    bound = Fraction(operand.number) * Fraction(10) ** (
        0 if kind == "integer" else array.type.scale
    )
    return (stored >= math.ceil(bound)).view(np.uint8) + (stored > math.floor(bound)).view(np.uint8)


def _compare_times(stored: temporal.Times, operand: Operand) -> Ordering:
    ordering = _ordering(stored.days, operand.day)
    if operand.nanos is not None:
        rows = np.flatnonzero(ordering == EQUAL)
        ordering[rows] = _ordering(stored.ticks(rows), operand.nanos)
    return ordering


def _compare_text(array: pa.Array, operand: Operand) -> Ordering:
    """Compare as numbers or times where both are such, and as text where neither is."""
    pc = compute()
    ordering = np.full(len(array), UNLIKE, np.uint8)
    if not operand.is_figure:
        word = texts([operand.text]).cast(array.type)[0]
        ordering = to_numpy(pc.greater_equal(array, word)).view(np.uint8)
        ordering += to_numpy(pc.greater(array, word))
        figures = truths(pc.match_substring_regex(array, NUMBER + r"|^\d+[-/.]\d+[-/.]\d"))
        ordering[figures & (ordering != EQUAL)] = UNLIKE
    else:
        array = without_null_words(pc.utf8_trim_whitespace(array))
        if operand.day is not None:
            stored, _ = temporal.from_text(array)
            read = slice(None) if stored.null is None else ~stored.null
            ordering[read] = _compare_times(stored, operand)[read]
        if operand.number is not None:
            rows = np.flatnonzero(truths(pc.match_substring_regex(array, NUMBER)))
            numbers = array.take(wrap(rows))
            ordering[rows] = _ordering(to_numpy(numbers.cast(pa.float64())), float(operand.number))
            for place in np.flatnonzero(ordering[rows] == EQUAL).tolist():  # long ids round alike
                exact = Decimal(numbers[place].as_py()).compare(operand.number)
                ordering[rows[place]] = EQUAL + int(exact)
        if (null := nulls(array)) is not None:
            ordering[null] = NULL
    ordering[spells_truth(array, {operand.truth})] = EQUAL
    return ordering


_FEW = 16
"""Up to so many values are faster to compare one by one than to hash."""


class TimeSet:
    """Operands that are whole days, and those that are instants."""

    def __init__(self, operands: Sequence[Operand]) -> None:
        self._days = np.array([each.day for each in operands if each.nanos is None], np.int64)
        instants = [(each.day, each.nanos) for each in operands if each.nanos is not None]
        days, nanos = np.array(instants, np.int64).reshape(-1, 2).T
        self._instant_days, self._instants = days, temporal.instants(days, nanos)

    def holds(self, times: temporal.Times) -> Mask:
        found = _is_in(times.days, self._days)
        rows = np.flatnonzero(_is_in(times.days, self._instant_days))
        found[rows] |= np.isin(times.instants(rows), self._instants)
        return found if times.null is None else found & ~times.null


class OperandSet:
    def __init__(self, operands: Sequence[Operand]) -> None:
        words = [each for each in operands if not each.is_figure]
        dated = [each for each in operands if each.day is not None]
        self._words = texts([each.text for each in words])
        self._word_truths = {each.truth for each in words}
        self._number_truths = {each.truth for each in operands if each.is_figure}
        self._numbers = {each.number for each in operands if each.number is not None}
        self._times = TimeSet(dated) if dated else None
        self._times_only = TimeSet([each for each in dated if each.number is None])
        self._typed: dict[tuple[np.dtype[Any], int], NDArray[Any]] = {}

    def match(self, array: pa.Array) -> tuple[Mask, Mask | None]:
        """Return where a value equals some operand, and where it is null to some operand."""
        kind, null = kind_of(array.type), nulls(array)
        if array.null_count == len(array):
            found = np.zeros(len(array), bool)
        elif kind in ("date", "timestamp"):
            assert self._times is not None  # the predicate has checked the type
            found = self._times.holds(temporal.from_stored(array))
        elif kind == "bool":
            wanted = self._word_truths | self._number_truths
            found = np.where(to_numpy(array), 1 in wanted, 0 in wanted)
        elif kind in ("integer", "float"):
            values = to_numpy(array)
            found, null = self._among_numbers(values), either(null, nans(values))
        elif kind == "decimal" and (integers := unscaled(array)) is not None:
            found = self._among_numbers(integers, array.type.scale)
        else:
            return self._match_text(array.cast(pa.large_string()))
        return found if null is None else found & ~null, null

    def _among_numbers(self, values: NDArray[Any], scale: int = 0) -> Mask:
        if (values.dtype, scale) not in self._typed:
            self._typed[values.dtype, scale] = _as_type(self._numbers, values.dtype, scale)
        return _is_in(values, self._typed[values.dtype, scale])

    def _match_text(self, array: pa.Array) -> tuple[Mask, Mask | None]:
        pc = compute()
        found = truths(pc.is_in(array, value_set=self._words))
        found |= spells_truth(array, self._word_truths)
        if not self._numbers and self._times is None:
            return found, nulls(array)
        array = without_null_words(pc.utf8_trim_whitespace(array))
        found |= spells_truth(array, self._number_truths)
        numeric = truths(pc.match_substring_regex(array, NUMBER))
        if self._times is not None:  # 20260301 against 20260301 is a number against a number
            times, _ = temporal.from_text(array)
            found |= np.where(numeric, self._times_only.holds(times), self._times.holds(times))
        if self._numbers:
            rows = np.flatnonzero(numeric)
            rows = rows[self._among_numbers(to_numpy(array.take(wrap(rows)).cast(pa.float64())))]
            near = array.take(wrap(rows)).to_pylist()  # long ids round alike
            found[rows] |= np.array([Decimal(text) in self._numbers for text in near], bool)
        return found, nulls(array)


def _as_type(numbers: Iterable[Decimal], dtype: np.dtype[Any], scale: int) -> NDArray[Any]:
    """Round numbers to a float type; of an integer type, keep those that it holds."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array([float(number) for number in numbers]).astype(dtype)
    scaled = (Fraction(number) * Fraction(10) ** scale for number in numbers if number.is_finite())
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([int(n) for n in scaled if n.denominator == 1 and low <= n <= high], dtype)


def _is_in(values: NDArray[Any], wanted: NDArray[Any]) -> Mask:
    if len(wanted) <= _FEW:
        found = np.zeros(len(values), bool)
        for each in wanted:
            found |= values == each
        return found
    if values.dtype.kind == "f":  # Arrow hashes the bits, and -0.0 + 0.0 is 0.0
        values, wanted = (np.add(each, 0.0, dtype=np.float64) for each in (values, wanted))
    return truths(compute().is_in(wrap(values), value_set=wrap(wanted)))
