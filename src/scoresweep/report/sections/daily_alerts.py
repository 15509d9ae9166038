"""Each day's alerts at a chosen threshold, against the daily budget."""

from collections.abc import Iterator
from datetime import date, timedelta

from scoresweep.documents.schema import ChoiceDocument, DailyEntry, DayEntry, WindowEntry
from scoresweep.report.layout import Section, Table
from scoresweep.report.text import WEEKDAYS, figure, threshold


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
