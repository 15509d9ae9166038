"""A control group recovers the figures that blocking hides, with intervals that cover."""

from pathlib import Path

import pytest

import scoresweep as ss
from tests.stats.inference.control_groups import Blocking, simulate, truths

LIVE = Path(__file__).resolve().parents[3] / "data" / "live_log.parquet"


@pytest.mark.slow
def test_estimates_coverage_and_budgets_on_generated_logs():
    # With 300 logs a rate of 5% is known to 1.3 points. Of 79 replicates, the second from either
    # end bounds exactly 95% on average.
    metrics, kept = simulate(Blocking(20_000, 0.25), 300, 79)
    for name, value in truths().items():
        mean, covered = metrics[name]
        assert mean == pytest.approx(value, abs=0.01), name
        assert covered == pytest.approx(0.95, abs=0.035), name
    assert kept == 300


def test_the_live_log_s_control_group_finds_its_hidden_labels():
    truth = ss.evaluate(LIVE, score="p_fraud", label="is_fraud")
    seen = {"source": LIVE, "score": "p_fraud", "label": "charged_back"}
    naive = ss.evaluate(**seen)
    assert naive.at(0.5).precision < truth.at(0.5).precision / 3
    assert ["`unknown`" in each for each in naive.warnings] == [True]
    control = {"unknown": "decision=block", "control": "decision=control", "control_rate": 0.2}
    result = ss.evaluate(**seen, **control)
    assert (result.warnings, result.at(0.5).alerts) == ([], truth.at(0.5).alerts)
    for name in ("precision(threshold=0.5)", "recall(threshold=0.5)", "average_precision"):
        interval = result.interval(name, replicates=199)
        assert interval.low < truth.metric(name) < interval.high, name
