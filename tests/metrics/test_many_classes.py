"""Multiclass and multilabel areas, decimals and the classes of errors, against scikit-learn."""

import warnings
from decimal import Decimal

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

import scoresweep as ss
from scoresweep import metrics
from tests.logs import shrunk

AREAS = ["roc_auc_score", "average_precision_score"]
AVERAGES = ["micro", "macro", "weighted", "samples", None]
THIRDS = np.full((3, 3), 1 / 3)


def outcome(module, name, *arguments, **options):
    """Return the value or the error, and whether there was a warning."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return getattr(module, name)(*arguments, **options), bool(caught)
        except (ValueError, TypeError, NotImplementedError) as error:
            return error, None


def assert_same(*call, **options):
    ours, warned = outcome(metrics, *call, **options)
    expected, expected_to_warn = outcome(sklearn.metrics, *call, **options)
    assert warned == expected_to_warn, (ours, expected)
    if isinstance(expected, Exception):
        assert isinstance(ours, ss.InputError)
        for kind in (ValueError, TypeError, NotImplementedError):
            assert isinstance(ours, kind) or not isinstance(expected, kind)
    else:
        assert type(ours) is (np.ndarray if np.ndim(expected) else float)
        np.testing.assert_allclose(ours, expected, rtol=1e-12, atol=1e-12)
    return ours


@pytest.mark.parametrize("name", AREAS)
@pytest.mark.parametrize("multilabel", [False, True])
@settings(max_examples=60)
@given(seed=st.integers(0, 2**32), average=st.sampled_from(AVERAGES))
def test_any_small_input(name, multilabel, seed, average):
    random = np.random.default_rng(seed)
    rows, classes = random.integers(3, 12), random.integers(3, 5)
    scores = random.integers(1, 4, (rows, classes)).astype(random.choice(["f4", "f8"]))
    options = {"average": average}
    if random.random() < 0.3:
        options["sample_weight"] = np.append(1, random.choice([0, 0.5, 3], rows - 1))
    if multilabel:
        truth = random.random((rows, classes)) < random.choice([0.05, 0.5, 0.5])
        if name == "roc_auc_score" and "sample_weight" not in options:
            options["max_fpr"] = random.choice([0.2, 0.5, 1])
    else:
        names = np.array(list("abcd")) if seed % 2 else np.array([-1, 2, 5, 9])
        truth, scores = random.choice(names[:classes], rows), scores / scores.sum(1, keepdims=True)
        if name == "roc_auc_score":
            options["multi_class"] = str(random.choice(["ovr", "ovo"]))
            options["labels"] = names[:classes] if random.random() < 0.7 else None
    assert_same(name, truth, scores, **options)


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_one_vs_one_with_ties_that_fill_several_slices(average):
    random = np.random.default_rng(0)
    truth = random.choice(4, 400, p=[0.1, 0.2, 0.3, 0.4])
    scores = random.integers(1, 3, (400, 4)) + np.eye(4)[truth]
    scores /= scores.sum(axis=1, keepdims=True)
    with shrunk(span_rows=16):
        area = assert_same("roc_auc_score", truth, scores, multi_class="ovo", average=average)
    assert 0.5 < area < 1


@pytest.mark.parametrize("name", AREAS)
def test_the_rows_of_several_batches(name, monkeypatch):
    monkeypatch.setattr(metrics.averages, "BATCH_ROWS", 50)
    random = np.random.default_rng(0)
    truth = np.column_stack([np.ones(60), np.zeros(60), random.random((60, 4)) < 0.4])
    scores = random.normal(size=truth.shape).round()  # with minus zero
    assert 0 < assert_same(name, truth, scores, average="samples") < 1


@pytest.mark.parametrize(
    ("truth", "scores", "options", "words"),
    [
        ([0, 1, 2], THIRDS, {}, 'multi_class="ovr"'),
        ([0, 1, 2], THIRDS, {"multi_class": "ovo", "average": None}, "'macro', 'weighted'"),
        ([0, 1, 2], 2 * THIRDS, {"multi_class": "ovr"}, "adds up to 2 at index 0"),
        ([0, 1, 1], THIRDS, {"multi_class": "ovr"}, "name all as the labels"),
        ([0, 1, 2], THIRDS, {"multi_class": "ovr", "labels": [0, 2, 1]}, "must rise"),
        ([0, 1, 3], THIRDS, {"multi_class": "ovr", "labels": [0, 1, 2]}, "the class 3"),
        ([[0, 1], [2, 0]], np.eye(2), {}, "more than 0 and 1"),
        (np.eye(2), [[1, 0], [0, np.nan]], {}, "NaN, first at index 1"),
        (csr_array(np.eye(2)), np.eye(2), {}, "dense"),
        ([b"a", b"b"], [0.1, 0.2], {}, "bytes"),
        ([0, 1], [0.1, 0.2], {"max_fpr": 2}, "at most 1"),
        ([0, 1], [Decimal(1), Decimal("NaN")], {}, "NaN, first at index 1"),
    ],
)
def test_both_refuse_with_one_class_of_error(truth, scores, options, words):
    assert words in str(assert_same("roc_auc_score", truth, scores, **options))


@pytest.mark.parametrize("name", metrics.__all__)
def test_decimals_are_scores(name):
    truth, digits = [0, 1, 1, 0, 1], ["0.1", "0.40", "0.4", "0.6", "0.9"]
    function = getattr(metrics, name)
    ours = function(truth, list(map(Decimal, digits)), sample_weight=[Decimal(2)] * 5)
    plain = function(truth, list(map(float, digits)), sample_weight=[2] * 5)
    if not isinstance(ours, tuple):
        ours, plain = [ours], [plain]
    for actual, expected in zip(ours, plain, strict=True):
        np.testing.assert_array_equal(np.asarray(actual, float), expected)


def test_decimals_that_share_a_float_stay_apart():
    low, high = Decimal("0.1"), Decimal("0.1000000000000000000001")
    assert metrics.roc_auc_score([0, 1], [low, high]) == 1
    assert metrics.precision_recall_curve([0, 1], [low, high])[2].tolist() == [low, high]
    assert metrics.roc_auc_score(np.eye(2), [[high, low], [low, high]], average="samples") == 1
