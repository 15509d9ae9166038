"""The view of `choose`: a threshold or a review band, day by day and on a holdout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from scoresweep.core.errors import counted
from scoresweep.report.charts.curves import curve_drawing
from scoresweep.report.charts.daily import add_daily_alerts
from scoresweep.report.charts.drawing import Drawing, SliderPoints
from scoresweep.report.layout import Part, Section, Table
from scoresweep.report.schema import (
    ChartData,
    ChoiceDocument,
    DailyEntry,
    DayEntry,
    Point,
    RowCounts,
)
from scoresweep.report.text import WEEKDAYS, figure, judged_value, threshold
from scoresweep.report.views.operating_point import cell_label, point_section, side_by_side
from scoresweep.report.views.rows import inputs_section, rows_section
from scoresweep.report.views.view import View, warning_sections

_BOTH_COLUMNS = ("", "chosen on", "holdout")


@dataclass(frozen=True)
class ChoiceView(View):
    document: ChoiceDocument

    def title(self, subjects: Sequence[str]) -> str:
        return f"A threshold for {subjects[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        document = self.document
        point = document["point"]
        yield Section(_rule(document), list(_reasons(document)), "summary")
        if document.get("holdout_constraints"):
            yield _holdout_verdict(document)
        yield from warning_sections(document["warnings"], most)

        if "holdout" in document:
            yield rows_section(document, [point], "Chosen on")
            yield rows_section(document["holdout_counts"], [], "Holdout of")
        else:
            yield rows_section(document, [point])
        confusion = point_section(point)
        if "band" in document:
            yield _band_section(document)
            yield replace(confusion, title=f"{confusion.title}, declined and reviewed together")
        else:
            yield confusion
        if "holdout" in document:
            yield _holdout_section(point, document["holdout"])
        if "daily" in document:
            yield from _day_sections(document)

    def drawing(self, data: ChartData) -> Drawing:
        drawing = curve_drawing(data.models, [[self.document["point"]]])
        if "band" in self.document:
            drawing.sliders = [_up_to_decline(drawing.sliders[0], self.document)]
        if "days" in self.document:
            add_daily_alerts(drawing, self.document)
        return drawing

    def inputs(self, data: ChartData) -> Section:
        holdout = data.models[0].holdout
        return inputs_section(data.provenance, holdout.files if holdout else ())

    def slider_sections(self, point: Point, data: ChartData) -> list[Section]:
        sections = [point_section(point)]
        if holdout := data.models[0].holdout:
            sections.append(_holdout_section(point, holdout.points[point["threshold"]]))
        return sections

    @property
    def slider_note(self) -> str:
        notes = []
        if "holdout" in self.document:
            notes.append(
                f"It counts the {counted(self.document['rows'], 'row')} that chose the threshold, "
                "and the holdout's table follows it."
            )
        if "band" in self.document:
            notes.append(
                "Declined and reviewed rows both count as flagged, so the slider ends where rows "
                "are declined."
            )
        return " ".join(notes)


class InfeasibleView(View):
    """A run in which no threshold meets the constraints, or the budget of alerts."""

    def __init__(self, message: str) -> None:
        """`message` is that of the `Infeasible` error, which names the nearest miss."""
        self._message = message
        check = {
            "requirement": "a threshold meets the constraints",
            "value": None,
            "passed": False,
            "reason": message,
        }
        self.document = {"passed": False, "requirements": [check], "warnings": []}

    def title(self, subjects: Sequence[str]) -> str:
        return "No threshold was chosen"

    def sections(self, most: int) -> Iterator[Section]:
        yield Section("FAILED: the constraints cannot be met", [self._message], "failed")

    def drawing(self, data: ChartData) -> Drawing:
        return Drawing()


def _up_to_decline(slider: SliderPoints, document: ChoiceDocument) -> SliderPoints:
    """Drop the stops beyond the decline threshold. Their counts would leave out declined rows."""
    declined_at = document["declined_at"]
    assert declined_at is not None

    def flags_all_declined(point: Point) -> bool:
        if point["threshold"] == document["point"]["threshold"]:
            return True
        if point["threshold"] is None:
            return False
        if document.get("lower_is_positive"):
            return float(point["threshold"]) >= float(declined_at)
        return float(point["threshold"]) <= float(declined_at)

    points = {row: point for row, point in slider.points.items() if flags_all_declined(point)}
    return slider._replace(points=points)


def _rule(document: ChoiceDocument) -> str:
    """Return what to do with a row."""
    chosen = document["point"]["threshold"]
    score_passes = "score <=" if document.get("lower_is_positive") else "score >="
    if "band" in document:
        decline = f"Decline rows with {score_passes} {threshold(document['declined_at'])}"
        if not document["band"]["alerts"]:
            return f"{decline}, and review none"
        return f"{decline}, and review the others with {score_passes} {threshold(chosen)}"
    if chosen is not None:
        return f"Flag rows with {score_passes} {threshold(chosen)}"
    return "Flag only the rows with no score" if document["point"]["alerts"] else "Flag nothing"


def _reasons(document: ChoiceDocument) -> Iterator[str]:
    """Yield why the threshold was chosen, and what that does not promise."""
    constraints = [entry["constraint"] for entry in document["constraints"]]
    subject = "Both levels together have" if "band" in document else "It has"
    among = f" with {' and '.join(constraints)}" if constraints else ""
    yield f"{subject} the best {document['best']} of all thresholds{among}."
    if "band" in document and constraints:
        yield "Limits on alerts and on precision count only the rows to review."
    if document["confidence"]:
        level = f"{100 * document['confidence']:g}%"
        yield f"Limits on rates hold at {level} confidence. Other limits have no margin."
    if overruns := _overruns(document.get("daily"), document):
        if document["day_quantile"] is None:
            yield (
                f"The budget is an average, and {overruns}. To meet it on the busy days too, give "
                "--day-quantile, as in 0.9."
            )
        else:
            yield f"As --day-quantile allows, {overruns}."
    if "holdout" not in document:
        yield (
            "A threshold looks too good on the rows that chose it. Try it on others, with "
            "--holdout or --holdout-last."
        )


def _holdout_verdict(document: ChoiceDocument) -> Section:
    on_holdout = document["holdout_constraints"]
    rows = [
        [
            "holds" if after["passed"] else "FAILS",
            after["constraint"],
            judged_value(before["constraint"], before["value"]),
            judged_value(after["constraint"], after["value"]),
        ]
        for before, after in zip(document["constraints"], on_holdout, strict=True)
    ]
    parts = [Table("llrr", rows, ["", "constraint", "chosen on", "holdout"])]
    broken = [entry for entry in on_holdout if not entry["passed"]]
    if broken:
        return Section(f"The holdout breaks {counted(len(broken), 'constraint')}", parts, "failed")
    overruns = _overruns(document.get("holdout_daily"), document["holdout_counts"])
    if not overruns:
        return Section("Every constraint holds on the holdout too", parts, "passed")
    if document["day_quantile"] is None:
        title = f"The holdout meets its budget only on average: {overruns}"
        return Section(title, parts, "warning")
    title = f"The holdout meets its budget on enough days: as --day-quantile allows, {overruns}"
    return Section(title, parts, "passed")


def _overruns(daily: DailyEntry | None, counts: RowCounts) -> str:
    """Return a clause that counts the days over the budget, or nothing if there are none."""
    if not daily or not daily["days_over_budget"]:
        return ""
    days = counted(_days_with_rows(counts), "day")
    return f"{daily['days_over_budget']:,} of {days} went over it"


def _days_with_rows(counts: RowCounts) -> int:
    return counts["window"]["days"] - counts["window"]["empty_days"]


def _band_section(document: ChoiceDocument) -> Section:
    bands = [document["band"]]
    if "holdout" in document:
        bands.append(document["holdout_band"])
    rows = []
    for name in ("alerts", "alerts_per_day", "alert_rate", "tp", "fp", "precision"):
        if name != "alerts_per_day" or "days" in document:
            label = "rows to review (alerts)" if name == "alerts" else cell_label(name)
            rows.append([label, *(figure(name, band[name]) for band in bands)])
    table = Table.of_figures(rows, _BOTH_COLUMNS if "holdout" in document else ())
    title = f"The review band alone, from threshold {threshold(document['point']['threshold'])}"
    return Section(title, [table])


def _holdout_section(point: Point, on_holdout: Point) -> Section:
    table = side_by_side([point, on_holdout], ["chosen on", "holdout"])
    return Section("The same threshold on the holdout", [table], "holdout", "Holdout")


def _day_sections(document: ChoiceDocument) -> Iterator[Section]:
    """Yield the alerts of every day, and then the busiest day and the count over budget."""
    subject = "Reviews" if "band" in document else "Alerts"
    at = f"at threshold {threshold(document['point']['threshold'])}"
    yield Section(f"{subject} on each day, {at}", _calendar(document, held_out=False), link="Days")
    columns = [_days_summary(document["daily"], document)]
    header: Sequence[str] = ()
    if "holdout_daily" in document:
        title = f"{subject} on each day of the holdout, {at}"
        yield Section(title, _calendar(document, held_out=True))
        columns.append(_days_summary(document["holdout_daily"], document["holdout_counts"]))
        header = _BOTH_COLUMNS
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    yield Section(f"Day by day, {at}", [Table.of_figures(rows, header)])


def _calendar(document: ChoiceDocument, *, held_out: bool) -> list[Part]:
    """Return a row for each week, which keeps a long window short and shows the week's rhythm."""
    days = [day for day in document["days"] if day["held_out"] == held_out]
    weeks: dict[date, dict[int, DayEntry]] = {}
    for entry in days:
        day = date.fromisoformat(entry["day"])
        monday = day - timedelta(day.weekday())
        weeks.setdefault(monday, {})[day.weekday()] = entry
    rows = [
        [monday.isoformat(), *(_day_cell(week.get(weekday)) for weekday in range(7))]
        for monday, week in weeks.items()
        if any(entry["alerts"] for entry in week.values())
    ]
    parts: list[Part] = []
    if rows:
        parts.append(Table.of_figures(rows, ["week of", *WEEKDAYS]))
    if any(entry["over_budget"] for entry in days):
        parts.append(f"* is over the budget of {figure('alerts', document['daily']['budget'])}.")
    if len(rows) < len(weeks):
        parts.append("The other weeks have none." if rows else "There are none.")
    return parts


def _day_cell(day: DayEntry | None) -> str:
    if day is None:
        return ""
    alerts = figure("alerts", day["alerts"])
    return f"*{alerts}" if day["over_budget"] else alerts


def _days_summary(daily: DailyEntry, counts: RowCounts) -> dict[str, str]:
    summary = {
        "busiest day": daily["busiest_day"] if daily["busiest_alerts"] else "none",
        "its alerts": figure("alerts", daily["busiest_alerts"]),
    }
    if daily["budget"] is not None:
        label = f"days over the budget of {figure('alerts', daily['budget'])}"
        summary[label] = f"{daily['days_over_budget']:,} of {_days_with_rows(counts):,}"
    return summary
