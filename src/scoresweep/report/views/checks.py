"""Whether the requirements hold."""

from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import RequirementEntry
from scoresweep.report.text import counted, figure, group_name, judged, signed
from scoresweep.report.views.watch import signal_value, usual_range

_FAILED, _CHANCE, _PASSED, _UNJUDGED = _WORDS = "FAILED", "WITHIN CHANCE", "passed", "not judged"
_SIGNALS = 10
"""The alarms of groups have no other table."""


def verdict(entry: RequirementEntry) -> str:
    if entry["passed"]:
        return _CHANCE if entry.get("within_chance") else _PASSED
    return _UNJUDGED if entry["passed"] is None else _FAILED


def requirements_section(
    requirements: list[RequirementEntry], most: int, rest: str = "The JSON has"
) -> Section:
    """Return the outcome, worst first: all that is overall, and `most` groups of each bad kind."""
    kinds = {word: [each for each in requirements if verdict(each) == word] for word in _WORDS}
    failed, chance, met, unjudged = map(len, kinds.values())
    nothing = unjudged == len(requirements)
    listed = [_UNJUDGED] if nothing else [_FAILED, _CHANCE]
    shown = [
        each
        for word, entries in kinds.items()
        for place, each in enumerate(entries)
        if not each.get("key")
        or (word in listed and place < (max(most, _SIGNALS) if "signal" in each else most))
    ]
    table = _gates if any("baseline" in each or "key" in each for each in shown) else _limits
    table = _changes if "model" in requirements[0] else table
    hidden = len(requirements) - len(shown)
    return Section(
        _title(failed, chance, met, unjudged),
        ([table(shown).without_blank_columns()] if shown else [])
        + ([f"{rest} {hidden:,} more, by group."] if hidden else []),
        "failed" if failed else "warning" if chance or nothing else "passed",
    )


def _title(failed: int, chance: int, met: int, unjudged: int) -> str:
    """Return the verdict, with counts that add up."""
    every = counted(failed + chance + met + unjudged, "requirement")
    rest = f", {chance:,} within chance" * bool(chance)
    rest += f", {unjudged:,} not judged" * bool(unjudged)
    if failed:
        return f"FAILED: {failed:,} of {every} not met{f', {met:,} met' * bool(rest and met)}{rest}"
    if not met + chance:
        return f"NOT JUDGED: {every}"
    if not met:
        return f"PASSED: {every}{rest}"
    return f"PASSED: {f'{met:,} of ' * bool(rest)}{every} met{rest}"


def _limits(entries: list[RequirementEntry]) -> Table:
    rows = [
        [verdict(each), each["requirement"], _value(each), reason(each) or ""] for each in entries
    ]
    return Table("llrn", rows, ("", "requirement", "value", ""))


def _gates(entries: list[RequirementEntry]) -> Table:
    """A gate's wording is long, so it comes last, where it can move to a line of its own."""
    rows = [
        [
            verdict(each),
            group_name(each.get("key") or {}),
            _value(each),
            figure(each["requirement"], each["baseline"]) if "baseline" in each else "",
            _extra_missed(each),
            ": ".join(filter(None, (each["requirement"], reason(each)))),
        ]
        for each in entries
    ]
    return Table("llrrrn", rows, ("", "group", "value", "baseline", "extra missed", "requirement"))


def _changes(entries: list[RequirementEntry]) -> Table:
    several = len({each["model"] for each in entries}) > 1
    grouped = any(each.get("key") for each in entries)
    alone = len({each["requirement"] for each in entries}) == 1
    rows = [
        [
            verdict(each),
            each["model"] * several,
            group_name(key) if (key := each.get("key")) else "all rows" * grouped,
            signed(each["metric"], each["change"]),
            signed(each["metric"], each["bound"]) if "bound" in each else "",
            _extra_missed(each),
            ": ".join(filter(None, ["" if key and alone else each["requirement"], reason(each)])),
        ]
        for each in entries
    ]
    header = "", "model", "group", "change", "bound", "extra missed", "requirement"
    return Table("lllrrrn", rows, header)


def reason(entry: RequirementEntry) -> str | None:
    """Return what is said beside a verdict: for the morning check, the usual range."""
    if entry.get("high") is None:
        return entry.get("reason") or ("see the warning" if "cannot_fail" in entry else None)
    return f"{usual_range(entry['signal'], entry['low'], entry['high'])} for {entry['day']}"


def _value(entry: RequirementEntry) -> str:
    if "signal" in entry:
        return signal_value(entry["signal"], entry["value"])
    return judged(entry["requirement"], entry["value"])


def _extra_missed(entry: RequirementEntry) -> str:
    return "" if entry.get("extra_missed") is None else figure("fn", entry["extra_missed"])
