"""A result's charts as Altair objects, for Python. The page does without Altair."""

from collections.abc import Mapping, Sequence
from typing import Any

from scoresweep.core.errors import missing_extra
from scoresweep.report.charts.drawing import LEGEND, Chart, Row, Spec, label_of_number
from scoresweep.report.schema import ChartData
from scoresweep.report.views.view import View

try:
    import altair as alt
except ImportError as error:
    raise missing_extra("report", "A chart") from error

_WIDTH = 420


def charts(view: View, data: ChartData) -> dict[str, Any]:
    """Return each chart by name, with its data inside."""
    drawing = view.drawing(data)
    tables = {
        name: [_with_model_name(row, drawing.models) for row in rows]
        for name, rows in drawing.rows.items()
    }
    objects = {}
    for name, chart in (drawing.charts | drawing.signals | drawing.trends).items():
        spec = _with_caption(chart, drawing.models) | {"width": _WIDTH}
        objects[chart.public_name or name] = _altair_chart(spec, tables)
    return objects


def _with_model_name(row: Row, models: Sequence[str]) -> Row:
    return row | {"name": models[row["model"]]} if "model" in row else row


def _with_caption(chart: Chart, models: Sequence[str]) -> Spec:
    """Put into the chart what the page shows under it: in the title, or as a legend."""
    if not chart.caption:
        return chart.spec
    if len(models) == 1:
        _, note = chart.caption[0]
        return chart.spec | {"title": f"{chart.spec['title']}: {note}"}
    labels = [""] * len(models)
    for model, note in chart.caption:
        labels[model] = f"{models[model]} {note}" if note else models[model]
    legend = LEGEND | {
        "direction": "vertical",
        "values": [model for model, _ in chart.caption],
        "labelExpr": label_of_number(labels),
    }
    return _with_model_legend(chart.spec, legend)


def _with_model_legend(spec: Spec, legend: Spec) -> Spec:
    if "layer" in spec:
        return spec | {"layer": [_with_model_legend(layer, legend) for layer in spec["layer"]]}
    colour = spec["encoding"].get("color", {})
    if colour.get("field") != "model":
        return spec
    return spec | {"encoding": spec["encoding"] | {"color": colour | {"legend": legend}}}


def _altair_chart(spec: Spec, tables: Mapping[str, list[Row]]) -> Any:
    properties = dict(spec)
    if "params" in spec:
        properties["params"] = [alt.VariableParameter(**param) for param in spec["params"]]
    if "layer" in spec:
        properties["layer"] = [_altair_chart(layer, tables) for layer in spec["layer"]]
        return alt.LayerChart(**properties)
    properties["mark"] = alt.MarkDef(**spec["mark"])
    encoding = properties.pop("encoding")
    channels = {name: _altair_channel(name, channel) for name, channel in encoding.items()}
    chart = alt.Chart(**properties).encode(**channels)
    # Rows take the place of their name. With `datasets`, charts could not be set side by side.
    chart.data = {"values": tables[spec["data"]["name"]]}
    return chart


def _altair_channel(name: str, spec: Spec | list[Spec]) -> Any:
    """Return the class that Altair's users know, such as `alt.X`, whose methods they can call."""
    if isinstance(spec, list):
        return [_altair_channel(name, item) for item in spec]
    class_name = name[0].upper() + name[1:]
    if "datum" in spec:
        class_name += "Datum"
    return getattr(alt, class_name)(**spec)
