"""What the morning check takes of the options of `evaluate`, and its own."""

from collections.abc import Iterable
from dataclasses import fields

from scoresweep.core.errors import InputError
from scoresweep.core.options import OPTIONS, Resources

LAST, CONFIDENCE = "29d", 0.99

_OF_THE_LOG = (
    *("score", "time", "time_format", "as_of", "last", "lower_is_positive"),
    *("where", "weight", "weight_kind", "missing"),
    *(each.name for each in fields(Resources)),
)
WATCH_OPTIONS = tuple(
    name
    for name, option in OPTIONS.items()
    if name in _OF_THE_LOG
    or option.heading in (OPTIONS["format"].heading, OPTIONS["delimiter"].heading)
)
_WHY_NOT = {
    "maturity": "it judges the day before as_of, however young",
    "missing_score": "it counts the rows with no score, and never flags them",
    "per": "it watches the rows as the model scored them",
}


def check_supported(names: Iterable[str]) -> None:
    """Refuse the first of these options that `evaluate` takes and `watch` does not."""
    for name in names:
        if name in OPTIONS and name not in WATCH_OPTIONS:
            why = _WHY_NOT.get(name, "it reads only scores, times, weights and groups")
            raise InputError(f"watch does not take `{name}`: {why}. Leave it out.")
