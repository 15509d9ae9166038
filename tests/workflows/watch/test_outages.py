"""An outage of the scores does not become the usual, and its end is no alarm."""

from datetime import timedelta

import numpy as np
import pytest

from tests.workflows.watch.days import AS_OF, daily_log, named, on, watch

OUTAGES = {
    "zero": lambda scores: scores * 0,
    "missing": lambda scores: scores * np.nan,
    "constant": lambda scores: scores * 0 + 0.37,
    "noise": lambda scores: np.random.default_rng(1).random(len(scores)),
    "another scale": lambda scores: scores * 100,
}
STUCK = ["zero", "missing", "constant"]


@pytest.fixture(scope="module")
def healthy():
    log = daily_log({"a": 600, "b": 400})
    return log.assign(p=log.p**4)


def broken(log, outage, ages, shop=None):
    return log.assign(p=log.p.mask(on(log, *ages, shop=shop), OUTAGES[outage](log.p)))


@pytest.mark.parametrize("shop", [None, "b"])
@pytest.mark.parametrize("outage", OUTAGES)
def test_it_alarms_while_the_window_has_seven_healthy_days(healthy, outage, shop):
    for days in (10, 22):
        alarms = named(watch(broken(healthy, outage, range(days), shop), by="shop"))
        assert any(alarm[1:] == ("b",) for alarm in alarms)
        assert any(alarm[1:] == ("a",) for alarm in alarms) == (shop is None)
    assert watch(broken(healthy, outage, range(1, 22), shop), by="shop").passed


@pytest.mark.parametrize("shop", [None, "b"])
@pytest.mark.parametrize("outage", STUCK)
def test_stuck_scores_never_pass(healthy, outage, shop):
    for days in (25, 29):
        result = watch(broken(healthy, outage, range(days), shop), by="shop")
        assert ("psi", "b") in named(result)
        assert "equal or missing" in result.to_dict()["alarms"][-1]["reason"]
        assert result.passed is False


@pytest.mark.parametrize("outage", STUCK)
@pytest.mark.parametrize("ages", [range(1, 29), range(4, 29), range(12, 29), range(23, 29)])
def test_no_day_after_stuck_scores_alarms(healthy, outage, ages):
    assert watch(broken(healthy, outage, ages), by="shop").passed


def test_bad_days_in_the_first_week_do_not_become_the_anchor(healthy):
    log = broken(healthy, "noise", [28, 27, 24])
    assert watch(log).passed
    assert ("psi",) in named(watch(broken(log, "noise", range(15))))


def test_scores_that_differ_every_sunday_are_no_outage(healthy):
    assert watch(broken(healthy, "noise", range(0, 29, 7))).passed


def test_a_small_group_may_have_one_score_by_design():
    log = daily_log({"a": 1000, "trusted": 30})
    result = watch(log.assign(p=log.p.mask(log.shop == "trusted", 0)), by="shop")
    assert (result.passed, result.warnings) == (True, [])


def test_a_working_week_passes_on_its_sunday(healthy):
    weekdays = healthy[[day.weekday() < 5 for day in healthy.ts]]
    for as_of in (AS_OF, AS_OF - timedelta(1)):
        result = watch(weekdays, by="shop", as_of=as_of)
        assert result.passed
        assert not any("not due yet" in warning for warning in result.warnings)


def test_every_report_says_that_scores_are_stuck(healthy, tmp_path):
    result = watch(broken(healthy, "zero", range(29)))
    for path in (tmp_path / "report.md", tmp_path / "report.xml"):
        result.report(path)
        assert "equal or missing for 7 days" in path.read_text()
