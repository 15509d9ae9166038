"""What a night's report shows of its baseline, from that run's result.json."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from scoresweep.report.schema import Outline, typed_thresholds

Figures = dict[str, float]
"""Counts and metrics by name, and quantities as in "recall(threshold=0.5)"."""

_AT_POINTS = ("alerts", "recall", "precision")


class ShownBaseline(NamedTuple):
    folder: str
    version: str
    days: str
    """Its window in words, if it has one."""
    figures: dict[frozenset[tuple[str, str]], Figures]
    """By `key_of` each group. All rows together have the empty key."""
    curve: Outline


def shown_baseline(folder: str, document: Mapping[str, Any], curve: Any) -> ShownBaseline:
    """No checksum covers these parts of the file, so one that was edited is left out."""
    figures, columns, days = {}, {}, ""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        if window := document.get("window"):
            days = f"{window['start']} to {window['end']}"
        for part in (document, *document.get("groups", ())):
            figures[key_of(part)] = figures_of(part, document)
        columns = {name: list(map(_number, each)) for name, each in curve.items()}
    return ShownBaseline(folder, str(document["provenance"]["version"]), days, figures, columns)


def key_of(part: Mapping[str, Any]) -> frozenset[tuple[str, str]]:
    return frozenset((name.casefold(), repr(each)) for name, each in part.get("key", {}).items())


def figures_of(part: Mapping[str, Any], document: Mapping[str, Any]) -> Figures:
    """Return the figures of a document, or of one of its groups."""
    found = {name: part[name] for name in ("rows", "positives")}
    typed = typed_thresholds(document)
    for number, (threshold, point) in enumerate(zip(typed, part["points"], strict=True)):
        place = document["at"] if "at" in document and not number else f"threshold={threshold}"
        found |= {f"{name}({place})": point[name] for name in _AT_POINTS}
    return {name: _number(value) for name, value in (found | part["metrics"]).items()}


def _number(value: Any) -> float:
    return math.nan if value is None else value if type(value) is int else float(value)
