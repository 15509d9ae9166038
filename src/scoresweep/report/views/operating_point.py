"""What happens at one threshold: the confusion matrix, and the rates that follow from it."""

from collections.abc import Iterator, Sequence

from scoresweep.core.confusion import Confusion
from scoresweep.core.quantities import QUANTITIES
from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import EvaluationDocument, Point, typed_thresholds
from scoresweep.report.text import figure, threshold

_MEANINGS = {
    "precision": "share of the alerts that are positives",
    "recall": "share of the positives that are caught",
    "fpr": "share of the negatives that are flagged",
    "f1": "harmonic mean of precision and recall",
    "accuracy": "share of the rows that are right",
    "alerts": "rows flagged",
    "unknown_alerts": "of those, with no label and so in no cell",
    "alerts_per_day": "on average",
    "amount_recall": "share of the positives' money caught",
    "amount_precision": "share of the flagged money in positives",
    "cost": "of all four cells",
}
_CELLS = {"tp": "caught", "fn": "missed", "fp": "false alarms", "tn": "cleared"}


def as_typed(document: EvaluationDocument) -> list[Point]:
    """Return the points with their thresholds as they were given: 0.2, not a float32's 0.2."""
    points, typed = document["points"], typed_thresholds(document)
    return [point | {"threshold": each} for point, each in zip(points, typed, strict=True)]


def point_sections(points: Sequence[Point]) -> Iterator[Section]:
    """Yield the first point in full, and several side by side."""
    if not points:
        hint = "The scores do not all lie in [0, 1]. Give a threshold (--threshold) to see one."
        yield Section("No confusion matrix", [hint], "point")
    else:
        yield point_section(points[0])
    if len(points) > 1:
        titles = [threshold(point["threshold"]) for point in points]
        yield Section("At each threshold", [side_by_side(points, titles, "threshold")])


def ceiling_section(at: str, point: Point) -> Section:
    """Return the threshold that a ceiling gave. It is exact, to be pasted elsewhere."""
    if point["threshold"] is None:
        tie = "The rows that share the highest score are too many, and a tie is never split."
        return Section(f"With {at}, no score is flagged", [tie], "summary")
    return Section(f"With {at}, the threshold is {threshold(point['threshold'])}", (), "summary")


def point_section(point: Point) -> Section:
    """Return the labelled confusion matrix and the main rates."""
    rates = [[name, figure(name, point[name]), _note(name, point)] for name in quantities(point)]
    at = point["threshold"]
    nothing = "Flagging only the rows with no score" if point["alerts"] else "Flagging nothing"
    title = nothing if at is None else f"At threshold {threshold(at)}"
    return Section(title, [matrix(point), Table("lrn", rates)], "point")


def matrix(point: Point) -> Table:
    """Return the confusion matrix, with the truth in its rows."""
    tp, fn, fp, tn = (f"{figure(n, point[n])} {word} ({n})" for n, word in _CELLS.items())
    rows = [["positive", tp, fn], ["negative", fp, tn]]
    return Table("lrr", rows, ["", "flagged", "not flagged"])


def quantities(point: Point) -> list[str]:
    """Return the names of the rates that are worth showing and that this point has."""
    return [name for name in _MEANINGS if name in point]


def side_by_side(points: Sequence[Point], titles: Sequence[str], first: str = "") -> Table:
    """Return one column for each point, whose rows may be different ones."""
    rows = [
        [f"{_CELLS[name]} ({name})" if name in _CELLS else name]
        + [figure(name, point.get(name)) for point in points]
        for name in (*_CELLS, *quantities(points[0]))
    ]
    rows.append(["accuracy, flagging nothing", *map(_idle_accuracy, points)])
    return Table("l" + "r" * len(points), rows, [first, *titles])


def _note(name: str, point: Point) -> str:
    if point[name] is None and point.get("unknown_alerts") and not point["tp"] + point["fp"]:
        return "no flagged row has a label"
    if point[name] is None:
        return QUANTITIES[name].undefined(Confusion(**{cell: point[cell] for cell in _CELLS}))
    if name == "accuracy":
        places = len(figure(name, point[name])) - len("0.")
        return f"flagging nothing would score {_idle_accuracy(point, places)}"
    if name == "precision" and "unknown_alerts" in point:
        return "share of the flagged cells that is positive"
    return _MEANINGS[name]


def _idle_accuracy(point: Point, places: int = 4) -> str:
    idle = Confusion(tp=0, fp=0, fn=point["tp"] + point["fn"], tn=point["fp"] + point["tn"])
    return figure("accuracy", idle.accuracy, places)
