"""The charts of a result, as Vega-Lite specifications. They only draw the rows of `chart_rows`."""

import math
from collections.abc import Mapping
from typing import Any

from scoresweep.report.chart_rows import ChartRows

Spec = dict[str, Any]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
_TITLES = {
    "alerts": "alerts",
    "alerts_per_day": "alerts a day",
    "alert_rate": "share of rows flagged",
    "fpr": "false positive rate",
}
_SHARES = ("recall", "precision", "value", "fpr", "alert_rate")
_LEGEND = {
    "orient": "bottom",
    "title": None,
    "columns": 3,
    "labelLimit": 110,
    "symbolType": "stroke",
}
_FEW_POINTS = 20
_MOST_DECADES = 6


def chart_specs(data: ChartRows, width: int | str) -> dict[str, Spec]:
    """Return the charts that suit a result. They refer to its rows by the names in `data.rows`."""
    volume = "alerts_per_day" if "alerts_per_day" in data.quantities else "alerts"
    caught = {"recall": "cases"}
    if "amount_recall" in data.quantities:
        caught["amount_recall"] = "money"
    rates = {name: name for name in ("accuracy", "precision", "recall")}
    found = {}

    def add(name: str, title: str, chart: Spec) -> None:
        found[name] = chart | {"title": title, "width": width, "height": 250}

    for name, title in data.day_charts.items():
        add(name, title, _days(data, name))
    if data.has_positives:
        title = f"Share of {' and '.join(caught.values())} caught"
        add("caught", title, _lines(data, volume, caught, log=True))
    if not (data.has_positives or data.has_negatives):
        add("volume", _TITLES[volume].capitalize(), _lines(data, "threshold", volume))
        return found
    if "cost" in data.quantities:
        add("cost", "Cost", _lines(data, "threshold", "cost"))
    add("threshold", "Accuracy, precision and recall", _lines(data, "threshold", rates))
    if data.has_positives and data.has_negatives:
        add("precision_recall", "Precision and recall", _lines(data, "recall", "precision"))
        add("roc", "ROC", _over_diagonal(_lines(data, "fpr", "recall")))
        add("roc_log", "ROC at low false positive rates", _lines(data, "fpr", "recall", log=True))
        add("gains", "Gains", _over_diagonal(_lines(data, "alert_rate", "recall")))
        add("lift", "Lift", _lines(data, "alert_rate", "lift", log=True))
    if data.rows["calibration"]:
        add("calibration", "Calibration", _calibration(data))
    add("scores", "Scores by class", _scores(data))
    return found


def _lines(data: ChartRows, x: str, y: str | Mapping[str, str], *, log: bool = False) -> Spec:
    """Draw a quantity, or several with their labels, for each model, and mark the chosen points."""
    transform: list[Spec] = []
    if isinstance(y, str):
        field, title, series, labels = y, y, [y], []
    else:
        field, title, series, labels = "value", None, list(y), list(y.values())
        transform += [{"fold": series}, {"calculate": f"{dict(y)}[datum.key]", "as": "series"}]
    drawable = f"datum.{x} > 0" if log else f"isValid(datum.{x})"
    transform.append({"filter": f"isValid(datum.{field}) && {drawable}"})
    colour, dash = _by_model_and_series(data, labels)
    encoding = {
        "x": _number(x, title=_TITLES.get(x, x) + " (log scale)" * log, **_range(data, x, log=log)),
        "y": _number(field, title=title, **_range(data, field)),
        "color": colour,
    }

    def layer(rows: str, mark: Spec, **channels: Any) -> Spec:
        return _layer(rows, mark, encoding | channels) | {"transform": transform}

    # Between two scores nothing changes, so these curves are steps. The others join tied rows.
    interpolate = {"threshold": "step-after", "recall": "step-before"}.get(x, "linear")
    clip = y == "cost"
    line = {"type": "line", "interpolate": interpolate, "strokeWidth": 2, "clip": clip}
    # A line through one point would not show, and one through a few would claim too much.
    few = len(data.rows["curve"]) <= _FEW_POINTS * len(data.models)
    dots = {"type": "circle", "size": 40, "opacity": int(few), "clip": clip}
    diamond = {"type": "point", "shape": "diamond", "filled": True, "size": 130, "opacity": 1}
    ring = {"type": "point", "size": 260, "strokeWidth": 1.5, "opacity": 1, "clip": clip}
    numbers = map(_number, dict.fromkeys(["tp", "fp", x, *series]))
    tooltip = [_name("model"), _name("exact", title="threshold"), *numbers]
    return {
        "layer": [
            layer("curve", line, order=_number("order"), **dash),
            layer("curve", dots, tooltip=tooltip),
            layer("chosen", diamond),
            layer("slider", ring),
        ]
    }


def _layer(rows: str, mark: Spec, encoding: Spec) -> Spec:
    return {"data": {"name": rows}, "mark": mark, "encoding": encoding}


def _number(field: str, **properties: Any) -> Spec:
    return {"field": field, "type": "quantitative", **properties}


def _name(field: str, **properties: Any) -> Spec:
    return {"field": field, "type": "nominal", **properties}


def _range(data: ChartRows, name: str, *, log: bool = False) -> Spec:
    """Return an axis's range and ticks, which then stay put as the slider moves."""
    if name in _SHARES and not log:
        return {"scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 5}}
    low, high = data.extent(name, log=log)
    if log:
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        decades = [10.0**power for power in range(min(first, last - 1), last + 1)]
        ticks = decades[:: -math.ceil(len(decades) / _MOST_DECADES)][::-1]
        spelling = "~p" if name in _SHARES else ",~r"
        return {
            "scale": {"type": "log", "domain": [decades[0], decades[-1]]},
            "axis": {"values": ticks, "format": spelling, "labelFlush": False},
        }
    if name == "threshold":
        scale = {"domain": [low, high], "nice": True, "zero": False}
        return {"scale": scale, "axis": {"tickCount": 5}}
    if name == "cost":
        high = _highest_cost(data, low, high)
    return {"scale": {"domain": [min(0, low), high], "nice": True}}


def _highest_cost(data: ChartRows, low: float, high: float) -> float:
    """Return where the cost axis ends. Flagging every row can cost enough to flatten the rest."""
    points = data.points[0]
    without_model = min(float(each["cost"]) for each in (points[0], points[-1]))
    needed = max([without_model, *(row["cost"] or low for row in data.rows["chosen"])])
    return min(high, low + 1.5 * (needed - low)) if needed > low else high


def _by_model(data: ChartRows) -> Spec:
    # The order comes from the rows. A domain would put users' text into a Vega expression.
    legend = _LEGEND if len(data.models) > 1 else None
    return _name("model", sort=None, scale={"range": COLOURS}, legend=legend)


def _by_model_and_series(data: ChartRows, labels: list[str]) -> tuple[Spec, Spec]:
    """Return the colour, and the channel for dashes if colour cannot tell the series apart."""
    if len(labels) < 2:
        return _by_model(data), {}
    if len(data.models) == 1:
        return _name("series", scale={"domain": labels, "range": COLOURS}, legend=_LEGEND), {}
    dashes = {"domain": labels, "range": [[1, 0], [6, 3], [2, 2]]}
    return _by_model(data), {"strokeDash": _name("series", scale=dashes, legend=_LEGEND)}


def _over_diagonal(chart: Spec, falling: bool = False) -> Spec:
    ends = {"x": {"datum": 0}, "x2": {"datum": 1}}
    ends |= {"y": {"datum": int(falling)}, "y2": {"datum": int(not falling)}}
    rule = {"type": "rule", "color": "#999999", "strokeDash": [3, 3]}
    return {"layer": [_layer("diagonal", rule, ends), chart]}


def _days(data: ChartRows, name: str) -> Spec:
    """Draw each day's alerts under the budget. The holdout's chart has the same scale."""
    budget = data.rows[name][0]["budget"]
    most = max(budget or 0, *(row["alerts"] for each in data.day_charts for row in data.rows[each]))
    day = {"field": "day", "type": "temporal", "timeUnit": "utcyearmonthdate"}
    axis = {"format": "%b %d", "grid": False, "tickCount": min(6, len(data.rows[name]))}
    scale = {"domain": [0, most or 1], "nice": True}
    encoding = {
        "x": day | {"title": None, "axis": axis},
        "y": _number("alerts", scale=scale),
        "tooltip": [day | {"title": "day"}, _number("alerts", format=",.2~f")],
    }
    bar = {"type": "bar", "color": COLOURS[0], "width": {"band": 0.85}}
    if budget is None:
        return _layer(name, bar, encoding)
    labels = [f"within the budget of {budget:,.10g}", "over it"]
    colours = {"domain": labels, "range": COLOURS[:2]}
    legend = _LEGEND | {"symbolType": "square", "labelLimit": 220}
    bars = _layer(name, bar, encoding | {"color": _name("state", scale=colours, legend=legend)})
    state = {"calculate": f"{labels}[datum.over_budget ? 1 : 0]", "as": "state"}
    rule = {"type": "rule", "color": "#1c2430", "strokeDash": [5, 3]}
    return {
        "layer": [bars | {"transform": [state]}, _layer("diagonal", rule, {"y": {"datum": budget}})]
    }


def _calibration(data: ChartRows) -> Spec:
    unit = {"domain": [0, 1]}
    tips = map(_number, ("low", "high", "rows", "mean_score", "positive_rate"))
    encoding = {
        "x": _number("mean_score", title="mean score", scale=unit, axis={"tickCount": 5}),
        "y": _number("positive_rate", title="share positive", scale=unit, axis={"format": "%"}),
        "color": _by_model(data),
        "tooltip": [_name("model"), *tips],
    }
    line = {"type": "line", "point": True, "strokeWidth": 2}
    return _over_diagonal(_layer("calibration", line, encoding), data.lower_is_positive)


def _scores(data: ChartRows) -> Spec:
    colour, dash = _by_model_and_series(data, ["negatives", "positives"])
    encoding = {
        "x": _number("score", scale={"zero": False, "nice": False}, axis={"tickCount": 5}),
        "y": _number(
            "share",
            title="share of the class (square-root scale)",
            scale={"type": "sqrt", "domain": [0, 1]},
            axis={"format": "%", "values": [0, 0.01, 0.05, 0.1, 0.25, 0.5, 1]},
        ),
        "color": colour,
    }
    line = {"type": "line", "interpolate": "step-after", "strokeWidth": 2}
    return _layer("scores", line, encoding | dash)
