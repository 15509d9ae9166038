"""What is counted across the classes as rows are read, since no one class's sweep could tell it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoresweep.scan.classes.codes import ClassCodes

Array = NDArray[Any]

_MOST_PARTS = 16


class PairSums(NamedTuple):
    """The pairs of small numbers that have rows, such as a true and a predicted class.

    The numbers start at -1, which stands for no class.
    """

    first: Array
    second: Array
    sums: Array
    """A line with each pair's rows. With weights, two more: their sum, and their squares' sum."""

    @classmethod
    def of(cls, first: Array, second: Array, measures: Sequence[Array | None]) -> "PairSums":
        """Add up each of some measures by pair. None is 1 for every row."""
        # Number the cells of a table whose rows and columns both start at -1.
        width = int(second.max(initial=0)) + 2
        cells = first.astype(np.intp)
        cells *= width
        cells += second
        cells += width + 1
        sums = [np.bincount(cells, measure) for measure in measures]
        used = np.flatnonzero(sums[0] > 0)
        rows, columns = np.divmod(used, width)
        return cls(
            (rows - 1).astype(np.int16),
            (columns - 1).astype(np.int16),
            np.array([line[used] for line in sums], np.float64),
        )

    @property
    def weight(self) -> Array:
        return weight_of(self.sums)

    def renumbered(self, numbers: Any) -> "PairSums":
        """Return pairs of classes under other numbers. -1 stays, as it indexes the last entry."""
        table = np.append(numbers, -1).astype(np.int16)
        return PairSums(table[self.first], table[self.second], self.sums)


def weight_of(sums: Array) -> Array:
    """Return the rows as whole numbers, or else the sum of their weights."""
    weight: Array = sums[1] if len(sums) > 1 else sums[0].astype(np.int64)
    return weight


class PairCounter:
    """Adds up `PairSums`, batch by batch."""

    def __init__(self) -> None:
        self._parts: list[PairSums] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def count(self, first: Array, second: Array, weight: Array | None) -> None:
        with np.errstate(over="ignore"):  # of the squares, which only intervals use and check
            measures = [None] if weight is None else [None, weight, weight * weight]
        self.add(PairSums.of(first, second, measures))

    def add(self, part: PairSums) -> None:
        self._parts.append(part)
        if len(self._parts) > _MOST_PARTS:
            self.total()

    def total(self) -> PairSums:
        if len(self._parts) > 1:
            first = np.hstack([part.first for part in self._parts])
            second = np.hstack([part.second for part in self._parts])
            sums = np.hstack([part.sums for part in self._parts])
            self._parts = [PairSums.of(first, second, list(sums))]
        return self._parts[0]


@dataclass
class ClassStats:
    """What one task counted."""

    codes: ClassCodes | None
    """The task's own numbering, where the classes are not known before the rows are read."""
    cells: PairCounter = field(default_factory=PairCounter)
    ranks: PairCounter = field(default_factory=PairCounter)
    off_one: float = 0.0
    """How far each row's scores are from adding up to 1, summed over the rows."""


class ClassCounts(NamedTuple):
    """What all tasks counted."""

    codes: ClassCodes
    multilabel: bool
    cells: PairSums
    """By true and predicted class. Of several labels, a miss or a false alarm has -1 for one."""
    ranks: PairSums | None
    """By how many classes score above the true one, and level with it, itself included. Of several
    labels, by whether any is wrong. None for single hard predictions."""
    off_one: float
    """How far a row's scores are from adding up to 1, on average."""
