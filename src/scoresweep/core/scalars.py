"""Single values: checks of arguments such as a confidence level, and numbers in strict JSON."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from scoresweep.core.errors import InputError

DEFAULT_THRESHOLD = 0.5
"""Where rows are flagged, if the user gives no threshold."""


def json_number(value: Any) -> Any:
    """Return a number for strict JSON: None where undefined, and infinities as text."""
    if not isinstance(value, float) or math.isfinite(value):
        return value
    if math.isnan(value):
        return None
    return "inf" if value > 0 else "-inf"


def from_json_number(stored: Any) -> float:
    """Undo `json_number`."""
    return math.nan if stored is None else float(stored)


def are_probabilities(lowest: Any, highest: Any) -> Any:
    """Whether scores with these extremes all lie in [0, 1]; arrays will do."""
    return (lowest >= 0) & (highest <= 1)


def listed(values: Any) -> list[Any]:
    """Return one value, or several, as a list."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if several else [values]


def check_level(name: str, level: Any, above: float = 0.0) -> None:
    """Refuse a confidence level that is not strictly between `above` and 1."""
    if not isinstance(level, float | np.floating) or not above < level < 1:
        raise InputError(f"`{name}` must lie between {above:g} and 1, like 0.95; it is {level!r}.")


def check_whole(name: str, value: Any, least: int, most: int) -> None:
    """Refuse what is not a whole number in a range."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= int(value) <= most):
        raise InputError(
            f"`{name}` must be a whole number from {least:,} to {most:,}; it is {value!r}."
        )
