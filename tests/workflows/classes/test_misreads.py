"""Labels and scores that look like something else get the right figures, or a refusal."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics as sk

import scoresweep as ss

RNG = np.random.default_rng(0)
TRUTH = (RNG.random((60, 3)) < 0.4).astype(int)
SCORES = (RNG.random((60, 3)) + 0.4 * TRUTH) / 1.4
NAMES = ["a", "b", "c"]
LOG = pd.DataFrame(TRUTH, columns=NAMES).join(pd.DataFrame(SCORES, columns=["pa", "pb", "pc"]))
BY_NAME = {"a": "pa", "b": "pb", "c": "pc"}
LEANING = [[0.4, 0.3, 0.3], [0.3, 0.4, 0.3], [0.3, 0.3, 0.4]]


def accuracy(*source, **options):
    return ss.evaluate_classes(*source, **options).metric("accuracy")


def refused(words, *source, **options):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate_classes(*source, **options)


@pytest.mark.parametrize("label", [np.eye(3), [[0], [1], [2]], pd.get_dummies(NAMES)])
def test_one_hot_labels(label):
    refused("exactly one label", label=label, scores=LEANING)
    assert accuracy(label=label, scores=LEANING, threshold=0.35) == 1
    assert accuracy(label=label, scores=np.eye(3) * 0.9) == 1


def test_the_label_that_marks_padding():
    rows = {"label": [0, 1, -100], "predicted": [0, 1, 1]}
    refused("ignore=-100", **rows)
    refused("--ignore", label=[0, 1, -100], scores=LEANING)
    assert accuracy(**rows, classes=[-100, 0, 1]) == 2 / 3
    assert accuracy(label=[-100, -50], predicted=[-100, -50]) == 1
    document = ss.evaluate_classes(**rows, ignore=-100).to_dict()
    assert (document["metrics"]["accuracy"], document["left_out"]) == (1, {"ignored": 1})
    assert accuracy(label=["a", "A"], predicted=["b", "A"], ignore="a") == 1
    refused("rows with one label", label=TRUTH, scores=SCORES, ignore=-100)


@pytest.mark.parametrize("cell", ["['a','b']", '["a"]', "[0 1]", "[a, b]", "{a,b}", "[]"])
def test_a_printed_list_is_no_class(cell):
    refused("list written as text", label=[cell, "a"], predicted=["a", "a"])
    assert accuracy(label=[cell, "a"], predicted=["a", "a"], classes=[cell, "a"]) == 0.5


def test_brackets_alone_make_no_list():
    assert accuracy(label=["[CLS]", "(0, 5]"], predicted=["[CLS]", "(0, 5]"]) == 1


def test_lists_of_scores_in_a_csv_file(tmp_path):
    cells = ["[0.1, 0.9]", "[8.e-01 2.e-01]", None, "{0.7,0.3}", "[null, 0.2]"]
    pd.DataFrame({"y": [1, 0, 0, 1, 0], "p": cells, "q": 0.5}).to_csv(path := tmp_path / "a.csv")
    result = ss.evaluate_classes(path, label="y", scores="p", missing="drop")
    assert result.to_dict()["matrix"] == [[1, 0], [1, 1]]
    assert result[1].curve()["threshold"].to_pylist() == [0.9, 0.3, 0.2]
    refused("2 missing values", path, label="y", scores="p")
    refused("one value in each row", path, label="y", scores="q")
    refused("row 2 .* no list", {"y": [0, 1], "p": ["[1, 0]", "[1, x]"]}, label="y", scores="p")


def test_one_column_twice():
    refused("same column, 'a'", LOG, label="a", predicted="a")
    refused("same column, 'b'", LOG, label=["a", "b"], scores=["pa", "b"])


def test_codes_that_look_like_numbers(tmp_path):
    rows = {"label": ["250.0", "250.00"], "predicted": ["250.00", "250.0"]}
    refused("may be two codes", **rows)
    assert accuracy(**rows, classes=["250.0", "250.00"]) == 0
    assert accuracy(**rows, classes=["250.0", "401"]) == 1
    assert accuracy(label=["1", "2"], predicted=["1.0", "2.0"]) == 1
    for name, code in (("a", "250.0"), ("b", "250.00")):
        (tmp_path / f"{name}.csv").write_text(f"y,p,q\n{code},0.9,0.1\n")
    refused("may be two codes", tmp_path, label="y", scores={"250.0": "p", "401": "q"})
    assert accuracy(tmp_path, label="y", scores={"250.0": "p", "250.00": "q"}) == 0.5


@pytest.mark.parametrize("columns", [["a", "b"], None])
def test_frames_whose_indexes_conflict(columns):
    frame = pd.DataFrame([[1, 0], [0, 1]], columns=columns)
    refused("pandas indexes", label=frame[::-1], scores=frame * 0.9)
    refused("pandas indexes", label=frame[::-1], predicted=frame)
    assert accuracy(label=frame[::-1], scores=frame[::-1] * 0.9) == 1


@pytest.mark.parametrize("option", [{"missing": "drop"}, {"missing_label": "unknown"}])
@pytest.mark.parametrize("model", [{"scores": SCORES}, {"predicted": SCORES >= 0.5}])
def test_each_class_is_judged_where_its_label_is_known(option, model):
    known = np.random.default_rng(1).random((60, 3)) < 0.8
    known[0] = False
    label = np.where(known, TRUTH, np.nan)
    weight = np.arange(1.0, 61)
    refused("missing value", label=label, **model)
    result = ss.evaluate_classes(label=label, weight=weight, **model, **option)
    for number, row in enumerate(result.table().to_pylist()):
        rows = known[:, number]
        truth, scores = TRUTH[rows, number], SCORES[rows, number]
        cells = sk.confusion_matrix(truth, scores >= 0.5, sample_weight=weight[rows]).ravel()
        assert [row[name] for name in ("tn", "fp", "fn", "tp")] == cells.tolist()
        if "scores" in model:
            area = sk.roc_auc_score(truth, scores, sample_weight=weight[rows])
            assert row["roc_auc"] == pytest.approx(area)
    wrong = ((SCORES >= 0.5) != TRUTH) & known
    labelled = known.any(axis=1)
    assert result.metric("rows") == result.rows == labelled.sum()
    assert result.to_dict()["left_out"] == {"missing": 60 - labelled.sum()}
    right = np.average(~wrong.any(axis=1), weights=weight * labelled)
    assert result.metric("accuracy") == pytest.approx(right)
    assert result.metric("hamming_loss") == pytest.approx(sum(weight @ wrong) / sum(weight @ known))
    if "scores" in model:
        weights = np.repeat(weight, known.sum(axis=1))
        pooled = sk.roc_auc_score(TRUTH[known], SCORES[known], sample_weight=weights)
        assert result.metric("micro(roc_auc)") == pytest.approx(pooled)


def test_columns_of_labels_and_tables_of_outputs(tmp_path):
    expected = ss.evaluate_classes(label=TRUTH, scores=SCORES, classes=NAMES).table()
    LOG.astype({"a": bool}).to_csv(path := tmp_path / "a.csv")
    for scores in (BY_NAME, ["pa", "pb", "pc"]):
        assert ss.evaluate_classes(path, label=NAMES, scores=scores).table() == expected
    assert ss.evaluate_classes(LOG, label=NAMES[::-1], scores=BY_NAME).table() == expected
    outputs = [np.column_stack([1 - scores, scores]) for scores in SCORES.T]
    assert ss.evaluate_classes(label=TRUTH, scores=outputs, classes=NAMES).table() == expected
    refused("two columns", label=TRUTH, scores=[SCORES, SCORES])
    refused("column of 0 and 1", LOG, label=["a", "pc"], scores=["pa", "pb"])


def test_a_threshold_for_each_label():
    thresholds = {"c": 0.7, "a": 0.3, "b": 0.5}
    result = ss.evaluate_classes(LOG, label=NAMES, scores=BY_NAME, threshold=thresholds)
    flagged = SCORES >= [0.3, 0.5, 0.7]
    assert result.metric("macro(f1)") == pytest.approx(sk.f1_score(TRUTH, flagged, average="macro"))
    assert result.metric("hamming_loss") == pytest.approx(sk.hamming_loss(TRUTH, flagged))
    assert result.to_dict()["threshold"] == thresholds
    refused("one for each class", LOG, label=NAMES, scores=BY_NAME, threshold={"a": 0.3})


def test_rows_with_only_their_top_classes():
    tops = [{"a": -0.1, "b": -2.0}, {"c": -0.5, "a": -1.0}, {"b": -0.2, "c": -3.0}]
    entries = [[{"label": name, "score": score} for name, score in top.items()] for top in tops]
    for scores in (entries, pa.array(tops, pa.map_("string", "f8"))):
        result = ss.evaluate_classes(label=["a", "c", "a"], scores=scores, classes=NAMES)
        assert result.to_dict()["matrix"] == [[1, 1, 0], [0, 0, 0], [0, 0, 1]]
        assert (result.metric("accuracy(k=2)"), result["a"].roc_auc) == (2 / 3, 0.5)
        assert "ranked last" in " ".join(result.warnings)
        assert math.isnan(result.metric("log_loss"))


def test_means_are_over_the_classes_that_have_rows():
    result = ss.evaluate_classes(label=[0, 1, 1], scores=[LEANING[0], LEANING[1], LEANING[0]])
    assert result.metric("macro(f1)") == pytest.approx(2 / 3)
    assert result.metric("macro(recall)") == 0.75
    assert result.metric("macro(roc_auc)") == result.metric("pairwise(roc_auc)") == 0.75
    assert "No row is of the class 2" in result.warnings[0]


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa_and_hamming_loss(weights):
    label, predicted, weight = TRUTH.sum(axis=1), (SCORES >= 0.5).sum(axis=1), SCORES[:, 0]
    result = ss.evaluate_classes(label=label, predicted=predicted, weight=weight)
    value = result.metric(f"kappa(weights={weights})")
    options = {"weights": weights, "sample_weight": weight}
    assert value == pytest.approx(sk.cohen_kappa_score(label, predicted, **options))
    distances = abs(label[:, None] - predicted) ** (1 if weights == "linear" else 2)
    by_chance = np.average(distances, weights=np.outer(weight, weight))
    assert value == pytest.approx(1 - np.average(distances.diagonal(), weights=weight) / by_chance)
    loss = sk.hamming_loss(label, predicted, sample_weight=weight)
    assert result.metric("hamming_loss") == pytest.approx(loss)


def test_a_weighted_kappa_of_words_says_their_order():
    rows = {"label": ["low", "mid", "high"], "predicted": ["low", "high", "high"]}
    rows["metrics"] = ["kappa(weights=linear)"]
    assert "order 'high', 'low', 'mid'" in ss.evaluate_classes(**rows).to_dict()["warnings"][-1]
    named = ss.evaluate_classes(**rows, classes=["low", "mid", "high"]).to_dict()
    assert "order" not in " ".join(named["warnings"])
    assert named["metrics"]["kappa(weights=linear)"] == pytest.approx(2 / 3)
