"""The groups that miss more than their share of positives; or days, in order."""

import heapq
import re

from scoresweep.documents.schema import EvaluationDocument, GroupEntry
from scoresweep.report.layout import Section, Table
from scoresweep.report.sections.operating_point import as_typed
from scoresweep.report.text import EVERY_GROUP, counted, figure, key_value, threshold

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
