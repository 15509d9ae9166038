"""The keys that a job file may have, and the kind of value that each takes."""

from collections.abc import Mapping
from typing import Any

from scoresweep.errors import InputError, typo_of
from scoresweep.options import (
    NUMBER,
    PATHS,
    SWITCH,
    TEXT,
    TEXTS,
    WHOLE,
    Events,
    LabelTable,
    Options,
    ValueType,
    declared,
)


def keys_of(table: type) -> dict[str, ValueType]:
    return {name: option.value_type for name, option in declared(table).items()}


OF_EVALUATE = {"source": PATHS, **keys_of(Options)}
TOP = {
    **OF_EVALUATE,
    **dict.fromkeys(("by", "metrics", "require"), TEXTS),
    "thresholds": ValueType((int, float), "a list of numbers, such as [0.31]", several=True),
    "at": TEXT,
    "baseline": TEXT,
    "out": TEXT,
    "sweeps": SWITCH,
    "strict": SWITCH,
    "watch": ValueType((dict,), "a table, under [watch]"),
    "gate": ValueType((dict,), "tables, each under [[gate]]", several=True),
}
EVENTS, LABEL_FROM = keys_of(Events), keys_of(LabelTable)
GATE = {
    "metric": TEXT,
    **dict.fromkeys(("max_drop", "max_rise", "confidence"), NUMBER),
    "relative": SWITCH,
    "per_group": SWITCH,
    "min_positives": WHOLE,
}
WATCH = {"last": OF_EVALUATE["last"], "confidence": NUMBER}

_TOML_NAMES = {str: "text", int: "whole number", float: "number", bool: "boolean", dict: "table"}


def checked(
    table: Mapping[str, Any], kinds: Mapping[str, ValueType], *needed: str
) -> dict[str, Any]:
    """Return a table whose keys are all known and of the right kind, with lists where due."""
    found = {}
    for key, value in table.items():
        if key not in kinds:
            misplaced = " Move it above the first [table] heading." if key in TOP else ""
            hint = misplaced or typo_of(key, kinds) or f" The keys are {', '.join(kinds)}."
            raise InputError(f"There is no key {key!r}.{hint}")
        kind = kinds[key]
        values = value if kind.several and isinstance(value, list) else [value]
        for each in values:
            # The value itself is never shown, since a source may hold credentials.
            if type(each) not in kind.types:
                given = _TOML_NAMES.get(type(each), type(each).__name__)
                raise InputError(f"`{key}` must be {kind.wanted}, not a {given}.")
            if each != each:
                raise InputError(f"`{key}` must be {kind.wanted}, not nan.")
            if isinstance(each, str) and (not each or "\0" in each):
                raise InputError(f"`{key}` is empty or holds a NUL. Give a value, or leave it out.")
        found[key] = values if kind.several else value
    for key in needed:
        if not found.get(key):
            raise InputError(f"`{key}` is missing. Give {kinds[key].wanted}.")
    return found
