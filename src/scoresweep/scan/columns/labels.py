"""Which label values are positive, which negative, and whether they make sense together."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError, did_you_mean
from scoresweep.core.options import Options
from scoresweep.io.arrow.convert import Mask, either, factorize, nans, nulls, spread, to_numpy
from scoresweep.io.arrow.text import NULL_WORDS, decoding
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import Source
from scoresweep.scan.columns.label_text import as_spelt, canonical
from scoresweep.scan.stats import LISTED_LABELS, ScanStats

_NEGATIVE, _POSITIVE, _MISSING = 0, 1, 2
# These are plain labels too, where no positive one is named. Where one is, they may be codes.
_LETTERS = {"t": "1", "f": "0", "y": "1", "n": "0"}
_PADDED = re.compile(r"\+?0+([01])")


def check_label_type(name: str, source: Source) -> None:
    for kind, file in source.types[name].items():
        if kind_of(kind) in ("other", "date", "timestamp"):
            raise InputError(
                f"Column {name!r} of {file} holds {kind}, which cannot be a label. "
                "Name a column of booleans, numbers or text."
            )


class LabelReader:
    """The meaning of label values, for the label column and for hard predictions alike."""

    def __init__(self, options: Options) -> None:
        positive, negative = options.positive, options.negative
        if _is_many(positive):
            raise InputError(f"positive takes one label value, not {positive!r}.")
        negatives = [] if negative is None else list(negative) if _is_many(negative) else [negative]
        self._given = None if positive is None else as_spelt(positive)
        self.positive = "1" if positive is None else _named(positive, "positive")
        self._negatives = {_named(value, "negative"): as_spelt(value) for value in negatives}
        self._rest = options.one_vs_rest
        if self._negatives and self._rest:
            raise InputError(
                "Give negative (--negative) or one_vs_rest (--one-vs-rest), not both: the first "
                "leaves other labels out, and the second counts them as negative."
            )
        if self.positive in self._negatives:
            raise InputError(
                f"The label {self._negatives[self.positive]!r} cannot be both positive and "
                "negative. Name the positive one with positive (--positive)."
            )
        self._usual = (self._class("0"), self._class("1")) == (_NEGATIVE, _POSITIVE)

    @property
    def negatives(self) -> list[str]:
        return list(self._negatives.values())

    @property
    def null_words(self) -> tuple[str, ...]:
        """The cells of a CSV file that are missing labels: "NA" and the like, unless named."""
        if self._given is None and not self._negatives:
            return NULL_WORDS
        named = {self.positive, *self._negatives}
        return tuple(word for word in NULL_WORDS if word.casefold() not in named)

    def read(
        self, array: pa.Array, name: str, stats: ScanStats, unused: Mask | None = None
    ) -> tuple[NDArray[np.uint8], Mask | None]:
        """Return 1 for each positive row and 0 for each negative one, and where neither is.

        The rows in `unused` may hold anything.
        """
        if self._usual and (plain := _zeros_and_ones(array)) is not None:
            ones, null, counts = plain
            spellings = ("False", "True") if kind_of(array.type) == "bool" else "01"
            for digit, spelling, count in zip("01", spellings, counts, strict=True):
                if count:
                    stats.note_label(digit, spelling, name)
            return ones.view(np.uint8), null
        with decoding(f"Column {name!r}"):
            distinct, indices, used = factorize(array)
            values = distinct.to_pylist()
        table = np.empty(len(distinct), np.uint8)
        matters = np.ones(len(used), bool) if unused is None else np.isin(used, indices[~unused])
        for place, stored in enumerate(values):
            value = canonical(stored)
            table[place] = self._class(value)
            if value is None or not matters[place]:
                continue
            named = value == self.positive or value in self._negatives
            if named or len(stats.labels) <= LISTED_LABELS:
                stats.note_label(value, as_spelt(stored), name)
            elif not (self._rest or self._negatives):
                self._refuse_if_unclear(stats, None)  # no later row can make sense of so many
        classes = spread(table, indices, used)
        return classes, (classes == _MISSING if _MISSING in table else None)

    def _class(self, value: str | None) -> int:
        if self._given is None and value not in self._negatives:
            value = value and _LETTERS.get(value, _unpadded(value))
        if value == self.positive:
            return _POSITIVE
        if value is None or (self._negatives and value not in self._negatives):
            return _MISSING
        return _NEGATIVE

    def check(self, stats: ScanStats, source: str) -> list[str]:
        """Refuse label values whose meaning is unclear, and return any warnings."""
        self._refuse_if_unclear(stats, source)
        unseen = [text for value, text in self._negatives.items() if value not in stats.labels]
        return [
            f"No row has the negative label {text!r}: {_seen(stats, source)}." for text in unseen
        ]

    def check_so_far(self, stats: ScanStats, source: str) -> None:
        """Refuse label values that are unclear, even if the positive one is still to come."""
        if self._given is None or not (self._rest or self._negatives):
            self._refuse_if_unclear(stats, source)

    def unnamed(self, stats: ScanStats) -> list[str]:
        """Return the values seen that are neither positive nor negative."""
        return [text for value, text in stats.labels.items() if self._class(value) == _MISSING]

    def _refuse_if_unclear(self, stats: ScanStats, source: str | None) -> None:
        values = stats.labels.keys()
        others = values - {self.positive}
        if self._given is None:
            pairs = ({"1", "0"}, {"1", "-1"}, {"t", "f"}, {"y", "n"})
            plain = any({*map(_unpadded, values)} <= pair for pair in pairs)
            if not plain or values & self._negatives.keys() & {"t", "y"}:
                raise InputError(
                    f"It is not clear which label is the positive one: {_seen(stats, source)}. "
                    "Name it with positive (--positive)."
                )
        elif len(others) > 1 and self.positive not in values:
            raise InputError(
                f"No row has the positive label {self._given!r}: {_seen(stats, source)}."
                + did_you_mean(self._given, stats.labels.values())
            )
        elif len(others) > 1 and not (self._rest or self._negatives):
            raise InputError(
                f"There are more than two labels: {_seen(stats, source)}. Name the negative ones "
                'with negative (--negative) and leave out the rest with missing="drop" (--missing '
                f"drop), or count all but {self._given!r} as negative with one_vs_rest=True "
                "(--one-vs-rest)."
            )


def _unpadded(value: str) -> str:
    return padded[1] if (padded := _PADDED.fullmatch(value)) else value


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _named(value: Any, option: str) -> str:
    if (text := canonical(value)) is None:
        raise InputError(f"{option} must be a label value, not {value!r}.")
    return text


def _seen(stats: ScanStats, source: str | None) -> str:
    by_column: dict[str, list[str]] = {}
    for value, spelling in list(stats.labels.items())[:LISTED_LABELS]:
        by_column.setdefault(stats.label_columns[value], []).append(repr(spelling[:60]))
    (first, values), *rest = [*by_column.items()] or [("label", ["nothing"])]
    text = f"column {first!r}{f' of {source}' if source else ''} holds {', '.join(sorted(values))}"
    text += "".join(f", and {name!r} also {', '.join(sorted(more))}" for name, more in rest)
    return text + (" and more" if len(stats.labels) > LISTED_LABELS else "")


def _zeros_and_ones(array: pa.Array) -> tuple[Mask, Mask | None, tuple[int, int]] | None:
    """Return the ones, the missing rows and the counts of 0 and 1, if there is no other value."""
    if not isinstance(array, (pa.BooleanArray, pa.NumericArray)):
        return None
    values, null = to_numpy(array), nulls(array)
    if values.itemsize == 1 and values.view(np.uint8).max() <= 1:  # bytes that serve as they are
        ones = values.view(bool) if null is None else values.view(bool) & ~null
        count = int(np.count_nonzero(ones))
        return ones, null, (len(array) - array.null_count - count, count)
    ones, zeros = values == 1, values == 0
    absent = 0
    if (null := either(null, nans(values))) is not None:
        ones, zeros, absent = ones & ~null, zeros & ~null, int(np.count_nonzero(null))
    counts = int(np.count_nonzero(zeros)), int(np.count_nonzero(ones))
    return (ones, null, counts) if sum(counts) + absent == len(array) else None
