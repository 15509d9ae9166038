"""The conditions of `where`, such as `country=DE,FR` and `day>=2026-01-01`."""

import csv
import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.time_zone import Zone
from scoresweep.io.arrow.convert import (
    Mask,
    compute,
    either,
    factorize,
    nans,
    nulls,
    spread,
    texts,
    to_numpy,
    truths,
    wrap,
)
from scoresweep.io.arrow.text import decoding, fold
from scoresweep.io.arrow.types import kind_of, value_type
from scoresweep.io.source import Chunk, ColumnStatistics
from scoresweep.scan.columns import temporal
from scoresweep.scan.conditions.near_misses import Spellings
from scoresweep.scan.conditions.operands import (
    ABOVE,
    BELOW,
    EQUAL,
    NULL,
    UNLIKE,
    Operand,
    OperandSet,
    compare,
    read_operands,
    stored_span,
)

# A column, an operator and the values. The "=" in a name such as "p[class=1]" is no operator.
_CONDITION = re.compile(
    r"((?:\[class=|[^=!<>])++)(==|!=|<>|<=|>=|=|<|>)\s*([^=!<>\s].*)", re.DOTALL
)
# A column and one exact value: null, or a text as JSON writes it.
_EXACT_CONDITION = re.compile(r'((?:\[class=|[^=!<>])+?)\s+is\s+(null|"(?:[^"\\]|\\.)*")')
_OPERATOR_ALIASES = {"==": "=", "<>": "!="}
_SMALL_DICTIONARY = 1 << 10
_ORDERINGS_THAT_HOLD = {
    "=": [EQUAL],
    "!=": [BELOW, ABOVE, UNLIKE],
    "<": [BELOW],
    "<=": [BELOW, EQUAL],
    ">": [ABOVE],
    ">=": [EQUAL, ABOVE],
}


class Predicate:
    """One condition on one column."""

    def __init__(self, typed: Any, zone: Zone = None) -> None:
        match = _CONDITION.fullmatch(typed.strip()) if isinstance(typed, str) else None
        if match is None or not match[1].strip():
            raise InputError(
                f"Cannot read the condition {typed!r}. Write a column, one of = != < <= > >= and a "
                'value, such as "country=DE,FR" or "day>=2026-01-01".'
            )
        if typed.encode(errors="ignore").decode() != typed:
            raise InputError(f"The condition {typed!r} is not UTF-8 text. Type it as UTF-8.")
        name, operator, values = match.groups()
        self.typed: str = typed
        self.name = name.strip()
        self.operator = _OPERATOR_ALIASES.get(operator, operator)
        self.operands = read_operands(self._split(values), zone)
        if len(self.operands) > 1 and self._is_ordering:
            raise InputError(
                f"The condition {typed!r} has several values, which only = and != take. "
                "Write a number with a decimal point, and without thousands separators."
            )
        self._set = OperandSet(self.operands)
        words = [operand.text for operand in self.operands if operand.is_word]
        self._all_words = len(words) == len(self.operands)
        self.spellings = Spellings([] if self._is_ordering else words)
        self._sorted: dict[pa.DataType, list[list[Operand]]] = {}
        """For each type that has been checked, the operands in its order."""

    def _split(self, listed: str) -> list[str]:
        """Split values at their commas, as in a line of a CSV file."""
        quote = "'" if listed[0] == "'" else '"'
        outside_quotes = "".join(listed.split(quote)[::2])
        if re.search("[\r\n]", listed) or re.search("[=<>]", outside_quotes):
            raise InputError(
                f"{self.typed!r} looks like several conditions. Give each on its own: a list in "
                "Python, or --where once for each. Quote a value that holds = < or >."
            )
        cells = next(csv.reader([listed], quotechar=quote, skipinitialspace=True))
        stripped = [cell.strip() for cell in cells]
        if self._is_ordering:
            return stripped
        # A quoted value matches both with its spaces and without, since a CSV file's cells have
        # lost theirs.
        padded = [cell for cell in cells if cell != cell.strip() and quote + cell + quote in listed]
        return stripped + padded

    @property
    def _is_ordering(self) -> bool:
        return self.operator not in ("=", "!=")

    def check_type(self, kind: pa.DataType, source_name: str) -> None:
        """Refuse a value that cannot be compared with a column of this type."""
        if kind in self._sorted:
            return
        for value in self.operands:
            match kind_of(kind):
                case "integer" | "float" | "decimal" if value.number is None:
                    remedy = "Give a number."
                case "date" | "timestamp" if value.day is None:
                    remedy = temporal.advice(value.text)
                case "bool" if value.truth is None:
                    remedy = "Give true or false."
                case "other":
                    remedy = "Name a column of text, numbers, booleans or times."
                case _:
                    continue
            raise InputError(
                f"The condition {self.typed!r} compares {value.text!r} with column {self.name!r} "
                f"of {source_name}, which holds {kind}. {remedy}"
            )
        self._sorted[kind] = _in_order(self.operands, kind)

    def holds(self, array: pa.Array, source_name: str) -> Mask:
        """Return the rows that meet the condition. A null or NaN meets none."""
        is_text = kind_of(array.type) in ("text", "binary")
        # Parsing or ordering text is slow, so it is done once for each distinct value.
        costly = is_text and (self._is_ordering or not self._all_words)
        with decoding(f"Column {self.name!r} of {source_name}"):
            met = None if costly or self._is_ordering else self._by_codes(array)
            if met is not None:
                return met
            if costly or isinstance(array, pa.DictionaryArray):
                distinct, indices, used = factorize(array)
                return spread(self._holds(distinct, source_name), indices, used)
            return self._holds(array, source_name)

    def may_hold_for(self, value: pa.Array, source_name: str) -> bool:
        """Tell whether rows that all have one value must be read, as they must for a near miss."""
        is_near_miss = self.spellings.near_misses(value) is not None
        return is_near_miss or bool(self.holds(value, source_name)[0])

    def comparisons(self, kind: pa.DataType) -> list[tuple[str, pa.Array]]:
        """Return tests, as `Pruner.comparisons`, that no row fails if it meets the condition."""
        if self.operator == "!=":
            return []
        if kind_of(kind) == "text":
            return [("in", texts(sorted(self.spellings.usual)))] if self._names_words else []
        spans = [span for operand in self.operands if (span := stored_span(operand, kind))]
        if not spans or len(spans) < len(self.operands):
            return []
        bounds = {}
        if self.operator in ("=", ">", ">="):
            bounds[">="] = min(low for low, _ in spans)
        if self.operator in ("=", "<", "<="):
            bounds["<="] = max(high for _, high in spans)
        dtype = f"{'u' if pa.types.is_unsigned_integer(kind) else 'i'}{kind.byte_width}"
        limits = np.iinfo(dtype)
        return [
            (test, wrap(np.array([bound], dtype), kind=kind))
            for test, bound in bounds.items()
            if limits.min <= bound <= limits.max
        ]

    @property
    def _names_words(self) -> bool:
        """Whether it asks for some texts, none of which is a number, a time or a truth value."""
        return self.operator == "=" and self._all_words

    def _by_codes(self, array: pa.Array) -> Mask | None:
        """Compare codes, where the condition picks or bars one value of a small dictionary."""
        if not isinstance(array, pa.DictionaryArray) or array.null_count:
            return None
        if len(array.dictionary) > _SMALL_DICTIONARY:
            return None
        values_met = self._holds(array.dictionary, "")
        picked = np.flatnonzero(values_met)
        barred = np.flatnonzero(~values_met)
        met: Mask | None = None
        if len(picked) == 1:
            met = to_numpy(array.indices) == picked.item()
        elif len(barred) == 1:
            met = to_numpy(array.indices) != barred.item()
        return met

    def _holds(self, array: pa.Array, source_name: str) -> Mask:
        if not self._is_ordering:
            equal, null = self._set.match(array)
            if self.operator == "=":
                return equal
            return ~equal if null is None else ~(equal | null)
        [operand] = self.operands
        ordering = compare(array, operand)
        unlike = ordering == UNLIKE
        if unlike.any():
            raise InputError(
                f"The condition {self.typed!r} cannot order {operand.text!r} and the value "
                f"{array[int(unlike.argmax())].as_py()!r} in column {self.name!r} of "
                f"{source_name}. Both must be plain numbers, ISO dates such as 2026-03-31, or "
                "other text."
            )
        holding = _ORDERINGS_THAT_HOLD[self.operator]
        met: Mask = np.logical_or.reduce([ordering == wanted for wanted in holding])
        return met

    def may_hold(self, column: ColumnStatistics, source_name: str) -> bool:
        """Tell whether any value between a column's extremes could meet the condition."""
        self.check_type(column.type, source_name)
        extremes = column.extremes
        if kind_of(extremes.type) == "text":
            low, high = extremes.to_pylist()
            if low == high:
                return self.may_hold_for(extremes, source_name)
            if not self._names_words:
                return True  # numbers and times are not in the order of their spellings
            return self.spellings.may_lie_between(low, high)
        possible = []
        for operands in self._sorted[column.type]:
            # Of a list, only the first operand from the least value up can decide.
            first = bisect_left(
                operands,
                True,
                hi=len(operands) - 1,
                key=lambda operand: compare(extremes, operand)[0] <= EQUAL,
            )
            least, most = compare(extremes, operands[first]).tolist()
            met = any(least <= wanted <= most for wanted in _ORDERINGS_THAT_HOLD[self.operator])
            possible.append(met or NULL in (least, most))
        return all(possible) if self.operator == "!=" else any(possible)


class ExactPredicate(Predicate):
    """A condition such as `shop is null` or `shop is "01"`, which only that very value meets."""

    def __init__(self, typed: str, name: str, literal: str) -> None:
        try:
            self._value: str | None = json.loads(literal)
            f"{typed}{self._value}".encode()  # This refuses half of a surrogate pair.
        except ValueError:
            raise InputError(
                f"Cannot read the text in the condition {typed!r}. Write it as JSON does, in UTF-8."
            ) from None
        self.typed = typed
        self.name = name.strip()
        self.operator = "is"
        self.operands = read_operands([] if self._value is None else [self._value])
        self.spellings = Spellings([])

    def check_type(self, kind: pa.DataType, source_name: str) -> None:
        comparable = ("null", "text", "integer", "decimal", "date", "bool")
        if self._value is not None and kind_of(kind) not in comparable:
            raise InputError(
                f"The condition {self.typed!r} compares a text with column {self.name!r} of "
                f"{source_name}, which holds {kind}. Use = in place of is."
            )

    def holds(self, array: pa.Array, source_name: str) -> Mask:
        """Return the rows that have the value. NaN counts as null."""
        if isinstance(array, pa.DictionaryArray):
            distinct, indices, used = factorize(array)
            return spread(self.holds(distinct, source_name), indices, used)
        if self._value is not None:
            return truths(compute().is_in(array.cast(pa.large_string()), texts([self._value])))
        is_float = kind_of(array.type) == "float"
        missing = either(nulls(array), nans(to_numpy(array)) if is_float else None)
        return np.zeros(len(array), bool) if missing is None else missing

    def comparisons(self, kind: pa.DataType) -> list[tuple[str, pa.Array]]:
        return []

    def may_hold(self, column: ColumnStatistics, source_name: str) -> bool:
        return True


def parse_condition(typed: Any, zone: Zone = None) -> Predicate:
    """Read one condition."""
    exact = _EXACT_CONDITION.fullmatch(typed.strip()) if isinstance(typed, str) else None
    return ExactPredicate(typed, exact[1], exact[2]) if exact else Predicate(typed, zone)


def can_name_column(name: str) -> bool:
    """Tell whether conditions can be written on a column of this name."""
    try:
        return all(parse_condition(name + test).name == name for test in ("=1", " is null"))
    except InputError:
        return False


def condition_for(name: str, value: pa.Array, all_values: pa.Array) -> str:
    """Return a condition that, of a column's distinct values, only one meets.

    It is the plain `name=value` wherever that neither meets nor nearly meets another value.
    """
    (stored,) = value.to_pylist()
    if stored is None:
        return f"{name} is null"
    if not isinstance(stored, str):
        return f"{name}={str(stored).lower().removesuffix('.0')}"
    if stored.isprintable() and re.fullmatch(r"[^\s=!<>,'\"]([^=<>,'\"]*[^\s=<>,'\"])?", stored):
        plain = Predicate(f"{name}={stored}")
        is_alone = plain.spellings.near_misses(all_values) is None
        if is_alone and plain.holds(value, "")[0] and plain.holds(all_values, "").sum() == 1:
            return plain.typed
    return f"{name} is {json.dumps(stored, ensure_ascii=not stored.isprintable())}"


def _in_order(operands: Sequence[Operand], kind: pa.DataType) -> list[list[Operand]]:
    """Sort operands as values of a type. Whole days and instants have no order between them."""
    if kind_of(kind) in ("date", "timestamp"):
        dates = [operand for operand in operands if operand.clock is None]
        instants = [operand for operand in operands if operand.clock is not None]
        zoned = getattr(value_type(kind), "tz", None) is not None
        dates.sort(key=lambda operand: operand.day or 0)
        instants.sort(key=lambda operand: (operand.utc if zoned else operand.clock) or ())
        return [ordered for ordered in (dates, instants) if ordered]
    if kind_of(kind) == "bool":
        return [sorted(operands, key=lambda operand: operand.truth or 0)]
    return [sorted(operands, key=lambda operand: operand.number or 0)]


def parse_conditions(where: str | Sequence[str] | None, zone: Zone = None) -> list[Predicate]:
    """Read no condition, one, or a list of them. Their dates and clock times are the zone's."""
    if where is None:
        return []
    if isinstance(where, list | tuple):
        return [parse_condition(typed, zone) for typed in where]
    return [parse_condition(where, zone)]


def share_spellings(predicates: Sequence[Predicate]) -> None:
    """Let each condition know the spellings that the others name in its column."""
    for predicate in predicates:
        for other in predicates:
            if fold(other.name) == fold(predicate.name):
                predicate.spellings.named.update(operand.text for operand in other.operands)


def rows_meeting(
    predicates: Sequence[Predicate],
    chunk: Chunk,
    near_misses: dict[str, str],
    among: Mask | None = None,
) -> Mask | None:
    """Return the rows that meet all the conditions, or None if there is no condition.

    A near miss is noted only where it decides: in a row of `among` that no other condition bars.
    """
    tests = []
    for predicate in predicates:
        column = chunk.columns[predicate.name]
        met = predicate.holds(column, chunk.source_name)
        tests.append((predicate, met, predicate.spellings.near_misses(column)))
    if any(near is not None for _, _, near in tests):
        possible = [met if near is None else met | near for _, met, near in tests]
        in_doubt = np.logical_and.reduce(possible if among is None else [*possible, among])
        for predicate, _, near in tests:
            if near is not None and (deciding := near & in_doubt).any():
                stored = chunk.columns[predicate.name][int(deciding.argmax())]
                near_misses.setdefault(predicate.typed, stored.as_py())
    return reduce(np.logical_and, [met for _, met, _ in tests]) if tests else None
