"""Logs large enough for ranges, crowded cells and counting, in every awkward shape."""

from unittest import mock

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import scoresweep as ss
from benchmarks.logs import SHAPES, table
from scoresweep.engine import alloc
from scoresweep.engine.sorting import ranges
from scoresweep.engine.sorting.ranges import choose_ranges
from scoresweep.engine.sweep import Sweep
from tests.logs import COLUMNS, is_spilled, shrunk, write

ROWS = 300_000


def scores_of(shape, rows=ROWS):
    rng = np.random.default_rng(1)
    if shape == "any bits":
        scores = rng.integers(0, 2**64, rows, np.uint64).view(np.float64)
        return np.where(np.isnan(scores), -np.inf, scores)
    if shape == "bands within bands":
        return 1 + rng.integers(0, 2, (rows, 13)) @ 16.0 ** -np.arange(1, 14)
    if shape == "both zeros":
        return rng.choice([0.0, -0.0, 5e-324, -5e-324], rows) + (
            rng.random(rows) < 0.2
        ) * rng.normal(size=rows)
    if shape == "few, then many":
        return np.append(rng.integers(0, 9, rows - 30_000), rng.random(30_000))
    if shape == "many, then few":
        return np.append(rng.random(2**18), rng.integers(0, 9, rows - 2**18))
    return table(rows, shape)["score"].to_numpy()


ALL_SHAPES = [
    *SHAPES,
    "any bits",
    "bands within bands",
    "both zeros",
    "few, then many",
    "many, then few",
]


def assert_counts(result, scores, label, weight):
    thresholds, index = np.unique(scores, return_inverse=True)
    curve = result.curve(["threshold", "tp", "fp"])
    np.testing.assert_array_equal(curve["threshold"], thresholds[::-1])
    assert not np.signbit(curve["threshold"].to_numpy()[thresholds[::-1] == 0]).any()
    assert result.distinct_scores == len(thresholds)
    for name, in_class in (("tp", label), ("fp", ~label)):
        np.testing.assert_array_equal(
            curve[name], np.bincount(index, in_class * weight)[::-1].cumsum()
        )


@pytest.mark.parametrize("payload", [(), ("weight",), ("weight", "amount")])
@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_counts_match_numpy(shape, payload):
    scores, rng = scores_of(shape), np.random.default_rng(2)
    label, weight = rng.random(ROWS) < 0.3, rng.integers(1, 99, ROWS).astype(float)
    result = ss.evaluate(score=scores, label=label, **dict.fromkeys(payload, weight))
    assert_counts(result, scores, label, weight if payload else 1)
    if "amount" in payload:
        flagged = label & (scores >= scores[7])
        expected = (weight**2)[flagged].sum() / (weight**2)[label].sum()
        assert result.at(scores[7]).amount_recall == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("places", [2, 5, 15])
@pytest.mark.parametrize("rate", [0, 0.002, 0.06, 0.5, 0.998, 1])
def test_any_share_of_positives_and_of_ties(rate, places, dtype):
    rng = np.random.default_rng(3)
    scores, label = rng.random(15_000).round(places).astype(dtype), rng.random(15_000) < rate
    result = ss.evaluate(score=scores, label=label)
    assert_counts(result, scores, label, 1)
    if 0 < rate < 1:
        assert result.roc_auc == pytest.approx(roc_auc_score(label, scores), abs=1e-14)


@pytest.mark.parametrize("shape", ["float64", "saturated", "one frequent score", "any bits"])
def test_the_paths_of_a_large_log(tmp_path, shape):
    scores = scores_of(shape, 2_500_000)
    label = np.arange(len(scores)) % 101 == 0
    path = write(tmp_path / "log.parquet", {"score": scores, "label": label})
    with mock.patch.object(ranges, "MOST_RANGES", 32), mock.patch.object(alloc, "LARGE_ROWS", 0):
        assert_counts(ss.evaluate(path, **COLUMNS), scores, label, 1)


@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_spilled_counts_match_numpy(shape):
    scores = scores_of(shape)
    label = np.arange(len(scores)) % 7 == 0
    with shrunk(2**12, 2**15, memory_bytes=1_500_000):
        result = ss.evaluate(score=scores, label=label)
    assert_counts(result, scores, label, 1)
    assert is_spilled(result) or result.distinct_scores < 40_000


@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_no_range_that_needs_sorting_is_overfull(shape):
    scores = scores_of(shape, 1_000_000)
    chosen = choose_ranges(np.array_split(scores, 5))
    _, counts = chosen.locate(scores, np.zeros(len(scores), np.uint8))
    assert counts[::2][~chosen.single_score].max(initial=0) <= 6 * ranges.RANGE_ROWS


@pytest.mark.parametrize("shape", ["float64", "float32", "one frequent score"])
def test_joining_spans_changes_no_digit(shape):
    scores = scores_of(shape, 15_000)
    label = np.random.default_rng(4).random(len(scores)) < 0.3
    with shrunk(2**8, 2**9):
        joined = ss.evaluate(score=scores, label=label)
        curve = joined.curve(["threshold", "tp", "fp"])
        with mock.patch.object(Sweep, "map_joined", lambda self, task, _: self.map(task)):
            apart = ss.evaluate(score=scores, label=label)
            expected = apart.curve(["threshold", "tp", "fp"])
    assert curve == expected
    assert curve["tp"].num_chunks < expected["tp"].num_chunks
    assert joined.to_dict() == apart.to_dict()
