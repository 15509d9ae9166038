"""The points that are kept for charts are exact, and few."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.stats.curves.downsample import downsample
from tests.logs import shrunk

SCORES = st.floats(allow_nan=False) | st.floats(0, 1) | st.sampled_from([0.0, 0.5, 1.0])


@settings(max_examples=60)
@given(
    st.lists(st.tuples(SCORES, st.booleans(), st.integers(1, 9)), min_size=1, max_size=80),
    st.integers(1, 100),
    st.booleans(),
)
def test_points_and_bins_are_exact(rows, points, weighted):
    scores, labels, weights = map(np.array, zip(*rows, strict=True))
    result = ss.evaluate(score=scores, label=labels, weight=weights if weighted else None)
    weights = weights if weighted else np.ones(len(rows))
    subset = downsample(result._sweep, points)

    distinct = sorted(set(scores.tolist()), reverse=True)
    kept = subset.thresholds.tolist()
    assert kept == [score for score in distinct if score in kept or len(distinct) <= points]
    assert (kept[0], kept[-1]) == (distinct[0], distinct[-1])
    bins = np.searchsorted(subset.edges[1:-1], scores, "right")
    for rows, tally, binned in zip(
        (labels, ~labels), subset.tally, subset.histogram(), strict=False
    ):
        assert tally.tolist() == [weights[rows & (scores >= threshold)].sum() for threshold in kept]
        assert binned.tolist() == np.bincount(bins[rows], weights[rows], len(binned)).tolist()


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(0)
    labels = random.random(1_500_000) < 0.002
    return ss.evaluate(score=random.normal(size=len(labels)) + 2.5 * labels, label=labels)


def test_a_large_log_keeps_few_points_and_the_low_end(large):
    assert len(large._sweep) > 1
    subset = downsample(large._sweep, 900)
    assert 500 < len(subset.thresholds) <= 1000
    assert set(range(1, 21)) <= set(subset.tally.fp.tolist())
    fp = subset.tally.fp[subset.tally.fp >= 20]
    assert (fp[1:] / fp[:-1]).max() < 1.1
    assert np.diff(subset.tally.tp).max() < 0.01 * large.positives
    for i in range(0, len(subset.thresholds), 25):
        point = large.at(subset.thresholds[i])
        assert (point.tp, point.fp) == (subset.tally.tp[i], subset.tally.fp[i])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("places", [None, 2])
def test_the_subset_does_not_depend_on_the_spans(weighted, places):
    random = np.random.default_rng(1)
    labels, scores = random.random(3000) < 0.1, random.random(3000)
    columns = {
        "score": (scores if places is None else scores.round(places)).astype(np.float32),
        "label": labels,
        "weight": random.integers(1, 9, 3000) if weighted else None,
        "amount": random.integers(1, 99, 3000),
    }
    whole = downsample(ss.evaluate(**columns)._sweep, 60)
    with shrunk(span_rows=64):
        sweep = ss.evaluate(**columns)._sweep
        assert len(sweep) > 20
        cut = downsample(sweep, 60)
    assert 20 < len(whole.thresholds) < 80
    np.testing.assert_equal([cut.thresholds, *cut.tally], [whole.thresholds, *whole.tally])


@pytest.mark.parametrize("outliers", [[], [1e6], [-1e300, 1e9]])
def test_outliers_do_not_flatten_the_histogram(outliers):
    scores = np.append(np.linspace(-3, 3, 50), outliers)
    result = ss.evaluate(score=scores, label=np.arange(len(scores)) % 2)
    subset = downsample(result._sweep, 100)
    assert (subset.edges[0], subset.edges[-1]) == (-3, 3)
    assert np.sum(subset.histogram()) == len(scores)
