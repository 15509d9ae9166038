"""Intervals cover the truth as often as they claim, and equal models are seldom told apart."""

from functools import cache

import pytest

from tests.stats.inference.simulation import (
    DESIGNS,
    KINDS,
    LOGIT,
    MONEY,
    PRECISION,
    RECALL,
    simulate,
)

pytestmark = pytest.mark.slow

ESTIMATED = ["roc_auc", PRECISION, RECALL]
CLOSED = ["roc_auc", "accuracy(threshold=1.5)"]


@cache
def rates(kind):
    # With 400 logs a rate of 5% is known to 1.1 points, and the limits are 3 points away. Of 79
    # replicates, the second from either end bounds exactly 95% on average.
    return simulate(DESIGNS[200, kind], 400, 79, ESTIMATED, [*CLOSED, "average_precision"])


@pytest.mark.parametrize("kind", KINDS)
def test_coverage_and_false_alarms(kind):
    covered, alarms = rates(kind)
    assert covered == pytest.approx(dict.fromkeys(ESTIMATED, 0.95), abs=0.03)
    assert [alarms[name] for name in CLOSED] == pytest.approx([0.05, 0.05], abs=0.03)


def test_false_alarms_of_the_paired_bootstrap():
    # Pooled, since 400 logs cannot tell 5% from 7%.
    alarms = [rates(kind)[1]["average_precision"] for kind in KINDS]
    assert 0.025 < sum(alarms) / len(alarms) <= 0.06


def test_coverage_with_40_positives():
    names = [LOGIT, "ks", "best(f1)", MONEY]
    found = [simulate(DESIGNS[40, kind], 150, 199, names, ["roc_auc"])[0] for kind in KINDS]
    pooled = {name: sum(each[name] for each in found) / len(found) for name in names}
    assert pooled == pytest.approx(dict.fromkeys(names, 0.95), abs=0.03)
