import numpy as np
import pyarrow as pa
import pytest

from tests.scan.reading import LABELS, SCORES, read, refusal, says, write


def log(labels, **more):
    return {"s": np.arange(len(labels)), "y": labels, **more}


@pytest.mark.parametrize(
    "labels",
    [
        [True, False, True, False],
        [1.0, 0.0, 1.0, -0.0],
        [1, -1, 1, -1],
        np.array(LABELS, np.uint64),
        np.array([1, -1, 1, -1], np.float16),
        pa.array(LABELS, pa.decimal128(3, 2)),
        pa.array(LABELS).dictionary_encode(),
        ["true", "FALSE", " True", "false "],
        ["yes", "no", "Yes", "NO"],
        ["1", "0", "1.0", "0.0"],
        ["+1", "-1", "1", "-1"],
        ["Y", "N", "y", "n"],
        ["t", "f", "T", "F"],
        ["1.0e+00", "0e0", "01", "0.000"],
        pa.array(["yes", "no", "yes", "no"], pa.string_view()),
        pa.array([b"yes", b"no", b"yes", b"no"]),
    ],
)
def test_labels_that_need_no_option(labels):
    rows = read(log(labels))
    assert (rows.labels, rows.provenance.positive) == (LABELS, "1")


@pytest.mark.parametrize("labels", [[1, 2], [2, 2], [0, -1], [-1, 0, 1], ["Y", "F"], [0.5, 1.0]])
def test_other_labels_are_never_guessed(labels):
    says(refusal(log(labels)), "positive", *(repr(str(label)) for label in labels))


@pytest.mark.parametrize(
    ("labels", "positive", "expected"),
    [
        ([1, 2, 2], 2, [0, 1, 1]),
        ([1, 2, 2], "2", [0, 1, 1]),
        ([1, 0, 0], 0, [0, 1, 1]),
        ([True, False], "false", [0, 1]),
        ([True, False], np.False_, [0, 1]),
        ([2**62 + 1, 2**62], 2**62, [0, 1]),
        (["Fraud ", "ok", "FRAUD"], " fraud", [1, 0, 1]),
        (["007", "7"], "7", [0, 1]),
        (["ok", "ok"], "fraud", [0, 0]),
        (["None", "card"], "card", [0, 1]),
    ],
)
def test_a_named_positive(labels, positive, expected):
    assert read(log(labels), positive=positive).labels == expected


@pytest.mark.parametrize("options", [{}, {"one_vs_rest": True}, {"negative": "ok"}])
def test_a_positive_that_matches_nothing(options):
    message = refusal(log(["fraud", "ok"]), positive="frad", missing="drop", **options)
    says(message, "No row has the positive label 'frad'", "Did you mean 'fraud'?")


def test_a_third_value():
    labels = log(["fraud", "ok", "pending", "clean"])
    says(refusal(labels, positive="fraud"), "'pending'", "negative", "one_vs_rest")
    assert read(labels, positive="fraud", one_vs_rest=True).labels == [1, 0, 0, 0]
    named = {"positive": "fraud", "negative": ["ok", "Clean"]}
    says(refusal(labels, **named), "1 missing value", "'pending'", "row 3")
    assert read(labels, **named, missing="drop").scores == [0, 1, 3]


def test_a_negative_that_matches_nothing_warns():
    rows = read(log(["a", "b", "c"]), positive="a", negative=["b", "d"], missing="drop")
    says(rows.provenance.warnings[0], "negative label 'd'")


def test_values_are_checked_over_all_files(tmp_path):
    write(tmp_path / "a.parquet", log(["fraud", "ok"]))
    write(tmp_path / "b.parquet", log(["fraud", "pending"]))
    says(refusal(tmp_path, positive="fraud"), "'ok'", "'pending'")


def test_values_are_checked_over_selected_rows_only(tmp_path):
    labels = pa.array(["fraud", "ok", "pending"]).dictionary_encode()
    path = write(tmp_path / "a.parquet", log(labels))
    assert read(path, positive="fraud", where="s<2").labels == [1, 0]


def test_files_may_spell_the_same_labels_differently(tmp_path):
    for name, labels in enumerate([[True, False], [1, 0], ["yes", "no"], [1.0, 0.0]]):
        write(tmp_path / f"{name}.parquet", log(labels))
    assert read(tmp_path).labels == [1, 0] * 4


@pytest.mark.parametrize(
    "labels",
    [
        [True, None, False],
        [1, None, 0],
        [1, np.nan, 0],
        [1, np.nan, -1],
        ["yes", None, "no"],
        ["yes", np.nan, "no"],
        ["yes", " ", "no"],
        pa.DictionaryArray.from_arrays([0, 1, 2], ["yes", None, "no"]),
        np.ma.array([True, True, False], mask=[False, True, False]),
    ],
)
def test_missing_labels(labels):
    says(refusal(log(labels)), "'y' has 1 missing value", "row 2")
    assert read(log(labels), missing="drop").labels == [1, 0]


def test_a_score_given_as_the_label_gets_a_short_message():
    message = refusal(log(np.linspace(0, 1, 5000)))
    says(message, "and more")
    assert len(message) < 600


def test_a_late_positive_is_found_among_many_other_values():
    assert sum(read(log(list(range(100))), positive=99, one_vs_rest=True).labels) == 1


def test_predictions_share_the_labels_values():
    columns = log(["spam", "ham"], a=["HAM", "spam"], b=["spam", "spam"], c=["spam", "eggs"])
    rows = read(columns, predicted=("a", "b"), positive="spam")
    assert (rows.models, rows.provenance.hard_predictions) == ([[0, 1], [1, 1]], True)
    says(refusal(columns, predicted=("c",), positive="spam"), "'c' also 'eggs'")
    # An outlier detector's -1 means "flagged", which is not the negative class.
    says(refusal(log([1, 0], p=[-1, 1]), predicted=("p",)), "'p' also '-1'")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"positive": [1, 2]}, "one label value"),
        ({"positive": " "}, "must be a label value"),
        ({"positive": 1, "negative": "yes"}, "both positive and negative"),
        ({"negative": 0, "one_vs_rest": True}, "not both"),
        ({"missing": "skip"}, '"error" or "drop"'),
        ({"label": None}, "Give either label"),
        ({"scores": ()}, "Give either score"),
        ({"weight": SCORES}, "name of a column"),
        ({"label": "t"}, "cannot be a label"),
    ],
)
def test_options_that_make_no_sense(options, words):
    says(refusal(log(LABELS, t=pa.array(LABELS, pa.timestamp("s"))), **options), words)
