"""Weights, counts and limits on scales that they were not meant to have."""

import numpy as np
import pytest

import scoresweep as ss
from scoresweep.stats.inference.intervals import standard_error
from scoresweep.stats.metrics.whole_log import RocAuc

RNG = np.random.default_rng(0)
LABELS = RNG.random(200) < 0.3
LOG = {
    "s": LABELS + RNG.normal(size=200),
    "t": LABELS + RNG.normal(size=200),
    "y": LABELS,
    "w": RNG.random(200) + 0.5,
    "a": RNG.random(200),
    "c": RNG.integers(0, 50, 200),
}
PRODUCTS = ["mcc", "youden", "lift", "balanced_accuracy"]


def scaled(power):
    return LOG | {"w": np.ldexp(LOG["w"], power)}


def evaluate(power, **options):
    return ss.evaluate(scaled(power), score="s", label="y", weight="w", amount="a", **options)


@pytest.mark.parametrize("power", [-990, -300, 300, 990])
def test_rates_have_the_same_digits_on_any_scale(power):
    plain, result = evaluate(0), evaluate(power)
    assert result.curve(PRODUCTS) == plain.curve(PRODUCTS)
    cells = {"tp": 12, "fp": 8, "fn": 3, "tn": 77}
    by_hand = ss.Confusion(**{name: count * 2.0**power for name, count in cells.items()})
    for name in PRODUCTS:
        assert result.best(name).threshold == plain.best(name).threshold
        assert getattr(by_hand, name) == getattr(ss.Confusion(**cells), name)


@pytest.mark.parametrize("power", [-320, 320])
@pytest.mark.parametrize("cluster", [None, "c"])
def test_intervals_hold_up_to_the_limit(power, cluster):
    plain, result = evaluate(0, cluster=cluster), evaluate(power, cluster=cluster)
    fixed = [f"{name}(threshold=0.5)" for name in ("mcc", "precision", "amount_recall")]
    for name in ("roc_auc", "roc_auc(max_fpr=0.2)", "lift(top=10%)", "best(mcc)", *fixed):
        actual, wanted = (log.interval(name, replicates=20) for log in (result, plain))
        assert (actual.low, actual.high) == pytest.approx((wanted.low, wanted.high))
    goal = "recall", ["precision>=0.4", "mcc>=0.1"], 0.9
    assert result.best(*goal).threshold == plain.best(*goal).threshold


@pytest.mark.parametrize("power", [-600, 600])
def test_squares_past_the_limit_are_refused(power):
    result = evaluate(power)
    for work in (
        result.gains,
        lambda: result.interval("roc_auc"),
        lambda: standard_error(result._result, RocAuc()),
        lambda: result.metric("roc_auc(max_fpr=0.2)"),
        lambda: result.best("recall", ["precision>=0.4"], 0.9),
        lambda: ss.compare(scaled(power), ["s", "t"], ["roc_auc"], label="y", weight="w"),
    ):
        with pytest.raises(ss.InputError, match="Scale them all"):
            work()


@pytest.mark.parametrize("value", [None, "2", [2], 10**400], ids=lambda v: type(v).__name__)
def test_what_is_no_float_is_refused(value):
    for work in (
        lambda: ss.Confusion(tp=1, fp=1, fn=1, tn=1).fbeta(value),
        lambda: ss.Confusion(tp=value, fp=1, fn=1, tn=1),
        lambda: ss.Costs(fp=value),
    ):
        with pytest.raises(ss.InputError, match="must be"):
            work()


def test_a_requirement_that_could_never_fail_is_refused():
    with pytest.raises(ss.InputError, match="write 5%"):
        evaluate(0).to_dict(require=["fpr(threshold=0.5) <= 5"])
    both_sides = ["lift(threshold=0.5) <= 5", "lift(threshold=0.5) > 0"]
    assert evaluate(0).to_dict(require=both_sides)["passed"]
