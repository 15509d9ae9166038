"""Counts at the thresholds inside one range of scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from scoresweep.engine import memory
from scoresweep.engine.memory import Array
from scoresweep.engine.runs import Run, Runs
from scoresweep.kernels import counting
from scoresweep.kernels.jit import U, frozen


class Tally(NamedTuple):
    """What is flagged at a threshold, or at each of an array of them.

    `tp` and `fp` are integers, or float64 sums of weights. The amounts are weighted too, and are
    None for a log without amounts.
    """

    tp: Any
    fp: Any
    tp_amount: Any = None
    fp_amount: Any = None

    def pick(self, index: Any) -> "Tally":
        """Index each array."""
        return Tally(*(None if each is None else each[index] for each in self))

    def plus(self, other: Iterable[Any]) -> "Tally":
        return Tally(*(None if a is None else a + b for a, b in zip(self, other, strict=True)))


class Corners(NamedTuple):
    """Indices into a pair of runs for each distinct score of a positive, group after group."""

    through: Array
    """Past the corner's positives."""
    before: Array
    """The first negative that is not above the corner."""
    level: Array
    """The first negative below the corner."""
    ends: Array
    """Past each group's corners."""
    distinct: Array
    """Each group's number of distinct scores, of either class."""


@dataclass(frozen=True)
class Span:
    """The loaded runs of one range of scores, and the tally of all higher scores."""

    positives: Run
    negatives: Run
    above: Tally

    def steps(self) -> tuple[Array, Tally]:
        """Return each distinct score, highest first, as float64, and the tally at each."""
        room = len(self.positives) + len(self.negatives)
        plain = not any(name in self.positives.columns for name in ("rows", "weight", "amount"))
        above = np.array(self.above[:2] if plain else (0, 0), U)
        arrays = [memory.empty(room, dtype) for dtype in (np.float64, np.int64, np.int64)]
        count = counting.steps(self.positives.scores, self.negatives.scores, above, *arrays)
        thresholds, i, j = (a[:count] if 4 * count > 3 * room else a[:count].copy() for a in arrays)
        return thresholds, Tally(i, j) if plain else self.tally(i, j)

    def corners(self) -> Corners:
        """Return the corners, as one group."""
        runs = Runs(self.positives, self.negatives)
        return find_corners(runs, *(np.array([len(run)]) for run in runs))

    def at(self, threshold: float) -> Tally:
        """Return the tally at any threshold that lies below all higher spans."""
        return self.tally(self.positives.flagged(threshold), self.negatives.flagged(threshold))

    def tally(self, positives: Any, negatives: Any) -> Tally:
        """Return the tally when so many entries of each class are flagged; arrays will do."""
        return self.above.plus(leading(Runs(self.positives, self.negatives), positives, negatives))


def leading(
    runs: Runs, positives: Any, negatives: Any, ends: tuple[Array, Array] | None = None
) -> Tally:
    """Return the tally of the entries before these indices, with nothing above them.

    With `ends`, there is one index for each group, and its tally starts where the group does.
    """
    names = ("weight", "amount") if "amount" in runs.positives.columns else ("weight",)
    sums = []
    for name in names:
        for run, index, end in zip(runs, (positives, negatives), ends or (None, None), strict=True):
            values = run.measure(name)
            if end is None:
                sums.append(index if values is None else running_sums(values)[index])
            elif values is None:
                sums.append(index - np.concatenate([[0], end[:-1]]))
            else:
                sums.append(running_sums(values, end)[index + np.arange(len(end))])
    return Tally(*sums)


def running_sums(values: Any, ends: Array | None = None) -> Array:
    """Return the sums of the first 0, 1, 2... values: exact for integers, compensated for floats.

    With `ends`, each group's sums start again from a zero of their own.
    """
    values = np.asarray(values)
    if values.dtype.kind == "i" and ends is None:
        sums = np.zeros(len(values) + 1, np.int64)
        np.cumsum(values, out=sums[1:])
        return sums
    ends = np.array([len(values)]) if ends is None else ends
    sums = memory.empty(len(values) + len(ends), np.float64)
    counting.running_sums(frozen(values), frozen(ends), sums)
    return sums


def find_corners(runs: Runs, positive_ends: Array, negative_ends: Array) -> Corners:
    """Return the corners of loaded runs whose groups end at these indices."""
    through, before, level = (memory.empty(len(runs.positives), np.int64) for _ in range(3))
    ends, distinct = (np.empty(len(positive_ends), np.int64) for _ in range(2))
    inputs = (runs[0].scores, runs[1].scores, frozen(positive_ends), frozen(negative_ends))
    counting.corners(*inputs, through, before, level, ends, distinct)
    return Corners(through[: ends[-1]], before[: ends[-1]], level[: ends[-1]], ends, distinct)
