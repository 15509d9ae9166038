"""The one judge: each kind of evidence, rounding at a limit, and what `strict` adds."""

import math

import pytest

import scoresweep as ss
from scoresweep.core.constraints import Limit
from scoresweep.stats.checks import (
    Bound,
    Check,
    PValue,
    UsualRange,
    holm,
    judge,
    run_passed,
    worst_first,
)

NAN = math.nan


def fall(value, comparison=">=", **fields):
    """Return the check that a value falls by at most 0.05 from 0.4."""
    return Check("fall", value, Limit("fall", comparison, -0.05), baseline=0.4, **fields)


@pytest.mark.parametrize(
    ("check", "met", "reason"),
    [
        (Check("", 0.9, Limit("", ">=", 0.9)), True, None),
        (Check("", math.nextafter(0.9, 0), Limit("", ">=", 0.9)), False, None),
        (Check("", NAN, Limit("", "<=", 1), why_undefined="no rows"), False, "no rows"),
        (Check("", 3, UsualRange(3, 5)), True, None),
        (Check("", 2, UsualRange(3, 5)), False, None),
        (Check("", 6, UsualRange(NAN, 5)), False, None),
        (Check("", 0, UsualRange(NAN, 5)), True, None),
        (fall(0.35), True, None),
        (fall(0.35, ">"), False, None),
        (fall(0.35 - 1e-14), False, None),
        (fall(0.1, why_not_judged="small"), None, "small"),
        (fall(0.39, evidence=Bound(-0.05, 100)), True, None),
        (fall(0.39, evidence=Bound(-0.09, 100)), False, "about 400 positives would show it"),
        (fall(0.39, evidence=Bound(-0.09, 100, 0.08)), False, "about 200 positives would show it"),
        (fall(0.35, evidence=Bound(-0.09, 100)), False, "no number of positives could show it"),
        (fall(0.39, evidence=Bound(NAN, 100)), False, "the change has no confidence bound"),
        (fall(0.39, evidence=PValue(0.001, 0.95)), True, None),
        (fall(0.3, evidence=PValue(0.04, 0.95)), False, "p = 0.04"),
        (fall(0.3, evidence=PValue(0.06, 0.95)), True, "within chance (p = 0.06)"),
        (fall(0.3, evidence=PValue(NAN, 0.95)), None, "too few rows to tell it from chance"),
        (fall(-math.inf, evidence=PValue(NAN, 0.95)), False, None),
    ],
)
def test_what_the_evidence_shows(check, met, reason):
    verdict, _ = judge([check, fall(0.4)])
    assert (verdict.met, verdict.passed) == (met, met)
    assert verdict.reason is None if reason is None else verdict.reason.endswith(reason)
    assert verdict.within_chance == bool(met and reason)


def test_only_strict_fails_one_group_that_is_too_small():
    checks = [fall(0.4), fall(0.4, why_not_judged="small")]
    assert run_passed(judge(checks)) is True
    assert [verdict.passed for verdict in judge(checks, strict=True)] == [True, False]


def test_a_check_that_cannot_fail_fails():
    verdicts = judge([fall(0.4), fall(0.4, why_it_cannot_fail="why")])
    assert [verdict.passed for verdict in verdicts] == [True, False]


@pytest.mark.parametrize(
    ("score", "requirement"),
    [(0.0, "fpr(threshold=0.5) <= 0.01"), (1.0, "recall(threshold=0.5) >= 0.8")],
)
def test_a_model_with_one_score_meets_no_limit_at_another_threshold(score, requirement):
    result = ss.evaluate(score=[score] * 4, label=[1, 0, 1, 0], require=[requirement])
    assert result.passed is False


def test_a_run_with_no_checks_neither_passes_nor_fails():
    assert run_passed(judge([], strict=True)) is None


def test_a_limit_that_one_group_broke_can_fail():
    checks = [fall(value, key={"shop": value}, why_it_cannot_fail="why") for value in (0.4, 0.1)]
    assert [verdict.cannot_fail for verdict in judge(checks[:1])] == ["why"]
    assert [verdict.cannot_fail for verdict in judge(checks)] == [None, None]


def test_a_check_that_is_judged_nowhere_fails_with_the_remedy():
    small = fall(0.4, why_not_judged="small")
    verdicts = judge([small, small], remedy="Wait")
    assert {(verdict.passed, verdict.remedy) for verdict in verdicts} == {(False, "Wait")}
    assert [verdict.remedy for verdict in judge([small, fall(0.1)])] == [None, None]


def test_failures_come_first_and_by_extra_positives_missed():
    expected = [fall(0.1, extra_missed=missed) for missed in (None, 9, 2, NAN)]
    expected += [fall(0.4, extra_missed=50), fall(0.4, why_not_judged="small")]
    ranked = worst_first(judge(expected[::-1], strict=True))
    assert [verdict.check for verdict in ranked] == expected


def test_holm_steps_down_and_skips_what_is_no_test():
    adjusted = holm([0.04, NAN, 0.01, 0.03, 0.6, 0.7])
    assert adjusted == pytest.approx([0.12, NAN, 0.05, 0.12, 1, 1], nan_ok=True)
