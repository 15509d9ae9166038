"""Default 95% intervals cover 92% or more, and equal models are seldom told apart.

A rate from 300 logs is known to 1.3 points, so each metric is allowed 2 points less. The mean over
a population's metrics must reach the target itself.
"""

import numpy as np
import pytest

from tests.shared import needs_shared
from tests.stats.inference.simulation import (
    DELONG,
    GENERATED,
    HEAVY_TAILED,
    SUBSAMPLED,
    coverage,
    false_winners,
)

pytestmark = pytest.mark.slow

POPULATIONS = GENERATED | HEAVY_TAILED | SUBSAMPLED
AREAS = ["roc_auc", "average_precision", "ks"]


@pytest.mark.parametrize(
    ("population", "names"),
    [
        ("40 p", ["roc_auc", "best(f1)", "amount_recall(threshold=1.5)"]),
        ("40 c", ["roc_auc", "precision(threshold=1.5)", "recall(fpr<=0.1)"]),
        ("100 d", AREAS),
        ("40 h", ["cost(threshold=1.5)"]),
        pytest.param("sales, trees, 40 + 100", AREAS, marks=needs_shared),
        pytest.param("cards, trees, 40 + 2,000", AREAS, marks=needs_shared),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_intervals_cover(population, names):
    rates = coverage(POPULATIONS[population], 300, names)
    assert min(rates.values()) >= 0.9, rates
    assert np.mean(list(rates.values())) >= 0.92, rates


def test_the_simulation_can_tell_an_interval_that_is_too_narrow():
    assert coverage(GENERATED["40 p"], 300, [DELONG])[DELONG] < 0.9


def test_equal_models_seldom_get_a_winner():
    names = ["roc_auc", "accuracy(threshold=1.5)", "average_precision"]
    rates = [false_winners(GENERATED[head], 150, names) for head in ("200 p", "200 d", "200 c")]
    for name in names:
        assert 0.01 < np.mean([rate[name] for rate in rates]) <= 0.075, name
