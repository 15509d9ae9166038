"""Generated logs of whole days, and the signals of any log by brute force."""

import math
from collections import Counter
from datetime import date, timedelta
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pandas as pd

import scoresweep as ss

AS_OF = date(2026, 3, 30)
NEWEST = AS_OF - timedelta(1)
SHOPS = {"a": 1500, "b": 500, "c": 200}


def daily_log(shops=SHOPS, days=29, seed=0):
    """Return a healthy frame in which a tenth of the scores reach 0.9, and Sundays are quiet."""
    rng, parts = np.random.default_rng(seed), []
    for day in (AS_OF - timedelta(age) for age in range(days, 0, -1)):
        for shop, rows in shops.items():
            count = rng.poisson(rows * rng.normal(1, 0.03) * (0.7 if day.weekday() == 6 else 1))
            parts.append(pd.DataFrame({"ts": day, "shop": shop, "p": rng.random(count)}))
    return pd.concat(parts, ignore_index=True)


def on(log, *ages, shop=None):
    """Return which rows are of the days so long before the newest."""
    rows = log.ts.isin([NEWEST - timedelta(age) for age in ages or (0,)])
    return rows if shop is None else rows & (log.shop == shop)


def watch(log, **options):
    return ss.watch(log, **{"score": "p", "time": "ts", "as_of": AS_OF} | options)


def named(result):
    return [(alarm["signal"], *alarm["key"].values()) for alarm in result.to_dict()["alarms"]]


def cut(rows, weight):
    """Return the score down to which some (score, weight) pairs weigh so much."""
    falling = sorted(rows, reverse=True)
    reached = accumulate(Fraction(row_weight) for _, row_weight in falling)
    enough = (score for (score, _), total in zip(falling, reached, strict=True) if total >= weight)
    return next(enough, falling[-1][0])


def psi(rows, reference, bins=10, cut_from=None):
    """Each side is (score, weight) pairs."""
    cut_from = reference if cut_from is None else cut_from
    if not rows or not reference:
        return math.nan
    total = sum(Fraction(weight) for _, weight in cut_from)
    quantiles = [cut(cut_from, total * k / bins) for k in range(1, bins + 1)]
    ties = {score for score in quantiles if quantiles.count(score) > 1}
    cuts = set(quantiles[:-1])

    def shares(side):
        weights = Counter()
        for score, weight in side:
            weights[sum(score >= bound for bound in cuts), score in ties] += weight
        return {place: weight / weights.total() for place, weight in weights.items()}

    now, before = shares(rows), shares(reference)
    pairs = [
        (now.get(place, 0.5 / len(rows)), before.get(place, 0.5 / len(reference)))
        for place in now | before
    ]
    return sum((q - p) * math.log(q / p) for q, p in pairs) if len(pairs) > 1 else math.nan


def signals(rows, days, thresholds):
    """Yield each day's signals, of (day, score, weight) rows whose missing score is NaN."""
    scored = [row for row in rows if not math.isnan(row[1])]
    earlier = [row[1:] for row in scored if row[0] < days[-1]]
    for day in days:
        volume = sum(weight for when, _, weight in rows if when == day)
        of_day = [row[1:] for row in scored if row[0] == day]
        others = [row[1:] for row in scored if row[0] not in (day, days[-1])]
        parts = [volume - sum(weight for _, weight in of_day)]
        parts += [
            sum(weight for score, weight in of_day if score >= threshold)
            for threshold in thresholds
        ]
        shares = (part / volume if volume else math.nan for part in parts)
        yield [volume, *shares, psi(of_day, others, cut_from=earlier)]
