import gc
import pickle
import weakref
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoresweep as ss
from tests.logs import COLUMNS, fraud_log, shrunk, write
from tests.stats import production

LOG = {"id": [1, 2, 3, 4], "score": [0.9, 0.7, 0.4, 0.2], "label": [1, 0, 1, 0]}


@given(production.logs(), st.sampled_from([None, 0.0, 0.1, 0.5, 2.0]))
def test_the_rows_are_those_flagged_or_missed(log, threshold):
    expected, least = [], np.inf if threshold is None else log.risk(threshold)
    for row in log.rows:
        flagged = log.risk(row.score) >= least
        cell = {(True, True): "tp", (True, False): "fp", (False, True): "fn"}.get(
            (flagged, row.label)
        )
        outcome = "unknown" * flagged if log.is_unknown(row) else cell
        if outcome and row.shop != 1:
            expected.append({"amount": row.amount, "score": row.score, "outcome": outcome})
    if any(row.shop != 1 for row in log.rows):
        with shrunk():
            rows = log.evaluate(where="shop!=1").outcomes(threshold, keep="amount").read_all()
        assert rows.to_pylist() == expected


def test_files_come_in_order_without_the_rows_left_out(tmp_path):
    log = fraud_log(3000) | {"id": np.arange(3000)}
    log["score"] = np.where(log["id"] % 7, log["score"], np.nan).astype(np.float32)
    log["score"][1], log["weight"][::5] = 0.1, 0
    path = write(tmp_path / "log.parquet", log, row_group_size=100)
    with shrunk(range_rows=64, span_rows=64, memory_bytes=20_000):
        result = ss.evaluate(path, **COLUMNS, weight="weight", missing="drop", threads=2)
        rows = result.outcomes(0.1, ["id", "score", "id"]).read_all()
    listed = (log["score"] >= np.float32(0.1)) | log["label"]
    assert rows["id"].to_pylist() == [i for i in np.flatnonzero(listed) if i % 7 and i % 5]
    assert rows.schema == pa.schema({"id": "int64", "score": "float32", "outcome": "string"})


def test_events_windows_and_partitions(tmp_path):
    for day, shop in [(1, pa.array([5, 6], pa.int8())), (2, [700, 800]), (3, [1, 2])]:
        (folder := tmp_path / f"day={date(2026, 3, day)}").mkdir()
        write(folder / "a.parquet", {"txn": [day, 10 + day], "p": [0.9, 0.1], "shop": shop})
    events = ss.Events({"txn": [1, 12, 3]}, key="txn")
    window = {"time": "day", "as_of": "2026-03-04", "maturity": "1d"}
    result = ss.evaluate(tmp_path, score="p", events=events, **window)
    assert result.outcomes(0.5, ["day", "shop"]).read_all().to_pydict() == {
        "day": ["2026-03-01", "2026-03-02", "2026-03-02"],
        "shop": [5, 700, 800],
        "p": [0.9, 0.9, 0.1],
        "outcome": ["tp", "fp", "fn"],
    }


def test_a_compared_model_and_all_groups_have_their_own():
    log = LOG | {"new": [None, 0.1, 0.8, 0.6]}
    comparison = ss.compare(log, ["score", "new"], ["roc_auc"], label="label", missing="drop")
    found = {name: m.outcomes(0.5, "id").read_all() for name, m in comparison.models.items()}
    assert found["score"].to_pydict() == {
        "id": [2, 3],
        "score": [0.7, 0.4],
        "outcome": ["fp", "fn"],
    }
    assert found["new"].to_pydict() == {"id": [3, 4], "new": [0.8, 0.6], "outcome": ["tp", "fp"]}
    assert len(ss.evaluate_by(LOG, "id", **COLUMNS).overall.outcomes(0.5).read_all()) == 3


def test_predictions_and_a_column_named_outcome_are_shown_as_stored():
    log = {"said": ["bad", "ok", "bad"], "outcome": ["bad", "bad", "ok"]}
    result = ss.evaluate(log, predicted="said", label="outcome", positive="bad")
    assert result.outcomes(0.5, "outcome").read_all().to_pydict() == {
        "keep.outcome": log["outcome"],
        "said": log["said"],
        "outcome": ["tp", "fn", "fp"],
    }


def test_results_with_no_source_are_refused(tmp_path):
    result = ss.evaluate(LOG, **COLUMNS)
    result.save(tmp_path / "saved.parquet")
    for other in (
        ss.load(tmp_path / "saved.parquet"),
        ss.merge([result]),
        pickle.loads(pickle.dumps(result)),
    ):
        with pytest.raises(ss.InputError, match=r"outcomes.*loaded, merged"):
            other.outcomes(0.5)
    with pytest.raises(ss.InputError, match="For one group, evaluate the source with `where`"):
        ss.evaluate_by(LOG, "id", **COLUMNS)[1].outcomes(0.5)


def test_what_can_be_read_only_once_is_refused():
    events = ss.Events(pa.table({"id": [1]}).to_reader(), key="id")
    for result in (
        ss.evaluate(pa.table(LOG).to_reader(), **COLUMNS),
        ss.evaluate(LOG, score="score", events=events),
    ):
        with pytest.raises(ss.InputError, match=r"outcomes.*only once"):
            result.outcomes(0.5)


@pytest.mark.parametrize("change", [{"label": [1, 1, 1, 0]}, {"score": [0.9, 0.1, 0.4, 0.2]}])
def test_a_source_that_has_changed_is_refused(tmp_path, change):
    result = ss.evaluate(write(tmp_path / "log.parquet", LOG), **COLUMNS)
    write(tmp_path / "log.parquet", LOG | change)
    with pytest.raises(ss.InputError, match="it has changed"):
        result.outcomes(0.5).read_all()


def test_closing_lets_go_of_the_source():
    scores = np.array(LOG["score"])
    result, alive = ss.evaluate(score=scores, label=LOG["label"]), weakref.ref(scores)
    del scores
    result.close()
    gc.collect()
    assert alive() is None
    with pytest.raises(ss.InputError, match="closed"):
        result.outcomes(0.5)


def test_keep_takes_names_that_exist():
    result = ss.evaluate(LOG, **COLUMNS)
    with pytest.raises(ss.InputError, match="Did you mean 'id'"):
        result.outcomes(0.5, ["idd"])
    with pytest.raises(ss.InputError, match="names of columns"):
        result.outcomes(0.5, [[1, 2, 3, 4]])
