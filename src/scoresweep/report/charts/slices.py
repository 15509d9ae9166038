"""The charts of an explanation: the excess of each slice, and each one's metric by day."""

import textwrap

from scoresweep.report.charts.daily import day_axis
from scoresweep.report.charts.drawing import (
    COLOURS,
    COUNT,
    FOUR_DIGITS,
    HEIGHT,
    INK,
    SHARE_TICKS,
    Chart,
    Drawing,
    chart_title,
    label_of_number,
    layer,
    nominal,
    quantitative,
)
from scoresweep.report.schema import ExplanationDocument, SliceEntry
from scoresweep.report.text import slice_name

_BAR_HEIGHT = 30
_LINE_HEIGHT = 13
_LABEL_LETTERS = 26


def add_slices(drawing: Drawing, document: ExplanationDocument) -> None:
    """Add the charts of the slices that were named, if any were."""
    slices = document["slices"]
    if not slices:
        return
    names = [slice_name(entry["conditions"]) for entry in slices]
    drawing.rows["slices"] = [
        {"number": number, "slice": name, "excess": entry["excess"]}
        for number, (name, entry) in enumerate(zip(names, slices, strict=True))
    ]
    # Vega would cut a long label at its end, which is where the names of slices differ.
    wrapped = [textwrap.wrap(name, _LABEL_LETTERS) for name in names]
    label = label_of_number(["\n".join(lines) for lines in wrapped])
    most_lines = max(map(len, wrapped))
    axis = {
        "labelExpr": f"split({label}, '\\n')",
        "labelLimit": 0,
        "labelLineHeight": _LINE_HEIGHT,
        "labelOffset": -_LINE_HEIGHT * (most_lines - 1) / 2,
    }
    encoding = {
        "x": quantitative("excess"),
        "y": nominal("number", title=None, axis=axis),
        "tooltip": [nominal("slice"), quantitative("excess", format=COUNT)],
    }
    bars = layer("slices", {"type": "bar", "color": COLOURS[0]}, encoding)
    title = "Errors beyond those expected"
    height = len(slices) * (_BAR_HEIGHT + _LINE_HEIGHT * (most_lines - 1))
    drawing.charts["slices"] = Chart(bars | {"title": title, "height": height})
    add_slice_days(drawing, document)


def add_slice_days(drawing: Drawing, document: ExplanationDocument) -> None:
    """Add a chart of each slice's metric by day."""
    for number, entry in enumerate(document["slices"]):
        if len(entry["days"]) > 1:
            _add_days(drawing, f"slice{number}", entry, document["metric"])


def _add_days(drawing: Drawing, name: str, entry: SliceEntry, metric: str) -> None:
    drawing.hint = "The dashed line is the expected value, and the dotted one marks the onset."
    drawing.rows[name] = [
        {"day": day, "value": value, "expected": entry["expected"], "onset": day == entry["onset"]}
        for day, value in entry["days"].items()
    ]
    x = day_axis(list(entry["days"]))
    y_axis = {"format": SHARE_TICKS, "tickCount": 5}
    place = {"x": x, "y": quantitative("value", title=None, axis=y_axis)}
    tooltip = [nominal("day"), quantitative("value", format=FOUR_DIGITS)]
    expected = {"x": x, "y": quantitative("expected", title=None, axis=y_axis)}
    layers = [
        layer(name, {"type": "line", "color": INK, "strokeDash": [5, 3]}, expected),
        layer(name, {"type": "line", "color": COLOURS[0], "strokeWidth": 1.5}, place),
        layer(name, {"type": "circle", "color": COLOURS[0]}, place | {"tooltip": tooltip}),
    ]
    if entry["onset"] is not None:
        rule = {"type": "rule", "color": COLOURS[1], "strokeDash": [2, 2]}
        layers.append(layer(name, rule, {"x": x}, [{"filter": "datum.onset"}]))
    subject = slice_name(entry["conditions"])
    title = chart_title(f"{metric} on each day", subject)
    spec = {"title": title, "layer": layers, "height": HEIGHT}
    drawing.charts[name] = Chart(spec, public_name=f"{metric} [{subject}]")
