"""The view of `eval` and `merge`: one model's points, metrics and groups."""

import heapq
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scoresweep.core.errors import counted
from scoresweep.report.charts.drawing import Drawing
from scoresweep.report.layout import Part, Section, Table
from scoresweep.report.schema import ChartData, EvaluationDocument, GroupEntry, Point
from scoresweep.report.text import EVERY_GROUP, figure, interval, key_value, threshold
from scoresweep.report.views.checks import checks_section
from scoresweep.report.views.operating_point import point_section, points_as_typed, side_by_side
from scoresweep.report.views.rows import rows_section
from scoresweep.report.views.view import View, warning_sections

_MEANINGS = {
    "roc_auc": "chance that a positive outscores a negative",
    "gini": "2 x roc_auc - 1",
    "average_precision": "precision, averaged over all recalls",
    "ks": "largest gap between recall and fpr",
}
_MEANINGS_IF_LOWER_IS_POSITIVE = {"roc_auc": "chance that a positive scores below a negative"}
_NOT_PER_GROUP = ("gini", "ks")
_PERIOD = re.compile(r"\d{4}-(W\d\d|\d\d(-\d\d)?)")
_MARKED = "A marked group's rate of misses is over two standard errors above the overall rate."
_WHY_UNDEFINED = (
    "A figure is undefined where its group lacks what it needs, such as a positive or an alert. "
    "For the reason, evaluate that group alone, with --where."
)


@dataclass(frozen=True)
class EvaluationView(View):
    document: EvaluationDocument

    def title(self, subjects: Sequence[str]) -> str:
        return f"Evaluation of {subjects[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        if self.document["requirements"]:
            yield checks_section(self.document["requirements"], most)
        yield from self._sections_after_checks(most)

    def drawing(self, data: ChartData) -> Drawing:
        from scoresweep.report.charts.curves import curve_drawing

        return curve_drawing(data.models, [self.document["points"]])

    def _sections_after_checks(self, most: int) -> Iterator[Section]:
        document = self.document
        yield from warning_sections(document["warnings"], most)
        if "at" in document:
            yield _budget_section(document["at"], document["points"][0])
        yield rows_section(document, document["points"])
        yield from _point_sections(points_as_typed(document), document.get("currency"))
        yield _metrics_section(document)
        if document.get("groups"):
            yield _groups_section(document, most)


def _budget_section(budget: str, point: Point) -> Section:
    """Return the threshold that an alert budget gave. It is exact, to be pasted elsewhere."""
    if point["threshold"] is None:
        tie = "The rows that share the highest score are too many, and a tie is never split."
        return Section(f"With {budget}, no score is flagged", [tie], "summary")
    title = f"With {budget}, the threshold is {threshold(point['threshold'])}"
    return Section(title, style="summary")


def _point_sections(points: Sequence[Point], currency: str | None) -> Iterator[Section]:
    """Yield the first point in full, and several side by side."""
    if not points:
        hint = "The scores do not all lie in [0, 1]. Give a threshold (--threshold) to see one."
        yield Section("No confusion matrix", [hint], "point")
        return
    yield point_section(points[0], currency)
    if len(points) > 1:
        titles = [threshold(point["threshold"]) for point in points]
        yield Section("At each threshold", [side_by_side(points, titles, "threshold")])


def _metrics_section(document: EvaluationDocument) -> Section:
    """Return each metric with its interval, and its meaning or why it is undefined."""
    intervals = document.get("intervals", {})
    why_undefined = document.get("undefined", {})
    meanings = dict(_MEANINGS)
    if document.get("lower_is_positive"):
        meanings |= _MEANINGS_IF_LOWER_IS_POSITIVE
    # An interval may also be of a quantity at one of the points.
    values = {
        f"{name}(threshold={threshold(point['threshold'])})": value
        for point in document["points"]
        for name, value in point.items()
    }
    values |= document["metrics"]

    rows = []
    for name in dict.fromkeys([*document["metrics"], *intervals]):
        bounds = ""
        note = "" if intervals else meanings.get(name, "")
        if entry := intervals.get(name):
            bounds = interval(name, entry["low"], entry["high"])
            note = entry["method"]
        rows.append([name, figure(name, values[name]), bounds, why_undefined.get(name) or note])
    header = ("", "value", "95% interval", "method") if intervals else ()
    title = f"Metrics over {counted(document['distinct_scores'], 'distinct score')}"
    return Section(title, [Table("lrrn", rows, header).without_blank_columns()], link="Metrics")


def _groups_section(document: EvaluationDocument, most: int) -> Section:
    """Return the weakest groups beside the overall result. Days, weeks and months stay in order."""
    groups = document["groups"]
    by_time = _are_periods(groups)
    has_point = bool(document["points"])
    if by_time:
        shown = groups
        order = "in order of time"
    elif has_point:
        shown = heapq.nlargest(
            most, groups, key=lambda group: (_excess_missed(group, document), group["positives"])
        )
        order = "ranked by positives missed beyond the overall rate"
    else:
        shown = heapq.nlargest(most, groups, key=lambda group: group["positives"])
        order = "ranked by positives"
    title = f"{counted(len(groups), 'group')}, {order}"

    table = _groups_table(document, shown, by_time)
    parts: list[Part] = [table]
    if has_point:
        title += f", at threshold {threshold(points_as_typed(document)[0]['threshold'])}"
    else:
        purpose = "see their alerts" if by_time else "rank them by positives missed"
        parts.append(f"Give a threshold (--threshold) to {purpose}.")
    key_length = len(groups[0]["key"])
    if any("undefined" in row[key_length:] for row in table.rows):
        parts.append(_WHY_UNDEFINED)
    html_notes = [_MARKED] if table.marked else []
    if len(shown) < len(groups):
        parts.append(f"The JSON has all {len(groups):,} groups.")
        html_notes.insert(0, f"This table has the first {len(shown):,}.")
    return Section(title, parts, "groups", "Groups", " ".join(html_notes))


def _groups_table(
    document: EvaluationDocument, shown: Sequence[GroupEntry], by_time: bool
) -> Table:
    key_columns = list(shown[0]["key"])
    metrics = [name for name in shown[0]["metrics"] if name not in _NOT_PER_GROUP]

    def figures(part: GroupEntry | EvaluationDocument) -> list[tuple[str, str]]:
        """Return the heading and the text of each figure in a row."""
        cells = [(name, figure(name, part[name])) for name in ("rows", "positives")]
        if document["points"]:
            point = part["points"][0]
            if by_time:
                cells.append(("alerts", figure("alerts", point["alerts"])))
            else:
                # The "z" turns a negative zero into 0.
                extra = f"{_excess_missed(part, document):z,.1f}".removesuffix(".0")
                cells.append(("excess missed", extra))
            cells.append(("missed", figure("fn", point["fn"])))
            cells += [(name, figure(name, point[name])) for name in ("recall", "precision")]
        return cells + [(name, figure(name, part["metrics"][name])) for name in metrics]

    rows = [
        [*map(key_value, group["key"].values()), *(text for _, text in figures(group))]
        for group in shown
    ]
    headings, totals = zip(*figures(document), strict=True)
    rows.append([*(EVERY_GROUP for _ in key_columns), *totals])
    return Table(
        "l" * len(key_columns) + "r" * len(headings),
        rows,
        [*key_columns, *headings],
        marked={number for number, group in enumerate(shown) if _is_weak(group, document)},
        has_total=True,
        key_figures=("excess missed", "alerts", "recall"),
    )


def _are_periods(groups: Sequence[GroupEntry]) -> bool:
    """Say whether every key is a day, a week or a month. The groups are then in order."""
    values = (value for group in groups for value in group["key"].values() if value is not None)
    return len(groups) > 1 and all(_PERIOD.fullmatch(str(value)) for value in values)


def _is_weak(group: GroupEntry, document: EvaluationDocument) -> bool:
    """Say whether a group's rate of misses is two standard errors above the overall rate."""
    if not document["points"] or group["points"][0]["fnr"] is None:
        return False
    rate: float = group["points"][0]["fnr"]
    overall: float = document["points"][0]["fnr"]
    standard_error = math.sqrt(overall * (1 - overall) / group["positives"])
    return rate - overall > 2 * standard_error


def _excess_missed(group: GroupEntry | EvaluationDocument, document: EvaluationDocument) -> float:
    """Return how many more positives a group misses than it would at the overall recall."""
    point = group["points"][0]
    overall_miss_rate = document["points"][0]["fnr"] or 0
    return float(point["fn"] - (point["tp"] + point["fn"]) * overall_miss_rate)
