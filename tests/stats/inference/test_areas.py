"""The area's default interval, on the logit scale, against its definition from all pairs."""

import json
import math

import numpy as np
import pytest
from scipy import special, stats

import scoresweep as ss
from scoresweep.cli import execute
from tests.logs import COLUMNS, fraud_log, shrunk, write

LOG = fraud_log(600, rate=0.05) | {"card": np.random.default_rng(1).integers(0, 200, 600)}


def by_definition(score, label, weight, card, level):
    wins = (np.sign(score[label][:, None] - score[~label]) + 1) / 2
    shares = [weight[side] / weight[side].sum() for side in (label, ~label)]
    area = shares[0] @ wins @ shares[1]
    parts = [shares[0] * (wins @ shares[1] - area), shares[1] * (shares[0] @ wins - area)]
    if card is not None:
        ids = np.unique(np.append(card[label], card[~label]), return_inverse=True)[1]
        parts = [np.bincount(ids, np.concatenate(parts))]
    variance = sum(np.sum(part**2) * len(part) / (len(part) - 1) for part in parts)
    half = stats.norm.ppf((1 + level) / 2) * math.sqrt(variance) / (area * (1 - area))
    low, high = special.expit(special.logit(area) + np.array([-half, half]))
    units = np.arange(label.sum()) if card is None else card[label]
    effective_positives = 1 / np.sum(np.bincount(units, shares[0]) ** 2)
    unseen = stats.beta.ppf((1 + level) / 2, 1, effective_positives)
    return np.array([min(low, area * (1 - unseen)), max(high, area + unseen * (1 - area))])


def logit(result, name="roc_auc", **options):
    interval = result.interval(name, **options)
    assert interval.method == "logit"
    assert interval == result.interval(name, method="logit", **options)
    return interval.low, interval.high


@pytest.mark.parametrize("blurred", [False, True], ids=["strong", "weak"])
@pytest.mark.parametrize("places", [12, 1], ids=["distinct", "tied"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("cluster", [None, "card"])
def test_against_all_pairs(places, weighted, cluster, blurred):
    """The unseen rows set the lower end of a strong model, and the logit that of a weak one."""
    noise = np.random.default_rng(2).random(600) if blurred else 0.3 * LOG["label"]
    score, label = (LOG["score"] + noise).round(places), LOG["label"]
    weight = np.where(label | (not weighted), 1.0, 20.0)
    log = LOG | {"score": score, "weight": weight}
    wanted = by_definition(score, label, weight, LOG.get(cluster), 0.9)
    with shrunk(range_rows=50, span_rows=100):
        result = ss.evaluate(log, **COLUMNS, weight="weight" if weighted else None, cluster=cluster)
        assert logit(result, level=0.9) == pytest.approx(wanted, rel=1e-9)
        assert logit(result, "gini", level=0.9) == pytest.approx(2 * wanted - 1, rel=1e-9)


def test_frequency_weights_are_repeated_rows():
    times = np.random.default_rng(0).integers(1, 5, 600)
    folded = ss.evaluate(LOG | {"n": times}, **COLUMNS, weight="n", weight_kind="frequency")
    repeated = ss.evaluate({name: np.repeat(LOG[name], times) for name in LOG}, **COLUMNS)
    assert logit(folded) == pytest.approx(logit(repeated), rel=1e-9)


def test_a_perfect_ranking_and_a_constant_score():
    label = np.arange(1000) < 40
    bound = stats.binomtest(40, 40).proportion_ci().low
    assert logit(ss.evaluate(score=1.0 * label, label=label)) == pytest.approx((bound, 1))
    assert logit(ss.evaluate(score=-1.0 * label, label=label)) == pytest.approx((0, 1 - bound))
    cards = ss.evaluate(score=1.0 * label, label=label, cluster=np.arange(1000) // 4)
    assert logit(cards) == pytest.approx((stats.binomtest(10, 10).proportion_ci().low, 1))
    assert logit(ss.evaluate(score=0.0 * label, label=label)) == pytest.approx(
        (bound / 2, 1 - bound / 2)
    )


def test_the_flag_changes_only_the_areas(tmp_path, capsys):
    path = write(tmp_path / "log.parquet", LOG)
    execute(
        ["eval", str(path), "--score=score", "--label=label", "--interval-method=delong", "--json"]
    )
    asked = json.loads(capsys.readouterr().out)["intervals"]
    result = ss.evaluate(path, **COLUMNS)
    usual = result.to_dict(intervals=True)["intervals"]
    assert [name for name in asked if asked[name] != usual[name]] == ["roc_auc", "gini"]
    assert asked["roc_auc"] == result.interval("roc_auc", method="delong").to_dict()
    assert asked["roc_auc"]["method"] == "delong"


@pytest.mark.parametrize(
    ("name", "method", "words"),
    [
        ("roc_auc", "logistic", "Use delong or logit"),
        ("ks", "logit", "Leave it out for ks"),
        ("roc_auc(max_fpr=0.1)", "logit", "is for roc_auc and gini"),
    ],
)
def test_refusals(name, method, words):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate(LOG, **COLUMNS).interval(name, method=method)
