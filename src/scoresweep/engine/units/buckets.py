"""Shuffle records by their ids into buckets that fit the cache, in memory or through a spill file.

A record is a row of a uint64 array: an id, and then the bits of one or more floats. All records of
an id land in one bucket, in the order in which they were made.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from scoresweep.engine import alloc, span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Workspace
from scoresweep.engine.partition import batch_edges
from scoresweep.engine.spill import ColumnFile
from scoresweep.engine.threads import stream
from scoresweep.kernels import shuffling, sorting
from scoresweep.kernels.jit import U, frozen

T = TypeVar("T")

Chunk = Callable[[], Array]
"""Makes or reads about a span's worth of records."""

MOST_BUCKETS = 256
"""Each bucket takes a slice of every chunk, so more records are shuffled in several levels."""


def records(*parts: Sequence[Array]) -> Array:
    """Return the records of some parts, end to end. Each is ids, and then columns of floats."""
    made, start = empty_records(sum(len(part[0]) for part in parts), len(parts[0])), 0
    for ids, *values in parts:
        own, start = made[start : start + len(ids)], start + len(ids)
        own[:, 0] = ids
        for word, column in enumerate(values, 1):
            own.view(np.float64)[:, word] = column
    return made


def scattered(chunk: Array, count: int, level: int) -> tuple[Array, Array]:
    """Return records laid out in so many buckets, and their edges. Each level splits anew."""
    if count == 1:
        return chunk, np.array([0, len(chunk)])
    chunk, out, buckets = frozen(chunk), empty_records(*chunk.shape), alloc.empty(len(chunk), "u2")
    shuffling.choose_buckets(chunk, U(level * shuffling.DIGIT_BITS), U(count), buckets)
    sizes = np.zeros(count + 1, U)
    sorting.count(frozen(buckets), sizes[1:])
    edges, whole = np.cumsum(sizes), np.dtype([("", U)] * chunk.shape[1])
    source, target = (each.view(whole).ravel() for each in (chunk, out))
    sorting.scatter(source, frozen(buckets), edges[:-1].copy(), target, np.empty(sorting.BLOCK, U))
    return out, edges


class Bucket:
    """The records of some ids. They come in chunks, since one id may have any number."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._chunks, self._known = chunks, np.empty(0, U)
        for chunk in chunks:
            self._last = self._numbered(chunk)

    def __len__(self) -> int:
        """The number of ids."""
        return len(self._known)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Yield, for each chunk, the number of each record's id, and the records as floats."""
        yield from map(self._numbered, self._chunks[:-1])
        yield self._last

    def _numbered(self, chunk: Chunk) -> tuple[Array, Array]:
        ids = loaded = chunk()
        if before := len(self._known):  # these come first, and so keep their numbers
            ids = np.concatenate([self._known, loaded[:, 0]])[:, None]
        bits = (3 * len(ids)).bit_length()
        known, codes = alloc.empty(len(ids), U), alloc.empty(len(ids), np.int64)
        slots = alloc.empty(1 << bits, np.uint32)
        slots.fill(0)
        self._known = known[: shuffling.number_ids(frozen(ids), slots, U(64 - bits), known, codes)]
        return frozen(codes[before:]), frozen(loaded.view(np.float64))


class Buckets(Protocol):
    """Shuffled records, wherever they are kept. They are freed when this is dropped."""

    def map(self, task: Callable[[Bucket], T]) -> Iterator[T]:
        """Yield `task(bucket)` for each that has records, in a fixed order, run where they are."""
        ...


class Piece(NamedTuple):
    """One chunk's records, bucket by bucket."""

    words: Any
    """A flat array, or a column of a spill file."""
    edges: Array


class LocalBuckets:
    """Buckets in this process. `rows` and `width` are those of all the chunks together.

    Records that are not at hand as chunks come through `piece` and `add`, and `rows` is a guess.
    """

    def __init__(
        self, chunks: Iterable[Chunk], rows: int, width: int, workspace: Workspace, level: int = 0
    ) -> None:
        self._count = min(MOST_BUCKETS, 1 + 4 * rows // span_store.SPAN_ROWS)
        self._width, self._level, self._workspace = width, level, workspace
        self._pieces: list[tuple[tuple[int, ...], Piece]] = []
        self._file: ColumnFile | None = None
        self._lock, self._size = threading.Lock(), 0
        for number, piece in enumerate(
            stream(lambda c: self.piece(c()), chunks, workspace.threads)
        ):
            self.add((number,), piece)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __sizeof__(self) -> int:
        """Let Dask see what the records in memory weigh."""
        return self._size

    def piece(self, chunk: Array) -> Piece:
        """Lay out some records, on any thread; in a spill file once the memory is used up."""
        made, edges = scattered(chunk, self._count, self._level)
        with self._lock:
            fits = self._size + made.nbytes <= self._workspace.memory
            if fits or (self._count == 1 and not self._size):
                self._size += made.nbytes
                return Piece(made.ravel(), edges)
            if self._file is None:
                self._file = ColumnFile(self._workspace.folder)
                alloc.release()
            words = self._file.column(made.size, U)
        words[:] = made.ravel()
        return Piece(words, edges)

    def add(self, place: tuple[int, ...], piece: Piece) -> None:
        """Take a piece, with a number that says where it belongs."""
        self._pieces.append((place, piece))

    def map(self, task: Callable[[Bucket], T]) -> Iterator[T]:
        return self.map_chunks(lambda chunks: task(Bucket(chunks)))

    def map_chunks(self, task: Callable[[Sequence[Chunk]], T]) -> Iterator[T]:
        """Like `map`, for a task that takes a bucket's records as they are."""
        pieces = [piece for _, piece in sorted(self._pieces, key=lambda item: item[0])]
        edges = np.array([each.edges for each in pieces], np.int64).reshape(-1, self._count + 1)
        sizes, words = np.diff(edges).sum(axis=0), [piece.words for piece in pieces]

        def chunks(bucket: int) -> list[Chunk]:
            starts, ends = edges[:, bucket : bucket + 2].T
            pairs = (edges[:, bucket : bucket + 2] * self._width).tolist()
            slices = [own[start:end] for own, (start, end) in zip(words, pairs, strict=True)]
            cuts = batch_edges(ends - starts, span_store.SPAN_ROWS)
            return [partial(self._joined, slices[a:b]) for a, b in pairwise(cuts)]

        used, workspace = np.flatnonzero(sizes).tolist(), self._workspace.less(self._size)
        # By the mean, since no level would split the records of one frequent id.
        if sizes.mean() <= span_store.SPAN_ROWS or self._level == 64 // shuffling.DIGIT_BITS - 1:
            yield from stream(lambda bucket: task(chunks(bucket)), used, workspace.threads)
            return
        for bucket in used:
            shape = int(sizes[bucket]), self._width
            yield from LocalBuckets(chunks(bucket), *shape, workspace, self._level + 1).map_chunks(
                task
            )

    def _joined(self, slices: list[Any]) -> Array:
        if len(slices) == 1:
            return np.asarray(slices[0]).reshape(-1, self._width)
        out = alloc.empty(sum(map(len, slices)), U)
        return np.concatenate(list(map(np.asarray, slices)), out=out).reshape(-1, self._width)


def empty_records(rows: int, width: int) -> Array:
    return alloc.empty(rows * width, U).reshape(rows, width)
