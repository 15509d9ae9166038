"""A result as one HTML page that needs no network."""

from importlib.util import find_spec
from typing import Any

from scoresweep import __version__
from scoresweep.core.errors import missing_extra
from scoresweep.report.charts import vega
from scoresweep.report.charts.drawing import INK, Drawing
from scoresweep.report.layout import SectionStyle
from scoresweep.report.markup import section_html
from scoresweep.report.schema import ChartData
from scoresweep.report.sliders import Slider, slider
from scoresweep.report.views.view import View

_MOST_GROUPS = 2000
"""A browser takes seconds to lay out a table that is much longer."""
_CHART_THEME = {
    "font": "system-ui, sans-serif",
    "title": {"anchor": "start", "fontSize": 13, "color": INK},
    "axis": {"gridColor": "#e9edf2", "titleFontWeight": "normal", "labelFontSize": 11},
    "legend": {"labelFontSize": 11},
    "view": {"stroke": None},
}


def require_extra() -> None:
    """Raise if the page's packages are not installed, without the cost of importing them."""
    if not all(map(find_spec, ("altair", "jinja2", "vl_convert"))):
        raise missing_extra("report", "The report")


def render_page(view: View, data: ChartData | None) -> str:
    """Return the page of any kind of result. Without `data` it has only the view's sections."""
    require_extra()
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("scoresweep.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}

    sections = list(view.page_sections(_MOST_GROUPS))
    drawing = view.drawing(data) if data else Drawing()
    sliders = [slider(view, data, model) for model in drawing.sliders] if data else []

    def cards(*styles: SectionStyle) -> list[dict[str, str]]:
        return [
            {"link": section.link, "html": section_html(section)}
            for section in sections
            if section.style in styles
        ]

    return templates.get_template("page.html").render(
        title=view.title(drawing.subjects),
        outcome=cards("passed", "failed", "summary", "warning", "rows"),
        gates=cards("gates"),
        figures=cards("figures"),
        groups=cards("groups"),
        holdout=cards("holdout"),
        drawing=drawing,
        sliders=sliders,
        has_control=bool(data and data.provenance.control_rows),
        slider_note=view.slider_note,
        inputs=section_html(view.inputs(data)) if data else "",
        version=__version__,
        script_data=_script_data(drawing, sliders),
        vega=vega.script(),
    )


def _script_data(drawing: Drawing, sliders: list[Slider]) -> dict[str, Any]:
    """Return what page.js reads."""
    charts = drawing.trends | drawing.charts | drawing.signals
    return {
        "charts": {name: chart.spec | {"width": "container"} for name, chart in charts.items()},
        "captions": {name: chart.caption for name, chart in charts.items()},
        "rows": drawing.rows,
        "models": drawing.models,
        "colours": drawing.colours,
        "sliders": [
            {
                "start": model.start,
                "stops": model.stops,
                "lowerIsPositive": model.lower_is_positive,
                "scoreType": model.score_type,
            }
            for model in sliders
        ],
        "theme": _CHART_THEME,
    }
