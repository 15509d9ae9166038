"""The rates of false alarms and of named breaks. `make rates` measures them on more days."""

import pytest

from tests.workflows.watch.simulation import (
    DAYS,
    FAULTS,
    HEALTHY,
    OUTAGES,
    alarm_rate,
    named,
    outage_alarms,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", ["steady", "growth of 1% a day", "yearly seasons of ±40%"])
def test_healthy_days_seldom_alarm(kind):
    assert alarm_rate(150, **HEALTHY[kind]) <= 0.02


def test_a_lower_confidence_alarms_more_and_no_more_than_it_says():
    assert 0.02 < alarm_rate(100, confidence=0.7) <= 0.3


@pytest.mark.parametrize("fault", FAULTS)
def test_a_break_is_named(fault):
    days = [on for name, on in DAYS.items() if name != "seventh day"]
    assert min(named(fault, 15, on) for on in days) >= 0.95


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_outage_alarms_on_every_day_while_seven_healthy_ones_are_left(outage):
    assert {outage_alarms(outage, 2, range(-days, 0)) for days in range(1, 23)} == {1}
