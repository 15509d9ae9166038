"""Which rows a result covers: their counts, what was left out, and the files and options."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scoresweep.core.errors import counted
from scoresweep.core.provenance import Provenance
from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import Point, RowCounts
from scoresweep.report.text import percent

_MOST_FILES = 5
_WHY_LEFT_OUT = {
    "missing": "with a missing value",
    "ignored": "with an ignored label",
    "zero_weight": "of weight 0",
    "where": "failing a condition",
    "immature": "too recent to be mature",
    "before_window": "before the window",
    "held_out": "for the holdout",
}


def rows_section(counts: RowCounts, points: Sequence[Point], subject: str = "") -> Section:
    """Return the counts of rows as a title, over the window and what was left out."""
    title = counted(counts["rows"], "row")
    if subject:
        title = f"{subject} {title}"
    if "per" in counts:
        title += f", one per {' and '.join(counts['per'])}"
    share = percent(counts["positives"] / counts["rows"])
    title += f": {counted(counts['positives'], 'positive')} ({share})"
    title += f", {counted(counts['negatives'], 'negative')}"
    if counts["unknown"]:
        title += f", {counts['unknown']:,} unknown"
    return Section(title, list(row_notes(counts, points)), "rows")


def row_notes(counts: Mapping[str, Any], points: Sequence[Point]) -> Iterator[str]:
    """Yield what a reader must know of a document's rows, as sentences."""
    if source_rows := counts.get("source_rows"):
        yield (
            f"They are made from the log's {counted(source_rows, 'row')}, and each has its rows' "
            "riskiest score."
        )
    if window := counts.get("window"):
        days = counted(window["days"], "day")
        if window.get("timezone"):
            days += f" in {window['timezone']}"
        if window["empty_days"]:
            days += f", {window['empty_days']:,} with no rows"
        as_of = f", as of {window['as_of']}" if window.get("as_of") else ""
        yield f"Window: {window['start']} to {window['end']} ({days}){as_of}."
    if (age := counts.get("event_age_days")) is not None:
        yield f"The newest event is {counted(age, 'day')} old."
    if (share := counts.get("events_within_maturity")) is not None:
        yield f"{percent(share)} of the older days' events came within the maturity."
    if counts.get("lower_is_positive"):
        yield "A row is flagged when its score is at or below the threshold."
    if rate := counts.get("missing_score_rate"):
        when = counts["missing_score"].removesuffix("_flag")
        yield f"{percent(rate)} of the rows have no score, and are {when} flagged."
    left_out = _left_out("row", counts["left_out"])
    left_out += _left_out("unread file", counts.get("unread_files", {}))
    if left_out:
        yield f"Left out: {'; '.join(left_out)}."
    if counts.get("control_rows"):
        yield (
            "These count rows, and the alerts below are exact. The confusion matrix, and all "
            "figures made from it, are estimates from the control group."
        )
    elif any(isinstance(point["tp"], float) for point in points):
        yield "These count rows. The figures below are weighted."


def _left_out(noun: str, count_by_reason: Mapping[str, int]) -> list[str]:
    return [
        f"{counted(count, noun)} {_WHY_LEFT_OUT.get(reason, reason)}"
        for reason, count in count_by_reason.items()
        if count
    ]


def inputs_section(
    provenance: Provenance, holdout_files: Sequence[str] = (), hidden: Sequence[str] = ()
) -> Section:
    """Return the first few files, and the options that chose, labelled and priced the rows.

    `hidden` names options that mean nothing to the reader of this kind of result.
    """
    rows = _file_rows("files", provenance.files) + _file_rows("holdout", holdout_files)
    if provenance.table_version is not None:
        rows.append(["table_version", str(provenance.table_version)])
    options = dict(provenance.options)
    options |= {name: provenance.settings[name] for name in ("positive", "maturity", "costs")}
    if options.get("no_labels"):
        del options["positive"]
    for name, value in options.items():
        if value and name not in hidden:
            rows.append([name, _option_text(value)])
    return Section("Computed from", [Table("ll", rows)])


def _file_rows(title: str, files: Sequence[str]) -> list[list[str]]:
    names = list(files[:_MOST_FILES])
    if len(files) > _MOST_FILES:
        names.append(f"and {len(files) - _MOST_FILES:,} more")
    return [[title if number == 0 else "", name] for number, name in enumerate(names)]


def _option_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_option_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value)
