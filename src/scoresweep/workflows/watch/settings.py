"""The defaults of `watch`, and which options of `evaluate` it takes.

The command's help reads these, so this module imports neither Arrow nor NumPy.
"""

from collections.abc import Iterable
from dataclasses import fields

from scoresweep.core.errors import InputError
from scoresweep.core.options import OPTIONS, Resources

LAST = "29d"
CONFIDENCE = 0.99

_COLUMNS = ("score", "lower_is_positive", "time", "time_format", "weight", "weight_kind")
_ROWS = ("timezone", "as_of", "last", "where", "missing")
_RESOURCES = tuple(field.name for field in fields(Resources))
_HEADINGS_OF_FILES = (OPTIONS["format"].heading, OPTIONS["delimiter"].heading)

WATCH_OPTIONS = tuple(
    name
    for name, option in OPTIONS.items()
    if name in (*_COLUMNS, *_ROWS, *_RESOURCES) or option.heading in _HEADINGS_OF_FILES
)
_WHY_NOT = {
    "maturity": "it judges the day before as_of, and needs no labels",
    "missing_score": "it counts the rows with no score, and never flags them",
    "per": "it watches the rows as the model scored them",
}


def check_supported(names: Iterable[str]) -> None:
    """Refuse the first of these options that `evaluate` takes and `watch` does not."""
    for name in names:
        if name in OPTIONS and name not in WATCH_OPTIONS:
            why = _WHY_NOT.get(name, "it reads only scores, times, weights and groups")
            raise InputError(f"watch does not take `{name}`: {why}. Leave it out.")
