"""`ss.run`, and its result."""

import json
from datetime import date
from pathlib import Path

import pytest

import scoresweep as ss
from tests.workflows.job.shops import JOB, gate, log


@pytest.fixture
def job(run):
    """A gated job whose baseline has a recall of 0.4 in each of two shops."""
    path = Path("job.toml")
    keys = 'time = "day"\nthresholds = [0.5]\n'
    path.write_text(JOB + keys + gate(max_drop=0.05, per_group=True))
    log({"a": (40, 100), "b": (8, 20)})
    first = ss.run(path, no_baseline=True, out=Path("approved"), as_of=date(2026, 1, 11))
    assert first.passed is None
    assert first.warnings == ["The gates were skipped (--no-baseline)."]
    assert first.to_dict()["provenance"]["options"]["as_of"] == "2026-01-11"
    return path


def test_a_failed_run_returns_what_it_wrote(job):
    log({"a": (40, 100), "b": (2, 20)})
    with ss.run(job) as result:
        assert result.passed is False
    assert repr(result) == "JobResult(out='out', passed=False)"
    assert result.to_dict() == json.loads((result.out / "result.json").read_text())
    assert result.to_flat()["shop_b/recall_threshold_0.5"] == 0.1
    for name in ("junit.xml", "summary.md"):
        result.report(name)
        assert Path(name).read_bytes() == (result.out / name).read_bytes()


def test_strict_fails_a_new_group(job):
    log({"a": (40, 100), "b": (8, 20), "new": (1, 2)})
    assert ss.run(job).passed is True
    assert ss.run(job, strict=True).passed is False


def test_the_charts_outlive_the_rows(job):
    assert all(chart.to_dict(validate=False) for chart in ss.run(job).charts().values())


def test_other_figures_are_refused_with_the_remedy(job):
    with pytest.raises(ss.InputError, match="the job's `thresholds` or `metrics`"):
        ss.run(job).to_flat(metrics=["brier"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"baseline": "approved", "no_baseline": True}, "not both"),
        ({"out": 3}, "`out` must be a path"),
        ({"out": "approved/next"}, "would change the baseline"),
        ({"as_of": "soon"}, "as_of"),
    ],
)
def test_bad_arguments_are_refused_before_any_reading(job, forbid_reading, arguments, words):
    forbid_reading()
    with pytest.raises(ss.InputError, match=words):
        ss.run(job, **arguments)
