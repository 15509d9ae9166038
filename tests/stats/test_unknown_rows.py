"""Blocked rows and control groups, in every feature. See also `test_production_logs`."""

import json
import math

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn import metrics as sklearn

import scoresweep as ss
from scoresweep.cli import execute
from tests.engine.dask.local_cluster import cluster
from tests.logs import assert_same, assert_same_tables, is_spilled, shrunk
from tests.stats import production
from tests.stats.inference.textbook import only_seen_rows

LOG = {
    "p": [0.95, 0.92, 0.91, 0.6, 0.4, 0.1],
    "decision": ["block", "block", "control", "pass", "pass", "pass"],
    "y": [0, 0, 1, 0, 1, 0],
    "rate": [None, None, 0.25, None, None, None],
}
BLOCK = {"unknown": "decision=block"}
ALL = production.CONTROL | {
    "lower_is_positive": True,
    "missing_score": "never_flag",
    "weight": "weight",
}


def evaluate(log=LOG, **options):
    return ss.evaluate(log, **{"score": "p", "label": "y"} | options)


def test_cells_count_labelled_rows_and_volume_counts_all():
    result = evaluate(**BLOCK)
    point = result.at(0.5)
    assert (point.tp, point.fp, point.fn, point.tn, point.unknown_alerts) == (1, 1, 1, 1, 2)
    assert (point.alerts, point.alert_rate, point.precision) == (4, 4 / 6, 1 / 2)
    document = result.to_dict()
    counts = [document[name] for name in ("rows", "positives", "negatives", "unknown")]
    assert counts == [6, 2, 2, 2]
    assert document["points"][0]["unknown_alerts"] == 2


@pytest.mark.parametrize("rate", [0.25, "rate"])
def test_a_control_row_stands_for_the_blocked_ones(rate):
    result = evaluate(**BLOCK, control="decision=control", control_rate=rate)
    point = result.at(0.5)
    assert (point.tp, point.alerts, point.precision, point.recall) == (4, 4, 0.8, 0.8)
    assert result.roc_auc == 0.9


@pytest.mark.parametrize("label", [None, "pending"])
def test_the_label_of_an_unknown_row_is_not_read(label):
    labels = [label, label, "yes", "no", "yes", "no"]
    assert evaluate(LOG | {"y": labels}, **BLOCK).at(0.5) == evaluate(**BLOCK).at(0.5)


def test_a_missing_label_may_be_unknown():
    result = evaluate(LOG | {"y": [None, None, 1, 0, 1, 0]}, missing_label="unknown")
    assert (result.at(0.5), result.dropped) == (evaluate(**BLOCK).at(0.5), 0)


def test_without_labels_there_is_only_volume():
    result = evaluate(label=None, no_labels=True)
    assert (result.at(0.5).alerts, result.best("alerts", ["alerts>=3"]).threshold) == (4, 0.91)
    assert math.isnan(result.roc_auc)
    assert result.warnings == []


def test_the_areas_are_those_of_the_labelled_rows_at_their_weights():
    log = production.generated(3000, **production.CONTROL)
    scores, labels, weights, _ = (
        np.array(column, float) for column in zip(*log.cells(), strict=True)
    )
    result, areas = log.evaluate(), (sklearn.roc_auc_score, sklearn.average_precision_score)
    wanted = [area(labels, scores, sample_weight=weights) for area in areas]
    assert [result.roc_auc, result.average_precision] == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (BLOCK | {"control": "decision=control"}, "needs all three"),
        (BLOCK | {"control_rate": 0.5}, "needs all three"),
        ({"control": "decision=control", "control_rate": 0.5}, "needs all three"),
        (production.CONTROL | {"control_rate": 5}, "above 0 and at most 1"),
        (production.CONTROL | {"control_rate": 0}, "above 0 and at most 1"),
        (production.CONTROL | {"control": "decision=pass", "control_rate": "rate"}, "nan .* row 4"),
        (production.CONTROL | {"control_rate": "rates"}, "rates"),
        (production.CONTROL | {"weight": "p", "weight_kind": "frequency"}, "is a sample"),
        ({"unknown": "decisions=block"}, "decisions"),
        ({"missing_label": "drop"}, '"unknown"'),
        ({"no_labels": True}, "no_labels"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(ss.InputError, match=words):
        evaluate(**options)


@pytest.mark.parametrize(
    ("size", "options", "words"),
    [
        (4000, {"unknown": "decision=blocked"}, "No row meets unknown"),
        (4000, {"control": "decision=holdout"}, "No row meets control"),
        (300, {}, "too few to stand for"),
        (4000, {"control_rate": 0.18}, r"control_rate (--control-rate) says 18.00%"),
        (4000, {"control": (), "control_rate": None}, "cost"),
    ],
)
def test_each_doubt_gets_one_warning(size, options, words):
    warnings = production.generated(size, **production.CONTROL).evaluate(**options).warnings
    assert sum(words in warning for warning in warnings) == 1


def test_a_control_row_with_no_label_is_one_alert():
    log, control = LOG | {"y": [0, 0, None, 0, 1, 0]}, production.CONTROL | {"control_rate": "1%"}
    kept = evaluate(log, **control, missing_label="unknown")
    assert (kept.at(0.5).alerts, kept.at(0.5).unknown_alerts) == (4, 3)
    for result in (kept, evaluate(log, **control, missing="drop")):
        assert sum("1 of the 1 control rows have no label" in w for w in result.warnings) == 1


def test_a_control_group_does_not_stand_for_other_unlabelled_rows():
    result = evaluate(
        LOG | {"y": [0, 0, 1, None, 1, 0]}, **production.CONTROL, missing_label="unknown"
    )
    assert sum("1 of the rows have no label and" in warning for warning in result.warnings) == 1


def test_small_control_groups_merge_into_a_large_one(tmp_path):
    parts = [production.generated(500, seed, **production.CONTROL).evaluate() for seed in range(4)]
    parts[0].save(tmp_path / "first")
    first = ss.load(tmp_path / "first")
    assert "too few to stand" in str(first.warnings)
    assert "too few to stand" not in str(ss.merge([first, *parts[1:]]).warnings)


def test_a_control_group_hides_no_difference_in_weights():
    plain, *weighted = (evaluate(**production.CONTROL, weight=name) for name in (None, "p", "P"))
    with pytest.raises(ss.InputError, match="differ in weights"):
        ss.merge([ss.merge(weighted), plain])


def test_spaces_in_a_condition_do_not_stop_a_merge():
    assert ss.merge([evaluate(**BLOCK), evaluate(unknown="decision = block")]).unknown == 4


def test_only_labelled_rows_need_an_amount():
    log = LOG | {"amount": [None, None, 1, 2, 3, 4]}
    assert evaluate(log, **BLOCK, amount="amount").at(0.5).amount_recall == 0.25
    with pytest.raises(ss.InputError, match="'amount' has 1 missing value"):
        evaluate(log, unknown="p>0.93", amount="amount")


def test_a_metric_among_blocked_rows_warns_as_a_point_does():
    asked, log = "precision(top=3)", LOG | {"q": LOG["p"]}
    for warnings in (
        evaluate(**BLOCK).to_dict([], [asked])["warnings"],
        evaluate(**BLOCK).to_dict([0.1], require=[f"{asked}>=0.8"])["warnings"],
        ss.compare(log, ["p", "q"], [asked], label="y", **BLOCK).warnings,
    ):
        assert (
            sum("2 of the 3 flagged rows at threshold 0.91" in warning for warning in warnings) == 1
        )
    assert "flagged rows" not in str(evaluate(**BLOCK).to_dict([], ["alerts(top=3)"])["warnings"])


def test_a_healthy_control_group_gets_no_warning():
    for seed in range(10):
        assert (
            production.generated(4000, seed, **production.CONTROL)
            .evaluate(as_of=None, last=None)
            .warnings
            == []
        )


def test_a_point_among_blocked_rows_warns_with_the_bounds_of_its_precision():
    warnings = evaluate(**BLOCK).to_dict()["warnings"]
    assert sum("precision lies between 0.2500 and 0.7500" in warning for warning in warnings) == 1


@pytest.mark.parametrize("cluster", [None, "amount"])
def test_intervals_hold_their_values(cluster):
    result = production.generated(4000, **ALL).evaluate(cluster=cluster)
    at = [f"{name}(threshold=0.5)" for name in ("precision", "recall", "alert_rate", "cost")]
    for name in ("roc_auc", "average_precision", "recall(top=10%)", "recall(alerts<=900)", *at):
        with only_seen_rows():
            actual, value = result.interval(name, replicates=200), result.metric(name)
        assert abs(value - (actual.low + actual.high) / 2) < (actual.high - actual.low) / 4, name


def test_a_comparison_has_each_model_as_it_is_alone():
    log = production.generated(2000, **production.CONTROL)
    table = log.table()
    table = table.append_column("coarse", [np.round(table["score"].to_numpy(), 1)])
    names = ["roc_auc", "recall(top=10%)", "alerts(threshold=0.5)"]
    both = ss.compare(table, ["score", "coarse"], names, replicates=100, **log.arguments())
    alone = ss.evaluate(table, score="coarse", **log.arguments())
    assert_same(both.models["coarse"], alone)
    for row in both.differences.to_pylist():
        assert row["value"] == pytest.approx(alone.metric(row["metric"]))
        assert row["low"] < row["difference"] < row["high"]


@pytest.mark.parametrize("where", ["disk", pytest.param("dask", marks=pytest.mark.slow)])
def test_groups_are_the_same_wherever_they_run(tmp_path, where):
    log = production.generated(3000, **ALL)
    pq.write_table(log.table(), path := tmp_path / "log.parquet", row_group_size=500)

    def groups(**more):
        return ss.evaluate_by(path, "shop", score="score", **log.arguments(), **more)

    def check(actual):
        assert is_spilled(actual.overall)
        assert_same(actual.overall, wanted.overall)
        assert actual.overall.at(0.5).to_dict() == pytest.approx(wanted.overall.at(0.5).to_dict())
        assert_same_tables(actual.table(0.5), table)

    wanted = groups()
    table = wanted.table(0.5)
    with shrunk(64, 256, 40_000 if where == "disk" else None):
        if where == "dask":
            with cluster() as dask:
                check(groups(scheduler=dask.client))
        else:
            check(groups())


JOB = """
source = "log.parquet"
score = "score"
label = "label"
by = ["shop"]
unknown = "decision=block"
control = "decision=control"
control_rate = 0.25
missing_score = "never_flag"
lower_is_positive = true
thresholds = [0.5]

[[gate]]
metric = "recall(top=10%)"
max_drop = 0.01
per_group = true
confidence = 0.95
"""


def test_a_job_gates_on_a_baseline_of_the_same_meaning(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pq.write_table(production.generated(3000, **ALL).table(), "log.parquet")
    (tmp_path / "job.toml").write_text(JOB)
    assert execute(["run", "job.toml", "--no-baseline", "--out", "approved"]) == 0
    assert execute(["run", "job.toml", "--baseline", "approved"]) == 0
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert [check["change"] for check in result["requirements"]] == [0] * 4
    assert result["unknown"] == sum(group["unknown"] for group in result["groups"]) > 0
    (tmp_path / "job.toml").write_text(JOB.replace("never_flag", "always_flag"))
    capsys.readouterr()
    assert execute(["run", "job.toml", "--baseline", "approved"]) == 2
    assert "missing_score" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(12))
def test_a_score_in_several_classes_is_one_distinct_score(seed):
    rng = np.random.default_rng(seed)
    scores, groups = rng.integers(0, 60, 200), rng.geometric(0.4, 200)
    labels = rng.choice([0, 1, np.nan], 200, p=rng.dirichlet([0.7] * 3))
    log = {"s": scores, "y": labels, "g": groups}
    with shrunk(span_rows=30):
        actual = ss.evaluate_by(log, "g", score="s", label="y", missing_label="unknown")
    assert actual.overall.distinct_scores == len(set(scores))
    expected = [len(set(scores[groups == key])) for (key,) in actual]
    assert actual.table()["distinct_scores"].to_pylist() == expected
