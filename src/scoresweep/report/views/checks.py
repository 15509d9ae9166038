"""The verdict on a result's checks: requirements, gates and the signals of monitoring."""

from collections import Counter
from collections.abc import Sequence

from scoresweep.core.errors import counted
from scoresweep.report.layout import Part, Section, SectionStyle, Table, list_length
from scoresweep.report.schema import RequirementEntry
from scoresweep.report.text import figure, group_name, judged_value, signal_and_range, signed

_FAILED = "FAILED"
_WITHIN_CHANCE = "WITHIN CHANCE"
_PASSED = "passed"
_NOT_JUDGED = "not judged"
_JUDGED_NOWHERE = "NOT JUDGED"
"""Unlike a small group that is not judged, this fails the run."""
_WORST_FIRST = (_FAILED, _JUDGED_NOWHERE, _WITHIN_CHANCE, _PASSED, _NOT_JUDGED)
_LEAST_ALARMS = 10
"""How many alarms of groups are listed in any medium, since they have no other table."""


def verdict(check: RequirementEntry) -> str:
    """Return the word for a check's outcome."""
    if check["passed"] is None:
        return _NOT_JUDGED
    if not check["passed"]:
        return _JUDGED_NOWHERE if "not_judged" in check else _FAILED
    return _WITHIN_CHANCE if check.get("within_chance") else _PASSED


def remark(check: RequirementEntry) -> str:
    """Return what is said beside a verdict: its reason, or a signal's usual range."""
    if "cannot_fail" in check:
        return "it cannot catch a regression"
    if check.get("high") is not None:
        _, usual = signal_and_range(check["signal"], check["value"], check["low"], check["high"])
        return f"{usual} for {check['day']}"
    return check.get("reason", "")


def remedy(check: RequirementEntry) -> str:
    """Return what to do about a check that fails for want of evidence, or else nothing."""
    if "cannot_fail" in check:
        return f"'{check['requirement']}' cannot catch a regression: {check['cannot_fail']}."
    if "not_judged" in check:
        subject = "Monitoring" if "signal" in check else f"'{check['requirement']}'"
        return f"{subject} judged nothing, so it fails. {check['not_judged']}."
    return ""


def checked_value(check: RequirementEntry) -> str:
    """Return a check's value, with enough digits to tell it from its limit."""
    if "signal" in check:
        value, _ = signal_and_range(check["signal"], check["value"], check["low"], check["high"])
        return value
    return judged_value(check["requirement"], check["value"])


def extra_missed(check: RequirementEntry) -> str:
    """Return how many more positives are missed than before, if the check counts them."""
    count = check.get("extra_missed")
    return "" if count is None else figure("fn", round(count, 1) + 0.0)  # never "-0"


def failing_for(check: RequirementEntry) -> str:
    """Return whether a failure is new or how long it has lasted, if the job has a history."""
    if "failing_runs" not in check:
        return ""
    return "new" if check["failing_runs"] == 1 else counted(check["failing_runs"], "run")


def checks_section(
    checks: Sequence[RequirementEntry], most: int, rest_are_in: str = "The JSON has"
) -> Section:
    """Return the outcome, over the checks of all rows and the first groups that did badly."""
    counts = Counter(map(verdict, checks))
    listed = _listed(checks, list_length(most), [_FAILED, _JUDGED_NOWHERE, _WITHIN_CHANCE])
    parts: list[Part] = []
    if listed:
        parts.append(_table(listed).without_blank_columns())
    if len(listed) < len(checks):
        parts.append(f"{rest_are_in} {len(checks) - len(listed):,} more, by group.")
    parts += dict.fromkeys(filter(None, map(remedy, checks)))
    style: SectionStyle = "passed"
    if counts[_FAILED] or counts[_JUDGED_NOWHERE]:
        style = "failed"
    elif counts[_WITHIN_CHANCE]:
        style = "warning"
    return Section(_title(counts), parts, style)


def _listed(
    checks: Sequence[RequirementEntry], most: int, verdicts_of_groups: Sequence[str]
) -> list[RequirementEntry]:
    """Return each check of all rows, and the first groups with some verdicts, the worst first.

    Alarms do not compete with gates for room, and each requirement keeps its first group.
    """
    listed = []
    for word in _WORST_FIRST:
        room = {"alarms": max(most, _LEAST_ALARMS), "others": most}
        requirements_listed = set()
        for check in checks:
            if verdict(check) != word:
                continue
            kind = "alarms" if "signal" in check else "others"
            has_place = room[kind] > 0 or check["requirement"] not in requirements_listed
            if not check.get("key") or (word in verdicts_of_groups and has_place):
                listed.append(check)
                requirements_listed.add(check["requirement"])
                room[kind] -= 1
    return listed


def _title(counts: Counter[str]) -> str:
    """Return the verdict, with counts that add up."""
    total = counted(counts.total(), "requirement")
    met = counts[_PASSED]
    others = ""
    if counts[_WITHIN_CHANCE]:
        others += f", {counts[_WITHIN_CHANCE]:,} within chance"
    not_judged = counts[_NOT_JUDGED] + counts[_JUDGED_NOWHERE]
    if not_judged:
        others += f", {not_judged:,} not judged"

    if counts[_FAILED]:
        if others and met:
            others = f", {met:,} met{others}"
        return f"FAILED: {counts[_FAILED]:,} of {total} not met{others}"
    if counts[_JUDGED_NOWHERE]:
        return f"NOT JUDGED: {counts[_JUDGED_NOWHERE]:,} of {total}, so the run fails"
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
        [
            verdict(check),
            check["requirement"],
            checked_value(check),
            failing_for(check),
            remark(check),
        ]
        for check in checks
    ]
    return Table("llrrn", rows, ("", "requirement", "value", "failing", ""))


def _gates_table(checks: Sequence[RequirementEntry]) -> Table:
    overall = "all rows" if any(check.get("key") for check in checks) else ""
    # A gate's wording is long, so it comes last, where it can move to a line of its own.
    rows = [
        [
            verdict(check),
            group_name(check.get("key") or {}) or overall,
            checked_value(check),
            figure(check["requirement"], check["baseline"]) if "baseline" in check else "",
            extra_missed(check),
            failing_for(check),
            _requirement_and_remark(check),
        ]
        for check in checks
    ]
    header = ("", "group", "value", "baseline", "extra missed", "failing", "requirement")
    return Table("llrrrrn", rows, header)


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
