"""Which class a value names, and the number of each class.

What is counted of the rows as they are read, since no one class's sweep could tell it.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError, did_you_mean
from scoresweep.io.arrow.convert import factorize
from scoresweep.io.arrow.key_table import few_values
from scoresweep.io.arrow.text import decoding, fold
from scoresweep.kernels.classes import UNSEEN, look_up_codes
from scoresweep.kernels.jit import frozen
from scoresweep.scan.columns.label_text import canonical, whole_number

MOST_CLASSES = 1000
NO_CLASS = -1

Numbers = NDArray[np.int16]
Place = Callable[[int], str]

_LISTED = 12


def class_key(value: Any) -> str | None:
    """Spell a class one way, so that 1, 1.0 and " 1" are one, and "a" is not "A"; None if none."""
    if value is None or value != value:
        return None
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    text = str(int(value) if isinstance(value, int | np.bool_) else value).strip()
    return whole_number(text) or text or None


def listing(classes: list[Any]) -> str:
    more = f" and {len(classes) - _LISTED:,} more" * (len(classes) > _LISTED)
    return ", ".join(map(repr, classes[:_LISTED])) + more


def too_many(what: str) -> InputError:
    return InputError(
        f"{what}, and there may be at most {MOST_CLASSES:,} classes. Join the rare ones, or take "
        "one against the rest with `evaluate` (scoresweep eval --one-vs-rest)."
    )


class ClassCodes:
    """Numbers the classes: those that are given, or else each value as it comes."""

    def __init__(self, given: Iterable[Any] | None = None, advice: str = "") -> None:
        """`advice` ends the message for a value that is none of the `given` classes."""
        self.classes: list[Any] = []
        self._origins: list[tuple[str, str]] = []
        self._by_key: dict[str | None, int] = {None: NO_CLASS}
        self._by_value: dict[Any, int] = {}
        self.is_open, self._advice = given is None, advice
        for value in () if given is None else given:
            self._take(value.item() if isinstance(value, np.generic) else value)
        # Labels are matched as in `evaluate`, "Fraud" to "fraud", where that can only mean one.
        loose = {self._loosely(each): number for number, each in enumerate(self.classes)}
        alike = Counter(map(self._loosely, self.classes))
        self._loose = {key: number for key, number in loose.items() if alike[key] == 1}

    def __len__(self) -> int:
        return len(self.classes)

    def _loosely(self, value: Any) -> str | None:
        """Only among two classes is "yes" the same as 1."""
        return canonical(value) if len(self) == 2 else fold(class_key(value) or "")

    def _take(self, value: Any) -> None:
        if isinstance(value, list | tuple | dict) or (key := class_key(value)) is None:
            raise InputError(f"A class must be a text or a number, not {value!r}.")
        if key in self._by_key:
            raise InputError(f"The class {value!r} is named twice. Name each once.")
        if len(self) == MOST_CLASSES:
            raise too_many(f"{value!r} is class number {MOST_CLASSES + 1:,}")
        self._by_key[key] = len(self)
        self.classes.append(value)

    def find(self, value: Any) -> int | None:
        """Return the number of a value's class, NO_CLASS if it is missing, or else None."""
        number = self._by_key.get(class_key(value))
        return self._loose.get(self._loosely(value)) if number is None else number

    def number(self, value: Any, column: str, place: str) -> int:
        """Return the number of the class of a value that was read, which may be a new one."""
        if (number := self.find(value)) is not None:
            return number
        held = f"Column {column!r} holds {value!r} at {place}"
        if not self.is_open:
            hint = did_you_mean(str(value), map(str, self.classes))
            raise InputError(
                f"{held}, which is none of the classes: {listing(self.classes)}.{hint} "
                f"{self._advice}"
            )
        if len(self) == MOST_CLASSES:
            raise too_many(f"{held}, which is class number {MOST_CLASSES + 1:,}")
        self._take(value)
        self._origins.append((column, place))
        return len(self) - 1

    def encode(self, array: pa.Array, column: str, place: Place) -> Numbers:
        """Return the number of each value's class, and NO_CLASS where it is missing."""
        codes = np.empty(len(array), np.int16)
        if not len(array):
            return codes
        with decoding(f"Column {column!r}"):
            if few := few_values(array):
                values, indices, first = few
                used = np.arange(len(values))
            else:
                (values, indices, used), first = factorize(array), 0
            table = np.full(used[-1] + 1, UNSEEN, np.int16)
            if self._by_value and len(values) <= 4 * MOST_CLASSES:
                table[used] = [self._by_value.get(each, UNSEEN) for each in values.to_pylist()]
            indices, row = frozen(indices), 0
            while (row := look_up_codes(table, indices, first, row, codes)) < len(codes):
                index = int(indices[row]) - first
                value = values[int(used.searchsorted(index))].as_py()
                table[index] = self._by_value[value] = self.number(value, column, place(row))
        return codes

    def adopt(self, other: "ClassCodes") -> list[int]:
        """Take in the classes that another has found, and return their numbers here."""
        origins = other._origins  # noqa: SLF001
        return [self.number(c, *origin) for c, origin in zip(other.classes, origins, strict=True)]


def in_order(classes: list[Any], untyped: bool) -> tuple[list[Any], list[int]]:
    """Return classes that were found, of one type, and their sorted order.

    `untyped` text, as of a CSV file, is numbers if it can be.
    """
    keys = [str(class_key(each)) for each in classes]
    if len(set(map(type, classes))) > 1 or untyped:
        whole = all(map(whole_number, keys))
        classes = [int(key) for key in keys] if whole else list(keys)
    else:
        classes = [each.strip() if isinstance(each, str) else each for each in classes]
    numbers = [_as_number(each) for each in classes]
    by: list[Any] = keys if any(map(math.isnan, numbers)) else list(zip(numbers, keys, strict=True))
    return classes, sorted(range(len(classes)), key=by.__getitem__)


def _as_number(value: Any) -> Any:
    try:
        return value if isinstance(value, Real) else float(value)
    except (TypeError, ValueError):
        return math.nan


Array = NDArray[Any]

_MOST_PARTS = 16


class PairSums(NamedTuple):
    """The pairs of small numbers, from -1 up, that have rows."""

    first: Array
    second: Array
    sums: Array
    """A line of the rows; with weights, also one of their sum and one of the sum of squares."""

    @classmethod
    def of(cls, first: Array, second: Array, measures: list[Array | None]) -> "PairSums":
        """Add up each of some measures by pair. None is 1 for all."""
        width = int(second.max(initial=0)) + 2
        cells = first.astype(np.intp)
        cells *= width
        cells += second
        cells += width + 1
        sums = [np.bincount(cells, each) for each in measures]
        used = np.flatnonzero(sums[0] > 0)
        pairs = (np.int16(each - 1) for each in np.divmod(used, width))
        return cls(*pairs, np.array([each[used] for each in sums], np.float64))  # type: ignore[call-arg, arg-type]

    @property
    def weight(self) -> Array:
        return weight_of(self.sums)

    def renumbered(self, numbers: Any) -> "PairSums":
        """Return pairs of classes under other numbers. -1 stays."""
        table = np.append(numbers, -1).astype(np.int16)
        return PairSums(table[self.first], table[self.second], self.sums)


def weight_of(sums: Array) -> Array:
    """Return the rows as whole numbers, or else the sum of their weights."""
    weight: Array = sums[1] if len(sums) > 1 else sums[0].astype(np.int64)
    return weight


class PairCounter:
    def __init__(self) -> None:
        self._parts: list[PairSums] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def count(self, first: Array, second: Array, weight: Array | None) -> None:
        with np.errstate(over="ignore"):  # of the squares, which only intervals use and check
            measures = [None] if weight is None else [None, weight, weight * weight]
        self.add(PairSums.of(first, second, [*measures]))

    def add(self, part: PairSums) -> None:
        self._parts.append(part)
        if len(self._parts) > _MOST_PARTS:
            self.total()

    def total(self) -> PairSums:
        if len(self._parts) > 1:
            first, second, sums = (np.hstack(each) for each in zip(*self._parts, strict=True))
            self._parts = [PairSums.of(first, second, list(sums))]
        return self._parts[0]


@dataclass
class ClassStats:
    """What one task counted."""

    codes: ClassCodes | None
    """Those of its own, where the classes are found as they come."""
    cells: PairCounter = field(default_factory=PairCounter)
    ranks: PairCounter = field(default_factory=PairCounter)
    off_one: float = 0.0


class ClassCounts(NamedTuple):
    """What all rows say."""

    codes: ClassCodes
    multilabel: bool
    cells: PairSums
    """By true and predicted class. Of several labels, a miss or a false alarm has -1 for one."""
    ranks: PairSums | None
    """By how many classes score above the true one, and level with it, itself included. Of several
    labels, by whether any is wrong. None for single hard predictions."""
    off_one: float
    """How far a row's scores are from adding up to 1, on average."""
