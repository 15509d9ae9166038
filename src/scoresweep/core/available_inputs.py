"""Which inputs a result has, such as amounts or days, and how to ask for one that it lacks."""

from collections.abc import Mapping
from typing import Any

from scoresweep.core.days import period_of_per
from scoresweep.core.declaration import (
    declared,
    flag_of,
)
from scoresweep.core.errors import InputError
from scoresweep.core.options import OPTIONS, Events

AvailableInputs = frozenset[str]
"""The names of the options that are set, on which metrics may rely.

A part of a table is named as in "events.time". There are three more names: "by" says that there
are groups, "days" that each row lies in one day, and "per.day" that `per` is a column and a day.
"""

EVERY_INPUT = frozenset(
    [*OPTIONS, *(f"events.{part}" for part in declared(Events)), "by", "days", "per.day"]
)


def available_inputs(settings: Mapping[str, Any]) -> AvailableInputs:
    """Return which of these recorded settings are set."""
    available = {name for name, value in settings.items() if _is_set(value)}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            available.update(f"{name}.{part}" for part in available_inputs(value))
    period = period_of_per(settings)
    if period and period[1] == "day":
        available.add("days")
        if len(settings["per"]) == 2:
            available.add("per.day")
    elif "time" in available and "per" not in available:
        available.add("days")
    return frozenset(available)


def _is_set(value: Any) -> bool:
    """An empty mapping counts as set, since costs may all be zero."""
    if isinstance(value, bool | list | tuple):
        return bool(value)
    return value is not None


def check_days(name: str, available: AvailableInputs) -> None:
    """Refuse what goes day by day, where a key of `per` may have rows on several."""
    if "per" in available and "days" not in available:
        raise InputError(
            f"With `per`, {name} needs a day in the key, since one key may have rows on many "
            'days. Add one, as in per=["card", "day(ts)"] (--per card --per \'day(ts)\').'
        )


def how_to_give(name: str) -> str:
    """Return the words for one of `AvailableInputs` that is needed and not set."""
    if name == "per.day":
        return '`per` to be a card and a day: ["card", "day(ts)"] (--per card --per \'day(ts)\')'
    outer, _, part = name.partition(".")
    table = OPTIONS[outer].table
    if table is None:
        return f"`{name}` ({flag_of(name, OPTIONS[name])})"
    parts = declared(table)
    flags = f"{flag_of('source', parts['source'])}, {flag_of(part, parts[part])}"
    return f"`{outer}` with a `{part}` ({flags})"
