"""Generated daily counts, healthy and broken, for the real judging code.

`make rates ONLY=watch` writes the rates that docs/internals/measured-rates.md gives.

There are 18 segments, of 2,000 to 60,000 rows a day. A row's score is N(0, 1) plus the day's shift,
and 1% of rows alert at the first threshold. Volume has a weekly rhythm and 5% of daily noise, of
which half the variance is common to all segments. Alert rates have 10%, and a rhythm of their own.
Alerts also come in bursts, of 8 rows on average, which make up a tenth of them.
"""

from functools import partial

import numpy as np
from scipy.stats import norm

from scoresweep.workflows.watch.daily_counts import Counted, DailyCounts
from scoresweep.workflows.watch.healthy_days import healthy_days, stuck_days
from scoresweep.workflows.watch.signals import usual_ranges
from tests.rates import markdown_table

ROWS = np.append(20_000, np.geomspace(2_000, 60_000, 17))
SEGMENT = 0
"""The one that breaks. It has 200 alerts a day."""
EVERY = slice(None)
RHYTHM = np.array([0.95, 0.95, 1.0, 1.05, 1.3, 1.05, 0.7])
BUSIEST = 4
ALERT_RHYTHM = np.array([1, 1, 1, 1, 1, 1.08, 1.08]) / 1.023
CUTS = norm.isf([0.001, 0.01, *np.arange(1, 10) / 10])
NO_SPREAD = 1e-9


def window(rng, fault=None, on=(), *, days=29, weekday=None, drift=None, burst=8, rows=ROWS):
    """Return the counts of a window, with a fault on some of its days.

    `drift` gives each day's factor of volume and of alert rates. Scores shift by its logarithm.
    """
    weekdays = (np.arange(1 - days, 1) + (rng.integers(7) if weekday is None else weekday)) % 7
    shape = len(rows), days
    factor = drift(rng, np.arange(1 - days, 1)) if drift else 1

    def noise(size):
        return np.exp(size * (rng.normal(size=shape) + rng.normal(size=days)) / np.sqrt(2))

    day = {
        "rows": rows[:, None] * RHYTHM[weekdays] * noise(0.05) * factor,
        "alerts": ALERT_RHYTHM[weekdays] * noise(0.10) * factor,
        "shift": np.log(noise(0.02)) + np.log(factor) / 3,
        "missing": 0.002 * noise(0.3),
        "moved": np.zeros(shape),
        "spread": np.ones(shape),
    }
    if fault:
        fault(day, list(on))
    volume = rng.poisson(day["rows"])
    missing = rng.binomial(volume, day["missing"])
    cuts = (CUTS - day["moved"][..., None]) / day["spread"][..., None]
    reach = norm.sf(cuts - day["shift"][..., None])
    tail = norm.sf(cuts[..., :2]) * day["alerts"][..., None]
    reach[..., :2] = np.minimum(0.9 * tail, reach[..., 2:3])
    counts = rng.multinomial(volume - missing, np.diff(reach, prepend=0, append=1))
    bursts = rng.poisson(0.1 * tail[..., 1] * (volume - missing) / burst)
    extra = bursts + rng.negative_binomial(np.maximum(bursts, 1), 1 / burst) * (bursts > 0)
    highest = rng.binomial(extra, 0.1)
    counts[..., :2] += np.stack([highest, extra - highest], axis=-1)

    counts = _after_their_sum(counts)
    missing = _after_their_sum(missing)
    unit = np.ones((len(counts), 1))
    scored = counts.sum(axis=2)
    return DailyCounts(
        volume=Counted(scored + missing, unit),
        missing=missing,
        alerts={0.99: Counted(counts[..., :2].sum(2), unit), 0.999: Counted(counts[..., 0], unit)},
        bins=np.add.reduceat(counts, [0, *range(3, 12)], axis=2),
        scored_rows=scored,
        varied=np.count_nonzero(counts, axis=2) > 1,
    )


def _after_their_sum(segments):
    return np.concatenate([segments.sum(axis=0, keepdims=True), segments]).astype(float)


def alarms(counts, confidence=0.99):
    """Return the signal and the series of each alarm on the newest day."""
    named = {("psi", series) for series in np.flatnonzero(stuck_days(counts)[:, -1])}
    for signal in usual_ranges(counts, healthy_days(counts), confidence):
        outside = (signal.values < signal.low) | (signal.values > signal.high)
        named |= {(signal.name, series) for series in np.flatnonzero(outside[:, -1])}
    return named


def alarm_rate(runs, confidence=0.99, seed=0, **settings):
    """Return the share of windows whose newest day has any alarm."""
    rng = np.random.default_rng(seed)
    return np.mean([bool(alarms(window(rng, **settings), confidence)) for _ in range(runs)])


# Healthy days


def growth(rng, days):
    return 1.01**days


def season(period, height, rng, days):
    return 1 + height * np.sin(2 * np.pi * (days / period + rng.random()))


HEALTHY = {
    "steady": {},
    'steady, with `last="15d"`': {"days": 15},
    "growth of 1% a day": {"drift": growth},
    "yearly seasons of ±40%": {"drift": partial(season, 365, 0.4)},
    "quarterly seasons of ±15%": {"drift": partial(season, 91, 0.15)},
    "100 segments, of 20 to 20,000 rows": {"rows": np.geomspace(20, 20_000, 100)},
    "bursts of 25 alerts": {"burst": 25},
}


# Breaks of a few days


def times(name, factor, segments, day, on):
    day[name][segments, on] *= factor


def set_to(values, segments, day, on):
    for name, value in values.items():
        day[name][segments, on] = value


FAULTS = {
    "a segment's 200 alerts a day fall to 20": (
        partial(times, "alerts", 0.1, SEGMENT),
        ("alert_rate", SEGMENT + 1),
    ),
    "they triple": (partial(times, "alerts", 3, SEGMENT), ("alert_rate", SEGMENT + 1)),
    "all scores shift by 0.2 standard deviations": (
        partial(set_to, {"moved": 0.2}, EVERY),
        ("psi", 0),
    ),
    "a third of the rows are lost": (partial(times, "rows", 2 / 3, EVERY), ("volume", 0)),
    "a fifth of the scores are missing": (
        partial(set_to, {"missing": 0.2}, EVERY),
        ("missing_score_rate", 0),
    ),
    "a segment vanishes": (partial(times, "rows", 0, SEGMENT), ("volume", SEGMENT + 1)),
    "the day's partition never arrives": (partial(times, "rows", 0, EVERY), ("volume", 0)),
}
"""What breaks, and the signal and the series that must name it."""
DAYS = {
    "named on its first day": (-1,),
    "third day": range(-3, 0),
    "seventh day": range(-7, 0),
    "again a week later": (-8, -1),
}


def named(name, runs, on, seed=1):
    """Return the share of days on which a fault is named."""
    fault, alarm = FAULTS[name]
    rng = np.random.default_rng(seed)
    weekday = BUSIEST if "third of" in name else None
    return np.mean([alarm in alarms(window(rng, fault, on, weekday=weekday)) for _ in range(runs)])


# Outages of the scores

OUTAGES = {
    "all at the lowest score": {"moved": -9, "spread": NO_SPREAD},
    "all missing": {"missing": 1},
    "one middling score": {"moved": 0.1, "spread": NO_SPREAD},
    "noise, twice as wide": {"spread": 2},
    "shifted by a standard deviation": {"moved": -1},
}
OUTAGE_DAYS = {
    "alarms on day 10": range(-10, 0),
    "day 22": range(-22, 0),
    "day 29": range(-29, 0),
    "recovery after 21 days": range(-22, -1),
}


def outage_alarms(name, runs, on):
    """Return the share of alarms, over outages of all rows and of one segment."""
    faults = [partial(set_to, OUTAGES[name], segments) for segments in (EVERY, SEGMENT)]
    return np.mean(
        [alarm_rate(runs // 2, seed=seed, fault=fault, on=on) for seed, fault in enumerate(faults)]
    )


def table():
    healthy = [[name, f"{alarm_rate(400, **settings):.1%}"] for name, settings in HEALTHY.items()]
    breaks = [[name, *(f"{named(name, 50, on):.0%}" for on in DAYS.values())] for name in FAULTS]
    outages = [
        [name, *(f"{outage_alarms(name, 20, on):.0%}" for on in OUTAGE_DAYS.values())]
        for name in OUTAGES
    ]
    tables = [
        markdown_table(["healthy days, 400 of each", "alarm"], healthy),
        markdown_table(["break, 50 of each", *DAYS], breaks),
        markdown_table(
            ["outage of all scores or of a segment's, 20 of each", *OUTAGE_DAYS], outages
        ),
    ]
    return "\n\n".join(tables)
