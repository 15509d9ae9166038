"""What a scan hands to the engine."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

FRAGMENT_BITS = 40
"""A "row" is its fragment's number, shifted by this, plus its place among the rows kept."""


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
    """What all targets share: any of "weight", "volume" and "amount" (float64), "group" (int32
    codes from the scanner's encoder), and as uint64 the ids of "cluster" or else, in paired models,
    "row". With `per`, the words of `CardKey` take the place of "row". Among many classes, there is
    each row's true "class" (int16)."""
    kept: tuple[pa.Array, ...] = ()
    """The columns that the scanner was asked to `keep`, as they are stored."""

    @property
    def rows(self) -> int:
        return len(self.targets[0].scores if self.targets else self.columns["class"])

    @property
    def nbytes(self) -> int:
        arrays = [*(each for target in self.targets for each in target), *self.columns.values()]
        return sum(each.nbytes for each in arrays if each is not None)

    def only(self, keep: NDArray[np.bool_]) -> "Batch":
        targets = tuple(
            TargetValues._make(None if each is None else each[keep] for each in target)
            for target in self.targets
        )
        return Batch(targets, {name: each[keep] for name, each in self.columns.items()})
