"""`ss.scorer` in scikit-learn's own searches, against its own scorers."""

import math
import pickle

import numpy as np
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score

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
    scorers = pickle.loads(pickle.dumps(ss.scorer(ours))), theirs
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
    assert ss.scorer(name)(model, X[Y == 0], WORDS[Y == 0]) == -math.inf


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ss.scorer("recal(top=1)"), "Did you mean 'recall'"),
        (lambda: ss.scorer("best(cost)"), "needs `costs`"),
        (lambda: ss.scorer("ks")(LinearRegression().fit(X, Y), X, Y), "classifier"),
        (lambda: ss.scorer("ks")(RidgeClassifier().fit(X, WORDS), X, Y), "fitted on 'fraud'"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ss.InputError, match=words):
        call()
