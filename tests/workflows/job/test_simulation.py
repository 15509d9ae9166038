"""Seeded runs with 30 segments, each judged against a baseline of its own.

`pytest tests/workflows/job/test_simulation.py -s` prints the rates that docs/jobs.md gives.
"""

from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np
import pytest

import scoresweep as ss
from scoresweep.stats.checks import judge
from scoresweep.stats.metrics.parser import parse_metric
from scoresweep.workflows.checks import requirement_entry
from scoresweep.workflows.job.gates import Gate, Observation, gate_checks
from scoresweep.workflows.job.measurements import measure, uncertainty_of
from tests.workflows.job.shops import FIRST, JOB, gate, log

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


@pytest.mark.slow
@pytest.mark.parametrize(("recall", "least", "most"), [(0.8, 0, 0.05), (0.7, 0.98, 1), (0.6, 1, 1)])
def test_a_fall_in_all_of_30_small_segments_fails(recall, least, most):
    random, positives = np.random.RandomState(0), np.full(len(SEGMENTS), 40)
    rule = replace(TESTED, min_positives=0)
    failed = []
    for _ in range(500):
        before = window(random.binomial(positives, 0.8), positives, 0)
        now = window(random.binomial(positives, recall), positives, DAYS)
        failed.append(bool(failed_segments(rule, before, now)))
    print(f"40 positives each, recall from 0.8 to {recall}: {np.mean(failed):.1%} fail")
    assert least <= np.mean(failed) <= most


@pytest.mark.slow
@pytest.mark.parametrize("later", [30, 15, 5, 1])
def test_healthy_runs_seldom_fail(later):
    rate = np.mean([bool(failed) for failed in failures(TESTED, later)])
    print(f"healthy, {DAYS - later} days shared: {rate:.1%} fail")
    assert rate <= 0.05


@pytest.mark.slow
def test_without_the_test_most_healthy_runs_fail():
    rate = np.mean([bool(failed) for failed in failures(NAIVE, DAYS, runs=500)])
    print(f"healthy, no confidence: {rate:.1%} fail")
    assert rate > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("positives", "least"), [(120, 0.7), (180, 0.9), (240, 0.95), (600, 0.99)])
def test_a_broken_segment_is_caught_and_named(positives, least):
    broken = POSITIVES.tolist().index(positives)
    rate = np.mean([broken in failed for failed in failures(TESTED, DAYS, broken, runs=1000)])
    print(f"broken, {positives} positives: {rate:.1%} named")
    assert rate >= least


def bursts(random):
    """Return a segment in which 40 stolen cards have about 110 frauds, alike on each card."""
    card = np.repeat(np.arange(40), random.geometric(0.36, 40))
    frauds = 0.85 * random.normal(size=40)[card] + 0.5 * random.normal(size=len(card)) + 0.25
    return {
        "score": np.append(frauds, random.normal(-1.75, size=500)),
        "label": np.arange(len(card) + 500) < len(card),
        "card": np.append(card, 40 + np.arange(500)),
    }


@pytest.mark.slow
@pytest.mark.parametrize(("cluster", "low", "high"), [(None, 0.1, 1), ("card", 0.01, 0.05)])
def test_frauds_in_bursts_need_the_cluster(cluster, low, high):
    """One segment a run, since the far tail that 30 would probe needs many more draws."""
    random, pool = np.random.RandomState(0), []
    for _ in range(600):
        result = ss.evaluate(bursts(random), score="score", label="label", cluster=cluster)
        pool.append({SEGMENTS[0]: observed(result._result)})
    pairs = random.randint(len(pool), size=(4000, 2))
    rate = np.mean([judged(TESTED, pool[i], pool[j])[0].passed is False for i, j in pairs])
    print(f"healthy bursts, cluster {cluster}: {rate:.1%} fail")
    assert low <= rate <= high


def test_the_command_judges_as_the_simulation_does(run):
    random = np.random.RandomState(0)
    text = JOB + gate(max_drop=0.05, **KEYS)

    def one_run(broken, start, flags=""):
        recall = np.where(np.arange(len(POSITIVES)) == broken, BROKEN, HEALTHY)
        caught = random.binomial(POSITIVES, recall)
        log(dict(enumerate(zip(caught.tolist(), POSITIVES.tolist(), strict=True))))
        return run(text, flags).gates, window(caught, POSITIVES, start)

    _, before = one_run(None, 0, FIRST)
    gates, now = one_run(17, DAYS)
    assert (gates[None]["passed"], gates[17]["passed"]) == (True, False)
    for entry in map(requirement_entry, judged(TESTED, before, now)):
        of_command = gates[entry.get("key", {}).get("segment")]
        assert (of_command["passed"], of_command["p_value"]) == (entry["passed"], entry["p_value"])
