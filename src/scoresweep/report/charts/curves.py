"""The charts of models with two classes: their curves, calibration and histograms."""

import math
from collections.abc import Iterator, Mapping, Sequence

from scoresweep.report.baseline import ShownBaseline
from scoresweep.report.charts.curve_rows import CurveRows
from scoresweep.report.charts.drawing import (
    COLOURS,
    COUNT,
    FOUR_DIGITS,
    HEIGHT,
    LEGEND,
    NUMBER_TICKS,
    SHARE_TICKS,
    Chart,
    Drawing,
    Spec,
    layer,
    nominal,
    quantitative,
    share_axis,
)
from scoresweep.report.schema import ModelCurve, Point
from scoresweep.report.text import figure

_HINT = (
    "A diamond marks the reported threshold, and a ring follows the slider. The lines join a "
    "subset of exact points."
)
_AXIS_TITLES = {
    "alerts": "alerts",
    "alerts_per_day": "alerts a day",
    "alert_rate": "share of rows flagged",
    "fpr": "false positive rate",
}
_SHARES = ("recall", "precision", "value", "fpr", "alert_rate")
# Between two scores nothing changes, so these curves are steps. The others join tied rows.
_INTERPOLATIONS = {"threshold": "step-after", "recall": "step-before"}
_LINE_LEGEND = LEGEND | {"symbolType": "stroke", "symbolSize": 500}
_MONEY = ",.2f"
_FEW_POINTS = 20
_MOST_LOG_TICKS = 6


def curve_drawing(
    curves: Sequence[ModelCurve],
    reported: Sequence[Sequence[Point]],
    baseline: ShownBaseline | None = None,
) -> Drawing:
    """Return the charts that suit some models, with each model's reported points marked."""
    data = CurveRows(curves, reported, baseline)
    return Drawing(
        subjects=data.models,
        charts=dict(_charts(data)),
        rows=data.tables,
        models=data.names,
        colours=data.colours,
        hint=_HINT,
        sliders=data.sliders,
    )


def _charts(data: CurveRows) -> Iterator[tuple[str, Chart]]:
    volume = "alerts_per_day" if "alerts_per_day" in data.quantities else "alerts"
    if not (data.has_positives or data.has_negatives):
        title = _AXIS_TITLES[volume].capitalize()
        yield from _against_threshold(data, "volume", title, volume)
        return

    if data.has_positives:
        caught = {"recall": "cases"}
        if "amount_recall" in data.quantities:
            caught["amount_recall"] = "money"
        title = f"Share of {' and '.join(caught.values())} caught"
        yield "caught", _chart(data, title, _lines(data, volume, caught, log=True))
    if "cost" in data.quantities:
        yield from _against_threshold(data, "cost", "Cost", "cost")
    rates = {name: name for name in ("accuracy", "precision", "recall")}
    yield from _against_threshold(data, "threshold", "Accuracy, precision and recall", rates)

    if data.has_positives and data.has_negatives:
        spec = _lines(data, "recall", "precision")
        yield "precision_recall", _chart(data, "Precision and recall", spec, "average_precision")
        yield "roc", _chart(data, "ROC", _over_diagonal(_lines(data, "fpr", "recall")), "roc_auc")
        spec = _lines(data, "fpr", "recall", log=True)
        yield "roc_log", _chart(data, "ROC at low false positive rates", spec)
        yield "gains", _chart(data, "Gains", _over_diagonal(_lines(data, "alert_rate", "recall")))
        yield "lift", _chart(data, "Lift", _lines(data, "alert_rate", "lift", log=True))
    if calibrated := sorted({row["model"] for row in data.tables["calibration"]}):
        yield "calibration", _chart(data, "Calibration", _calibration(data), models=calibrated)
    for name, models in _models_by_scale(data, "scores"):
        yield name, _chart(data, "Scores by class", _histograms(data, models), models=models)


def _against_threshold(
    data: CurveRows, name: str, title: str, y: str | Mapping[str, str]
) -> Iterator[tuple[str, Chart]]:
    for chart_name, models in _models_by_scale(data, name):
        yield chart_name, _chart(data, title, _lines(data, "threshold", y, models), models=models)


def _models_by_scale(data: CurveRows, name: str) -> list[tuple[str, list[int]]]:
    """Return the name and the models of each chart. Scores on different scales get one each."""
    models = list(range(len(data.models)))
    if data.share_a_scale:
        return [(name, models)]
    return [(name if model == 0 else f"{name}_{model + 1}", [model]) for model in models]


def _chart(
    data: CurveRows, title: str, spec: Spec, area: str = "", models: Sequence[int] | None = None
) -> Chart:
    """Give a chart its title, and a caption that names its models, with any area of each."""
    if models is None:
        models = range(len(data.names))
    caption = []
    if area:
        caption = [(i, f"{area} {figure(area, data.areas[i].get(area))}") for i in models]
    elif len(data.names) > 1:
        caption = [(i, "") for i in models]
    return Chart(spec | {"title": title, "height": HEIGHT}, caption)


def _lines(
    data: CurveRows,
    x: str,
    y: str | Mapping[str, str],
    models: list[int] | None = None,
    *,
    log: bool = False,
) -> Spec:
    """Draw a quantity, or several with their labels, and mark the reported points.

    Against the threshold, only `models` are drawn. Otherwise all are, with any baseline.
    """
    transform: list[Spec] = []
    if isinstance(y, str):
        quantities = [y]
        labels = []
        y_axis = quantitative(y, title=y, **_axis(data, y))
    else:
        quantities = list(y)
        labels = list(y.values())
        y_axis = quantitative("value", title=None, **_axis(data, "value"))
        transform += [{"fold": quantities}, {"calculate": f"{dict(y)}[datum.key]", "as": "series"}]
    has_x = f"datum.{x} > 0" if log else f"isValid(datum.{x})"
    transform.append({"filter": f"isValid(datum.{y_axis['field']}) && {has_x}"})

    if models is None:
        title = _AXIS_TITLES.get(x, x)
        if log:
            title += " (log scale)"
        x_axis = quantitative(x, title=title, **_axis(data, x, log=log))
    else:
        x_axis = _score_axis(data, models, x)
        transform += _within_score_axis(data, models, x)

    colour, dash = _series_channels(data, labels)
    place = {"x": x_axis, "y": y_axis, "color": colour}
    along_line = place | {"order": quantitative("order")} | dash
    at_point = place | {"tooltip": _tooltip([x, *quantities])}

    clip = y == "cost"
    interpolate = _INTERPOLATIONS.get(x, "linear")
    line = {"type": "line", "interpolate": interpolate, "strokeWidth": 2, "clip": clip}
    # A line through one point would not show, and one through a few would claim too much. Among
    # many points the dots are invisible, and only carry the tooltips.
    few_points = len(data.tables["curve"]) <= _FEW_POINTS * len(data.models)
    dot = {"type": "circle", "size": 40, "opacity": 1 if few_points else 0, "clip": clip}
    diamond = {"type": "point", "shape": "diamond", "filled": True, "size": 130, "opacity": 1}
    ring = {"type": "point", "size": 260, "strokeWidth": 1.5, "opacity": 1, "clip": clip}
    layers = [
        layer("curve", line, along_line, transform),
        layer("curve", dot, at_point, transform),
        layer("chosen", diamond, at_point, transform),
        layer("slider", ring, at_point, transform),
    ]
    if data.tables["baseline"] and models is None:
        layers.insert(0, layer("baseline", line, along_line, transform))
    return {"layer": layers}


def _tooltip(quantities: Sequence[str]) -> list[Spec]:
    rounded = [name for name in dict.fromkeys(quantities) if name != "threshold"]
    return [
        nominal("name", title="model"),
        nominal("exact", title="threshold"),
        quantitative("tp", format=COUNT),
        quantitative("fp", format=COUNT),
        *(quantitative(name, format=_MONEY if name == "cost" else FOUR_DIGITS) for name in rounded),
    ]


def _calibration(data: CurveRows) -> Spec:
    # Square roots spread out the low scores, where most rows are if positives are rare.
    if any(0 < row["high"] < 0.1 for row in data.tables["calibration"]):
        title = "mean score (square-root scale)"
        scale = {"domain": [0, 1], "type": "sqrt"}
        ticks: Spec = {"values": [0, 0.01, 0.1, 0.25, 0.5, 1]}
    else:
        title = "mean score"
        scale = {"domain": [0, 1], "type": "linear"}
        ticks = {"tickCount": 5}
    tooltip = [nominal("name", title="model"), quantitative("rows", format=",")]
    for name in ("low", "high", "mean_score", "positive_rate"):
        tooltip.append(quantitative(name, format=FOUR_DIGITS))
    encoding = {
        "x": quantitative("mean_score", title=title, scale=scale, axis=ticks | {"format": ".2~f"}),
        "y": quantitative(
            "positive_rate", title="share positive", scale=scale, axis=ticks | {"format": "%"}
        ),
        "color": _model_colour(data),
        "tooltip": tooltip,
    }
    line = {"type": "line", "point": True, "strokeWidth": 2}
    return _over_diagonal(layer("calibration", line, encoding), falling=data.lower_is_positive)


def _histograms(data: CurveRows, models: list[int]) -> Spec:
    colour, dash = _series_channels(data, ["negatives", "positives"])
    encoding = {
        "x": _score_axis(data, models, "score"),
        "y": quantitative(
            "share",
            title="share of the class (square-root scale)",
            scale={"type": "sqrt", "domain": [0, 1]},
            axis={"format": "%", "values": [0, 0.01, 0.05, 0.1, 0.25, 0.5, 1]},
        ),
        "color": colour,
    }
    line = {"type": "line", "interpolate": "step-after", "strokeWidth": 2}
    return layer("scores", line, encoding | dash, _within_score_axis(data, models, "score"))


def _over_diagonal(spec: Spec, *, falling: bool = False) -> Spec:
    start, end = (1, 0) if falling else (0, 1)
    ends = {"x": {"datum": 0}, "x2": {"datum": 1}, "y": {"datum": start}, "y2": {"datum": end}}
    rule = {"type": "rule", "color": "#999999", "strokeDash": [3, 3]}
    return {"layer": [layer("diagonal", rule, ends), spec]}


def _score_axis(data: CurveRows, models: list[int], field: str) -> Spec:
    low, high = data.score_range(models)
    scores = (float(point["threshold"]) for model in models for point in data.points[model][1:])
    holds_all = all(low <= score <= high for score in scores)
    return quantitative(
        field,
        title=field if holds_all else f"{field} (without outliers)",
        scale={"domain": [low, high], "nice": True, "zero": False},
        axis={"tickCount": 5},
    )


def _within_score_axis(data: CurveRows, models: list[int], field: str) -> list[Spec]:
    return [
        {"filter": {"field": "model", "oneOf": models}},
        {"filter": {"field": field, "range": list(data.score_range(models))}},
    ]


def _axis(data: CurveRows, quantity: str, *, log: bool = False) -> Spec:
    """Return an axis's range and ticks, which then stay put as the slider moves."""
    if log:
        return _log_axis(data, quantity)
    if quantity in _SHARES:
        return share_axis()
    low, high = data.extent(quantity)
    if quantity == "cost":
        high = _end_of_cost_axis(data, low, high)
    return {"scale": {"domain": [min(0, low), high], "nice": True}}


def _log_axis(data: CurveRows, quantity: str) -> Spec:
    low, high = data.extent(quantity, log=True)
    last_power = math.ceil(math.log10(high))
    first_power = min(math.floor(math.log10(low)), last_power - 1)
    step = math.ceil((last_power - first_power + 1) / _MOST_LOG_TICKS)
    ticks = sorted(10.0**power for power in range(last_power, first_power - 1, -step))
    return {
        "scale": {"type": "log", "domain": [10.0**first_power, 10.0**last_power]},
        "axis": {
            "values": ticks,
            "format": SHARE_TICKS if quantity in _SHARES else NUMBER_TICKS,
            "labelFlush": False,
        },
    }


def _end_of_cost_axis(data: CurveRows, lowest: float, highest: float) -> float:
    """Return where the cost axis ends. Flagging every row can cost enough to flatten the rest."""
    points = data.points[0]
    without_model = min(float(points[0]["cost"]), float(points[-1]["cost"]))
    reported = [row["cost"] or lowest for row in data.tables["chosen"]]
    needed = max([without_model, *reported])
    return min(highest, lowest + 1.5 * (needed - lowest)) if needed > lowest else highest


def _model_colour(data: CurveRows) -> Spec:
    scale = {"domain": list(range(len(data.names))), "range": data.colours}
    return nominal("model", scale=scale, legend=None)


def _series_channels(data: CurveRows, labels: list[str]) -> tuple[Spec, Spec]:
    """Return the colour, and a channel of dashes if the colour must tell the models apart."""
    if len(labels) < 2:
        return _model_colour(data), {}
    if len(data.names) == 1:
        # The first colour is the model's.
        colours = {"domain": labels, "range": COLOURS[1:]}
        return nominal("series", scale=colours, legend=_LINE_LEGEND), {}
    dashes = {"domain": labels, "range": [[1, 0], [6, 3], [2, 2]]}
    return _model_colour(data), {"strokeDash": nominal("series", scale=dashes, legend=_LINE_LEGEND)}
