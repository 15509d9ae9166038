"""A hash table of 64-bit keys that is probed a whole array at a time."""

import numpy as np
from numpy.typing import NDArray

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class KeyTable:
    """Numbers keys 0, 1, 2... as they are added. Not thread-safe while it grows.

    Arrow's `index_in` builds its table again for every batch, which is quadratic in a long log.
    """

    def __init__(self, slots_per_key: int = 4) -> None:
        self._slots_per_key = slots_per_key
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
        places = self._homes(keys)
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
        if (wanted := self._size * self._slots_per_key) > len(self._slots):
            self._slots = np.full(1 << wanted.bit_length(), -1, np.int32)
            first = 0
        codes = np.arange(first, self._size, dtype=np.int32)
        places = self._homes(self._keys[first : self._size])
        while len(codes):
            free = self._slots[places] < 0
            self._slots[places[free]] = codes[free]  # of several that want a slot, one gets it
            lost = self._slots[places] != codes
            codes, places = codes[lost], (places[lost] + 1) & (len(self._slots) - 1)

    def _homes(self, keys: NDArray[np.int64]) -> NDArray[np.int64]:
        mixed = keys.view(np.uint64) * _GOLDEN
        mixed >>= np.uint64(65 - len(self._slots).bit_length())
        return mixed.view(np.int64)
