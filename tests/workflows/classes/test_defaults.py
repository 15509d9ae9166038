"""Input whose meaning is unclear is refused, and a figure with no value is undefined."""

import math

import pytest

import scoresweep as ss


def test_several_labels_with_logits_need_a_threshold():
    logits = {"label": [[1, 0], [0, 1], [1, 1]], "scores": [[0.3, -2], [-1, 0.3], [0.3, 4]]}
    with pytest.raises(ss.InputError, match="for logits, 0"):
        ss.evaluate_classes(**logits)
    assert ss.evaluate_classes(**logits, threshold=0).metric("micro(recall)") == 1
    assert ss.evaluate_classes(label=[0, 1], scores=[[3, -2], [-1, 0.3]]).metric("accuracy") == 1


def test_mcc_is_undefined_when_one_class_is_always_predicted():
    assert math.isnan(ss.evaluate_classes(label=[0, 1, 2], predicted=[1, 1, 1]).metric("mcc"))


def test_scores_that_are_no_distribution_have_no_log_loss():
    assert math.isnan(ss.evaluate_classes(label=[0, 1], scores=[[1, 1], [1, 1]]).metric("log_loss"))


def test_classes_that_differ_by_case():
    misspelt = {"label": ["cat", "dog"], "predicted": ["Cat", "dog"]}
    with pytest.raises(ss.InputError, match="'Cat' and 'cat'"):
        ss.evaluate_classes(**misspelt)
    assert ss.evaluate_classes(**misspelt, classes=["cat", "dog"]).metric("accuracy") == 1
    letters = ss.evaluate_classes(label=["a", "A"], predicted=["a", "a"])
    assert letters.metric("accuracy") == 0.5
