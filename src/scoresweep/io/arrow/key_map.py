"""A value for each of any number of keys, in bounded memory: the build side of a hash join.

Keys are gathered in a hash table. When that outgrows the memory, it is written to a spill file in
the order of the keys' hashes, and a new one starts. At the end, these runs are merged into small
tables, one for each range of hashes, which a look-up maps into memory one at a time.

Objects that hold large arrays, kept in a temporary file and mapped into memory on demand.
"""

import mmap
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import ResourceError
from scoresweep.io.arrow.convert import nulls, wrap
from scoresweep.io.arrow.key_table import KeyTable, hashes
from scoresweep.kernels import hashing
from scoresweep.kernels.jit import frozen

_ALIGNMENT = 64


class ObjectFile:
    """A file with no name: only this process can reach it, and any exit frees it, even a kill."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._objects: list[tuple[bytes, int, list[slice]]] = []
        with self._explained():
            self._file = tempfile.TemporaryFile(prefix="scoresweep-", dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, value: Any) -> int:
        """Write an object, and return its number."""
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(value, 5, buffer_callback=buffers.append)
        with self._explained():
            start, parts = self._pad(mmap.ALLOCATIONGRANULARITY), []
            for buffer in buffers:
                offset, left = self._pad(_ALIGNMENT) - start, buffer.raw()
                parts.append(slice(offset, offset + len(left)))
                while left:
                    left = left[self._file.write(left) :]
        self._objects.append((skeleton, start, parts))
        return len(self._objects) - 1

    def load(self, number: int) -> Any:
        """Return an object whose arrays view the file. Only the pages that are read take memory."""
        skeleton, start, parts = self._objects[number]
        size = max(part.stop for part in parts if part.start < part.stop)
        with self._explained():
            view = memoryview(mmap.mmap(self._file.fileno(), size, offset=start))
        return pickle.loads(skeleton, buffers=[view[part] for part in parts])

    def _pad(self, unit: int) -> int:
        return self._file.seek(-self._file.tell() % unit, 1)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ResourceError(
                f"Cannot use a spill file in {self._folder}: {error.strerror or error}. Free some "
                "space, give another folder as spill_dir (--spill-dir), or raise the memory limit."
            ) from error


Values = NDArray[Any]
Rows = NDArray[np.intp]

_BUCKETS = 1 << 16
_LEAST_PARTITION_BYTES, _MOST_PARTITION_BYTES = 1 << 16, 1 << 23
_FILTER_BITS_PER_KEY = 16
_RESERVED_BYTES_PER_KEY = 48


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


class _Partition:
    """Some keys in a hash table, and their values by code."""

    def __init__(self, kind: pa.DataType, room: int = 0) -> None:
        self.keys, self._room = KeyTable(kind), room
        if room:
            self.keys.reserve(room)
        self.values: Values = np.empty(0, bool)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.values.nbytes

    def add(self, keys: pa.Array, values: Values, combine: np.ufunc) -> None:
        before = len(self.keys)
        codes = self.keys.codes(keys, add=True)
        if len(self.keys) > len(self.values):
            room = self._room if self._room >= len(self.keys) else len(self.keys) * 5 // 4
            held, self.values = self.values, np.zeros(room, values.dtype)
            self.values[:before] = held[:before]
        if len(self.keys) - before == len(keys):  # all are new, and numbered in their order
            self.values[before : len(self.keys)] = values
            return
        new = codes >= before
        self.values[codes[new]] = values[new]
        other = self.values[codes] != values
        combine.at(self.values, codes[other], values[other])

    def find(self, keys: pa.Array) -> Matches:
        codes = self.keys.codes(keys)
        rows = np.flatnonzero(codes >= 0)
        codes = (codes if len(rows) == len(codes) else codes[rows]).astype(np.intp)
        return Matches(rows, self.values.take(codes), codes)


class KeyMap:
    """Built once, and then read from any thread. It can be pickled if it has no `limit`."""

    def __init__(
        self,
        kind: pa.DataType,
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
        self._type, self._combine = kind, combine
        fits = not limit or expected * _RESERVED_BYTES_PER_KEY <= limit.memory
        self._held = _Partition(kind, expected if fits else 0)
        self._filter = np.empty(0, np.uint64)
        self._file: ObjectFile | None = None
        self._places: list[int] = []
        """Where the runs are in the file, and once they are merged, the partitions."""
        self._firsts: list[int] = []
        """The code of each partition's first key."""
        self._count = spilled = 0
        for keys, values in batches:
            if len(keys):
                self._held.add(keys, values, combine)
            if limit and self._held.nbytes > limit.memory:
                self._file = self._file or ObjectFile(limit.folder)
                spilled += self._spill(self._file)
        if limit and self._file:
            spilled += self._spill(self._file)
            size = min(max(limit.memory, _LEAST_PARTITION_BYTES), _MOST_PARTITION_BYTES)
            self._merge(self._file, -(-spilled // size), limit)
        else:
            self._count = len(self._held.keys)
            if sparse:
                self._filter = _empty_filter(self._count, limit)
                self._note(self._held)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        """The memory that is held between look-ups."""
        return self._held.nbytes + self._filter.nbytes

    def key_where(self, test: Callable[[Values], Values]) -> Any:
        """Return some key whose value passes a test of arrays, or None."""
        for partition in map(self._file.load, self._places) if self._file else [self._held]:
            if (count := len(partition.keys)) and (passed := test(partition.values[:count])).any():
                return partition.keys.values()[int(passed.argmax())].as_py()
        return None

    def find(self, keys: pa.Array) -> Matches:
        if not len(self._filter):
            return self._held.find(keys)
        words = hashes(keys, self._type)
        rows = np.empty(len(keys), np.intp)
        rows = rows[: hashing.bloom_select(self._filter, frozen(words), rows)]
        if (null := nulls(keys)) is not None:
            rows = rows[~null[rows]]
        if self._file is None:
            found = self._held.find(keys.take(wrap(rows)) if len(rows) < len(keys) else keys)
            return found._replace(rows=rows[found.rows])
        order, buckets = _by_bucket(words[rows])
        rows = rows[order]
        keys, pieces = keys.take(wrap(rows)), [Matches(rows[:0], self._held.values, rows[:0])]
        parts = _slices(buckets, len(self._places))
        for place, first, part in zip(self._places, self._firsts, parts, strict=True):
            if part.start < part.stop:
                found = self._file.load(place).find(keys[part])
                pieces.append(Matches(rows[part][found.rows], found.values, found.codes + first))
        return Matches(*map(np.concatenate, zip(*pieces, strict=True)))

    def _spill(self, file: ObjectFile) -> int:
        """Write the held keys as a run, and return the bytes that they took."""
        held, self._held = self._held, _Partition(self._type)
        if not len(held.keys):
            return 0
        size, keys, values = held.nbytes, held.keys.values(), held.values
        del held
        order, buckets = _by_bucket(hashes(keys, self._type))
        self._places.append(file.append((buckets, keys.take(wrap(order)), values[order])))
        self._count += len(keys)
        return size

    def _merge(self, file: ObjectFile, count: int, limit: SpillLimit) -> None:
        count = min(count, _BUCKETS)
        runs = [(place, list(_slices(file.load(place)[0], count))) for place in self._places]
        self._filter = _empty_filter(self._count, limit)
        self._file, self._places, self._count = ObjectFile(limit.folder), [], 0
        for number in range(count):
            room = sum(slices[number].stop - slices[number].start for _, slices in runs)
            partition = _Partition(self._type, room)
            for place, slices in runs:
                if (part := slices[number]).start < part.stop:
                    _, keys, values = file.load(place)
                    partition.add(keys[part], values[part], self._combine)
            self._note(partition)
            self._firsts.append(self._count)
            self._count += len(partition.keys)
            self._places.append(self._file.append(partition))

    def _note(self, partition: _Partition) -> None:
        if len(partition.keys):
            hashing.bloom_add(self._filter, frozen(hashes(partition.keys.values(), self._type)))


def _empty_filter(keys: int, limit: SpillLimit | None) -> NDArray[np.uint64]:
    """Return a Bloom filter, which spares most rows that have no key a look at the table."""
    words = 2 * keys * _FILTER_BITS_PER_KEY // 64
    words = min(words, limit.memory // 8) if limit else words
    return np.zeros(1 << max(0, words.bit_length() - 1), np.uint64)


def _by_bucket(words: NDArray[np.uint64]) -> tuple[Rows, NDArray[np.uint16]]:
    """Return the order that sorts hashes by bucket, and the buckets in that order."""
    buckets = (words * hashing.GOLDEN >> np.uint64(48)).astype(np.uint16)
    order = np.argsort(buckets, kind="stable")  # a radix sort
    return order, buckets[order]


def _slices(buckets: NDArray[np.uint16], count: int) -> Iterator[slice]:
    """Cut sorted buckets into `count` partitions."""
    starts = np.searchsorted(buckets, (np.arange(count) * _BUCKETS // count).astype(np.uint16))
    return (slice(*edges) for edges in pairwise([*starts.tolist(), len(buckets)]))
