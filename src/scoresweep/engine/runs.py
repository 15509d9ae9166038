"""A run: the rows of one class, sorted by score, highest first."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array

Allocator = Callable[[int, Any], Any]
"""Takes a length and a dtype, and returns an unwritten array or file column."""

MEASURES = {
    "rows": (0, 0),
    "weight": (1, 0),
    "amount": (1, 1),
    "w2": (2, 0),
    "w2a": (2, 1),
    "w2a2": (2, 2),
    "wa2": (1, 2),
}
"""What adds up over rows, as the powers of a row's weight w and amount a in the sum.

The last four are for variances.
"""


def measures_in_use(weighted: bool, has_amount: bool) -> list[str]:
    """Return the measures that an entry of several rows must store; the others follow from them."""
    if weighted:
        return list(MEASURES) if has_amount else ["rows", "weight", "w2"]
    return ["rows", "amount", "wa2"] if has_amount else ["rows"]


@dataclass(frozen=True)
class Run:
    """Sorted scores, and columns that go with them.

    An entry is one row, with any of these columns:

    - "weight", and "amount", which is already multiplied by the weight;
    - "volume": the row's own weight, where a control group has changed "weight";
    - "group": the code of its group;
    - "cluster" or "row": the id of its unit; and "class": its true class, among many.

    With a "rows" column an entry stands for several rows, and stores all the measures in use.
    Either way, equal scores may take several entries.

    Until `load`, the arrays may be columns of a spill file, which can only be sliced and indexed.
    """

    scores: Any
    columns: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, part: slice) -> "Run":
        return Run(self.scores[part], {name: column[part] for name, column in self.columns.items()})

    def load(self) -> "Run":
        """Return the run in memory."""
        columns = {name: np.asarray(column) for name, column in self.columns.items()}
        return Run(np.asarray(self.scores), columns)

    def __sizeof__(self) -> int:
        """Let Dask see what a run weighs."""
        return len(self) * self.entry_bytes

    @property
    def entry_bytes(self) -> int:
        return sum(column.dtype.itemsize for column in (self.scores, *self.columns.values()))

    @property
    def in_memory(self) -> bool:
        return isinstance(self.scores, np.ndarray)

    def without(self, *names: str) -> "Run":
        """Return the run without these columns."""
        columns = {name: column for name, column in self.columns.items() if name not in names}
        return Run(self.scores, columns)

    def empty_like(self, length: int, allocate: Allocator) -> "Run":
        """Return an unwritten run with the same columns."""
        columns = {name: allocate(length, column.dtype) for name, column in self.columns.items()}
        return Run(allocate(length, self.scores.dtype), columns)

    def write(self, start: int, entries: "Run") -> None:
        """Copy loaded entries into this run, from an index on."""
        part = slice(start, start + len(entries))
        self.scores[part] = entries.scores
        for name, column in self.columns.items():
            column[part] = entries.columns[name]

    def measure(self, name: str) -> Array | None:
        """Return one of MEASURES for each entry of a loaded run, or None where it is 1 for all."""
        columns = self.columns
        if name in columns or name == "rows":
            return columns.get(name)
        weight_power, amount_power = MEASURES[name]
        weight = columns.get("weight")
        values: Array | None
        if weight is None:
            # Every weight is 1, so only the power of the amount matters.
            if amount_power == 0:
                values = columns.get("rows")
            elif amount_power == 1:
                values = columns["amount"]
            else:
                values = columns["wa2"] if "rows" in columns else columns["amount"] ** 2
        elif amount_power == 0:
            values = weight * weight
        else:
            weighted_amount = columns["amount"]
            if amount_power == 1:
                values = weighted_amount * weight
            elif weight_power == 2:
                values = weighted_amount * weighted_amount
            else:
                values = weighted_amount * (weighted_amount / weight)
        return values

    def flagged(self, threshold: float) -> int:
        """Return the number of entries at or above a threshold."""
        return bisect_right(self.scores, -threshold, key=_negated)

    def above(self, threshold: float) -> int:
        """Return the number of entries above a threshold."""
        return bisect_left(self.scores, -threshold, key=_negated)

    def measured(self) -> "Run":
        """Return a loaded run with the measures in use as its only columns."""
        columns = {}
        for name in measures_in_use("weight" in self.columns, "amount" in self.columns):
            # A square may overflow, which matters only to figures that refuse such weights.
            with np.errstate(over="ignore"):
                values = self.measure(name)
            columns[name] = np.ones(len(self), np.int64) if values is None else values
        if "volume" in self.columns:
            columns["volume"] = self.columns["volume"]
        return Run(self.scores, columns)

    def folded(self) -> "Run":
        """Return a loaded run, measured, with one entry per distinct score."""
        return self.folded_groups(np.array([len(self)]))[0]

    def folded_groups(self, ends: Array) -> tuple["Run", Array]:
        """Fold each of the groups that end at these indices, and return where they now end."""
        is_edge = np.ones(len(self) + 1, bool)
        np.not_equal(self.scores[1:], self.scores[:-1], out=is_edge[1:-1])
        is_edge[ends] = True
        measured = self.measured()
        if is_edge.all():
            return measured, ends
        starts = np.flatnonzero(is_edge[:-1])
        with np.errstate(over="ignore"):
            sums = {
                name: np.add.reduceat(values, starts) for name, values in measured.columns.items()
            }
        return Run(self.scores[starts], sums), np.searchsorted(starts, ends)


class Runs(tuple[Run, ...]):
    """The runs of each class over one range of scores.

    The positives and the negatives come first. A third run holds the unknown rows of a log that
    may have some; it has no amounts.
    """

    def __new__(cls, *runs: Run) -> Self:
        return super().__new__(cls, runs)

    def __getnewargs__(self) -> tuple[Run, ...]:
        return tuple(self)

    @property
    def positives(self) -> Run:
        return self[0]

    @property
    def negatives(self) -> Run:
        return self[1]

    @property
    def entries(self) -> int:
        return sum(map(len, self))

    def load(self) -> "Runs":
        return Runs(*(run.load() for run in self))


def joined(runs: list[Run]) -> Run:
    """Return loaded runs that have the same columns, end to end."""
    return runs[0] if len(runs) == 1 else copied(runs, alloc.empty)


def copied(runs: list[Run], allocate: Allocator) -> Run:
    """Copy loaded runs that have the same columns, end to end, into columns from `allocate`."""
    out = runs[0].empty_like(sum(map(len, runs)), allocate)
    start = 0
    for run in runs:
        out.write(start, run)
        start += len(run)
    return out


def _negated(score: Any) -> float:
    # This must be a Python float, or NumPy would round the threshold to compare it with a float32.
    return -float(score)
