"""The calibration table, against a brute force and by hand."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from tests.stats import brute
from tests.stats.brute import close, records


@settings(max_examples=40)
@given(brute.logs(), st.sampled_from([1, 4, 10]))
def test_calibration(rows, bins):
    table = brute.evaluate(rows).calibration(bins)
    assert len(table) == bins
    for k, row in enumerate(records(table)):
        inside = [(s, y, w) for s, y, w, _ in rows if w and min(int(s * bins), bins - 1) == k]
        means = np.average(inside, 0, [w for *_, w in inside]) if inside else [math.nan] * 2
        wanted = {"low": k / bins, "high": (k + 1) / bins, "rows": len(inside)}
        assert row == close(wanted | {"mean_score": means[0], "positive_rate": means[1]})


def test_a_float32_score_opens_its_own_bin():
    result = ss.evaluate(score=np.array([0.7, 1, 0], np.float32), label=[1, 1, 0])
    assert result.calibration()["rows"].to_pylist() == [1, 0, 0, 0, 0, 0, 0, 1, 0, 1]


def test_scores_that_are_not_probabilities_have_no_calibration():
    table = ss.evaluate(score=[2.0, 0.5], label=[1, 0]).calibration(2)
    assert table.to_pydict() == {"low": [0, 0.5], "high": [0.5, 1]} | dict.fromkeys(
        ("rows", "mean_score", "positive_rate"), [None] * 2
    )
