"""What the signals need of each day, for all rows and for each group."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.core.quantities import ratio
from scoresweep.engine import threads
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.stats.curves.psi import BINS, cuts_of
from scoresweep.workflows.watch.score_blocks import ScoreBlocks, coarse_blocks, cuts_at, fine_blocks

_ONE_ALERT_IN = np.array([100, 1000])
"""The default thresholds flag one in so many of the earlier days' rows."""
_FREAK_WEIGHT = 100
"""A day whose rows weigh this many times the median day's says nothing of counting noise."""
_CELLS_IN_A_PART = 10_000


class Counted(NamedTuple):
    """The weight of some rows, by series and day. Series 0 is all rows, and the others groups."""

    weight: Array
    unit: Array
    """For each series, the weight of a row as counting noise sees it: sum w^2 / sum w."""

    def of(self, series: slice) -> "Counted":
        return Counted(self.weight[series], self.unit[series])


class DailyCounts(NamedTuple):
    """Arrays are by series and day."""

    volume: Counted
    missing: Array
    """The weight of the rows with no score."""
    alerts: dict[float, Counted]
    """By threshold, on the user's scale."""
    bins: Array
    """The weight in each bin of psi, along a third axis."""
    scored_rows: Array
    varied: Array
    """Whether the day has two different scores."""

    def parts(self) -> Iterator[tuple[slice, "DailyCounts"]]:
        """Yield a few series at a time, so that work on each bin takes little memory."""
        series_count, days = self.missing.shape
        step = _CELLS_IN_A_PART // days
        for first in range(0, series_count, step):
            series = slice(first, first + step)
            part = DailyCounts(
                volume=self.volume.of(series),
                missing=self.missing[series],
                alerts={threshold: alerts.of(series) for threshold, alerts in self.alerts.items()},
                bins=self.bins[series],
                scored_rows=self.scored_rows[series],
                varied=self.varied[series],
            )
            yield series, part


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

    `reference` marks the days that give the default thresholds, and psi's cuts.
    """
    scale = groups.overall.scale
    exact_by_typed = {float(typed): scale.rounded(typed) for typed in thresholds or ()}
    fixed_cuts = [scale.lowest, *exact_by_typed.values()]
    blocks, quantiles, default_thresholds = _exact_blocks(groups, cells, reference, fixed_cuts)
    if thresholds is None:
        exact_by_typed = {float(scale.turned(cut)): cut for cut in default_thresholds.tolist()}

    daily_units = ratio(
        cells.summed(blocks.group, blocks.squares)[0], cells.summed(blocks.group, blocks.weight)[0]
    )
    ordinary_days = ~(daily_units > _FREAK_WEIGHT * np.nanmedian(daily_units))

    def counted(selected: Array | slice, default_unit: Array | float) -> Counted:
        group = blocks.group[selected]
        weight = cells.summed(group, blocks.weight[selected])
        squares = cells.summed(group, blocks.squares[selected])
        unit = ratio(_sum_over(ordinary_days, squares), _sum_over(ordinary_days, weight))
        return Counted(weight, np.where(unit > 0, unit, default_unit))

    volume = counted(slice(None), 1.0)
    scored = blocks.scored
    return DailyCounts(
        volume=volume,
        missing=cells.summed(blocks.group, blocks.weight * ~scored),
        alerts={
            typed: counted(blocks.low >= np.float64(exact), volume.unit)
            for typed, exact in exact_by_typed.items()
        },
        bins=_binned(blocks, blocks.weight * scored, cells, cuts_of(quantiles)),
        scored_rows=cells.summed(blocks.group, blocks.rows * scored),
        varied=_varied(blocks, cells),
    )


def _varied(blocks: ScoreBlocks, cells: Cells) -> Array:
    """Return by series and day whether there are two different scores."""

    def highest(scores: Array) -> Array:
        of_groups = np.full(len(cells.day), -np.inf, scores.dtype)
        np.maximum.at(of_groups, blocks.group, np.where(blocks.scored, scores, -np.inf))
        by_day = np.full(cells.shape, -np.inf)
        by_day[cells.series, cells.day] = of_groups
        by_day[0] = by_day.max(axis=0)
        return by_day

    return highest(blocks.high) > -highest(-blocks.low)


def _sum_over(days: Array, by_series_and_day: Array) -> Array:
    return np.asarray(by_series_and_day[:, days].sum(axis=1, keepdims=True))


def _exact_blocks(
    groups: GroupedResult, cells: Cells, reference: Array, fixed_cuts: Sequence[float]
) -> tuple[ScoreBlocks, Array, Array]:
    """Return blocks that no cut splits; each series' quantiles; and the default thresholds.

    All cuts are those of the reference days together.
    """
    blocks = coarse_blocks(groups)
    total_weight = _sum_over(reference, cells.summed(blocks.group, blocks.weight))
    scored_weight = _sum_over(reference, cells.summed(blocks.group, blocks.weight * blocks.scored))
    targets = np.hstack(
        [np.arange(1, BINS + 1) * scored_weight / BINS, total_weight / _ONE_ALERT_IN]
    )
    highs, lows = threads.parallel_map(
        partial(_cuts, blocks, cells, reference, targets),
        [blocks.high, blocks.low],
        groups.overall.threads,
    )
    del blocks

    def with_shared_cuts(cuts: Array) -> Array:
        """A group must also be split at the cuts of all rows, and at the thresholds."""
        shared = np.append(cuts[0], fixed_cuts)
        return np.hstack([cuts[:, :BINS], np.broadcast_to(shared, (len(cuts), len(shared)))])

    blocks = fine_blocks(groups, with_shared_cuts(highs), with_shared_cuts(lows), cells.series)
    # Sums of weights may round differently in the two passes.
    cuts = np.clip(_cuts(blocks, cells, reference, targets, blocks.low), lows, highs)
    default_thresholds = cuts[0, BINS:] if scored_weight[0, 0] else np.empty(0)
    return blocks, cuts[:, :BINS], default_thresholds


def _cuts(
    blocks: ScoreBlocks, cells: Cells, reference: Array, targets: Array, scores: Array
) -> Array:
    used = reference[cells.day][blocks.group] & blocks.scored
    return cuts_at(scores[used], blocks.weight[used], cells.series[blocks.group[used]], targets)


def _binned(blocks: ScoreBlocks, weight: Array, cells: Cells, cuts: Array) -> Array:
    """Return the weights by series, day and bin."""
    series_count, days = cells.shape
    day = cells.day[blocks.group]
    # All rows have other cuts than any group, so each block is binned for both.
    series_of_blocks = [np.zeros(1, np.intp)]
    if series_count > 1:
        series_of_blocks.append(cells.series[blocks.group])
    bin_count = cuts.shape[1] + 1
    binned = np.zeros(series_count * days * bin_count)
    for series in series_of_blocks:
        indices = (series * days + day) * bin_count
        for cut_by_series in cuts.T:
            indices += blocks.low < cut_by_series[series]
        binned += np.bincount(indices, weight, len(binned))
    return binned.reshape(series_count, days, bin_count)
