"""Which class a value names, and the number of each class."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError, did_you_mean, some_of
from scoresweep.io.arrow.convert import factorize
from scoresweep.io.arrow.key_table import few_values
from scoresweep.io.arrow.text import decoding, fold
from scoresweep.kernels.classes import UNSEEN, look_up_codes
from scoresweep.scan.columns.label_text import canonical, whole_number

MOST_CLASSES = 1000
NO_CLASS = -1

_LISTED_CLASSES = 12
_PRINTED_LIST = re.compile(
    r"""\[(.*[,'"].*|[\d.\s]*)\] | \{(.*[,'"].*)?\} | \(['"].*\)""", re.VERBOSE | re.DOTALL
)
"""A list as Python, NumPy, JSON, Spark or PostgreSQL print it. "[CLS]" and "(0, 5]" are none."""


def class_key(value: Any) -> str | None:
    """Spell a class one way, so that 1, 1.0 and " 1" are one, and "a" is not "A"; None if none."""
    if value is None or value != value:
        return None
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    text = str(int(value) if isinstance(value, int | np.bool_) else value).strip()
    return whole_number(text) or text or None


def listing(classes: list[Any]) -> str:
    """List the first classes for a message, and count the others."""
    return some_of([repr(value) for value in classes], _LISTED_CLASSES)


def too_many(what: str) -> InputError:
    """Return the error for more classes than are allowed. `what` starts its message."""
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
        """For each class that was not given, the column and the place where it was first read."""
        self._by_key: dict[str | None, int] = {None: NO_CLASS}
        self._by_value: dict[str, dict[Any, int]] = {}
        """The stored values that have been read so far, by column."""
        self.number_spellings: set[tuple[str, str]] = set()
        """The texts among them that read as whole numbers, each after its column."""
        self.is_open = given is None
        """Whether a new value becomes a new class."""
        self._advice = advice
        values = [] if given is None else list(given)
        texts_given = {value.strip() for value in values if isinstance(value, str)}
        spellings = Counter(map(class_key, texts_given))
        self._exact = {text for text in texts_given if spellings[class_key(text)] > 1}
        """The given texts that are one number and different classes, as "1.0" and "1.00" are."""
        for value in values:
            self._add(value.item() if isinstance(value, np.generic) else value)
        # Labels are matched as in `evaluate`, "Fraud" to "fraud", where that can only mean one.
        loose_keys = [self._loose_key(value) for value in self.classes]
        uses = Counter(loose_keys)
        self._by_loose_key = {
            key: number for number, key in enumerate(loose_keys) if uses[key] == 1
        }

    def __len__(self) -> int:
        return len(self.classes)

    def key(self, value: Any) -> str | None:
        """Spell a class one way, as `class_key` does unless the given classes tell it apart."""
        if isinstance(value, str) and value.strip() in self._exact:
            return value.strip()
        return class_key(value)

    def _loose_key(self, value: Any) -> str | None:
        """Spell a class with no regard to case. Only among two classes is "yes" the same as 1."""
        return canonical(value) if len(self) == 2 else fold(class_key(value) or "")

    def _add(self, value: Any) -> None:
        key = None if isinstance(value, list | tuple | dict) else self.key(value)
        if key is None:
            raise InputError(f"A class must be a text or a number, not {value!r}.")
        if key in self._by_key:
            raise InputError(f"The class {value!r} is named twice. Name each once.")
        if len(self) == MOST_CLASSES:
            raise too_many(f"{value!r} is class number {MOST_CLASSES + 1:,}")
        self._by_key[key] = len(self)
        self.classes.append(value)

    def find(self, value: Any) -> int | None:
        """Return the number of a value's class, NO_CLASS if it is missing, or else None."""
        number = self._by_key.get(self.key(value))
        return self._by_loose_key.get(self._loose_key(value)) if number is None else number

    def number(self, value: Any, column: str, place: str) -> int:
        """Return the number of the class of a value that was read, which may be a new one."""
        if isinstance(value, str) and whole_number(value.strip()):
            self.number_spellings.add((column, value.strip()))
        number = self.find(value)
        if number is not None:
            return number
        held = f"Column {column!r} holds {value!r} at {place}"
        if isinstance(value, str) and _PRINTED_LIST.fullmatch(value.strip()):
            raise InputError(
                f"{held}, which is a list written as text. Store lists as Parquet or JSON Lines, "
                "or give a column of 0 and 1 for each label (--label, repeated). If each such text "
                "is one class, name the classes (--class)."
            )
        if not self.is_open:
            hint = did_you_mean(str(value), map(str, self.classes))
            raise InputError(
                f"{held}, which is none of the classes: {listing(self.classes)}.{hint} "
                f"{self._advice}"
            )
        if len(self) == MOST_CLASSES:
            raise too_many(f"{held}, which is class number {MOST_CLASSES + 1:,}")
        self._add(value)
        self._origins.append((column, place))
        return len(self) - 1

    def encode(
        self, array: pa.Array, column: str, place: Callable[[int], str]
    ) -> NDArray[np.int16]:
        """Return the number of each value's class, and NO_CLASS where it is missing.

        `place` words where a row is, for messages.
        """
        codes = np.empty(len(array), np.int16)
        if not len(array):
            return codes
        with decoding(f"Column {column!r}"):
            if few := few_values(array):
                values, indices, first = few
                used = np.arange(len(values))
            else:
                values, indices, used = factorize(array)
                first = 0
            table = np.full(used[-1] + 1, UNSEEN, np.int16)
            seen = self._by_value.setdefault(column, {})
            if seen and len(values) <= 4 * MOST_CLASSES:
                table[used] = [seen.get(value, UNSEEN) for value in values.to_pylist()]
            row = 0
            # The kernel stops at each value that is new, so that its first row is known.
            while (row := look_up_codes(table, indices, first, row, codes)) < len(codes):
                index = int(indices[row]) - first
                value = values[int(used.searchsorted(index))].as_py()
                table[index] = seen[value] = self.number(value, column, place(row))
        return codes

    def adopt(self, other: "ClassCodes") -> list[int]:
        """Take in the classes that another has found, and return their numbers here."""
        origins = other._origins  # noqa: SLF001
        return [
            self.number(value, column, place)
            for value, (column, place) in zip(other.classes, origins, strict=True)
        ]


def in_order(classes: list[Any], untyped: bool) -> tuple[list[Any], list[int]]:
    """Return the classes that were read, all of one type, and the order that sorts them.

    `untyped` text, as of a CSV file, becomes numbers if it can. Numbers sort by value.
    """
    keys = [str(class_key(value)) for value in classes]
    if len(set(map(type, classes))) > 1 or untyped:
        all_whole = all(map(whole_number, keys))
        classes = [int(key) for key in keys] if all_whole else list(keys)
    else:
        classes = [value.strip() if isinstance(value, str) else value for value in classes]
    places = range(len(classes))
    if not are_numbers(classes):
        return classes, sorted(places, key=lambda place: keys[place])
    return classes, sorted(places, key=lambda place: (_as_number(classes[place]), keys[place]))


def are_numbers(classes: list[Any]) -> bool:
    return not any(math.isnan(_as_number(value)) for value in classes)


def _as_number(value: Any) -> Any:
    try:
        return value if isinstance(value, Real) else float(value)
    except (TypeError, ValueError):
        return math.nan
