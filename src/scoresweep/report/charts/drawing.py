"""What a view draws, and the pieces of Vega-Lite that all charts share."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scoresweep.core.provenance import Provenance
from scoresweep.report.schema import Point

Spec = dict[str, Any]
"""A Vega-Lite specification, or a part of one."""

Row = dict[str, Any]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
INK = "#1c2430"
HEIGHT = 250
FOUR_DIGITS = ",.4~r"
"""The format of a number in a tooltip."""
COUNT = ",.2~f"
"""The format of a count, which has a fraction if the rows are weighted."""
# With no precision, Vega infers one from the ticks, and may label the tick at 12% as 10%.
NUMBER_TICKS = ",.12~r"
SHARE_TICKS = ".12~p"
LEGEND: Spec = {"orient": "bottom", "title": None, "labelLimit": 0}

_TITLE_LETTERS = 38
"""So many fit on one line of the narrowest chart."""
_LARGEST = 1e300
"""An axis that is any longer overflows."""


class Chart(NamedTuple):
    spec: Spec
    """It has no width, and refers to its rows by their name in `Drawing.rows`."""
    caption: Sequence[tuple[int, str]] = ()
    """Models by number, each with any figure of its own. It serves as the legend."""
    public_name: str = ""
    """Its name in `charts()`, where that holds users' text and so cannot be its id on the page."""


class SliderPoints(NamedTuple):
    """The points at which one model's slider can stop."""

    provenance: Provenance
    points: dict[int, Point]
    """By their number among the rows named "curve"."""
    reported: Point | None


class ClassPicker(NamedTuple):
    """The classes among which a reader picks one out, where they are too many for a colour each."""

    names: Sequence[str]
    first: int


@dataclass
class Drawing:
    """All the charts of a result, for the page and for `charts()`."""

    subjects: Sequence[str] = ()
    """The columns that the page's title names."""
    charts: dict[str, Chart] = field(default_factory=dict)
    signals: dict[str, Chart] = field(default_factory=dict)
    """The charts of monitoring, which have their own part of the page."""
    trends: dict[str, Chart] = field(default_factory=dict)
    """A job's charts over time, which follow its verdict."""
    rows: dict[str, list[Row]] = field(default_factory=dict)
    """The tables that the charts name. A row's "model" is a place in `models`."""
    models: Sequence[str] = ()
    """The models that have a line, and then any baseline."""
    colours: Sequence[str] = ()
    """One for each of `models`."""
    hint: str = ""
    """How to read the charts."""
    sliders: Sequence[SliderPoints] = ()
    class_picker: ClassPicker | None = None


def layer(rows: str, mark: Spec, encoding: Spec, transform: Sequence[Spec] = ()) -> Spec:
    """Return a layer that draws the rows of this name."""
    spec: Spec = {"data": {"name": rows}, "mark": mark, "encoding": encoding}
    if transform:
        spec["transform"] = list(transform)
    return spec


def quantitative(name: str, **properties: Any) -> Spec:
    return {"field": name, "type": "quantitative", **properties}


def nominal(name: str, **properties: Any) -> Spec:
    return {"field": name, "type": "nominal", **properties}


def label_of_number(labels: Sequence[str]) -> str:
    """Return the expression that turns the number on a tick or in a legend into its label."""
    # Vega's parser takes a text such as "if" or "constructor" for a name, so each gets a prefix.
    prefixed = json.dumps([f"_{label}" for label in labels])
    return f"slice({prefixed}[datum.value], 1)"


def chart_title(text: str, subtitle: str) -> Spec:
    """Return a title in lines that fit. Vega would squeeze the plot to make room for a long one."""
    return {"text": _title_lines(text), "subtitle": _title_lines(subtitle)}


def _title_lines(text: str) -> str | list[str]:
    return text if len(text) <= _TITLE_LETTERS else textwrap.wrap(text, _TITLE_LETTERS)


def share_axis() -> Spec:
    """Return the scale and the ticks of an axis from 0% to 100%."""
    return {"scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 5}}


def drawable(value: Any) -> Any:
    """Return None for a value, such as an infinity, that has no place on an axis."""
    return value if value is not None and abs(float(value)) <= _LARGEST else None


def clipped(score: float) -> float:
    """Return the nearest value that has a place on an axis."""
    return min(max(score, -_LARGEST), _LARGEST)
