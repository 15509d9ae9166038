"""The charts of many classes: the matrix, and each class's curves against the rest.

Scales hold the classes' numbers, since Vega fails on a name such as "constructor".
"""

from collections.abc import Sequence
from math import fsum

from scoresweep.report.charts.drawing import (
    COLOURS,
    HEIGHT,
    INK,
    LEGEND,
    Chart,
    ClassPicker,
    Drawing,
    Spec,
    label_of_number,
    layer,
    nominal,
    quantitative,
    share_axis,
)
from scoresweep.report.schema import ClassCurve
from scoresweep.report.text import figure

_MOST_CLASSES_WITH_TEXT = 10
_ROW_HEIGHT = 13
_INK_ON_SHADE = f"datum.share > 0.5 ? 'white' : '{INK}'"
_AXIS_TITLES = {"fpr": "false positive rate"}


def add_matrix(
    drawing: Drawing,
    matrix: Sequence[Sequence[float]],
    shown: Sequence[int],
    names: Sequence[str],
    headings: Sequence[str],
) -> None:
    """Add the confusion matrix of some classes as a heat map. `headings` are their short names."""
    cells = []
    for row, label in enumerate(shown):
        total = fsum(matrix[label])
        for column, predicted in enumerate(shown):
            count = matrix[label][predicted]
            cells.append(
                {
                    "row": row,
                    "column": column,
                    "label": names[label],
                    "taken for": names[predicted],
                    "count": figure("tp", count),
                    "share": count / total if count else 0,
                }
            )
    drawing.rows["cells"] = cells
    title = {"text": "Predictions, as shares of each label"}
    if len(shown) < len(matrix):
        title["subtitle"] = f"{len(shown)} of the most confused classes"
    spec = {
        "title": title,
        "layer": _heat_map_layers([headings[number] for number in shown]),
        "height": max(HEIGHT, _ROW_HEIGHT * len(shown)),
    }
    drawing.charts["matrix"] = Chart(spec)


def _heat_map_layers(names: Sequence[str]) -> list[Spec]:
    few = len(names) <= _MOST_CLASSES_WITH_TEXT
    axis = {"labelExpr": label_of_number(names), "labelLimit": 110, "ticks": False, "domain": False}
    column_axis = axis | {"labelAngle": -45 if few else -90, "labelFontSize": 11 if few else 9}
    place = {
        "x": {"field": "column", "type": "ordinal", "title": "predicted", "axis": column_axis},
        "y": {"field": "row", "type": "ordinal", "title": "label", "axis": axis},
    }
    shades = {
        "type": "sqrt",
        "domain": [0, 1],
        "range": ["#ffffff", COLOURS[0]],
        "interpolate": "rgb",
    }
    tooltip = [*map(nominal, ("label", "taken for", "count")), quantitative("share", format=".1%")]
    square = {"type": "rect", "stroke": "#e9edf2", "strokeWidth": 0.5}
    shading = {"color": quantitative("share", scale=shades, legend=None), "tooltip": tooltip}
    layers = [layer("cells", square, place | shading)]
    if few:
        text = {"type": "text", "fontSize": 10, "color": {"expr": _INK_ON_SHADE}}
        layers.append(layer("cells", text, place | {"text": quantitative("share", format=".0%")}))
    return layers


def add_class_curves(
    drawing: Drawing, curves: Sequence[ClassCurve], names: Sequence[str], weakest: int
) -> None:
    """Add each class's curves. Among many classes one is picked out, at first the weakest."""
    drawing.rows["curves"] = [
        {"number": number, "class": name, **curve._asdict()}
        for number, (name, curve) in enumerate(zip(names, curves, strict=True))
    ]
    drawing.hint = "Each line is a class against the rest, and joins a subset of exact points."
    shared: Spec = {"height": HEIGHT}
    if len(names) > len(COLOURS):
        drawing.class_picker = ClassPicker(names, weakest)
        shared["params"] = [{"name": "picked", "value": weakest}]
    for name, title, x, y in (
        ("precision_recall", "Precision and recall", "recall", "precision"),
        ("roc", "ROC", "fpr", "recall"),
    ):
        drawing.charts[name] = Chart({"title": title, "layer": _curve_layers(x, y, names)} | shared)


def _curve_layers(x: str, y: str, names: Sequence[str]) -> list[Spec]:
    encoding = {
        "x": quantitative(x, title=_AXIS_TITLES.get(x, x), **share_axis()),
        "y": quantitative(y, **share_axis()),
        "order": quantitative("place"),
        "detail": nominal("number"),
        "tooltip": [nominal("class")],
    }
    # A row holds a whole curve, as lists, which keeps the page small.
    to_points: list[Spec] = [
        {"filter": f"length(datum.{x})"},
        {"calculate": f"sequence(length(datum.{x}))", "as": "place"},
        {"flatten": [x, y, "place"]},
    ]
    line = {"type": "line", "interpolate": "step-before" if x == "recall" else "linear"}
    if len(names) <= len(COLOURS):
        legend = LEGEND | {
            "labelExpr": label_of_number(names),
            "labelLimit": 300,
            "columns": 3 if max(map(len, names)) < 14 else 1,
        }
        scale = {"domain": list(range(len(names))), "range": COLOURS}
        encoding["color"] = nominal("number", scale=scale, legend=legend)
        return [layer("curves", line | {"strokeWidth": 2}, encoding, to_points)]

    opacity = max(0.03, min(0.4, 8 / len(names)))
    faint = line | {"color": "#5b6675", "strokeWidth": 1, "opacity": opacity}
    bold = line | {"color": COLOURS[1], "strokeWidth": 2.5}
    return [
        layer("curves", faint, encoding, to_points),
        layer("curves", bold, encoding, [{"filter": "datum.number == picked"}, *to_points]),
    ]
