"""What a scan hands to the engine: batches of checked rows, and the key of `per` in them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.io.arrow.convert import Mask
from scoresweep.io.arrow.key_hash import key_type, key_words, word_count
from scoresweep.io.source import Chunk, Source
from scoresweep.scan.column_roles import Roles
from scoresweep.scan.columns.temporal import Times, period_numbers, read_times, totals_by_day
from scoresweep.scan.stats import ScanStats

FRAGMENT_BITS = 40
"""A row's id is its fragment's number, shifted by this, plus its place among the rows kept."""


class TargetValues(NamedTuple):
    """One target's columns."""

    scores: NDArray[np.floating[Any]]
    """Of the type that `Scanner.score_dtypes` gives: float32 or float64."""
    positive: NDArray[np.uint8] | None
    """1 for a positive row and 0 for a negative one; None for a target with no label."""
    unknown: NDArray[np.bool_] | None = None
    """The rows whose label is not used."""


class Batch(NamedTuple):
    """Selected, validated rows: no null, no NaN and no weight of zero.

    Arrays are contiguous and of one length. They may be read-only views of Arrow's buffers or of
    the caller's data, and are never written to.
    """

    targets: tuple[TargetValues, ...]
    columns: dict[str, NDArray[Any]]
    """What all targets share. It may hold:

    - "weight", "volume" and "amount", as float64;
    - "group", the int32 codes from the scanner's encoder;
    - "cluster", or else for paired models "row", as uint64 ids;
    - with `per`, the words of `PerKey`, in place of "row";
    - among many classes, each row's true "class", as int16.
    """
    kept: tuple[pa.Array, ...] = ()
    """The columns that the scanner was asked to `keep`, as they are stored."""

    @property
    def rows(self) -> int:
        return len(self.targets[0].scores if self.targets else self.columns["class"])

    @property
    def nbytes(self) -> int:
        arrays = [array for target in self.targets for array in target if array is not None]
        return sum(array.nbytes for array in (*arrays, *self.columns.values()))

    def only(self, keep: Mask) -> "Batch":
        """Return some of the rows, without the `kept` columns."""
        rows = np.flatnonzero(keep)
        targets = tuple(
            TargetValues._make(None if array is None else array.take(rows) for array in target)
            for target in self.targets
        )
        return Batch(targets, {name: column.take(rows) for name, column in self.columns.items()})


class PerKey:
    """The key of `per`, as 64-bit words that are equal for two rows only if their keys are."""

    def __init__(self, roles: Roles, source: Source) -> None:
        self.name = ", ".join(roles.per)
        self._parts = list(roles.per.values())
        self._time_column = roles.time
        self._period_column = roles.per_time
        self._types = {
            name: key_type(name, source.all_types(name))
            for name, period in self._parts
            if period is None
        }
        count = sum(1 if period else word_count(self._types[name]) for name, period in self._parts)
        self.words: Sequence[str] = [f"key{number}" for number in range(count)]
        """The columns of a batch that hold the key."""

    def read(
        self, chunk: Chunk, times: Times | None
    ) -> tuple[dict[str, NDArray[np.uint64]], dict[str, Mask | None]]:
        """Return the words by their names in a batch, and where each column is missing."""
        words: list[NDArray[np.uint64]] = []
        gaps = {}
        for name, period in self._parts:
            if period is None:
                part_words, gaps[name] = key_words(name, chunk.columns[name], self._types[name])
                words += part_words
            else:
                part_times = self._times(chunk, name, times)
                words.append(period_numbers(part_times, period).view(np.uint64))
                gaps[name] = part_times.null
        return dict(zip(self.words, words, strict=True)), gaps

    def note_days(self, chunk: Chunk, times: Times | None, stats: ScanStats) -> None:
        """Record the days of rows that are kept, where the key has a period."""
        if self._period_column is not None:
            key_times = self._times(chunk, self._period_column, times)
            stats.key_days.update(totals_by_day(key_times.days, span=key_times.span))

    def _times(self, chunk: Chunk, name: str, times: Times | None) -> Times:
        """Read a column of times, unless it is the one that `times` came from."""
        return times if times and name == self._time_column else read_times(chunk, name)
