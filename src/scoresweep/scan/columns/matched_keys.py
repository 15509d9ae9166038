"""Which of a joined table's keys the log has: exactly, or only in another spelling."""

import mmap
import threading
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from scoresweep.io.arrow.convert import Mask, nulls, wrap
from scoresweep.io.arrow.key_hash import Words
from scoresweep.io.arrow.key_map import KeyMap, Rows, SpillLimit, Values
from scoresweep.io.spill_file import SpillFile

_BLOCK_KEYS = 64 * mmap.ALLOCATIONGRANULARITY
"""So many marks of a spill file are mapped into memory at once."""
_INDEXING = threading.Lock()


class MatchedKeys:
    """A mark for each of a table's keys, by its code. Any number of threads may set them.

    A mark is a whole byte, so that setting one needs no lock.
    """

    def __init__(self, count: int, limit: SpillLimit | None) -> None:
        self._count = count
        self._file = None
        if limit is None or count <= limit.memory // 2:
            self._marks = np.zeros(count, bool)
            return
        self._marks = np.zeros(0, bool)
        self._file = SpillFile(limit.folder)
        # Writing the zeros claims the disk now. A full disk under a mapping kills the process.
        for _ in range(0, count, _BLOCK_KEYS):
            self._file.write(memoryview(bytes(_BLOCK_KEYS)), self._file.reserve(_BLOCK_KEYS))

    @property
    def nbytes(self) -> int:
        return self._marks.nbytes

    def __len__(self) -> int:
        """Count the keys that are marked."""
        if self._file is None:
            return int(np.count_nonzero(self._marks))
        starts = range(0, self._count, _BLOCK_KEYS)
        return sum(int(np.count_nonzero(self._block(start))) for start in starts)

    def __contains__(self, code: int) -> bool:
        if self._file is None:
            return bool(self._marks[code])
        place = code % _BLOCK_KEYS
        return bool(self._block(code - place)[place])

    def mark(self, codes: Rows) -> None:
        if self._file is None:
            self._marks[codes] = True
            return
        blocks, places = np.divmod(codes, _BLOCK_KEYS)
        for block in np.flatnonzero(np.bincount(blocks)).tolist():
            self._block(block * _BLOCK_KEYS)[places[blocks == block]] = True

    def update(self, other: "MatchedKeys") -> None:
        """Add the marks of a Dask task, which are always in memory."""
        self._marks |= other._marks  # noqa: SLF001

    def _block(self, start: int) -> Mask:
        assert self._file is not None
        return np.frombuffer(self._file.view(start, _BLOCK_KEYS), bool)


class NearKeys:
    """Finds rows whose keys miss a table's only by letter case, spaces or leading zeros."""

    def __init__(
        self, table: KeyMap, loose_hashes: Callable[[pa.Array], Words], limit: SpillLimit | None
    ) -> None:
        self._table = table
        self._loose_hashes = loose_hashes
        self._limit = limit and limit._replace(memory=limit.memory // 4)
        self._codes: KeyMap | None = None
        """The table's codes by their keys' loose hashes. A log that matches whole needs none."""

    @property
    def nbytes(self) -> int:
        """About the most memory that it will hold."""
        return min(self._table.nbytes, 2 * self._limit.memory) if self._limit else 0

    def find(self, keys: pa.Array, matched_rows: Rows) -> tuple[Rows, Values]:
        """Return the rows that nearly match, and the codes of the keys that they miss."""
        null = nulls(keys)
        missed = np.ones(len(keys), bool) if null is None else ~null
        missed[matched_rows] = False
        if not missed.any():
            return matched_rows[:0], matched_rows[:0]
        with _INDEXING:
            if self._codes is None:
                self._codes = KeyMap(pa.uint64(), self._hashed_keys(), np.minimum, self._limit)
        rows, codes, _ = self._codes.find(wrap(self._loose_hashes(keys)))
        return rows[missed[rows]], codes[missed[rows]]

    def _hashed_keys(self) -> Iterator[tuple[pa.Array, Values]]:
        first_code = 0
        for keys in self._table.keys():  # noqa: SIM118
            yield wrap(self._loose_hashes(keys)), np.arange(first_code, first_code + len(keys))
            first_code += len(keys)
