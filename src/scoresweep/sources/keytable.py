"""A hash table of 64-bit keys that is probed a whole array at a time."""

import numpy as np
from numpy.typing import NDArray

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SLOTS_PER_KEY = 3
_MARKS_PER_KEY = 16
_BLOCK = 1 << 15


class KeyTable:
    """Numbers keys 0, 1, 2... as they are added. Not thread-safe while it grows.

    Arrow's `index_in` builds its table again for every batch, which is quadratic in a long log.
    """

    def __init__(self) -> None:
        self._keys = np.empty(0, np.int64)
        self._size = 0
        self._slots = np.full(16, -1, np.int32)

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> NDArray[np.int64]:
        return self._keys[: self._size]

    def matches(self, keys: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
        """Return the places in `keys` of those that are in the table, and their codes."""
        places = _homes(keys, len(self._slots))
        codes = self._slots.take(places, mode="clip")
        rows = np.flatnonzero(codes >= 0)
        codes, places, keys = codes[rows], places[rows], keys[rows]
        probing = np.flatnonzero(self._keys[codes] != keys)
        while len(probing):
            places[probing] = (places[probing] + 1) & (len(self._slots) - 1)
            codes[probing] = found = self._slots[places[probing]]
            probing = probing[(found >= 0) & (self._keys[found] != keys[probing])]
        hit = codes >= 0
        return rows[hit], codes[hit]

    def encode(self, keys: NDArray[np.int64]) -> NDArray[np.int32]:
        """Return each key's code, adding the keys that are new."""
        rows, found = self.matches(keys)
        if len(rows) == len(keys):
            return found
        codes = np.full(len(keys), -1, np.int32)
        codes[rows] = found
        absent = codes < 0
        new, inverse = np.unique(keys[absent], return_inverse=True)
        codes[absent] = self._size + inverse
        self._add(new)
        return codes

    def _add(self, new: NDArray[np.int64]) -> None:
        first, self._size = self._size, self._size + len(new)
        if self._size > len(self._keys):
            self._keys = np.resize(self._keys, max(self._size, 2 * first))
        self._keys[first : self._size] = new
        if (wanted := self._size * _SLOTS_PER_KEY) > len(self._slots):
            self._slots = np.full(1 << wanted.bit_length(), -1, np.int32)
            first = 0
        codes = np.arange(first, self._size, dtype=np.int32)
        places = _homes(self._keys[first : self._size], len(self._slots))
        while len(codes):
            free = self._slots[places] < 0
            self._slots[places[free]] = codes[free]  # of several that want a slot, one gets it
            lost = self._slots[places] != codes
            codes, places = codes[lost], (places[lost] + 1) & (len(self._slots) - 1)


class RareKeys(KeyTable):
    """A table for lookups that nearly all miss: a byte for each hash turns most away at once."""

    _marks: NDArray[np.bool_] | None = None

    def seal(self) -> None:
        """Prepare for `find`, after the last key is added."""
        self._marks = np.zeros(1 << (len(self) * _MARKS_PER_KEY + 1).bit_length(), bool)
        self._marks[_homes(self.keys, len(self._marks))] = True

    def find(self, keys: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
        """Return what `matches` does."""
        assert self._marks is not None
        marked = np.empty(len(keys), bool)
        for start in range(0, len(keys), _BLOCK):  # so that the hashes stay in the cache
            homes = _homes(keys[start : start + _BLOCK], len(self._marks))
            self._marks.take(homes, mode="clip", out=marked[start : start + _BLOCK])
        candidates = np.flatnonzero(marked)
        rows, codes = self.matches(keys[candidates])
        return candidates[rows], codes


def _homes(keys: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """Hash keys to places in a table whose size is a power of two."""
    mixed = keys.view(np.uint64) * _GOLDEN
    mixed >>= np.uint64(65 - size.bit_length())
    return mixed.view(np.int64)
