"""Counts at the thresholds inside one range of scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.quantities import volume
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Run, Runs
from scoresweep.kernels import counting, streaming
from scoresweep.kernels.jit import U, frozen

Ends = tuple[Array, ...]
"""Where each group ends, in each run."""

_CELL_SUMS = ((0, "weight"), (1, "weight"), (0, "amount"), (1, "amount"))
_MANY = 1 << 12


class Tally(NamedTuple):
    """What is flagged at a threshold, or at each of an array of them.

    `tp` and `fp` are integers, or float64 sums of weights. The amounts are weighted too, and are
    None for a log without amounts. The last two are None unless rows may be unknown, and unless
    there is a control group.
    """

    tp: Any
    fp: Any
    tp_amount: Any = None
    fp_amount: Any = None
    unknown: Any = None
    volume: Any = None
    """The labelled rows at their own weights."""

    @property
    def alerts(self) -> Any:
        """The weight of all that is flagged, with a label or not."""
        return volume(self)

    @property
    def classes(self) -> tuple[Any, Any, Any]:
        """What is flagged of each of `Runs`."""
        return self.tp, self.fp, self.unknown

    def pick(self, index: Any) -> "Tally":
        """Index each array."""
        return Tally(*(None if each is None else each[index] for each in self))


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
    parts: tuple[Array, Array] | None = None
    """Where it joins several of a sweep's spans, the index past each in either run."""
    unknown: Run | None = None

    @classmethod
    def of(cls, runs: Runs, above: Tally) -> "Span":
        return cls(runs[0], runs[1], above, unknown=runs[2] if len(runs) > 2 else None)

    @property
    def runs(self) -> Runs:
        third = () if self.unknown is None else (self.unknown,)
        return Runs(self.positives, self.negatives, *third)

    @property
    def ends(self) -> Ends:
        """Where each run ends, as one group."""
        return tuple(np.array([len(run)]) for run in self.runs)

    def steps(self) -> tuple[Array, Tally]:
        """Return each distinct score, highest first, as float64, and the tally at each."""
        if self.unknown is None:
            return self._labelled_steps()
        scores, (i, j, *_) = _merged(self.positives.scores, self.negatives.scores)
        if not len(self.unknown):
            return scores, self.tally(i, j, np.zeros(len(i), np.int64))
        scores, (k, known, *_) = _merged(self.unknown.scores.astype(np.float64), scores)
        return scores, self.tally(np.append(0, i)[known], np.append(0, j)[known], k)

    def _labelled_steps(self) -> tuple[Array, Tally]:
        room = self.runs.entries
        plain = self.positives.measure("weight") is None
        origins = np.array(self.above[:2] if plain else (0, 0), U)
        above = _search_sorted(self.runs, *self.ends)
        arrays = tuple(alloc.empty(room, dtype) for dtype in (np.float64, np.int64, np.int64))
        staged = tuple(np.empty(2 * streaming.STAGED, each.dtype) for each in arrays)
        scores = self.positives.scores, self.negatives.scores
        count = streaming.steps(*scores, above, origins, np.zeros(room, np.uint8), staged, arrays)
        thresholds, i, j = (a[:count] if 4 * count > 3 * room else a[:count].copy() for a in arrays)
        if not plain:
            return thresholds, self.tally(i, j)
        amounts = (
            _looked_up(running_sums(run.columns["amount"]), origin, counts, first)
            if "amount" in run.columns
            else None
            for run, origin, counts, first in zip(
                self.runs, self.above[2:4], (i, j), origins, strict=True
            )
        )
        return thresholds, Tally(i, j, *amounts)

    def corners(self) -> Corners:
        """Return the corners, as one group."""
        return find_corners(self.runs, *self.ends[:2])

    def at(self, threshold: float) -> Tally:
        """Return the tally at any threshold that lies below all higher spans."""
        return self.tally(*(run.flagged(threshold) for run in self.runs))

    def tally(self, *entries: Any) -> Tally:
        """Return the tally when so many entries of each class are flagged; arrays will do."""
        return leading(self.runs, entries, above=self.above)


def _merged(first: Array, second: Array) -> tuple[Array, Tally]:
    """Return the distinct scores of two sorted arrays, and how many of either each flags."""
    return Span(Run(frozen(first)), Run(frozen(second)), Tally(0, 0)).steps()


def leading(
    runs: Runs, entries: Sequence[Any], ends: Ends | None = None, above: Tally | None = None
) -> Tally:
    """Return the tally of the entries before these indices of each run, on top of `above`.

    With `ends`, there is one index for each group, and its tally starts where the group does.
    Given no index for the unknown rows, it has only the cells.
    """
    origins = Tally(*(0 if each is None else each for each in above or Tally(0, 0)))

    def added(side: int, name: str, origin: Any) -> Any:
        run, index, end = runs[side], entries[side], None if ends is None else ends[side]
        if name != "weight" and name not in run.columns:
            return None
        if (values := run.measure(name)) is None:
            return origin + (index if end is None else index - np.append(0, end[:-1]))
        places = index if end is None else index + np.arange(len(end))
        return _looked_up(running_sums(values, end), origin, places)

    sums = [added(*where, origin) for where, origin in zip(_CELL_SUMS, origins, strict=False)]
    if len(entries) > 2:
        sums.append(added(2, "weight", origins.unknown))
        if "volume" in runs.positives.columns:
            sums.append(origins.volume + (added(0, "volume", 0) + added(1, "volume", 0)))
    return Tally(*sums)


def _looked_up(sums: Array, origin: Any, places: Any, first: Any = 0) -> Any:
    """Return `origin + sums[places - first]`."""
    if np.size(places) < _MANY or sums.dtype.kind == "i":
        return origin + sums[places - int(first)]
    out = alloc.empty(len(places), np.float64)
    counting.look_up(sums, float(origin), places, U(first), out)
    return out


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
    sums = alloc.empty(len(values) + len(ends), np.float64)
    counting.running_sums(frozen(values), frozen(ends), sums)
    return sums


def find_corners(runs: Runs, positive_ends: Array, negative_ends: Array) -> Corners:
    """Return the corners of loaded runs whose groups end at these indices."""
    before = _search_sorted(runs, positive_ends, negative_ends)
    through, level = (alloc.empty(len(before), np.int64) for _ in range(2))
    ends, distinct = (np.empty(len(positive_ends), np.int64) for _ in range(2))
    inputs = (runs[0].scores, runs[1].scores, frozen(positive_ends), frozen(negative_ends))
    counting.corners(*inputs, through, before, level, ends, distinct)
    return Corners(through[: ends[-1]], before[: ends[-1]], level[: ends[-1]], ends, distinct)


def _search_sorted(runs: Runs, positive_ends: Array, negative_ends: Array) -> Array:
    above = alloc.empty(len(runs.positives), np.int64)
    ends = frozen(positive_ends), frozen(negative_ends)
    counting.search_sorted(runs.positives.scores, runs.negatives.scores, *ends, above)
    return above
