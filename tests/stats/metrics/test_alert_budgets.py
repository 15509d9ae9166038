"""The threshold that an alert budget gives, against a trial of every score."""

import numpy as np
import pytest

import scoresweep as ss
from scoresweep.stats.inference.bootstrap.replicates import replicate
from scoresweep.stats.metrics.parser import parse_alert_budget, parse_metric
from tests.logs import COLUMNS, fraud_log, shrunk


def lowest_threshold(log, name, limit, sign=1, no_score=False):
    """Try every score. Rows with no score are flagged if `no_score` is set."""
    score, weight, negative = sign * log["score"], log["weight"], ~log["label"] & ~log["unknown"]
    lowest = None
    for threshold in np.unique(score[~np.isnan(score)])[::-1]:
        flagged = np.where(np.isnan(score), no_score, score >= threshold)
        counted = negative if name in ("fp", "fpr") else np.ones(len(score), bool)
        whole = weight[counted].sum() if name in ("fpr", "alert_rate") else 1
        if weight[flagged & counted].sum() / whole <= limit:
            lowest = sign * threshold
    return lowest


@pytest.mark.parametrize("seed", range(12))
def test_the_threshold_is_the_lowest_that_meets_the_budget(seed):
    rng = np.random.default_rng(seed)
    log = fraud_log(150, seed, rate=0.3, places=[None, 2, 1][seed % 3])
    log |= {"weight": rng.integers(1, 2 + seed % 4, 150) * 1.0, "unknown": rng.random(150) < 0.1}
    missing = [None, "never_flag", "always_flag", None][seed % 4]
    if missing:
        log["score"][:3] = np.nan
    sign = -1 if seed > 7 else 1
    options = {"missing_score": missing, "lower_is_positive": sign < 0, "unknown": "unknown=true"}
    with shrunk():
        result = ss.evaluate(log, **COLUMNS, weight="weight", **options)
    for name in ("alerts", "fp", "alert_rate", "fpr"):
        limits = [12, 13, 40, 149, 10_000] if name in ("alerts", "fp") else [0.1, 0.37, 0.995, 1.0]
        if missing != "always_flag":
            limits.append(0)
        for limit in limits:
            wanted = lowest_threshold(log, name, limit, sign, missing == "always_flag")
            assert result.at(f"{name}<={limit}") == result.at(wanted), (name, limit)


def test_a_tie_is_never_split():
    result = ss.evaluate(score=[0.9, 0.9, 0.5, 0.1], label=[1, 0, 1, 0])
    thresholds = [
        result.at(budget).threshold for budget in ("alerts<=1", "alerts<3", "alerts <= 3")
    ]
    assert thresholds == [None, 0.9, 0.5]
    assert result.at("0.5") == result.at(0.5)


@pytest.mark.parametrize(
    ("budget", "error", "words"),
    [
        ("precision>=0.9", ss.InputError, "one budget on alerts"),
        ("alerts>=2", ss.InputError, "one budget on alerts"),
        ("alerts=2", ss.InputError, "one budget on alerts"),
        ("alerts_per_day<=2", ss.InputError, "needs `time`"),
        ("alerts<=0", ss.Infeasible, "rows with no score"),
        ("fpr<=0.1", ss.Infeasible, "no row is negative"),
    ],
)
def test_an_impossible_budget_says_why(budget, error, words):
    result = ss.evaluate(score=[0.9, None], label=[1, 1], missing_score="always_flag")
    with pytest.raises(error, match=words):
        result.at(budget)


def test_replicates_choose_the_threshold_again():
    log = fraud_log(3000, rate=0.2)
    result = ss.evaluate(log, **COLUMNS)._result
    at = parse_alert_budget("alerts<=300", frozenset())
    names = ("alerts", "precision", "precision(top=300)")
    metrics = [parse_metric(name, frozenset(), at) for name in names]
    drawn = replicate(result, metrics, 2000, 0)
    alerts, at_budget, top = (drawn[metric].values for metric in metrics)
    assert alerts.max() == 300
    assert alerts.mean() > 299
    assert at_budget.mean() == pytest.approx(top.mean(), abs=0.003)
    assert at_budget.std() == pytest.approx(top.std(), rel=0.1)
