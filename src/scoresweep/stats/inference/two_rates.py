"""Whether one set of rows has a higher rate of errors than another.

A comparison is an array whose first two axes are the side and the outcome. The second side is the
one that is suspected, and the second outcome is an error. Any further axes hold many comparisons.
"""

import math

import numpy as np

from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array


def row_weights(weights: Array, squares: Array) -> Array:
    """Return, for each outcome, the weight of one independent row.

    Dividing a comparison by this gives counts that vary as much as its weights do. It is the larger
    of the two sides', since a side may lack heavy rows only by chance.
    """
    by_side = ratio(squares, weights)
    heavier: Array = np.nan_to_num(np.fmax(by_side[0], by_side[1]), nan=1.0)
    return heavier


def design_effect(buckets: Array, squares: Array) -> float:
    """Return how many times its clusters multiply a comparison's variance; at least 1.

    `buckets` has a last axis of independent sets of clusters.
    """
    weights = buckets.sum(axis=-1)
    side = np.arange(2) - weights[1].sum() / weights.sum()
    outcome = np.arange(2) - weights[:, 1].sum() / weights.sum()
    influence = np.outer(side, outcome)
    of_clusters = np.square((influence[..., None] * buckets).sum(axis=(0, 1))).sum()
    of_rows = (influence**2 * squares).sum()
    return max(1.0, float(of_clusters / of_rows)) if of_rows else 1.0


def log_likelihood_ratio(counts: Array) -> Array:
    """Return the evidence that the sides differ. It is negative if the second errs less."""
    sides = counts.sum(axis=1, keepdims=True)
    expected = ratio(sides * counts.sum(axis=0, keepdims=True), sides.sum(axis=0, keepdims=True))
    is_filled = counts > 0
    terms = counts * np.log(np.where(is_filled, counts, 1) / np.where(is_filled, expected, 1))
    evidence = np.maximum(terms.sum(axis=(0, 1)), 0)
    signed: Array = np.where(counts[1, 1] > expected[1, 1], evidence, -evidence)
    return signed


def fisher_p_value(counts: Array, mid: bool = False) -> float:
    """Return Fisher's one-sided p-value, or 1 if the second side errs no more than the first.

    The counts need not be whole. A `mid` p-value takes only half of the observed counts' chance.
    """
    (other_right, other_errors), (right, errors) = counts.tolist()
    excess, variance = excess_and_variance(counts)
    if not excess > 0:
        return 1.0
    margins = [*counts.sum(axis=0), *counts.sum(axis=1)]
    log_first = sum(math.lgamma(count + 1) for count in margins)
    log_first -= sum(math.lgamma(count + 1) for count in [*counts.ravel(), counts.sum()])
    # Later terms, ten standard deviations out, are too small to count.
    steps = np.arange(math.ceil(min(right, other_errors, 10 * math.sqrt(variance) + 50)))
    ratios = (right - steps) * (other_errors - steps)
    ratios /= (errors + steps + 1) * (other_right + steps + 1)
    first_share = 0.5 if mid else 1.0
    return min(1.0, math.exp(log_first) * (first_share + float(np.cumprod(ratios).sum())))


def excess_and_variance(counts: Array) -> tuple[float, float]:
    """Return the second side's errors beyond its share, and their variance.

    Any further axis holds strata, which are summed as in the Cochran-Mantel-Haenszel test.
    """
    sides = counts.sum(axis=1)
    outcomes = counts.sum(axis=0)
    total = np.asarray(sides.sum(axis=0))
    share = ratio(sides[1], total)
    excess = counts[1, 1] - share * outcomes[1]
    variance = share * (1 - share) * ratio(outcomes[0] * outcomes[1], total)
    return float(np.nansum(excess)), float(np.nansum(variance))


def with_z_score(counts: Array, z_score: float) -> Array:
    """Return a comparison with the same margins, whose excess has at most this z-score."""
    excess, variance = excess_and_variance(counts)
    too_many = max(0.0, excess - max(z_score, 0) * math.sqrt(variance))
    lowered: Array = counts + too_many * np.array([[-1, 1], [1, -1]])
    return lowered
