"""Exact quantiles of several groups together, and counts at them, without sorting again.

Each group's rows are already sorted, so they can be summed up in blocks of neighbours. Coarse
blocks bracket a quantile. A second pass splits them inside the bracket, which settles it. Either
pass keeps a number of blocks that grows as the square root of a group's rows.

What the signals need of each day, for all rows and for each group.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.core.quantities import ratio
from scoresweep.engine import threads
from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import GroupBatch, concatenated
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.runs import Run
from scoresweep.engine.span import Span
from scoresweep.engine.sweep import Sweep
from scoresweep.kernels import counting
from scoresweep.kernels.jit import frozen
from scoresweep.stats.curves.psi import BINS
from scoresweep.stats.curves.sums import block_sums
from scoresweep.workflows.watch.signals import Counted, DailyCounts

_BRACKETS = 20
"""About how many a group has. It balances the blocks of the two passes."""

Splitter = Callable[[Array, Array, Array], Array]
"""Takes the sorted scores of some groups, their ends and their numbers; returns where to split."""


class ScoreBlocks(NamedTuple):
    group: Array
    high: Array
    low: Array
    rows: Array
    weight: Array
    squares: Array
    """What sums to the variance of `weight`."""


def coarse_blocks(groups: GroupedResult) -> ScoreBlocks:
    """Return evenly spaced blocks. Rows with no score are in blocks of their own."""
    return _blocks(groups, _evenly)


def fine_blocks(
    groups: GroupedResult, highs: Array, lows: Array, row_of_group: Array
) -> ScoreBlocks:
    """Return blocks that no cut inside a bracket would split.

    `highs` and `lows` are the brackets' ends, and each group takes one row of them.
    """
    return _blocks(groups, partial(_inside, highs, lows, row_of_group))


def cuts_at(scores: Array, weight: Array, series: Array, targets: Array) -> Array:
    """Return the scores down to which blocks weigh each target.

    The first row of targets is for all blocks, and each other for those of its series. A target
    past their weight gives the lowest score, and a series with no block infinity.
    """
    cuts, order = np.full(targets.shape, np.inf), np.argsort(-scores)

    def find(order: Array, sizes: Array, targets: Array) -> Array:
        ends, reached = np.cumsum(sizes, axis=0), np.append(0, np.cumsum(weight[order]))
        places = np.searchsorted(reached[1:], reached[ends - sizes] + targets)
        return np.where(sizes > 0, scores[order[np.clip(places, ends - sizes, ends - 1)]], np.inf)

    if len(scores):
        cuts[:1] = find(order, np.array([[len(order)]]), targets[:1])
    if len(scores) and len(targets) > 1:
        codes = series.astype(np.min_scalar_type(len(targets)))  # a small type sorts by counting
        sizes = np.bincount(series, minlength=len(targets))[1:, None]
        cuts[1:] = find(order[np.argsort(codes[order], kind="stable")], sizes, targets[1:])
    return cuts


def _evenly(scores: Array, ends: Array, numbers: Array) -> Array:
    sizes = np.diff(ends, prepend=0)
    strides = np.sqrt(sizes / _BRACKETS).astype(np.int64) + 1
    scored = _above(scores, ends, np.full((len(ends), 1), -np.inf, scores.dtype))
    return np.append(_ranges(ends - sizes, sizes // strides + 1, strides), scored)


def _inside(
    highs: Array, lows: Array, row_of_group: Array, scores: Array, ends: Array, numbers: Array
) -> Array:
    with np.errstate(over="ignore"):
        high, low = (each[row_of_group[numbers]].astype(scores.dtype) for each in (highs, lows))
        cuts = np.hstack([np.nextafter(high, -np.inf), low, np.nextafter(low, -np.inf)])
    # Rows that tie at an end of a bracket stay one block, however many they are.
    first, last, past = (each.ravel() for each in np.hsplit(_above(scores, ends, cuts), 3))
    return np.append(_ranges(first, np.maximum(last - first, 0) + 1, np.ones_like(first)), past)


def _above(scores: Array, ends: Array, cuts: Array) -> Array:
    """Return, for each group's row of cuts, the index past its scores above each."""
    order = np.argsort(-cuts)
    falling = np.take_along_axis(cuts, order, axis=1).ravel()
    found, places = np.empty(cuts.size, np.int64), np.empty(cuts.shape, np.int64)
    cut_ends = np.arange(1, len(cuts) + 1) * cuts.shape[1]
    counting.search_sorted(frozen(falling), scores, frozen(cut_ends), frozen(ends), found)
    np.put_along_axis(places, order, found.reshape(cuts.shape), axis=1)
    return places


def _ranges(starts: Array, counts: Array, strides: Array) -> Array:
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.asarray(np.repeat(starts, counts) + steps * np.repeat(strides, counts))


def _blocks(groups: GroupedResult, split: Splitter) -> ScoreBlocks:
    assert groups.sweeps is not None
    of_run = partial(_of_run, split, groups.overall.squares[0])
    return groups.sweeps.map(partial(_of_batch, of_run), partial(_of_sweep, of_run))


_OfRun = Callable[[Run, Array, int], ScoreBlocks]


def _of_batch(of_run: _OfRun, batch: GroupBatch) -> ScoreBlocks:
    pairs = zip(batch.runs, batch.ends, strict=True)
    return concatenated(of_run(run, ends, batch.first) for run, ends in pairs if len(run))


def _of_sweep(of_run: _OfRun, sweep: Sweep, group: int) -> ScoreBlocks:
    return concatenated(sweep.map(partial(_of_span, of_run, group)))


def _of_span(of_run: _OfRun, group: int, span: Span) -> ScoreBlocks:
    return _of_batch(of_run, GroupBatch(span.runs, span.ends, group))


def _of_run(split: Splitter, squares: str, run: Run, ends: Array, first: int) -> ScoreBlocks:
    splits = np.zeros(len(run) + 1, bool)
    splits[0] = splits[ends] = splits[split(run.scores, ends, first + np.arange(len(ends)))] = True
    edges = np.flatnonzero(splits)
    groups = np.arange(first, first + len(ends), dtype=np.int32)
    return ScoreBlocks(
        groups.repeat(np.diff(np.searchsorted(edges, ends), prepend=0)),
        run.scores[edges[:-1]],
        run.scores[edges[1:] - 1],
        *(block_sums(run.measure(name), edges) for name in ("rows", "weight", squares)),
    )


_TOPS = np.array([100, 1000])
"""The default thresholds flag one in so many of the earlier days' rows."""
_FREAK_WEIGHT = 100
"""A day whose rows weigh this many times the median day's says nothing of counting noise."""


class Cells(NamedTuple):
    """The series and the day of each group of a result that is grouped by day as well."""

    series: Array
    """From 1; or all 0, which stands for all rows, where days are the only groups."""
    day: Array
    days: int

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.series.max()) + 1, self.days

    def summed(self, groups: Array, values: Array) -> Array:
        """Return the sums of some values of these groups, by series and day."""
        sums = np.zeros(self.shape)
        sums[self.series, self.day] = np.bincount(groups, values, len(self.day))
        sums[0] = sums.sum(axis=0)
        return sums


def daily_counts(
    groups: GroupedResult, cells: Cells, thresholds: Sequence[float] | None, reference: Array
) -> DailyCounts:
    """Count the days of a result whose rows with no score are never flagged.

    `reference` marks the days that give the default thresholds, and psi's cuts and shares.
    """
    scale = groups.overall.scale
    exact = {float(each): scale.rounded(each) for each in thresholds or ()}
    blocks, cuts, tops = _settled(groups, cells, reference, [scale.lowest, *exact.values()])
    if thresholds is None:
        exact = {float(scale.turned(each)): each for each in tops.tolist()}

    units = ratio(*(cells.summed(blocks.group, e)[0] for e in (blocks.squares, blocks.weight)))
    ordinary = ~(units > _FREAK_WEIGHT * np.nanmedian(units))

    def counted(some: Array | slice, fallback: Array | float) -> Counted:
        weight, squares = (
            cells.summed(blocks.group[some], each[some]) for each in (blocks.weight, blocks.squares)
        )
        unit = ratio(*(each[:, ordinary].sum(axis=1, keepdims=True) for each in (squares, weight)))
        return Counted(weight, np.where(unit > 0, unit, fallback))

    volume, scored = counted(slice(None), 1.0), blocks.low > -np.inf
    # The lowest cut goes, so that its bin holds whatever is lower still.
    cuts = np.where(cuts > cuts[:, -1:], cuts, -np.inf)
    return DailyCounts(
        volume=volume,
        missing=cells.summed(blocks.group, blocks.weight * ~scored),
        alerts={
            typed: counted(blocks.low >= np.float64(each), volume.unit)
            for typed, each in exact.items()
        },
        bins=_binned(blocks, blocks.weight * scored, cells, cuts),
        used_bins=np.hstack([np.ones((len(cuts), 1), bool), cuts[:, 1:] < cuts[:, :-1]]),
        scored_rows=cells.summed(blocks.group, blocks.rows * scored),
        reference=reference,
    )


def _settled(
    groups: GroupedResult, cells: Cells, reference: Array, fixed: Sequence[float]
) -> tuple[ScoreBlocks, Array, Array]:
    """Return blocks that no cut splits; each series' cuts for psi; and the default thresholds.

    All cuts are those of the reference days together.
    """
    blocks = coarse_blocks(groups)
    everything, scored = (
        cells.summed(blocks.group, each)[:, reference].sum(axis=1, keepdims=True)
        for each in (blocks.weight, blocks.weight * (blocks.low > -np.inf))
    )
    targets = np.hstack([np.arange(1, BINS + 1) * scored / BINS, everything / _TOPS])
    find = partial(_cuts, blocks, cells, reference, targets)
    highs, lows = threads.parallel_map(find, [blocks.high, blocks.low], groups.overall.threads)
    del blocks, find

    def with_shared(own: Array) -> Array:
        shared = np.append(own[0], fixed)
        return np.hstack([own[:, :BINS], np.broadcast_to(shared, (len(own), len(shared)))])

    blocks = fine_blocks(groups, with_shared(highs), with_shared(lows), cells.series)
    # Sums of weights may round differently in the two passes.
    cuts = np.clip(_cuts(blocks, cells, reference, targets, blocks.low), lows, highs)
    return blocks, cuts[:, :BINS], cuts[0, BINS:] if scored[0, 0] else np.empty(0)


def _cuts(
    blocks: ScoreBlocks, cells: Cells, reference: Array, targets: Array, scores: Array
) -> Array:
    some = reference[cells.day][blocks.group] & (blocks.low > -np.inf)
    return cuts_at(scores[some], blocks.weight[some], cells.series[blocks.group[some]], targets)


def _binned(blocks: ScoreBlocks, weight: Array, cells: Cells, cuts: Array) -> Array:
    """Return the weights by series, day and bin. All rows have other cuts than any group."""
    (count, days), day = cells.shape, cells.day[blocks.group]
    binned = np.zeros(count * days * BINS)
    for series in [np.zeros(1, np.intp), cells.series[blocks.group]][:count]:
        places = (series * days + day) * BINS
        for column in cuts.T[:-1]:
            places += blocks.low < column[series]
        binned += np.bincount(places, weight, len(binned))
    return binned.reshape(count, days, BINS)
