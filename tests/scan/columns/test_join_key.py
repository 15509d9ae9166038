"""Keys of several columns, against a join of Python's tuples."""

import json
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pytest

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.scan.scanner import Scanner
from tests.scan.reading import drain, read, refusal, says, select, write

VALUES = {
    "number": [0, 1, 11, 256, -1, 2**62, 2**62 + 1],
    "digits": ["1", "11", "111", "12", "2", "21"],
    "text": ["", "a", "ab", "b", "\0", "a\0", "\0b", "\1", "\1\3", "\1\2", "é"],
    "day": [date(2026, 3, day) for day in range(1, 6)],
    "time": [datetime(2026, 3, 1, microsecond=step) for step in range(5)],
}
KEY = ["shop", "order"]
LOG = {"shop": ["a", "a", "b", "b"], "order": [1, 2, 1, 2], "s": [0.9, 0.7, 0.4, 0.2]}
EVENTS = {"shop": ["a", "b"], "order": [1, 2]}


def random_keys(generator, kinds, rows):
    """Return columns by their places as names, with a null in about one cell of twenty."""
    return {
        str(place): pa.array(VALUES[kind]).take(
            pa.array(
                generator.integers(len(VALUES[kind]), size=rows), mask=generator.random(rows) < 0.05
            )
        )
        for place, kind in enumerate(kinds)
    }


def tuples(columns):
    return list(zip(*(column.to_pylist() for column in columns.values()), strict=True))


@pytest.mark.parametrize("memory", [1 << 30, 1])
@pytest.mark.parametrize(
    "kinds",
    [
        *("number number", "digits digits", "text text", "text number", "number text text day"),
        *("day", "time", "time digits"),
    ],
)
def test_rows_match_when_every_column_does(tmp_path, kinds, memory):
    generator = np.random.default_rng(7)
    log = random_keys(generator, kinds.split(), 3000)
    events = random_keys(generator, kinds.split(), 4 ** len(log))
    options = select(
        log | {"s": generator.random(3000)},
        events=ss.Events(events, key=list(events)),
        missing="drop",
        repeated_keys="keep",
    )
    rows = drain(Scanner(options, key_limit=SpillLimit(memory, str(tmp_path))))
    assert rows.labels == [key in set(tuples(events)) for key in tuples(log) if None not in key]


def test_each_column_takes_its_own_type_and_name(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("n,store,day,y\n1.0,a,2026-03-01,1\n2,a,2026-03-01,0\n2,b,2026-03-02,1\n")
    log = LOG | {"day": [date(2026, 3, 1)] * 4}
    labels = ss.LabelTable(path, key=["n", "store", "day"], log_key=["order", "shop", "day"])
    rows = read(log, label_from=labels, missing="drop")
    assert (rows.scores, rows.labels) == ([0.9, 0.7], [1, 0])
    says(refusal(log, label_from=labels), "2 missing values", "no ('order', 'shop', 'day') of")


def test_a_null_in_any_column_is_a_missing_label():
    log = LOG | {"shop": ["a", None, "b", "b"], "order": [1, 2, None, 2]}
    events = ss.Events(EVENTS, KEY)
    says(refusal(log, events=events), "'shop' has 1 missing", "'order' has 1 missing")
    result = ss.evaluate(log, score="s", events=events, missing_label="unknown")
    assert (result.positives, result.unknown) == (2, 2)


def test_a_repeated_key_needs_all_its_columns_in_a_unit():
    log = LOG | {"order": [1, 1, 1, 2]}
    events = ss.Events(EVENTS, KEY)
    says(refusal(log, events=events), "The key ('shop', 'order') repeats")
    says(refusal(log, events=events, cluster="shop"), "repeats")
    assert ss.evaluate(log, score="s", events=events, per=KEY).positives == 2


@pytest.mark.parametrize("orders", [[1, 2, 1, 2], ["1", "2", "1", "2"]])
@pytest.mark.parametrize("key", [KEY, KEY[::-1]])
@pytest.mark.parametrize("spelling", ["B7", " b7", "b7 "])
def test_a_misspelt_column_is_refused(orders, key, spelling):
    log = LOG | {"shop": ["a", "a", None, "b7"], "order": orders}

    def events(order):
        return ss.Events({"shop": ["a", spelling], "order": [orders[0], order]}, key)

    says(refusal(log, events=events(orders[1]), missing="drop"), "row 4", "letter case", "b7")
    assert read(log, events=events(orders[0]), missing="drop").labels == [1, 0, 0]


def test_leading_zeros_in_a_later_column_are_refused():
    events = ss.Events({"shop": ["a", "b"], "order": ["1", "002"]}, KEY)
    says(refusal(LOG | {"order": ["1", "2", "1", "2"]}, events=events), "leading zeros")


def test_a_wrong_key_is_refused():
    says(refusal(LOG, events=ss.Events(EVENTS, KEY, log_key="shop")), "2 columns", "has 1")
    says(refusal(LOG, events=ss.Events(EVENTS, ["shop", "shop"])), "twice")
    says(refusal(LOG, events=ss.Events(EVENTS, [])), "a list of names")
    says(refusal(LOG, events=ss.Events(EVENTS)), "key is the name")
    says(refusal(LOG, events=ss.Events(EVENTS, KEY, log_key=KEY[::-1])), "cannot be compared")
    unmatched = ss.Events({"shop": ["abc"], "order": [10]}, KEY)
    says(refusal(LOG, events=unmatched), "a text of 3 bytes with a number of 2 digits")


def test_merged_parts_agree_on_the_key_however_it_is_given(tmp_path):
    def saved(key):
        log = {"shop": ["a", "b"], "order": [1, 2], "s": [0.9, 0.1]}
        labels = ss.LabelTable(EVENTS | {"y": [1, 0]}, key)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
        ss.evaluate(log, score="s", label="y", label_from=labels).save(path)
        return path

    assert ss.merge([saved("order"), saved(["order"])]).rows == 4
    assert ss.merge([saved(KEY), saved(KEY[::-1])]).rows == 4
    with pytest.raises(ss.InputError, match="the key of label_from"):
        ss.merge([saved(KEY), saved("order")])


def test_the_flags_and_a_jobs_baseline(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "log.parquet", {"a": [1, 1, 2, 2], "b": [1, 2, 1, 2], "s": LOG["s"]})
    write(tmp_path / "events.parquet", {"x": [1], "y": [2]})
    flags = "--events events.parquet --key x --key y --log-key a --log-key b --json"
    assert execute(["eval", "log.parquet", "--score=s", *flags.split()]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["roc_auc"] == 2 / 3

    def run(key, log_key, **arguments):
        (tmp_path / "job.toml").write_text(
            f"source = 'log.parquet'\nscore = 's'\n"
            f"[events]\nsource = 'events.parquet'\nkey = {key}\nlog_key = {log_key}\n"
            "[[gate]]\nmetric = 'roc_auc'\nmax_drop = 0.1"
        )
        return ss.run("job.toml", **arguments)

    run(["x", "y"], ["a", "b"], out="approved", no_baseline=True)
    assert run(["y", "x"], ["b", "a"], baseline="approved").passed
    with pytest.raises(ss.InputError, match="other settings"):
        run(["x", "y"], ["b", "a"], baseline="approved")
