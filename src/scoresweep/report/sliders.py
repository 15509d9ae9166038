"""The page's threshold sliders.

The text of every stop is written here, so that the page's script only copies it into place.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from scoresweep.report.charts.drawing import SliderPoints
from scoresweep.report.layout import Section, Table
from scoresweep.report.markup import section_html
from scoresweep.report.schema import ChartData, Point
from scoresweep.report.text import plain
from scoresweep.report.views.view import View

_TICKS = 5


class Slider(NamedTuple):
    model: str
    score_type: str | None
    lower_is_positive: bool
    starts_at_reported: bool
    start: int
    """The number of the stop at which it starts."""
    html: str
    """The section that it rewrites, as it is at that stop."""
    ticks: list[str]
    stops: list[dict[str, Any]]
    """From the lowest threshold up. Each has its "row" of the curves, and its "cells" by number."""


def slider(view: View, data: ChartData, model: SliderPoints) -> Slider:
    """Return the slider of one model."""
    lower_is_positive = model.provenance.scale.reversed
    rows = sorted(model.points, reverse=not lower_is_positive)
    points = [model.points[row] for row in rows]
    thresholds = [_threshold(point) for point in points]
    first = model.reported or max(points, key=lambda point: point["f1"] or 0)
    start = thresholds.index(_threshold(first))

    sections = [view.slider_sections(point, data) for point in points]
    texts = [_texts(at_stop) for at_stop in sections]
    # A cell that is the same at every stop is left out, to keep the page small.
    changing = [i for i, column in enumerate(zip(*texts, strict=True)) if len(set(column)) > 1]
    ticks = [thresholds[(len(points) - 1) * tick // (_TICKS - 1)] for tick in range(_TICKS)]
    return Slider(
        model=plain(model.provenance.score),
        score_type=model.provenance.score_type,
        lower_is_positive=lower_is_positive,
        starts_at_reported=model.reported is not None,
        start=start,
        html=section_html(sections[start][0]),
        ticks=["none" if tick is None else f"{tick:.4g}" for tick in ticks],
        stops=[
            {"row": row, "cells": {i: cells[i] for i in changing}}
            for row, cells in zip(rows, texts, strict=True)
        ],
    )


def _threshold(point: Point) -> float | None:
    return None if point["threshold"] is None else float(point["threshold"])


def _texts(sections: Sequence[Section]) -> list[str]:
    """Return the titles and the tables' cells, in the order in which the script finds them."""
    texts = []
    for section in sections:
        texts.append(plain(section.title))
        for part in section.parts:
            if isinstance(part, Table):
                texts += [cell for row in part.rows for cell in row]
    return texts
