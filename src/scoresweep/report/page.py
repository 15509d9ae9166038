"""The report: one HTML file that needs no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

from scoresweep import __version__
from scoresweep.core.errors import missing_extra
from scoresweep.core.provenance import Provenance
from scoresweep.report.charts import vega
from scoresweep.report.charts.class_curves import class_charts
from scoresweep.report.charts.curve_rows import ChartRows, Row, chart_rows
from scoresweep.report.charts.curves import Spec, curve_charts
from scoresweep.report.charts.daily import signal_rows, signal_specs
from scoresweep.report.layout import Section, SectionStyle, Table
from scoresweep.report.markup import section_html
from scoresweep.report.schema import ChartData, ModelCurve, Point, SignalHistory
from scoresweep.report.text import plain
from scoresweep.report.views.choose import holdout_section
from scoresweep.report.views.classes import ClassesView
from scoresweep.report.views.operating_point import point_section
from scoresweep.report.views.rows import inputs_section
from scoresweep.report.views.view import View

_GROUPS = 200
_MARKERS = (
    "A diamond marks the reported threshold, and a ring follows the slider. The lines join a "
    "subset of exact points."
)
_THEME = {
    "font": "system-ui, sans-serif",
    "title": {"anchor": "start", "fontSize": 13, "color": "#1c2430"},
    "axis": {"gridColor": "#e9edf2", "titleFontWeight": "normal", "labelFontSize": 11},
    "legend": {"labelFontSize": 11},
    "view": {"stroke": None},
}


def require_extra() -> None:
    """Raise if the report's packages are not installed, without the cost of importing them."""
    if not all(map(find_spec, ("altair", "jinja2", "vl_convert"))):
        raise missing_extra("report", "The report")


@dataclass(frozen=True)
class _Drawn:
    """What a page has beside its sections."""

    charts: dict[str, Spec]
    rows: dict[str, list[Row]]
    models: list[str]
    hint: str = ""
    colours: Sequence[str] = ()
    captions: Mapping[str, Sequence[tuple[int, str]]] = field(default_factory=dict)
    sliders: Sequence[dict[str, Any]] = ()
    classes: Mapping[str, Any] | None = None
    """The names to pick one from, and the first."""
    signals: dict[str, Spec] = field(default_factory=dict)
    """The charts of the morning check."""


def render_page(view: View, data: ChartData) -> str:
    """Return the page of any kind of result."""
    provenance = data.provenance
    if isinstance(view, ClassesView):
        charts = class_charts(view.document, data.classes)
        drawn = _Drawn(models=[provenance.options["label"]], **charts)
        options = {name: each for name, each in provenance.options.items() if name != "one_vs_rest"}
        return _page(view, replace(provenance, positive="", options=options), drawn)
    if data.models:
        return _page_with_curves(view, data.models, data.signals)
    signals = signal_specs(data.signals, width="container")
    drawn = _Drawn({}, signal_rows(data.signals), [provenance.score], signals=signals)
    return _page(view, provenance, drawn)


def _page_with_curves(
    view: View, curves: Sequence[ModelCurve], histories: Sequence[SignalHistory]
) -> str:
    data = chart_rows(view, curves)
    charts = curve_charts(data, width="container")
    drawn = _Drawn(
        {name: chart.spec for name, chart in charts.items()},
        data.rows | signal_rows(histories),
        data.names,
        _MARKERS,
        data.colours,
        {name: chart.caption for name, chart in charts.items()},
        _sliders(view, data, curves),
        signals=signal_specs(histories, width="container"),
    )
    return _page(view, curves[0].provenance, drawn, _holdout_files(curves))


def _holdout_files(curves: Sequence[ModelCurve]) -> list[str]:
    return curves[0].holdout.files if curves[0].holdout else []


def _page(
    view: View, provenance: Provenance, drawn: _Drawn, holdout_files: Sequence[str] = ()
) -> str:
    require_extra()
    import jinja2

    shown = list(view.page_sections(_GROUPS))

    def html(*styles: SectionStyle) -> list[tuple[str, str]]:
        return [(each.link, section_html(each)) for each in shown if each.style in styles]

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("scoresweep.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template("page.html").render(
        title=view.title(drawn.models[: len(drawn.sliders) or 1]),
        version=__version__,
        outcome=html("passed", "failed", "summary", "warning", "rows"),
        gates=html("gates"),
        holdout=html("holdout"),
        figures=html("figures"),
        groups=html("groups"),
        slider_note=view.slider_note,
        inputs=section_html(inputs_section(provenance, holdout_files)),
        drawn=drawn,
        page={
            "charts": drawn.charts | drawn.signals,
            "rows": drawn.rows,
            "models": drawn.models,
            "colours": drawn.colours,
            "captions": drawn.captions,
            "sliders": [{"start": each["start"], "stops": each["stops"]} for each in drawn.sliders],
            "theme": _THEME,
        },
        vega=vega.script(),
    )


def _sliders(view: View, data: ChartRows, curves: Sequence[ModelCurve]) -> list[dict[str, Any]]:
    """Return each model's stops, lowest first. They are spelt here; the page only copies them."""
    sliders: list[dict[str, Any]] = []
    first_row, holdout = 0, curves[0].holdout
    for name, points, reported in zip(data.models, data.points, view.points, strict=True):
        order = list(range(len(points)))[:: 1 if data.lower_is_positive else -1]
        rising = [points[i] for i in order]
        stops = list(map(point_section, rising))
        # Without a reported threshold, the slider starts where F1 is highest.
        first = reported[0] if reported else max(rising, key=lambda point: point["f1"] or 0)
        start = [_at(point) for point in rising].index(_at(first))
        texts = [_texts(stop) for stop in stops]
        if holdout:
            for own, point in zip(texts, rising, strict=True):
                own += _texts(holdout_section(point, holdout.points[point["threshold"]]))
        varying = [i for i, column in enumerate(zip(*texts, strict=True)) if len(set(column)) > 1]
        ticks = (_at(rising[(len(rising) - 1) * quarter // 4]) for quarter in range(5))
        sliders.append(
            {
                "model": name,
                "reported": bool(reported),
                "html": section_html(stops[start]),
                "start": start,
                "type": curves[len(sliders)].provenance.score_type,
                "lower": data.lower_is_positive,
                "ticks": ["none" if each is None else f"{each:.4g}" for each in ticks],
                "stops": [
                    {"row": first_row + order[i], "cells": {c: each[c] for c in varying}}
                    for i, each in enumerate(texts)
                ],
            }
        )
        first_row += len(points)
    return sliders


def _at(point: Point) -> float | None:
    return None if point["threshold"] is None else float(point["threshold"])


def _texts(section: Section) -> list[str]:
    tables = [part for part in section.parts if isinstance(part, Table)]
    return [plain(section.title), *(cell for table in tables for row in table.rows for cell in row)]
