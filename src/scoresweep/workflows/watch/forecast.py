"""What earlier days predict for a day: a level, perhaps by weekday and with a trend, and a spread.

Arrays have a row for each series and a column for each day. The last day is never fitted.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array
from scoresweep.stats.inference.distributions import student_quantile

WEEK = 7
LEAST_ROWS = 10
"""A day with fewer is not forecast."""
BURSTS = 4
"""Rows come in bursts, so up to this many times a Poisson count's variance is counting noise."""
OFFSET = 1 / 3
"""Added to each count. The cube root is steep at 0, so days with none would swell the spread."""
_LEAST_TREND_DAYS = 2 * WEEK + 1
"""The slope of fewer days is too unsure to carry forward."""
_LEAST_FREEDOM = 4
_OUTLIER_TAILS = [2e-4 / 10**step for step in range(WEEK)]
"""Each day taken away narrows the spread of the rest, so the next needs more evidence."""
_RECENT_DAYS = 2
_RECENT_TAIL = 0.01
"""A break that is still going on spoils the last days, so they are left out on less evidence."""
_VARIANCE_RATIO = 4.0
"""Fisher's F for a rhythm or a trend. By chance, 1% and 6% of series of 28 days pass it."""

# Thousands of series share a few dozen degrees of freedom.
_student_quantile = lru_cache(maxsize=4096)(student_quantile)


class Forecast(NamedTuple):
    kept: Array
    """The days that it rests on."""
    level: Array
    """NaN on a weekday that has none of them."""
    leverage: Array
    """The variance of each level, as a multiple of a day's."""
    variance: Array
    """Of one day about its level. This and `freedom` are single columns."""
    freedom: Array

    @property
    def known(self) -> Array:
        return (self.freedom >= _LEAST_FREEDOM) & ~np.isnan(self.level)

    def quantile(self, tail: Array | float) -> Array:
        """Return how many spreads above its level a new day lies with this chance."""
        t = student_quantiles(tail, np.maximum(self.freedom, 1))
        return np.asarray(t * np.sqrt(1 + self.leverage))


def student_quantiles(tail: Array | float, freedom: Array) -> Array:
    """Return Student's quantile for each of a column of degrees of freedom."""
    tails = np.broadcast_to(tail, freedom.shape).ravel().tolist()
    return np.array(list(map(_student_quantile, tails, freedom.ravel().tolist())))[:, None]


def forecast(values: Array, weekly: bool = False) -> Forecast:
    """Fit the earlier days, less NaN and outliers. Weekdays differ if `weekly`, or plainly do.

    No value is negative, and so no level is.
    """
    days = np.arange(values.shape[1])
    earlier = ~np.isnan(values) & (days < days[-1])
    recent = earlier & (days >= days[-1] - _RECENT_DAYS)
    # A run of outliers tilts a slope towards itself, and a slope hides outliers. So they are sought
    # without one, and then again about the median slope of the rest.
    kept = _without_outliers(values, earlier & ~recent)
    kept &= _without_outliers(values - _median_slope(values, kept) * days, earlier & ~recent)
    older = _fitted_flat_or_weekly(values, kept, weekly)
    unusual = np.abs(values - older.level) > older.quantile(_RECENT_TAIL) * np.sqrt(older.variance)
    fit = _fitted_flat_or_weekly(values, kept | (recent & ~(unusual & older.known)), weekly)
    return fit._replace(level=np.maximum(fit.level, 0))


def optimism(days: int) -> float:
    """Return about how many times its nominal chance a normal day has of passing a `quantile`.

    Leaving days out and choosing a model narrow the spread by luck, the more so in few days.
    """
    return 5 if days < 4 * WEEK else 2.5


def weekday_medians(values: Array, usable: Array) -> Array:
    """Return for each day the median of its weekday's usable values, or 0."""
    by_day = np.zeros(values.shape)
    overall = medians(values, usable)
    for first in range(min(WEEK, values.shape[1])):
        weekday = np.s_[:, first::WEEK]
        by_day[weekday] = medians(values[weekday], usable[weekday], overall)
    return by_day


def medians(values: Array, usable: Array, near: Array | float = 0.0) -> Array:
    """Of two middle values, take the one that is nearer to `near`: the other may be a bad day's."""
    rising = np.sort(np.where(usable, values, np.inf))
    count = usable.sum(axis=1, keepdims=True)
    low = np.take_along_axis(rising, (count - 1) // 2, axis=1)
    high = np.take_along_axis(rising, count // 2, axis=1)
    return np.where(count > 0, np.where(low + high < 2 * near, high, low), 0)


def _median_slope(values: Array, usable: Array) -> Array | float:
    """Return the median change over a week, by the day; or 0 where the days are too few."""
    if values.shape[1] <= _LEAST_TREND_DAYS:
        return 0.0
    changes = values[:, WEEK:] - values[:, :-WEEK]
    slope = medians(changes, usable[:, WEEK:] & usable[:, :-WEEK]) / WEEK
    return np.where(usable.sum(axis=1, keepdims=True) >= _LEAST_TREND_DAYS, slope, 0)


def _fitted(values: Array, kept: Array, period: int) -> Forecast:
    """Fit one level for each day of a period, by least squares."""
    phases = np.arange(values.shape[1]) % period
    members = phases[:, None] == np.arange(period)
    counts = np.where(kept, 1.0, 0.0) @ members
    sums = np.where(kept, values, 0.0) @ members
    level = ratio(sums, counts)[:, phases]
    freedom = np.maximum(counts - 1, 0).sum(axis=1, keepdims=True)
    variance = _kept_sum(np.square(values - level), kept) / np.maximum(freedom, 1)
    return Forecast(kept, level, 1 / np.maximum(counts[:, phases], 1), variance, freedom)


def _fitted_with_trend(values: Array, kept: Array, period: int) -> Forecast:
    """Add a slope that all days of the period share, where enough days show one."""
    fit = _fitted(values, kept, period)
    days = np.arange(values.shape[1], dtype=np.float64)[None]
    offsets = days - _fitted(days, kept, period).level
    offset_squares = _kept_sum(np.square(offsets), kept)
    slope = ratio(_kept_sum(offsets * (values - fit.level), kept), offset_squares)
    level = fit.level + slope * offsets
    leverage = fit.leverage + ratio(np.square(offsets), offset_squares)
    freedom = fit.freedom - 1
    variance = _kept_sum(np.square(values - level), kept) / np.maximum(freedom, 1)
    has_trend = np.square(slope) * offset_squares > _VARIANCE_RATIO * variance
    has_trend &= kept.sum(axis=1, keepdims=True) >= _LEAST_TREND_DAYS
    return _chosen(has_trend, Forecast(kept, level, leverage, variance, freedom), fit)


def _kept_sum(values: Array, kept: Array) -> Array:
    return np.asarray(np.where(kept, values, 0).sum(axis=1, keepdims=True))


def _chosen(condition: Array, if_true: Forecast, if_false: Forecast) -> Forecast:
    """Return one of two forecasts for each series."""
    return Forecast._make(
        np.where(condition, true_part, false_part)
        for true_part, false_part in zip(if_true, if_false, strict=True)
    )


def _fitted_flat_or_weekly(values: Array, kept: Array, weekly: bool) -> Forecast:
    by_weekday = _fitted_with_trend(values, kept, WEEK)
    if weekly:
        return by_weekday
    flat = _fitted_with_trend(values, kept, 1)
    explained = flat.variance * flat.freedom - by_weekday.variance * by_weekday.freedom
    rhythm = explained > _VARIANCE_RATIO * by_weekday.variance * (flat.freedom - by_weekday.freedom)
    return _chosen(rhythm & (by_weekday.freedom >= _LEAST_FREEDOM), by_weekday, flat)


def _without_outliers(values: Array, usable: Array) -> Array:
    """Leave out up to a week, and a quarter of the days, after Rosner's (1983) ESD test.

    The worst day is taken away again and again, and the last that the others could not have
    predicted decides how many are outliers. So two bad days cannot hide each other.
    """
    series = np.arange(len(values))[:, None]
    most = usable.sum(axis=1, keepdims=True) // 4
    # A weekday's only two days are equally far from their mean: blame the one far from all days.
    tie_break = 1e-6 * np.abs(values - medians(values, usable))
    kept = usable
    fit = _fitted(values, usable, WEEK)
    for removed, tail in enumerate(_OUTLIER_TAILS[: most.max()]):
        distance = ratio(np.abs(values - fit.level), np.sqrt(1 - fit.leverage))
        worst = np.where(fit.kept & (fit.leverage < 1), distance + tie_break, -1).argmax(axis=1)
        day = series, worst[:, None]
        rest = fit.kept.copy()
        rest[day] = False
        fit = _fitted(values, rest, WEEK)
        beyond = np.abs(values - fit.level) > fit.quantile(tail) * np.sqrt(fit.variance)
        kept = np.where((beyond & fit.known)[day] & (removed < most), rest, kept)
    return kept
