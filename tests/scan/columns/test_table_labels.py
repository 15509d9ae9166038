"""A label that is joined from another table gives what the same label in the log gives."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.scan.scanner import Scanner
from tests.logs import assert_same, assert_same_tables, fraud_log, shrunk
from tests.scan.reading import drain, read, refusal, says, select, write

LOG = {"s": [0.9, 0.7, 0.4, 0.2], "id": [1, 2, 3, 4]}


def table(keys=(4, 3, 2, 1), labels=(0, 1, 0, 1), **more):
    return ss.LabelTable({"id": list(keys), "y": list(labels)}, "id", **more)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    log=st.lists(st.none() | st.integers(0, 9), max_size=20),
    rows=st.lists(st.tuples(st.none() | st.integers(0, 12), st.sampled_from([0, 0, 0, 1, None]))),
    kind=st.sampled_from([pa.int64(), pa.string()]),
    spill=st.booleans(),
)
def test_joined_labels_agree_with_a_dict(tmp_path_factory, log, rows, kind, spill):
    log, rows, known = [20, *log], [(20, 1), *rows], {}
    for key, label in rows:
        if key is not None:
            known.setdefault(key, set()).update({label} - {None})
    keys, labels = zip(*rows, strict=True)
    label_table = ss.LabelTable({"id": pa.array(keys).cast(kind), "y": labels}, "id", "txn")
    log_table = {"txn": pa.array(log).cast(kind), "s": range(len(log))}
    options = select(log_table, label_from=label_table, missing="drop")
    limit = SpillLimit(200, tmp_path_factory.getbasetemp()) if spill else None
    if any(len(classes) > 1 for classes in known.values()):
        with pytest.raises(ss.InputError, match="two different labels"):
            Scanner(options, key_limit=limit)
        return
    expected = [(row, *known[key]) for row, key in enumerate(log) if known.get(key)]
    matched = [key for key in log if known.get(key)]
    if repeats := len(matched) - len(set(matched)):
        with pytest.raises(ss.InputError, match=f"repeats in .*: {repeats} of the rows"):
            drain(Scanner(options, key_limit=limit))
        options = replace(options, repeated_keys="keep")
    selected = drain(Scanner(options, key_limit=limit))
    assert list(zip(selected.scores, selected.labels, strict=True)) == expected


def test_labels_are_named_and_chosen_as_in_a_log():
    columns = {
        "id": [1, 2, 3, 4, 1],
        "y": ["Fraud", "ok", "fraud", "open", "ok"],
        "v": [2] * 4 + [1],
    }
    latest = ss.LabelTable(columns, "id", where="v=2")
    options = {"label_from": latest, "positive": "fraud"}
    assert read(LOG, one_vs_rest=True, **options).labels == [1, 0, 1, 0]
    assert read(LOG, negative="ok", missing="drop", **options).labels == [1, 0, 1]
    says(refusal(LOG, negative="ok", **options), "'y'", "'open'", "row 4")
    says(refusal(LOG, label_from=latest), "which label is the positive", "of the labels")


def test_the_log_s_own_column_of_that_name_is_not_used():
    assert read(LOG | {"y": [0, 0, 0, 1]}, label_from=table()).labels == [1, 0, 1, 0]


def test_a_csv_table_and_hard_predictions(tmp_path):
    (tmp_path / "labels.csv").write_text("id,y\n4,no\n3,yes\n2,NA\n1,yes\n2,no\n")
    labels = ss.LabelTable(tmp_path / "labels.csv", "id")
    selected = read(LOG | {"p": [1, 1, 0, 0]}, predicted=("p",), label_from=labels)
    assert (selected.scores, selected.labels) == ([1, 1, 0, 0], [1, 0, 1, 0])
    assert selected.provenance.files == (str(tmp_path / "labels.csv"),)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label_from": table([1, 2, 3, 5])}, ["no 'id' of label_from matches", "row 4"]),
        (
            {"label_from": table([5, 6, 7, 8])},
            ["matches any selected row", "a number of 1 digit", "--key"],
        ),
        ({"label_from": table([1, 9, 9, 2])}, ["two different labels for 1 key", "--label-where"]),
        (
            {"label_from": table([1, 1], ["bad", "undone"]), "positive": "bad", "negative": "ok"},
            ["two different labels"],
        ),
        ({"label_from": table(where="id>9")}, ["no labels that meet", "--label-where"]),
        ({"label_from": table("abcd")}, ["cannot be compared"]),
        ({"label_from": table(log_key="txn")}, ["'txn'"]),
        ({"label_from": table(log_key=3)}, ["log_key is the name of a column"]),
        ({"label_from": table(), "label": "z"}, ["'z'", "the labels"]),
        ({"label_from": table(), "label": None}, ["--label-from", "(--label)"]),
        ({"label_from": table(), "events": ss.Events(LOG, "id")}, ["--label-from", "--events"]),
        ({"label_from": "labels.parquet"}, ["ss.LabelTable"]),
    ],
)
def test_refusals(options, words):
    says(refusal(LOG, **options), *words)


def test_groups_comparisons_and_spilling(tmp_path):
    log = fraud_log(600) | {"id": np.arange(600), "other": np.arange(600.0)}
    labels = ss.LabelTable({"id": log["id"][::-1], "y": log["label"][::-1]}, "id")
    joined, plain = {"label": "y", "label_from": labels}, {"label": "label"}
    with shrunk(memory_bytes=4000):
        spilled = ss.evaluate(log, score="score", spill_dir=tmp_path, **joined)
    assert_same(spilled, ss.evaluate(log, score="score", **plain))
    assert_same_tables(
        *(ss.evaluate_by(log, "shop", score="score", **e).table() for e in (joined, plain))
    )
    assert_same_tables(
        *(
            ss.compare(log, ["score", "other"], **arguments).differences
            for arguments in (joined, plain)
        )
    )


def test_merged_parts_agree_on_the_key(tmp_path):
    def part(labels):
        return ss.evaluate(LOG | {"y": [1, 0, 1, 0]}, score="s", label="y", label_from=labels)

    ss.merge([part(table()), part(table(where="id>0"))]).save(tmp_path / "both.parquet")
    assert ss.merge([tmp_path / "both.parquet", part(table())]).rows == 12
    for other in (None, ss.LabelTable({"n": LOG["id"], "y": [1, 0, 1, 0]}, "n", "id")):
        with pytest.raises(ss.InputError, match="differ in the key of label_from"):
            ss.merge([tmp_path / "both.parquet", part(other)])


def test_flags_jobs_and_baselines(tmp_path, monkeypatch, capsys):
    def run(line):
        return execute(line.split()), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    write(tmp_path / "log.parquet", LOG | {"y": [1, 0, 1, 0]})
    write(tmp_path / "t.parquet", {"n": [1, 2, 3, 4, 1], "y": [1, 1, 0, 0, 0], "v": [1] * 4 + [0]})
    command = "eval log.parquet --score s --json"
    for flags in (
        "--label y --label-from t.parquet --label-where v=1",
        "--events t.parquet --event-where y=1",
    ):
        printed = json.loads(run(f"{command} {flags} --key n --log-key id")[1])
        assert (printed["positives"], printed["metrics"]["roc_auc"]) == (2, 1)
    for flags, words in {
        "--label-from t.parquet": "--label-from needs --key",
        "--log-key id": "--log-key needs --events or --label-from",
        "--events t.parquet --key n --label-where v=1": "--label-where needs --label-from.",
        "--label-from t.parquet --key n --event-time v": "--event-time needs --events.",
        "--label-from t.parquet --key n --save t.parquet": "t.parquet",
    }.items():
        code, _, errors = run(f"{command} --label y {flags}")
        assert (code, words in errors) == (2, True)
    job = 'source = "log.parquet"\nscore = "s"\nlabel = "y"\n'
    (tmp_path / "plain.toml").write_text(job)
    job += '[label_from]\nsource = "t.parquet"\nkey = "n"\nlog_key = "id"\nwhere = "v=1"'
    (tmp_path / "joined.toml").write_text(job)
    assert run("run joined.toml --out first")[0] == 0
    assert json.loads((tmp_path / "first" / "result.json").read_text())["metrics"]["roc_auc"] == 1
    assert run("run joined.toml --baseline first")[0] == 0
    assert "`label_from` is" in run("run plain.toml --baseline first")[2]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_millions_of_labels_keep_to_the_least_memory_limit(tmp_path):
    keys = np.random.default_rng(0).permutation(4_500_000) * 7919
    log = write(tmp_path / "log.parquet", {"s": np.arange(300_000.0), "id": keys[::15]})
    labels = write(tmp_path / "labels.parquet", {"id": keys, "y": np.arange(len(keys)) < 1500})
    script = f"""
import json, re, scoresweep as ss
labels = ss.LabelTable({str(labels)!r}, key="id")
result = ss.evaluate({str(log)!r}, score="s", label="y", label_from=labels, memory_limit="320MiB")
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([result.positives, result.roc_auc, int(peak) >> 10]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert not done.stderr
    positives, roc_auc, peak = json.loads(done.stdout)
    assert (positives, roc_auc) == (100, 0)
    assert peak < 320
