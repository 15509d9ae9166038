"""`ss.scorer` in scikit-learn's own searches, against its own scorers."""

import math
import pickle

import numpy as np
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, f1_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.multioutput import MultiOutputClassifier

import scoresweep as ss

X, Y = make_classification(200, 5, random_state=0, flip_y=0.2)
WEIGHTS = np.random.default_rng(0).uniform(1, 9, len(Y))
WORDS = np.array(["fraud", "ok"])[Y]


@pytest.mark.parametrize(
    ("ours", "theirs", "model"),
    [
        ("roc_auc", "roc_auc", LogisticRegression),
        ("roc_auc", "roc_auc", RidgeClassifier),
        ("log_loss", "neg_log_loss", LogisticRegression),
        ("accuracy(threshold=0)", "accuracy", RidgeClassifier),
    ],
)
@pytest.mark.parametrize("labels", [Y, WORDS, 5 - 3 * Y], ids=["0 and 1", "words", "2 and 5"])
def test_it_agrees_with_scikit_learn(ours, theirs, model, labels):
    positive = labels[0] if ours.startswith("accuracy") else None
    scorers = pickle.loads(pickle.dumps(ss.scorer(ours, positive=positive))), theirs
    found = [cross_val_score(model(), X, labels, scoring=each, cv=2) for each in scorers]
    np.testing.assert_allclose(*found, rtol=1e-12)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_with_weights_and_several_scorers(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        model, theirs = LogisticRegression(), get_scorer("average_precision")
        if routing:
            model.set_fit_request(sample_weight=True)
            theirs.set_score_request(sample_weight=True)
        scoring = {"ours": ss.scorer("average_precision"), "theirs": theirs}
        search = GridSearchCV(model, {"C": [0.01, 1]}, scoring=scoring, refit=False, cv=2)
        found = search.fit(X, Y, sample_weight=WEIGHTS).cv_results_
    np.testing.assert_allclose(found["mean_test_ours"], found["mean_test_theirs"], rtol=1e-12)


def test_what_is_better_when_lower_is_negated():
    model = LogisticRegression().fit(X, Y)
    flagged = model.predict(X) == 1
    cost = 5 * np.sum(~flagged & (Y == 1)) + np.sum(flagged & (Y == 0))
    assert ss.scorer("cost(threshold=0.5)", costs={"fn": 5, "fp": 1})(model, X, Y) == -cost


@pytest.mark.parametrize("name", ["roc_auc", "fnr(threshold=0.5)"])
def test_undefined_is_the_worst(name):
    model = LogisticRegression().fit(X, WORDS)
    assert ss.scorer(name, positive="ok")(model, X[Y == 0], WORDS[Y == 0]) == -math.inf


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ss.scorer("recal(top=1)"), "Did you mean 'recall'"),
        (lambda: ss.scorer("macro(f2)"), "no metric 'f2'"),
        (lambda: ss.scorer("macro(f1)", positive=1), "no use"),
        (lambda: ss.scorer("best(cost)"), "needs `costs`"),
        (lambda: ss.scorer("ks")(LinearRegression().fit(X, Y), X, Y), "classifier"),
        (lambda: ss.scorer("ks")(RidgeClassifier().fit(X, WORDS), X, Y), "fitted on 'fraud'"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ss.InputError, match=words):
        call()


@pytest.mark.parametrize("model", [LogisticRegression, RidgeClassifier])
def test_the_positive_class_is_named_or_plain(model):
    features, labels = [[1], [2], [3], [4], [5]], ["ok", "fraud", "ok", "ok", "fraud"]
    fitted = model().fit(features, labels)
    assert ss.scorer("average_precision", positive="fraud")(fitted, features, labels) == 0.75
    of_ok = ss.scorer("average_precision", positive="OK")(fitted, features, labels)
    assert of_ok == pytest.approx(average_precision_score([1, 0, 1, 1, 0], [5, 4, 3, 2, 1]))
    for positive in (None, "stolen"):
        with pytest.raises(ss.InputError, match="positive='fraud'"):
            ss.scorer("average_precision", positive=positive)(fitted, features, labels)


@pytest.mark.parametrize(
    ("ours", "theirs", "labels"),
    [
        (ss.scorer("f1(threshold=0.5)"), "f1", Y),
        (ss.scorer("macro(f1)"), "f1_macro", Y),
        (ss.scorer("mcc(threshold=0.5)"), "matthews_corrcoef", Y),
        (
            ss.scorer("f1(threshold=0.5)", positive="fraud"),
            make_scorer(f1_score, pos_label="fraud"),
            WORDS,
        ),
    ],
)
def test_tuning_a_threshold(ours, theirs, labels):
    tuned, expected = (
        TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, thresholds=9, cv=2)
        for scoring in (ours, theirs)
    )
    assert tuned.fit(X, labels).best_threshold_ == expected.fit(X, labels).best_threshold_
    assert tuned.best_score_ == pytest.approx(expected.best_score_)


def test_an_area_cannot_tune_a_threshold():
    with pytest.raises(ss.InputError, match="cannot tune"):
        TunedThresholdClassifierCV(LogisticRegression(), scoring=ss.scorer("roc_auc")).fit(X, Y)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("macro(f1)", "f1_macro"),
        ("accuracy", "accuracy"),
        ("log_loss", "neg_log_loss"),
        ("macro(roc_auc)", "roc_auc_ovr"),
        ("pairwise(roc_auc)", "roc_auc_ovo"),
    ],
)
def test_names_of_many_classes(ours, theirs):
    labels = np.where(X[:, 1] > 0.5, "stolen", WORDS)
    model = LogisticRegression().fit(X, labels)
    assert ss.scorer(ours)(model, X, labels) == pytest.approx(get_scorer(theirs)(model, X, labels))


@pytest.mark.parametrize(
    ("ours", "theirs"), [("macro(f1)", "f1_macro"), ("macro(roc_auc)", "roc_auc")]
)
def test_several_labels(ours, theirs):
    labels = np.column_stack([Y, X[:, 1] + WEIGHTS > 5])
    model = MultiOutputClassifier(LogisticRegression()).fit(X, labels)
    assert ss.scorer(ours)(model, X, labels) == pytest.approx(get_scorer(theirs)(model, X, labels))
