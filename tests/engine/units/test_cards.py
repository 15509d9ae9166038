"""With `per`, every figure is that of a log with one row for each key."""

import json
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.engine.units import buckets, cards
from tests.engine.units.card_logs import (
    UNKNOWN_ROWS,
    assert_same_cards,
    card_log,
    folded,
    of_folded,
)
from tests.logs import COLUMNS, assert_same, assert_same_tables, is_spilled, shrunk, write

LOG = card_log(900, 120)
DAILY = ["card", "day(ts)"]
KEYS = [["card"], ["name"], DAILY, ["week(ts)", "name", "shop"], ["month(ts)"], ["amount", "shop"]]


@settings(max_examples=60)
@given(
    size=st.integers(1, 300),
    seed=st.integers(0, 99),
    per=st.sampled_from(KEYS),
    lower_is_positive=st.booleans(),
    missing_score=st.sampled_from(["never_flag", "always_flag"]),
    memory=st.sampled_from([None, 3000]),
    most_buckets=st.sampled_from([2, 16]),
)
def test_against_a_row_at_a_time(size, seed, per, memory, most_buckets, **options):
    log, options = card_log(size, 1 + seed, seed, gaps=0.1), options | UNKNOWN_ROWS
    expected = ss.evaluate(folded(log, per, **options), **of_folded(options))
    with (
        shrunk(span_rows=32, memory_bytes=memory),
        mock.patch.object(buckets, "MOST_BUCKETS", most_buckets),
    ):
        result = ss.evaluate(log, per=per, threads=1 + seed % 2, **COLUMNS, **options)
        assert_same_cards(result, expected)
    assert result.to_dict()["source_rows"] == size
    assert result.metric("missing_score_rate") == expected.metric("missing_score_rate")


def test_against_pandas_and_scikit_learn():
    log = card_log(20_000, 9000, seed=2)
    top = log.to_pandas().groupby("name")[["label", "score"]].max()
    result = ss.evaluate(log, per="name", **COLUMNS)
    assert result.rows == len(top)
    assert result.roc_auc == pytest.approx(roc_auc_score(top.label, top.score))
    assert result.average_precision == pytest.approx(average_precision_score(top.label, top.score))


def test_amounts_add_up_alike_on_any_threads_and_through_spill_files(tmp_path):
    log = LOG.set_column(9, "amount", [np.random.default_rng(0).lognormal(size=len(LOG))])
    path, options = write(tmp_path / "log.parquet", log, 70), COLUMNS | {"amount": "amount"}
    curves = []
    for threads, memory in [(1, None), (4, None), (4, 1500)]:
        with shrunk(span_rows=64, memory_bytes=memory):
            result = ss.evaluate(path, per="card", threads=threads, **options)
            assert is_spilled(result) == bool(memory)
            curves.append(result.curve(["amount_recall"]))
    assert curves[0] == curves[1]
    assert_same_tables(curves[2], curves[0])


def test_keys_whose_ids_collide_stay_apart():
    with mock.patch.object(cards, "ids_of_words", lambda words, out: np.zeros_like(out)):
        result = ss.evaluate(LOG, per="name", **COLUMNS)
    assert_same(result, ss.evaluate(LOG, per="card", **COLUMNS))


def test_a_key_is_the_same_in_any_file_and_type(tmp_path):
    half = len(LOG) // 2
    coded = LOG.set_column(1, "name", LOG["name"].dictionary_encode())
    write(tmp_path / "a.parquet", coded.set_column(0, "card", LOG["card"].cast(pa.int8()))[:half])
    write(tmp_path / "b.parquet", LOG[half:])
    expected = ss.evaluate(folded(LOG, ["card"]), **COLUMNS)
    for key in ("card", "name"):
        assert_same(ss.evaluate(tmp_path, per=key, **COLUMNS), expected)
    arrays = {name: LOG[name].to_numpy() for name in COLUMNS}
    assert_same(ss.evaluate(per=LOG["name"].to_pylist(), **arrays), expected)
    assert_same(ss.evaluate(per=LOG["card"].to_numpy(), **arrays), expected)


def test_labels_from_events_or_none():
    log = LOG.append_column("txn", [np.arange(len(LOG))])
    events = ss.Events(log.filter(log["label"]).select(["txn"]), key="txn")
    result = ss.evaluate(log, score="score", events=events, per="card")
    assert_same(result, ss.evaluate(LOG, per="card", **COLUMNS))
    assert ss.evaluate(log, score="score", no_labels=True, per="card").unknown == result.rows


def test_groups():
    by, options = ["home", "week(ts)"], UNKNOWN_ROWS | {"time": "ts"}
    groups = ss.evaluate_by(LOG, by, per=DAILY, **COLUMNS, **options)
    expected = ss.evaluate_by(folded(LOG, DAILY, **options), by, **of_folded(options))
    assert_same_tables(groups.table(0.5), expected.table(0.5))


@pytest.mark.parametrize("cluster", [None, "card"])
def test_intervals_and_comparisons(cluster):
    actual, expected = (
        ss.compare(log, ["score", "other"], ["roc_auc"], label="label", cluster=cluster, per=per)
        for log, per in [(LOG, DAILY), (folded(LOG, DAILY), ())]
    )
    assert_same_tables(actual.differences, expected.differences)
    assert actual.to_dict()["source_rows"] == len(LOG)
    for name in ("roc_auc", "recall(threshold=0.5)"):
        interval = actual.models["other"].interval(name)
        wanted = expected.models["other"].interval(name)
        assert (interval.low, interval.high) == pytest.approx((wanted.low, wanted.high))


@pytest.mark.parametrize(
    ("values", "per"),
    [
        ([1, None, 1], "k"),
        ([1.0, np.nan, 1.0], "k"),
        (["a", None, "a"], "k"),
        (pa.array(["a", None, "a"]).dictionary_encode(), "k"),
        (["2026-01-01", None, "2026-01-02"], "month(k)"),
    ],
)
def test_a_null_key_is_a_missing_value(values, per):
    log = {"score": [0.1, 0.9, 0.3], "label": [0, 0, 1], "k": values}
    with pytest.raises(ss.InputError, match="Column 'k' has 1 missing value"):
        ss.evaluate(log, per=per, **COLUMNS)
    result = ss.evaluate(log, per=per, missing="drop", **COLUMNS)
    assert (result.rows, result.dropped, result.to_dict()["source_rows"]) == (1, 1, 2)
    assert result.curve()["threshold"].to_pylist() == [0.3]


def test_dropped_rows_are_no_share_of_cards():
    result = ss.evaluate(card_log(99, 9, gaps=0.2), per="card", missing="drop", **COLUMNS)
    assert np.isnan(result.metric("missing_score_rate"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weight": "amount"}, "`per` .* `weight`"),
        ({"unknown": "shop=1", "control": "shop=2", "control_rate": 0.5}, "`per` .* `control`"),
        ({"by": ["home", "shop"]}, "`by` column 'shop' varies within a key of `per` .card."),
        ({"by": "day(ts)"}, r"`by` column 'day\(ts\)' varies"),
        ({"cluster": "shop"}, "`cluster` column varies"),
        ({"per": ["card", "card"]}, "per names a column twice"),
        ({"per": "crad"}, "Did you mean 'card'"),
        ({"per": "day(card)"}, "not times"),
        ({"per": [3]}, "per is the name of a column"),
        ({"where": "shop=9"}, "No rows"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate_by(LOG, **{"by": "home", "per": "card", **COLUMNS, **options})


def test_monitoring_refuses_per():
    with pytest.raises(ss.InputError, match="watch does not take `per`"):
        ss.watch(LOG, score="score", time="ts", per="card")


def test_alerts_per_day_needs_a_day_in_the_key():
    groups = ss.evaluate_by(LOG, "home", per=["card", "week(ts)"], time="ts", **COLUMNS)
    result = groups.overall
    assert "alerts_per_day" not in json.dumps(groups.to_dict())
    assert result.metric("empty_days") == 0
    for ask in (
        lambda: result.metric("alerts_per_day(threshold=0.5)"),
        lambda: result.best("recall", ["alerts_per_day<=5"]),
        lambda: result.curve(["alerts_per_day"]),
    ):
        with pytest.raises(ss.InputError, match="With `per`, alerts_per_day needs a day"):
            ask()
    dated = LOG.append_column("day", LOG["ts"].cast(pa.date32()))
    for per, time in [(DAILY, "ts"), (DAILY, "day"), (["card", "day"], "day")]:
        daily = ss.evaluate(dated, per=per, time=time, **COLUMNS)
        assert daily.metric("alerts_per_day(threshold=0)") == len(folded(LOG, DAILY)) / 16


def halves(per, second=None, day="2025-12-29", **options):
    return [
        ss.evaluate(LOG, per=key, where=f"ts{sign}{day}", **COLUMNS, **options)
        for key, sign in [(per, "<"), (per if second is None else second, ">=")]
    ]


@pytest.mark.parametrize("time", [None, "ts"])
@pytest.mark.parametrize("period", ["day(ts)", "week(ts)"])
def test_parts_with_other_periods_merge(tmp_path, period, time):
    first, second = halves(["card", period], [period.upper()[:-4] + "( ts )", "card"], time=time)
    first.save(path := tmp_path / "first.parquet")
    footer = json.loads(pq.read_metadata(path).metadata[b"scoresweep"])
    assert (footer["format"], footer["requires"]) == (3, ["per"])
    merged, whole = ss.merge([path, second]), ss.evaluate(LOG, per=["card", period], **COLUMNS)
    assert_same(merged, whole)
    assert [merged.to_dict()[key] for key in ("per", "source_rows")] == [["card", period], 900]
    with pytest.raises(ss.InputError, match="both have rows of"):
        ss.merge([merged, path])


def test_the_days_of_one_read_merge():
    days = ss.evaluate_by(LOG, "day(ts)", per=DAILY, time="ts", **COLUMNS)
    assert_same(ss.merge(days.values()), days.overall)


@pytest.mark.parametrize(
    ("per", "second", "words"),
    [
        ("card", None, "a key of `per` .card. that is in both would count twice"),
        (["card", "month(ts)"], None, "both have rows of 2025-12"),
        (DAILY, (), "they differ in per"),
        (DAILY, ["name", "day(ts)"], "they differ in per"),
    ],
)
def test_parts_that_may_share_a_card_do_not_merge(per, second, words):
    with pytest.raises(ss.InputError, match=words):
        ss.merge(halves(per, second))


def test_psi_does_not_set_cards_against_rows():
    by_card, by_row = halves("card", ())
    with pytest.raises(ss.InputError, match="psi needs the same `per`"):
        by_card.psi(by_row)


def test_the_command_says_what_a_row_is(tmp_path, capsys):
    path = str(write(tmp_path / "log.parquet", LOG))
    assert execute(["eval", path, "--score=score", "--label=label", "--per=card"]) == 0
    shown = capsys.readouterr().out
    assert "120 rows, one per card: " in shown
    assert "the log's 900 rows" in shown
