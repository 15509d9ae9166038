"""Every figure of many classes, against scikit-learn and against a naive count."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

import scoresweep as ss
from tests.shared import REAL, needs_shared

AVERAGES = ("macro", "weighted", "micro")


def generated(seed, ties):
    """Return labels with every class, their probabilities, and weights or None."""
    rng = np.random.default_rng(seed)
    classes, rows = rng.integers(3, 7), rng.integers(8, 60)
    label = rng.permutation(np.append(np.arange(classes), rng.integers(0, classes, rows - classes)))
    raw = rng.integers(1, 4, (rows, classes)) if ties else rng.random((rows, classes))
    raw = raw + (label[:, None] == np.arange(classes)) * rng.integers(0, 2, (rows, 1))
    weight = rng.choice([0.5, 1, 7], rows) if seed % 2 else None
    return label, raw / raw.sum(1, keepdims=True), weight


def expected(label, scores, weight):
    guess, own = scores.argmax(1), {"sample_weight": weight}
    found = {
        "accuracy": sk.accuracy_score(label, guess, **own),
        "balanced_accuracy": sk.balanced_accuracy_score(label, guess, **own),
        "mcc": sk.matthews_corrcoef(label, guess, **own),
        "kappa": sk.cohen_kappa_score(label, guess, **own),
    }
    for how in AVERAGES:
        own["average"] = how
        found[f"{how}(f1)"] = sk.f1_score(label, guess, **own)
        found[f"{how}(recall)"] = sk.recall_score(label, guess, **own)
        found[f"{how}(roc_auc)"] = sk.roc_auc_score(label, scores, multi_class="ovr", **own)
        found[f"{how}(average_precision)"] = sk.average_precision_score(label, scores, **own)
    if weight is None:
        found["pairwise(roc_auc)"] = sk.roc_auc_score(label, scores, multi_class="ovo")
    return found


def assert_has(result, figures):
    assert {name: result.metric(name) for name in figures} == pytest.approx(figures, abs=1e-12)


def matrix(result):
    return np.column_stack(result.matrix().columns[1:])


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.booleans())
def test_one_class_in_each_row(seed, ties):
    label, scores, weight = generated(seed, ties)
    result = ss.evaluate_classes(label=label, scores=scores, weight=weight)
    assert_has(result, expected(label, scores, weight))
    assert_has(result, {"log_loss": sk.log_loss(label, scores, sample_weight=weight)})
    cells = sk.confusion_matrix(label, scores.argmax(1), sample_weight=weight)
    np.testing.assert_allclose(matrix(result), cells, rtol=1e-12)
    hard = ss.evaluate_classes(label=label, predicted=scores.argmax(1), weight=weight)
    assert hard.matrix() == result.matrix()
    assert hard.table() == result.table().drop_columns(["roc_auc", "average_precision"])
    alone = ss.evaluate(score=scores[:, 1], label=label == 1, weight=weight)
    assert result[1].curve() == alone.curve()


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 4))
def test_a_tie_at_the_kth_place_counts_in_proportion(seed, k):
    label, scores, _ = generated(seed, ties=True)
    credits = [
        min(max(Fraction(k - int((row > row[own]).sum()), int((row == row[own]).sum())), 0), 1)
        for own, row in zip(label, scores, strict=True)
    ]
    result = ss.evaluate_classes(label=label, scores=scores)
    assert_has(result, {f"accuracy(k={k})": float(sum(credits) / len(credits))})


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_weighted_pairs_are_those_of_repeated_rows(seed):
    label, scores, _ = generated(seed, ties=True)
    times = np.random.default_rng(seed).integers(1, 4, len(label))
    area = sk.roc_auc_score(label.repeat(times), scores.repeat(times, 0), multi_class="ovo")
    result = ss.evaluate_classes(label=label, scores=scores, weight=times)
    assert_has(result, {"pairwise(roc_auc)": area})


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.booleans())
def test_several_labels_in_each_row(seed, as_lists):
    _, scores, weight = generated(seed, ties=True)
    truth = np.random.default_rng(seed).random(scores.shape) < 0.4
    truth[:2] = [[True], [False]]
    names = list("abcdef"[: scores.shape[1]])
    label = [[names[c] for c in np.flatnonzero(row)] for row in truth] if as_lists else truth
    given = {"label": label, "scores": scores, "classes": names, "weight": weight}
    result, flagged = ss.evaluate_classes(threshold=0.25, **given), scores >= 0.25
    figures = {"accuracy": sk.accuracy_score(truth, flagged, sample_weight=weight)}
    for how in AVERAGES:
        own = {"average": how, "sample_weight": weight}
        figures[f"{how}(f1)"] = sk.f1_score(truth, flagged, **own)
        figures[f"{how}(roc_auc)"] = sk.roc_auc_score(truth, scores, **own)
    assert_has(result, figures)


@needs_shared
def test_public_predictions_of_four_classes():
    log, classes = pq.read_table(REAL / "hpc_cv.parquet"), ["VF", "F", "M", "L"]
    result = ss.evaluate_classes(REAL / "hpc_cv.parquet", label="obs", scores=classes)
    label = np.array([classes.index(each) for each in log["obs"].to_pylist()])
    scores = np.column_stack([log[each] for each in classes])
    assert_has(result, expected(label, scores, None))
    assert_has(result, {"accuracy(k=2)": sk.top_k_accuracy_score(label, scores, k=2)})
    assert (list(result), result.warnings) == (classes, [])


def test_a_class_with_no_value_is_named_unless_it_has_no_rows():
    with warnings.catch_warnings(action="error"):
        result = ss.evaluate_classes(label=[0, 1, 1], scores=[[5, 1, 0], [1, 5, 0], [6, 4, 0]])
    assert result.metric("macro(roc_auc)") == 0.75
    never_predicted = ss.evaluate_classes(label=[0, 2], predicted=[0, 0])
    document = never_predicted.to_dict(["macro(precision)"])
    assert "the class 2" in document["undefined"]["macro(precision)"]
    assert result.metric("weighted(roc_auc)") == pytest.approx(5 / 6)
    assert math.isnan(result.metric("log_loss"))
