"""`ece`, `eer`, `jaccard`, `kappa` and `group_mean`, against scikit-learn and naive counts."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import scoresweep as ss
from tests.logs import shrunk

RNG = np.random.default_rng(0)
LABEL = RNG.random(300) < 0.3
SMOOTH = (RNG.random(300) + 0.4 * LABEL) / 1.4
WEIGHT = RNG.choice([1.0, 2, 7], 300)
LOG = {"p": SMOOTH, "y": LABEL, "w": WEIGHT, "shop": np.minimum(RNG.geometric(0.3, 300), 12)}
COLUMNS = {"score": "p", "label": "y"}
scores_and_weights = pytest.mark.parametrize(
    ("score", "weight"), [(SMOOTH, None), (SMOOTH.round(1), None), (SMOOTH.round(1), WEIGHT)]
)


@scores_and_weights
def test_jaccard_and_kappa(score, weight):
    result = ss.evaluate(score=score, label=LABEL, weight=weight)
    for name, function in (("jaccard", sk.jaccard_score), ("kappa", sk.cohen_kappa_score)):
        expected = function(LABEL, score >= 0.6, sample_weight=weight)
        assert result.metric(f"{name}(threshold=0.6)") == pytest.approx(expected, rel=1e-12)
        interval = result.interval(f"{name}(threshold=0.6)")
        assert interval.low < expected < interval.high
        assert result.metric(f"best({name})") == max(result.curve([name])[name].to_pylist())
        assert name not in result.curve().column_names


@scores_and_weights
@pytest.mark.parametrize("span_rows", [8, 1000])
def test_eer(score, weight, span_rows):
    fpr, recall, _ = sk.roc_curve(LABEL, score, sample_weight=weight, drop_intermediate=False)
    steps = np.arange(len(fpr))
    crossing = brentq(lambda step: np.interp(step, steps, fpr + recall - 1), 0, steps[-1])
    with shrunk(span_rows=span_rows):
        value = ss.evaluate(score=score, label=LABEL, weight=weight).metric("eer")
    assert value == pytest.approx(np.interp(crossing, steps, fpr), rel=1e-9)


def test_eer_at_its_ends_and_its_interval():
    for score, expected in (([0.9, 0.1], 0), ([0.5, 0.5], 0.5), ([0.1, 0.9], 1)):
        assert ss.evaluate(score=score, label=[1, 0]).metric("eer") == expected
    assert math.isnan(ss.evaluate(score=[0.9, 0.1], label=[0, 0]).metric("eer"))
    result = ss.evaluate(LOG, **COLUMNS)
    interval = result.interval("eer", replicates=200)
    assert interval.low < result.metric("eer") < interval.high < interval.low + 0.15


@scores_and_weights
def test_ece(score, weight):
    weights = np.ones(300) if weight is None else weight
    bins = np.array([sum(value >= edge / 10 for edge in range(1, 10)) for value in score])
    gaps = [abs(np.sum((weights * (score - LABEL))[bins == number])) for number in range(10)]
    result = ss.evaluate(score=score, label=LABEL, weight=weight)
    assert result.metric("ece") == pytest.approx(sum(gaps) / weights.sum(), rel=1e-12)


def test_ece_against_the_calibration_curve_and_where_it_has_no_value():
    rates, means = calibration_curve(LABEL, SMOOTH, n_bins=5)
    expected = np.average(abs(rates - means), weights=np.histogram(SMOOTH, 5, (0, 1))[0])
    result = ss.evaluate(LOG, **COLUMNS)
    assert result.metric("ece(bins=5)") == pytest.approx(expected)
    turned = ss.evaluate(score=1 - SMOOTH, label=LABEL, lower_is_positive=True)
    assert turned.metric("ece(bins=5)") == pytest.approx(expected)
    assert math.isnan(ss.evaluate(score=[2, 0.5], label=[1, 0]).metric("ece"))
    with pytest.raises(ss.InputError, match="whole number of bins"):
        result.metric("ece(bins=2.5)")
    with pytest.raises(ss.InputError, match="biased upwards"):
        result.interval("ece")


def test_ece_of_groups_with_reversed_and_missing_scores():
    log = LOG | {"p": np.where(np.arange(300) % 7, SMOOTH.round(1), np.nan).astype(np.float32)}
    options = {"lower_is_positive": True, "missing_score": "never_flag", "weight": "w"}
    groups = ss.evaluate(log, by="shop", **COLUMNS, **options)
    alone = [group.metric("ece") for group in groups.values()]
    assert groups.table(metrics=["ece"])["ece"].to_pylist() == pytest.approx(alone)


def test_group_mean_is_over_the_groups_that_have_a_value():
    parts = [part for _, part in pd.DataFrame(LOG).groupby("shop")]
    defined = [part for part in parts if part.y.nunique() == 2]
    assert len(defined) < len(parts)
    areas = [sk.roc_auc_score(part.y, part.p) for part in defined]
    expected = np.average(areas, weights=list(map(len, defined)))
    name = "group_mean(roc_auc)"
    groups = ss.evaluate(LOG, by="shop", **COLUMNS, metrics=[name], require=[f"{name} >= 0.99"])
    assert groups.to_dict()["metrics"][name] == pytest.approx(expected)
    assert groups.overall.metric(name) == pytest.approx(expected)
    assert groups.passed is False
    accuracy = groups.overall.metric("group_mean(accuracy(threshold=0.5))")
    assert accuracy == pytest.approx(groups.overall.at(0.5).accuracy)


def test_group_mean_needs_groups_and_a_threshold_among_the_scores():
    with pytest.raises(ss.InputError, match="--by"):
        ss.evaluate("unread.parquet", **COLUMNS, metrics=["group_mean(roc_auc)"])
    with pytest.raises(ss.InputError, match="--by"):
        ss.evaluate(LOG, **COLUMNS).metric("group_mean(roc_auc)")
    slip = ss.evaluate(LOG, by="shop", **COLUMNS, require=["group_mean(fpr(threshold=50)) <= 0.1"])
    assert slip.passed is False


@pytest.mark.parametrize("per_group", ["false", "true"])
def test_a_job_gates_a_group_mean(tmp_path, per_group):
    job = tmp_path / "job.toml"
    job.write_text(
        'source = "log.parquet"\nscore = "p"\nlabel = "y"\nby = "shop"\nbaseline = "before"\n'
        'sweeps = true\nrequire = ["group_mean(roc_auc) >= 0.01"]\n'
        f'[[gate]]\nmetric = "group_mean(roc_auc)"\nmax_drop = 0.05\nper_group = {per_group}\n'
    )
    pd.DataFrame(LOG).to_parquet(tmp_path / "log.parquet")
    assert ss.run(job, out=tmp_path / "before", no_baseline=True).passed
    assert ss.run(job).passed
    job.write_text("thresholds = [0.4]\n" + job.read_text())
    pd.DataFrame(LOG | {"p": 1 - SMOOTH}).to_parquet(tmp_path / "log.parquet")
    assert ss.run(job).passed is False


def test_a_gate_on_a_group_mean_is_not_met_by_flagging_far_more(tmp_path):
    job = tmp_path / "job.toml"
    job.write_text(
        'source = "log.parquet"\nscore = "p"\nlabel = "y"\nby = "shop"\nbaseline = "before"\n'
        '[[gate]]\nmetric = "group_mean(recall(threshold=0.6))"\nmax_drop = 0.05\n'
    )
    pd.DataFrame(LOG).to_parquet(tmp_path / "log.parquet")
    ss.run(job, out=tmp_path / "before", no_baseline=True)
    assert ss.run(job).passed
    pd.DataFrame(LOG | {"p": SMOOTH + 0.45}).to_parquet(tmp_path / "log.parquet")
    (entry,) = ss.run(job).to_dict()["requirements"]
    assert (entry["passed"], "flags far more rows" in entry["reason"]) == (False, True)
