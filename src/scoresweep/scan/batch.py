"""What a scan hands to the engine: batches of checked rows."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.io.arrow.convert import Mask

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
    days: NDArray[np.int64] | None = None
    """With `time`, each row's day from 1970."""

    @property
    def rows(self) -> int:
        return len(self.targets[0].scores if self.targets else self.columns["class"])

    @property
    def nbytes(self) -> int:
        arrays = [array for target in self.targets for array in target if array is not None]
        kept_bytes: int = sum(column.get_total_buffer_size() for column in self.kept)
        return kept_bytes + sum(array.nbytes for array in (*arrays, *self.columns.values()))

    def only(self, keep: Mask) -> "Batch":
        """Return some of the rows, without the `kept` columns and the days."""
        rows = np.flatnonzero(keep)
        targets = tuple(
            TargetValues._make(None if array is None else array.take(rows) for array in target)
            for target in self.targets
        )
        return Batch(targets, {name: column.take(rows) for name, column in self.columns.items()})
