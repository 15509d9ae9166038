"""The metrics of a whole log, and intervals."""

from scoresweep.documents.schema import DifferenceEntry, EvaluationDocument, IntervalEntry
from scoresweep.report.layout import Section, Table
from scoresweep.report.text import counted, figure, threshold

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
