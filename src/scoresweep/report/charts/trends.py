"""A job's figures over its days and over its runs, with the baseline and the limit."""

from collections.abc import Sequence

from scoresweep.report.charts.daily import ALARM_COLOUR, day_axis
from scoresweep.report.charts.drawing import (
    COLOURS,
    FOUR_DIGITS,
    INK,
    NUMBER_TICKS,
    Chart,
    Drawing,
    Row,
    Spec,
    chart_title,
    drawable,
    layer,
    nominal,
    quantitative,
)
from scoresweep.report.schema import Trend
from scoresweep.report.text import on_page

_HEIGHT = 200
_FIGURES = ("value", "baseline", "limit")
_LEVELS = {
    "baseline": {"color": INK, "strokeDash": [5, 3]},
    "limit": {"color": ALARM_COLOUR, "strokeDash": [2, 2]},
}


def add_trends(drawing: Drawing, trends: Sequence[Trend]) -> None:
    """Add a chart for each trend that has a value."""
    for number, trend in enumerate(trends):
        points = [
            point | {name: drawable(point[name]) for name in _FIGURES} for point in trend.points
        ]
        if all(point["value"] is None for point in points):
            continue
        name = f"trend{number}"
        spec = {
            "title": chart_title(trend.title, on_page(trend.subtitle)),
            "layer": _layers(name, points),
            "height": _HEIGHT,
        }
        drawing.rows[name] = points
        drawing.trends[name] = Chart(spec, public_name=f"{trend.title} [{on_page(trend.subtitle)}]")


def _layers(rows: str, points: Sequence[Row]) -> list[Spec]:
    x = day_axis([point["day"] for point in points])

    def place(figure: str) -> Spec:
        axis = {"format": NUMBER_TICKS, "tickCount": 5}
        return {"x": x, "y": quantitative(figure, title=None, axis=axis, scale={"zero": False})}

    # Vega complains of a layer with nothing in it, so the levels and the failures may be left out.
    layers = [
        layer(rows, {"type": "line", "interpolate": "step", "strokeWidth": 1.2} | look, place(name))
        for name, look in _LEVELS.items()
        if any(point[name] is not None for point in points)
    ]
    tooltip = [nominal("day"), *(quantitative(name, format=FOUR_DIGITS) for name in _FIGURES)]
    at_point = place("value") | {"tooltip": tooltip}
    dot = {"type": "circle", "opacity": 1}
    line = {"type": "line", "color": COLOURS[0], "strokeWidth": 1.5}
    layers.append(layer(rows, line, place("value")))
    layers.append(layer(rows, dot | {"color": COLOURS[0], "size": 24}, at_point))
    if any(point["failed"] and point["value"] is not None for point in points):
        failure = dot | {"color": ALARM_COLOUR, "size": 70}
        layers.append(layer(rows, failure, at_point, [{"filter": "datum.failed"}]))
    return layers
