"""The binomial tail, against SciPy's incomplete beta function."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from scoresweep.stats.inference.distributions import binomial_tail


@given(st.floats(0.01, 1e9), st.floats(0, 1e9), st.floats(-6, 6))
def test_the_binomial_tail(successes, failures, deviations):
    beta = stats.beta(successes, failures + 1)
    chance = float(np.clip(beta.mean() + deviations * beta.std(), 0, 1))
    wanted = special.betainc(successes, failures + 1, chance)
    assert binomial_tail(successes, failures, chance).item() == pytest.approx(wanted, rel=1e-4)
