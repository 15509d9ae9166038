"""Seeded runs with 30 segments, each judged against a baseline of its own.

`make rates ONLY=job` writes their rates into docs/internals/measured-rates.md.
"""

from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np

import scoresweep as ss
from scoresweep.stats.checks import judge
from scoresweep.stats.metrics.parser import parse_metric
from scoresweep.workflows.job.gates import Gate, Observation, gate_checks
from scoresweep.workflows.job.measurements import measure, uncertainty_of
from tests.rates import markdown_table

NAME = "recall(threshold=0.5)"
KEYS = {"confidence": 0.95, "per_group": True, "min_positives": 100}
TESTED = Gate(name=NAME, metric=parse_metric(NAME, frozenset()), limit=0.05, **KEYS)
NAIVE = Gate(name=NAME, metric=TESTED.metric, limit=0.05, per_group=True)
HEALTHY, BROKEN = 0.40, 0.18
DAYS, RUNS = 30, 2000
POSITIVES = DAYS * np.repeat([4, 5, 6, 8, 10, 20], 5)
SEGMENTS = [(("segment", number),) for number in range(len(POSITIVES))]


@cache
def measured(caught, positives, start):
    """Evaluate a segment's window. Recall depends on nothing else, so each is done only once."""
    if start:
        first = measured(caught, positives, 0)
        days = frozenset(day + timedelta(start) for day in first.estimate.days)
        return first._replace(estimate=first.estimate._replace(days=days))
    row = np.arange(positives + 1)
    rows = {
        "score": 1.0 * (row < caught),
        "label": row < positives,
        "day": np.datetime64(date(2026, 1, 1)) + row % DAYS,
    }
    result = ss.evaluate(rows, score="score", label="label", time="day", threads=1)._result
    return observed(result)


def observed(result):
    measurement, error = measure(result, TESTED.metric), uncertainty_of(result, TESTED.metric)
    return Observation.of(measurement, error, result.provenance.day_set, result.counted)


def judged(rule, before, now):
    return judge(gate_checks(rule, before, now))


def failures(rule, later, broken=None, runs=RUNS):
    """Yield the segments that fail, on runs whose window starts so many days later."""
    random = np.random.RandomState(later + 100 * (broken or 0))
    recall = np.full((DAYS + later, len(POSITIVES)), HEALTHY)
    if broken is not None:
        recall[DAYS:, broken] = BROKEN
    for _ in range(runs):
        daily = random.binomial(POSITIVES // DAYS, recall)
        windows = []
        for start in (0, later):
            windows.append(window(daily[start : start + DAYS].sum(0), POSITIVES, start))
        yield failed_segments(rule, *windows)


def window(caught, positives, start):
    """Return the observations of all rows, and of each segment."""
    counts = [(caught.sum(), positives.sum()), *zip(caught, positives, strict=True)]
    observations = [measured(int(hits), int(size), start) for hits, size in counts]
    return dict(zip([(), *SEGMENTS], observations, strict=True))


def failed_segments(rule, before, now):
    """None stands for all rows."""
    verdicts = judged(rule, before, now)
    return {verdict.check.key.get("segment") for verdict in verdicts if verdict.passed is False}


def bursts(random):
    """Return a segment in which 40 stolen cards have about 110 frauds, alike on each card."""
    card = np.repeat(np.arange(40), random.geometric(0.36, 40))
    frauds = 0.85 * random.normal(size=40)[card] + 0.5 * random.normal(size=len(card)) + 0.25
    return {
        "score": np.append(frauds, random.normal(-1.75, size=500)),
        "label": np.arange(len(card) + 500) < len(card),
        "card": np.append(card, 40 + np.arange(500)),
    }


def healthy_rate(later, rule=TESTED, runs=RUNS):
    return np.mean([bool(failed) for failed in failures(rule, later, runs=runs)])


def named_rate(positives):
    broken = POSITIVES.tolist().index(positives)
    return np.mean([broken in failed for failed in failures(TESTED, DAYS, broken, runs=1000)])


def small_segments_rate(recall):
    """Return how often a run fails if each segment has 40 positives, and had a recall of 0.8."""
    random, positives = np.random.RandomState(0), np.full(len(SEGMENTS), 40)
    rule = replace(TESTED, min_positives=0)
    failed = []
    for _ in range(500):
        before = window(random.binomial(positives, 0.8), positives, 0)
        now = window(random.binomial(positives, recall), positives, DAYS)
        failed.append(bool(failed_segments(rule, before, now)))
    return np.mean(failed)


def bursts_rate(cluster):
    """One segment a run, since the far tail that 30 would probe needs many more draws."""
    random, pool = np.random.RandomState(0), []
    for _ in range(600):
        result = ss.evaluate(bursts(random), score="score", label="label", cluster=cluster)
        pool.append({SEGMENTS[0]: observed(result._result)})
    pairs = random.randint(len(pool), size=(4000, 2))
    return np.mean([judged(TESTED, pool[i], pool[j])[0].passed is False for i, j in pairs])


def table():
    healthy = [("no `confidence`", 500, healthy_rate(DAYS, NAIVE, runs=500))]
    for later in (30, 15, 5, 1):
        healthy.append((f"{DAYS - later} days shared with the baseline", RUNS, healthy_rate(later)))
    healthy += [
        ("40 positives in each segment, and no `min_positives`", 500, small_segments_rate(0.8)),
        ("one segment with 40 stolen cards, and no `cluster`", 4000, bursts_rate(None)),
        ("the same with `cluster`", 4000, bursts_rate("card")),
    ]
    broken = [
        (f"from 40% to 18% in one segment of {positives} positives", 1000, named_rate(positives))
        for positives in (120, 180, 240, 600)
    ]
    broken.append(("from 80% to 70% in all segments, of 40 each", 500, small_segments_rate(0.7)))
    tables = [
        (["healthy runs", "runs", "fail"], healthy),
        (["recall falls", "runs", "caught"], broken),
    ]
    return "\n\n".join(
        markdown_table(header, [(case, f"{runs:,}", f"{rate:.1%}") for case, runs, rate in rows])
        for header, rows in tables
    )
