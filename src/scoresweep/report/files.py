"""Report files. The ending of a file's name chooses its format."""

from collections.abc import Callable, Iterable
from pathlib import PurePath

from scoresweep.core.errors import InputError
from scoresweep.core.output_kinds import REPORT
from scoresweep.core.outputs import StrPath, as_path, whole_file
from scoresweep.core.uris import without_secrets
from scoresweep.report.schema import ChartData
from scoresweep.report.views.view import View

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".xml": "junit"}


def report_format(path: StrPath) -> str:
    """Return "html", "markdown" or "junit", and refuse a name that means none of them."""
    name = without_secrets(as_path(path, "An output"))
    ending = PurePath(name).suffix.lower()
    if ending not in _FORMATS:
        raise InputError(
            f"Cannot tell the format of the report {name}. End its name in .html for a page, .md "
            "for Markdown or .xml for JUnit."
        )
    return _FORMATS[ending]


def write_report(
    path: StrPath,
    view: View,
    chart_data: Callable[[], ChartData] | None,
    inputs: Iterable[str] = (),
) -> None:
    """Write a view to a file that is not among `inputs`. Only a page asks for the chart data."""
    kind = report_format(path)
    with whole_file(path, inputs, REPORT) as draft:
        if kind == "html":
            from scoresweep.report.page import render_page

            text = render_page(view, chart_data() if chart_data else None)
        elif kind == "markdown":
            from scoresweep.report.markdown import markdown

            text = markdown(view)
        else:
            from scoresweep.report.junit import junit

            text = junit(view)
        draft.write_text(text, encoding="utf-8")
