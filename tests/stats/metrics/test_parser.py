"""Metric names, constraints and requirements as people type them."""

import contextlib
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.stats.metrics.parser import check_names
from tests.logs import COLUMNS, fraud_log

LOG = fraud_log(400, rate=0.2)


@pytest.fixture(scope="module")
def result():
    return ss.evaluate(LOG, **COLUMNS)


def refusal(call, *arguments, **options):
    with pytest.raises(ss.InputError) as caught:
        call(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (" ROC_AUC ", "roc_auc"),
        ("roc_auc()", "roc_auc"),
        ("Recall ( FPR <= 0.7% )", "recall(fpr<=0.007)"),
        ("recall(fpr<=7e-2)", "recall(fpr<=.07)"),
        ("recall(alerts<=50,precision>=90%)", "recall(precision>=0.9, alerts<=50)"),
        ("best(recall, fpr<=0.1)", "recall(fpr<=0.1)"),
        ("fbeta(threshold=0.1, beta=1)", "f1(threshold=0.1)"),
        ("best(fbeta(beta=1))", "best(f1)"),
        ("recall(fbeta(beta=1)>=0.6)", "recall(f1>=0.6)"),
        ("precision(top = 10 %)", "precision(top=40)"),
        ("recall(threshold=-inf)", "recall(top=100%)"),
    ],
)
def test_spellings(result, typed, plain):
    assert result.metric(typed) == result.metric(plain)
    assert result.to_dict(metrics=typed)["metrics"][typed] == result.metric(plain)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("roc_uac", "Did you mean 'roc_auc'"),
        ("auc", "Did you mean 'roc_auc'"),
        ("logloss", "Did you mean 'log_loss'"),
        ("precison(top=5)", "Did you mean 'precision'"),
        ("recall(fpr<=0.1, precison>=0.5)", "Did you mean 'precision'"),
        ("recall(treshold=0.5)", "Did you mean 'threshold'"),
        ("tnr(top=5)", "Did you mean 'specificity'"),
        ("zzz", "Use roc_auc"),
        ("recall", "recall(threshold=0.5)"),
        ("fbeta(beta=2)", "best(fbeta(beta=2))"),
        ("fbeta(threshold=0.5)", "needs a beta"),
        ("best()", "best(f1)"),
        ("best(roc_auc)", "whole log"),
        ("recall(fpr=0.01)", "<= or >="),
        ("recall(fpr==0.01)", "<= or >="),
        ("recall(fpr=<0.01)", "comparison"),
        ("recall(fpr<=5)", "write 5%"),
        ("recall(fpr<=0,01)", "'0,01'"),
        ("recall(alerts<=1,000)", "'1,000'"),
        ("recall(threshold=nan)", "not a number"),
        ("recall(threshold=0.5, top=3)", "only one"),
        ("recall(top=3, top=4)", "twice"),
        ("recall(top=0.01)", "top=1%"),
        ("recall(top=101%)", "100%"),
        ("roc_auc(max_fpr=0)", "above 0"),
        ("partial_auc", "max_fpr"),
        ("ks(threshold=0.5)", "no argument"),
        ("recall(fpr<=0.1", "Cannot read"),
        ("", "Cannot read"),
        ("__import__('os').getcwd()", "no metric"),
        ("a" * 2000, "limit of 1,000"),
        (None, "Expected a text"),
        ("cost(top=1)", "`costs`"),
        ("recall(amount_precision>=0.5)", "`amount`"),
        ("recall(alerts_per_day<=5)", "`time`"),
        ("empty_days", "`time`"),
        ("event_age_days", "`events`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_name_gets_its_remedy(result, name, words):
    assert words in refusal(result.metric, name)


PIECES = "recall best fbeta roc_auc fpr beta top threshold max_fpr ( ) , = <= > % - 0 1 .5 1e999"


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*PIECES.split(), " ", "\n", "²"]), max_size=9).map("".join))
def test_any_text_is_read_or_refused_by_name(text):
    for kind in ("metrics", "requirements", "constraints"):
        with contextlib.suppress(ss.InputError):  # any other error fails the test
            check_names(frozenset(), **{kind: f"recall({text})"})
        with contextlib.suppress(ss.InputError):
            check_names(frozenset(), **{kind: text})


def test_requirements(result):
    recall = result.metric("recall(fpr<=0.1)")
    texts = [f"recall(fpr<=0.1) {how} {recall!r}" for how in (">=", ">", "<=", "<", "==")]
    document = result.to_dict(require=[*texts, "dropped<=0", "roc_auc>99%"])
    passed = [check["passed"] for check in document["requirements"]]
    assert passed == [True, False, True, False, True, True, False]
    assert document["requirements"][0] == {"requirement": texts[0], "value": recall, "passed": True}


@pytest.mark.parametrize("text", ["roc_auc", "roc_auc = 1", "recall(fpr<=0.1)", "roc_auc => 1"])
def test_a_requirement_needs_its_comparison(result, text):
    assert "comparison" in refusal(result.to_dict, require=text)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda r: r.at("high"), "threshold must be a number"),
        (lambda r: r.at(math.nan), "threshold must be a number"),
        (lambda r: r.best("f1", confidence=95), "`confidence`"),
        (lambda r: r.best("f1", [0.9]), "Expected a text"),
        (lambda r: r.best("recall(fpr<=0.1)"), "subject_to"),
        (lambda r: r.interval("roc_auc", level=1), "`level`"),
        (lambda r: r.interval("ks", replicates=1), "`replicates`"),
        (lambda r: r.interval("ks", seed=-1), "`seed`"),
        (lambda r: r.interval("rows"), "counted"),
        (lambda r: r.gains(0), "`bins`"),
        (lambda r: r.calibration(2.5), "`bins`"),
        (lambda r: r.curve([]), "empty"),
        (lambda r: r.curve(["treshold"]), "Did you mean 'threshold'"),
    ],
)
def test_wrong_arguments(result, call, words):
    assert words in refusal(call, result)


def test_json_is_strict():
    result = ss.evaluate(score=[1.0, 0.5], label=[0, 1])
    document = result.to_dict([math.inf, 0.5], ["log_loss"], intervals=True)
    assert json.loads(json.dumps(document, allow_nan=False)) == document
    assert (document["metrics"]["log_loss"], document["points"][0]["threshold"]) == ("inf", "inf")
