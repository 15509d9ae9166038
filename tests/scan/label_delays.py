"""How often the tests for labels that have not arrived refuse generated logs.

A log is generated as the daily counts that those tests see, so that thousands of trials are cheap.
`make rates ONLY=label_delays` writes the table in docs/internals/measured-rates.md.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.scan import label_arrival
from scoresweep.scan.columns.temporal import to_date
from scoresweep.scan.daily_totals import DailyTotals
from scoresweep.scan.stats import ScanStats
from scoresweep.scan.time_window import Bounds
from tests.rates import in_parallel, markdown_table

HEALTHY = [
    "steady",
    "weekdays only",
    "small",
    "rare fraud",
    "drifts up, to 2 to 10 times",
    "drifts down, to a half or a third",
    "drifts down over 120 days, to a tenth",
    "steps down, to a half to a tenth",
    "an attack of 20 times ends",
    "bursts on a card",
    "weights",
    "events in weekly batches",
]
LABELS = ["column", "events, old extract", "events, maturity"]
FAULTS = {
    "a column of labels, read the day after": "late column",
    "events with times, and no maturity": "late events",
    "a feed that stopped 70 days ago, at a maturity of 60": "stopped feed",
}
FRAUDS_A_DAY = [1, 5, 20, 50]
END = 20_454
"""The day after a log's last."""


class Frauds(NamedTuple):
    rows: dict[int, int]
    days: np.ndarray
    """The day of each fraud."""
    event_days: np.ndarray
    weights: np.ndarray


def _delays(rng, size):
    """Return delays of about 20 days, from one of several distributions."""
    kind = rng.integers(4)
    if kind == 0:
        return rng.lognormal(np.log(20), 0.6, size)
    if kind == 1:
        return rng.exponential(20, size)
    return rng.normal(20, 3, size).clip(0) if kind == 2 else rng.uniform(0, 40, size)


def _trend(shape, ages, rng):
    """Return the fraud rate at each age, against the usual one."""
    progress = 1 - ages / len(ages)
    if shape.startswith("drifts up"):
        return rng.uniform(2, 10) ** (progress - 1)
    if shape.startswith("drifts down,"):
        return 1 - progress * rng.uniform(1 / 2, 2 / 3)
    if shape.startswith("drifts down over"):
        return 1 - 0.9 * progress
    if shape.startswith("steps down"):
        return np.where(ages < rng.integers(1, len(ages)), 1 / rng.uniform(2, 10), 1)
    if shape.startswith("an attack"):
        end = rng.integers(1, 20)
        return np.where((ages >= end) & (ages < end + rng.integers(1, 15)), 20, 1)
    return np.ones(len(ages))


def generate(shape, rng, length, frauds_a_day):
    ages = np.arange(length)
    days = END - 1 - ages
    volume = rng.lognormal(0, 0.2, length)
    if shape == "weekdays only":
        volume[(days + 3) % 7 >= 5] = 0
    burst = 1 / rng.uniform(0.1, 0.5) if shape == "bursts on a card" else 1
    cards = np.repeat(days, rng.poisson(frauds_a_day * volume * _trend(shape, ages, rng) / burst))
    event_days = (cards + rng.random(len(cards)) + _delays(rng, len(cards))).astype(int)
    if shape == "events in weekly batches":
        event_days += -event_days % 7
    sizes = rng.geometric(1 / burst, len(cards))
    weights = rng.lognormal(0, 1.5 if shape == "weights" else 0, sizes.sum())
    rows = {int(day): round(1000 * size) for day, size in zip(days, volume, strict=True) if size}
    return Frauds(rows, np.repeat(cards, sizes), np.repeat(event_days, sizes), weights)


def _totals(days, weights=None):
    distinct, places = np.unique(days, return_inverse=True)
    return Counter(dict(zip(distinct.tolist(), np.bincount(places, weights).tolist(), strict=True)))


def column_is_refused(log, known):
    """Judge a column of labels in which only the `known` frauds are positive."""
    days, weights = log.days[known], log.weights[known]
    rows = Counter(log.rows)
    totals = DailyTotals(rows, rows, _totals(days, weights), _totals(days, weights**2))
    try:
        label_arrival.check_daily_rates(totals, Bounds(), frequency=False)
    except InputError:
        return True
    return False


def events_are_refused(log, as_of, maturity=None, feed_end=None, last=None):
    """Judge events with times, in a window of the log's `last` days or of all."""
    first_day = END - last if last else 0
    known = log.event_days < (feed_end or as_of)
    delays = log.event_days - log.days
    matched = known & (log.days >= first_day)
    if not matched.any():
        return feed_end is not None  # A feed that matches no row is refused as such.
    used = matched if maturity is None else matched & (delays <= maturity)
    stats = ScanStats(
        days=DailyTotals(Counter({day: n for day, n in log.rows.items() if day >= first_day})),
        event_arrivals=_totals(log.event_days[used]),
        event_delays=_totals(delays[used]),
    )
    bounds = Bounds(to_date(as_of), maturity)
    try:
        label_arrival.check_events(stats, bounds, _totals(log.event_days[known]))
    except InputError:
        return True
    return False


def healthy_is_refused(shape, labels, rng):
    length = int(rng.choice([7, 14, 21] if shape == "small" else [30, 60, 120, 180]))
    if shape.startswith("drifts down over"):
        length = 120
    exponents = {"small": (-0.5, 0.7), "rare fraud": (-1.5, 0)}.get(shape, (0, 2.3))
    log = generate(shape, rng, length, 10 ** rng.uniform(*exponents))
    if labels == "column":
        return column_is_refused(log, slice(None))
    if labels == "events, old extract":
        return events_are_refused(log, END + 365)
    maturity = int(rng.choice([14, 30, 60]))
    return events_are_refused(log, END + maturity, maturity, last=rng.choice([7, 30, 180]))


def fault_is_refused(fault, frauds_a_day, rng):
    """Judge the last 30 days of a log whose labels take about 20."""
    if fault == "late column":
        log = generate("steady", rng, 30, frauds_a_day)
        return column_is_refused(log, log.event_days < END)
    log = generate("steady", rng, 120, frauds_a_day)
    if fault == "late events":
        return events_are_refused(log, END, last=30)
    return events_are_refused(log, END + 60, 60, feed_end=END - 10, last=30)


def refusals(case):
    """Return how many of so many logs are refused."""
    is_refused, *arguments, trials = case
    rng = np.random.default_rng(21)
    return sum(is_refused(*arguments, rng) for _ in range(trials))


def healthy_table(trials=1000):
    cases = [(healthy_is_refused, shape, kind, trials) for shape in HEALTHY for kind in LABELS]
    counts = np.reshape(in_parallel(refusals, cases), (len(HEALTHY), len(LABELS)))
    rows = [[shape, *row] for shape, row in zip(HEALTHY, counts.tolist(), strict=True)]
    return markdown_table([f"healthy logs refused, of {trials:,}", *LABELS], rows)


def faulty_table(trials=500):
    rows = []
    for name, fault in FAULTS.items():
        counts = [refusals((fault_is_refused, fault, size, trials)) for size in FRAUDS_A_DAY]
        rows.append([name, *(f"{count / trials:.1%}" for count in counts)])
    return markdown_table(["faulty logs refused", *(f"{n} a day" for n in FRAUDS_A_DAY)], rows)
