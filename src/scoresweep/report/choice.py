"""A chosen threshold, and how it fares on a holdout."""

from collections.abc import Iterator

from scoresweep.report.accounting import accounting
from scoresweep.report.layout import Document, Section, Table
from scoresweep.report.point import point_section, side_by_side
from scoresweep.report.text import counted, figure, judged, threshold


def finding(document: Document) -> Iterator[Section]:
    """Yield the threshold and why it was chosen, and whether its constraints survive a holdout."""
    chosen, constraints = document["point"]["threshold"], document["constraints"]
    reason = f"It has the best {document['best']} of all thresholds"
    if constraints:
        reason += f" with {' and '.join(each['constraint'] for each in constraints)}"
        if document["confidence"]:
            reason += f", at {100 * document['confidence']:g}% confidence"
    parts = [f"{reason}."]
    if "holdout" not in document:
        parts.append(
            "A threshold looks too good on the rows that chose it. Try it on others, with "
            "--holdout or --holdout-last."
        )
    title = "Flag nothing" if chosen is None else f"Flag rows with score >= {threshold(chosen)}"
    yield Section(title, parts, "finding")
    if tried := document.get("holdout_constraints"):
        failed = sum(not each["passed"] for each in tried)
        rows = [
            [
                "holds" if after["passed"] else "FAILS",
                after["constraint"],
                *(judged(each["constraint"], each["value"]) for each in (before, after)),
            ]
            for before, after in zip(constraints, tried, strict=True)
        ]
        table = Table("llrr", rows, ["", "constraint", "chosen on", "holdout"])
        if failed:
            yield Section(f"The holdout breaks {counted(failed, 'constraint')}", [table], "failed")
        else:
            yield Section("Every constraint holds on the holdout too", [table], "passed")


def choice(document: Document) -> Iterator[Section]:
    """Yield the rows, the confusion at the chosen threshold, and the holdout's beside it."""
    if "holdout" in document:
        yield accounting(document, "Chosen on")
        yield accounting(document["holdout_counts"], "Holdout of")
    else:
        yield accounting(document)
    yield point_section(document["point"])
    if "holdout" in document:
        both = side_by_side([document["point"], document["holdout"]], ["chosen on", "holdout"])
        yield Section("The same threshold on the holdout", [both])
    days = {"chosen on": document.get("daily"), "holdout": document.get("holdout_daily")}
    if rows := [_day(name, each) for name, each in days.items() if each]:
        header = ["", "busiest day", "its alerts", "budget a day", "days over budget"]
        if len(rows) == 1:
            rows[0][0] = ""
        yield Section("Day by day", [Table("llrrr", rows, header).without_blank_columns()])


def _day(name: str, daily: Document) -> list[str]:
    budget = daily["budget"]
    return [
        name,
        daily["busiest_day"] or "none",
        figure("alerts", daily["busiest_alerts"]),
        "" if budget is None else figure("alerts", budget),
        "" if budget is None else figure("days", daily["days_over_budget"]),
    ]
