"""Which label values are positive, which negative, and whether they make sense together."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError, did_you_mean
from scoresweep.core.options import Options
from scoresweep.io.arrow.convert import Mask, either, factorize, nans, nulls, spread, to_numpy
from scoresweep.io.arrow.text import NULL_WORDS, decoding
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import Source
from scoresweep.scan.columns.label_text import as_spelt, canonical, two_spellings, whole_number
from scoresweep.scan.stats import LISTED_LABELS, ScanStats

_NEGATIVE, _POSITIVE, _MISSING = 0, 1, 2
# These letters mean 1 and 0, unless the user names a positive label: then they may be codes.
_LETTERS = {"t": "1", "f": "0", "y": "1", "n": "0"}
_PADDED = re.compile(r"\+?0+([01])")
_PLAIN_PAIRS = ({"1", "0"}, {"1", "-1"}, {"t", "f"}, {"y", "n"})
"""The labels whose positive one need not be named."""


def check_label_type(name: str, source: Source) -> None:
    for kind, file in source.types[name].items():
        if kind_of(kind) in ("other", "date", "timestamp"):
            raise InputError(
                f"Column {name!r} of {file} holds {kind}, which cannot be a label. "
                "Name a column of booleans, numbers or text."
            )


class IgnoredLabels:
    """The label values of `ignore`, whose rows are left out."""

    def __init__(self, ignore: Any, key: Callable[[Any], str | None] = canonical) -> None:
        """`key` spells a label one way."""
        values = [] if ignore is None else ignore
        self._key = key
        self.keys: set[str] = set()
        for value in values if _is_many(values) else [values]:
            text = None if _is_many(value) else key(value)
            if text is None:
                raise InputError(f"ignore must be a label value, or a list of them, not {value!r}.")
            self.keys.add(text)

    def __bool__(self) -> bool:
        return bool(self.keys)

    def __contains__(self, value: Any) -> bool:
        return self._key(value) in self.keys

    def rows(self, array: pa.Array, name: str) -> Mask:
        """Return which rows of a column of labels have one of them."""
        with decoding(f"Column {name!r}"):
            distinct, indices, used = factorize(array)
            values = distinct.to_pylist()
        return spread(np.array([value in self for value in values], bool), indices, used)


class LabelReader:
    """The meaning of label values, for the label column and for hard predictions alike."""

    def __init__(self, options: Options) -> None:
        positive = options.positive
        if _is_many(positive):
            raise InputError(f"positive takes one label value, not {positive!r}.")
        negatives = [] if options.negative is None else options.negative
        if not _is_many(negatives):
            negatives = [negatives]
        self._named_positive = None if positive is None else as_spelt(positive)
        self.positive = "1" if positive is None else _canonical_option(positive, "positive")
        self._negatives = {
            _canonical_option(value, "negative"): as_spelt(value) for value in negatives
        }
        """The user's spelling of each negative label, by its canonical one."""
        self._one_vs_rest = options.one_vs_rest
        if self._negatives and self._one_vs_rest:
            raise InputError(
                "Give negative (--negative) or one_vs_rest (--one-vs-rest), not both: the first "
                "leaves other labels out, and the second counts them as negative."
            )
        if self.positive in self._negatives:
            raise InputError(
                f"The label {self._negatives[self.positive]!r} cannot be both positive and "
                "negative. Name the positive one with positive (--positive)."
            )
        self.ignored = IgnoredLabels(options.ignore)
        for value in (self._named_positive, *self.negatives):
            if value in self.ignored:
                raise InputError(
                    f"The label {value!r} names a class, so its rows cannot be left out with "
                    "ignore (--ignore). Name it once."
                )
        self._is_positive_a_text = isinstance(positive, str)
        self._one_is_positive = (
            self._class_of("1") == _POSITIVE and self._class_of("0") == _NEGATIVE
        )

    @property
    def negatives(self) -> list[str]:
        return list(self._negatives.values())

    @property
    def null_words(self) -> tuple[str, ...]:
        """The cells of a CSV file that are missing labels: "NA" and the like, unless named."""
        named = {self.positive, *self._negatives, *self.ignored.keys}
        return tuple(word for word in NULL_WORDS if word.casefold() not in named)

    def read(
        self, array: pa.Array, name: str, stats: ScanStats, unused: Mask | None = None
    ) -> tuple[NDArray[np.uint8], Mask | None]:
        """Return 1 for each positive row and 0 for each negative one, and where neither is.

        The rows in `unused` may hold anything.
        """
        binary = _zeros_and_ones(array) if self._one_is_positive else None
        if binary is None:
            return self._read_any_values(array, name, stats, unused)
        is_bool = kind_of(array.type) == "bool"
        if binary.zero_count:
            stats.note_label("0", "False" if is_bool else "0", name)
        if binary.one_count:
            stats.note_label("1", "True" if is_bool else "1", name)
        return binary.ones.view(np.uint8), binary.missing

    def _read_any_values(
        self, array: pa.Array, name: str, stats: ScanStats, unused: Mask | None
    ) -> tuple[NDArray[np.uint8], Mask | None]:
        with decoding(f"Column {name!r}"):
            distinct, indices, used = factorize(array)
            values = distinct.to_pylist()
        classes = np.empty(len(distinct), np.uint8)
        matters = np.ones(len(used), bool) if unused is None else np.isin(used, indices[~unused])
        for place, stored in enumerate(values):
            value = canonical(stored)
            classes[place] = self._class_of(value)
            if value is None or not matters[place]:
                continue
            if value == self.positive and isinstance(stored, str) and self._may_be_a_code(stored):
                stats.number_spellings.add((name, stored.strip()))
            is_named = value == self.positive or value in self._negatives
            if is_named or len(stats.labels) <= LISTED_LABELS:
                stats.note_label(value, as_spelt(stored), name)
            elif not self._allows_many:
                self._refuse_if_unclear(stats, None)  # no later row can make sense of so many
        row_classes = spread(classes, indices, used)
        return row_classes, (row_classes == _MISSING if _MISSING in classes else None)

    def _may_be_a_code(self, text: str) -> bool:
        """Whether a spelling of the positive label could be another code. 0 and 1 have many."""
        return self._is_positive_a_text and whole_number(text.strip()) not in (None, "0", "1", "-1")

    @property
    def _allows_many(self) -> bool:
        """Whether the user has said what more than two labels mean."""
        return bool(self._one_vs_rest or self._negatives)

    def _class_of(self, value: str | None) -> int:
        if value and self._named_positive is None and value not in self._negatives:
            value = _LETTERS.get(value, _unpadded(value))
        if value == self.positive:
            return _POSITIVE
        if value is None or (self._negatives and value not in self._negatives):
            return _MISSING
        return _NEGATIVE

    def check(self, stats: ScanStats, source: str) -> list[str]:
        """Refuse label values whose meaning is unclear, and return any warnings."""
        self._refuse_if_unclear(stats, source)
        if doubt := two_spellings(stats.number_spellings, canonical):
            raise InputError(
                f"{doubt} If they are one label, spell it one way. If not, rename one of them."
            )
        if not self.unnamed(stats):  # No label was left out, so none can have been misspelt.
            return []
        unseen = [text for value, text in self._negatives.items() if value not in stats.labels]
        return [
            f"No row has the negative label {text!r}: {_describe_labels(stats, source)}."
            for text in unseen
        ]

    def check_so_far(self, stats: ScanStats, source: str) -> None:
        """Refuse label values that are unclear, even if the positive one is still to come."""
        if self._named_positive is None or not self._allows_many:
            self._refuse_if_unclear(stats, source)

    def unnamed(self, stats: ScanStats) -> list[str]:
        """Return the values seen that are neither positive nor negative."""
        return [text for value, text in stats.labels.items() if self._class_of(value) == _MISSING]

    def _refuse_if_unclear(self, stats: ScanStats, source: str | None) -> None:
        values = stats.labels.keys()
        others = values - {self.positive}
        if self._named_positive is None:
            unpadded = set(map(_unpadded, values))
            is_plain = any(unpadded <= pair for pair in _PLAIN_PAIRS)
            true_is_named_negative = values & self._negatives.keys() & {"t", "y"}
            if not is_plain or true_is_named_negative:
                raise InputError(
                    "It is not clear which label is the positive one: "
                    f"{_describe_labels(stats, source)}. Name it with positive (--positive)"
                    + (", or leave -100 out with ignore (--ignore)." if "-100" in values else ".")
                )
        elif len(others) > 1 and self.positive not in values:
            raise InputError(
                f"No row has the positive label {self._named_positive!r}: "
                f"{_describe_labels(stats, source)}."
                + did_you_mean(self._named_positive, stats.labels.values())
            )
        elif len(others) > 1 and not self._allows_many:
            raise InputError(
                f"There are more than two labels: {_describe_labels(stats, source)}. Name the "
                "negative ones with negative (--negative) and leave out the rest with "
                f'missing="drop" (--missing drop), or count all but {self._named_positive!r} as '
                "negative with one_vs_rest=True (--one-vs-rest)."
            )


def _unpadded(value: str) -> str:
    """Return "1" for "001", and "0" for "00"."""
    match = _PADDED.fullmatch(value)
    return match[1] if match else value


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _canonical_option(value: Any, option: str) -> str:
    text = canonical(value)
    if text is None:
        raise InputError(f"{option} must be a label value, not {value!r}.")
    return text


def _describe_labels(stats: ScanStats, source: str | None) -> str:
    """Return a clause that lists the labels that were seen, column by column."""
    by_column: dict[str, list[str]] = {}
    for value, spelling in list(stats.labels.items())[:LISTED_LABELS]:
        by_column.setdefault(stats.label_columns[value], []).append(repr(spelling[:60]))
    of_source = f" of {source}" if source else ""
    clauses: list[str] = []
    for column, spellings in (by_column or {"label": ["nothing"]}).items():
        lead = f"and {column!r} also" if clauses else f"column {column!r}{of_source} holds"
        clauses.append(f"{lead} {', '.join(sorted(spellings))}")
    more = " and more" if len(stats.labels) > LISTED_LABELS else ""
    return ", ".join(clauses) + more


class _BinaryLabels(NamedTuple):
    ones: Mask
    missing: Mask | None
    zero_count: int
    one_count: int


def _zeros_and_ones(array: pa.Array) -> _BinaryLabels | None:
    """Read the usual labels with no hashing. Return None if there is any value but 0 and 1."""
    if not isinstance(array, pa.BooleanArray | pa.NumericArray):
        return None
    values = to_numpy(array)
    null = nulls(array)
    if values.itemsize == 1 and values.view(np.uint8).max() <= 1:  # bytes that serve as they are
        ones = values.view(bool) if null is None else values.view(bool) & ~null
        one_count = int(np.count_nonzero(ones))
        return _BinaryLabels(ones, null, len(array) - array.null_count - one_count, one_count)
    ones = values == 1
    zeros = values == 0
    missing = either(null, nans(values))
    missing_count = 0
    if missing is not None:
        ones &= ~missing
        zeros &= ~missing
        missing_count = int(np.count_nonzero(missing))
    zero_count = int(np.count_nonzero(zeros))
    one_count = int(np.count_nonzero(ones))
    if zero_count + one_count + missing_count < len(array):
        return None
    return _BinaryLabels(ones, missing, zero_count, one_count)
