"""The best threshold under constraints, against a search of every threshold."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special

import scoresweep as ss
from scoresweep.stats.curves import search
from tests.stats import brute
from tests.stats.brute import close, constraints_on, texts, with_arguments

NAME = st.sampled_from(brute.NAMES)
SPAN_ROWS = st.sampled_from([4, 12, 100])


@pytest.fixture(autouse=True)
def small_blocks():
    with mock.patch.multiple(search, BLOCK=2, BATCH=3):
        yield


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


@settings(max_examples=40)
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
        if all(holds_at_its_bound(point, *limit, confidence) for limit in constraints)
    ]
    if wanted := brute.best(safe, name, constraints):
        assert result.best(name, texts(constraints), confidence).threshold == wanted["threshold"]
    else:
        with pytest.raises(ss.Infeasible):
            result.best(name, texts(constraints), confidence)


@mock.patch.object(search, "BLOCK", 4)
def test_rounding_hides_no_point_that_meets_a_limit():
    # Each light positive adds one last digit to tp, so the rounded precision sometimes falls.
    weight = [1.13, 0.91] + [1.2e-16] * 11
    result = ss.evaluate(score=-np.arange(13), label=np.arange(13) > 0, weight=weight)
    curve = result.curve(["precision", "tp"]).to_pylist()
    limit = max(point["precision"] for point in curve)
    assert curve[-1]["precision"] < limit
    expected = max(point["tp"] for point in curve if point["precision"] == limit)
    assert result.metric(f"tp(precision>={limit!r})") == expected
