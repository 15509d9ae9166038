"""The report's charts as Altair objects, for Python. The page does without Altair."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from scoresweep.core.errors import missing_extra
from scoresweep.report.charts.curve_rows import ChartRows, Row, chart_rows
from scoresweep.report.charts.curves import Chart, Spec, curve_charts
from scoresweep.report.charts.daily import chart_name, signal_rows, signal_specs
from scoresweep.report.schema import ChartData, ModelCurve, SignalHistory
from scoresweep.report.views.view import View

try:
    import altair as alt
except ImportError as error:
    raise missing_extra("report", "A chart") from error


def charts(view: View, data: ChartData) -> dict[str, Any]:
    """Return each chart by name, with its data inside."""
    of_models = _model_charts(view, data.models) if data.models else {}
    return of_models | _signal_charts(data.signals)


def _model_charts(view: View, curves: Sequence[ModelCurve]) -> dict[str, Any]:
    data = chart_rows(view, curves)
    rows = {
        name: [row | {"name": data.names[row["model"]]} if row else row for row in own]
        for name, own in data.rows.items()
    }
    found = curve_charts(data, width=420).items()
    return {name: _chart(_with_legend(chart, data), rows) for name, chart in found}


def _with_legend(chart: Chart, data: ChartRows) -> Spec:
    """Put in the chart what the page has under it."""
    if not chart.caption:
        return chart.spec
    labels = {n: " ".join(filter(None, [data.names[n], note])) for n, note in chart.caption}
    if len(data.names) == 1:
        return chart.spec | {"title": f"{chart.spec['title']}: {chart.caption[0][1]}"}
    spelt = json.dumps([labels.get(number, "") for number in range(len(data.names))])
    legend: Spec = {"orient": "bottom", "direction": "vertical", "title": None, "labelLimit": 0}
    legend |= {"values": list(labels), "labelExpr": f"{spelt}[datum.value]"}

    def named(spec: Spec) -> Spec:
        if "layer" in spec:
            return spec | {"layer": list(map(named, spec["layer"]))}
        if (colour := spec["encoding"].get("color", {})).get("field") != "model":
            return spec
        return spec | {"encoding": spec["encoding"] | {"color": colour | {"legend": legend}}}

    return named(chart.spec)


def _signal_charts(histories: Sequence[SignalHistory]) -> dict[str, Any]:
    """Return each chart of the morning check by name, with its data inside."""
    rows, specs = signal_rows(histories), signal_specs(histories, width=420).values()
    return {chart_name(h): _chart(spec, rows) for h, spec in zip(histories, specs, strict=True)}


def _chart(spec: Spec, rows: Mapping[str, list[Row]]) -> Any:
    parts = dict(spec)
    if "layer" in spec:
        parts["layer"] = [_chart(each, rows) for each in spec["layer"]]
        return alt.LayerChart(**parts)
    parts["mark"] = alt.MarkDef(**spec["mark"])
    channels = {name: _channel(name, each) for name, each in parts.pop("encoding").items()}
    chart = alt.Chart(**parts).encode(**channels)
    # Rows take the place of their name. With `datasets`, charts could not be set side by side.
    chart.data = {"values": rows[spec["data"]["name"]]}
    return chart


def _channel(name: str, spec: Spec | list[Spec]) -> Any:
    """Return the class that Altair's users know, such as `alt.X`, whose methods they can call."""
    if isinstance(spec, list):
        return [_channel(name, each) for each in spec]
    return getattr(alt, name[0].upper() + name[1:] + "Datum" * ("datum" in spec))(**spec)
