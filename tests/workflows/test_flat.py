"""`to_flat` of every result: its names, its values, and that MLflow takes them."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss

LOG = {
    "old": np.array([0.9, 0.7, 0.6, 0.4, 0.3, 0.2], np.float32),
    "new": [0.8, 0.1, 0.7, 0.2, 0.6, 0.3],
    "y": [1, 0, 1, 0, 1, 0],
    "country": ["DE", "DE", "FR", "FR", None, None],
}


@pytest.fixture(scope="module")
def result():
    return ss.evaluate(LOG, score="old", label="y")


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("recall(fpr<=0.01)", "recall_fpr_le_0.01"),
        ("Recall( fpr <= 1 % )", "recall_fpr_le_0.01"),
        ("recall(fpr<0.7%)", "recall_fpr_lt_0.007"),
        ("tpr(ppv>=0.5, alerts>1)", "tpr_ppv_ge_0.5_alerts_gt_1"),
        ("lift(top=50%)", "lift_top_0.5"),
        ("best(fbeta(beta=2))", "best_fbeta_beta_2"),
        ("roc_auc(max_fpr=1e-1)", "roc_auc_max_fpr_1e-1"),
        ("recall(threshold=-0.5)", "recall_threshold_-0.5"),
    ],
)
def test_names(result, typed, name):
    assert result.to_flat([], typed).keys() - result.to_flat([]).keys() == {name}
    assert result.to_flat([], typed)[name] == result.metric(typed)


def test_it_has_the_counts_the_areas_and_each_point_as_typed(result):
    found = result.to_flat(iter([0.7, 1.0]))
    assert {type(each) for each in found.values()} == {float}
    assert (found["rows"], found["positives"], found["roc_auc"]) == (6, 3, result.roc_auc)
    assert (found["fp_threshold_0.7"], found["recall_threshold_0.7"]) == (1, 1 / 3)
    assert found["alerts_threshold_1"] == 0
    assert not {"precision_threshold_1", "schema"} & found.keys()
    assert result.to_flat()["tp_threshold_0.5"] == 2


def test_what_is_not_finite_is_left_out():
    found = ss.evaluate(score=[0.0, 0.5], label=[1, 1]).to_flat(metrics=["log_loss", "brier"])
    assert {"log_loss", "roc_auc", "brier"} & found.keys() == {"brier"}
    assert all(map(math.isfinite, found.values()))


def test_two_metrics_never_share_a_name(result):
    found = result.to_flat([], ["tp(top=1.0)", "tp(top=100%)", "tp(top = 1.0)"])
    assert [value for name, value in found.items() if name.startswith("tp_top")] == [1, 3]


def test_groups(result):
    groups = ss.evaluate_by(LOG, "country", score="old", label="y")
    found = groups.to_flat(0.65, ["brier"])
    assert found.items() > result.to_flat(0.65, ["brier"]).items()
    assert found["country_DE/precision_threshold_0.65"] == 0.5
    assert found["country_null/brier"] == pytest.approx(groups[None].metric("brier"))
    both = ss.evaluate_by(LOG, ["country", "y"], score="old", label="y").to_flat()
    assert both["country_FR/y_1/rows"] == 1


KEYS = st.text(" ./-_<=%aé1\n", max_size=3) | st.sampled_from([None, "null", "x" * 300, "x" * 301])


@settings(max_examples=40)
@given(st.lists(KEYS, min_size=1, max_size=8, unique=True))
def test_any_keys_get_names_of_their_own_that_mlflow_takes(keys):
    from mlflow.utils.validation import _validate_metric

    shops = [key for rows, key in enumerate(keys, 1) for _ in range(rows)]
    log = {"p": [0.5] * len(shops), "y": [1] * len(shops), "..": shops}
    groups = ss.evaluate_by(log, "..", score="p", label="y")
    found = groups.to_flat([])
    each = len(groups[keys[0]].to_flat([])) - 1  # a group has no `dropped`
    assert len(found) == len(groups.overall.to_flat([])) + each * len(keys)
    for name, value in found.items():
        _validate_metric(name, value, 0, 0)


def test_a_comparison(result):
    comparison = ss.compare(LOG, ["old", "new"], ["roc_auc"], label="y")
    found, (difference,) = comparison.to_flat(0.7, "brier"), comparison.differences.to_pylist()
    for name, value in result.to_flat(0.7, "brier").items():
        assert found[f"old/{name}"] == value
    assert found["new/roc_auc_difference"] == difference["difference"]
    assert found["new/roc_auc_difference_low"] == difference["low"]
    assert found["new/roc_auc_difference_p_value"] == difference["p_value"]


def test_a_morning_check():
    days = [f"2026-03-{day:02}" for day in range(1, 30) for _ in range(100)]
    scores = [0.9, 0.1, 0.2, 0.3] * 700 + [0.9, 0.1] * 50
    log = {"ts": days, "p": scores, "shop": ["a", "b"] * 1450}
    watch = ss.watch(log, score="p", time="ts", thresholds=0.5, by="shop", as_of="2026-03-30")
    found = watch.to_flat()
    assert (found["volume"], found["alarms"]) == (100, len(watch.alarms))
    assert (found["alert_rate_threshold_0.5"], found["shop_a/alert_rate_threshold_0.5"]) == (0.5, 1)
    with pytest.raises(ss.InputError, match="Give the thresholds to `watch`"):
        watch.to_flat(0.3)


def test_a_release_gate_has_names_that_last_from_run_to_run():
    found = ss.compare(LOG, ["old", "new"], label="y", at="alerts<=3", by="country").to_flat()
    assert (found["new/threshold"], found["new/recall"], found["old/recall"]) == (0.6, 1, 2 / 3)
    assert found["new/recall_difference"] == pytest.approx(1 / 3)
    assert found["new/country_null/recall_difference"] == 1
    assert not any("threshold_" in name for name in found)


def test_a_choice():
    later = {"new": [0.7, 0.65], "y": [1, 0]}
    choice = ss.choose(LOG, score="new", label="y", best="f1", holdout=later)
    found = choice.to_flat(0.75, "brier")
    assert (found["threshold"], found["f1"], found["holdout/precision"]) == (0.6, 1, 0.5)
    assert (found["tp_threshold_0.75"], found["roc_auc"], "brier" in found) == (1, 1, True)


def test_many_classes():
    scores = {"a b": [0.7, 0.4, 0.2], "c": [0.3, 0.6, 0.8]}
    found = ss.evaluate_classes(label=["a b", "a b", "c"], scores=scores).to_flat(0.3, "log_loss")
    assert (found["accuracy"], found["macro_roc_auc"], found["a_b/recall"]) == (2 / 3, 1, 0.5)
    assert (found["c/fp_threshold_0.3"], "log_loss" in found) == (2, True)
