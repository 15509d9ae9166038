"""The groups that miss more than their share of positives; or days, in order.

The metrics of a whole log, and intervals.
"""

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import (
    DifferenceEntry,
    EvaluationDocument,
    GroupEntry,
    IntervalEntry,
    Point,
)
from scoresweep.report.text import EVERY_GROUP, counted, figure, key_value, threshold
from scoresweep.report.views.checks import requirements_section
from scoresweep.report.views.operating_point import as_typed, ceiling_section, point_sections
from scoresweep.report.views.rows import rows_section
from scoresweep.report.views.view import View, warning_sections

_MEANINGS = {
    "roc_auc": "chance that a positive outscores a negative",
    "gini": "2 x roc_auc - 1",
    "average_precision": "precision, averaged over all recalls",
    "ks": "largest gap between recall and fpr",
}
_REVERSED = {"roc_auc": "chance that a positive scores below a negative"}


def metrics_section(result: EvaluationDocument) -> Section:
    """Return each metric with its interval, and its meaning or why it is undefined."""
    intervals, reasons = result.get("intervals", {}), result.get("undefined", {})
    at_points = {
        f"{name}(threshold={threshold(point['threshold'])})": value
        for point in result["points"]
        for name, value in point.items()
    }
    meanings = _MEANINGS | (_REVERSED if result.get("lower_is_positive") else {})
    values, rows = at_points | result["metrics"], []
    for name in {**result["metrics"], **intervals}:
        interval = intervals.get(name)
        method = interval["method"] if interval else ""
        note = reasons.get(name) or (method if intervals else meanings.get(name, ""))
        rows.append(
            [name, figure(name, values[name]), bounds(name, interval) if interval else "", note]
        )
    header = ("", "value", "95% interval", "method") if intervals else ()
    title = f"Metrics over {counted(result['distinct_scores'], 'distinct score')}"
    return Section(title, [Table("lrrn", rows, header).without_blank_columns()], link="Metrics")


def bounds(name: str, interval: IntervalEntry | DifferenceEntry) -> str:
    """Return an interval as in "0.91 to 0.95"."""
    if interval["low"] is None and interval["high"] is None:
        return "undefined"
    return f"{figure(name, interval['low'])} to {figure(name, interval['high'])}"


_NOT_PER_GROUP = ("gini", "ks")
_PERIOD = re.compile(r"\d{4}-(W\d\d|\d\d(-\d\d)?)")
_WEAK = "A marked group's rate of misses is over two standard errors above the overall rate."
_WHY_UNDEFINED = (
    "A figure is undefined where its group lacks what it needs, such as a positive or an alert. "
    "For the reason, evaluate that group alone, with --where."
)


def groups_section(document: EvaluationDocument, most: int) -> Section:
    """Return the top groups beside the overall result."""
    groups, names = document["groups"], list(document["groups"][0]["key"])
    at = ["fn", "recall", "precision"] if document["points"] else []
    metrics = [name for name in groups[0]["metrics"] if name not in _NOT_PER_GROUP]
    place = f" at threshold {threshold(as_typed(document)[0]['threshold'])}" if at else ""
    if in_time := _are_periods(groups):
        top, title, at = (
            groups,
            f"in order of time{place and ','}{place}",
            ["alerts"] * bool(at) + at,
        )
    elif at:
        top = heapq.nlargest(most, groups, key=lambda g: (_excess(g, document), g["positives"]))
        title = f"ranked by positives missed beyond the overall rate,{place}"
    else:
        top = heapq.nlargest(most, groups, key=lambda group: group["positives"])
        title = "ranked by positives"
    excess = ["extra missed"] * (bool(at) and not in_time)

    def row(key: list[str], result: GroupEntry | EvaluationDocument) -> list[str]:
        return [
            *key,
            *(figure(name, result[name]) for name in ("rows", "positives")),
            *(
                f"{round(_excess(result, document), 1) + 0.0:,.1f}".removesuffix(".0")
                for _ in excess
            ),
            *(figure(name, result["points"][0][name]) for name in at),
            *(figure(name, result["metrics"][name]) for name in metrics),
        ]

    rows = [row([key_value(value) for value in group["key"].values()], group) for group in top]
    rows.append(row([EVERY_GROUP] * len(names), document))
    figures = ["missed" if name == "fn" else name for name in at]
    header = [*names, "rows", "positives", *excess, *figures, *metrics]
    weak = {number for number, group in enumerate(top) if at and _is_weak(group, document)}
    align = "l" * len(names) + "r" * (len(header) - len(names))
    parts: list[str | Table] = [Table(align, rows, header, weak, has_total=True)]
    if not at:
        aim = "see their alerts" if in_time else "rank them by positives missed"
        parts.append(f"Give a threshold (--threshold) to {aim}.")
    if any("undefined" in cells[len(names) :] for cells in rows):
        parts.append(_WHY_UNDEFINED)
    if len(groups) > len(top):
        parts.append(f"The JSON has all {len(groups):,} groups.")
    return Section(
        f"{counted(len(groups), 'group')}, {title}", parts, "groups", "Groups", _WEAK * bool(weak)
    )


def _are_periods(groups: list[GroupEntry]) -> bool:
    """Say whether every key is a day, a week or a month. The groups are then in order."""
    values = (value for group in groups for value in group["key"].values() if value is not None)
    return len(groups) > 1 and all(_PERIOD.fullmatch(str(each)) for each in values)


def _is_weak(group: GroupEntry, document: EvaluationDocument) -> bool:
    """Say whether a group's rate of misses is two standard errors above the overall rate."""
    own, rate = group["points"][0]["fnr"], document["points"][0]["fnr"]
    return own is not None and own - rate > 2 * (rate * (1 - rate) / group["positives"]) ** 0.5


def _excess(group: GroupEntry | EvaluationDocument, document: EvaluationDocument) -> float:
    """Return how many more positives a group misses than it would at the overall recall."""
    own, overall = group["points"][0], document["points"][0]
    return float(own["fn"] - (own["tp"] + own["fn"]) * (overall["fnr"] or 0))


@dataclass(frozen=True)
class EvaluationView(View):
    document: EvaluationDocument

    @property
    def points(self) -> list[list[Point]]:
        return [self.document["points"]]

    def title(self, models: Sequence[str]) -> str:
        return f"Evaluation of {models[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        document = self.document
        if document["requirements"]:
            yield requirements_section(document["requirements"], most)
        yield from warning_sections(document["warnings"], most)
        if "at" in document:
            yield ceiling_section(document["at"], document["points"][0])
        yield rows_section(document, document["points"])
        yield from point_sections(as_typed(document))
        yield metrics_section(document)
        if document.get("groups"):
            yield groups_section(document, most)
