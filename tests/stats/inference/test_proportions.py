"""The binomial tail against its sum, and the exact coverage of a proportion's interval."""

import math

import numpy as np
import pytest
from scipy import stats

from scoresweep.stats.inference.distributions import binomial_tail
from scoresweep.stats.inference.proportions import Trials
from tests.stats.inference.textbook import Z


def test_the_binomial_tail_with_repeated_and_undefined_counts():
    def by_sum(successes, failures):
        if math.isnan(successes):
            return math.nan
        trials = successes + failures
        terms = (math.comb(trials, k) * 0.3**k * 0.7 ** (trials - k) for k in range(trials + 1))
        return sum(list(terms)[successes:])

    counts = [(0, 5), (3, 9), (3, 9), (3, 10), (math.nan, 1), (math.nan, 1), (7, 0), (7, 0)]
    successes, failures = np.transpose(counts)
    wanted = [by_sum(*pair) for pair in counts]
    assert binomial_tail(successes, failures, 0.3) == pytest.approx(wanted, nan_ok=True)


@pytest.mark.parametrize("trials", [40, 41, 60, 100, 1000])
def test_an_interval_covers_every_true_proportion(trials):
    successes = np.arange(trials + 1)
    low, high = np.transpose(
        [Trials(*np.array([[k], [trials - k], [1.0]])).interval(Z) for k in successes]
    )
    # Coverage is lowest just outside an end.
    truths = np.concatenate([low[1:] - 1e-9, high[:-1] + 1e-9])[:, None]
    covers = (low <= truths) & (truths <= high)
    assert (stats.binom.pmf(successes, trials, truths) * covers).sum(axis=1).min() >= 0.92
