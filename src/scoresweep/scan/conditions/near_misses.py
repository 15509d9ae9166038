"""Values that a condition misses only by how they are spelt. Matching stays exact."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from scoresweep.arrow.convert import compute, texts, truths
from scoresweep.arrow.text import fold
from scoresweep.arrow.types import kind_of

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
