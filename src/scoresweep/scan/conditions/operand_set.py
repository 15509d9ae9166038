"""Which stored values equal any of a list of operands, found in one pass.

Equal means what it does to `operands.compare`.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.arrow.convert import (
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
from scoresweep.arrow.text import NUMBER, without_null_words
from scoresweep.arrow.types import kind_of
from scoresweep.scan.columns import temporal
from scoresweep.scan.columns.numeric import unscaled
from scoresweep.scan.conditions.operands import Operand, spells_truth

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
