"""Tests of whether a window's labels have arrived, on the counts of each day.

Where events have times, their delays show how many are still to come, or were lost when their feed
stopped. Other labels show it only by a positive rate that falls to nothing on the newest days.
Days are counted from 1970. docs/internals/measured-rates.md says how often these tests err.
"""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoresweep.core.days import LONGEST_PAUSE

Floats = NDArray[np.float64]
DayCounts = Mapping[int, float]

_COMPLETE = 0.98
"""Labels count as complete once this share of the positives has come."""
_FEWEST_MISSING = 3
"""Fewer events than this are no plain sign."""
_WEEK = 7

# A stopped feed
_RECENT_DAYS = 28
_FEWEST_FEED_DAYS = 10
"""The feed's pace is taken from its recent days, and from at least so many that have events."""
_TRUE_FALL = 5
"""Fraud may truly become this many times rarer just as the feed falls silent."""
_BEYOND_CHANCE = 1e-4

# A falling rate
_NEWEST_DAYS = 180
_LEAST_LOG_RATIO = 6
_STEP_LEVELS = (0.07, 0.1, 0.14, 0.2, 0.3, 0.45, 0.7, 1, 2)
_DRIFT_LEVELS = (0.3, 0.45, 0.7)
_SLOW_DRIFT_LEVELS = (0.05, 0.1, 0.2)
_SLOW_DRIFT_DAYS = 60
_DELAY_SHAPES = (1, 1.4, 2, 3, 6, 30)
"""Of Weibull distributions: from delays that are exponential to ones that hardly vary."""
_INSTANT_SHARE = 0.003
"""A few labels may come at once, however late the others are."""


class Shortfall(NamedTuple):
    share: float
    """About how much of the window's positives is missing."""
    maturity: int
    """The days that nearly all labels take."""


def without_strays(rows: DayCounts) -> list[int]:
    """Return the days in order, without those that a long pause parts from most of the rows."""
    days = np.array(sorted(rows))
    starts = np.flatnonzero(np.diff(days) > LONGEST_PAUSE) + 1
    stretches: list[list[int]] = [stretch.tolist() for stretch in np.split(days, starts)]
    return max(stretches, key=lambda stretch: sum(rows[day] for day in stretch))


class ExpectedEvents:
    """The events that each day would bring, if any row could have had any of the delays seen.

    A long delay can be seen only in the oldest rows, so this errs towards too few late events.
    """

    def __init__(self, rows: DayCounts, delays: DayCounts) -> None:
        """`delays` counts the positive rows by the days from each to its event."""
        days = without_strays(rows)
        self.first_day = days[0]
        self.last_day = days[-1]
        volume = _series(rows, days[0], days[-1] + 1)
        self._delays = _series(delays, 0, LONGEST_PAUSE + 1)
        self._by_day = np.convolve(volume / volume.sum(), self._delays)

    def between(self, start: int, stop: int) -> Floats:
        """Return those of each day from `start` to the one before `stop`."""
        places = np.arange(start, stop) - self.first_day
        inside = (places >= 0) & (places < len(self._by_day))
        return np.where(inside, self._by_day.take(places, mode="clip"), 0)

    def missing(self, start: int, stop: int | None = None) -> float:
        """Return the total from `start` to before `stop`, or 0 if it is too small to matter."""
        end = None if stop is None else max(0, stop - self.first_day)
        missing = float(self._by_day[max(0, start - self.first_day) : end].sum())
        matters = missing >= _FEWEST_MISSING and self.share(missing) > 1 - _COMPLETE
        return missing if matters else 0

    def share(self, events: float) -> float:
        return events / float(self._delays.sum())

    def delay(self, share: float) -> int:
        """Return the days within which this share of the events came."""
        return int(np.searchsorted(np.cumsum(self._delays), share * self._delays.sum()))

    def maturity(self, known_until: int) -> int:
        """Return the days that nearly all events take, given the day on which knowledge ends."""
        days = self.delay(_COMPLETE) + 1
        # Delays that are nearly as long as the oldest row's age have been cut short by it.
        is_cut_short = days > 0.8 * (known_until - self.first_day)
        return 2 * days if is_cut_short else days


def events_to_come(expected: ExpectedEvents, as_of: int) -> Shortfall | None:
    """Return the events that are due from `as_of` on, if they would change the figures."""
    missing = expected.missing(as_of)
    return Shortfall(expected.share(missing), expected.maturity(as_of)) if missing else None


def feed_stopped(
    expected: ExpectedEvents, arrivals: DayCounts, feed: DayCounts, as_of: int
) -> bool:
    """Whether more events were due after the feed's last day than a quiet spell explains.

    `arrivals` counts the events of the window's rows by their day, and `feed` all events.
    """
    silent_from = max(feed) + 1
    missing = expected.missing(silent_from, as_of)
    if missing:
        start = _start_of_recent_days(arrivals, silent_from)
        due = expected.between(start, silent_from)
        if _is_silent_beyond_chance(_series(arrivals, start, silent_from), due, missing):
            return True
    # A feed that stopped early has left the window few events, but its own pace still shows.
    silent_days = min(as_of, expected.last_day + expected.delay(0.5)) - silent_from
    if silent_days <= (1 - _COMPLETE) * (expected.last_day - expected.first_day):
        return False
    came = _series(feed, _start_of_recent_days(feed, silent_from), silent_from)
    return _is_silent_beyond_chance(came, np.ones(len(came)), silent_days)


def _start_of_recent_days(events: DayCounts, stop: int) -> int:
    oldest_needed = sorted(events)[-_FEWEST_FEED_DAYS:][0]
    return max(stop - LONGEST_PAUSE, min(stop - _RECENT_DAYS, oldest_needed))


def _is_silent_beyond_chance(came: Floats, due: Floats, due_in_silence: float) -> bool:
    """Compare a silence with the days before it. What was due may be on any one scale."""
    if not (due.any() and came.any()):
        return False
    # Events come in bursts and batches, so they count as fewer independent ones. The last of those
    # is no evidence, since the days were chosen to end with it.
    independent = came.sum() / _dispersion(came, due * came.sum() / due.sum()) - 1
    log_chance = -independent * math.log1p(due_in_silence / _TRUE_FALL / due.sum())
    return bool(log_chance < math.log(_BEYOND_CHANCE))


def still_flowing(arrivals: DayCounts, as_of: int) -> bool:
    """Whether events came up to `as_of` without tailing off. This needs no dates on the rows."""
    last_week = _series(arrivals, as_of - _WEEK, as_of)
    week_before = _series(arrivals, as_of - 2 * _WEEK, as_of - _WEEK)
    return bool(
        np.count_nonzero(last_week) > _WEEK / 2
        and last_week.sum() >= max(_WEEK * _FEWEST_MISSING, 2 / 3 * week_before.sum())
        and last_week.sum() > (1 - _COMPLETE) * sum(arrivals.values())
    )


def rate_falls_away(
    labelled: DayCounts, positives: DayCounts, least_dispersion: float = 1
) -> Shortfall | None:
    """Return the positives that the newest days lack, if their rate falls as late labels make it.

    Late labels take the rate towards 0, and a true change takes it to another level. The test is
    the likelihood ratio of the best curve of each kind. `least_dispersion` is the variance of a
    count over its mean, as far as weights alone explain it.
    """
    days = [day for day in without_strays(labelled) if labelled[day] > 0][::-1]
    counts = np.array([positives.get(day, 0) for day in days[:_NEWEST_DAYS]], np.float64)
    volume = np.array([labelled[day] for day in days[:_NEWEST_DAYS]], np.float64)
    if len(counts) < _WEEK or not counts.any():
        return None
    if counts[0] / volume[0] > counts.sum() / volume.sum() / 2:
        return None  # Most logs end here, and are spared the fitting.
    arrival_curves, healthy_curves = _curves(len(counts))
    late = _log_likelihoods(arrival_curves, volume, counts)
    healthy = _log_likelihoods(healthy_curves, volume, counts)
    arrived = arrival_curves[late.argmax()]
    rate = counts.sum() / (arrived @ volume)
    dispersion = max(least_dispersion, _dispersion(counts, rate * arrived * volume))
    if not late.max() - healthy.max() > _LEAST_LOG_RATIO * dispersion:
        return None
    missing = rate * ((1 - arrived) @ volume)
    share = missing / (missing + sum(positives.values()))
    if share <= 1 - _COMPLETE:
        return None
    complete = np.flatnonzero(arrived >= _COMPLETE)
    if len(complete):
        return Shortfall(share, days[0] - days[complete[0]] + 1)
    return Shortfall(share, 2 * (days[0] - days[len(counts) - 1] + 1))


@lru_cache(maxsize=8)
def _curves(days: int) -> tuple[Floats, Floats]:
    """Return the rates, from the newest day back, that late labels give, and that true changes do.

    Only days with rows count, so that a weekend or an outage does not bend the curves.
    """
    ages = np.arange(days, dtype=np.float64) + 0.5
    return np.array(list(_arrival_curves(ages))), np.array(list(_healthy_curves(ages)))


def _arrival_curves(ages: Floats) -> Iterator[Floats]:
    """Yield the share of the labels that has come at each age, for many kinds of delay."""
    for scale in np.geomspace(2, 2 * len(ages), 50):
        for shape in _DELAY_SHAPES:
            yield 1 - (1 - _INSTANT_SHARE) * np.exp(-((ages / scale) ** shape))


def _healthy_curves(ages: Floats) -> Iterator[Floats]:
    """Yield rates that step or drift to another level, from each day on."""
    for length in range(1, len(ages) + 1):
        for level in _STEP_LEVELS:
            yield np.where(ages < length, level, 1)
        slow_levels = _SLOW_DRIFT_LEVELS if length >= _SLOW_DRIFT_DAYS else ()
        for level in (*_DRIFT_LEVELS, *slow_levels):
            yield level + (1 - level) * np.minimum(ages / length, 1)


def _log_likelihoods(curves: Floats, volume: Floats, counts: Floats) -> Floats:
    """Return how well each curve of rates explains how the positives are shared among the days."""
    likelihoods: Floats = np.log(curves) @ counts - counts.sum() * np.log(curves @ volume)
    return likelihoods


def _dispersion(counts: Floats, fitted: Floats) -> float:
    """Return the counts' variance over their mean, and at least the 1 of independent events."""
    return max(1, float(((counts - fitted) ** 2).sum() / fitted.sum()))


def _series(counts: DayCounts, start: int, stop: int) -> Floats:
    return np.array([counts.get(day, 0) for day in range(start, stop)], np.float64)
