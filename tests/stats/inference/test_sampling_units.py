"""Sums over units are the naive ones, and the same wherever the rows are kept."""

import math
from functools import cache
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.core.quantities import CELLS
from scoresweep.engine.units import buckets
from scoresweep.stats.inference import delong
from scoresweep.stats.inference.bootstrap import unit_draws
from scoresweep.stats.inference.covariance import ClusterCells
from scoresweep.stats.inference.sampling_units import fewest_units
from tests.logs import COLUMNS, is_spilled, shrunk
from tests.stats.inference.logs_with_units import CASES, answers, log_with_units

LOG = log_with_units(3000)
ROWS = st.lists(
    st.tuples(
        st.integers(0, 4), st.booleans(), st.integers(0, 6), st.integers(1, 3), st.integers(0, 9)
    ),
    min_size=1,
    max_size=60,
)


@settings(max_examples=40)
@given(ROWS, st.sampled_from([None, 200]))
def test_sums_over_clusters_are_the_naive_ones(rows, memory):
    score, label, card, weight, amount = map(np.array, zip(*rows, strict=True))
    count, thresholds = len(set(card)), np.array([9, 3, 2.5, 1, 0])
    bessel = count / (count - 1) if count > 1 else math.nan
    with shrunk(memory_bytes=memory), mock.patch.object(buckets, "MOST_BUCKETS", 2):
        result = ss.evaluate(
            score=score, label=label, cluster=card, weight=weight, amount=amount
        )._result
        actual = ClusterCells(result, money=True).covariance(thresholds)
        fewest = fewest_units(result, 4)
        variance = delong.variance(result) if 0 < label.mean() < 1 else None
    assert fewest == min(len(set(card[label])), len(set(card[~label])), 4)

    for step, threshold in enumerate([np.inf, *thresholds]):
        flag, cells = score >= threshold, {}
        sides = [flag & label, flag & ~label, ~flag & label, ~flag & ~label]
        for name, inside in zip(CELLS, sides, strict=True):
            cells[name] = np.bincount(card, inside * weight)
            cells[f"{name}_amount"] = np.bincount(card, inside * weight * amount)
        wanted = {(a, b): cells[a] @ cells[b] * bessel for a in cells for b in cells}
        at_step = {pair: values[step] for pair, values in actual.items()}
        assert at_step == pytest.approx(wanted, nan_ok=True)

    if variance is not None:
        wins = (1 + np.sign(score[label, None] - score[~label])) / 2
        p, n = (weight[side] / weight[side].sum() for side in (label, ~label))
        area = p @ wins @ n
        moves = np.bincount(card[label], p * (wins @ n - area), 7)
        moves += np.bincount(card[~label], n * (p @ wins - area), 7)
        assert variance == pytest.approx(moves @ moves * bessel, nan_ok=True)


@cache
def in_memory(case):
    return answers(LOG, threads=1, **CASES[case])[0]


@pytest.mark.parametrize("memory", [None, 30_000], ids=["in slices", "spilled"])
@pytest.mark.parametrize("case", CASES)
def test_the_answers_do_not_depend_on_the_limit(case, memory):
    with shrunk(100, 200, memory), mock.patch.object(buckets, "MOST_BUCKETS", 4):
        actual, results = answers(LOG, threads=2, **CASES[case])
    if "ties" not in case:  # whose spans are folded
        assert list(map(is_spilled, results)) == [bool(memory)] * len(results)
    assert actual == pytest.approx(in_memory(case), rel=1e-9, abs=1e-14)


def test_one_weight_for_a_class_is_drawn_like_any_weights():
    weight = np.where(LOG["label"], 1, 1 / 0.03)
    actual, wanted = (
        answers(LOG | {"w": weight * (1 + jitter * LOG["weight"])}, weight="w")[0]
        for jitter in (0, 1e-14)
    )
    assert actual == pytest.approx(wanted, rel=1e-8)


@pytest.mark.parametrize("most", [1, 16, 128, 256])
@pytest.mark.parametrize("weight", [None, "weight"])
def test_the_digits_do_not_depend_on_the_replicates_of_a_pass(most, weight):
    result = ss.evaluate(LOG | {"score": LOG["old"]}, cluster="card", weight=weight, **COLUMNS)
    wanted = result.interval("average_precision", replicates=300)
    with mock.patch.object(unit_draws.ByUnits, "_replicates_per_pass", return_value=most):
        actual = result.interval("average_precision", replicates=300)
    assert (actual.low, actual.high) == pytest.approx((wanted.low, wanted.high), rel=1e-12)
