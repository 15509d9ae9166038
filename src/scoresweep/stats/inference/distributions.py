"""Student's t distribution."""

import math
from functools import lru_cache

import numpy as np

from scoresweep.kernels.beta import incomplete_beta


def student_tail(t: float, freedom: float) -> float:
    """Return the chance that Student's t is above a value."""
    both = np.empty(1)
    a, b, x = (np.array([each], float) for each in (freedom / 2, 0.5, freedom / (freedom + t * t)))
    incomplete_beta(a, b, x, both)
    return float(both[0] / 2 if t > 0 else 1 - both[0] / 2)


@lru_cache(maxsize=4096)
def student_quantile(tail: float, freedom: float) -> float:
    """Return the value that Student's t is above with a chance of `tail`, which is under 1/2."""
    logarithm = 0.0
    for step in (2.0**power for power in range(5, -40, -1)):
        logarithm += step if student_tail(math.exp(logarithm), freedom) > tail else -step
    return math.exp(logarithm)
