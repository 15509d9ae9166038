"""The rates of false slices and of named breaks. `make rates` measures them on more logs."""

import pytest

from tests.workflows.explain.simulation import (
    HEALTHY,
    MIXED,
    broken_pair,
    broken_pair_in_a_mix,
    false_rate,
    first_and_alone,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("since", [False, True])
@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_log_seldom_has_a_slice(kind, since):
    assert false_rate(HEALTHY[kind], since, logs=60) <= 0.05


@pytest.mark.parametrize("kind", MIXED)
def test_a_change_of_mix_alone_seldom_names_a_slice(kind):
    assert false_rate(MIXED[kind], since=True, logs=60) <= 0.05


@pytest.mark.parametrize("since", [False, True])
def test_a_broken_pair_is_named_first_and_alone(since):
    first, alone = first_and_alone(broken_pair, since, logs=100)
    assert first >= 0.95
    assert alone >= 0.9


def test_a_change_of_mix_does_not_hide_a_break():
    _, alone = first_and_alone(broken_pair_in_a_mix, since=True, logs=20)
    assert alone >= 0.9
