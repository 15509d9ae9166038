"""A chosen threshold or review band, and how it fares on a holdout.

Each day's alerts at a chosen threshold, against the daily budget.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import (
    ChoiceDocument,
    DailyEntry,
    DayEntry,
    Point,
    RowCounts,
    WindowEntry,
)
from scoresweep.report.text import WEEKDAYS, counted, figure, judged, threshold
from scoresweep.report.views.operating_point import (
    point_section,
    side_by_side,
)
from scoresweep.report.views.rows import rows_section
from scoresweep.report.views.view import View, warning_sections


def days_title(document: ChoiceDocument, held_out: bool) -> str:
    subject = "Reviews" if "band" in document else "Alerts"
    at = threshold(document["point"]["threshold"])
    return f"{subject} on each day{' of the holdout' * held_out}, at threshold {at}"


def day_sections(document: ChoiceDocument) -> Iterator[Section]:
    """Yield the alerts of every day, and then the busiest day and the count over budget."""
    if "daily" not in document:
        return
    columns, titles = [_summary(document["daily"], document["window"])], []
    yield _calendar(document, False)
    if "holdout_daily" in document:
        columns.append(_summary(document["holdout_daily"], document["holdout_counts"]["window"]))
        titles = ["", "chosen on", "holdout"]
        yield _calendar(document, True)
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    title = f"Day by day, at threshold {threshold(document['point']['threshold'])}"
    yield Section(title, [Table("l" + "r" * len(columns), rows, titles)])


def _calendar(document: ChoiceDocument, held_out: bool) -> Section:
    """Return a row for each week, which keeps a long window short and shows the week's rhythm."""
    weeks: dict[date, dict[int, DayEntry]] = {}
    for each in document["days"]:
        if each["held_out"] == held_out:
            day = date.fromisoformat(each["day"])
            weeks.setdefault(day - timedelta(day.weekday()), {})[day.weekday()] = each
    rows = [
        [monday.isoformat(), *(_cell(days.get(weekday)) for weekday in range(7))]
        for monday, days in weeks.items()
        if any(each["alerts"] for each in days.values())
    ]
    parts: list[str | Table] = [Table("l" + "r" * 7, rows, ["week of", *WEEKDAYS])] * bool(rows)
    if any(each["over_budget"] for days in weeks.values() for each in days.values()):
        parts.append(f"* is over the budget of {figure('alerts', document['daily']['budget'])}.")
    if len(rows) < len(weeks):
        parts.append("The other weeks have none." if rows else "There are none.")
    return Section(days_title(document, held_out), parts, link="Days" * (not held_out))


def _cell(day: DayEntry | None) -> str:
    return "" if day is None else "*" * bool(day["over_budget"]) + figure("alerts", day["alerts"])


def _summary(daily: DailyEntry, window: WindowEntry) -> dict[str, str]:
    found = {
        "busiest day": daily["busiest_day"] if daily["busiest_alerts"] else "none",
        "its alerts": figure("alerts", daily["busiest_alerts"]),
    }
    if daily["budget"] is not None:
        over = f"days over the budget of {figure('alerts', daily['budget'])}"
        found[over] = f"{daily['days_over_budget']:,} of {window['days']:,}"
    return found


_BAND_ROWS = {"alerts": "rows to review (alerts)", "tp": "caught (tp)", "fp": "false alarms (fp)"}


def choice_summary(document: ChoiceDocument) -> Iterator[Section]:
    """Yield the threshold and why it was chosen, and whether its constraints survive a holdout."""
    subject = "Both levels together have" if "band" in document else "It has"
    reason = f"{subject} the best {document['best']} of all thresholds"
    if constraints := document["constraints"]:
        reason += f" with {' and '.join(each['constraint'] for each in constraints)}"
    parts = [f"{reason}."]
    if "band" in document and constraints:
        parts.append("Limits on alerts and on precision count only the rows to review.")
    if document["confidence"]:
        level = f"{100 * document['confidence']:g}%"
        parts.append(f"Limits on rates hold at {level} confidence. Other limits have no margin.")
    if over := _days_over(document.get("daily"), document):
        parts.append(
            f"The budget is an average, and {over}. To meet it on the busy days too, give "
            "--day-quantile, as in 0.9."
            if document["day_quantile"] is None
            else f"As --day-quantile allows, {over}."
        )
    if "holdout" not in document:
        parts.append(
            "A threshold looks too good on the rows that chose it. Try it on others, with "
            "--holdout or --holdout-last."
        )
    yield Section(_rule(document), parts, "summary")
    if document.get("holdout_constraints"):
        yield _holdout_verdict(document)


def _rule(document: ChoiceDocument) -> str:
    """Return what to do with a row."""
    chosen, lower = document["point"]["threshold"], document.get("lower_is_positive")
    scores = f"score {'<=' if lower else '>='}"
    if "band" in document:
        review = f"the others with {scores} {threshold(chosen)}"
        return (
            f"Decline rows with {scores} {threshold(document['declined_at'])}, and review "
            f"{review if document['band']['alerts'] else 'none'}"
        )
    if chosen is not None:
        return f"Flag rows with {scores} {threshold(chosen)}"
    return "Flag only the rows with no score" if document["point"]["alerts"] else "Flag nothing"


def _holdout_verdict(document: ChoiceDocument) -> Section:
    tried = document["holdout_constraints"]
    rows = [
        [
            "holds" if after["passed"] else "FAILS",
            after["constraint"],
            *(judged(each["constraint"], each["value"]) for each in (before, after)),
        ]
        for before, after in zip(document["constraints"], tried, strict=True)
    ]
    table = Table("llrr", rows, ["", "constraint", "chosen on", "holdout"])
    if failed := sum(not each["passed"] for each in tried):
        return Section(f"The holdout breaks {counted(failed, 'constraint')}", [table], "failed")
    if not (over := _days_over(document.get("holdout_daily"), document["holdout_counts"])):
        return Section("Every constraint holds on the holdout too", [table], "passed")
    if document["day_quantile"] is None:
        return Section(f"The holdout meets its budget only on average: {over}", [table], "warning")
    title = f"The holdout meets its budget on enough days: as --day-quantile allows, {over}"
    return Section(title, [table], "passed")


def _days_over(daily: DailyEntry | None, rows: RowCounts) -> str:
    if not daily or not (over := daily["days_over_budget"]):
        return ""
    return f"{over:,} of {counted(rows['window']['days'], 'day')} went over it"


def choice_details(document: ChoiceDocument) -> Iterator[Section]:
    """Yield the rows, the confusion at the chosen threshold, and the holdout's beside it."""
    if "holdout" in document:
        yield rows_section(document, [document["point"]], "Chosen on")
        yield rows_section(document["holdout_counts"], [], "Holdout of")
    else:
        yield rows_section(document, [document["point"]])
    point = point_section(document["point"])
    if "band" in document:
        yield _band_section(document)
        point = Section(f"{point.title}, declined and reviewed together", point.parts, point.style)
    yield point
    if "holdout" in document:
        yield holdout_section(document["point"], document["holdout"])
    yield from day_sections(document)


def holdout_section(point: Point, tried: Point) -> Section:
    both = side_by_side([point, tried], ["chosen on", "holdout"])
    return Section("The same threshold on the holdout", [both], "holdout", "Holdout")


def _band_section(document: ChoiceDocument) -> Section:
    bands = [document["band"], *([document["holdout_band"]] if "holdout" in document else [])]
    names = ["alerts", *["alerts_per_day"] * ("days" in document), "alert_rate", "tp", "fp"]
    rows = [
        [_BAND_ROWS.get(name, name), *(figure(name, band[name]) for band in bands)]
        for name in (*names, "precision")
    ]
    header = ["", "chosen on", "holdout"] if "holdout" in document else []
    title = f"The review band alone, from threshold {threshold(document['point']['threshold'])}"
    return Section(title, [Table("l" + "r" * len(bands), rows, header)])


def slider_note(document: ChoiceDocument) -> str:
    """Say which rows the report's slider counts."""
    notes = []
    if "holdout" in document:
        notes.append(
            f"It counts the {counted(document['rows'], 'row')} that chose the threshold, and the "
            "holdout's table follows it."
        )
    if "band" in document:
        notes.append("Declined and reviewed rows both count as flagged.")
    return " ".join(notes)


@dataclass(frozen=True)
class ChoiceView(View):
    document: ChoiceDocument

    @property
    def slider_note(self) -> str:
        return slider_note(self.document)

    @property
    def points(self) -> list[list[Point]]:
        return [[self.document["point"]]]

    def title(self, models: Sequence[str]) -> str:
        return f"A threshold for {models[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        yield from choice_summary(self.document)
        yield from warning_sections(self.document["warnings"], most)
        yield from choice_details(self.document)
