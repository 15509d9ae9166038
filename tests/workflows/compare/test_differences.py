"""Models on the same rows: paired DeLong, McNemar and the paired bootstrap."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import scoresweep as ss
from tests.logs import fraud_log, shrunk, write
from tests.stats.inference.textbook import Z, delong_variance, only_seen_rows, resampled


def two_models(size=3000):
    log, rng = fraud_log(size, rate=0.1), np.random.default_rng(5)
    old = log.pop("score")
    new = 1 / (1 + (1 / old - 1) * np.exp(rng.normal(0, 1, size) - 1.5 * log["label"]))
    log |= {"old": old, "new": new, "card": rng.integers(0, size // 6, size)}
    return log | {"times": rng.integers(1, 9, size)}


LOG = two_models()
MONEY = {"amount": "amount", "costs": ss.Costs(tp=5, fp=5, fn_amount=1)}
NAMES = [
    "roc_auc",
    "gini",
    "accuracy(threshold=0.1)",
    "average_precision",
    "brier",
    "precision(threshold=0.1)",
    "recall(fpr<=0.05)",
    "amount_recall(top=10%)",
    "cost(top=10%)",
]
ROWS = st.lists(
    st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), min_size=1, max_size=30
)


def compare(metrics=NAMES, log=LOG, scores=("old", "new"), **options):
    return ss.compare(log, scores=scores, metrics=metrics, label="label", **options)


def by_metric(comparison):
    return {row["metric"]: row for row in comparison.differences.to_pylist()}


@settings(max_examples=50)
@given(ROWS)
def test_paired_delong_and_mcnemar(rows):
    old, new, label = map(np.array, zip(*rows, strict=True))
    with shrunk():
        comparison = compare(
            ["roc_auc", "accuracy(threshold=3)"], {"old": old, "new": new, "label": label}
        )
    area, accuracy = comparison.differences.to_pylist()
    error = math.sqrt(delong_variance(new, label, old))
    assert (area["method"], accuracy["method"]) == ("delong", "mcnemar")
    if math.isnan(error):
        assert (area["low"], area["p_value"], area["winner"]) == (None, None, None)
    else:
        assert area["high"] - area["difference"] == pytest.approx(Z * error, abs=1e-12)
        if error > 1e-9:
            assert area["p_value"] == pytest.approx(
                2 * stats.norm.sf(abs(area["difference"]) / error)
            )
    change = 1 * ((new >= 3) == label) - ((old >= 3) == label)
    gained, lost = int(sum(change > 0)), int(sum(change < 0))
    wanted = stats.binomtest(gained, gained + lost).pvalue if gained + lost else 1
    assert (accuracy["difference"], accuracy["p_value"]) == pytest.approx((change.mean(), wanted))
    assert accuracy["low"] <= accuracy["difference"] <= accuracy["high"]


@pytest.mark.parametrize(
    "options", [{}, {"weight": "weight"}, {"weight": "weight", "cluster": "card"}], ids=str
)
def test_every_difference_matches_a_bootstrap_of_actual_rows(options):
    def values(score, weight):
        log = LOG | {"w": weight}
        result = ss.evaluate(log, score=score, label="label", weight="w", threads=1, **MONEY)
        return np.array(list(map(result.metric, NAMES)))

    weight = LOG["weight"] if options else np.ones(3000)
    units = LOG["card"] if "cluster" in options else np.arange(3000)
    drawn = np.array([values("new", w) - values("old", w) for w in resampled(units, weight, 150)])
    with only_seen_rows():
        rows = compare(**options, **MONEY).differences.to_pylist()
    exact = values("new", weight) - values("old", weight)
    for row, difference, error in zip(rows, exact, drawn.std(axis=0), strict=True):
        assert row["difference"] == pytest.approx(difference, rel=1e-9), row
        assert (row["high"] - row["low"]) / (2 * Z) == pytest.approx(error, rel=0.2), row
        assert row["low"] < difference < row["high"], row
        assert (row["p_value"] < 0.05) == (not row["low"] <= 0 <= row["high"]), row


def test_frequency_weights_are_repeated_rows():
    folded = by_metric(compare(weight="times", weight_kind="frequency", **MONEY))
    repeated = {name: np.repeat(column, LOG["times"]) for name, column in LOG.items()}
    for name, wanted in by_metric(compare(log=repeated, **MONEY)).items():
        room = (wanted["high"] - wanted["low"]) * (
            0.12 if wanted["method"] == "bootstrap" else 1e-9
        )
        assert folded[name]["method"] == wanted["method"]
        for key in ("difference", "low", "high"):
            assert folded[name][key] == pytest.approx(wanted[key], abs=room), name


@pytest.mark.parametrize("options", [{}, {"weight": "weight", "cluster": "card"}], ids=str)
def test_a_model_does_not_differ_from_its_copy(options):
    comparison = compare(log=LOG | {"new": LOG["old"]}, **options, **MONEY)
    for row in comparison.differences.to_pylist():
        assert (row["difference"], row["p_value"], row["winner"]) == (0, 1, None), row
    assert "The data cannot tell new from old on roc_auc" in repr(comparison)


def test_the_winner_is_the_lower_for_losses_and_either_may_win():
    forward, backward = (
        compare(["roc_auc", "brier"], scores=s) for s in (["old", "new"], ["new", "old"])
    )
    assert forward.differences["winner"].to_pylist() == ["new"] * 2
    assert backward.differences["winner"].to_pylist() == ["new"] * 2
    assert "new beats old on brier (-" in repr(forward)
    assert "old loses to new on roc_auc (-" in repr(backward)


def test_money_is_compared_by_default_at_equal_alert_volume():
    # The challenger ranks more frauds first, but only the small ones.
    label, place = np.arange(20_000) < 400, np.arange(20_000)
    noise = np.random.default_rng(0).random(20_000)
    log = {"label": label, "amount": np.where(place < 100, 1000.0, 10.0)}
    log |= {"old": noise + (place < 100), "new": noise + (label & (place >= 100))}
    rows = by_metric(compare(None, log, replicates=200, **MONEY))
    assert {name: row["winner"] for name, row in rows.items()} == {
        "roc_auc": "new",
        "average_precision": "new",
        "recall(top=1%)": "new",
        "amount_recall(top=1%)": "old",
        "cost(top=1%)": "old",
    }


def test_hard_predictions():
    words = {name: np.where(LOG[name] > 0.1, "fraud", "ok") for name in ("old", "new")}
    words["label"] = np.where(LOG["label"], "fraud", "ok")
    rows = by_metric(ss.compare(words, predicted=["old", "new"], label="label", positive="fraud"))
    assert list(rows) == ["accuracy", "precision", "recall"]
    wanted = by_metric(compare([f"{name}(threshold=0.1)" for name in rows]))
    for name, row in rows.items():
        assert row | {"metric": ""} == wanted[f"{name}(threshold=0.1)"] | {"metric": ""}


def test_three_models_with_a_missing_score(tmp_path):
    third = np.where(np.arange(3000) < 7, np.nan, LOG["old"].round(2)).astype(np.float32)
    path = write(tmp_path / "log.parquet", LOG | {"third": third}, row_group_size=700)
    with pytest.raises(ss.InputError, match="third"):
        compare(["roc_auc"], path, ["old", "new", "third"])
    comparison = compare(["roc_auc"], path, ["old", "new", "third"], missing="drop")
    assert [(model.rows, model.dropped) for model in comparison.models.values()] == [(2993, 7)] * 3
    document = comparison.to_dict()
    assert json.loads(json.dumps(document, allow_nan=False)) == document
    assert document["differences"] == comparison.differences.to_pylist()
    for row, score in zip(document["differences"], (LOG["new"], third), strict=True):
        error = math.sqrt(delong_variance(score[7:], LOG["label"][7:], LOG["old"][7:]))
        assert row["baseline"] == "old"
        assert row["high"] - row["difference"] == pytest.approx(Z * error)


def test_the_digits_do_not_depend_on_threads_or_row_groups(tmp_path):
    path = write(tmp_path / "log.parquet", LOG, row_group_size=170)
    wanted = compare(threads=1, replicates=300, **MONEY).differences.to_pylist()
    with shrunk(range_rows=50, span_rows=300):
        rows = compare(log=path, threads=2, replicates=300, **MONEY).differences.to_pylist()
    for actual, expected in zip(rows, wanted, strict=True):
        for key in ("difference", "low", "high", "p_value"):
            assert actual[key] == pytest.approx(expected[key], rel=1e-9), actual


def test_what_is_undefined_is_not_tested():
    comparison = compare(["brier"], LOG | {"new": 1000 * LOG["new"]})
    assert by_metric(comparison)["brier"]["p_value"] is None
    assert any("outside [0, 1]" in text for text in comparison.warnings)
    assert "cannot be compared on brier" in repr(comparison)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scores": ["old"]}, "two or more"),
        ({"scores": ["old", "old"]}, "two or more"),
        ({"metrics": ["rows"]}, "counted"),
        ({"metrics": ["recal(top=5)"], "log": "absent.parquet"}, "Did you mean 'recall'"),
        ({"level": 95, "log": "absent.parquet"}, "`level`"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ss.InputError, match=words):
        compare(**{"metrics": None} | options)
