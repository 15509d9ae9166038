"""The keys that a job file may have, and the reading of its TOML tables."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from scoresweep.core.declaration import (
    NUMBER,
    PATHS,
    SWITCH,
    TEXT,
    TEXTS,
    WHOLE,
    ValueType,
    declared,
)
from scoresweep.core.errors import InputError, typo_of
from scoresweep.core.options import Events, LabelTable, Options
from scoresweep.core.uris import local_path


def keys_of(table: type) -> dict[str, ValueType]:
    return {name: option.value_type for name, option in declared(table).items()}


# The keys of each table of a job file, and the kind of value that each takes.
OF_EVALUATE = {"source": PATHS, **keys_of(Options)}
TOP = {
    **OF_EVALUATE,
    "by": TEXTS,
    "metrics": TEXTS,
    "require": TEXTS,
    "thresholds": ValueType((int, float), "a list of numbers, such as [0.31]", several=True),
    "at": TEXT,
    "baseline": TEXT,
    "out": TEXT,
    "history": TEXT,
    "currency": TEXT,
    "sweeps": SWITCH,
    "strict": SWITCH,
    "watch": ValueType((dict,), "a table, under [watch]"),
    "explain": ValueType((dict,), "a table, under [explain]"),
    "gate": ValueType((dict,), "tables, each under [[gate]]", several=True),
}
EVENTS = keys_of(Events)
LABEL_FROM = keys_of(LabelTable)
GATE = {
    "metric": TEXT,
    "max_drop": NUMBER,
    "max_rise": NUMBER,
    "confidence": NUMBER,
    "relative": SWITCH,
    "per_group": SWITCH,
    "min_positives": WHOLE,
}
WATCH = {"last": OF_EVALUATE["last"], "confidence": NUMBER}
EXPLAIN = {"over": TEXTS}

_TOML_NAMES = {str: "text", int: "whole number", float: "number", bool: "boolean", dict: "table"}
_MOST_BYTES = 1 << 20


@contextmanager
def within(place: str) -> Iterator[None]:
    """Start the message of any input error with the place in the job that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_toml(path: str) -> dict[str, Any]:
    try:
        with open(local_path(path), "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the job file {path}: {error.strerror}.") from None
    if len(data) > _MOST_BYTES:
        raise InputError(f"{path} is over 1 MiB, the limit for a job file. Is it the log?")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"The job file {path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"A value in {path} is nested too deeply. No key takes that.") from None
    except ValueError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Write each key once, as in last = "30d", and '
            "put a text that has a backslash in single quotes."
        ) from None


def checked_keys(
    table: Mapping[str, Any], kinds: Mapping[str, ValueType], *required: str
) -> dict[str, Any]:
    """Return a table whose keys are all known and of the right kind, with lists where due."""
    checked = {}
    for key, value in table.items():
        if key not in kinds:
            if key in TOP:
                hint = " Move it above the first [table] heading."
            else:
                hint = typo_of(key, kinds) or f" The keys are {', '.join(kinds)}."
            raise InputError(f"There is no key {key!r}.{hint}")
        kind = kinds[key]
        items = value if kind.several and isinstance(value, list) else [value]
        for item in items:
            _check_value(key, item, kind)
        checked[key] = items if kind.several else value
    for key in required:
        if not checked.get(key):
            raise InputError(f"`{key}` is missing. Give {kinds[key].wanted}.")
    return checked


def _check_value(key: str, value: Any, kind: ValueType) -> None:
    # The value itself is never shown, since a source may hold credentials.
    if type(value) not in kind.types:
        given = _TOML_NAMES.get(type(value), type(value).__name__)
        raise InputError(f"`{key}` must be {kind.wanted}, not a {given}.")
    if isinstance(value, float) and math.isnan(value):
        raise InputError(f"`{key}` must be {kind.wanted}, not nan.")
    if isinstance(value, str) and (not value or "\0" in value):
        raise InputError(f"`{key}` is empty or holds a NUL. Give a value, or leave it out.")
