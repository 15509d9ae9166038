import gzip
import json
import pickle

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.io.formats import json_lines
from scoresweep.scan.scanner import Scanner
from tests.scan.reading import LABELS, SCORES, drain, read, refusal, says, select

ROWS = [{"s": s, "y": y} for s, y in zip(SCORES, LABELS, strict=True)]
TEXT = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "BLOCK_BYTES", 512)

    def write(rows, name="log.jsonl"):
        text = rows if isinstance(rows, str | bytes) else "\n".join(map(json.dumps, rows))
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.strip(),
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        "\n" * 700 + TEXT.replace("\n", "\n \n") + "\n" * 2000,
        TEXT.replace('"s"', '" S"'),
        TEXT.replace("0.7", '"0.7"').replace(": 1}", ": true}"),
        TEXT.replace("0.9", '"9e-1"'),
    ],
)
def test_ways_to_write_the_same_rows(log, text):
    rows = read(log(text))
    assert (rows.scores, rows.labels, rows.provenance.warnings) == (SCORES, LABELS, ())


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.ndjson.zst", "a.JSON.bz2", "a.jsonl.lz4"])
def test_compressed_files(tmp_path, name):
    with pa.output_stream(tmp_path / name) as stream:
        stream.write(TEXT.encode())
    assert drain(pickle.loads(pickle.dumps(Scanner(select(tmp_path / name))))).scores == SCORES


def test_nested_fields_beside_others_of_any_type(log):
    rows = [
        {"m": {"p": [1 - s, s], "note": other}, "truth": {"y": y}, "any": other}
        for s, y, other in zip(SCORES, LABELS, [1, "a", [2], {"b": None}], strict=True)
    ]
    nested = read(log(rows), score="m.p[1]", label="truth.y")
    assert (nested.scores, nested.labels) == (SCORES, LABELS)
    says(refusal(log(rows), score="m.q", label="truth.y"), "no column 'm.q'", "m.p")
    says(refusal(log(rows), score="m.p", label="truth.y"), "'m.p[1]'")


def test_early_rows_do_not_fix_what_later_ones_hold(log):
    early = [{"s": 0, "w": 1, "n": 0, "y": None}] * 300
    late = [{"s": 0.7, "w": 0.5, "n": 2.5, "y": "yes", "g": {"shop": "a"}}] * 2
    options = {"weight": "w", "by": ("g.shop",), "where": "n>=0", "missing": "drop"}
    rows = read(log(early + late), **options)
    assert (rows.scores, rows.weights, rows.groups) == ([0.7] * 2, [0.5] * 2, [("a",)] * 2)
    assert rows.provenance.dropped == 300


def test_a_label_whose_first_value_lies_past_the_search(log, monkeypatch):
    monkeypatch.setattr(json_lines, "_SEARCHED_BYTES", 1000)
    path = log([{"s": 0.5, "y": None, "g": None}] * 300 + [{**row, "g": 1} for row in ROWS])
    assert read(path, missing="drop").labels == LABELS
    says(refusal(path, missing="drop", by=("g",)), "'g' starts as null", "int64")


def test_nan_and_absent_fields_are_missing(log):
    path = log([*ROWS * 50, {"s": float("nan"), "y": 1}, {"y": 0}])
    says(refusal(path), "2 missing values", "row 201 of")
    assert read(path, missing="drop").scores == SCORES * 50


def test_long_integers_keep_their_digits(log):
    ids = [2**63 + 1, 2**63 + 2, 2**53 + 1, 2**53]
    path = log([{**row, "id": key} for row, key in zip(ROWS, ids, strict=True)])
    assert read(path, by=("id",)).groups == list(zip(ids))
    says(refusal(log([{"s": 2**53 + 1, "y": 1}])), "9007199254740993", "more digits")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT * 100 + '{"s": 0.5, "y"', ["Line 401 of", "cut off"]),
        (TEXT * 100 + "null\n", [" 401 of"]),  # to Arrow 21, a row of missing values
        (TEXT * 100 + '{"s": "high", "y": 1}', ["'high'", "row 401 of", "not a number"]),
        (TEXT * 100 + '{"s": [0.5], "y": 1}', ["'s'", "one type", "a list"]),
        ("[0.9, 1]\n[0.1, 0]", ["Line 1 of", "as an object"]),
        (json.dumps(ROWS[0], indent=2), ["Line 1 of", "jq -c ."]),
        (TEXT.encode("utf-16"), ["UTF-8"]),
        (TEXT.replace('"s"', '"ss"'), ["no column 's'", "mean 'ss'"]),
        ("", ["no rows"]),
        (gzip.compress(TEXT.encode(), mtime=0), ["compressed with gzip", ".gz"]),
    ],
)
def test_refusals(log, text, words):
    says(refusal(log(text)), "log.jsonl", *words)


def test_a_cut_compressed_file(log):
    says(refusal(log(gzip.compress(TEXT.encode() * 99)[:-9], "a.jsonl.gz")), "truncated")


def test_threads_give_what_duckdb_reads(log):
    rng = np.random.default_rng(0)
    scores = rng.random(3000)
    path = log([{"s": s, "y": bool(s > rng.random()), "g": int(s * 1e6) % 3} for s in scores])
    result = ss.evaluate(path, score="s", label="y", where="g!=1", threads=3)
    expected = ss.evaluate(duckdb.read_json(str(path)).filter("g != 1"), score="s", label="y")
    assert result.curve() == expected.curve()


@settings(max_examples=30)
@given(st.lists(st.floats(-1e15, 1e15) | st.integers(-99, 99) | st.none(), min_size=1, max_size=60))
def test_any_numbers_are_read_as_python_reads_them(log, scores):
    rows = read(log([{"y": 1, "s": score} for score in [*scores, 0]]), missing="drop")
    assert rows.scores == [score for score in [*scores, 0] if score is not None]


@pytest.mark.parametrize(
    ("name", "early", "late"),
    [
        ("p", {"model_p": 1}, {"p": 0.5}),
        ("new.p", {"old": {"p": 1}}, {"new": {"p": 0.5}}),
        ("m.p", {"p": 1}, {"m": {"p": 0.5}}),
        ("probs[fraud]", {"probs": {"ok": 1}}, {"probs": {"fraud": 0.5}}),
        ("région", {"\ud83d": 1}, {"région": 0.5}),
    ],
)
def test_a_late_field_behind_one_that_looks_like_it(tmp_path, name, early, late):
    rows = [early | {"y": 0}] * 250 + [early | late | {"y": 1}]
    (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert read(path, score=name, missing="drop").scores == [0.5]


def test_keys_that_a_float_would_join(log):
    rows = [{"s": 1, "y": 1, "k": key} for key in (1.0, 2**53, 2**53 + 1)]
    says(refusal(log(rows), by=("k",)), "'k'", "one type")


@pytest.mark.parametrize(
    ("name", "usual", "other", "rows_above"),
    [
        ("shop", {"shop": "a"}, {"Shop": "a"}, 1),
        ("shop", {"shop": "a"}, {"Shop": "a"}, 300),
        ("shop", {"shop": "a"}, {"shop ": "a"}, 1),
        ("m.shop", {"m": {"shop": "a"}}, {"m": {"SHOP": "a"}}, 300),
    ],
)
def test_a_key_in_two_spellings_is_refused(log, name, usual, other, rows_above):
    path = log([ROWS[0] | usual] * rows_above + [ROWS[1] | other])
    says(refusal(path, where=f"{name}=a"), "log.jsonl", "Spell it one way")
    assert len(read(path).scores) == rows_above + 1


def test_keys_that_only_look_alike(log):
    lines = [{"id": 1, "ID": 7}, {"id": None, "ID": 8}, {"user": {"ID": 9}}, {"ID": None}]
    rows = read(log([row | line for row, line in zip(ROWS, lines, strict=True)]), by=("id",))
    assert (rows.groups, rows.provenance.warnings) == ([(1,), (None,), (None,), (None,)], ())


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("block", [16, 100, 1 << 20])
def test_an_array_of_objects(tmp_path, monkeypatch, indent, block):
    monkeypatch.setattr(json_lines, "BLOCK_BYTES", block)
    rows = [{"s": row / 50, "y": row % 2, "shop": f'"}},\n]ü{row}'} for row in range(50)]
    path = tmp_path / "log.json"
    text = json.dumps(rows, indent=indent, ensure_ascii=False)
    path.write_text(f"{text}\n", encoding="utf-8-sig")
    scanned = read(path, by=("shop",))
    assert scanned.scores == [row["s"] for row in rows]
    assert scanned.groups == [(row["shop"],) for row in rows]
    for broken, words in (
        (text[:-1], "Item 50 of"),
        (text[:-1] + ", 7]", "Item 51 of"),
        (text + text, "goes on after"),
        ("[ ]", "empty"),
    ):
        path.write_text(broken, encoding="utf-8")
        says(refusal(path), words)


@pytest.mark.parametrize("other_field", [0, "of another type"])
def test_a_class_that_comes_late_is_not_ignored(tmp_path, other_field):
    early = [{"y": "a", "p": {"a": 0.6, "b": 0.4}, "other": 0}] * 120
    late = [{"y": "a", "p": {"a": 0.2, "b": 0.1, "c": 0.7}, "other": other_field}] * 30
    path = tmp_path / "log.jsonl"
    path.write_text("\n".join(map(json.dumps, early + late)))
    with pytest.raises(ss.InputError, match="'p' has the key 'c' at row 121"):
        ss.evaluate_classes(path, label="y", scores="p")
    early = [row | {"p": row["p"] | {"c": 0}} for row in early]
    path.write_text("\n".join(map(json.dumps, early + late)))
    assert ss.evaluate_classes(path, label="y", scores="p").metric("accuracy") == 0.8
