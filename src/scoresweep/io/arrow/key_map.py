"""A value for each of any number of keys, in bounded memory: the build side of a hash join.

Keys are gathered in a hash table. When that outgrows the memory, it is written to a spill file in
the order of the keys' hashes, and a new one starts. At the end, these runs are merged into small
tables, one for each range of hashes, which a look-up maps into memory one at a time.
"""

import math
import mmap
import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.io.arrow.convert import nulls, wrap
from scoresweep.io.arrow.key_hash import Words, table_hashes
from scoresweep.io.arrow.key_table import KeyTable
from scoresweep.io.spill_file import SpillFile
from scoresweep.kernels import hashing

Values = NDArray[Any]
Rows = NDArray[np.intp]

_BUCKET_BITS = 16
_BUCKETS = 1 << _BUCKET_BITS
_LEAST_PARTITION_BYTES = 1 << 16
_MOST_PARTITION_BYTES = 1 << 23
_FILTER_BITS_PER_KEY = 16
_RESERVED_BYTES_PER_KEY = 48
_ARRAY_ALIGNMENT = 64
_LISTED_KEYS = 1 << 16


class SpillLimit(NamedTuple):
    """How many bytes may be held, and the folder for the rest."""

    memory: int
    folder: str


class Matches(NamedTuple):
    """The rows whose keys are known, in no certain order."""

    rows: Rows
    values: Values
    codes: NDArray[Any]
    """Each key's number, below the map's length."""


class KeyMap:
    """Built once, and then read from any thread. It can be pickled if it has no `limit`."""

    def __init__(
        self,
        data_type: pa.DataType,
        batches: Iterable[tuple[pa.Array, Values]],
        combine: np.ufunc,
        limit: SpillLimit | None = None,
        expected: int = 0,
        sparse: bool = True,
    ) -> None:
        """Take keys, none of them null, with a value each.

        `combine` makes one value of a repeated key's. Like `np.minimum` and `np.bitwise_or`, it
        must not care for their order, or for how often one comes. Room is made at once for
        `expected` keys, if they fit. `sparse` says that most look-ups will find nothing.
        """
        self._type = data_type
        self._combine = combine
        fits = not limit or expected * _RESERVED_BYTES_PER_KEY <= limit.memory
        self._in_memory = _Partition(data_type, expected if fits else 0)
        self._spilled: list[_SpilledObject] = []
        self._first_codes: list[int] = []
        """The code of each spilled partition's first key."""
        self._filter = np.empty(0, np.uint64)
        self._count = 0

        overflow = None
        for keys, values in batches:
            if len(keys):
                self._in_memory.add(keys, values, combine)
            if limit and self._in_memory.nbytes > limit.memory:
                overflow = overflow or _Overflow(limit.folder)
                self._spill(overflow)
        if limit and overflow:
            self._spill(overflow)
            self._merge(overflow, limit)
        else:
            self._count = len(self._in_memory.keys)
            if sparse:
                self._filter = _empty_filter(self._count, limit)
                self._add_to_filter(self._in_memory)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        """The memory that is held between look-ups."""
        return self._in_memory.nbytes + self._filter.nbytes

    def keys(self) -> Iterator[pa.Array]:
        """Yield the keys in the order of their codes, some at a time."""
        for partition in self._partitions():
            keys = partition.keys.values()
            for start in range(0, len(keys), _LISTED_KEYS):
                yield keys[start : start + _LISTED_KEYS]

    def count_where(self, test: Callable[[Values], Values]) -> int:
        """Count the keys whose values pass a test of arrays."""
        all_values = (partition.values[: len(partition.keys)] for partition in self._partitions())
        return sum(int(np.count_nonzero(test(values))) for values in all_values)

    def _partitions(self) -> Iterator["_Partition"]:
        """Yield the partitions that have keys."""
        partitions = map(_SpilledObject.load, self._spilled) if self._spilled else [self._in_memory]
        return (partition for partition in partitions if len(partition.keys))

    def find(self, keys: pa.Array) -> Matches:
        """Look up each row's key. A null matches nothing."""
        if not len(self._filter):
            return self._in_memory.find(keys)
        hashes = table_hashes(keys, self._type)
        rows = np.empty(len(keys), np.intp)
        rows = rows[: hashing.bloom_select(self._filter, hashes, rows)]
        if (null := nulls(keys)) is not None:
            rows = rows[~null[rows]]
        if self._spilled:
            return self._find_spilled(keys, hashes, rows)
        matches = self._in_memory.find(keys.take(wrap(rows)) if len(rows) < len(keys) else keys)
        return matches._replace(rows=rows[matches.rows])

    def _find_spilled(self, keys: pa.Array, hashes: Words, rows: Rows) -> Matches:
        """Look up the keys of some rows, a partition at a time."""
        order, buckets = _sort_by_bucket(hashes[rows])
        rows = rows[order]
        keys = keys.take(wrap(rows))
        pieces = [Matches(rows[:0], self._in_memory.values, rows[:0])]
        parts = _partition_slices(buckets, len(self._spilled))
        for partition, first_code, part in zip(
            self._spilled, self._first_codes, parts, strict=True
        ):
            if part.start < part.stop:
                matched_rows, values, codes = partition.load().find(keys[part])
                pieces.append(Matches(rows[part][matched_rows], values, codes + first_code))
        return Matches(*map(np.concatenate, zip(*pieces, strict=True)))

    def _spill(self, overflow: "_Overflow") -> None:
        """Write the keys that are in memory as a run, and start a new table."""
        table = self._in_memory
        self._in_memory = _Partition(self._type)
        if not len(table.keys):
            return
        overflow.key_count += len(table.keys)
        overflow.table_bytes += table.nbytes
        keys, values = table.keys.values(), table.values
        del table  # This frees its slots before the keys are copied.
        order, buckets = _sort_by_bucket(table_hashes(keys, self._type))
        run = (buckets, keys.take(wrap(order)), values[order])
        overflow.runs.append(_SpilledObject(overflow.file, run))
        del keys, run
        pa.default_memory_pool().release_unused()  # The next table cannot use the pool's pages.

    def _merge(self, overflow: "_Overflow", limit: SpillLimit) -> None:
        """Turn the runs into partitions, each a table of the keys in one range of buckets."""
        partition_bytes = min(max(limit.memory, _LEAST_PARTITION_BYTES), _MOST_PARTITION_BYTES)
        count = min(math.ceil(overflow.table_bytes / partition_bytes), _BUCKETS)
        slices_by_run = [_partition_slices(run.load()[0], count) for run in overflow.runs]
        self._filter = _empty_filter(overflow.key_count, limit)
        file = SpillFile(limit.folder)
        for parts in zip(*slices_by_run, strict=True):
            partition = _Partition(self._type, sum(part.stop - part.start for part in parts))
            for run, part in zip(overflow.runs, parts, strict=True):
                if part.start < part.stop:
                    _, keys, values = run.load()
                    partition.add(keys[part], values[part], self._combine)
            self._add_to_filter(partition)
            self._first_codes.append(self._count)
            self._count += len(partition.keys)
            self._spilled.append(_SpilledObject(file, partition))

    def _add_to_filter(self, partition: "_Partition") -> None:
        if len(partition.keys):
            hashes = table_hashes(partition.keys.values(), self._type)
            hashing.bloom_add(self._filter, hashes)


class _Partition:
    """Some keys in a hash table, and their values by code."""

    def __init__(self, data_type: pa.DataType, capacity: int = 0) -> None:
        self.keys = KeyTable(data_type)
        self.values: Values = np.empty(0, bool)
        self._capacity = capacity
        if capacity:
            self.keys.reserve(capacity)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.values.nbytes

    def add(self, keys: pa.Array, values: Values, combine: np.ufunc) -> None:
        old_count = len(self.keys)
        codes = self.keys.codes(keys, add=True)
        count = len(self.keys)
        if count > len(self.values):
            capacity = self._capacity if self._capacity >= count else count * 5 // 4
            grown = np.zeros(capacity, values.dtype)
            grown[:old_count] = self.values[:old_count]
            self.values = grown
        if count - old_count == len(keys):
            # All the keys are new, and so were numbered in their order.
            self.values[old_count:count] = values
            return
        is_new = codes >= old_count
        self.values[codes[is_new]] = values[is_new]
        differs = self.values[codes] != values
        combine.at(self.values, codes[differs], values[differs])

    def find(self, keys: pa.Array) -> Matches:
        codes = self.keys.codes(keys)
        rows = np.flatnonzero(codes >= 0)
        codes = (codes if len(rows) == len(codes) else codes[rows]).astype(np.intp)
        return Matches(rows, self.values.take(codes), codes)


class _SpilledObject:
    """An object whose arrays have been written to a spill file. The rest of it is pickled."""

    def __init__(self, file: SpillFile, value: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        self._file = file
        self._offset = file.reserve(0, mmap.ALLOCATIONGRANULARITY)
        self._arrays: list[slice] = []
        for buffer in buffers:
            contents = buffer.raw()
            offset = file.reserve(len(contents), _ARRAY_ALIGNMENT)
            file.write(contents, offset)
            start = offset - self._offset
            self._arrays.append(slice(start, start + len(contents)))

    def load(self) -> Any:
        """Return the object, with arrays that view the file."""
        size = max(array.stop for array in self._arrays if array.start < array.stop)
        view = self._file.view(self._offset, size)
        return pickle.loads(self._pickled, buffers=[view[array] for array in self._arrays])


class _Overflow:
    """The tables that outgrew the memory, each as its buckets, keys and values by rising bucket."""

    def __init__(self, folder: str) -> None:
        self.file = SpillFile(folder)
        self.runs: list[_SpilledObject] = []
        self.key_count = 0
        self.table_bytes = 0


def _empty_filter(keys: int, limit: SpillLimit | None) -> Words:
    """Return a Bloom filter, which spares most rows that have no match a look at the table."""
    # The size is doubled here, since it is then rounded down to a power of two.
    words = 2 * keys * _FILTER_BITS_PER_KEY // 64
    if limit:
        words = min(words, limit.memory // 8)
    return np.zeros(1 << max(0, words.bit_length() - 1), np.uint64)


def _sort_by_bucket(hashes: Words) -> tuple[Rows, NDArray[np.uint16]]:
    """Return the order that sorts hashes by bucket, and the buckets in that order."""
    buckets = (hashes * hashing.GOLDEN >> np.uint64(64 - _BUCKET_BITS)).astype(np.uint16)
    order = np.argsort(buckets, kind="stable")  # For 16 bits, this is a radix sort.
    return order, buckets[order]


def _partition_slices(buckets: NDArray[np.uint16], count: int) -> list[slice]:
    """Cut sorted buckets into `count` partitions."""
    first_buckets = (np.arange(count) * _BUCKETS // count).astype(np.uint16)
    edges = [*np.searchsorted(buckets, first_buckets).tolist(), len(buckets)]
    return [slice(start, stop) for start, stop in pairwise(edges)]
