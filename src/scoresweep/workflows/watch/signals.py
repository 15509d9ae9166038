"""The signals of each day, and the range in which each usually lies.

A signal is forecast as its cube root, which makes counts and skewed noise nearly normal. Its range
is that of Student's t, widened where counting noise alone would reach further.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array
from scoresweep.stats.curves.psi import psi_of_bins
from scoresweep.workflows.watch.daily_counts import Counted, DailyCounts
from scoresweep.workflows.watch.forecast import (
    BURSTS,
    LEAST_ROWS,
    OFFSET,
    Forecast,
    forecast,
    optimism,
    weekday_medians,
)

LEAST_DAYS = 14
_LEAST_ROWS_A_BIN = 2
_LEAST_SHARE = 0.25
"""Of the risk of a false alarm, for all rows: many groups must not blunt those checks."""
_SURGE = 10
"""A group that is usually too small to judge is judged when it has this many times the least."""


@dataclass(frozen=True)
class Signal(ABC):
    """Arrays are by series and day, and NaN where there is no value."""

    name: str
    values: Array
    rows: Array
    """The effective rows that a value rests on; 0 where they are too few."""
    threshold: float | None = None
    falls: bool = True
    """Whether a fall is an alarm too."""

    @property
    @abstractmethod
    def fit(self) -> Forecast: ...

    @abstractmethod
    def limits(self, tail: Array) -> tuple[Array, Array]:
        """Return the range that a healthy day leaves, at each end, with its series' `tail`."""

    @cached_property
    def typical_rows(self) -> Array:
        """The harmonic mean over the days that were fitted, whose noise is the spread's."""
        kept = self.fit.kept
        inverses = np.where(kept, ratio(1, self.rows), 0)
        return np.asarray(ratio(kept.sum(axis=1), inverses.sum(axis=1)))[:, None]

    @property
    def judged(self) -> Array:
        return self.fit.known & (self.rows > 0)


@dataclass(frozen=True, kw_only=True)
class CountSignal(Signal):
    """A weight of rows, or its share of all rows."""

    counts: Array
    """In effective rows. It is forecast as a multiple of `rows`, from the days that are not NaN."""
    scale: Array | float = 1.0
    """The value of a count that equals `rows`."""
    weekly: bool = False
    most: float = np.inf

    @cached_property
    def fit(self) -> Forecast:
        shares = np.where(self.rows > 0, ratio(self.counts + OFFSET, self.rows), np.nan)
        return forecast(np.cbrt(shares), self.weekly)

    def limits(self, tail: Array) -> tuple[Array, Array]:
        fit = self.fit
        offset = ratio(OFFSET, self.rows)
        reach = fit.quantile(tail)
        expected = np.maximum(fit.level**3 * self.rows - OFFSET, 0)
        counting = ratio(1, 9 * fit.level * self.typical_rows)
        growing = np.fmin(fit.variance, BURSTS * counting)
        variance = fit.variance + growing * np.fmax(ratio(self.typical_rows, self.rows) - 1, 0)
        low, high = (
            (fit.level + sign * reach * np.sqrt(variance)) ** 3 - offset for sign in (-1, 1)
        )
        # Powers of 2/3 and 1/2 keep a Poisson count's lower and upper tails within a normal one's.
        fewest = np.maximum(expected ** (2 / 3) - 2 / 3 * reach * expected ** (1 / 6), 0) ** 1.5
        # A small group may not have had a burst yet, so it takes the dispersion of all.
        dispersions = np.clip(ratio(fit.variance, counting), 1, BURSTS)[
            self.judged & (expected > 1)
        ]
        dispersion = dispersions.mean() if len(dispersions) else 1
        most = (np.sqrt(expected + 1) + reach * np.sqrt(dispersion) / 2) ** 2
        low = np.maximum(np.minimum(low, ratio(fewest, self.rows)), 0)
        high = np.minimum(np.maximum(high, ratio(most, self.rows)), self.most)
        return low * self.scale, high * self.scale


@dataclass(frozen=True, kw_only=True)
class PsiSignal(Signal):
    bins: Array
    healthy: Array

    @cached_property
    def fit(self) -> Forecast:
        return forecast(np.where(self.healthy & (self.rows > 0), np.cbrt(self.values), np.nan))

    def limits(self, tail: Array) -> tuple[Array, Array]:
        fit = self.fit
        freedom = np.maximum(self.bins - 1, 1)
        reach = fit.quantile(tail)
        # Counting alone gives chi-squared over the rows, here in Wilson and Hilferty's form.
        noise = freedom * (1 - 2 / (9 * freedom) + reach * np.sqrt(2 / (9 * freedom))) ** 3
        floor = ratio(noise, self.rows)
        usual = ratio(noise, self.typical_rows)
        # Drift in one direction gives t squared, whose tail is longer than a cube root mends.
        spread = np.sqrt(fit.variance)
        drift = fit.level**3 + reach**2 * 3 * fit.level**2 * spread / np.sqrt(2)
        high = np.maximum((fit.level + reach * spread) ** 3, drift) + np.maximum(floor - usual, 0)
        return np.zeros_like(high), np.maximum(high, floor)


class SignalRanges(NamedTuple):
    """One signal, and its usual range. Arrays are by series and day."""

    name: str
    threshold: float | None
    values: Array
    low: Array
    """NaN where only a rise counts; like `high`, also where there is no range."""
    high: Array

    @property
    def label(self) -> str:
        return self.name if self.threshold is None else f"{self.name}(threshold={self.threshold!r})"


def earlier_days(volume: Array) -> Array:
    """Return for each series how many days before the newest it has existed."""
    return np.asarray(np.logical_or.accumulate(volume[:, :-1] > 0, axis=1).sum(axis=1))


def usual_ranges(counts: DailyCounts, healthy: Array, confidence: float) -> list[SignalRanges]:
    """Give every signal a range, so that all of a healthy day's lie inside with this chance.

    The signals of the scores are forecast from the `healthy` days alone.
    """
    ages = earlier_days(counts.volume.weight)
    old_enough = ages[:, None] >= LEAST_DAYS
    signals = [(signal, signal.judged & old_enough) for signal in _signals(counts, healthy)]
    # Bonferroni's bound holds however the signals and the groups depend on each other.
    tests = np.sum(
        [np.where(judged[:, -1], 2 if signal.falls else 1, 0) for signal, judged in signals], axis=0
    )
    risk = (1 - confidence) / optimism(max(int(ages[0]), LEAST_DAYS))
    overall_share = max(_LEAST_SHARE, tests[0] / max(tests.sum(), 1))
    share_per_test = np.full((len(tests), 1), (1 - overall_share) / max(tests[1:].sum(), 1))
    share_per_test[0] = overall_share / max(tests[0], 1)
    ranges = []
    for signal, judged in signals:
        with np.errstate(invalid="ignore"):  # Days that are not judged may have no values.
            low, high = signal.limits(share_per_test * risk)
        low = np.where(judged & signal.falls, low, np.nan)
        high = np.where(judged, high, np.nan)
        ranges.append(SignalRanges(signal.name, signal.threshold, signal.values, low, high))
    _allow_quiet_weekday(ranges[0], counts.volume)
    return ranges


def _signals(counts: DailyCounts, healthy: Array) -> list[Signal]:
    volume = counts.volume
    missing = Counted(counts.missing, volume.unit)
    return [
        _volume(volume),
        _share("missing_score_rate", missing, volume, healthy),
        *(
            _share("alert_rate", alerts, volume, healthy, threshold)
            for threshold, alerts in counts.alerts.items()
        ),
        _psi(counts, healthy),
    ]


def _volume(volume: Counted) -> Signal:
    weight, unit = volume
    # A day on which the whole log is empty says nothing of how many rows usually come.
    existed = np.logical_or.accumulate(weight > 0, axis=1) & (weight[:1] > 0)
    existed[:, -1] = False
    usual = weekday_medians(weight, existed)
    surged = (weight[:, -1:] >= _SURGE * LEAST_ROWS * unit) & (usual[:, -1:] < LEAST_ROWS * unit)
    usual = np.where(surged, np.maximum(usual, unit), usual)
    rows = np.where(surged | (usual / unit >= LEAST_ROWS), usual / unit, 0)
    counts = np.where(existed, weight / unit, np.nan)
    # A log that stopped weeks ago leaves too few days to fit each weekday, and must still alarm.
    stopped = not weight[0, -1] and existed[0].sum() < LEAST_DAYS
    return CountSignal("volume", weight, rows, counts=counts, scale=usual, weekly=not stopped)


def _allow_quiet_weekday(ranges: SignalRanges, volume: Counted) -> None:
    """Give all rows a range of volume on a weekday that has few or none, as a working week has."""
    if np.isnan(ranges.high[0, -1]) and not np.isnan(ranges.high[0]).all():
        ranges.low[0, -1] = 0
        ranges.high[0, -1] = _SURGE * LEAST_ROWS * volume.unit[0, 0]


def _share(
    name: str, part: Counted, whole: Counted, healthy: Array, threshold: float | None = None
) -> Signal:
    rows = np.where(whole.weight / whole.unit >= LEAST_ROWS, whole.weight / part.unit, 0)
    values = ratio(part.weight, whole.weight)
    falls = threshold is not None
    counts = np.where(healthy, part.weight / part.unit, np.nan)
    return CountSignal(name, values, rows, threshold, falls, counts=counts, most=1)


def _psi(counts: DailyCounts, healthy: Array) -> Signal:
    """Each day is set against the healthy days together, but for itself."""
    bin_count = counts.bins.any(axis=1).sum(axis=1, keepdims=True)
    values = np.empty(healthy.shape)
    for series, part in counts.parts():
        reference_bins = _other_days(part.bins, healthy[series, :, None])
        reference_rows = _other_days(part.scored_rows, healthy[series])
        values[series] = psi_of_bins(part.bins, part.scored_rows, reference_bins, reference_rows)
    size = counts.bins.sum(axis=2) / counts.volume.unit
    reference_size = _other_days(size, healthy)
    effective = ratio(size * reference_size, size + reference_size)
    enough = (size >= _LEAST_ROWS_A_BIN * bin_count) & ~np.isnan(values)
    rows = np.where(enough, effective, 0)
    return PsiSignal("psi", values, rows, falls=False, bins=bin_count, healthy=healthy)


def _other_days(daily: Array, healthy: Array) -> Array:
    """Return for each day the sum over the other healthy days."""
    of_healthy_days = np.where(healthy, daily, 0)
    return np.asarray(of_healthy_days.sum(axis=1, keepdims=True) - of_healthy_days)
