"""The conditions of `where`, such as `country=DE,FR` and `day>=2026-01-01`.

Values that a condition misses only by how they are spelt. Matching stays exact.
"""

import csv
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import (
    Mask,
    compute,
    factorize,
    spread,
    texts,
    to_numpy,
    truths,
    wrap,
)
from scoresweep.io.arrow.text import decoding, fold
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import ColumnStatistics
from scoresweep.scan.columns import temporal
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

_PADDED_ROWS = 1 << 12


class Spellings:
    """The words of a condition, and the stored texts that differ from them in case or spaces."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = words = set(words)
        self._folded = {fold(word) for word in words if word.lower() != word.upper()}
        self._ascii = all(map(str.isascii, words))
        self._lower, self._exact = texts([word.lower() for word in words]), texts([*words])
        whole = "".join(words)
        self._other_case = "A" if whole.islower() else "a" if whole.isupper() else None
        self.usual = {spell(w) for w in words for spell in (str, str.lower, str.upper, str.title)}
        """The spellings that must not be skipped unread."""

    def near_miss(self, array: pa.Array) -> str | None:
        if not self._folded or kind_of(array.type) != "text":
            return None
        coded = isinstance(array, pa.DictionaryArray)
        values = array.dictionary if coded else array
        if (coded and len(values) <= 256) or not self._ascii:
            # Bytes that are not text are no near miss.
            distinct = values.unique().cast(pa.large_binary()).to_pylist()
            found = [text.decode(errors="replace") for text in distinct if text is not None]
            near = [
                text for text in found if text not in self._words and fold(text) in self._folded
            ]
        else:
            near = self._among_many(values)
        if near and coded:  # a dictionary may hold values that no row has
            rows = truths(compute().is_in(array, value_set=texts(near)))
            return str(array[int(rows.argmax())].as_py()) if rows.any() else None
        return near[0] if near else None

    def _among_many(self, values: pa.Array) -> list[str]:
        """Seek another case in all values; and spaces, which pad a whole column, in the first."""
        pc, first = compute(), values[:_PADDED_ROWS]
        alike = [
            first.filter(pc.is_in(pc.ascii_lower(pc.ascii_trim_whitespace(first)), self._lower))
        ]
        if len(values) > len(first) and not _has_none(values, self._other_case):
            alike.append(values.filter(pc.is_in(pc.ascii_lower(values), self._lower)))
        found = pa.concat_arrays(alike)
        near: list[str] = found.filter(pc.invert(pc.is_in(found, self._exact)))[:9].to_pylist()
        return near


def _has_none(values: pa.Array, alphabet: str | None) -> bool:
    """Tell whether no value has any of the 26 letters from `alphabet` on, without hashing any."""
    if alphabet is None:
        return False
    _, ends, data = values.buffers()
    offsets = np.frombuffer(ends, np.int64 if values.type == pa.large_string() else np.int32)
    letters = np.frombuffer(data, np.uint8)[
        slice(*offsets[[values.offset, values.offset + len(values)]])
    ]
    return bool((letters - np.uint8(ord(alphabet))).min(initial=26) >= 26)


def condition_warnings(near_misses: Mapping[str, str]) -> list[str]:
    """Word the stored value that each condition, as typed, nearly names."""
    return [
        f"The condition {typed!r} takes {stored!r} for another value, though it differs only in "
        "letter case or spaces. If it means the same, add it in quotes, after a comma."
        for typed, stored in near_misses.items()
    ]


_CONDITION = re.compile(
    r"((?:\[class=|[^=!<>])++)(==|!=|<>|<=|>=|=|<|>)\s*([^=!<>\s].*)", re.DOTALL
)
_FEW_VALUES = 1 << 10
_HOLDS = {
    "=": [EQUAL],
    "!=": [BELOW, ABOVE, UNLIKE],
    "<": [BELOW],
    "<=": [BELOW, EQUAL],
    ">": [ABOVE],
    ">=": [EQUAL, ABOVE],
}


class Predicate:
    def __init__(self, typed: Any) -> None:
        found = _CONDITION.fullmatch(typed.strip()) if isinstance(typed, str) else None
        if found is None or not found[1].strip():
            raise InputError(
                f"Cannot read the condition {typed!r}. Write a column, one of = != < <= > >= and a "
                'value, such as "country=DE,FR" or "day>=2026-01-01".'
            )
        if typed.encode(errors="ignore").decode() != typed:
            raise InputError(f"The condition {typed!r} is not UTF-8 text. Type it as UTF-8.")
        self.typed: str = typed
        self.name = found[1].strip()
        self.operator = {"==": "=", "<>": "!="}.get(found[2], found[2])
        self._operands = read_operands(self._split(found[3]))
        if len(self._operands) > 1 and self._orders:
            raise InputError(
                f"The condition {typed!r} has several values, which only = and != take. "
                "Write a number with a decimal point, and without thousands separators."
            )
        self._set = OperandSet(self._operands)
        self._all_words = all(operand.is_word for operand in self._operands)
        words = (each.text for each in self._operands if each.is_word and not self._orders)
        self._spellings = Spellings(words)
        self._sorted: dict[pa.DataType, list[list[Operand]]] = {}
        """For each type that has been checked, the operands in its order."""

    def _split(self, listed: str) -> list[str]:
        quote = "'" if listed[0] == "'" else '"'
        if re.search("[\r\n]", listed) or re.search("[=<>]", "".join(listed.split(quote)[::2])):
            raise InputError(
                f"{self.typed!r} looks like several conditions. Give each on its own: a list in "
                "Python, or --where once for each. Quote a value that holds = < or >."
            )
        cells = next(csv.reader([listed], quotechar=quote, skipinitialspace=True))
        # Spaces in quotes may be meant, or may not: a CSV file's cells have lost theirs.
        padded = [c for c in cells if c != c.strip() and f"{quote}{c}{quote}" in listed]
        return [cell.strip() for cell in cells] + ([] if self._orders else padded)

    @property
    def _orders(self) -> bool:
        return self.operator not in ("=", "!=")

    def check_type(self, kind: pa.DataType, source_name: str) -> None:
        """Refuse a value that cannot be compared with a column of this type."""
        if kind in self._sorted:
            return
        for value in self._operands:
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
        self._sorted[kind] = _in_order(self._operands, kind)

    def holds(self, array: pa.Array, source_name: str) -> Mask:
        """Return the rows that meet the condition. A null or NaN meets none."""
        costly = kind_of(array.type) in ("text", "binary") and (self._orders or not self._all_words)
        with decoding(f"Column {self.name!r} of {source_name}"):
            if not (costly or self._orders) and (met := self._by_codes(array)) is not None:
                return met
            if costly or isinstance(array, pa.DictionaryArray):
                distinct, indices, used = factorize(array)
                return spread(self._holds(distinct, source_name), indices, used)
            return self._holds(array, source_name)

    def note_near_miss(self, array: pa.Array, near_misses: dict[str, str]) -> None:
        if self.typed not in near_misses and (stored := self._spellings.near_miss(array)):
            near_misses[self.typed] = stored

    def comparisons(self, kind: pa.DataType) -> list[tuple[str, pa.Array]]:
        """Return tests, as `Pruner.comparisons`, that no row fails if it meets the condition."""
        if self.operator == "!=":
            return []
        if kind_of(kind) == "text":
            plain = self.operator == "=" and self._all_words
            return [("in", texts(sorted(self._spellings.usual)))] if plain else []
        spans = [stored_span(operand, kind) for operand in self._operands]
        if not (known := [span for span in spans if span]) or len(known) < len(spans):
            return []
        bounds = {">=": min(low for low, _ in known), "<=": max(high for _, high in known)}
        dtype = f"{'u' if pa.types.is_unsigned_integer(kind) else 'i'}{kind.byte_width}"
        limits = np.iinfo(dtype)
        return [
            (test, wrap(np.array([bound], dtype), kind=kind))
            for test, bound in bounds.items()
            if self.operator[0] in (test[0], "=") and limits.min <= bound <= limits.max
        ]

    def _by_codes(self, array: pa.Array) -> Mask | None:
        """Compare codes, where the condition picks or bars one value of a small dictionary."""
        if not isinstance(array, pa.DictionaryArray) or array.null_count:
            return None
        if len(array.dictionary) <= _FEW_VALUES:
            met = self._holds(array.dictionary, "")
            for codes, test in (
                (np.flatnonzero(met), np.equal),
                (np.flatnonzero(~met), np.not_equal),
            ):
                if len(codes) == 1:
                    found: Mask = test(to_numpy(array.indices), codes.item())
                    return found
        return None

    def _holds(self, array: pa.Array, source_name: str) -> Mask:
        if not self._orders:
            found, null = self._set.match(array)
            return found if self.operator == "=" else ~(found if null is None else found | null)
        [operand] = self._operands
        ordering = compare(array, operand)
        if (unlike := ordering == UNLIKE).any():
            raise InputError(
                f"The condition {self.typed!r} cannot order {operand.text!r} and the value "
                f"{array[int(unlike.argmax())].as_py()!r} in column {self.name!r} of "
                f"{source_name}. Both must be plain numbers, ISO dates such as 2026-03-31, or "
                "other text."
            )
        met: Mask = np.logical_or.reduce([ordering == each for each in _HOLDS[self.operator]])
        return met

    def may_hold(self, column: ColumnStatistics, source_name: str) -> bool:
        """Tell whether any value between a column's extremes could meet the condition."""
        self.check_type(column.type, source_name)
        extremes = column.extremes
        if kind_of(extremes.type) == "text":
            low, high = extremes.to_pylist()
            if low == high:
                near = self._spellings.near_miss(extremes)
                return bool(near or self.holds(extremes, source_name)[0])
            # Numbers and times are not in the order of their spellings.
            plain = self.operator == "=" and self._all_words
            return not plain or any(low <= word <= high for word in self._spellings.usual)
        possible = []
        for operands in self._sorted[column.type]:
            # Of a list, only the first operand from the least value up can decide.
            first = bisect_left(
                operands, True, hi=len(operands) - 1, key=lambda o: compare(extremes, o)[0] <= EQUAL
            )
            least, most = compare(extremes, operands[first]).tolist()
            met = any(least <= wanted <= most for wanted in _HOLDS[self.operator])
            possible.append(met or NULL in (least, most))
        return all(possible) if self.operator == "!=" else any(possible)


def _in_order(operands: Sequence[Operand], kind: pa.DataType) -> list[list[Operand]]:
    """Sort operands as values of a type. Whole days and instants have no order between them."""
    if kind_of(kind) in ("date", "timestamp"):
        operands = sorted(operands, key=lambda each: (each.day, each.nanos or 0))
        lists = [
            [each for each in operands if (each.nanos is None) == day] for day in (True, False)
        ]
        return list(filter(None, lists))
    if kind_of(kind) == "bool":
        return [sorted(operands, key=lambda each: each.truth or 0)]
    return [sorted(operands, key=lambda each: each.number or 0)]


def parse_conditions(where: str | Sequence[str] | None) -> list[Predicate]:
    if not isinstance(where, list | tuple):
        return [] if where is None else [Predicate(where)]
    return [Predicate(typed) for typed in where]
