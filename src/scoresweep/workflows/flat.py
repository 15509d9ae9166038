"""Any document as `{name: float}`, with names that experiment trackers such as MLflow take."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from scoresweep.report.schema import typed_thresholds

Figures = Iterable[tuple[str, Any]]
"""Metric names as they are typed, and their values in a document."""
Flat = dict[str, float]

_LONGEST = 250  # MLflow's limit
_COMPARISONS = {"<=": "le", ">=": "ge", "<": "lt", ">": "gt"}
# A point or a minus stays only as part of a number.
_WORD = re.compile(r"[<>]=?|(?:(?<!\w)-(?=\.?\d|inf\b))?(?:(?<=\de)-(?=\d)|\.(?=\d)|\w)+")
_PERCENT = re.compile(r"(\d+\.?\d*|\.\d+)\s*%")
_SETTINGS = {"schema", "level", "confidence"}


def flat(figures: Figures, parts: Iterable[tuple[Mapping[str, Any] | str, Flat]] = ()) -> Flat:
    """Return the finite figures; then those of each part, after its key or its name and a slash."""
    found: Flat = {}
    for typed, value in figures:
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
            name = _fitted(_words(_PERCENT.sub(_share, typed.lower())))
            if found.setdefault(name, float(value)) != value:
                found[_marked(name, typed)] = float(value)
    named = [(_prefix(key), key, own) for key, own in parts]
    uses = Counter(prefix for prefix, _, _ in named)
    for prefix, key, own in named:
        lead = prefix if uses[prefix] == 1 else _marked(prefix, repr(key))
        found.update((_fitted(f"{lead}/{name}"), value) for name, value in own.items())
    return found


def flat_evaluation(document: Mapping[str, Any]) -> Flat:
    """Return an evaluation's figures and its groups'."""
    typed = typed_thresholds(document)
    parts = ((each["key"], flat(_figures(each, typed))) for each in document.get("groups", ()))
    return flat(_figures(document, typed), parts)


def _figures(document: Mapping[str, Any], typed: Sequence[Any]) -> Figures:
    return [*own_figures(document), *document["metrics"].items(), *_points(document, typed)]


def _points(document: Mapping[str, Any], typed: Sequence[Any]) -> Figures:
    for threshold, point in zip(typed, document["points"], strict=True):
        place = str(threshold).removesuffix(".0")
        yield from ((f"{n}(threshold={place})", v) for n, v in point.items() if n != "threshold")


def own_figures(document: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield a document's own entries, of which `flat` keeps the numbers."""
    return ((name, value) for name, value in document.items() if name not in _SETTINGS)


def flat_choice(document: Mapping[str, Any], rows: Mapping[str, Any]) -> Flat:
    """Return the chosen point under bare names, with the evaluation of the `rows` that chose it."""
    names = ("band", "daily", "holdout", "holdout_band", "holdout_daily")
    parts = ((name, flat(document[name].items())) for name in names if name in document)
    return flat([*_figures(rows, typed_thresholds(rows)), *document["point"].items()], parts)


def flat_classes(document: Mapping[str, Any], evaluations: Sequence[Mapping[str, Any]]) -> Flat:
    """Return the figures of all classes, and then each one's, with any evaluation's points."""
    parts = []
    for own, more in zip_longest(document["classes"], evaluations):
        points = _points(more, typed_thresholds(more)) if more else ()
        figures = [("positives", own["positives"]), *own["point"].items(), *own["metrics"].items()]
        parts.append((str(own["class"]), flat([*figures, *points])))
    return flat([*own_figures(document), *document["metrics"].items()], parts)


def _prefix(key: Mapping[str, Any] | str) -> str:
    if isinstance(key, str):
        return _words(key)
    return "/".join(_words(f"{name} {'null' if v is None else v}") for name, v in key.items())


def _words(text: str) -> str:
    return "_".join(_COMPARISONS.get(word, word) for word in _WORD.findall(text)) or "_"


def _share(percent: re.Match[str]) -> str:
    return repr(float(f"{percent[1]}e-2"))


def _marked(name: str, original: str) -> str:
    """Tell apart names that differed only in what was left out."""
    checksum = zlib.crc32(original.encode(errors="backslashreplace"))
    return f"{name[: _LONGEST - 9]}_{checksum:08x}"


def _fitted(name: str) -> str:
    return name if len(name) <= _LONGEST else _marked(name, name)
