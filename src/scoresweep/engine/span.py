"""Counts at the thresholds inside one range of scores.

A corner is a score at which a positive sits: the only place where recall changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.quantities import volume
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Run, Runs
from scoresweep.kernels import counting, streaming
from scoresweep.kernels.jit import U

Ends = tuple[Array, ...]
"""Where each group ends, in each run."""

_KERNEL_LOOK_UPS = 1 << 12
"""From this many look-ups on, a kernel is quicker than NumPy's indexing."""


class Tally(NamedTuple):
    """What is flagged at a threshold, or at each of an array of them.

    `tp` and `fp` are integers, or float64 sums of weights. The amounts are weighted too, and are
    None for a log without amounts. `unknown` is None unless rows may be unknown, and `volume` is
    None unless there is a control group.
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
        """The weight that is flagged in each class, in the order of `Runs`."""
        return self.tp, self.fp, self.unknown

    def pick(self, index: Any) -> "Tally":
        """Index each array."""
        return Tally(*(None if sums is None else sums[index] for sums in self))

    def as_numbers(self) -> "Tally":
        """Return the tally at one threshold as Python numbers."""
        return Tally(*(None if sums is None else np.asarray(sums).item() for sums in self))

    def zeroed(self) -> "Tally":
        """Return a tally of the same shape and types in which nothing is flagged."""
        return Tally(*(None if sums is None else 0 * sums for sums in self))


_NOTHING = Tally(0, 0, 0, 0, 0, 0)


class Corners(NamedTuple):
    """Indices into a pair of runs for each distinct score of a positive, group after group."""

    through: Array
    """The first positive below the corner."""
    before: Array
    """The first negative that is not above the corner."""
    level: Array
    """The first negative below the corner."""
    ends: Array
    """Where each group's corners end."""
    distinct: Array
    """Each group's number of distinct scores, of either class."""


@dataclass(frozen=True)
class Span:
    """The loaded runs of one range of scores, and the tally of all higher scores."""

    positives: Run
    negatives: Run
    above: Tally
    parts: tuple[Array, Array] | None = None
    """If this joins several of a sweep's spans, where each of them ends in either run."""
    unknown: Run | None = None

    @classmethod
    def of(cls, runs: Runs, above: Tally) -> "Span":
        return cls(runs[0], runs[1], above, unknown=runs[2] if len(runs) > 2 else None)

    @property
    def runs(self) -> Runs:
        if self.unknown is None:
            return Runs(self.positives, self.negatives)
        return Runs(self.positives, self.negatives, self.unknown)

    @property
    def ends(self) -> Ends:
        """Where each run ends, as one group."""
        return tuple(np.array([len(run)]) for run in self.runs)

    def steps(self) -> tuple[Array, Tally]:
        """Return each distinct score, highest first, as float64, and the tally at each."""
        if self.unknown is None:
            return self._labelled_steps()
        scores, positives, negatives = _merged(self.positives.scores, self.negatives.scores)
        if not len(self.unknown):
            return scores, self.tally(positives, negatives, np.zeros(len(scores), np.int64))
        scores, unknown, labelled_steps = _merged(self.unknown.scores.astype(np.float64), scores)
        positives = np.append(0, positives)[labelled_steps]
        negatives = np.append(0, negatives)[labelled_steps]
        return scores, self.tally(positives, negatives, unknown)

    def _labelled_steps(self) -> tuple[Array, Tally]:
        runs = self.runs
        if self.positives.measure("weight") is not None:
            scores, positives, negatives = _count_steps(runs, (0, 0))
            return scores, self.tally(positives, negatives)
        # Each entry counts as 1, so the kernel can add the counts above the span as it goes.
        above = self.above
        scores, tp, fp = _count_steps(runs, (above.tp, above.fp))
        tp_amount = _flagged_amounts(self.positives, tp, above.tp, above.tp_amount)
        fp_amount = _flagged_amounts(self.negatives, fp, above.fp, above.fp_amount)
        return scores, Tally(tp, fp, tp_amount, fp_amount)

    def corners(self) -> Corners:
        """Return the corners, as one group."""
        ends = self.ends
        return find_corners(self.runs, ends[0], ends[1])

    def at(self, threshold: float) -> Tally:
        """Return the tally at any threshold that lies below all higher spans."""
        return self.tally(*(run.flagged(threshold) for run in self.runs))

    def tally(self, *entries: Any) -> Tally:
        """Return the tally when so many entries of each class are flagged; arrays will do."""
        return leading(self.runs, entries, above=self.above)


def _flagged_amounts(run: Run, counts: Array, count_above: Any, amount_above: Any) -> Any:
    """Return the amount in so many rows from the top of the log, or None if the run has none."""
    if "amount" not in run.columns:
        return None
    return _looked_up(running_sums(run.columns["amount"]), amount_above, counts, count_above)


def _merged(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Return the distinct scores of two sorted arrays, and how many of either each score flags."""
    return _count_steps(Runs(Run(first), Run(second)), (0, 0))


def _count_steps(runs: Runs, origins: tuple[int, int]) -> tuple[Array, Array, Array]:
    """Return the distinct scores of two runs, and the entries of either at or above each score.

    The two counts start from `origins`.
    """
    entries = runs.entries
    above = _negatives_above(runs, np.array([len(runs[0])]), np.array([len(runs[1])]))
    outputs = tuple(alloc.empty(entries, dtype) for dtype in (np.float64, np.int64, np.int64))
    staged = tuple(np.empty(2 * streaming.STAGED, output.dtype) for output in outputs)
    marks = np.zeros(entries, np.uint8)
    steps = streaming.steps(
        runs[0].scores, runs[1].scores, above, np.array(origins, U), marks, *staged, *outputs
    )
    # Where ties leave over a quarter of the room unused, a copy lets that be freed.
    mostly_used = 4 * steps > 3 * entries
    scores, first, second = (
        output[:steps] if mostly_used else output[:steps].copy() for output in outputs
    )
    return scores, first, second


def starts_of(ends: Array) -> Array:
    """Return where neighbouring groups start, given where they end."""
    starts = np.zeros(len(ends), ends.dtype)
    starts[1:] = ends[:-1]
    return starts


def leading(
    runs: Runs, entries: Sequence[Any], ends: Ends | None = None, above: Tally | None = None
) -> Tally:
    """Return the tally of the entries before these indices of each run, on top of `above`.

    With `ends`, there is one index for each group, and its tally starts where the group does.
    Given no index for the unknown rows, the tally has only the labelled ones.
    """
    origin = _NOTHING if above is None else Tally(*(0 if sums is None else sums for sums in above))

    def sum_of(side: int, name: str, start: Any) -> Any:
        """Return `start` plus the sum of a measure over the leading entries of one run."""
        run, index = runs[side], entries[side]
        group_ends = None if ends is None else ends[side]
        if name != "weight" and name not in run.columns:
            return None
        values = run.measure(name)
        if values is None:
            count = index if group_ends is None else index - starts_of(group_ends)
            return start + count
        # Each group's running sums begin with a zero, which moves the later groups up by one.
        places = index if group_ends is None else index + np.arange(len(group_ends))
        return _looked_up(running_sums(values, group_ends), start, places)

    unknown = own_weights = None
    if len(entries) > 2:
        unknown = sum_of(2, "weight", origin.unknown)
        if "volume" in runs.positives.columns:
            own_weights = origin.volume + (sum_of(0, "volume", 0) + sum_of(1, "volume", 0))
    return Tally(
        tp=sum_of(0, "weight", origin.tp),
        fp=sum_of(1, "weight", origin.fp),
        tp_amount=sum_of(0, "amount", origin.tp_amount),
        fp_amount=sum_of(1, "amount", origin.fp_amount),
        unknown=unknown,
        volume=own_weights,
    )


def _looked_up(sums: Array, origin: Any, places: Any, first: Any = 0) -> Any:
    """Return `origin + sums[places - first]`."""
    if np.size(places) < _KERNEL_LOOK_UPS or sums.dtype.kind == "i":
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
    counting.running_sums(values, ends, sums)
    return sums


def find_corners(runs: Runs, positive_ends: Array, negative_ends: Array) -> Corners:
    """Return the corners of loaded runs whose groups end at these indices."""
    before = _negatives_above(runs, positive_ends, negative_ends)
    through = alloc.empty(len(before), np.int64)
    level = alloc.empty(len(before), np.int64)
    ends = np.empty(len(positive_ends), np.int64)
    distinct = np.empty(len(positive_ends), np.int64)
    counting.corners(
        runs[0].scores,
        runs[1].scores,
        positive_ends,
        negative_ends,
        through,
        before,
        level,
        ends,
        distinct,
    )
    count = ends[-1]
    return Corners(through[:count], before[:count], level[:count], ends, distinct)


def _negatives_above(runs: Runs, positive_ends: Array, negative_ends: Array) -> Array:
    """Return, for each positive, the index of its group's first negative that is not above it."""
    above = alloc.empty(len(runs.positives), np.int64)
    counting.search_sorted(runs[0].scores, runs[1].scores, positive_ends, negative_ends, above)
    return above
