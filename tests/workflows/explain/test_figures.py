"""The figures of a slice against sums made a row at a time, wherever the work is done."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import scoresweep as ss
from scoresweep.workflows.explain import columns, facets, kept_rows
from tests.logs import shrunk, write
from tests.workflows.explain.generated import (
    BROKEN,
    DATED,
    MODEL,
    OVER,
    SINCE,
    broken_log,
    conditions,
)

LOG = broken_log()
ROWS = pa.table(LOG).to_pylist()
CONTROL = {"unknown": "decision=block", "control": "decision=control", "control_rate": 0.5}
VARIANTS = {
    "plain": {},
    "weights": {"weight": "weight"},
    "frequencies": {"weight": "copies", "weight_kind": "frequency"},
    "clusters": {"cluster": "card", "weight": "weight"},
    "unknown rows": {"unknown": "decision=block"},
    "control group": CONTROL,
}


def naive(rows, metric, options):
    """Return the rows, the positives, and the weight and the money of the cases and the errors."""
    positives = 0
    cases, errors = np.zeros(2), np.zeros(2)
    for row in rows:
        known = "unknown" not in options or row["decision"] != "block"
        flagged = row["score"] >= 0.5
        positives += known and row["label"]
        is_case, is_error = {
            "recall": (known and row["label"], not flagged),
            "precision": (known and flagged, not row["label"]),
            "fpr": (known and not row["label"], flagged),
            "alert_rate": (True, flagged),
        }[metric]
        weight = row[options["weight"]] if "weight" in options else 1
        if "control" in options and row["decision"] == "control" and metric != "alert_rate":
            weight *= 2
        if is_case:
            cases += weight, weight * row["amount"]
            if is_error:
                errors += weight, weight * row["amount"]
    return len(rows), positives, cases, errors


def in_slice(row):
    return (row["country"], row["channel"]) == ("DE", "app")


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("metric", "since"),
    [
        ("recall", None),
        ("recall", SINCE),
        ("precision", SINCE),
        ("fpr", None),
        ("alert_rate", SINCE),
    ],
)
def test_a_slice_has_the_figures_of_its_rows(metric, since, variant):
    options = VARIANTS[variant]
    result = ss.explain(
        LOG, over=OVER, metric=metric, since=since, amount="amount", level=0.999, **DATED, **options
    )
    inside = [row for row in ROWS if in_slice(row) and row["day"] >= (since or date.min)]
    if since:
        reference = [row for row in ROWS if in_slice(row) and row["day"] < since]
    else:
        reference = [row for row in ROWS if not in_slice(row)]
    rows, positives, cases, errors = naive(inside, metric, options)
    _, _, other_cases, other_errors = naive(reference, metric, options)
    rates = np.array([errors[0] / cases[0], other_errors[0] / other_cases[0]])
    values = 1 - rates if metric in ("recall", "precision") else rates
    excess = errors - cases * other_errors / other_cases

    (named,) = result.slices.to_pylist()
    assert (named["conditions"], named["rows"], named["positives"]) == (BROKEN, rows, positives)
    figures = [named[name] for name in ("value", "expected", "excess", "excess_amount")]
    assert figures == pytest.approx([*values, *excess], rel=1e-10)
    assert named["onset"] == SINCE
    assert named["p_value"] < 1e-6
    assert result.warnings == []


def test_the_change_and_its_mix_are_those_of_the_shares_and_the_earlier_values():
    rows = {("a", 0): (900, 0.8), ("b", 0): (100, 0.2), ("a", 1): (500, 0.8), ("b", 1): (500, 0.2)}
    log = [
        {"shop": shop, "side": i % 2, "day": date(2026, 3, 1 + day), "score": i / count < recall}
        for (shop, day), (count, recall) in rows.items()
        for i in range(count)
    ]
    table = pa.Table.from_pylist([row | {"score": float(row["score"]), "label": 1} for row in log])
    result = ss.explain(table, over=["side", "shop"], since="2026-03-02", **DATED)
    assert (result.change, result.mix) == pytest.approx((0.5 - 0.74, 0.5 - 0.74))
    assert (result.mix_column, result.to_dict()["mix_condition"]) == ("shop", "shop=b")
    assert conditions(result) == []


def test_a_fall_of_all_rows_is_named_once_with_no_condition():
    late = LOG["day"] >= np.datetime64(SINCE)
    scores = np.random.default_rng(1).random(len(late)) - 0.2 * late
    result = ss.explain(LOG | {"score": scores}, over=OVER, threshold=0.4, since=SINCE, **DATED)
    assert conditions(result) == [[]]
    assert result.slices["rows"].to_pylist() == [late.sum()]


def test_two_causes_are_each_named_with_the_larger_excess_first():
    scores = np.random.default_rng(1).random(len(LOG["score"]))
    scores[LOG["amount"] >= 200] *= 0.7
    scores[LOG["hour"] == 3] = 0
    result = ss.explain(LOG | {"score": scores}, over=OVER, threshold=0.4, level=0.999, **DATED)
    assert conditions(result) == [["hour=3"], ["amount>=200"]]
    healthy = LOG["label"] & (LOG["amount"] < 200) & (LOG["hour"] != 3)
    assert result.slices["expected"].to_pylist() == pytest.approx(
        [np.mean(scores[healthy] >= 0.4)] * 2
    )
    assert result.slices["onset"].to_pylist() == [None, None]


def test_the_search_says_when_it_stops_at_its_limit():
    shops = np.arange(4000) % 40
    for broken, is_complete in ((3, True), (12, False)):
        log = {"shop": shops.astype(str), "score": 1.0 * (shops >= broken), "label": shops >= 0}
        document = ss.explain(log, over="shop", **MODEL).to_dict()
        assert (len(document["slices"]), document["complete"]) == (min(broken, 10), is_complete)


def test_wide_columns_are_paired_by_their_frequent_values_and_searched_whole():
    rng = np.random.default_rng(0)
    log = {name: rng.integers(0, 600, 30_000) for name in ("shop", "city")}
    rarest = np.bincount(log["shop"]).argmin()
    log["score"] = np.where(log["shop"] == rarest, 0, rng.random(30_000))
    result = ss.explain(
        log | {"label": log["shop"] >= 0}, over=list(log)[:2], threshold=0.2, **MODEL
    )
    assert conditions(result) == [[f"shop={rarest}"]]
    assert list(result.to_dict()["values_in_pairs"]) == ["shop", "city"]


def test_alerts_that_stop_are_found_with_no_labels():
    silent = (LOG["country"] == "FR") & (LOG["day"] >= np.datetime64(SINCE))
    log = LOG | {"score": np.where(silent, 0, LOG["weight"] / 4)}
    result = ss.explain(log, score="score", over=OVER, metric="alert_rate", time="day", since=SINCE)
    (named,) = result.slices.to_pylist()
    assert (named["conditions"], named["value"], named["onset"]) == (["country=FR"], 0, SINCE)
    assert named["excess"] == pytest.approx(-named["expected"] * silent.sum())


def test_a_budget_gives_the_threshold_that_evaluate_does():
    result = ss.explain(LOG, over=OVER, at="alerts_per_day<=250", **DATED).to_dict()
    (point,) = ss.evaluate(LOG, at="alerts_per_day<=250", **DATED).to_dict()["points"]
    assert (result["threshold"], result["value"]) == pytest.approx(
        (point["threshold"], point["recall"]), rel=1e-15
    )


def test_reversed_scores_and_late_labels_give_the_same_slices():
    expected = ss.explain(LOG, over=OVER, where="day<2026-03-22", since=SINCE, **DATED).slices
    ids = np.arange(len(LOG["score"]))
    reported = LOG["day"][LOG["label"]] + ids[LOG["label"]] % 4
    result = ss.explain(
        LOG | {"id": ids, "score": -LOG["score"]},
        score="score",
        lower_is_positive=True,
        threshold=-0.5,
        events=ss.Events({"id": ids[LOG["label"]], "at": reported}, key="id", time="at"),
        time="day",
        as_of="2026-03-25",
        maturity="3d",
        over=OVER,
        since=SINCE,
    )
    assert result.slices == expected
    assert result.to_dict()["left_out"]["immature"] > 0


def test_a_csv_file_gives_the_slices_of_a_typed_one(tmp_path, monkeypatch):
    amounts = pa.array(LOG["amount"], mask=LOG["hour"] == 0)
    scores = np.where((LOG["amount"] >= 200) | (LOG["hour"] == 0), 0, LOG["weight"] / 3)
    table = pa.table(LOG | {"amount": amounts, "score": scores})
    pyarrow.csv.write_csv(table, tmp_path / "log.csv")
    for most_values in (10**6, 100):
        monkeypatch.setattr(columns, "MOST_VALUES", most_values)
        of_text = ss.explain(tmp_path / "log.csv", over=["amount", "country"], **MODEL)
        typed = ss.explain(table, over=["amount", "country"], **MODEL)
        assert conditions(typed) == [["amount>=200"], ["amount is null"]]
        assert of_text.slices.drop_columns("conditions") == typed.slices.drop_columns("conditions")
        for named in of_text.slices.to_pylist():
            rows = ss.evaluate(tmp_path / "log.csv", where=named["conditions"], **MODEL).rows
            assert rows == named["rows"]


QUESTION = {"over": [*OVER, "card"], "since": SINCE, "amount": "amount", "cluster": "card", **DATED}


def assert_same_slices(actual, expected):
    assert conditions(actual) == conditions(expected) == [BROKEN]
    assert actual.to_flat() == pytest.approx(expected.to_flat(), rel=1e-9)
    assert actual.to_dict()["slices_tested"] == expected.to_dict()["slices_tested"]


@pytest.fixture
def folder(tmp_path):
    places = np.arange(len(LOG["score"]))
    table = pa.table(LOG | {"kept": np.where(places < 8000, 2 * (places % 2), 1)})
    for number in range(6):
        write(tmp_path / f"{number}.parquet", table[number * 4000 :][:4000])
    return tmp_path


@pytest.mark.parametrize("metric", ["recall", "fpr"])
def test_threads_and_spilling_change_nothing(folder, metric, monkeypatch):
    monkeypatch.setattr(columns, "MOST_VALUES", 5000)  # The cards pass this in the second file.
    with shrunk(span_rows=4000):
        expected = ss.explain(folder, metric=metric, threads=1, **QUESTION)
    files = []
    open_file = kept_rows.ColumnFile
    monkeypatch.setattr(
        kept_rows, "ColumnFile", lambda folder: files.append(folder) or open_file(folder)
    )
    with shrunk(span_rows=4000, memory_bytes=900_000):
        assert_same_slices(ss.explain(folder, metric=metric, threads=3, **QUESTION), expected)
    assert files


@pytest.mark.slow
def test_dask_changes_nothing(folder, monkeypatch):
    from scoresweep.engine.dask import driver
    from tests.engine.dask.local_cluster import cluster

    monkeypatch.setattr(driver, "PART_ROWS", 6000)
    questions = [{"metric": "fpr", "weight": "weight"}, {"at": "alerts_per_day<=280"}]
    questions.append({"where": "kept=1"})  # This leaves a worker with no rows.
    with cluster() as dask:
        for question in questions:
            on_dask = ss.explain(folder, scheduler=dask.client, **question, **QUESTION)
            assert_same_slices(on_dask, ss.explain(folder, **question, **QUESTION))
        # No worker sees too many cards, but all of them together do.
        for module in (columns, facets):
            monkeypatch.setattr(module, "MOST_VALUES", 8000)
        on_dask = ss.explain(folder, scheduler=dask.client, **QUESTION)
        assert_same_slices(on_dask, ss.explain(folder, **QUESTION))
