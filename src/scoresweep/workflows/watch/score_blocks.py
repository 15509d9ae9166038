"""Exact quantiles of several groups together, and the counts at them, without sorting again.

Each group's rows are already sorted, so they can be summed up in blocks of neighbours. Coarse
blocks bracket a quantile. A second pass splits them inside the bracket, which settles it. Either
pass keeps a number of blocks that grows as the square root of a group's rows.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import GroupBatch, concatenated
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.runs import Run
from scoresweep.engine.span import Span
from scoresweep.engine.sweep import Sweep
from scoresweep.kernels import counting
from scoresweep.stats.curves.sums import block_sums

_BRACKETS = 20
"""About how many a group has. It balances the blocks of the two passes."""
_GROUPS_AT_ONCE = 2000
"""Each group is searched for about 100 cuts, however few its rows."""


class ScoreBlocks(NamedTuple):
    """Sums over blocks of neighbouring rows. Each array has a value for each block."""

    group: Array
    high: Array
    """The block's highest score, and `low` its lowest."""
    low: Array
    rows: Array
    weight: Array
    squares: Array
    """What sums to the variance of `weight`."""

    @property
    def scored(self) -> Array:
        """Rows with no score sort last, at minus infinity, and are in blocks of their own."""
        return self.low > -np.inf


def coarse_blocks(groups: GroupedResult) -> ScoreBlocks:
    """Return evenly spaced blocks."""
    return _blocks(groups, _split_evenly)


def coarse_block_count(rows: Array) -> int:
    """Return about how many coarse blocks groups of these sizes have. Fine ones are as many."""
    return int((rows // _strides(rows) + 1).sum())


def fine_blocks(
    groups: GroupedResult, highs: Array, lows: Array, row_of_group: Array
) -> ScoreBlocks:
    """Return blocks that no cut inside a bracket would split.

    `highs` and `lows` are the brackets' ends, and each group takes one row of them.
    """
    return _blocks(groups, partial(_split_inside_brackets, highs, lows, row_of_group))


def cuts_at(scores: Array, weights: Array, series: Array, targets: Array) -> Array:
    """Return the scores down to which some blocks weigh each target.

    The first row of targets is for all blocks, and each other row for those of its series. A target
    past their weight gives the lowest score, and a series with no block gives infinity.
    """

    def search(order: Array, sizes: Array, targets: Array) -> Array:
        ends = np.cumsum(sizes, axis=0)
        starts = ends - sizes
        weight_before = np.append(0, np.cumsum(weights[order]))
        places = np.searchsorted(weight_before[1:], weight_before[starts] + targets)
        return np.where(sizes > 0, scores[order[np.clip(places, starts, ends - 1)]], np.inf)

    cuts = np.full(targets.shape, np.inf)
    if not len(scores):
        return cuts
    falling = np.argsort(-scores)
    cuts[:1] = search(falling, np.array([[len(falling)]]), targets[:1])
    if len(targets) > 1:
        codes = series.astype(np.min_scalar_type(len(targets)))  # A small type sorts by counting.
        by_series = falling[np.argsort(codes[falling], kind="stable")]
        sizes = np.bincount(series, minlength=len(targets))[1:, None]
        cuts[1:] = search(by_series, sizes, targets[1:])
    return cuts


# Where to split

_Splitter = Callable[[Array, Array, Array], Array]
"""Takes the sorted scores of some groups, their ends and their numbers; returns where to split."""


def _strides(sizes: Array) -> Array:
    return np.asarray(np.sqrt(sizes / _BRACKETS).astype(np.int64) + 1)


def _split_evenly(scores: Array, ends: Array, numbers: Array) -> Array:
    sizes = np.diff(ends, prepend=0)
    strides = _strides(sizes)
    ends_of_scored = _ends_above(scores, ends, np.full((len(ends), 1), -np.inf, scores.dtype))
    return np.append(_ranges(ends - sizes, sizes // strides + 1, strides), ends_of_scored)


def _split_inside_brackets(
    highs: Array, lows: Array, row_of_group: Array, scores: Array, ends: Array, numbers: Array
) -> Array:
    rows = row_of_group[numbers]
    with np.errstate(over="ignore"):
        high = highs[rows].astype(scores.dtype)
        low = lows[rows].astype(scores.dtype)
        cuts = np.hstack([high, np.nextafter(high, -np.inf), low, np.nextafter(low, -np.inf)])
    # Rows that tie at an end of a bracket are a block of their own, however many they are.
    parts = np.hsplit(_ends_above(scores, ends, cuts), 4)
    before, first, last, past = (part.ravel() for part in parts)
    inside = _ranges(first, np.maximum(last - first, 0) + 1, np.ones_like(first))
    return np.concatenate([before, inside, past])


def _ends_above(scores: Array, ends: Array, cuts: Array) -> Array:
    """Return, for each group's row of cuts, the index past its scores that lie above each cut."""
    order = np.argsort(-cuts)
    falling = np.take_along_axis(cuts, order, axis=1).ravel()
    cut_ends = np.arange(1, len(cuts) + 1) * cuts.shape[1]
    in_falling_order = np.empty(cuts.size, np.int64)
    counting.search_sorted(falling, scores, cut_ends, ends, in_falling_order)
    indices = np.empty(cuts.shape, np.int64)
    np.put_along_axis(indices, order, in_falling_order.reshape(cuts.shape), axis=1)
    return indices


def _ranges(starts: Array, counts: Array, strides: Array) -> Array:
    """Return several arithmetic sequences, one after the other."""
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.asarray(np.repeat(starts, counts) + steps * np.repeat(strides, counts))


# Summing the blocks of small groups, which come in batches, and of large ones, which come in spans

_RunSummer = Callable[[Run, Array, int], ScoreBlocks]


def _blocks(groups: GroupedResult, split: _Splitter) -> ScoreBlocks:
    assert groups.sweeps is not None
    sum_run = partial(_sum_run, split, groups.overall.squares[0])
    return groups.sweeps.map(partial(_sum_batch, sum_run), partial(_sum_sweep, sum_run))


def _sum_batch(sum_run: _RunSummer, batch: GroupBatch) -> ScoreBlocks:
    runs_and_ends = zip(batch.runs, batch.ends, strict=True)
    return concatenated(sum_run(run, ends, batch.first) for run, ends in runs_and_ends if len(run))


def _sum_sweep(sum_run: _RunSummer, sweep: Sweep, group: int) -> ScoreBlocks:
    return concatenated(sweep.map(partial(_sum_span, sum_run, group)))


def _sum_span(sum_run: _RunSummer, group: int, span: Span) -> ScoreBlocks:
    return _sum_batch(sum_run, GroupBatch(span.runs, span.ends, group))


def _sum_run(split: _Splitter, squares: str, run: Run, ends: Array, first: int) -> ScoreBlocks:
    is_edge = np.zeros(len(run) + 1, bool)
    is_edge[0] = True
    is_edge[ends] = True
    for group in range(0, len(ends), _GROUPS_AT_ONCE):
        start = ends[group - 1] if group else 0
        part_ends = ends[group : group + _GROUPS_AT_ONCE]
        numbers = first + group + np.arange(len(part_ends))
        is_edge[start + split(run.scores[start : part_ends[-1]], part_ends - start, numbers)] = True
    edges = np.flatnonzero(is_edge)
    groups = np.arange(first, first + len(ends), dtype=np.int32)
    return ScoreBlocks(
        group=groups.repeat(np.diff(np.searchsorted(edges, ends), prepend=0)),
        high=run.scores[edges[:-1]],
        low=run.scores[edges[1:] - 1],
        rows=block_sums(run.measure("rows"), edges),
        weight=block_sums(run.measure("weight"), edges),
        squares=block_sums(run.measure(squares), edges),
    )
