"""Gates fail seldom by chance, and often when a segment breaks."""

import numpy as np
import pytest

from scoresweep.workflows.checks import requirement_entry
from tests.workflows.job import simulation
from tests.workflows.job.shops import FIRST, JOB, gate, log
from tests.workflows.job.simulation import (
    BROKEN,
    DAYS,
    HEALTHY,
    KEYS,
    NAIVE,
    POSITIVES,
    TESTED,
    judged,
    window,
)


@pytest.mark.slow
@pytest.mark.parametrize(("recall", "least", "most"), [(0.8, 0, 0.05), (0.7, 0.98, 1), (0.6, 1, 1)])
def test_a_fall_in_all_of_30_small_segments_fails(recall, least, most):
    assert least <= simulation.small_segments_rate(recall) <= most


@pytest.mark.slow
@pytest.mark.parametrize("later", [30, 15, 5, 1])
def test_healthy_runs_seldom_fail(later):
    assert simulation.healthy_rate(later) <= 0.05


@pytest.mark.slow
def test_without_the_test_most_healthy_runs_fail():
    assert simulation.healthy_rate(DAYS, NAIVE, runs=500) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("positives", "least"), [(120, 0.7), (180, 0.9), (240, 0.95), (600, 0.99)])
def test_a_broken_segment_is_caught_and_named(positives, least):
    assert simulation.named_rate(positives) >= least


@pytest.mark.slow
@pytest.mark.parametrize(("cluster", "low", "high"), [(None, 0.1, 1), ("card", 0.01, 0.05)])
def test_frauds_in_bursts_need_the_cluster(cluster, low, high):
    assert low <= simulation.bursts_rate(cluster) <= high


def test_the_command_judges_as_the_simulation_does(run):
    random = np.random.RandomState(0)
    text = JOB + gate(max_drop=0.05, **KEYS)

    def one_run(broken, start, flags=""):
        recall = np.where(np.arange(len(POSITIVES)) == broken, BROKEN, HEALTHY)
        caught = random.binomial(POSITIVES, recall)
        log(dict(enumerate(zip(caught.tolist(), POSITIVES.tolist(), strict=True))))
        return run(text, flags).gates, window(caught, POSITIVES, start)

    _, before = one_run(None, 0, FIRST)
    gates, now = one_run(17, DAYS)
    assert (gates[None]["passed"], gates[17]["passed"]) == (True, False)
    for entry in map(requirement_entry, judged(TESTED, before, now)):
        of_command = gates[entry.get("key", {}).get("segment")]
        assert (of_command["passed"], of_command["p_value"]) == (entry["passed"], entry["p_value"])
