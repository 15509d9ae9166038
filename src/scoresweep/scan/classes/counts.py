"""What is counted across the classes as rows are read, since no one class's sweep could tell it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.io.arrow.key_encoder import KeyEncoder
from scoresweep.scan.classes.codes import ClassCodes

Array = NDArray[Any]

_MOST_PARTS = 16
_MOST_CELLS = 1 << 20
"""Past so many, the cells that have rows are found by sorting."""


class PairSums(NamedTuple):
    """The pairs of small numbers that have rows, such as a true and a predicted class.

    The numbers start at -1, which stands for no class.
    """

    first: Array
    second: Array
    sums: Array
    """A line with each pair's rows. With weights, two more: their sum, and their squares' sum."""
    groups: Array | None = None
    """With `by`, each pair is counted once in each group. These are the groups' rising codes."""

    @classmethod
    def of(
        cls,
        first: Array,
        second: Array,
        measures: Sequence[Array | None],
        groups: Array | None = None,
    ) -> "PairSums":
        """Add up each of some measures by pair. None is 1 for every row."""
        # Number the cells of a table whose rows and columns both start at -1.
        width = int(second.max(initial=0)) + 2
        cells = first.astype(np.intp)
        cells *= width
        cells += second
        cells += width + 1
        cell_numbers = None
        if groups is not None:
            table_size = (int(first.max(initial=0)) + 2) * width
            cells += groups.astype(np.intp) * table_size
            if cells.max(initial=0) > _MOST_CELLS:
                cell_numbers, cells = np.unique(cells, return_inverse=True)
        sums = [np.bincount(cells, measure) for measure in measures]
        used = np.flatnonzero(sums[0] > 0)
        lines = np.array([line[used] for line in sums], np.float64)
        if cell_numbers is not None:
            used = cell_numbers[used]
        if groups is not None:
            groups, used = np.divmod(used, table_size)
        rows, columns = np.divmod(used, width)
        return cls((rows - 1).astype(np.int16), (columns - 1).astype(np.int16), lines, groups)

    def of_all_groups(self) -> "PairSums":
        if self.groups is None:
            return self
        return PairSums.of(self.first, self.second, list(self.sums))

    def of_group(self, code: int) -> "PairSums":
        assert self.groups is not None
        part = slice(*self.groups.searchsorted([code, code + 1]))
        return PairSums(self.first[part], self.second[part], self.sums[:, part])

    @property
    def weight(self) -> Array:
        return weight_of(self.sums)

    def renumbered(self, numbers: Any) -> "PairSums":
        """Return pairs of classes under other numbers. -1 stays, as it indexes the last entry."""
        table = np.append(numbers, -1).astype(np.int16)
        return self._replace(first=table[self.first], second=table[self.second])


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

    def count(
        self, first: Array, second: Array, weight: Array | None, groups: Array | None
    ) -> None:
        with np.errstate(over="ignore"):  # of the squares, which only intervals use and check
            measures = [None] if weight is None else [None, weight, weight * weight]
        self.add(PairSums.of(first, second, measures, groups))

    def add(self, part: PairSums) -> None:
        self._parts.append(part)
        if len(self._parts) > _MOST_PARTS:
            self.total()

    def total(self) -> PairSums:
        if len(self._parts) > 1:
            self._parts = [added(self._parts)]
        return self._parts[0]


def added(parts: Sequence[PairSums]) -> PairSums:
    first = np.hstack([part.first for part in parts])
    second = np.hstack([part.second for part in parts])
    sums = np.hstack([part.sums for part in parts])
    groups = [part.groups for part in parts if part.groups is not None]
    return PairSums.of(first, second, list(sums), np.hstack(groups) if groups else None)


@dataclass
class ClassStats:
    """What one task counted. `ClassCounts` describes the counters."""

    codes: ClassCodes | None
    """The task's own numbering, where the classes are not known before the rows are read."""
    encoder: KeyEncoder | None
    """With `by`, its own numbering of the groups while it reads."""
    keys: pa.Table | None = None
    """The keys of those groups, once it has read all."""
    cells: PairCounter = field(default_factory=PairCounter)
    ranks: PairCounter = field(default_factory=PairCounter)
    unknown: PairCounter = field(default_factory=PairCounter)
    off_one: PairCounter = field(default_factory=PairCounter)
    partly_scored: int = 0
    """The rows that list scores for only some of the classes."""
    all_have_one_label: bool = True
    all_have_one_flag: bool = True
    """With several labels, whether each row has exactly one, and is given exactly one."""

    def count_off_one(self, gaps: Array, groups: Array | None) -> None:
        """Add up how far each row's scores are from a sum of 1, under the pair (0, 0)."""
        if groups is None:
            zero = np.zeros(1, np.int16)
            self.off_one.add(PairSums(zero, zero, np.array([[len(gaps)], [gaps.sum()]])))
        else:
            zeros = np.zeros(len(gaps), np.int16)
            self.off_one.add(PairSums.of(zeros, zeros, [None, gaps], groups))


class ClassCounts(NamedTuple):
    """What all tasks counted."""

    codes: ClassCodes
    multilabel: bool
    is_alphabetical: bool
    """Whether the classes are words, which have been put in the order of their spelling."""
    cells: PairSums
    """By true and predicted class. Of several labels, a miss or a false alarm has -1 for one."""
    ranks: PairSums | None
    """By how many classes score above the true one, and level with it, itself included. Of several
    labels, by whether any is wrong. None for single hard predictions."""
    unknown: PairSums | None
    """Of several labels, those that are not known, by their class."""
    off_one: PairSums | None
    """The rows that have scores, and how far those are from adding up to 1."""

    @property
    def mean_off_one(self) -> float:
        if self.off_one is None:
            return 0.0
        rows, gaps = self.off_one.sums.sum(axis=1).tolist()
        return float(gaps / rows)

    def of_all_groups(self) -> "ClassCounts":
        return self._changed(PairSums.of_all_groups)

    def of_group(self, code: int) -> "ClassCounts":
        return self._changed(lambda sums: sums.of_group(code))

    def _changed(self, change: Callable[[PairSums], PairSums]) -> "ClassCounts":
        return self._replace(
            cells=change(self.cells),
            ranks=self.ranks and change(self.ranks),
            unknown=self.unknown and change(self.unknown),
            off_one=self.off_one and change(self.off_one),
        )


def add_up(
    parts: Sequence[ClassStats], codes: ClassCodes, multilabel: bool, encoder: KeyEncoder | None
) -> ClassCounts:
    """Return the tasks' counts, with the classes as in `codes` and the groups as in `encoder`."""
    counted: dict[str, list[PairSums]] = {"cells": [], "ranks": [], "unknown": [], "off_one": []}
    for part in parts:
        group_codes = None if encoder is None else encoder.encode(part.keys)
        for name, totals in counted.items():
            counter: PairCounter = getattr(part, name)
            if not counter:
                continue
            sums = counter.total()
            if part.codes is not None and name == "cells":
                sums = sums.renumbered(codes.adopt(part.codes))
            if group_codes is not None:
                sums = sums._replace(groups=group_codes[sums.groups])
            totals.append(sums)
    cells = added(counted.pop("cells"))
    others = {name: added(totals) if totals else None for name, totals in counted.items()}
    return ClassCounts(codes, multilabel, False, cells, **others)
