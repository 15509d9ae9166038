"""Which rows a result covers, and which were left out.

What a report was computed from, for a reader who did not see the command.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from scoresweep.core.provenance import Provenance
from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import Point, RowCounts
from scoresweep.report.text import counted, percent

_REASONS = {
    "missing": "with a missing value",
    "zero_weight": "of weight 0",
    "where": "failing a condition",
    "immature": "too recent to be mature",
    "before_window": "before the window",
    "held_out": "for the holdout",
}


def rows_section(result: RowCounts, points: list[Point], subject: str = "") -> Section:
    """Return the counts of rows as a title, over the window and what was left out."""
    rows, positives = result["rows"], result["positives"]
    per = f", one per {' and '.join(result['per'])}" if "per" in result else ""
    title = (
        f"{counted(rows, 'row')}{per}: {counted(positives, 'positive')} "
        f"({percent(positives / rows)}), {counted(result['negatives'], 'negative')}"
    )
    if result["unknown"]:
        title += f", {result['unknown']:,} unknown"
    parts = []
    if behind := result.get("source_rows"):
        parts.append(
            f"They are made from the log's {counted(behind, 'row')}, by the riskiest score."
        )
    if window := result.get("window"):
        empty = f", {window['empty_days']:,} with no rows" if window["empty_days"] else ""
        as_of = f", as of {window['as_of']}" if window.get("as_of") else ""
        days = counted(window["days"], "day")
        parts.append(f"Window: {window['start']} to {window['end']} ({days}{empty}){as_of}.")
    if (age := result.get("event_age_days")) is not None:
        parts.append(f"The newest event is {counted(age, 'day')} old.")
    if (share := result.get("events_within_maturity")) is not None:
        parts.append(f"{percent(share)} of the older days' events came within the maturity.")
    if result.get("lower_is_positive"):
        parts.append("A row is flagged when its score is at or below the threshold.")
    if rate := result.get("missing_score_rate"):
        when = result["missing_score"].removesuffix("_flag")
        parts.append(f"{percent(rate)} of the rows have no score, and are {when} flagged.")
    left_out = [
        f"{counted(count, noun)} {_REASONS.get(reason, reason)}"
        for noun, counts in (
            ("row", result["left_out"]),
            ("unread file", result.get("unread_files", {})),
        )
        for reason, count in counts.items()
        if count
    ]
    if left_out:
        parts.append(f"Left out: {'; '.join(left_out)}.")
    if any(isinstance(point["tp"], float) for point in points):
        parts.append("These count rows. The figures below are weighted.")
    return Section(f"{subject} {title}".lstrip(), parts, "rows")


_FILES = 5


def inputs_section(provenance: Provenance, holdout: Sequence[str] = ()) -> Section:
    """Return the first few files, and the options that chose, labelled and priced the rows."""
    rows = _files("files", provenance.files) + _files("holdout", holdout)
    if provenance.table_version is not None:
        rows.append(["table_version", str(provenance.table_version)])
    others = {name: provenance.settings[name] for name in ("positive", "maturity", "costs")}
    options = {**provenance.options, **others}
    if options.get("no_labels"):
        del options["positive"]
    rows += [[name, _spelt(value)] for name, value in options.items() if value]
    return Section("Computed from", [Table("ll", rows)])


def _files(title: str, names: Sequence[str]) -> list[list[str]]:
    files = list(names[:_FILES])
    if more := len(names[_FILES:]):
        files.append(f"and {more:,} more")
    return [["" if number else title, name] for number, name in enumerate(files)]


def _spelt(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_spelt(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value)
