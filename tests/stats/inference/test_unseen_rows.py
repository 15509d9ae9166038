"""Intervals and bounds allow for what a log lacks, by as much as the exact bounds on counts do."""

import math

import numpy as np
import pytest
from scipy import stats

import scoresweep as ss

LABEL = np.arange(2000) < 200
PERFECT = {"score": 1.0 * LABEL, "label": LABEL}
UNSEEN = -math.log(0.025)
"""The exact upper end of a Poisson count's 95% interval, where it was 0."""


@pytest.mark.parametrize("cell", ["fn", "fp"])
@pytest.mark.parametrize("count", [0, 1, 3, 10])
def test_the_upper_end_of_a_count_is_near_the_exact_one(cell, count):
    score = PERFECT["score"].copy()
    wrong = np.s_[:count] if cell == "fn" else np.s_[2000 - count :]
    score[wrong] = 1 - score[wrong]
    interval = ss.evaluate(score=score, label=LABEL).interval(f"{cell}(threshold=0.5)", 0.95, 4000)
    assert interval.high == pytest.approx(stats.gamma.ppf(0.975, count + 1), rel=0.07)
    assert interval.warnings == ()


@pytest.mark.parametrize(
    ("options", "row"),
    [
        ({"weight": np.where(LABEL, 1, 30.0)}, 30),
        ({"weight": np.where(LABEL, 1, 30), "weight_kind": "frequency"}, 1),
        ({"cluster": np.arange(2000) // 4}, 4),
    ],
    ids=["downsampled", "repeated", "clustered"],
)
def test_the_unseen_row_is_as_large_as_a_sampling_unit(options, row):
    interval = ss.evaluate(**PERFECT, **options).interval("fp(threshold=0.5)")
    assert (interval.low, interval.high) == pytest.approx((0, UNSEEN * row), rel=0.1)


def test_average_precision_allows_for_a_negative_that_sampling_left_out():
    score = np.linspace(1, 0, 2000)
    plain, downsampled = (
        ss.evaluate(score=score, label=LABEL, weight=weight).interval("average_precision")
        for weight in (None, np.where(LABEL, 1, 10.0))
    )
    # Negatives that are spread among the positives lower every precision alike.
    assert 1 - plain.low == pytest.approx(UNSEEN / 203, rel=0.01)
    assert 1 - downsampled.low == pytest.approx(UNSEEN * 10 / 230, rel=0.1)


def test_money_may_be_missed_where_the_log_shows_no_miss():
    amount = np.random.default_rng(0).lognormal(0, 1, 2000)
    effective_rows = amount[LABEL].sum() ** 2 / np.sum(amount[LABEL] ** 2)
    interval = ss.evaluate(**PERFECT, amount=amount).interval("amount_recall(threshold=0.5)")
    assert 1 - interval.low == pytest.approx(UNSEEN / (effective_rows + 3), rel=0.1)
    assert interval.high == 1


def test_a_confident_mistake_may_be_missing_from_a_loss():
    interval = ss.evaluate(**PERFECT).interval("brier")
    assert (interval.low, interval.high) == pytest.approx((0, UNSEEN / 2003), rel=0.01)


def test_a_constraint_that_one_more_row_would_break_may_leave_nothing():
    result = ss.evaluate(score=np.linspace(1, 0, 2000), label=LABEL)
    assert result.metric("recall(precision>=0.999)") == 1
    assert result.interval("recall(precision>=0.999)").low == 0


@pytest.mark.parametrize(("shape", "least", "most"), [(20, 0.9, 1.3), (1.4, 2, 15)])
def test_a_cost_reaches_further_up_the_heavier_the_tail_of_the_amounts(shape, least, most):
    quantiles = (np.arange(2000) % 200 + 0.5) / 200
    amount = quantiles ** (-1 / shape)
    result = ss.evaluate(
        score=np.linspace(1, 0, 2000), label=LABEL, amount=amount, costs={"fn_amount": 1}
    )
    interval, cost = result.interval("cost(threshold=2)"), amount[LABEL].sum()
    assert least < (interval.high - cost) / (1.96 * np.linalg.norm(amount[LABEL])) < most


def test_the_best_of_many_thresholds_is_not_taken_for_skill():
    rng = np.random.default_rng(0)
    results = [ss.evaluate(score=rng.random(2000), label=LABEL) for _ in range(30)]
    lows = [result.interval("ks", replicates=199).low for result in results]
    assert lows.count(0) >= 26


def bound(metric, lost=0, **options):
    """Return the lower bound of a challenger that ranks so many positives below all the rows."""
    old = np.linspace(1, 0, 2000)
    log = {"old": old, "new": np.where(np.arange(2000) < lost, -1, old), "label": LABEL}
    log |= {"card": np.arange(2000) // 4, "amount": np.full(2000, 7.0)}
    log["day"] = np.datetime64("2025-01-01") + np.arange(2000) % 20
    require = f"change({metric}) >= -0.5"
    comparison = ss.compare(
        log, ["old", "new"], [metric], label="label", require=require, **options
    )
    (entry,) = comparison.to_dict()["requirements"]
    return entry["bound"]


@pytest.mark.parametrize("lost", [0, 1, 5])
@pytest.mark.parametrize("metric", ["recall(threshold=0.5)", "roc_auc"])
def test_a_gates_bound_is_near_the_exact_one(metric, lost):
    exact = stats.beta.ppf(0.95, lost + 1, 200 - lost)
    assert bound(metric, lost, replicates=4000) == pytest.approx(-exact, rel=0.05)


@pytest.mark.parametrize(
    ("metric", "options", "one_row"),
    [
        ("gini", {}, 2 / 200),
        ("roc_auc", {"cluster": "card"}, 4 / 200),
        ("recall(threshold=0.5)", {"cluster": "card"}, 4 / 200),
        ("amount_recall(threshold=0.5)", {"amount": "amount"}, 1 / 200),
        ("average_precision", {}, 1 / 200),
        ("accuracy(threshold=0.5)", {"cluster": "card"}, 4 / 2000),
        ("precision(top_per_day=5)", {"time": "day"}, 1 / 100),
        ("amount_recall(top_per_day=5)", {"time": "day", "amount": "amount"}, 1 / 200),
    ],
)
def test_models_that_agree_on_every_row_may_differ_on_three_more(metric, options, one_row):
    assert bound(metric, **options) == pytest.approx(-3 * one_row, rel=0.12)
