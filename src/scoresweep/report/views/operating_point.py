"""What happens at one threshold: the confusion matrix, and the rates that follow from it."""

from collections.abc import Sequence

from scoresweep.core.confusion import Confusion
from scoresweep.core.quantities import QUANTITIES
from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import EvaluationDocument, Point, typed_thresholds
from scoresweep.report.text import figure, money, threshold

_CELLS = {"tp": "caught", "fn": "missed", "fp": "false alarms", "tn": "cleared"}
_MEANINGS = {
    "precision": "share of the alerts that are positives",
    "recall": "share of the positives that are caught",
    "fpr": "share of the negatives that are flagged",
    "f1": "harmonic mean of precision and recall",
    "accuracy": "share of the rows that are right",
    "alerts": "rows flagged",
    "unknown_alerts": "of those, with no label",
    "alerts_per_day": "on average",
    "amount_recall": "share of the positives' money caught",
    "amount_precision": "share of the flagged money in positives",
    "cost": "in money, over all four outcomes",
}


def points_as_typed(document: EvaluationDocument) -> list[Point]:
    """Return the points with their thresholds as they were given: 0.2, not a float32's 0.2."""
    pairs = zip(document["points"], typed_thresholds(document), strict=True)
    return [point | {"threshold": typed} for point, typed in pairs]


def point_section(point: Point, currency: str | None = None) -> Section:
    """Return the confusion matrix, with the truth in its rows, and the main rates."""
    if point["threshold"] is not None:
        title = f"At threshold {threshold(point['threshold'])}"
    elif point["alerts"]:
        title = "Flagging only the rows with no score"
    else:
        title = "Flagging nothing"
    cells = {name: f"{figure(name, point[name])} {cell_label(name)}" for name in _CELLS}
    matrix = Table.of_figures(
        [["positive", cells["tp"], cells["fn"]], ["negative", cells["fp"], cells["tn"]]],
        header=["", "flagged", "not flagged"],
    )
    rates = []
    for name in _rates(point):
        text = money(point[name], currency) if name == "cost" else figure(name, point[name])
        rates.append([name, text, _note(name, point)])
    return Section(title, [matrix, Table("lrn", rates)], "point")


def side_by_side(points: Sequence[Point], titles: Sequence[str], corner: str = "") -> Table:
    """Return a column for each point. They may be of different rows."""
    rows = [
        [cell_label(name), *(figure(name, point.get(name)) for point in points)]
        for name in (*_CELLS, *_rates(points[0]))
    ]
    rows.append(["accuracy, flagging nothing", *map(_accuracy_without_alerts, points)])
    return Table.of_figures(rows, [corner, *titles])


def cell_label(name: str) -> str:
    """Return a quantity's label among counts, such as "caught (tp)" for a cell of the matrix."""
    if name == "cost":
        return "cost, in money"
    return f"{_CELLS[name]} ({name})" if name in _CELLS else name


def _rates(point: Point) -> list[str]:
    """Return the quantities that are worth showing and that this point has."""
    return [name for name in _MEANINGS if name in point]


def _note(name: str, point: Point) -> str:
    """Return what a quantity means, or why it is undefined."""
    if point[name] is None:
        if point.get("unknown_alerts") and point["tp"] + point["fp"] == 0:
            return "no flagged row has a label"
        return QUANTITIES[name].undefined(Confusion(**{cell: point[cell] for cell in _CELLS}))
    if name == "accuracy":
        places = len(figure(name, point[name])) - len("0.")
        return f"flagging nothing would score {_accuracy_without_alerts(point, places)}"
    if name == "precision" and "unknown_alerts" in point:
        return "share of tp + fp that are positives"
    return _MEANINGS[name]


def _accuracy_without_alerts(point: Point, places: int = 4) -> str:
    unflagged = Confusion(tp=0, fp=0, fn=point["tp"] + point["fn"], tn=point["fp"] + point["tn"])
    return figure("accuracy", unflagged.accuracy, places)
