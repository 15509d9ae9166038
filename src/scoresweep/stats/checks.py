"""The one judge of requirements, gates and monitoring.

A workflow states each limit and its evidence as a `Check`, and `judge` returns the `Verdict`s.
It works in two steps: what the evidence shows, and then what that means for the run.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from scoresweep.core.constraints import Limit
from scoresweep.engine.result import Result
from scoresweep.stats.cannot_fail import AnyMetric, Side, sides_of, why_it_cannot_fail
from scoresweep.stats.metrics.parser import Requirement

_EMPTY: Mapping[str, Any] = {}


class UsualRange(NamedTuple):
    """A limit on both sides, as monitoring has. `low` is NaN where only a rise counts."""

    low: float
    high: float

    def met_by(self, value: float) -> bool:
        return not (value < self.low or value > self.high)


class Bound(NamedTuple):
    """Evidence for a pass: the one-sided bound of the change must meet the limit too."""

    change: float
    positives: float
    """How many the bound rests on, from which to say how many more would be enough."""
    unseen: float = 0
    """How far the bound would lie from the change if nothing in the log varied."""


class PValue(NamedTuple):
    """Evidence for a failure: a change past its limit fails only if it is also significant."""

    value: float
    """One-sided, against no change. It is NaN where there are too few rows for a test."""
    confidence: float
    name: str = "p"
    """What the reason for a failure calls it."""


class Check(NamedTuple):
    """One limit, on all rows or on one group, and what the data says about it."""

    name: str
    """The limit in words, such as "roc_auc >= 0.9"."""
    value: float
    limit: Limit | UsualRange
    key: Mapping[str, Any] = _EMPTY
    """The group's columns and values. It is empty for all rows."""
    subject: Mapping[str, Any] = _EMPTY
    """What else tells this check from others, such as its "model" or "signal"."""
    why_not_judged: str | None = None
    """Set where there is too little data for any verdict, as in a small or a new group."""
    why_undefined: str | None = None
    """Set where a value is missing that should be there."""
    why_it_cannot_fail: str | None = None
    baseline: float | None = None
    """With a baseline, the limit is on the value's change from it."""
    evidence: Bound | PValue | None = None
    """Without any, the value alone decides."""
    extra_missed: float | None = None
    """How many more positives are missed than in the baseline. It ranks the failures."""


class Verdict(NamedTuple):
    """What the evidence shows about a check, and what that means for the run."""

    check: Check
    met: bool | None
    """Whether the evidence meets the limit. It is None if the check is not judged."""
    passed: bool | None
    """False fails the run. It differs from `met` where the run demands more than that."""
    reason: str | None
    within_chance: bool
    """Whether it is met only because chance could explain a change past the limit."""
    cannot_fail: str | None
    """For a check that is met, why it could not have caught a regression, and the remedy."""
    remedy: str | None = None
    """Set where it fails because it is judged nowhere: what would get it judged."""


def judge(
    checks: Sequence[Check], strict: bool = False, remedy: str = "Give it more rows"
) -> list[Verdict]:
    """Return the verdict on each check. A run passes only on evidence.

    Give the checks that belong together in one call: those of one gate on all its groups, say, or
    all those of monitoring. If none of them is judged, they all fail, and `remedy` says what to do.
    Otherwise only `strict` fails those that are not judged.
    """
    findings = [_weigh(check) for check in checks]
    judged_nowhere = all(finding.met is None for finding in findings)
    broken_by_a_group = {
        check.name
        for check, finding in zip(checks, findings, strict=True)
        if finding.met is False and check.key
    }
    verdicts = []
    for check, (met, reason, within_chance) in zip(checks, findings, strict=True):
        verdict = Verdict(check, met, met, reason, within_chance, cannot_fail=None)
        # Where one group has broken a limit, it has shown that the others could.
        shown_to_fail = bool(check.key) and check.name in broken_by_a_group
        if judged_nowhere:
            verdict = verdict._replace(passed=False, remedy=remedy)
        elif met is None and strict:
            verdict = verdict._replace(passed=False, reason=f"strict, and not judged: {reason}")
        elif met and check.why_it_cannot_fail and not shown_to_fail:
            verdict = verdict._replace(
                passed=False,
                reason=f"it cannot catch a regression: {check.why_it_cannot_fail}",
                within_chance=False,
                cannot_fail=check.why_it_cannot_fail,
            )
        verdicts.append(verdict)
    return verdicts


def run_passed(verdicts: Collection[Verdict]) -> bool | None:
    """Return whether a run with these verdicts passed, or None if it has no checks."""
    if not verdicts:
        return None
    return not any(verdict.passed is False for verdict in verdicts)


def worst_first(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Return the broken limits, those that are met, and then those that are not judged.

    Each kind is in order of the extra positives missed. A check that has no such figure, as a
    model's on all rows, comes before those of the groups; one whose figure is undefined comes last.
    """

    def rank(verdict: Verdict) -> tuple[int, float]:
        kind = (False, True, None).index(verdict.met)
        missed = verdict.check.extra_missed
        if missed is None:
            return kind, -math.inf
        return kind, math.inf if math.isnan(missed) else -missed

    return sorted(verdicts, key=rank)


# What the evidence shows


class _Finding(NamedTuple):
    met: bool | None
    reason: str | None = None
    within_chance: bool = False


_MET = _Finding(True)
_BROKEN = _Finding(False)


def _weigh(check: Check) -> _Finding:
    if check.why_not_judged is not None:
        return _Finding(None, check.why_not_judged)
    if check.why_undefined is not None:
        return _Finding(False, check.why_undefined)
    limit = check.limit
    if check.baseline is None or isinstance(limit, UsualRange):
        return _MET if limit.met_by(check.value) else _BROKEN

    change = check.value - check.baseline
    if not _change_meets(limit, change, check.baseline):
        if isinstance(check.evidence, PValue) and math.isfinite(change):
            return _weigh_p_value(check.evidence, limit)
        return _BROKEN
    if isinstance(check.evidence, Bound):
        return _weigh_bound(check.evidence, limit, change, check.baseline)
    return _MET


def _change_meets(limit: Limit, change: float, baseline: float) -> bool:
    """Return whether a change meets its limit, allowing for the rounding of the subtraction.

    In floats, 0.35 - 0.4 is a little under -0.05. It counts as exactly that.
    """
    rounding = 4 * math.ulp(max(abs(baseline), abs(limit.limit)))
    on_the_limit = math.isfinite(rounding) and abs(change - limit.limit) <= rounding
    return bool(limit.met_by(limit.limit if on_the_limit else change))


def _weigh_p_value(p_value: PValue, limit: Limit) -> _Finding:
    """Judge a change that is past its limit."""
    if math.isnan(p_value.value):
        return _Finding(None, "past the limit, with too few rows to tell it from chance")
    if p_value.value > 1 - p_value.confidence:
        if limit.met_by(0):
            reason = f"past the limit, but within chance (p = {p_value.value:.2g})"
        else:
            reason = "short of the required gain, but not shown to be worse"
        return _Finding(True, reason, within_chance=True)
    size = f"= {p_value.value:.2g}" if p_value.value >= 1e-9 else "< 1e-09"
    return _Finding(False, f"{p_value.name} {size}")


def _weigh_bound(bound: Bound, limit: Limit, change: float, baseline: float) -> _Finding:
    """Judge a change that meets its limit."""
    if _change_meets(limit, bound.change, baseline):
        return _MET
    if math.isnan(bound.change):
        return _Finding(False, "not shown: the change has no confidence bound")
    room = abs(change - limit.limit)
    margin = abs(change - bound.change)
    if room > 1e-3 * margin:
        # As in Wilson's interval, margin² = noise² + unseen * margin. Both noise² and the unseen
        # rows' part fall in proportion to the number of rows.
        unseen = min(bound.unseen, margin)
        noise_squared = margin * (margin - unseen)
        positives = bound.positives * (noise_squared + unseen * room) / room**2
        two_digits = float(f"{positives:.2g}")
        enough = f"about {math.ceil(two_digits):,} positives would"
    else:
        enough = "no number of positives could"
    reason = f"not shown: the change meets the limit, but its bound does not; {enough} show it"
    return _Finding(False, reason)


# Helpers for the workflows that state checks


def requirement_checks(
    requirements: Sequence[Requirement], result: Result, other_sides: Iterable[Side] = ()
) -> list[Check]:
    """Return the checks of fixed limits on one model's metrics.

    `other_sides` are those that the run's other checks limit.
    """
    sides = [*sides_of(requirements), *other_sides]
    checks = []
    for requirement in requirements:
        metric = requirement.metric
        value = metric.value(result)
        why_undefined = metric.why_undefined(result) if math.isnan(value) else None
        checks.append(limit_check(requirement, metric, sides, value, why_undefined, [result]))
    return checks


def limit_check(
    limit: Limit,
    metric: AnyMetric,
    sides: Collection[Side],
    value: float,
    why_undefined: str | None,
    results: Iterable[Result] = (),
) -> Check:
    """Return the check of a fixed limit on a metric's value.

    `why_undefined` counts only if the value is NaN. The other arguments are those of
    `why_it_cannot_fail`.
    """
    if math.isnan(value):
        return Check(limit.text, value, limit, why_undefined=why_undefined)
    why = why_it_cannot_fail(metric, limit, sides, results)
    return Check(limit.text, value, limit, why_it_cannot_fail=why)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's (1979) adjusted p-values. A NaN is no test, and stays NaN."""
    tests = sorted((p, index) for index, p in enumerate(p_values) if not math.isnan(p))
    adjusted = list(p_values)
    highest = 0.0
    for rank, (p_value, index) in enumerate(tests):
        highest = min(1.0, max(highest, (len(tests) - rank) * p_value))
        adjusted[index] = highest
    return adjusted
