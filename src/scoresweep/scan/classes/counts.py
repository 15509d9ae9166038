"""What is counted of the rows as they are read, since no one class's sweep could tell it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoresweep.scan.classes.codes import ClassCodes

Array = NDArray[Any]

_MOST_PARTS = 16


class PairSums(NamedTuple):
    """The pairs of small numbers, from -1 up, that have rows."""

    first: Array
    second: Array
    sums: Array
    """A line of the rows; with weights, also one of their sum and one of the sum of squares."""

    @classmethod
    def of(cls, first: Array, second: Array, measures: list[Array | None]) -> "PairSums":
        """Add up each of some measures by pair. None is 1 for all."""
        width = int(second.max(initial=0)) + 2
        cells = first.astype(np.intp)
        cells *= width
        cells += second
        cells += width + 1
        sums = [np.bincount(cells, each) for each in measures]
        used = np.flatnonzero(sums[0] > 0)
        pairs = (np.int16(each - 1) for each in np.divmod(used, width))
        return cls(*pairs, np.array([each[used] for each in sums], np.float64))  # type: ignore[call-arg, arg-type]

    @property
    def weight(self) -> Array:
        return weight_of(self.sums)

    def renumbered(self, numbers: Any) -> "PairSums":
        """Return pairs of classes under other numbers. -1 stays."""
        table = np.append(numbers, -1).astype(np.int16)
        return PairSums(table[self.first], table[self.second], self.sums)


def weight_of(sums: Array) -> Array:
    """Return the rows as whole numbers, or else the sum of their weights."""
    weight: Array = sums[1] if len(sums) > 1 else sums[0].astype(np.int64)
    return weight


class PairCounter:
    def __init__(self) -> None:
        self._parts: list[PairSums] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def count(self, first: Array, second: Array, weight: Array | None) -> None:
        with np.errstate(over="ignore"):  # of the squares, which only intervals use and check
            measures = [None] if weight is None else [None, weight, weight * weight]
        self.add(PairSums.of(first, second, [*measures]))

    def add(self, part: PairSums) -> None:
        self._parts.append(part)
        if len(self._parts) > _MOST_PARTS:
            self.total()

    def total(self) -> PairSums:
        if len(self._parts) > 1:
            first, second, sums = (np.hstack(each) for each in zip(*self._parts, strict=True))
            self._parts = [PairSums.of(first, second, list(sums))]
        return self._parts[0]


@dataclass
class ClassStats:
    """What one task counted."""

    codes: ClassCodes | None
    """Those of its own, where the classes are found as they come."""
    cells: PairCounter = field(default_factory=PairCounter)
    ranks: PairCounter = field(default_factory=PairCounter)
    off_one: float = 0.0


class ClassCounts(NamedTuple):
    """What all rows say."""

    codes: ClassCodes
    multilabel: bool
    cells: PairSums
    """By true and predicted class. Of several labels, a miss or a false alarm has -1 for one."""
    ranks: PairSums | None
    """By how many classes score above the true one, and level with it, itself included. Of several
    labels, by whether any is wrong. None for single hard predictions."""
    off_one: float
    """How far a row's scores are from adding up to 1, on average."""
