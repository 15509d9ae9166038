"""Keys that are null, repeated or of several types, beside healthy ones. No message shows one."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import scoresweep as ss
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.scan.columns.matched_keys import MatchedKeys
from tests.logs import shrunk
from tests.scan.reading import refusal, says, write

SCORES = [0.9, 0.8, 0.6, 0.4, 0.3, 0.1]
CARD = 4000000000000002


def evaluate(keys, event_keys, scores=SCORES, **options):
    events = ss.Events({"k": event_keys}, "k")
    return ss.evaluate({"s": scores, "k": keys}, score="s", events=events, **options)


def test_a_null_key_is_a_missing_label():
    keys = [1, None, None, 4, 5, 6]
    with pytest.raises(ss.InputError, match=r"'k' has 2 missing values.*missing_label"):
        evaluate(keys, [1, 2, 3])
    dropped = evaluate(keys, [1, 2, 3], missing="drop")
    assert (dropped.negatives, dropped.dropped) == (3, 2)
    kept = evaluate(keys, [1, 2, 3], missing_label="unknown")
    assert (kept.negatives, kept.unknown) == (3, 2)
    assert evaluate(keys, [1], unknown=["s>0.5", "s<0.85"]).unknown == 2


def test_many_events_with_no_key_are_refused_and_a_few_are_not():
    keys = list(range(1000))
    scores = np.linspace(0, 1, 1000)
    with pytest.raises(ss.InputError, match=r"missing in 50 of the 100 events.*--missing drop"):
        evaluate(keys, keys[:50] + [None] * 50, scores)
    assert evaluate(keys, keys[:50] + [None] * 50, scores, missing="drop").positives == 50
    says(" ".join(evaluate(keys, keys[:500] + [None] * 50, scores).warnings), "label no row")


def test_a_matched_key_in_several_rows():
    keys = [1, 1, 2, 2, 3, 4]
    with pytest.raises(ss.InputError, match=r"repeats.*: 2 of the rows.*repeated_keys"):
        evaluate(keys, [1, 2])
    assert evaluate(keys, [1, 2], per="k").positives == 2
    assert evaluate(keys, [1, 2], cluster="k").positives == 4
    assert evaluate(keys, [1, 2], repeated_keys="keep").positives == 4
    says(refusal({"s": [0.5], "y": [1]}, repeated_keys="keep"), "does nothing")


def test_repeats_that_change_no_figure():
    assert evaluate([1, 2, 3, 3, 4, 4], [1, 1, 2]).positives == 2
    assert evaluate([1, 1, 2, 3, 4, 5], [1], where="s<0.85").positives == 1
    assert evaluate([1, 1, 2, 3, 4, 5], [1], [None, *SCORES[1:]], missing="drop").positives == 1


def test_a_card_join_can_be_read_again():
    log = {"s": SCORES, "k": [1, 1, 2, 2, 3, 4], "ts": ["2026-03-01"] * 6}
    result = ss.evaluate(log, score="s", events=ss.Events({"k": [1]}, "k"), cluster="k", time="ts")
    assert result.metric("precision(top_per_day=2)") == 1


@pytest.mark.parametrize("spilled", [False, True])
def test_one_repeat_in_another_file(tmp_path, spilled):
    for number in range(4):
        keys = np.arange(500) + 500 * number
        write(tmp_path / f"{number}.parquet", {"s": keys / 2000, "k": keys})
    options = {"score": "s", "events": ss.Events({"k": np.arange(0, 2000, 2)}, "k"), "threads": 2}
    with shrunk(memory_bytes=4000) if spilled else shrunk():
        assert ss.evaluate(tmp_path, **options).positives == 1000
        write(tmp_path / "0a.parquet", {"s": [0.5], "k": [1998]})
        with pytest.raises(ss.InputError, match=": 1 of the rows"):
            ss.evaluate(tmp_path, **options)


def test_marks_that_outgrow_the_memory(tmp_path):
    codes = np.random.default_rng(0).integers(0, 600_000, 5000)
    marks = MatchedKeys(600_000, SpillLimit(100, tmp_path))
    marks.mark(codes)
    marks.mark(codes[:0])
    assert (len(marks), marks.nbytes) == (len(set(codes)), 0)
    assert all(code in marks for code in codes[:20].tolist())


@pytest.mark.parametrize(
    ("in_log", "in_table"),
    [
        ([str(CARD), "1"], [f"{CARD} ", "1"]),
        ([CARD, 1], [CARD + 1, CARD + 2]),
        ([CARD, CARD], [CARD, 1]),
        ([CARD, 1], [CARD, CARD]),
        ([CARD + 0.5, 1], [CARD, 1]),
        ([CARD * 10.0, 1], [CARD, 1]),
    ],
)
def test_no_error_shows_a_key(in_log, in_table):
    labels = ss.LabelTable({"k": in_table, "y": [1, 0]}, "k")
    assert "0000" not in refusal({"s": [0.9, 0.1], "k": in_log}, label_from=labels)


@pytest.mark.parametrize("first_type", [pa.decimal128(10, 0), pa.int64()])
def test_decimal_keys_of_two_scales(tmp_path, first_type):
    cards = pa.array([Decimal(1), Decimal(2)]).cast(first_type)
    write(tmp_path / "a.parquet", {"s": [0.9, 0.2], "y": [1, 0], "k": cards})
    cards = pa.array([Decimal("1.00"), Decimal("2.50")], pa.decimal128(12, 2))
    write(tmp_path / "b.parquet", {"s": [0.8, 0.1], "y": [1, 0], "k": cards})
    assert ss.evaluate(tmp_path, score="s", label="y", per="k").rows == 3
    groups = ss.evaluate(tmp_path, score="s", label="y", by="k")
    assert groups.table()["k"].to_pylist() == ["1.00", "2.00", "2.50"]
