"""Any document as `{name: float}`, with names that experiment trackers such as MLflow take."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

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
    flattened: Flat = {}
    for typed, value in figures:
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
            name = _fitted(_words(_PERCENT.sub(_share, typed.lower())))
            if name in flattened and flattened[name] != value:
                name = _marked(name, typed)
            flattened[name] = float(value)
    prefixed = [(_prefix(key), key, part) for key, part in parts]
    uses = Counter(prefix for prefix, _, _ in prefixed)
    for prefix, key, part in prefixed:
        unique_prefix = prefix if uses[prefix] == 1 else _marked(prefix, repr(key))
        for name, value in part.items():
            flattened[_fitted(f"{unique_prefix}/{name}")] = value
    return flattened


def top_level_figures(document: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield a document's entries but for its settings. `flat` keeps those that are numbers."""
    return ((name, value) for name, value in document.items() if name not in _SETTINGS)


def evaluation_figures(document: Mapping[str, Any], thresholds: Sequence[Any]) -> Figures:
    """Return the counts, metrics and points of an evaluation or of one of its groups."""
    points = point_figures(document, thresholds)
    return [*top_level_figures(document), *document["metrics"].items(), *points]


def point_figures(document: Mapping[str, Any], thresholds: Sequence[Any]) -> Figures:
    """Yield the quantities of each point, under names such as "recall(threshold=0.5)"."""
    for threshold, point in zip(thresholds, document["points"], strict=True):
        typed = str(threshold).removesuffix(".0")
        for name, value in point.items():
            if name != "threshold":
                yield f"{name}(threshold={typed})", value


def _prefix(key: Mapping[str, Any] | str) -> str:
    if isinstance(key, str):
        return _words(key)
    parts = (f"{name} {'null' if value is None else value}" for name, value in key.items())
    return "/".join(map(_words, parts))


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
