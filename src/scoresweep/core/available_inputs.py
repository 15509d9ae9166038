"""Which inputs a result has for its metrics, and how to give one that it lacks."""

from collections.abc import Mapping
from typing import Any

from scoresweep.core.errors import InputError
from scoresweep.core.options import OPTIONS, Events, declared, flag_of, period_of_per

AvailableInputs = frozenset[str]
"""The names of the options that are set, on which metrics may rely. A table's part has a dot.

"days" says that each row lies in one day, and "per.day" that `per` is a column and a day.
"""

EVERY_INPUT = frozenset(
    [*OPTIONS, *(f"events.{part}" for part in declared(Events)), "days", "per.day"]
)


def available_inputs(settings: Mapping[str, Any]) -> AvailableInputs:
    """Return which of these recorded settings are set."""
    unset = (type(None), bool, list, tuple)  # where they are empty or false; costs may be all zero
    names = {name for name, value in settings.items() if not isinstance(value, unset) or value}
    tables = [name for name in names if isinstance(settings[name], Mapping)]
    parts = {f"{name}.{part}" for name in tables for part in available_inputs(settings[name])}
    period = period_of_per(settings)
    if period and period[1] == "day":
        parts |= {"days", "per.day"} if len(settings["per"]) == 2 else {"days"}
    elif "time" in names and "per" not in names:
        parts.add("days")
    return frozenset(names | parts)


def check_days(name: str, available: AvailableInputs) -> None:
    """Refuse what goes day by day, where a key of `per` may have rows on several."""
    if "per" in available and "days" not in available:
        raise InputError(
            f"With `per`, {name} needs a day in the key, since a card may have rows on many. "
            'Add one, as in per=["card", "day(ts)"] (--per card --per \'day(ts)\').'
        )


def how_to_give(name: str) -> str:
    """Return the words for one of `AvailableInputs` that is needed and not set."""
    if name == "per.day":
        return '`per` to be a card and a day: ["card", "day(ts)"] (--per card --per \'day(ts)\')'
    outer, _, part = name.partition(".")
    if not (table := OPTIONS[outer].table):
        return f"`{name}` ({flag_of(name, OPTIONS[name])})"
    flags = (flag_of(each, declared(table)[each]) for each in ("source", part))
    return f"`{outer}` with a `{part}` ({', '.join(flags)})"
