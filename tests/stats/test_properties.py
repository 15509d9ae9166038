"""Every metric and every choice, against brute force, scikit-learn and SciPy."""

import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics

import scoresweep as ss
from scoresweep.stats.curves import search
from scoresweep.stats.inference.distributions import binomial_tail
from tests.stats import brute

NAME = st.sampled_from(brute.NAMES)
SPAN_ROWS = st.sampled_from([4, 12, 100])
FEW = settings(max_examples=40)


@pytest.fixture(autouse=True)
def small_blocks():
    with mock.patch.multiple(search, BLOCK=2, BATCH=3):
        yield


def close(value):
    return pytest.approx(value, rel=1e-12, abs=1e-10, nan_ok=True)


def records(table):
    """Return a table's rows, with NaN for null. Arrow must hold no NaN of its own."""
    rows = table.to_pylist()
    assert all(value == value for row in rows for value in row.values())
    return [{k: math.nan if v is None else v for k, v in row.items()} for row in rows]


def with_arguments(name, arguments):
    return f"{name[:-1]}, {arguments})" if "(" in name else f"{name}({arguments})"


def texts(constraints):
    return [f"{name}{how}{limit!r}" for name, how, limit in constraints]


@st.composite
def constraints_on(draw, points):
    """Limits that lie exactly on a point's value, where a slip of one digit would show."""
    found = []
    for name in draw(st.lists(NAME, max_size=3)):
        limit = draw(st.sampled_from(points))[name]
        how = draw(st.sampled_from(list(brute.OPERATORS)))
        found.append((name, how, 0.5 if math.isnan(limit) else limit))
    return found


@FEW
@given(brute.logs(), brute.COSTS)
def test_every_quantity_at_every_threshold(rows, costs):
    result, points = brute.evaluate(rows, costs), brute.points(rows, costs)
    curve = result.curve(["threshold", *brute.NAMES]).to_pylist()
    undefined_as_none = [{k: None if v != v else v for k, v in p.items()} for p in points]
    assert curve == undefined_as_none[1:]
    for point in undefined_as_none:
        found = result.at(point["threshold"])
        assert found.fbeta(2) == close(math.nan if (f := point.pop("fbeta(beta=2)")) is None else f)
        assert found.to_dict() == point


@settings(max_examples=150)
@given(brute.logs(), brute.COSTS, SPAN_ROWS, st.data())
def test_best(rows, costs, span_rows, data):
    result, points = brute.evaluate(rows, costs, span_rows), brute.points(rows, costs)
    for name in data.draw(st.lists(NAME, min_size=3, max_size=3)):
        constraints = data.draw(constraints_on(points))
        wanted = brute.best(points, name, constraints)
        limits = texts(constraints)
        value = result.metric(
            with_arguments(name, ", ".join(limits)) if limits else f"best({name})"
        )
        if wanted is None:
            assert math.isnan(value)
            with pytest.raises(ss.Infeasible, match=r"nearest miss|is defined"):
                result.best(name, limits)
        else:
            assert result.best(name, limits) == result.at(wanted["threshold"])
            assert value == wanted[name]


@FEW
@given(brute.logs(), SPAN_ROWS, st.sampled_from([0.6, 1]), st.sampled_from([0.7, 1]))
def test_the_nearest_miss_falls_least_short(rows, span_rows, precision, recall):
    def shortfall(point):
        return max(0, 1 - point["precision"] / precision) + max(0, 1 - point["recall"] / recall)

    points = brute.points(rows, {})[1:]
    assume(points[-1]["tp"] and min(map(shortfall, points)) > 0)
    limits = [f"precision>={precision}", f"recall>={recall}"]
    with pytest.raises(ss.Infeasible) as caught:
        brute.evaluate(rows, {}, span_rows).best("tp", limits)
    (named,) = [p for p in points if f"threshold {p['threshold']}," in str(caught.value)]
    assert shortfall(named) == close(min(map(shortfall, points)))


TRIALS = {
    "precision": lambda p: (p["tp"], p["fp"]),
    "recall": lambda p: (p["tp"], p["fn"]),
    "fpr": lambda p: (p["fp"], p["tn"]),
    "npv": lambda p: (p["tn"], p["fn"]),
    "accuracy": lambda p: (p["tp"] + p["tn"], p["fp"] + p["fn"]),
    "alert_rate": lambda p: (p["alerts"], p["fn"] + p["tn"]),
}
LIMITS = st.tuples(
    st.sampled_from(list(TRIALS)),
    st.sampled_from([">=", "<="]),
    st.sampled_from([0.13, 0.41, 0.77]),
)


def holds_at_its_bound(point, name, how, limit, confidence):
    hits, misses = TRIALS[name](point)
    if how == ">=":
        return hits > 0 and special.betaincinv(hits, misses + 1, 1 - confidence) >= limit
    return misses > 0 and special.betaincinv(hits + 1, misses, confidence) <= limit


@settings(max_examples=100)
@given(
    brute.logs(weights=(0, 1, 7, 40)),
    NAME,
    st.lists(LIMITS, min_size=1, max_size=2),
    st.sampled_from([0.6, 0.9, 0.99]),
    SPAN_ROWS,
)
def test_best_at_the_clopper_pearson_bound(rows, name, constraints, confidence, span_rows):
    costs = {"fp": 1, "fn_amount": 1}
    result = brute.evaluate(rows, costs, span_rows, weight_kind="frequency")
    safe = [
        point
        for point in brute.points(rows, costs)
        if all(holds_at_its_bound(point, *each, confidence) for each in constraints)
    ]
    if wanted := brute.best(safe, name, constraints):
        assert result.best(name, texts(constraints), confidence).threshold == wanted["threshold"]
    else:
        with pytest.raises(ss.Infeasible):
            result.best(name, texts(constraints), confidence)


@given(st.floats(0.01, 1e9), st.floats(0, 1e9), st.floats(-6, 6))
def test_the_binomial_tail(successes, failures, deviations):
    beta = stats.beta(successes, failures + 1)
    chance = float(np.clip(beta.mean() + deviations * beta.std(), 0, 1))
    wanted = special.betainc(successes, failures + 1, chance)
    assert binomial_tail(successes, failures, chance).item() == pytest.approx(wanted, rel=1e-4)


@FEW
@given(brute.logs(), brute.COSTS, st.integers(1, 40), st.integers(1, 100))
def test_top(rows, costs, size, percent):
    result = brute.evaluate(rows, costs)
    share = Fraction(sum(weight for _, _, weight, _ in rows)) * percent / 100
    for typed, alerts in ((size, size), (f"{percent}%", share)):
        for name, value in brute.top(rows, alerts, costs).items():
            assert result.metric(with_arguments(name, f"top={typed}")) == close(value), name


@FEW
@given(brute.logs(), st.integers(1, 7))
def test_gains(rows, bins):
    table = brute.evaluate(rows).gains(bins)
    names = ["alerts", "tp", "precision", "recall", "lift"]
    assert (table.column_names, len(table)) == (["share", "threshold", *names], bins)
    points = brute.points(rows, {})[1:]
    for step, row in enumerate(records(table), 1):
        alerts = Fraction(points[-1]["alerts"]) * step / bins
        wanted = brute.top(rows, alerts, {})
        assert row["share"] == step / bins
        assert row["threshold"] == next(p["threshold"] for p in points if p["alerts"] >= alerts)
        assert [row[n] for n in names] == close([wanted[n] for n in names])


@FEW
@given(brute.logs(), st.sampled_from([1, 4, 10]))
def test_calibration(rows, bins):
    table = brute.evaluate(rows).calibration(bins)
    assert len(table) == bins
    for k, row in enumerate(records(table)):
        inside = [(s, y, w) for s, y, w, _ in rows if w and min(int(s * bins), bins - 1) == k]
        means = np.average(inside, 0, [w for *_, w in inside]) if inside else [math.nan] * 2
        wanted = {"low": k / bins, "high": (k + 1) / bins, "rows": len(inside)}
        assert row == close(wanted | {"mean_score": means[0], "positive_rate": means[1]})


@FEW
@given(brute.logs(weights=(0.1, 1, 33.3)), st.sampled_from([0.01, 0.25, 1 / 3, 0.9, 1.0]))
def test_against_scikit_learn(rows, max_fpr):
    rows = [(0.01 + 0.98 * score, *rest) for score, *rest in rows]
    score, label, weight, _ = map(np.array, zip(*rows, strict=True))
    assume(0 < label.sum() < len(label))
    flag, result, w = score >= 0.1, brute.evaluate(rows), {"sample_weight": weight}
    wanted = {
        f"roc_auc(max_fpr={max_fpr!r})": metrics.roc_auc_score(label, score, max_fpr=max_fpr, **w),
        "brier": metrics.brier_score_loss(label, score, **w),
        "log_loss": metrics.log_loss(label, score, **w),
        "fbeta(beta=0.3, threshold=0.1)": metrics.fbeta_score(label, flag, beta=0.3, **w),
        "balanced_accuracy(threshold=0.1)": metrics.balanced_accuracy_score(label, flag, **w),
    }
    if 0 < flag.sum() < len(flag):
        wanted["mcc(threshold=0.1)"] = metrics.matthews_corrcoef(label, flag, **w)
    assert {name: result.metric(name) for name in wanted} == close(wanted)
