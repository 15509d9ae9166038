"""Which earlier days' scores are healthy, so that an outage does not become the usual.

The window's first healthy week is the anchor. Each other day joins it, in order, unless the days
that have joined could not have predicted it. A slow drift is followed in this way, while the days
after a jump stay out for as long as the anchor is in the window.

Arrays have a row for each series and a column for each day.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array
from scoresweep.stats.curves.psi import psi_of_bins
from scoresweep.stats.inference.distributions import normal_quantile
from scoresweep.workflows.watch.daily_counts import DailyCounts
from scoresweep.workflows.watch.forecast import (
    BURSTS,
    LEAST_ROWS,
    OFFSET,
    WEEK,
    medians,
    student_quantiles,
)

_JUMP_TAIL = 1e-4
_MAJOR_PSI = 0.25
"""The customary mark of a major shift."""
_LEAST_STUCK_ROWS = 100
_LEAST_STUCK_SHARE = 0.05
"""A smaller group may well have one score by design, as a list of trusted customers has."""


def stuck_days(counts: DailyCounts) -> Array:
    """Mark the days that have rows, in each week on whose days all scores are equal or missing."""
    weight, unit = counts.volume
    stuck = np.zeros(weight.shape, bool)
    if weight.shape[1] < WEEK:
        return stuck
    weekly_weight = sliding_window_view(weight, WEEK, axis=1).sum(axis=2)
    least_weight = np.maximum(_LEAST_STUCK_ROWS * unit, _LEAST_STUCK_SHARE * weekly_weight[0])
    varied_weeks = sliding_window_view(counts.varied, WEEK, axis=1).any(axis=2)
    stuck_weeks = ~varied_weeks & (weekly_weight >= least_weight)
    for day in range(WEEK):
        stuck[:, day : day + stuck_weeks.shape[1]] |= stuck_weeks
    return stuck & (weight > 0)


def healthy_days(counts: DailyCounts) -> Array:
    """Mark the days before the newest whose scores are not stuck, and have not jumped."""
    healthy = ~stuck_days(counts)
    healthy[:, -1] = False
    for series, part in counts.parts():
        healthy[series] &= ~_jumped_days(part, healthy[series])
    return healthy


def _jumped_days(counts: DailyCounts, candidates: Array) -> Array:
    weight, unit = counts.volume
    rows = weight / unit
    usable = candidates & (rows >= LEAST_ROWS)
    distribution = np.dstack([counts.bins, counts.missing])
    anchor = _anchor(distribution, rows, usable)

    parts = np.dstack([distribution, *(alerts.weight for alerts in counts.alerts.values())])
    shares = ratio(parts / unit[..., None] + OFFSET, rows[..., None])
    jumped = usable & ~_joined(np.cbrt(shares), rows, usable, anchor)
    return np.asarray(jumped & ~_weekly_rhythm(usable & ~jumped))


def _anchor(distribution: Array, rows: Array, usable: Array) -> Array:
    """Mark the first seven days that are like the median of the first 13.

    So up to six bad days at the window's start do not become the anchor.
    """
    first_days = usable & (usable.cumsum(axis=1) < 2 * WEEK)
    shares = ratio(distribution, distribution.sum(axis=2, keepdims=True))
    median = np.dstack([medians(share, first_days) for share in np.moveaxis(shares, 2, 0)])
    unlike = psi_of_bins(shares, rows, median, rows) > _MAJOR_PSI
    order = np.lexsort((unlike, ~first_days))
    anchor = np.zeros_like(usable)
    np.put_along_axis(anchor, order[:, :WEEK], True, axis=1)
    return np.asarray(anchor & usable)


def _joined(roots: Array, rows: Array, usable: Array, anchor: Array) -> Array:
    """Mark the anchor's days, and those that join them.

    `roots` are the cube roots of several shares, which lie along the last axis. A day joins if each
    is inside Student's prediction interval, or within counting noise.
    """
    joined = anchor.copy()
    count = np.maximum(anchor.sum(axis=1, keepdims=True), 2)
    sums = roots.sum(axis=1, where=anchor[..., None])
    squares = np.square(roots).sum(axis=1, where=anchor[..., None])
    for day in np.flatnonzero((usable & ~anchor).any(axis=0)):
        root = roots[:, day]
        mean = sums / count
        variance = (squares - sums * mean) / (count - 1)
        counting = ratio(BURSTS, 9 * mean * rows[:, day, None])
        squared_reach = (1 + 1 / count) * np.maximum(
            variance * student_quantiles(_JUMP_TAIL, count - 1) ** 2,
            counting * normal_quantile(_JUMP_TAIL) ** 2,
        )
        predicted = (np.square(root - mean) <= squared_reach).all(axis=1)
        joins = predicted & usable[:, day] & ~anchor[:, day]
        joined[joins, day] = True
        count[joins] += 1
        sums[joins] += root[joins]
        squares[joins] += np.square(root[joins])
    return joined


def _weekly_rhythm(joined: Array) -> Array:
    """Mark the weekdays that never joined, up to the last day that did. They differ every week."""
    never = np.zeros_like(joined)
    for first in range(WEEK):
        never[:, first::WEEK] = ~joined[:, first::WEEK].any(axis=1, keepdims=True)
    followed = np.logical_or.accumulate(joined[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(never & followed)
