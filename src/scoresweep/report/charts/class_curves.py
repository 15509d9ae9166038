"""The charts of many classes. Rows hold their numbers, and their names are only looked up."""

from collections.abc import Sequence
from math import fsum
from typing import Any

from scoresweep.report.charts.curve_rows import COLOURS
from scoresweep.report.charts.curves import Spec
from scoresweep.report.schema import ClassCurve, ClassesDocument
from scoresweep.report.text import figure
from scoresweep.report.views.classes import class_names, matrix_classes, shown_classes

_HEATMAP_CLASSES, _WRITTEN_CLASSES = 30, 10
_NAME = "names[datum.value]"
_TITLES = {"fpr": "false positive rate"}


def class_charts(document: ClassesDocument, curves: Sequence[ClassCurve]) -> dict[str, Any]:
    """Return the page's "charts", their "rows" and "hint", and any "classes" to choose from."""
    names = class_names(document)
    charts: dict[str, Spec] = {}
    rows: dict[str, list[dict[str, Any]]] = {}
    drawn: dict[str, Any] = {"charts": charts, "rows": rows, "hint": ""}
    if "matrix" in document:
        shown = matrix_classes(document, _HEATMAP_CLASSES)
        rows["cells"], charts["matrix"] = _cells(document, shown), _heatmap(len(shown), len(names))
    if curves:
        rows["curves"] = [{"number": n, **each._asdict()} for n, each in enumerate(curves)]
        charts["precision_recall"] = _lines("recall", "precision", "Precision and recall", names)
        charts["roc"] = _lines("fpr", "recall", "ROC", names)
        drawn["hint"] = "Each line is a class against the rest, and joins a subset of exact points."
    params: list[Spec] = [{"name": "names", "value": names}]
    if curves and len(names) > len(COLOURS):
        (weakest,) = shown_classes(document, 1)
        drawn["classes"] = {"names": names, "first": weakest}
        params.append({"name": "chosen", "value": weakest})
    for chart in charts.values():
        chart |= {"params": params, "width": "container"}
    return drawn


def _cells(document: ClassesDocument, shown: list[int]) -> list[dict[str, Any]]:
    totals = {number: fsum(document["matrix"][number]) for number in shown}
    return [
        {
            "true": true,
            "predicted": predicted,
            "count": figure("tp", count := document["matrix"][true][predicted]),
            "share": count and count / totals[true],
        }
        for true in shown
        for predicted in shown
    ]


def _heatmap(shown: int, classes: int) -> Spec:
    axis = {"labelExpr": _NAME, "labelLimit": 110, "ticks": False, "domain": False}
    place = {
        "x": {"field": "predicted", "type": "ordinal", "axis": axis | {"labelAngle": -45}},
        "y": {"field": "true", "type": "ordinal", "title": "label", "axis": axis},
    }
    share = {"field": "share", "type": "quantitative", "format": ".1%"}
    scale = {
        "type": "sqrt",
        "domain": [0, 1],
        "range": ["#ffffff", COLOURS[0]],
        "interpolate": "rgb",
    }
    colour = {"field": "share", "type": "quantitative", "scale": scale, "legend": None}
    named = [
        {"calculate": "names[datum['true']]", "as": "label"},
        {"calculate": "names[datum.predicted]", "as": "taken for"},
    ]
    tooltip = [*({"field": each} for each in ("label", "taken for", "count")), share]
    rect = {"type": "rect", "stroke": "#e9edf2", "strokeWidth": 0.5}
    layers = [{"mark": rect, "encoding": {"color": colour, "tooltip": tooltip}}]
    if shown <= _WRITTEN_CLASSES:
        ink = {"condition": {"test": "datum.share > 0.5", "value": "white"}, "value": "#1c2430"}
        text = {"text": share | {"format": ".0%"}, "color": ink}
        layers.append({"mark": {"type": "text", "fontSize": 10}, "encoding": text})
    some = {"subtitle": f"{shown} of the most confused classes"} if shown < classes else {}
    return {
        "title": {"text": "Predictions, as shares of each label", **some},
        "data": {"name": "cells"},
        "transform": named,
        "encoding": place,
        "layer": layers,
        "height": max(250, 13 * shown),
    }


def _lines(x: str, y: str, title: str, names: list[str]) -> Spec:
    scale = {"scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 5}}
    encoding = {
        "x": {"field": x, "type": "quantitative", "title": _TITLES.get(x, x), **scale},
        "y": {"field": y, "type": "quantitative", **scale},
        "order": {"field": "place", "type": "quantitative"},
        "detail": {"field": "number", "type": "nominal"},
        "tooltip": [{"field": "class"}],
    }
    transform: list[Spec] = [
        {"filter": f"length(datum.{x})"},
        {"calculate": f"sequence(length(datum.{x}))", "as": "place"},
        {"calculate": "names[datum.number]", "as": "class"},
        {"flatten": [x, y, "place"]},
    ]
    line = {"type": "line", "interpolate": "step-before" if x == "recall" else "linear"}
    layers: list[Spec]
    if len(names) <= len(COLOURS):
        legend = {"orient": "bottom", "title": None, "labelExpr": _NAME, "labelLimit": 300}
        colour = {
            "field": "number",
            "type": "nominal",
            "legend": legend | {"columns": 3 if max(map(len, names)) < 14 else 1},
        }
        colour["scale"] = {"domain": list(range(len(names))), "range": COLOURS}
        layers = [{"mark": line | {"strokeWidth": 2}, "encoding": {"color": colour}}]
    else:
        faint = {
            "color": "#5b6675",
            "strokeWidth": 1,
            "opacity": max(0.03, min(0.4, 8 / len(names))),
        }
        chosen = [{"filter": "datum.number == chosen"}]
        bold = {"color": COLOURS[1], "strokeWidth": 2.5}
        layers = [{"mark": line | faint}, {"mark": line | bold, "transform": chosen}]
    chart = {"data": {"name": "curves"}, "transform": transform, "encoding": encoding}
    return chart | {"layer": layers, "title": title, "height": 250}
