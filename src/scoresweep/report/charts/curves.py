"""The charts of a result, as Vega-Lite specifications. They only draw the rows of `chart_rows`."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from scoresweep.report.charts.curve_rows import COLOURS, ChartRows
from scoresweep.report.text import figure

Spec = dict[str, Any]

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
    "labelLimit": 0,
    "symbolType": "stroke",
    "symbolSize": 500,
}
_FEW_POINTS = 20
_MOST_DECADES = 6
_ROUNDED = ",.4~r"


class Chart(NamedTuple):
    spec: Spec
    caption: list[tuple[int, str]]
    """Models by number, each with any figure of its own. It serves as the legend."""


def curve_charts(data: ChartRows, width: int | str) -> dict[str, Chart]:
    """Return the charts that suit a result. They refer to its rows by the names in `data.rows`."""
    volume = "alerts_per_day" if "alerts_per_day" in data.quantities else "alerts"
    caught = {"recall": "cases"}
    if "amount_recall" in data.quantities:
        caught["amount_recall"] = "money"
    rates = {name: name for name in ("accuracy", "precision", "recall")}
    models, found = list(range(len(data.models))), {}

    def add(
        name: str, title: str, chart: Spec, shown: list[int] | None = None, area: str = ""
    ) -> None:
        caption = [
            (n, f"{area} {figure(area, data.areas[n].get(area))}" if area else "")
            for n in (range(len(data.names)) if shown is None else shown)
        ]
        wanted = area or len(data.names) > 1
        found[name] = Chart(
            chart | {"title": title, "width": width, "height": 250}, caption if wanted else []
        )

    def add_by_score(name: str, title: str, draw: Callable[[list[int]], Spec]) -> None:
        """Models whose scores are on different scales get a chart each."""
        for shown in [models] if data.share_a_scale else [[each] for each in models]:
            add(f"{name}_{shown[0] + 1}" if shown[0] else name, title, draw(shown), shown)

    for name, title in data.day_charts.items():
        subject, _, at = title.rpartition(", ")  # a threshold has too many digits for one line
        add(name, subject, _days(data, name, at))
    if data.has_positives:
        title = f"Share of {' and '.join(caught.values())} caught"
        add("caught", title, _lines(data, volume, caught, log=True))
    if not (data.has_positives or data.has_negatives):
        add_by_score(
            "volume", _TITLES[volume].capitalize(), partial(_lines, data, "threshold", volume)
        )
        return found
    if "cost" in data.quantities:
        add_by_score("cost", "Cost", partial(_lines, data, "threshold", "cost"))
    add_by_score(
        "threshold", "Accuracy, precision and recall", partial(_lines, data, "threshold", rates)
    )
    if data.has_positives and data.has_negatives:
        both = _lines(data, "recall", "precision")
        add("precision_recall", "Precision and recall", both, area="average_precision")
        add("roc", "ROC", _over_diagonal(_lines(data, "fpr", "recall")), area="roc_auc")
        add("roc_log", "ROC at low false positive rates", _lines(data, "fpr", "recall", log=True))
        add("gains", "Gains", _over_diagonal(_lines(data, "alert_rate", "recall")))
        add("lift", "Lift", _lines(data, "alert_rate", "lift", log=True))
    if calibrated := sorted({row["model"] for row in data.rows["calibration"]}):
        add("calibration", "Calibration", _calibration(data), calibrated)
    add_by_score("scores", "Scores by class", partial(_scores, data))
    return found


def _lines(
    data: ChartRows,
    x: str,
    y: str | Mapping[str, str],
    models: list[int] | None = None,
    *,
    log: bool = False,
) -> Spec:
    """Draw a quantity, or several with their labels, and mark the chosen points.

    Against the threshold, only these `models` are drawn; otherwise all are, with any baseline.
    """
    transform: list[Spec] = []
    if isinstance(y, str):
        field, title, series, labels = y, y, [y], []
    else:
        field, title, series, labels = "value", None, list(y), list(y.values())
        transform += [{"fold": series}, {"calculate": f"{dict(y)}[datum.key]", "as": "series"}]
    drawable = f"datum.{x} > 0" if log else f"isValid(datum.{x})"
    transform.append({"filter": f"isValid(datum.{field}) && {drawable}"})
    across = _range(data, x, log=log) if models is None else _score_axis(data, models, x)
    transform += [] if models is None else _within(data, models, x)
    colour, dash = _by_model_and_series(data, labels)
    encoding = {
        "x": _number(x, **{"title": _TITLES.get(x, x) + " (log scale)" * log} | across),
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
    counts = (_number(name, format=",.2~f") for name in ("tp", "fp"))
    numbers = (_number(n, format=_ROUNDED) for n in dict.fromkeys([x, *series]) if n != "threshold")
    tooltip = [_name("name", title="model"), _name("exact", title="threshold"), *counts, *numbers]
    drawn = ["baseline"] * bool(data.rows["baseline"] and models is None) + ["curve"]
    return {
        "layer": [
            *(layer(rows, line, order=_number("order"), **dash) for rows in drawn),
            layer("curve", dots, tooltip=tooltip),
            layer("chosen", diamond, tooltip=tooltip),
            layer("slider", ring, tooltip=tooltip),
        ]
    }


def _score_range(data: ChartRows, models: list[int]) -> tuple[float, float]:
    lows, highs = zip(*(data.score_ranges[each] for each in models), strict=True)
    return min(lows), max(highs)


def _score_axis(data: ChartRows, models: list[int], name: str) -> Spec:
    low, high = _score_range(data, models)
    scores = (float(point["threshold"]) for each in models for point in data.points[each][1:])
    cut = not all(low <= each <= high for each in scores)
    return {
        "title": name + " (without outliers)" * cut,
        "scale": {"domain": [low, high], "nice": True, "zero": False},
        "axis": {"tickCount": 5},
    }


def _within(data: ChartRows, models: list[int], name: str) -> list[Spec]:
    inside = {"field": name, "range": list(_score_range(data, models))}
    return [{"filter": {"field": "model", "oneOf": models}}, {"filter": inside}]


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
    scale = {"domain": list(range(len(data.names))), "range": data.colours}
    return _name("model", scale=scale, legend=None)


def _by_model_and_series(data: ChartRows, labels: list[str]) -> tuple[Spec, Spec]:
    """Return the colour, and the channel for dashes if colour must tell the models apart."""
    if len(labels) < 2:
        return _by_model(data), {}
    if len(data.names) == 1:  # the first colour is the model's
        return _name("series", scale={"domain": labels, "range": COLOURS[1:]}, legend=_LEGEND), {}
    dashes = {"domain": labels, "range": [[1, 0], [6, 3], [2, 2]]}
    return _by_model(data), {"strokeDash": _name("series", scale=dashes, legend=_LEGEND)}


def _over_diagonal(chart: Spec, falling: bool = False) -> Spec:
    ends = {"x": {"datum": 0}, "x2": {"datum": 1}}
    ends |= {"y": {"datum": int(falling)}, "y2": {"datum": int(not falling)}}
    rule = {"type": "rule", "color": "#999999", "strokeDash": [3, 3]}
    return {"layer": [_layer("diagonal", rule, ends), chart]}


def _days(data: ChartRows, name: str, at: str) -> Spec:
    """Draw each day's alerts under the budget. The holdout's chart has the same scale."""
    budget = data.rows[name][0]["budget"]
    most = max(budget or 0, *(row["alerts"] for each in data.day_charts for row in data.rows[each]))
    day = {"field": "day", "type": "temporal", "timeUnit": "utcyearmonthdate"}
    axis = {"format": "%b %d", "grid": False, "tickCount": min(6, len(data.rows[name]))}
    scale = {"domain": [0, most or 1], "nice": True}
    encoding = {
        "x": day | {"title": at, "axis": axis},
        "y": _number("alerts", scale=scale),
        "tooltip": [day | {"title": "day"}, _number("alerts", format=",.2~f")],
    }
    bar = {"type": "bar", "color": COLOURS[0], "width": {"band": 0.85}}
    if budget is None:
        return _layer(name, bar, encoding)
    labels = [f"within the budget of {budget:,.10g}", "over it"]
    colours = {"domain": labels, "range": COLOURS[:2]}
    legend = _LEGEND | {"symbolType": "square", "symbolSize": 100}
    bars = _layer(name, bar, encoding | {"color": _name("state", scale=colours, legend=legend)})
    state = {"calculate": f"{labels}[datum.over_budget ? 1 : 0]", "as": "state"}
    rule = {"type": "rule", "color": "#1c2430", "strokeDash": [5, 3]}
    return {
        "layer": [bars | {"transform": [state]}, _layer("diagonal", rule, {"y": {"datum": budget}})]
    }


def _calibration(data: ChartRows) -> Spec:
    # Square roots spread out the low scores, where most rows are if positives are rare.
    rooted = any(0 < row["high"] < 0.1 for row in data.rows["calibration"])
    scale = {"domain": [0, 1], "type": "sqrt" if rooted else "linear"}
    ticks = {"values": [0, 0.01, 0.1, 0.25, 0.5, 1]} if rooted else {"tickCount": 5}
    how = " (square-root scale)" * rooted
    tips = (
        _number(each, format=_ROUNDED) for each in ("low", "high", "mean_score", "positive_rate")
    )
    encoding = {
        "x": _number(
            "mean_score", title=f"mean score{how}", scale=scale, axis=ticks | {"format": ".2~f"}
        ),
        "y": _number(
            "positive_rate", title="share positive", scale=scale, axis=ticks | {"format": "%"}
        ),
        "color": _by_model(data),
        "tooltip": [_name("name", title="model"), _number("rows", format=","), *tips],
    }
    line = {"type": "line", "point": True, "strokeWidth": 2}
    return _over_diagonal(_layer("calibration", line, encoding), data.lower_is_positive)


def _scores(data: ChartRows, models: list[int]) -> Spec:
    colour, dash = _by_model_and_series(data, ["negatives", "positives"])
    encoding = {
        "x": _number("score", **_score_axis(data, models, "score")),
        "y": _number(
            "share",
            title="share of the class (square-root scale)",
            scale={"type": "sqrt", "domain": [0, 1]},
            axis={"format": "%", "values": [0, 0.01, 0.05, 0.1, 0.25, 0.5, 1]},
        ),
        "color": colour,
    }
    line = {"type": "line", "interpolate": "step-after", "strokeWidth": 2}
    return _layer("scores", line, encoding | dash) | {"transform": _within(data, models, "score")}
