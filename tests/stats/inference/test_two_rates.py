"""The tests of two rates, against SciPy's."""

import numpy as np
import pytest
from scipy import stats

from scoresweep.stats.inference import two_rates

TABLES = [[[90, 10], [5, 5]], [[3600, 2400], [37, 113]], [[10**7, 10**5], [10**6, 10_400]]]


@pytest.mark.parametrize("table", [*TABLES, [[20, 0], [0, 20]]])
def test_fishers_p_value(table):
    counts = np.array(table, float)
    expected = stats.fisher_exact(table, alternative="greater").pvalue
    assert two_rates.fisher_p_value(counts) == pytest.approx(expected, rel=1e-6, abs=0)
    observed = stats.hypergeom.pmf(table[1][1], counts.sum(), counts[:, 1].sum(), sum(table[1]))
    mid = two_rates.fisher_p_value(counts, mid=True)
    assert mid == pytest.approx(expected - observed / 2, rel=1e-6, abs=0)
    assert two_rates.fisher_p_value(counts[::-1]) == 1


@pytest.mark.parametrize("table", TABLES)
def test_the_likelihood_ratio_is_half_of_g(table):
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    counts = np.array(table, float)
    assert two_rates.log_likelihood_ratio(counts) == pytest.approx(g / 2)
    assert two_rates.log_likelihood_ratio(counts[::-1]) == pytest.approx(-g / 2)


def test_clusters_of_equal_rows_multiply_the_variance_by_their_size():
    buckets = np.zeros((4, 100))
    buckets[np.random.default_rng(0).integers(0, 4, 100), np.arange(100)] = 7
    buckets = buckets.reshape(2, 2, 100)
    assert two_rates.design_effect(buckets, buckets.sum(axis=-1)) == pytest.approx(7)
