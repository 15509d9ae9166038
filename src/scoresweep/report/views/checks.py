"""The verdict on a result's checks: requirements, gates and the signals of monitoring."""

from collections import Counter
from collections.abc import Sequence

from scoresweep.core.errors import counted
from scoresweep.report.layout import Part, Section, SectionStyle, Table
from scoresweep.report.schema import RequirementEntry
from scoresweep.report.text import (
    figure,
    group_name,
    judged_value,
    signal_value,
    signed,
    usual_range,
)

_FAILED = "FAILED"
_WITHIN_CHANCE = "WITHIN CHANCE"
_PASSED = "passed"
_NOT_JUDGED = "not judged"
_WORST_FIRST = (_FAILED, _WITHIN_CHANCE, _PASSED, _NOT_JUDGED)
_LEAST_ALARMS = 10
"""How many alarms of groups are listed in any medium, since they have no other table."""


def verdict(check: RequirementEntry) -> str:
    """Return the word for a check's outcome."""
    if check["passed"] is None:
        return _NOT_JUDGED
    if not check["passed"]:
        return _FAILED
    return _WITHIN_CHANCE if check.get("within_chance") else _PASSED


def remark(check: RequirementEntry) -> str:
    """Return what is said beside a verdict: its reason, or a signal's usual range."""
    if check.get("high") is not None:
        return f"{usual_range(check['signal'], check['low'], check['high'])} for {check['day']}"
    if check.get("reason"):
        return check["reason"]
    return "see the warning" if "cannot_fail" in check else ""


def extra_missed(check: RequirementEntry) -> str:
    """Return how many more positives are missed than before, if the check counts them."""
    count = check.get("extra_missed")
    return "" if count is None else figure("fn", count)


def checks_section(
    checks: Sequence[RequirementEntry], most: int, rest_are_in: str = "The JSON has"
) -> Section:
    """Return the outcome, over the checks of all rows and the first groups that did badly."""
    counts = Counter(map(verdict, checks))
    nothing_judged = counts[_NOT_JUDGED] == len(checks)
    listed = _listed(checks, most, [_NOT_JUDGED] if nothing_judged else [_FAILED, _WITHIN_CHANCE])
    parts: list[Part] = []
    if listed:
        parts.append(_table(listed).without_blank_columns())
    if len(listed) < len(checks):
        parts.append(f"{rest_are_in} {len(checks) - len(listed):,} more, by group.")
    style: SectionStyle = "passed"
    if counts[_FAILED]:
        style = "failed"
    elif counts[_WITHIN_CHANCE] or nothing_judged:
        style = "warning"
    return Section(_title(counts), parts, style)


def _listed(
    checks: Sequence[RequirementEntry], most: int, verdicts_of_groups: Sequence[str]
) -> list[RequirementEntry]:
    """Return each check of all rows, and `most` groups with each of some verdicts, worst first."""
    listed = []
    for word in _WORST_FIRST:
        for place, check in enumerate(check for check in checks if verdict(check) == word):
            room = max(most, _LEAST_ALARMS) if "signal" in check else most
            if not check.get("key") or (word in verdicts_of_groups and place < room):
                listed.append(check)
    return listed


def _title(counts: Counter[str]) -> str:
    """Return the verdict, with counts that add up."""
    total = counted(counts.total(), "requirement")
    met = counts[_PASSED]
    others = ""
    if counts[_WITHIN_CHANCE]:
        others += f", {counts[_WITHIN_CHANCE]:,} within chance"
    if counts[_NOT_JUDGED]:
        others += f", {counts[_NOT_JUDGED]:,} not judged"

    if counts[_FAILED]:
        if others and met:
            others = f", {met:,} met{others}"
        return f"FAILED: {counts[_FAILED]:,} of {total} not met{others}"
    if counts[_NOT_JUDGED] == counts.total():
        return f"NOT JUDGED: {total}"
    if not met:
        return f"PASSED: {total}{others}"
    return f"PASSED: {met:,} of {total} met{others}" if others else f"PASSED: {total} met"


def _table(checks: Sequence[RequirementEntry]) -> Table:
    if "model" in checks[0]:
        return _changes_table(checks)
    if any("baseline" in check or "key" in check for check in checks):
        return _gates_table(checks)
    return _limits_table(checks)


def _limits_table(checks: Sequence[RequirementEntry]) -> Table:
    rows = [
        [verdict(check), check["requirement"], _value(check), remark(check)] for check in checks
    ]
    return Table("llrn", rows, ("", "requirement", "value", ""))


def _gates_table(checks: Sequence[RequirementEntry]) -> Table:
    # A gate's wording is long, so it comes last, where it can move to a line of its own.
    rows = [
        [
            verdict(check),
            group_name(check.get("key") or {}),
            _value(check),
            figure(check["requirement"], check["baseline"]) if "baseline" in check else "",
            extra_missed(check),
            _requirement_and_remark(check),
        ]
        for check in checks
    ]
    return Table("llrrrn", rows, ("", "group", "value", "baseline", "extra missed", "requirement"))


def _changes_table(checks: Sequence[RequirementEntry]) -> Table:
    several_models = len({check["model"] for check in checks}) > 1
    one_requirement = len({check["requirement"] for check in checks}) == 1
    overall = "all rows" if any(check.get("key") for check in checks) else ""
    rows = []
    for check in checks:
        key = check.get("key")
        rows.append(
            [
                verdict(check),
                check["model"] if several_models else "",
                group_name(key) if key else overall,
                signed(check["metric"], check["change"]),
                signed(check["metric"], check["bound"]) if "bound" in check else "",
                extra_missed(check),
                remark(check) if key and one_requirement else _requirement_and_remark(check),
            ]
        )
    header = ("", "model", "group", "change", "bound", "extra missed", "requirement")
    return Table("lllrrrn", rows, header)


def _requirement_and_remark(check: RequirementEntry) -> str:
    reason = remark(check)
    return f"{check['requirement']}: {reason}" if reason else check["requirement"]


def _value(check: RequirementEntry) -> str:
    if "signal" in check:
        return signal_value(check["signal"], check["value"])
    return judged_value(check["requirement"], check["value"])
