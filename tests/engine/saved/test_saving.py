"""A saved sweep gives back all that its result held, and anything else is refused."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from scoresweep.core.options import MEANINGS, OPTIONS
from tests.logs import COLUMNS, assert_same, fraud_log, shrunk, write

HERE = Path(__file__).parent
METRICS = ["brier", "recall(fpr<=0.1)", "precision(top=10%)", "roc_auc(max_fpr=0.2)"]


@pytest.fixture
def saved(tmp_path):
    with shrunk(range_rows=100, span_rows=200):
        ss.evaluate(fraud_log(1000), **COLUMNS).save(tmp_path / "day.sweep")
    return tmp_path / "day.sweep"


def rewritten(path, change=lambda table: table, **changed_keys):
    table = pq.read_table(path)
    fields = json.loads(table.schema.metadata[b"scoresweep"]) | changed_keys
    pq.write_table(change(table).replace_schema_metadata({"scoresweep": json.dumps(fields)}), path)
    return path


def test_format_1_opens():
    """The file holds these rows, of which one lacks a score:

    score   0.9  0.7  0.7  0.7  0.2  0.1  null   (float32)
    label   yes  yes  no   no   yes  no   no
    weight  1    2    1    3    1    4    1
    amount  100  50   10   20   25   5    1
    day     1    1    1    3    3    3    3      (of March 2026)
    """
    result = ss.load(HERE / "format-1.parquet")
    counts = result.rows, result.positives, result.dropped, result.distinct_scores
    assert counts == (6, 3, 1, 4)
    assert result.roc_auc == (1 * 8 + 2 * (4 / 2 + 4) + 1 * 4) / (4 * 8)
    assert result.curve(["tp", "fp"]).to_pydict() == {"tp": [1, 3, 4, 4], "fp": [0, 4, 4, 8]}
    point = result.at(0.7)
    assert point.threshold == float(np.float32(0.7))
    assert (point.amount_recall, point.cost, point.alerts_per_day) == (200 / 225, 60, 7 / 2)
    window = result.window
    assert (window.start, window.end, window.empty_days) == (date(2026, 3, 1), date(2026, 3, 3), 1)
    assert window.as_of == date(2026, 3, 6)
    interval = result.interval("amount_recall(threshold=0.7)")
    assert interval.low < point.amount_recall < interval.high
    assert ss.merge([HERE / "format-1.parquet", ss.merge([result])]).at(0.7).tp == 6


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("extras", [(), ("weight",), ("amount",), ("weight", "amount")])
def test_a_loaded_result_is_the_saved_one(tmp_path, dtype, extras):
    log = fraud_log(3000, places=3)
    log["score"] = log["score"].astype(dtype)
    log["score"][5] = np.nan
    log["day"] = np.datetime64("2026-03-01") + 2 * log["shop"]
    options = {name: name for name in extras} | {"costs": ss.Costs(fp=1, fn=20), "time": "day"}
    with shrunk(range_rows=50, span_rows=100):
        result = ss.evaluate(log, missing="drop", **COLUMNS, **options)
    result.save(tmp_path / "day.sweep")
    loaded = ss.load(tmp_path / "day.sweep")
    assert_same(loaded, result)
    actual = loaded.to_dict([0.07], METRICS)
    expected = result.to_dict([0.07], METRICS)
    assert actual.pop("metrics") == pytest.approx(expected.pop("metrics"), rel=1e-12)
    assert actual.pop("points")[0] == pytest.approx(expected.pop("points")[0], rel=1e-12)
    assert actual == expected


def test_the_file_has_one_row_for_each_score(tmp_path):
    result = ss.evaluate(score=[0.5, 0.9, 0.5, 0.5], label=[1, 1, 0, 0], amount=[2, 3, 4, 5])
    result.save(tmp_path / "day.sweep")
    assert pq.read_table(tmp_path / "day.sweep").to_pydict() == {
        "score": [0.9, 0.5],
        "positive_rows": [1, 1],
        "positive_amount": [3, 2],
        "positive_wa2": [9, 4],
        "negative_rows": [0, 2],
        "negative_amount": [0, 9],
        "negative_wa2": [0, 41],
    }


def test_a_newer_format_is_refused(saved):
    with pytest.raises(ss.InputError, match=r"day.sweep is a saved sweep of format 4.*Upgrade"):
        ss.load(rewritten(saved, format=4))


def test_a_plain_sweep_is_written_in_the_newest_format(saved):
    footer = json.loads(pq.read_metadata(saved).metadata[b"scoresweep"])
    assert (footer["format"], footer["requires"]) == (3, [])


def test_an_unknown_option_is_refused_only_if_it_is_required(saved):
    expected = ss.load(saved).curve()
    assert ss.load(rewritten(saved, options={"later": 1}, later_key=1)).curve() == expected
    with pytest.raises(ss.InputError, match=r"format 3, which requires 'later'.*Upgrade"):
        ss.load(rewritten(saved, requires=["later"]))


def test_format_2_opens(tmp_path):
    result = ss.evaluate(fraud_log(100), lower_is_positive=True, **COLUMNS)
    result.save(tmp_path / "day.sweep")
    assert_same(ss.load(rewritten(tmp_path / "day.sweep", format=2)), result)


def test_every_meaning_is_recorded_in_sweeps():
    """One that a sweep did not record would be missing from what it requires."""
    assert {OPTIONS[name].stored for name in MEANINGS} == {"sweep"}


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_file_that_is_cut_short(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(ss.InputError, match=r"day.sweep.*cut short"):
        ss.load(saved)


def test_no_flipped_byte_changes_a_count(saved):
    whole = saved.read_bytes()
    expected = ss.load(saved).curve()
    refused = 0
    for place in range(0, len(whole), 29):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            curve = ss.load(saved).curve()
        except ss.InputError:
            refused += 1
        else:
            assert curve == expected, place
    assert refused > 100


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table.slice(1), "do not add up"),
        (lambda table: table.sort_by("score"), "out of order"),
        (lambda table: table.drop_columns("negative_rows"), "columns"),
    ],
)
def test_a_file_that_another_tool_edited(saved, change, words):
    with pytest.raises(ss.InputError, match=words):
        ss.load(rewritten(saved, change))


def test_other_files(tmp_path):
    (tmp_path / "log.csv").write_text("score,label\n0.5,1\n")
    write(tmp_path / "log.parquet", fraud_log(10))
    for name, words in [
        ("log.parquet", "not a saved sweep"),
        ("log.csv", "another kind of file"),
        ("absent", "There is no file"),
    ]:
        with pytest.raises(ss.InputError, match=words) as refusal:
            ss.load(tmp_path / name)
        assert name in str(refusal.value)


def test_what_is_not_a_path(saved):
    for call in (ss.load, ss.load(saved).save, ss.load(saved).report):
        with pytest.raises(ss.InputError, match="must be a path, not None"):
            call(None)


def test_saving_never_replaces_the_log(tmp_path):
    path = write(tmp_path / "log.parquet", fraud_log(10))
    with pytest.raises(ss.InputError, match="also an input"):
        ss.evaluate(path, **COLUMNS).save(path)
    assert pq.read_metadata(path).num_rows == 10


def test_a_loaded_result_outlives_a_newer_save(saved):
    loaded = ss.load(saved)
    expected = loaded.curve()
    ss.evaluate(fraud_log(50, seed=1), **COLUMNS).save(saved)
    assert loaded.curve() == expected


def test_what_needs_clusters_asks_for_the_source(tmp_path):
    ss.evaluate(fraud_log(500), cluster="shop", **COLUMNS).save(tmp_path / "day.sweep")
    with pytest.raises(ss.InputError, match="source"):
        ss.load(tmp_path / "day.sweep").interval("roc_auc")


@pytest.mark.parametrize("scale", [2**31, 10**11 + 3, 10**13 + 37])
def test_counts_past_32_bits_and_pairs_past_64_stay_exact(tmp_path, scale):
    rng = np.random.default_rng(0)
    tp, fp = (rng.integers(1, scale, 50) for _ in range(2))
    ss.evaluate(score=np.arange(50.0), label=np.arange(50) % 2).save(tmp_path / "big.sweep")

    def enlarged(table):
        return pa.table([table["score"], tp, fp], schema=table.schema)

    tps, fps = tp.tolist(), fp.tolist()
    path = rewritten(tmp_path / "big.sweep", enlarged, positives=sum(tps), negatives=sum(fps))
    won = sum(count * (fps[i] + 2 * sum(fps[i + 1 :])) for i, count in enumerate(tps))
    assert sum(tps) > 2**32
    assert sum(tps) * sum(fps) > 2**63
    with shrunk(span_rows=16):
        results = [(1, ss.load(path)), (2, ss.merge([path, ss.merge([path])]))]
    for times, result in results:
        assert result.roc_auc == won / (2 * sum(tps) * sum(fps))
        assert result.curve()["fp"].to_pylist() == (times * np.cumsum(fp)).tolist()
        assert (result.at(25).tp, result.at(25).tn) == (
            times * sum(tps[:25]),
            times * sum(fps[25:]),
        )


def test_weights_whose_squares_overflow_are_saved_quietly(tmp_path):
    result = ss.evaluate(score=[0.9, 0.9, 0.1], label=[1, 1, 0], weight=[1e154] * 3)
    result.save(tmp_path / "heavy.sweep")
    assert ss.load(tmp_path / "heavy.sweep").at(0.5).tp == 2e154
