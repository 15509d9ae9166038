"""The rates of false alarms and of named breaks. `simulation.py` prints them from more days."""

import pytest

from tests.workflows.watch.simulation import DAYS, FAULTS, false_alarms, named

pytestmark = pytest.mark.slow


def test_healthy_days_seldom_alarm():
    assert false_alarms(300) <= 0.02


def test_a_lower_confidence_alarms_more_and_no_more_than_it_says():
    assert 0.02 < false_alarms(100, confidence=0.7) <= 0.3


@pytest.mark.parametrize("fault", FAULTS)
def test_a_break_is_named(fault):
    assert min(named(fault, 15, on) for on in DAYS.values()) >= 0.95
