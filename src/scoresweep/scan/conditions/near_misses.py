"""Stored texts that a condition misses only by letter case or spaces.

Matching stays exact. A near miss only gets a warning, so the search for one is kept cheap.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from scoresweep.io.arrow.convert import compute, texts, truths
from scoresweep.io.arrow.text import fold
from scoresweep.io.arrow.types import kind_of

_SMALL_DICTIONARY = 256
_ROWS_TRIED_FOR_SPACES = 1 << 12
_MOST_CANDIDATES = 9
_LETTERS = 26


class Spellings:
    """The words of one condition."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = set(words)
        self._folded = {fold(word) for word in self._words if word.lower() != word.upper()}
        """The words that have letters, with no regard to case."""
        self._all_ascii = all(word.isascii() for word in self._words)
        self._exact = texts(list(self._words))
        self._lower = texts([word.lower() for word in self._words])
        self._other_case = _first_letter_of_other_case("".join(self._words))
        self.usual = {
            spelling
            for word in self._words
            for spelling in (word, word.lower(), word.upper(), word.title())
        }
        """The spellings whose rows must not be skipped unread, or they would get no warning."""

    def near_miss(self, array: pa.Array) -> str | None:
        """Return a stored text that differs from one of the words only in case or spaces."""
        if not self._folded or kind_of(array.type) != "text":
            return None
        is_dictionary = isinstance(array, pa.DictionaryArray)
        values = array.dictionary if is_dictionary else array
        if (is_dictionary and len(values) <= _SMALL_DICTIONARY) or not self._all_ascii:
            candidates = self._among_distinct(values)
        else:
            candidates = self._among_many(values)
        if not candidates:
            return None
        if not is_dictionary:
            return candidates[0]
        # A dictionary may hold values that no row has.
        rows = truths(compute().is_in(array, value_set=texts(candidates)))
        return str(array[int(rows.argmax())].as_py()) if rows.any() else None

    def _among_distinct(self, values: pa.Array) -> list[str]:
        """Try each distinct value in Python, which knows every alphabet."""
        # They are read as bytes, since some may not be valid text.
        distinct = values.unique().cast(pa.large_binary()).to_pylist()
        stored = [value.decode(errors="replace") for value in distinct if value is not None]
        return [text for text in stored if text not in self._words and fold(text) in self._folded]

    def _among_many(self, values: pa.Array) -> list[str]:
        """Seek another case in all values; and spaces, which pad a whole column, in the first."""
        pc = compute()
        first = values[:_ROWS_TRIED_FOR_SPACES]
        alike = first.filter(pc.is_in(pc.ascii_lower(pc.ascii_trim_whitespace(first)), self._lower))
        if len(values) > len(first) and self._may_have_other_case(values):
            alike_in_case = values.filter(pc.is_in(pc.ascii_lower(values), self._lower))
            alike = pa.concat_arrays([alike, alike_in_case])
        inexact = alike.filter(pc.invert(pc.is_in(alike, self._exact)))
        candidates: list[str] = inexact[:_MOST_CANDIDATES].to_pylist()
        return candidates

    def _may_have_other_case(self, values: pa.Array) -> bool:
        """Look in the array's bytes for a letter of the other case, without hashing any value."""
        if self._other_case is None:
            return True
        _, offset_buffer, text_buffer = values.buffers()
        offset_type = np.int64 if values.type == pa.large_string() else np.int32
        offsets = np.frombuffer(offset_buffer, offset_type)
        start = offsets[values.offset]
        stop = offsets[values.offset + len(values)]
        text = np.frombuffer(text_buffer, np.uint8)[start:stop]
        # Bytes before the first letter wrap around, and so become large.
        places_in_alphabet = text - np.uint8(ord(self._other_case))
        return bool(places_in_alphabet.min(initial=_LETTERS) < _LETTERS)


def _first_letter_of_other_case(text: str) -> str | None:
    """Return "A" for text in lower case, "a" for text in upper case, and None for a mixture."""
    if text.islower():
        return "A"
    return "a" if text.isupper() else None


def condition_warnings(near_misses: Mapping[str, str]) -> list[str]:
    """Word the stored value that each condition, as typed, nearly names."""
    return [
        f"The condition {typed!r} takes {stored!r} for another value, though it differs only in "
        "letter case or spaces. If it means the same, add it in quotes, after a comma."
        for typed, stored in near_misses.items()
    ]
