"""What a job's page shows of its baseline, read from that run's result.json."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from scoresweep.report.schema import Outline, typed_thresholds

Figures = dict[str, float]
"""Counts and metrics by name, and quantities as in "recall(threshold=0.5)"."""

GroupKey = frozenset[tuple[str, str]]
"""What identifies a group across runs, whatever the order or the letter case of its columns."""

ALL_ROWS: GroupKey = frozenset()

_POINT_QUANTITIES = ("alerts", "recall", "precision")


class ShownBaseline(NamedTuple):
    folder: str
    version: str
    days: str
    """Its window in words, if it has one."""
    figures: dict[GroupKey, Figures]
    curve: Outline


def shown_baseline(folder: str, document: Mapping[str, Any], curve: Any) -> ShownBaseline:
    """Return the figures and the curve of a stored run."""
    days = ""
    figures = {}
    outline = {}
    # No checksum covers these parts of the file, so one that was damaged by an edit is left out.
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        if window := document.get("window"):
            days = f"{window['start']} to {window['end']}"
        for part in (document, *document.get("groups", ())):
            figures[key_of(part)] = figures_of(part, document)
        outline = {name: list(map(_number, column)) for name, column in curve.items()}
    return ShownBaseline(folder, str(document["provenance"]["version"]), days, figures, outline)


def key_of(entry: Mapping[str, Any]) -> GroupKey:
    """Return the key of a group or of a check. It is `ALL_ROWS` where the entry has none."""
    key = entry.get("key", {})
    return frozenset((column.casefold(), repr(value)) for column, value in key.items())


def figures_of(part: Mapping[str, Any], document: Mapping[str, Any]) -> Figures:
    """Return the figures of a document, or of one of its groups."""
    values = {name: part[name] for name in ("rows", "positives")}
    places = [f"threshold={threshold}" for threshold in typed_thresholds(document)]
    if "at" in document:
        places[0] = document["at"]
    for place, point in zip(places, part["points"], strict=True):
        values |= {f"{name}({place})": point[name] for name in _POINT_QUANTITIES}
    values |= part["metrics"]
    return {name: _number(value) for name, value in values.items()}


def _number(value: Any) -> float:
    """Read a number of the JSON. A count stays an integer, so that it is shown as one."""
    if value is None:
        return math.nan
    return value if type(value) is int else float(value)
