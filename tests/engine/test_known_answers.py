"""Small logs whose answers can be worked out by hand."""

import math

import numpy as np
import pyarrow as pa
import pytest

import scoresweep as ss
from tests.logs import write

FOUR = [0.9, 0.7, 0.4, 0.2]
ALTERNATE = [1, 0, 1, 0]
INF = math.inf


@pytest.fixture(params=["parquet", "arrays"])
def evaluate(request, tmp_path):
    def run(s, y, w=None, column="score", **options):
        columns = {"s": s, "y": y} | ({} if w is None else {"w": w})
        source = write(tmp_path / "log.parquet", columns) if request.param == "parquet" else columns
        weight = None if w is None else "w"
        return ss.evaluate(source, label="y", weight=weight, **{column: "s"}, **options)

    return run


def cells(point):
    return point.tp, point.fp, point.fn, point.tn


def test_six_probabilities_at_three_thresholds(evaluate):
    result = evaluate([0.6, 0.75, 0.2, 0.8, 0.4, 0.1], [1, 1, 0, 1, 0, 0])
    assert (result.roc_auc, result.distinct_scores) == (1, 6)
    low, middle, high = map(result.at, (0.3, 0.5, 0.7))
    assert (cells(low), low.accuracy, low.precision, low.recall) == ((3, 1, 0, 2), 5 / 6, 0.75, 1)
    assert (cells(middle), middle.accuracy) == ((3, 0, 0, 3), 1)
    assert (cells(high), high.precision, high.recall) == ((2, 0, 1, 3), 1, 2 / 3)


@pytest.mark.parametrize(
    ("predicted", "expected", "accuracy"),
    [([1, 1, 1, 0, 0], (2, 1, 1, 1), 0.6), ([0, 0, 1, 0, 1], (2, 0, 1, 2), 0.8)],
)
def test_hard_predictions(evaluate, predicted, expected, accuracy):
    point = evaluate(predicted, [0, 1, 1, 0, 1], column="predicted").at(0.5)
    assert (cells(point), point.accuracy) == (expected, accuracy)


@pytest.mark.parametrize(
    ("counts", "accuracy", "precision", "recall", "fpr"),
    [
        ((3, 0, 1, 4), 0.875, 1, 0.75, 0),
        ((4, 2, 0, 2), 0.75, 2 / 3, 1, 0.5),
        ((12, 8, 3, 77), 0.89, 0.6, 0.8, 8 / 85),
    ],
)
def test_text_predictions(evaluate, counts, accuracy, precision, recall, fpr):
    predicted = np.repeat(["malignant", "malignant", "benign", "benign"], counts).tolist()
    label = np.repeat(["malignant", "benign", "malignant", "benign"], counts).tolist()
    point = evaluate(predicted, label, column="predicted", positive="malignant").at(0.5)
    assert cells(point) == counts
    assert (point.accuracy, point.precision, point.recall) == (accuracy, precision, recall)
    assert point.fpr == fpr


def test_the_whole_curve(evaluate):
    result = evaluate(FOUR, ALTERNATE)
    assert (result.roc_auc, result.gini, result.ks) == (0.75, 0.5, 0.5)
    assert result.average_precision == pytest.approx(5 / 6, rel=1e-15)
    assert result.curve().to_pydict() == {
        "threshold": FOUR,
        "tp": [1, 1, 2, 2],
        "fp": [0, 1, 1, 2],
        "fn": [1, 1, 0, 0],
        "tn": [2, 1, 1, 0],
        "precision": [1, 0.5, 2 / 3, 0.5],
        "recall": [0.5, 0.5, 1, 1],
        "fpr": [0, 0.5, 0.5, 1],
    }
    assert result.curve_reader().read_all() == result.curve()


@pytest.mark.parametrize(
    ("scores", "labels", "roc_auc", "average_precision", "distinct"),
    [
        pytest.param([0.7, 0.7, 0.7, 0.2], ALTERNATE, 0.75, 2 / 3, 2, id="a tie across classes"),
        pytest.param([4e-12, 3e-12, 2e-12, 1e-12], ALTERNATE, 0.75, 5 / 6, 4, id="tiny gaps"),
        pytest.param([INF, INF, 0.4, -INF], ALTERNATE, 0.625, 7 / 12, 3, id="infinities"),
        pytest.param([0.0, -0.0, -0.0, 0.0], ALTERNATE, 0.5, 0.5, 1, id="minus zero"),
        pytest.param([0.3] * 4, [1, 0, 0, 0], 0.5, 0.25, 1, id="constant"),
    ],
)
def test_areas(evaluate, scores, labels, roc_auc, average_precision, distinct):
    result = evaluate(scores, labels)
    assert (result.roc_auc, result.distinct_scores) == (roc_auc, distinct)
    assert result.average_precision == pytest.approx(average_precision, rel=1e-15)
    assert (result.ks == 0) == (distinct == 1)


def test_a_score_equal_to_the_threshold_is_flagged(evaluate):
    assert cells(evaluate([0.9, 0.5, 0.5, 0.2], ALTERNATE).at(0.5)) == (2, 1, 0, 1)


def test_a_typed_threshold_meets_float32(evaluate):
    point = evaluate(pa.array(FOUR, pa.float32()), ALTERNATE).at(0.7)
    assert (cells(point), point.threshold) == ((1, 1, 1, 1), float(np.float32(0.7)))


def test_one_class_is_undefined(evaluate):
    result = evaluate(FOUR, [0] * 4)
    point = result.at(0.5)
    assert (result.positives, cells(point), point.precision) == (0, (0, 2, 0, 2), 0)
    assert all(map(math.isnan, (result.roc_auc, result.ks, result.average_precision, point.recall)))


def test_a_null_label_can_be_dropped(evaluate):
    result = evaluate(FOUR, [True, None, True, False], missing="drop")
    assert (result.rows, result.dropped, result.roc_auc) == (3, 1, 1)


def test_text_labels(evaluate):
    assert evaluate(FOUR, ["fraud", "ok", "fraud", "ok"], positive="fraud").roc_auc == 0.75


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (([0.9, math.nan, 0.4, 0.2], ALTERNATE), ["'s'", "drop"]),
        ((FOUR, [True, None, True, False]), ["'y'", "drop"]),
        ((FOUR, ["fraud", "ok", "fraud", "ok"]), ["fraud", "ok", "positive"]),
        ((pa.array([], pa.float64()), pa.array([], pa.int8())), ["row"]),
        ((FOUR, ALTERNATE, [1.0, -1.0, 1.0, 1.0]), ["'w'", "-1"]),
        ((FOUR, ALTERNATE, [1e308] * 4), ["weights", "Scale"]),
    ],
)
def test_refusals(evaluate, columns, words):
    with pytest.raises(ss.InputError) as caught:
        evaluate(*columns)
    assert [word for word in words if word not in str(caught.value)] == []


def test_a_weight_of_zero_makes_no_threshold(evaluate):
    result = evaluate([0.9, 0.8, 0.5, 0.3], [0, 1, 0, 1], [0.0, 1.0, 1.0, 1.0])
    assert (result.roc_auc, result.distinct_scores) == (0.5, 3)
    assert result.average_precision == pytest.approx(5 / 6, rel=1e-15)


def test_float32_weights_add_up_in_float64(evaluate):
    weights = pa.array([2**24, 1, 1, 1, 1], pa.float32())
    result = evaluate([0.9, 0.8, 0.7, 0.6, 0.5], [0, 1, 0, 0, 0], weights)
    assert result.roc_auc == 3 / (2**24 + 3)
    assert cells(result.at(0)) == (1, 2**24 + 3, 0, 0)


@pytest.mark.parametrize("scale", [1, 2.0**-1000, 2.0**900])
def test_downsampled_negatives(evaluate, scale):
    result = evaluate(FOUR, ALTERNATE, [scale * w for w in (1.0, 10.0, 1.0, 10.0)])
    assert (result.rows, result.roc_auc, result.ks) == (4, 0.75, 0.5)
    assert result.average_precision == pytest.approx(7 / 12, rel=1e-15)
    point = result.at(0.4)
    assert (cells(point), point.precision) == ((2 * scale, 10 * scale, 0, 10 * scale), 1 / 6)


@pytest.mark.parametrize("distinct", [1, 10**6])
def test_long_sums_of_weights_do_not_drift(distinct):
    rows = 10**6
    scores = np.arange(rows) % distinct / distinct
    result = ss.evaluate(score=scores, label=np.zeros(rows, bool), weight=np.full(rows, 1 / 0.03))
    assert result.at(0).fp == pytest.approx(rows / 0.03, rel=1e-15)
    assert result.curve(["tn"])["tn"][-1].as_py() == 0
