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
"""Takes a run and whether it holds positives, and returns the values to add up for each entry.

None stands for a value of 1 in every entry.
"""

_ENTRIES_PER_SEARCH = 2000
"""Copying so many entries takes about as long as one binary search in Python."""


class Sums:
    """Adds up some measures. A span that no threshold cuts is only ever read once."""

    def __init__(self, sweep: Sweep, measures: Measures, classes: int = 2) -> None:
        """With three `classes`, the unknown rows are added up too."""
        self._sweep = sweep
        self._measures = measures
        self._classes = classes
        self._span_totals: dict[int, Array] = {}

    def blocks(self, thresholds: Array) -> Array:
        """Return sums by class, measure and block, for falling thresholds.

        Block i is what threshold i adds to the one before. The last block is what none flags.
        """
        first_block = np.searchsorted(-thresholds, -self._sweep.highest).tolist()
        last_block = np.searchsorted(-thresholds, -self._sweep.lowest).tolist()
        spans = range(len(self._sweep))
        to_read = [i for i in spans if first_block[i] < last_block[i] or i not in self._span_totals]
        task = partial(_span_blocks, self._measures, self._classes, thresholds)
        span_blocks = dict(zip(to_read, self._sweep.map(task, to_read), strict=True))
        for i, blocks in span_blocks.items():
            self._span_totals.setdefault(i, blocks.sum(axis=2, keepdims=True))
        classes, measures, _ = self._span_totals[0].shape
        sums = np.zeros((classes, measures, len(thresholds) + 1))
        for i in spans:
            covered = slice(first_block[i], last_block[i] + 1)
            sums[:, :, covered] += span_blocks.get(i, self._span_totals[i])
        return sums


def _span_blocks(measures: Measures, classes: int, thresholds: Array, span: Span) -> Array:
    cuts = thresholds[(thresholds <= highest(span)) & (thresholds > _lowest(span))]
    sums = []
    for index, run in enumerate(span.runs[:classes]):
        bounds = bounds_of(run, cuts)
        is_positive = index == 0
        sums.append([block_sums(values, bounds) for values in measures(run, is_positive)])
    return np.array(sums)


def stored(names: Sequence[str]) -> Measures:
    """Return the `Measures` of these names in `runs.MEASURES`."""
    return partial(_stored, names)


def _stored(names: Sequence[str], run: Run, _: bool) -> list[Array | None]:
    return [run.measure(name) for name in names]


def times(values: Array, factors: Array | None) -> Array:
    """Multiply by a measure, where None stands for 1 in every entry."""
    return values if factors is None else values * factors


def block_sums(values: Array | None, bounds: Array) -> Array:
    """Return the sums between rising indices that run from 0 to the end. None counts entries."""
    entries = np.diff(bounds)
    if values is None:
        return entries.astype(np.float64)
    sums = np.zeros(len(entries))
    has_entries = entries > 0
    sums[has_entries] = np.add.reduceat(values, bounds[:-1][has_entries])
    return sums


def bounds_of(run: Run, thresholds: Array) -> Array:
    """Return where each block of a loaded run starts, and then its end."""
    return np.concatenate([[0], flagged_entries(run, thresholds), [len(run)]])


def flagged_entries(run: Run, thresholds: Array) -> Array:
    """Return the number of entries of a loaded run at or above each threshold."""
    # NumPy's search needs a rising copy of the run, which a few thresholds do not pay for.
    if _ENTRIES_PER_SEARCH * len(thresholds) < len(run):
        return np.array([run.flagged(threshold) for threshold in thresholds.tolist()], np.int64)
    return np.searchsorted(np.negative(run.scores, dtype=np.float64), -thresholds, "right")


def tallies_at(sweep: Sweep, thresholds: Array) -> Tally:
    """Return the tally at each of some falling thresholds, which need not be scores."""
    spans_above = np.searchsorted(-sweep.lowest, -thresholds, "right")
    span_of_threshold = np.minimum(spans_above, len(sweep) - 1)
    spans = np.unique(span_of_threshold).tolist()
    tallies = sweep.map(partial(_span_tallies, thresholds), spans)
    return concatenated(
        tally.pick(span_of_threshold == span) for span, tally in zip(spans, tallies, strict=True)
    )


def _span_tallies(thresholds: Array, span: Span) -> Tally:
    return span.tally(*(flagged_entries(run, thresholds) for run in span.runs))


def highest(span: Span) -> float:
    """Return a span's highest score, by which a task can tell which span it has."""
    return max(float(run.scores[0]) for run in span.runs if len(run))


def _lowest(span: Span) -> float:
    return min(float(run.scores[-1]) for run in span.runs if len(run))
