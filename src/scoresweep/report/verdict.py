"""Whether the requirements hold."""

from scoresweep.report.layout import Document, Section, Table
from scoresweep.report.text import counted, figure, group_name, judged

_WORDS = {False: "FAILED", True: "passed", None: "not judged"}


def verdict(requirements: list[Document], most: int) -> Section:
    """Return the verdict, failures first: each overall requirement, and `most` failed groups."""
    ranked = sorted(requirements, key=lambda each: list(_WORDS).index(each["passed"]))
    failed, passed, unjudged = (sum(e["passed"] is word for e in ranked) for word in _WORDS)
    if failed:
        title = f"FAILED: {failed:,} of {counted(failed + passed, 'requirement')} not met"
    else:
        title = f"PASSED: {counted(passed, 'requirement')} met"
    shown = [
        each
        for place, each in enumerate(ranked)
        if place < min(most, failed) or not each.get("key")
    ]
    header = ("", "requirement", "group", "value", "baseline", "extra missed", "")
    table = Table("lllrrrn", [_row(each) for each in shown], header).without_blank_columns()
    hidden = len(ranked) - len(shown)
    return Section(
        title + (f", {unjudged:,} not judged" if unjudged else ""),
        ([table] if shown else [])
        + ([f"The JSON has {hidden:,} more, by group."] if hidden else []),
        "failed" if failed else "passed",
    )


def _row(entry: Document) -> list[str]:
    name = entry["requirement"]
    missed = entry.get("extra_missed")
    return [
        _WORDS[entry["passed"]],
        name,
        group_name(entry.get("key") or {}),
        judged(name, entry["value"]),
        figure(name, entry["baseline"]) if "baseline" in entry else "",
        "" if missed is None else figure("fn", missed),
        entry.get("reason") or "",
    ]
