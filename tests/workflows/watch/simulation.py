"""Generated daily counts, healthy and broken, for the real judging code.

`python -m tests.workflows.watch.simulation` prints the rates that docs/watch.md gives.

There are 18 segments, of 2,000 to 60,000 rows a day. A row's score is N(0, 1) plus the day's shift,
and 1% of rows alert at the first threshold. Volume has a weekly rhythm and 5% of daily noise, of
which half the variance is common to all segments. Alert rates have 10%, and a rhythm of their own.
Alerts also come in bursts, of 8 rows on average, which make up a tenth of them.
"""

from functools import partial

import numpy as np
from scipy.stats import norm

from scoresweep.stats.checks import UsualRange
from scoresweep.workflows.watch.signals import Counted, DailyCounts, usual_ranges

ROWS = np.append(20_000, np.geomspace(2_000, 60_000, 17))
SEGMENT = 0
"""The one that breaks. It has 200 alerts a day."""
RHYTHM = np.array([0.95, 0.95, 1.0, 1.05, 1.3, 1.05, 0.7])
BUSIEST = 4
ALERT_RHYTHM = np.array([1, 1, 1, 1, 1, 1.08, 1.08]) / 1.023
CUTS = norm.isf([0.001, 0.01, *np.arange(1, 10) / 10])
BURST = 8


def window(rng, fault=None, on=(-1,), days=29, weekday=None):
    """Return the counts of a window, with a fault on some of its days."""
    weekdays = (np.arange(1 - days, 1) + (rng.integers(7) if weekday is None else weekday)) % 7
    shape = len(ROWS), days

    def noise(size):
        return np.exp(size * (rng.normal(size=shape) + rng.normal(size=days)) / np.sqrt(2))

    day = {
        "rows": ROWS[:, None] * RHYTHM[weekdays] * noise(0.05),
        "alerts": ALERT_RHYTHM[weekdays] * noise(0.10),
        "shift": np.log(noise(0.02)),
        "missing": 0.002 * noise(0.3),
        "moved": np.zeros(shape),
    }
    if fault:
        fault(day, list(on))
    rows = rng.poisson(day["rows"])
    missing = rng.binomial(rows, day["missing"])
    reach = norm.sf(CUTS - (day["shift"] + day["moved"])[..., None])
    tail = norm.sf(CUTS[:2] - day["moved"][..., None]) * day["alerts"][..., None]
    reach[..., :2] = 0.9 * tail
    counts = rng.multinomial(rows - missing, np.diff(reach, prepend=0, append=1))
    bursts = rng.poisson(0.1 * tail[..., 1] * (rows - missing) / BURST)
    extra = bursts + rng.negative_binomial(np.maximum(bursts, 1), 1 / BURST) * (bursts > 0)
    highest = rng.binomial(extra, 0.1)
    counts[..., :2] += np.stack([highest, extra - highest], axis=-1)

    counts, missing = (
        np.concatenate([part.sum(0)[None], part]) * 1.0 for part in (counts, missing)
    )
    unit, scored = np.ones((len(counts), 1)), counts.sum(axis=2)
    return DailyCounts(
        volume=Counted(scored + missing, unit),
        missing=missing,
        alerts={0.99: Counted(counts[..., :2].sum(2), unit), 0.999: Counted(counts[..., 0], unit)},
        bins=np.add.reduceat(counts, [0, *range(3, 12)], axis=2),
        scored_rows=scored,
    )


def times(name, factor, segments, day, on):
    day[name][segments, on] *= factor


def set_to(name, value, day, on):
    day[name][:, on] = value


EVERY = slice(None)
FAULTS = {
    "200 alerts fall to 20": (partial(times, "alerts", 0.1, SEGMENT), "alert_rate", SEGMENT + 1),
    "200 alerts triple": (partial(times, "alerts", 3, SEGMENT), "alert_rate", SEGMENT + 1),
    "all scores shift by 0.2 sd": (partial(set_to, "moved", 0.2), "psi", 0),
    "a third of the rows are lost": (partial(times, "rows", 2 / 3, EVERY), "volume", 0),
    "a fifth of the scores are missing": (partial(set_to, "missing", 0.2), "missing_score_rate", 0),
    "a segment vanishes": (partial(times, "rows", 0, SEGMENT), "volume", SEGMENT + 1),
    "the partition never arrives": (partial(times, "rows", 0, EVERY), "volume", 0),
}
"""What breaks, and the signal and the series that must name it."""
DAYS = {"first day": (-1,), "third day": (-3, -2, -1), "again a week later": (-8, -1)}


def alarms(counts, confidence):
    """Return the signal and the series of each alarm on the newest day."""
    return {
        (signal.name, series)
        for signal in usual_ranges(counts, confidence)
        for series, value in enumerate(signal.values[:, -1])
        if not UsualRange(signal.low[series, -1], signal.high[series, -1]).met_by(value)
    }


def false_alarms(runs, confidence=0.99, seed=0, **settings):
    """Return the share of healthy days with any alarm."""
    rng = np.random.default_rng(seed)
    return np.mean([bool(alarms(window(rng, **settings), confidence)) for _ in range(runs)])


def named(name, runs, on=(-1,), seed=1):
    """Return the share of days on which a fault is named."""
    (fault, signal, series), rng = FAULTS[name], np.random.default_rng(seed)
    weekday = BUSIEST if "third of" in name else None
    windows = (window(rng, fault, on, weekday=weekday) for _ in range(runs))
    return np.mean([(signal, series) in alarms(counts, 0.99) for counts in windows])


if __name__ == "__main__":
    for days in (29, 15):
        print(f"healthy, last={days}d: {false_alarms(2000, days=days):.1%} alarm")
    print(f"| fault | {' | '.join(DAYS)} |")
    for name in FAULTS:
        rates = (f"{named(name, 300, on):.1%}" for on in DAYS.values())
        print(f"| {name} | {' | '.join(rates)} |")
