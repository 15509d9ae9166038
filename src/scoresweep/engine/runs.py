"""A run: the rows of one class, sorted by score, highest first."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.kernels.jit import frozen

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
"""What adds up over rows, as powers of a row's weight w and amount a. Variances need four."""


def measures_in_use(weighted: bool, has_amount: bool) -> list[str]:
    """Return the measures that an entry of several rows must store; the others follow from them."""
    return [
        name
        for name, (w, a) in MEASURES.items()
        if (has_amount or not a) and (weighted or w == 0 or (w == 1 and a))
    ]


def measure(columns: Mapping[str, Array], name: str) -> Array | None:
    """Return a measure for each entry, or None where it is 1 for all."""
    if name in columns or name == "rows":
        return columns.get(name)
    w, a = MEASURES[name]
    weight = columns.get("weight")
    if weight is None:
        if a < 2:
            return columns["amount"] if a else columns.get("rows")
        return columns["wa2"] if "rows" in columns else columns["amount"] ** 2
    if not a:
        return weight * weight
    amount = columns["amount"]
    result: Array = amount * (weight if a == 1 else amount if w == 2 else amount / weight)
    return result


@dataclass(frozen=True)
class Run:
    """Sorted scores, and columns that go with them.

    An entry is one row, with any of the columns "weight", "amount" (already times the weight),
    "volume" (its own weight, where a control group has changed "weight"), "group", "cluster",
    "row" and "class". With a "rows" column it stands for several, and stores the
    measures in use. Equal scores may take several entries either way.

    Until `load`, the arrays may be columns of a spill file, which can only be sliced and indexed.
    """

    scores: Any
    columns: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, part: slice) -> "Run":
        return Run(self.scores[part], {name: each[part] for name, each in self.columns.items()})

    def load(self) -> "Run":
        """Return the run in memory, read-only."""
        columns = {name: frozen(np.asarray(each)) for name, each in self.columns.items()}
        return Run(frozen(np.asarray(self.scores)), columns)

    def __sizeof__(self) -> int:
        """Let Dask see what a run weighs."""
        return len(self) * self.entry_bytes

    @property
    def entry_bytes(self) -> int:
        return sum(each.dtype.itemsize for each in (self.scores, *self.columns.values()))

    @property
    def in_memory(self) -> bool:
        return isinstance(self.scores, np.ndarray)

    def without(self, *names: str) -> "Run":
        return Run(self.scores, {n: each for n, each in self.columns.items() if n not in names})

    def empty_like(self, length: int, allocate: Allocator) -> "Run":
        """Return an unwritten run with the same columns."""
        columns = {name: allocate(length, each.dtype) for name, each in self.columns.items()}
        return Run(allocate(length, self.scores.dtype), columns)

    def write(self, start: int, entries: "Run") -> None:
        """Copy loaded entries in."""
        part = slice(start, start + len(entries))
        self.scores[part] = entries.scores
        for name, column in self.columns.items():
            column[part] = entries.columns[name]

    def measure(self, name: str) -> Array | None:
        """Return one of MEASURES for each entry of a loaded run, or None where it is 1 for all."""
        return measure(self.columns, name)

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
        first = np.ones(len(self) + 1, bool)
        np.not_equal(self.scores[1:], self.scores[:-1], out=first[1:-1])
        first[ends] = True
        if first.all():
            return self.measured(), ends
        run, starts = self.measured(), np.flatnonzero(first[:-1])
        with np.errstate(over="ignore"):  # of squares, as in `measured`
            sums = {name: np.add.reduceat(each, starts) for name, each in run.columns.items()}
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
    out, start = runs[0].empty_like(sum(map(len, runs)), allocate), 0
    for run in runs:
        out.write(start, run)
        start += len(run)
    return out


def _negated(score: Any) -> float:
    # As a Python float, or NumPy would round the threshold to compare it with a float32.
    return -float(score)
