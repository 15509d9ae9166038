"""What the declaration of an option holds. The options themselves are in `core.options`.

A declaration gives the option its flag, its job key, its place in stored results, and its part in
the checks of baselines and merges.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple


class ValueType(NamedTuple):
    """What a flag or a job key takes."""

    types: tuple[type, ...]
    """Those that a job file may have. A flag's text is converted to the first."""
    wanted: str
    several: bool = False
    """Whether it takes a list, for which one value may stand."""
    is_path: bool = False
    """Whether a job file gives it relative to its own folder."""


TEXT = ValueType((str,), "a text in quotes")
TEXTS = ValueType((str,), "a text in quotes, or a list of them", several=True)
PATHS = TEXTS._replace(is_path=True)
SWITCH = ValueType((bool,), "true or false")
WHOLE = ValueType((int,), "a whole number")
NUMBER = ValueType((float, int), "a number, such as 0.05")


def _described(value: Any) -> str:
    """Word a setting. The order of conditions and the spaces around operators mean nothing."""
    if not value:
        return "none"
    if isinstance(value, list):
        return repr(sorted(re.sub(r"\s*([=!<>]+)\s*", r"\1", item.strip()) for item in value))
    return repr(value)


class MustAgree(NamedTuple):
    """How a merge words a setting on which its parts differ."""

    subject: str
    describe: Callable[[Any], str] = _described


@dataclass(frozen=True)
class Option:
    """The declaration of one option."""

    heading: str
    value_type: ValueType
    metavar: str | None
    help: str
    default: Any = None
    choices: tuple[str, ...] = ()
    flag: str | None = None
    """Its flag, if that is not its name with hyphens."""
    table: type | None = None
    """For an option of several parts: a dataclass whose fields are options."""
    required: bool = False
    """Whether a table must have it, though its default is None."""
    per_model: bool = False
    """Whether `compare` takes one for each model."""
    stored: Literal["never", "job", "sweep"] = "sweep"
    """Where it is recorded: in a job's result.json, or in saved sweeps as well."""
    baseline: Literal["ignore", "warn", "if_used", "refuse"] = "ignore"
    """What a job does if its baseline's differs; "if_used" refuses if a gate depends on it."""
    merge: MustAgree | None = None
    """Set if sweeps that differ in it cannot be merged."""
    is_meaning: bool = False
    """Whether a release that does not know it would misread a stored result that has it. Such a
    result lists the option under "requires"."""

    @property
    def is_condition(self) -> bool:
        return self.metavar == "CONDITION"


def declare(*declaration: Any, **more: Any) -> Any:
    """Return a dataclass field that carries an `Option` made from these arguments."""
    option = Option(*declaration, **more)
    # A source, a query or an address may hold a password, and a frame would show its rows.
    is_shown = option.stored != "never"
    return field(metadata={"option": option}, repr=is_shown, default=option.default)


def declare_meaning(subject: str, *declaration: Any, **more: Any) -> Any:
    """Declare an option that changes what rows mean, on which baselines and merges must agree."""
    agree = more.pop("merge", MustAgree(subject))
    return declare(*declaration, baseline="refuse", merge=agree, is_meaning=True, **more)


def declared(table: type) -> dict[str, Option]:
    """Return the options among the fields of a dataclass."""
    return {member.name: member.metadata["option"] for member in fields(table) if member.metadata}


def flag_of(name: str, option: Option) -> str:
    """Return an option's flag on the command line."""
    return option.flag or f"--{name.replace('_', '-')}"
