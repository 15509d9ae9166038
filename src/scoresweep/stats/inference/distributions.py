"""The tails and quantiles of the normal, Student's and the binomial distribution.

SciPy is imported on first use: it takes 0.2 s, and most runs need only the normal distribution.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from scoresweep.engine.alloc import Array


def normal_tail(z: float) -> float:
    """Return the probability that a standard normal variable is above `z`."""
    return math.erfc(z / math.sqrt(2)) / 2


def normal_quantile(tail: float) -> float:
    """Return the value that a standard normal variable is above with probability `tail`."""
    return -NormalDist().inv_cdf(tail)


def student_tail(t: float, freedom: float) -> float:
    """Return the probability that Student's t is above a value."""
    from scipy import special

    return float(special.stdtr(freedom, -t))


def student_quantile(tail: float, freedom: float) -> float:
    """Return the value that Student's t is above with probability `tail`."""
    from scipy import special

    return -float(special.stdtrit(freedom, tail))


def binomial_lower_bound(successes: float, failures: float, tail: float) -> float:
    """Return the probability of success at which so many or more have probability `tail`."""
    from scipy import special

    return float(special.betaincinv(successes, failures + 1, tail))


def binomial_tail(successes: Any, failures: Any, probability: Any) -> Array:
    """Return the probability of at least so many successes in as many trials; NaN stays NaN.

    The counts need not be whole.
    """
    from scipy import special

    arguments = np.array(np.broadcast_arrays(successes, failures, probability), np.float64)
    arguments = arguments.reshape(3, -1)
    # Recall stands still over most of a fraud log's thresholds, so repeats are computed once.
    changed = np.diff(arguments, prepend=np.nan).any(axis=0)
    successes, failures, probability = arguments[:, changed]
    tails: Array = special.betainc(successes, failures + 1, probability)
    tails[successes <= 0] = 1
    tails[np.isnan(successes + failures + probability)] = np.nan
    return np.asarray(tails[np.cumsum(changed) - 1])
