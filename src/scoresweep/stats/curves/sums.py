"""Sums over the blocks of rows that lie between thresholds, in bounded memory."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import concatenated
from scoresweep.engine.runs import Run
from scoresweep.engine.span import Span, Tally
from scoresweep.engine.sweep import Sweep

Measures = Callable[[Run, bool], Sequence[Array | None]]
"""Gives what to add up for each entry of a run, of positives or not. None is 1 for all."""


class Sums:
    """Adds up some measures. A span that no threshold cuts is only ever read once."""

    def __init__(self, sweep: Sweep, measures: Measures, classes: int = 2) -> None:
        """With three `classes`, the unknown rows are added up too."""
        self._classes = classes
        self._sweep, self._measures = sweep, measures
        self._whole: dict[int, Array] = {}

    def blocks(self, thresholds: Array) -> Array:
        """Return sums by class, measure and block, for falling thresholds.

        Block i is what threshold i adds to the one before; the last holds what none flags.
        """
        firsts, lasts = (
            np.searchsorted(-thresholds, -ends).tolist()
            for ends in (self._sweep.highest, self._sweep.lowest)
        )
        spans = range(len(self._sweep))
        unread = [i for i in spans if firsts[i] < lasts[i] or i not in self._whole]
        task = partial(_span_blocks, self._measures, self._classes, thresholds)
        read = dict(zip(unread, self._sweep.map(task, unread), strict=True))
        for index, part in read.items():
            self._whole.setdefault(index, part.sum(axis=2, keepdims=True))
        sums = np.zeros((*self._whole[0].shape[:2], len(thresholds) + 1))
        for i in spans:
            sums[:, :, firsts[i] : lasts[i] + 1] += read.get(i, self._whole[i])
        return sums


def stored(names: Sequence[str]) -> Measures:
    """Return the `Measures` of these names in `runs.MEASURES`."""
    return partial(_stored, names)


def times(values: Array, factors: Array | None) -> Array:
    """Multiply by a measure, where None is 1 for all."""
    return values if factors is None else values * factors


def flagged_entries(run: Run, thresholds: Array) -> Array:
    """Return the number of entries of a loaded run at or above each threshold."""
    # Searching copies the run; a few thresholds are found sooner one by one.
    if 2000 * len(thresholds) < len(run):
        return np.array([run.flagged(each) for each in thresholds.tolist()], np.int64)
    return np.searchsorted(np.negative(run.scores, dtype=np.float64), -thresholds, "right")


def tallies_at(sweep: Sweep, thresholds: Array) -> Tally:
    """Return the tally at each of some falling thresholds, which need not be scores."""
    owners = np.minimum(np.searchsorted(-sweep.lowest, -thresholds, "right"), len(sweep) - 1)
    spans = np.unique(owners).tolist()
    found = zip(spans, sweep.map(partial(_span_tallies, thresholds), spans), strict=True)
    return concatenated(tally.pick(owners == span) for span, tally in found)


def _span_tallies(thresholds: Array, span: Span) -> Tally:
    return span.tally(*(flagged_entries(run, thresholds) for run in span.runs))


def block_sums(values: Array | None, bounds: Array) -> Array:
    """Return the sums between rising indices that run from 0 to the end. No values means ones."""
    entries = np.diff(bounds)
    if values is None:
        return entries.astype(np.float64)
    sums = np.zeros(len(entries))
    sums[entries > 0] = np.add.reduceat(values, bounds[:-1][entries > 0])
    return sums


def bounds_of(run: Run, thresholds: Array) -> Array:
    """Return where each block of a loaded run starts, and then its end."""
    return np.concatenate([[0], flagged_entries(run, thresholds), [len(run)]])


def _stored(names: Sequence[str], run: Run, _: bool) -> list[Array | None]:
    return [run.measure(name) for name in names]


def _span_blocks(measures: Measures, classes: int, thresholds: Array, span: Span) -> Array:
    cuts = thresholds[(thresholds <= highest(span)) & (thresholds > _lowest(span))]
    sums = []
    for side, run in enumerate(span.runs[:classes]):
        bounds = bounds_of(run, cuts)
        sums.append([block_sums(values, bounds) for values in measures(run, side == 0)])
    return np.array(sums)


def highest(span: Span) -> float:
    """Return a span's highest score, by which a task can tell which span it has."""
    return max(float(run.scores[0]) for run in span.runs if len(run))


def _lowest(span: Span) -> float:
    return min(float(run.scores[-1]) for run in span.runs if len(run))
