"""The mapping that `evaluate_by` returns."""

import math
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import scoresweep as ss
from tests.logs import COLUMNS, fraud_log

LOG = {
    "score": [0.9, 0.2, 0.8, 0.7, 0.6, 0.1],
    "label": [1, 0, 0, 0, 1, 0],
    "rows": ["b", "b", "a", "a", None, None],
}


def test_keys_rise_and_null_is_a_group():
    groups = ss.evaluate_by(LOG, "rows", **COLUMNS)
    assert list(groups) == [("a",), ("b",), (None,)]
    assert (groups[["b"]].roc_auc, groups[None].positives, groups.overall.rows) == (1, 1, 6)
    assert "c" not in groups
    with pytest.raises(KeyError):
        groups["c"]


def test_a_group_with_one_class_is_undefined():
    groups = ss.evaluate_by(LOG, ["rows"], **COLUMNS)
    assert math.isnan(groups["a"].roc_auc)
    table = groups.table(0.5).select(["by.rows", "rows", "roc_auc", "recall", "fp"])
    assert table.to_pylist()[0] == dict(
        zip(table.column_names, ["a", 2, None, None, 2], strict=True)
    )
    first = groups.to_dict(metrics=["brier"])["groups"][0]
    assert first["key"] == {"rows": "a"}
    assert (first["metrics"]["roc_auc"], first["metrics"]["brier"]) == (None, pytest.approx(0.565))


def test_a_period_has_only_its_own_days():
    days = np.datetime64("2026-02-27") + np.array([0, 1, 1, 2, 2, 5])
    groups = ss.evaluate_by(LOG | {"ts": days}, "month(ts)", time="ts", **COLUMNS)
    february, march = groups.values()
    assert (february.window.end, february.window.days) == (date(2026, 2, 28), 2)
    assert (march.window.days, march.window.empty_days) == (4, 2)
    assert groups.table(0)["alerts_per_day"].to_pylist() == [3 / 2, 3 / 2]


def test_many_groups_against_scikit_learn():
    log = fraud_log(1_200_000, rate=0.3, places=5)
    log["shop"] = np.random.default_rng(1).zipf(1.3, 1_200_000) % 50_000
    table = ss.evaluate_by(log, "shop", weight="weight", **COLUMNS).table()
    shops, sizes = np.unique(log["shop"], return_counts=True)
    assert (table["shop"].to_pylist(), table["rows"].to_pylist()) == (list(shops), list(sizes))
    for i in np.flatnonzero(sizes > 30)[[1, 2, 10, 100, 700, -1]]:
        label, score, weight = (
            log[n][log["shop"] == shops[i]] for n in ("label", "score", "weight")
        )
        expected = roc_auc_score(label, score, sample_weight=weight)
        assert table["roc_auc"][i].as_py() == pytest.approx(expected, abs=1e-12)


def test_closed_groups_keep_their_table():
    with ss.evaluate_by(LOG, "rows", **COLUMNS) as groups:
        pass
    assert groups.table()["positives"].to_pylist() == [0, 1, 1]
    with pytest.raises(ss.InputError, match="closed"):
        groups["a"]


@pytest.mark.parametrize(
    ("options", "words"), [({"by": []}, "`by` is empty"), ({"by": "rows", "wieght": "x"}, "weight")]
)
def test_bad_arguments(options, words):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate_by(LOG, **COLUMNS, **options)


def test_a_date_that_python_cannot_hold_is_named():
    days = pa.array([0, 10**7], pa.date32())
    groups = ss.evaluate_by({"score": [0.1, 0.2], "label": [0, 1], "day": days}, "day", **COLUMNS)
    with pytest.raises(ss.InputError, match=r"'day'.*out of range"):
        groups.to_dict()


def test_the_table_has_a_column_for_each_metric():
    names = ["recall(fpr<=0.1)", "brier", "rows"]
    groups = ss.evaluate_by(fraud_log(900, rate=0.2), "shop", score="score", label="label")
    table = groups.table(metrics=names)
    assert table.schema.field("rows").type == "int64"
    for name in names:
        expected = [group.metric(name) for group in groups.values()]
        assert table[name].to_numpy() == pytest.approx(expected, nan_ok=True)
