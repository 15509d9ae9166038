"""What earlier days predict for a day: a level, perhaps one for each weekday, and a spread.

Arrays have a row for each series and a column for each day. The last day is never fitted.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array
from scoresweep.stats.inference.distributions import student_quantile

WEEK = 7
_LEAST_FREEDOM = 4
_OUTLIER_TAILS = [2e-4 / 10**step for step in range(WEEK)]
"""Each day taken away narrows the spread of the rest, so the next needs more evidence."""
_RECENT_DAYS = 2
_RECENT_TAIL = 0.01
"""A break that is still going on spoils the last days, so they are left out on less evidence."""
_RHYTHM_F = 4.0
"""Weekdays that are all alike pass this ratio of variances in about 1 of 100 series of 28 days."""

# Thousands of series share a few dozen degrees of freedom.
_student_quantile = lru_cache(maxsize=4096)(student_quantile)


class Forecast(NamedTuple):
    kept: Array
    """The days that it rests on."""
    level: Array
    """NaN on a weekday that has none of them."""
    days: Array
    """How many of them each level is the mean of."""
    variance: Array
    """Of one day about its level. This and `freedom` are single columns."""
    freedom: Array

    @property
    def known(self) -> Array:
        return (self.freedom >= _LEAST_FREEDOM) & (self.days > 0)

    def quantile(self, tail: Array | float) -> Array:
        """Return how many spreads above its level a new day lies with this chance."""
        tails = np.broadcast_to(tail, self.freedom.shape).ravel().tolist()
        freedoms = np.maximum(self.freedom, 1).ravel().tolist()
        t = np.array(list(map(_student_quantile, tails, freedoms)))[:, None]
        return np.asarray(t * np.sqrt(1 + 1 / np.maximum(self.days, 1)))


def forecast(values: Array, weekly: bool = False) -> Forecast:
    """Fit the earlier days, less NaN and outliers. Weekdays differ if `weekly`, or plainly do."""
    earlier = ~np.isnan(values)
    earlier[:, -1] = False
    recent = earlier & (np.arange(values.shape[1]) >= values.shape[1] - 1 - _RECENT_DAYS)
    older = _fitted_flat_or_weekly(values, _without_outliers(values, earlier & ~recent), weekly)
    unusual = np.abs(values - older.level) > older.quantile(_RECENT_TAIL) * np.sqrt(older.variance)
    return _fitted_flat_or_weekly(values, older.kept | (recent & ~(unusual & older.known)), weekly)


def optimism(days: int) -> float:
    """Return about how many times its nominal chance a normal day has of passing a `quantile`.

    Leaving days out and choosing a rhythm narrow the spread by luck, the more so in few days.
    """
    return max(2, 70 / days)


def weekday_medians(values: Array, usable: Array) -> Array:
    """Return for each day the median of its weekday's usable values, or 0."""
    medians = np.zeros(values.shape)
    overall = _medians(values, usable)
    for first in range(min(WEEK, values.shape[1])):
        weekday = np.s_[:, first::WEEK]
        medians[weekday] = _medians(values[weekday], usable[weekday], overall)
    return medians


def _medians(values: Array, usable: Array, near: Array | float = 0.0) -> Array:
    """Of two middle values, take the one that is nearer to `near`: the other may be a bad day's."""
    rising = np.sort(np.where(usable, values, np.inf))
    count = usable.sum(axis=1, keepdims=True)
    low = np.take_along_axis(rising, (count - 1) // 2, axis=1)
    high = np.take_along_axis(rising, count // 2, axis=1)
    return np.where(count > 0, np.where(low + high < 2 * near, high, low), 0)


def _fitted(values: Array, kept: Array, period: int) -> Forecast:
    """Fit one level for each day of a period, by least squares."""
    phases = np.arange(values.shape[1]) % period
    members = phases[:, None] == np.arange(period)
    counts = np.where(kept, 1.0, 0.0) @ members
    sums = np.where(kept, values, 0.0) @ members
    level = ratio(sums, counts)[:, phases]
    freedom = np.maximum(counts - 1, 0).sum(axis=1, keepdims=True)
    squares = np.where(kept, np.square(values - level), 0).sum(axis=1, keepdims=True)
    return Forecast(kept, level, counts[:, phases], squares / np.maximum(freedom, 1), freedom)


def _fitted_flat_or_weekly(values: Array, kept: Array, weekly: bool) -> Forecast:
    by_weekday = _fitted(values, kept, WEEK)
    if weekly:
        return by_weekday
    flat = _fitted(values, kept, 1)
    explained = flat.variance * flat.freedom - by_weekday.variance * by_weekday.freedom
    rhythm = explained > _RHYTHM_F * by_weekday.variance * (flat.freedom - by_weekday.freedom)
    is_weekly = rhythm & (by_weekday.freedom >= _LEAST_FREEDOM)
    return Forecast._make(
        np.where(is_weekly, weekly_part, flat_part)
        for weekly_part, flat_part in zip(by_weekday, flat, strict=True)
    )


def _without_outliers(values: Array, usable: Array) -> Array:
    """Leave out up to a week, and a quarter of the days, after Rosner's (1983) ESD test.

    The worst day is taken away again and again, and the last that the others could not have
    predicted decides how many are outliers. So two bad days cannot hide each other.
    """
    series = np.arange(len(values))[:, None]
    most = usable.sum(axis=1, keepdims=True) // 4
    # A weekday's only two days are equally far from their mean: blame the one far from all days.
    tie_break = 1e-6 * np.abs(values - _medians(values, usable))
    kept = usable
    fit = _fitted(values, usable, WEEK)
    for removed, tail in enumerate(_OUTLIER_TAILS[: most.max()]):
        distance = np.abs(values - fit.level) * np.sqrt(fit.days / np.maximum(fit.days - 1, 1))
        worst = np.where(fit.kept & (fit.days > 1), distance + tie_break, -1).argmax(axis=1)
        day = series, worst[:, None]
        rest = fit.kept.copy()
        rest[day] = False
        fit = _fitted(values, rest, WEEK)
        beyond = np.abs(values - fit.level) > fit.quantile(tail) * np.sqrt(fit.variance)
        kept = np.where((beyond & fit.known)[day] & (removed < most), rest, kept)
    return kept
