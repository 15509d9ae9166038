"""Intervals cover the truth as often as they claim, and equal models are seldom told apart."""

import pytest

from tests.decisions.simulation import COMPARED, DESIGNS, PRECISION, RECALL, simulate


@pytest.mark.parametrize("design", ["plain", "downsampled", "clustered"])
def test_coverage_and_false_alarms(design):
    # With 400 logs a rate of 5% is known to 1.1 points, and the limits are 3 points away. Of 79
    # replicates, the second from either end bounds exactly 95% on average.
    estimated = ["roc_auc", PRECISION, RECALL]
    covered, alarms = simulate(DESIGNS[design], 400, 79, estimated, COMPARED[:3])
    assert covered == pytest.approx(dict.fromkeys(estimated, 0.95), abs=0.03)
    assert alarms == pytest.approx(dict.fromkeys(COMPARED[:3], 0.05), abs=0.03)
