"""Choose the ranges of scores that rows are split into, from a sample of all of them.

A score's key is an unsigned integer that rises as the score falls. A range is found in two steps: a
grid cuts the keys into cells of equal width, and a table gives the range of each cell.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.kernels import sorting
from scoresweep.kernels.jit import U, bits

RANGE_ROWS = 24_000
"""Rows in a range that is sorted inside the L2 cache."""
MOST_RANGES = 768
"""Past this, writing to all ranges at once misses the cache, so ranges are split twice."""

_LARGE_RANGE_ROWS = 1 << 21
"""Rows in a range that is split twice. Few ranges touch few pages ahead of the rows they hold."""
_SAMPLES_PER_RANGE = 16
_CELL_BITS = 12
_MOST_SPLITTERS_IN_CELL = 3
_LAST_KEY = 2**64 - 1


class Ranges(NamedTuple):
    """Ranges of scores, highest first. A row's bucket is twice its range, plus 1 for a positive."""

    grid: Array
    """The ends of two segments of keys, and the bits in the width of their cells."""
    table: Array
    """The bucket of each cell and class. A crowded cell has one past the last range's."""
    splitters: Array
    """The key that each range ends before."""

    def locate(self, scores: Array, positive: Array) -> tuple[Array, Array]:
        """Return each row's bucket, and the rows in each bucket."""
        words = bits(scores)
        crowded = 2 * len(self.splitters)  # The bucket of the negatives in crowded cells.
        buckets = alloc.empty(len(scores), np.uint16)
        counts = np.zeros(crowded + 2, U)
        cells = np.empty(sorting.BLOCK, np.uint32)
        sorting.locate(words, positive, self.grid, self.table, buckets, counts, cells)
        if counts[crowded] or counts[crowded + 1]:
            # The binary search needs a power of two of splitters.
            padded = np.full(1 << (len(self.splitters) - 1).bit_length(), _LAST_KEY, U)
            padded[: len(self.splitters)] = self.splitters
            scratch = np.empty((3, sorting.BLOCK), U)
            sorting.search(words, padded, U(crowded), buckets, counts, scratch)
        return buckets, counts[:crowded]

    @property
    def single_score(self) -> Array:
        """Whether each range has room for only one score."""
        widths = self.splitters.copy()
        widths[1:] -= self.splitters[:-1]
        single: Array = widths == 1
        return single


def choose_ranges(batches: Sequence[Array]) -> Ranges:
    """Return ranges of about equal size. A very frequent score gets a range to itself."""
    rows = sum(map(len, batches))
    count = rows // RANGE_ROWS
    if count > 2 * MOST_RANGES:
        count = max(32, rows // _LARGE_RANGE_ROWS)
    count = min(count, MOST_RANGES)
    if count < 3:
        return _one_range()
    sample_size = max(count * _SAMPLES_PER_RANGE, min(rows // 64, 4096))
    sample = _sample_keys(batches, rows, sample_size)
    quantiles = sample[np.arange(1, count) * len(sample) // count]
    frequent = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    splitters = np.concatenate([quantiles, frequent + U(1)])

    # Splitters move to the start of their cell, so that the table decides. Only a cell with too
    # many rows for one range keeps them where they are, and is searched.
    grid, cell_starts = _grid(quantiles)
    cells = np.searchsorted(cell_starts, splitters, "right") - 1
    is_crowded = np.bincount(cells, minlength=len(cell_starts)) > _MOST_SPLITTERS_IN_CELL
    splitters = np.sort(np.where(is_crowded[cells], splitters, cell_starts[cells]))
    distinct = splitters[np.diff(splitters, prepend=U(0)) > 0]
    splitters = np.append(distinct, U(_LAST_KEY))
    range_of_cell = np.searchsorted(splitters, cell_starts, "right")
    range_of_cell[is_crowded] = len(splitters)
    table = (2 * range_of_cell[:, None] + [0, 1]).astype(np.uint16)
    return Ranges(grid, table.ravel(), splitters)


@cache
def _one_range() -> Ranges:
    return Ranges(np.zeros(5, U), np.array([0, 1], np.uint16), np.array([_LAST_KEY], U))


def _sample_keys(batches: Sequence[Array], rows: int, size: int) -> Array:
    """Return the sorted keys of one row from each of about `size` equal segments of the input."""
    stride = max(1, rows // size)
    segments = np.arange(rows // stride)
    # Squares modulo a prime vary the row within its segment, so a periodic log cannot mislead.
    offsets = segments * segments * 40503 % 65521 * stride // 65521
    picks = segments * stride + offsets
    first_rows = np.cumsum([0, *map(len, batches)])
    first_picks = np.searchsorted(picks, first_rows)
    sample = np.concatenate(
        [
            batch[picks[first_picks[i] : first_picks[i + 1]] - first_rows[i]]
            for i, batch in enumerate(batches)
        ]
    )
    keys = np.empty(len(sample), U)
    sorting.to_keys(bits(sample), keys)
    keys.sort()
    return keys


def _grid(quantiles: Array) -> tuple[Array, Array]:
    """Cut the keys between the quantiles into cells; return the grid and each cell's first key.

    The widest gap gets no cells. Among logits it is the one around zero, and holds most keys.
    """
    gap = int(np.argmax(np.diff(quantiles)))
    first, gap_start, gap_end, last = (int(quantiles[i]) for i in (0, gap, gap + 1, -1))
    covered_keys = (gap_start - first) + (last - gap_end)
    shift = max(0, covered_keys.bit_length() - _CELL_BITS)
    cell_starts = [np.zeros(1, U)]
    for low, high in ((first, gap_start), (gap_end, last)):
        cells = np.arange(1, ((high - low) >> shift) + 1, dtype=U)
        cell_starts.append(U(low) + (cells << U(shift)))
    return np.array([first, gap_start, gap_end, last, shift], U), np.concatenate(cell_starts)
