"""Verdicts as every JSON document has them: "passed", "requirements" and their warnings."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from scoresweep.core.scalars import json_number
from scoresweep.report.schema import Judged, RequirementEntry
from scoresweep.stats.checks import Bound, PValue, UsualRange, Verdict, run_passed


def judged_part(
    verdicts: Sequence[Verdict], warnings: Iterable[str], strict: bool = False
) -> Judged:
    """Return the keys of a document that say whether it passed.

    `warnings` are the run's other ones, and `strict` is what the verdicts were judged with.
    """
    return {
        "passed": run_passed(verdicts),
        "requirements": [requirement_entry(verdict) for verdict in verdicts],
        "warnings": with_verdict_warnings(verdicts, warnings, strict),
    }


def with_verdict_warnings(
    verdicts: Sequence[Verdict], warnings: Iterable[str], strict: bool = False
) -> list[str]:
    """Return a run's warnings, with those about its checks added."""
    sentences = list(warnings)
    if strict and not verdicts:
        sentences.append(
            "`strict` (--strict) does nothing, since nothing is judged. Add a check, such as "
            "`require` (--require), or leave it out."
        )
    return sentences


def requirement_entry(verdict: Verdict) -> RequirementEntry:
    """Return a verdict with the figures on which it rests."""
    check = verdict.check
    entry: dict[str, Any] = {"requirement": check.name, **check.subject}
    if check.key:
        entry["key"] = dict(check.key)
    entry["value"] = json_number(check.value)
    if check.baseline is not None:
        entry["baseline"] = json_number(check.baseline)
        entry["change"] = json_number(check.value - check.baseline)
    if isinstance(check.limit, UsualRange):
        entry["low"] = json_number(check.limit.low)
        entry["high"] = json_number(check.limit.high)
    if isinstance(check.evidence, Bound):
        entry["bound"] = json_number(check.evidence.change)
    if isinstance(check.evidence, PValue):
        entry["p_value"] = json_number(check.evidence.value)
    if check.extra_missed is not None:
        entry["extra_missed"] = json_number(check.extra_missed)
    entry["passed"] = verdict.passed
    if verdict.reason:
        entry["reason"] = verdict.reason
    if verdict.within_chance:
        entry["within_chance"] = True
    if verdict.cannot_fail:
        entry["cannot_fail"] = verdict.cannot_fail
    if verdict.remedy:
        entry["not_judged"] = verdict.remedy
    return cast(RequirementEntry, entry)
