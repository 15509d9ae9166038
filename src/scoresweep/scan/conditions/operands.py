"""The values in a condition, and how stored values compare with them.

`compare` orders a column against one operand. `OperandSet` finds the values that equal any of a
list of operands in one pass, and means by "equal" exactly what `compare` does.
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

from scoresweep.core.time_zone import Zone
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

_FEW_VALUES = 16
"""Up to so many values are faster to compare one by one than to hash."""

# How a stored value stands to an operand. UNLIKE means that they differ, but have no order.
# The first three are 0, 1 and 2 so that two comparisons add up to them, with no branch.
BELOW, EQUAL, ABOVE, UNLIKE, NULL = range(5)

Ordering = NDArray[np.uint8]


class Moment(NamedTuple):
    """A day from 1970, and the time since its midnight."""

    day: int
    nanos: int


class Operand(NamedTuple):
    """One operand of a condition, in each of the ways that it can be read."""

    text: str
    number: Decimal | None
    truth: int | None
    day: int | None = None
    clock: Moment | None = None
    """What the zone's clocks show. It is None for a date, which compares with a time's day."""
    utc: Moment | None = None
    """The same time, for stored times that have a zone. Unlike clocks, they never go back."""
    zone: Zone = None

    @property
    def is_number_or_time(self) -> bool:
        return self.number is not None or self.day is not None

    @property
    def is_word(self) -> bool:
        """Whether it can be read only as text."""
        return not self.is_number_or_time and self.truth is None


def read_operands(cells: Sequence[str], zone: Zone = None) -> list[Operand]:
    """Read each text in every way that it can be: as a number, a truth value and a time."""
    operands = [
        Operand(
            text,
            Decimal(text) if re.match(NUMBER, text, re.ASCII) else None,
            _TRUTHS.get(text.casefold()),
        )
        for text in cells
    ]
    maybe_times = [place for place, text in enumerate(cells) if _may_be_a_time(text)]
    if not maybe_times:
        return operands
    times, _ = temporal.from_text(texts([cells[place] for place in maybe_times]))
    clocks = _moments(times.on_clocks_of(zone))
    in_utc = _moments(times.in_utc(zone))
    for row, place in enumerate(maybe_times):
        if times.null is None or not times.null[row]:
            operand = operands[place]._replace(day=clocks[row].day, zone=zone)
            if _has_clock(operand.text):
                operand = operand._replace(clock=clocks[row], utc=in_utc[row])
            operands[place] = operand
    return operands


def _may_be_a_time(text: str) -> bool:
    if text[:4].isdigit():
        return len(text) >= len("20260331")
    return any(re.match(pattern, text) for pattern in temporal.NAMED_MONTH_TIMES)


def _has_clock(time: str) -> bool:
    return len(time) > len("2026-03-31") if time[:4].isdigit() else ":" in time


def _moments(times: temporal.Times) -> list[Moment]:
    return list(map(Moment, times.days.tolist(), times.ticks(slice(None)).tolist()))


def stored_span(operand: Operand, kind: pa.DataType) -> tuple[int, int] | None:
    """Return stored integers at or around an operand, in a column of integers or times."""
    if kind_of(kind) == "integer" and operand.number is not None and operand.number.is_finite():
        return math.floor(operand.number), math.ceil(operand.number)
    if operand.day is None or not (kind == pa.date32() or kind_of(kind) == "timestamp"):
        return None
    ticks = 1 if kind == pa.date32() else temporal.DAY_NANOS // temporal.TICK_NANOS[kind.unit]
    margin = 0 if operand.zone is None else 1  # No zone is a whole day from UTC.
    return (operand.day - margin) * ticks, (operand.day + margin + 1) * ticks - 1


def _spells_truth(array: pa.Array, wanted: set[int | None]) -> Mask:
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
    stored = to_numpy(array) if kind == "integer" else unscaled(array)
    if stored is None:
        return _compare_text(array.cast(pa.string()), operand)
    scale = 0 if kind == "integer" else array.type.scale
    bound = Fraction(operand.number) * Fraction(10) ** scale
    return (stored >= math.ceil(bound)).view(np.uint8) + (stored > math.floor(bound)).view(np.uint8)


def _compare_times(stored: temporal.Times, operand: Operand) -> Ordering:
    if operand.clock is None or operand.utc is None:
        return _ordering(stored.on_clocks_of(operand.zone).days, operand.day)
    ordering = _compare_with_moment(stored, operand.clock)
    if operand.utc == operand.clock:
        return ordering
    return np.where(stored.zoned, _compare_with_moment(stored, operand.utc), ordering)


def _compare_with_moment(stored: temporal.Times, moment: Moment) -> Ordering:
    ordering = _ordering(stored.days, moment.day)
    rows = np.flatnonzero(ordering == EQUAL)
    ordering[rows] = _ordering(stored.ticks(rows), moment.nanos)
    return ordering


def _compare_text(array: pa.Array, operand: Operand) -> Ordering:
    """Compare as numbers or times where both are such, and as text where neither is."""
    pc = compute()
    ordering = np.full(len(array), UNLIKE, np.uint8)
    if not operand.is_number_or_time:
        word = texts([operand.text]).cast(array.type)[0]
        ordering = to_numpy(pc.greater_equal(array, word)).view(np.uint8)
        ordering += to_numpy(pc.greater(array, word))
        numbers_or_times = truths(pc.match_substring_regex(array, NUMBER + r"|^\d+[-/.]\d+[-/.]\d"))
        ordering[numbers_or_times & (ordering != EQUAL)] = UNLIKE
    else:
        array = without_null_words(pc.utf8_trim_whitespace(array))
        if operand.day is not None:
            stored, _ = temporal.from_text(array)
            is_time = slice(None) if stored.null is None else ~stored.null
            ordering[is_time] = _compare_times(stored, operand)[is_time]
        if operand.number is not None:
            rows = np.flatnonzero(truths(pc.match_substring_regex(array, NUMBER)))
            numbers = array.take(wrap(rows))
            ordering[rows] = _ordering(to_numpy(numbers.cast(pa.float64())), float(operand.number))
            # Different long ids may round to one float, so equal floats are compared exactly.
            for place in np.flatnonzero(ordering[rows] == EQUAL).tolist():
                exact = Decimal(numbers[place].as_py()).compare(operand.number)
                ordering[rows[place]] = EQUAL + int(exact)
        if (null := nulls(array)) is not None:
            ordering[null] = NULL
    ordering[_spells_truth(array, {operand.truth})] = EQUAL
    return ordering


class _TimeSet:
    """Operands that are whole days, and those that are instants."""

    def __init__(self, operands: Sequence[Operand]) -> None:
        self._zone = operands[0].zone if operands else None
        self._days = np.array([operand.day for operand in operands if not operand.clock], np.int64)
        self._clocks = _MomentSet([operand.clock for operand in operands if operand.clock])
        self._in_utc = _MomentSet([operand.utc for operand in operands if operand.utc])

    def holds(self, times: temporal.Times) -> Mask:
        equal = self._clocks.holds(times)
        if self._zone is not None:
            equal = np.where(times.zoned, self._in_utc.holds(times), equal)
        equal |= _is_in(times.on_clocks_of(self._zone).days, self._days)
        return equal if times.null is None else equal & ~times.null


class _MomentSet:
    def __init__(self, moments: Sequence[Moment]) -> None:
        self._days = np.array([moment.day for moment in moments], np.int64)
        nanos = np.array([moment.nanos for moment in moments], np.int64)
        self._instants = temporal.instants(self._days, nanos)

    def holds(self, times: temporal.Times) -> Mask:
        equal = _is_in(times.days, self._days)
        rows = np.flatnonzero(equal)
        equal[rows] = np.isin(times.instants(rows), self._instants)
        return equal


class OperandSet:
    """The operands of an `=` or `!=` condition."""

    def __init__(self, operands: Sequence[Operand]) -> None:
        words = [operand for operand in operands if not operand.is_number_or_time]
        times = [operand for operand in operands if operand.day is not None]
        self._words = texts([operand.text for operand in words])
        self._word_truths = {operand.truth for operand in words}
        self._number_truths = {operand.truth for operand in operands if operand.is_number_or_time}
        self._numbers = {operand.number for operand in operands if operand.number is not None}
        self._times = _TimeSet(times) if times else None
        self._times_only = _TimeSet([operand for operand in times if operand.number is None])
        """The times that cannot be read as numbers too."""
        self._numbers_by_type: dict[tuple[np.dtype[Any], int], NDArray[Any]] = {}
        """The numbers as each stored type holds them, by that type and its decimal scale."""

    def match(self, array: pa.Array) -> tuple[Mask, Mask | None]:
        """Return where a value equals some operand, and where it is null to some operand."""
        kind = kind_of(array.type)
        null = nulls(array)
        if array.null_count == len(array):
            equal = np.zeros(len(array), bool)
        elif kind in ("date", "timestamp"):
            assert self._times is not None  # the predicate has checked the type
            equal = self._times.holds(temporal.from_stored(array))
        elif kind == "bool":
            wanted = self._word_truths | self._number_truths
            equal = np.where(to_numpy(array), 1 in wanted, 0 in wanted)
        elif kind in ("integer", "float"):
            values = to_numpy(array)
            equal = self._among_numbers(values)
            null = either(null, nans(values))
        elif kind == "decimal" and (integers := unscaled(array)) is not None:
            equal = self._among_numbers(integers, array.type.scale)
        else:
            return self._match_text(array.cast(pa.large_string()))
        return equal if null is None else equal & ~null, null

    def _among_numbers(self, values: NDArray[Any], scale: int = 0) -> Mask:
        if (values.dtype, scale) not in self._numbers_by_type:
            self._numbers_by_type[values.dtype, scale] = _as_type(
                self._numbers, values.dtype, scale
            )
        return _is_in(values, self._numbers_by_type[values.dtype, scale])

    def _match_text(self, array: pa.Array) -> tuple[Mask, Mask | None]:
        pc = compute()
        equal = truths(pc.is_in(array, value_set=self._words))
        equal |= _spells_truth(array, self._word_truths)
        if not self._numbers and self._times is None:
            return equal, nulls(array)
        array = without_null_words(pc.utf8_trim_whitespace(array))
        equal |= _spells_truth(array, self._number_truths)
        numeric = truths(pc.match_substring_regex(array, NUMBER))
        if self._times is not None:  # 20260301 against 20260301 is a number against a number
            times, _ = temporal.from_text(array)
            equal |= np.where(numeric, self._times_only.holds(times), self._times.holds(times))
        if self._numbers:
            rows = np.flatnonzero(numeric)
            rows = rows[self._among_numbers(to_numpy(array.take(wrap(rows)).cast(pa.float64())))]
            # Different long ids may round to one float, so equal floats are compared exactly.
            candidates = array.take(wrap(rows)).to_pylist()
            equal[rows] |= np.array([Decimal(text) in self._numbers for text in candidates], bool)
        return equal, nulls(array)


def _as_type(numbers: Iterable[Decimal], dtype: np.dtype[Any], scale: int) -> NDArray[Any]:
    """Round numbers to a float type; of an integer type, keep those that it holds."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array([float(number) for number in numbers]).astype(dtype)
    scaled = (Fraction(number) * Fraction(10) ** scale for number in numbers if number.is_finite())
    limits = np.iinfo(dtype)
    integers = [int(number) for number in scaled if number.denominator == 1]
    return np.array([number for number in integers if limits.min <= number <= limits.max], dtype)


def _is_in(values: NDArray[Any], wanted: NDArray[Any]) -> Mask:
    if len(wanted) <= _FEW_VALUES:
        equal = np.zeros(len(values), bool)
        for value in wanted:
            equal |= values == value
        return equal
    if values.dtype.kind == "f":  # Arrow hashes the bits, and -0.0 + 0.0 is 0.0
        values = np.add(values, 0.0, dtype=np.float64)
        wanted = np.add(wanted, 0.0, dtype=np.float64)
    return truths(compute().is_in(wrap(values), value_set=wrap(wanted)))
