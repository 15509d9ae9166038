"""DeLong's variance from all pairs, and a bootstrap that really draws the rows."""

import math
from contextlib import contextmanager
from unittest import mock

import numpy as np
from scipy import stats

from scoresweep.stats.inference.bootstrap import ends, unseen_rows

Z = stats.norm.ppf(0.975)


def delong_variance(score, label, baseline=None):
    """Return the variance of an area, or of its difference from a baseline's."""

    def wins(values):
        return (np.sign(values[label][:, None] - values[~label]) + 1) / 2

    pairs = wins(score) - (0 if baseline is None else wins(baseline))
    if min(pairs.shape) < 2:
        return math.nan
    return sum(pairs.mean(1 - k).var(ddof=1) / pairs.shape[k] for k in (0, 1))


@contextmanager
def only_seen_rows():
    """Give the unseen rows no weight, so that an interval is that of the replicates alone."""
    with (
        mock.patch.object(ends, "unseen_weights", np.zeros),
        mock.patch.object(unseen_rows, "unseen_weights", np.zeros),
    ):
        yield


def resampled(units, weight, replicates):
    """Yield row weights in which each unit appears a Poisson(1) number of times."""
    rng = np.random.default_rng(0)
    for _ in range(replicates):
        yield weight * rng.poisson(1, units.max() + 1)[units]
