"""Small logs whose decisions can be worked out by hand, and figures that others published."""

import math
from statistics import NormalDist

import pytest

import scoresweep as ss
from tests.shared import REAL, expected, needs_shared

FOUR = [0.9, 0.7, 0.4, 0.2]
ALTERNATE = [1, 0, 1, 0]


def cells(point):
    return point.threshold, point.tp, point.fp, point.fn, point.tn


@pytest.mark.parametrize(
    ("score", "label", "name", "value"),
    [
        pytest.param([0.6, 0.6, 0.1], [1, 0, 0], "best(f1)", 2 / 3, id="a tie is not split"),
        pytest.param(
            [0.9, 0.9, 0.6, 0.6, 0.3, 0.3], [1, 0] * 3, "recall(fpr<=0.7)", 2 / 3, id="straight"
        ),
        ([0.9, 0.5, 0.5, 0.5], [1, 1, 0, 0], "precision(top=2)", 2 / 3),
        ([0.9, 0.5, 0.5, 0.5], [1, 1, 0, 0], "recall(top=2)", 2 / 3),
        (FOUR, ALTERNATE, "partial_auc(max_fpr=0.5)", 0.25),
        (FOUR, ALTERNATE, "roc_auc(max_fpr=0.5)", 2 / 3),
        (FOUR, ALTERNATE, "lift(top=25%)", 2),
        (FOUR, ALTERNATE, "precision(top=1000)", 0.5),
        (FOUR, ALTERNATE, "fbeta(beta=2, threshold=0.4)", 10 / 11),
        (FOUR, ALTERNATE, "brier", (0.01 + 0.49 + 0.36 + 0.04) / 4),
        ([1.0, 0.0], [1, 0], "log_loss", 0),
        pytest.param([1.0, 0.5], [0, 1], "log_loss", math.inf, id="certain and wrong"),
        ([1.5, 0.5], [1, 0], "log_loss", math.nan),
        ([0.5, -0.1], [1, 0], "brier", math.nan),
        (FOUR, [0, 1, 0, 1], "recall(precision>=0.9)", math.nan),
        (FOUR, [0] * 4, "partial_auc(max_fpr=0.5)", math.nan),
        (FOUR, ALTERNATE, "positives", 2),
    ],
)
def test_metrics(score, label, name, value):
    actual = ss.evaluate(score=score, label=label).metric(name)
    assert type(actual) is float
    assert actual == pytest.approx(value, rel=1e-15, nan_ok=True)


def test_precision_is_not_monotonic():
    point = ss.evaluate(score=FOUR, label=ALTERNATE).best("recall", ["precision>=0.6"])
    assert cells(point) == (0.4, 2, 1, 0, 1)


def test_no_threshold_is_precise_enough():
    with pytest.raises(ss.Infeasible, match=r"precision>=0.9.*threshold 0.2.*precision is 0.5"):
        ss.evaluate(score=FOUR, label=[0, 1, 0, 1]).best("recall", ["precision>=0.9"])


def test_a_floor_above_one_is_infeasible():
    with pytest.raises(ss.Infeasible, match="precision is 1"):
        ss.evaluate(score=FOUR, label=ALTERNATE).best("recall", ["precision>=90"])


def test_a_goal_that_is_undefined_everywhere():
    with pytest.raises(ss.Infeasible, match="0 positives"):
        ss.evaluate(score=FOUR, label=[0] * 4).best("recall")


def test_the_second_fraud_is_not_worth_two_more_reviews():
    costs = ss.Costs(tp=5, fp=5, fn_amount=1)
    point = ss.evaluate(score=FOUR, label=ALTERNATE, amount=[100, 40, 8, 70], costs=costs).best(
        "cost"
    )
    assert (*cells(point), point.cost, point.amount_recall) == (0.9, 1, 0, 1, 2, 13, 100 / 108)


def test_flagging_nothing_can_be_best():
    result = ss.evaluate(score=FOUR, label=ALTERNATE, costs=ss.Costs(tp=5, fp=5, fn=1))
    assert cells(result.best("cost")) == (None, 0, 0, 2, 2)
    assert result.best("cost") == result.at(None)


def test_delong_with_ties():
    result = ss.evaluate(score=[0.9, 0.5, 0.5, 0.5, 0.5, 0.1], label=[1, 1, 1, 0, 0, 0])
    actual, gini = (result.interval(name, method="delong") for name in ("roc_auc", "gini"))
    assert result.roc_auc == 7 / 9
    assert (round(actual.low, 6), actual.high, actual.method) == (0.469799, 1, "delong")
    assert (gini.low, gini.high) == (2 * actual.low - 1, 1)


@pytest.mark.parametrize(
    ("score", "label", "name", "reason"),
    [
        (FOUR, [0] * 4, "roc_auc", "no row is positive"),
        (FOUR, [1] * 4, "roc_auc(max_fpr=0.1)", "no row is negative"),
        (FOUR, [0] * 4, "recall(fpr<=0.5)", "no row is positive"),
        (FOUR, [0] * 4, "lift(top=2)", "no row is positive"),
        (FOUR, ALTERNATE, "precision(threshold=2)", "nothing is flagged"),
        (FOUR, ALTERNATE, "mcc(threshold=0)", "every row is flagged"),
        (FOUR, [0, 1, 0, 1], "recall(precision>=0.9)", "no threshold meets the constraints"),
        ([3, 2, 1, 0], ALTERNATE, "brier", "a score lies outside [0, 1]"),
    ],
)
def test_what_is_undefined_says_why_and_passes_nothing(score, label, name, reason):
    require = [f"{name} >= 0", f"{name} <= 0"]
    document = ss.evaluate(score=score, label=label).to_dict([], [name], True, require)
    assert (document["metrics"][name], document["undefined"][name]) == (None, reason)
    assert [(check["passed"], check["reason"]) for check in document["requirements"]] == [
        (False, reason)
    ] * 2
    assert document["intervals"][name]["low"] is None
    assert reason in document["intervals"][name]["warnings"][0]


ASAH = {"source": REAL / "asah.parquet", "label": "outcome", "positive": "Poor"}


@needs_shared
def test_the_figures_of_proc():
    wfns = ss.evaluate(score="wfns", **ASAH)
    narrow = wfns.interval("roc_auc", method="delong", level=2 * NormalDist().cdf(1) - 1)
    assert (narrow.high - wfns.roc_auc) ** 2 == pytest.approx(0.00146991470882363, rel=1e-12)
    assert wfns.metric("partial_auc(max_fpr=0.1)") == pytest.approx(0.0334417344173442, rel=1e-13)
    assert wfns.metric("roc_auc(max_fpr=0.1)") == pytest.approx(0.649693339038653, rel=1e-13)
    ndka = ss.evaluate(score="ndka", **ASAH).interval("roc_auc", method="delong")
    assert (ndka.low, ndka.high) == pytest.approx((0.501244999271703, 0.722670989888189), rel=1e-13)
    (test,) = ss.compare(
        scores=["s100b", "wfns"], metrics=["roc_auc"], **ASAH
    ).differences.to_pylist()
    z = test["difference"] / (test["high"] - test["difference"]) * NormalDist().inv_cdf(0.975)
    assert (z, test["p_value"]) == pytest.approx((2.20898359144091, 0.0271757822291882), rel=1e-12)
    assert test["winner"] == "wfns"


@needs_shared
def test_the_figures_of_yardstick():
    path = REAL / "two_class_example.parquet"
    result = ss.evaluate(path, score="Class1", label="truth", positive="Class1")
    assert result.metric("brier") == pytest.approx(0.10561859, abs=5e-9)
    assert result.metric("log_loss") == pytest.approx(0.328309649885314, rel=1e-13)


@needs_shared
@pytest.mark.parametrize("case", expected(REAL), ids=lambda case: f"{case['file']}-{case['score']}")
def test_losses_on_public_data(case):
    options = {name: case[name] for name in ("score", "label", "positive", "negative", "weight")}
    result = ss.evaluate(
        REAL / case["file"], missing="drop", one_vs_rest=case["negative"] is None, **options
    )
    wanted = {name: case.get(name) or math.nan for name in ("brier", "log_loss")}
    if (case["file"], case["score"]) == ("hpc_cv.parquet", "VF"):  # scikit-learn clips this one
        wanted["log_loss"] = 0.38902585
    actual = {name: result.metric(name) for name in wanted}
    assert actual == pytest.approx(wanted, rel=2e-8, nan_ok=True)
