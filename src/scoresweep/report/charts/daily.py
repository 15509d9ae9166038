"""The charts of the morning check: each signal by day, inside its usual range."""

from collections.abc import Sequence
from typing import Any

from scoresweep.report.charts.curves import Spec
from scoresweep.report.schema import SignalHistory
from scoresweep.report.text import group_name

_LINE, _BAND, _ALARM = "#0072b2", "#d5e6f2", "#b3261e"


def chart_name(history: SignalHistory) -> str:
    return history.label + (f" [{group_name(history.key)}]" if history.key else "")


def signal_rows(histories: Sequence[SignalHistory]) -> dict[str, list[dict[str, Any]]]:
    """Return each chart's rows, by a name that holds none of the user's text."""
    return {f"signal{number}": each.days for number, each in enumerate(histories)}


def signal_specs(histories: Sequence[SignalHistory], width: int | str) -> dict[str, Spec]:
    """Return the Vega-Lite specifications, under the names of their rows."""
    named = zip(signal_rows(histories), histories, strict=True)
    return {name: _chart(name, each) | {"width": width, "height": 200} for name, each in named}


def _chart(rows: str, history: SignalHistory) -> Spec:
    day: Spec = {"field": "day", "type": "temporal", "title": None, "scale": {"type": "utc"}}
    day["axis"] = {"format": "%b %d", "grid": False, "tickCount": 5}
    spelling = "~p" if "rate" in history.label else ",~r"
    axis = {"type": "quantitative", "title": None, "axis": {"format": spelling, "tickCount": 5}}
    tips = [
        {"field": name, "type": "quantitative", "format": ",.4~r"}
        for name in ("value", "low", "high")
    ]
    when = {"field": "day", "type": "temporal", "timeUnit": "utcyearmonthdate", "title": "day"}

    def layer(mark: Spec, y: str, steps: Sequence[Spec] = (), **channels: Any) -> Spec:
        encoding = {"x": day, "y": {"field": y, **axis}, **channels}
        return {"data": {"name": rows}, "mark": mark, "encoding": encoding, "transform": [*steps]}

    floor = [{"calculate": "datum.low || 0", "as": "floor"}]
    dot, tooltip = {"type": "circle", "opacity": 1}, [when, *tips]
    layers = [
        layer({"type": "line", "color": _LINE, "strokeWidth": 1.5}, "value"),
        layer(dot | {"color": _LINE, "size": 24}, "value", tooltip=tooltip),
    ]
    # Vega complains of a layer with nothing in it.
    if any(each["high"] is not None for each in history.days):
        band = layer({"type": "area", "color": _BAND}, "high", floor, y2={"field": "floor"})
        layers.insert(0, band)
    if history.days[-1]["alarm"]:
        alarm = [{"filter": "datum.alarm"}]
        layers.append(layer(dot | {"color": _ALARM, "size": 130}, "value", alarm, tooltip=tooltip))
    title = {"text": history.label, "subtitle": group_name(history.key) or "all rows"}
    return {"title": title, "layer": layers}
