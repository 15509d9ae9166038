"""Shuffle records by their ids into buckets that fit the cache, in memory or through a spill file.

A record is a row of a uint64 array: an id, and then the bits of one or more floats. All records of
an id land in one bucket, in the order in which they were made.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from scoresweep.engine import alloc, span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Workspace
from scoresweep.engine.partition import batch_edges
from scoresweep.engine.sorting.rows import Place
from scoresweep.engine.spill import ColumnFile
from scoresweep.engine.threads import stream
from scoresweep.kernels import shuffling, sorting
from scoresweep.kernels.jit import U

T = TypeVar("T")

Chunk = Callable[[], Array]
"""Makes or reads about a span's worth of records."""

MOST_BUCKETS = 256
"""Each bucket takes a slice of every chunk, so more records are shuffled in several levels."""
_LAST_LEVEL = 64 // shuffling.DIGIT_BITS - 1


def empty_records(rows: int, width: int) -> Array:
    """Return unwritten records of `width` words."""
    return alloc.empty(rows * width, U).reshape(rows, width)


def records(*parts: Sequence[Array]) -> Array:
    """Return the records of some parts, end to end. Each is ids, and then columns of floats."""
    out = empty_records(sum(len(part[0]) for part in parts), len(parts[0]))
    start = 0
    for ids, *columns in parts:
        part = out[start : start + len(ids)]
        part[:, 0] = ids
        for word, column in enumerate(columns, 1):
            part.view(np.float64)[:, word] = column
        start += len(ids)
    return out


def scattered(chunk: Array, count: int, level: int) -> tuple[Array, Array]:
    """Return records laid out in so many buckets, and the buckets' edges.

    Each level chooses by other bits of the id, so it can split a bucket of the level before.
    """
    if count == 1:
        return chunk, np.array([0, len(chunk)])
    rows, width = chunk.shape
    buckets = alloc.empty(rows, np.uint16)
    shuffling.choose_buckets(chunk, U(level * shuffling.DIGIT_BITS), U(count), buckets)
    sizes = np.zeros(count + 1, U)
    sorting.count(buckets, sizes[1:])
    edges = np.cumsum(sizes)
    out = empty_records(rows, width)
    sorting.scatter_records(chunk, buckets, edges[:-1].copy(), out, np.empty(sorting.BLOCK, U))
    return out, edges


class Bucket:
    """The records of some ids. They come in chunks, since one id may have any number."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._chunks = chunks
        self._ids = np.empty(0, U)
        # One pass numbers all the ids. Most buckets have one chunk, so the last is kept loaded.
        for chunk in chunks:
            self._last_chunk = self._numbered(chunk)

    def __len__(self) -> int:
        """The number of ids."""
        return len(self._ids)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Yield, for each chunk, the number of each record's id, and the records as floats."""
        yield from map(self._numbered, self._chunks[:-1])
        yield self._last_chunk

    def _numbered(self, chunk: Chunk) -> tuple[Array, Array]:
        loaded = chunk()
        known_count = len(self._ids)
        # The known ids come first, and so keep their numbers.
        ids = np.concatenate([self._ids, loaded[:, 0]])[:, None] if known_count else loaded
        slot_bits = (3 * len(ids)).bit_length()
        slots = alloc.empty(1 << slot_bits, np.uint32)
        slots.fill(0)
        distinct = alloc.empty(len(ids), U)
        numbers = alloc.empty(len(ids), np.int64)
        count = shuffling.number_ids(ids, slots, U(64 - slot_bits), distinct, numbers)
        self._ids = distinct[:count]
        return numbers[known_count:], loaded.view(np.float64)


class Buckets(Protocol):
    """Shuffled records, wherever they are kept. They are freed when this is dropped."""

    def map(self, task: Callable[[Bucket], T]) -> Iterator[T]:
        """Yield `task(bucket)` for each bucket with records, in a fixed order, run where it is."""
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
        self._width = width
        self._level = level
        self._workspace = workspace
        self._pieces: list[tuple[Place, Piece]] = []
        self._file: ColumnFile | None = None
        self._lock = threading.Lock()
        self._held_bytes = 0
        pieces = stream(lambda chunk: self.piece(chunk()), chunks, workspace.threads)
        for number, piece in enumerate(pieces):
            self.add((number,), piece)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the lock, which only `piece` needs. Dask moves buckets once they are full."""
        return vars(self) | {"_lock": None}

    def __sizeof__(self) -> int:
        """Let Dask see what the records in memory weigh."""
        return self._held_bytes

    def piece(self, chunk: Array) -> Piece:
        """Lay out some records, on any thread. Once the memory is used up, they are spilled."""
        laid_out, edges = scattered(chunk, self._count, self._level)
        with self._lock:
            fits = self._held_bytes + laid_out.nbytes <= self._workspace.memory
            is_first_of_few = self._count == 1 and not self._held_bytes
            if fits or is_first_of_few:
                self._held_bytes += laid_out.nbytes
                return Piece(laid_out.ravel(), edges)
            if self._file is None:
                self._file = ColumnFile(self._workspace.folder)
                alloc.release()
            words = self._file.column(laid_out.size, U)
        words[:] = laid_out.ravel()
        return Piece(words, edges)

    def add(self, place: Place, piece: Piece) -> None:
        """Take a piece, with its place in the input."""
        self._pieces.append((place, piece))

    def map(self, task: Callable[[Bucket], T]) -> Iterator[T]:
        return self.map_chunks(lambda chunks: task(Bucket(chunks)))

    def map_chunks(self, task: Callable[[Sequence[Chunk]], T]) -> Iterator[T]:
        """Like `map`, for a task that takes a bucket's records as they are."""
        pieces = [piece for _, piece in sorted(self._pieces, key=itemgetter(0))]
        edges = np.array([piece.edges for piece in pieces], np.int64).reshape(-1, self._count + 1)
        piece_sizes = np.diff(edges)
        bucket_sizes = piece_sizes.sum(axis=0)

        def chunks_of(bucket: int) -> list[Chunk]:
            word_ranges = (edges[:, bucket : bucket + 2] * self._width).tolist()
            slices = [
                piece.words[start:end]
                for piece, (start, end) in zip(pieces, word_ranges, strict=True)
            ]
            chunk_edges = batch_edges(piece_sizes[:, bucket], span_store.SPAN_ROWS)
            return [
                partial(self._joined, slices[first:stop]) for first, stop in pairwise(chunk_edges)
            ]

        used = np.flatnonzero(bucket_sizes).tolist()
        workspace = self._workspace.less(self._held_bytes)
        # The mean decides, and not the largest, since no level would split one frequent id.
        if bucket_sizes.mean() <= span_store.SPAN_ROWS or self._level == _LAST_LEVEL:
            yield from stream(lambda bucket: task(chunks_of(bucket)), used, workspace.threads)
            return
        for bucket in used:
            rows = int(bucket_sizes[bucket])
            split = LocalBuckets(chunks_of(bucket), rows, self._width, workspace, self._level + 1)
            yield from split.map_chunks(task)
            del split  # This frees its records before the next bucket is split.

    def _joined(self, slices: list[Any]) -> Array:
        if len(slices) == 1:
            return np.asarray(slices[0]).reshape(-1, self._width)
        out = alloc.empty(sum(map(len, slices)), U)
        return np.concatenate(list(map(np.asarray, slices)), out=out).reshape(-1, self._width)
