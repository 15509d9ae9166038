"""The values in a condition, and how stored values compare with one of them."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.arrow.convert import Mask, compute, nulls, texts, to_numpy, truths, wrap
from scoresweep.arrow.text import NUMBER, without_null_words
from scoresweep.arrow.types import kind_of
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
