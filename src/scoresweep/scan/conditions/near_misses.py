"""Stored texts that a condition misses only by letter case or spaces.

Matching is exact, so a near miss is refused until some condition on its column names it.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import Mask, compute, texts, truths
from scoresweep.io.arrow.text import fold
from scoresweep.io.arrow.types import kind_of

_SMALL_DICTIONARY = 256
_SPACE = ord(" ")
_LETTERS = 26


class Spellings:
    """The words of one condition."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = set(words)
        self.named = set(self._words)
        """The spellings that any condition on the column has. None of them is a near miss."""
        self._folded = {fold(word) for word in self._words if word.lower() != word.upper()}
        """The words that have letters, with no regard to case."""
        self._all_ascii = all(word.isascii() for word in self._words)
        self._lower = texts([word.strip().lower() for word in self._words])
        self._other_case = _first_letter_of_other_case("".join(self._words))
        self.usual = {
            spelling
            for word in self._words
            for spelling in (word, word.lower(), word.upper(), word.title())
        }
        """The spellings that a query is asked for, so that a near miss in them is seen."""

    def near_misses(self, array: pa.Array) -> Mask | None:
        """Return the rows that differ from a word only in case or spaces, or None if none does."""
        if not self._folded or kind_of(array.type) != "text":
            return None
        is_dictionary = isinstance(array, pa.DictionaryArray)
        values = array.dictionary if is_dictionary else array
        if (is_dictionary and len(values) <= _SMALL_DICTIONARY) or not self._all_ascii:
            candidates = self._among_distinct(values)
        elif self._may_be_misspelt(values):
            pc = compute()
            bare = pc.ascii_lower(pc.ascii_trim_whitespace(values))
            candidates = self._among_distinct(values.filter(pc.is_in(bare, self._lower)))
        else:
            return None
        if not candidates:
            return None
        # A dictionary may hold values that no row has.
        rows = truths(compute().is_in(array, value_set=texts(candidates)))
        return rows if rows.any() else None

    def may_lie_between(self, low: str, high: str) -> bool:
        """Tell whether some spelling of a word is in a range of texts."""
        if self._folded and low[:1] <= " ":  # The range holds texts that start with a space.
            return True
        return any(_has_spelling_between(word, low, high) for word in self._words)

    def _among_distinct(self, values: pa.Array) -> list[str]:
        """Try each distinct value in Python, which knows every alphabet."""
        # They are read as bytes, since some may not be valid text.
        distinct = values.unique().cast(pa.large_binary()).to_pylist()
        stored = [value.decode(errors="replace") for value in distinct if value is not None]
        return [text for text in stored if text not in self.named and fold(text) in self._folded]

    def _may_be_misspelt(self, values: pa.Array) -> bool:
        """Look in the array's bytes for the other case, or a space at an end, without hashing."""
        if self._other_case is None:
            return True
        _, offset_buffer, text_buffer = values.buffers()
        offset_type = np.int64 if values.type == pa.large_string() else np.int32
        offsets = np.frombuffer(offset_buffer, offset_type)[values.offset :][: len(values) + 1]
        text = np.frombuffer(text_buffer, np.uint8)[offsets[0] : offsets[-1]]
        if text.min(initial=_SPACE + 1) <= _SPACE:
            edges = offsets - offsets[0]
            ends = text.take(np.concatenate([edges[:-1], edges[1:] - 1]), mode="clip")
            if ends.min() <= _SPACE:
                return True
        # Bytes before the first letter wrap around, and so become large.
        places_in_alphabet = text - np.uint8(ord(self._other_case))
        return bool(places_in_alphabet.min(initial=_LETTERS) < _LETTERS)


def _first_letter_of_other_case(text: str) -> str | None:
    """Return "A" for text in lower case, "a" for text in upper case, and None for a mixture."""
    if text.islower():
        return "A"
    return "a" if text.isupper() else None


def _has_spelling_between(word: str, low: str, high: str) -> bool:
    """Spell a word a letter at a time in either case, keeping the starts that are in the range."""
    starts = {""}
    for letter in word:
        longer = {start + case for start in starts for case in (letter.lower(), letter.upper())}
        starts = {start for start in longer if low[: len(start)] <= start <= high[: len(start)]}
        if not starts:
            return False
        if any(not low.startswith(start) and not high.startswith(start) for start in starts):
            return True
    return any(low.rstrip() <= start for start in starts)


def refuse_near_misses(near_misses: Mapping[str, str], source_name: str) -> None:
    """Refuse conditions that nearly name a stored value. They are given as typed."""
    sentences = [
        f"The condition {typed!r} takes {stored!r} in {source_name} for another value, though it "
        "differs only in letter case or spaces."
        for typed, stored in near_misses.items()
    ]
    if sentences:
        raise InputError(
            f"{' '.join(sentences)} If it means the same, add it in quotes, after a comma. If it "
            "does not, name it in another condition on that column, such as one with !=."
        )
