"""Charts by day: a chosen threshold's alerts against the budget, and the signals of monitoring."""

import math
from collections.abc import Sequence

from scoresweep.report.charts.drawing import (
    COLOURS,
    COUNT,
    FOUR_DIGITS,
    HEIGHT,
    INK,
    LEGEND,
    NUMBER_TICKS,
    SHARE_TICKS,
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
from scoresweep.report.schema import ChoiceDocument, SignalHistory
from scoresweep.report.text import group_name, on_page, threshold

_LINE_COLOUR = COLOURS[0]
_BAND_COLOUR = "#d5e6f2"
ALARM_COLOUR = "#b3261e"
_SIGNAL_HEIGHT = 200
_MOST_DAY_LABELS = 5


def add_daily_alerts(drawing: Drawing, document: ChoiceDocument) -> None:
    """Put each day's alerts before the other charts. The holdout's chart has the same scale."""
    budget = drawable(document["daily"]["budget"])
    highest = max(budget or 0, *(day["alerts"] for day in document["days"]))
    subject = "Reviews" if "band" in document else "Alerts"
    # A threshold has too many digits to share the title's line.
    axis_title = f"at threshold {threshold(document['point']['threshold'])}"
    charts = {}
    for name, held_out, title in (
        ("days", False, f"{subject} on each day"),
        ("holdout_days", True, f"{subject} on each day of the holdout"),
    ):
        days: list[Row] = [dict(day) for day in document["days"] if day["held_out"] == held_out]
        if days:
            drawing.rows[name] = days
            x = day_axis([day["day"] for day in days], axis_title)
            spec = _alert_bars(name, x, budget, highest)
            charts[name] = Chart(spec | {"title": title, "height": HEIGHT})
    drawing.charts = charts | drawing.charts


def day_axis(days: Sequence[str], title: str | None = None) -> Spec:
    """Return an axis on which each label stands right under its day, and the last day has one.

    The days stay text. On an axis of time, a label would mark midnight, between two days' bars.
    """
    step = math.ceil(len(days) / _MOST_DAY_LABELS)
    axis = {
        "values": sorted(days[::-step]),
        "labelExpr": "utcFormat(toDate(datum.value), '%b %d')",
        "labelAngle": 0,
    }
    return {"field": "day", "type": "ordinal", "title": title, "axis": axis}


def _alert_bars(rows: str, x: Spec, budget: float | None, highest: float) -> Spec:
    encoding = {
        "x": x,
        "y": quantitative("alerts", scale={"domain": [0, highest or 1], "nice": True}),
        "tooltip": [nominal("day"), quantitative("alerts", format=COUNT)],
    }
    bar = {"type": "bar", "color": COLOURS[0]}
    if budget is None:
        return layer(rows, bar, encoding)

    states = [f"within the budget of {budget:,.10g}", "over it"]
    state = {"calculate": f"{states}[datum.over_budget ? 1 : 0]", "as": "state"}
    encoding["color"] = nominal(
        "state",
        scale={"domain": states, "range": COLOURS[:2]},
        legend=LEGEND | {"symbolType": "square", "symbolSize": 100},
    )
    rule = {"type": "rule", "color": INK, "strokeDash": [5, 3]}
    budget_line = layer("diagonal", rule, {"y": {"datum": budget}})
    return {"layer": [layer(rows, bar, encoding, [state]), budget_line]}


def add_signals(drawing: Drawing, histories: Sequence[SignalHistory]) -> None:
    """Add a chart for each signal, which shows it inside its usual range."""
    for number, history in enumerate(histories):
        name = f"signal{number}"
        group = group_name(history.key)
        public_name = f"{history.label} [{on_page(group)}]" if group else history.label
        spec = {
            "title": chart_title(history.label, on_page(group) or "all rows"),
            "layer": _signal_layers(name, history),
            "height": _SIGNAL_HEIGHT,
        }
        drawing.rows[name] = history.days
        drawing.signals[name] = Chart(spec, public_name=public_name)


def _signal_layers(rows: str, history: SignalHistory) -> list[Spec]:
    x = day_axis([day["day"] for day in history.days])
    y_axis = {"format": SHARE_TICKS if "rate" in history.label else NUMBER_TICKS, "tickCount": 5}
    place = {"x": x, "y": quantitative("value", title=None, axis=y_axis)}
    tooltip = [
        nominal("day"),
        *(quantitative(name, format=FOUR_DIGITS) for name in ("value", "low", "high")),
    ]
    at_point = place | {"tooltip": tooltip}
    dot = {"type": "circle", "opacity": 1}

    # Vega complains of a layer with nothing in it, so the band and the alarm may be left out.
    layers = []
    if any(day["high"] is not None for day in history.days):
        band = {
            "x": x,
            "y": quantitative("high", title=None, axis=y_axis),
            "y2": {"field": "floor"},
        }
        floor = {"calculate": "datum.low || 0", "as": "floor"}
        layers.append(layer(rows, {"type": "area", "color": _BAND_COLOUR}, band, [floor]))
    layers.append(layer(rows, {"type": "line", "color": _LINE_COLOUR, "strokeWidth": 1.5}, place))
    layers.append(layer(rows, dot | {"color": _LINE_COLOUR, "size": 24}, at_point))
    if history.days[-1]["alarm"]:
        alarm = dot | {"color": ALARM_COLOUR, "size": 130}
        layers.append(layer(rows, alarm, at_point, [{"filter": "datum.alarm"}]))
    return layers
