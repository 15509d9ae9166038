"""The flags that stand for the arguments of `evaluate`, made from their declarations."""

from collections.abc import Iterable, Mapping
from typing import Any

import click

from scoresweep.cli.command import Decorator, flag, together
from scoresweep.options import HEADINGS, OPTIONS, Option, Options, declared, flag_of, read_options


def log(*own: Decorator, models: bool = False) -> Decorator:
    """Declare the sources and every argument of `evaluate`, around a command's own flags."""
    first, *others = (
        named((name for name in OPTIONS if OPTIONS[name].heading == heading), models)
        for heading in HEADINGS
    )
    sources = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
    return together(sources, first, *own, *others)


def named(names: Iterable[str], models: bool = False) -> Decorator:
    """Declare the flags of these options."""
    by_parameter = {}  # tables share a flag, as they do --key, where they declare it alike
    for name in names:
        table = OPTIONS[name].table
        for part, option in (declared(table) if table else {name: OPTIONS[name]}).items():
            parameter = _parameter(name, part) if table else name
            by_parameter[parameter] = _flag(part, option, models, parameter)
    return together(*by_parameter.values())


def _parameter(name: str, part: str) -> str:
    """Return what click calls the flag of a table's part: a name that no option has."""
    table = OPTIONS[name].table
    assert table is not None
    return "table" + flag_of(part, declared(table)[part]).replace("-", "_")


def _flag(name: str, option: Option, models: bool, parameter: str) -> Decorator:
    each_model = " Repeat for each model; the first is the baseline." * (models and name == "score")
    return flag(
        option.heading,
        flag_of(name, option),
        parameter,
        metavar=option.metavar,
        help=option.help + each_model,
        multiple=option.value_type.several or (models and option.per_model),
        **_click_type(option),
    )


def _click_type(option: Option) -> dict[str, Any]:
    if (kind := option.value_type.types[0]) is bool:
        return {"is_flag": True, "flag_value": not option.default, "default": None}
    return {"type": click.Choice(option.choices) if option.choices else kind}


def options(
    sources: Iterable[str], flags: Mapping[str, Any], by: Iterable[str] = (), models: bool = False
) -> Options:
    """Return the options for the flags that were given."""
    return read_options(list(sources), arguments(flags), list(by), models=models)


def arguments(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the flags that were given, as keyword arguments of `evaluate`."""
    given = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in flags.items()
        if value is not None and value != ()
    }
    parts = {name: given.pop(name) for name in list(given) if name.startswith("table__")}
    owners: dict[str, list[str]] = {parameter: [] for parameter in parts}
    used = set()
    for name, option in OPTIONS.items():
        if option.table:
            own = {p: e for p in declared(option.table) if (e := _parameter(name, p)) in parts}
            for parameter in own.values():
                owners[parameter].append(flag_of("source", declared(option.table)["source"]))
            if "source" in own:
                given[name] = _table(option.table, {part: parts[e] for part, e in own.items()})
                used |= {*own.values()}
    for parameter, needed in owners.items():
        if parameter not in used:
            typed = parameter.removeprefix("table").replace("_", "-")
            raise click.UsageError(f"{typed} needs {' or '.join(needed)}.")
    return given


def _table(table: type, values: Mapping[str, Any]) -> Any:
    parts = declared(table)
    first = flag_of("source", parts["source"])
    for name, part in parts.items():
        if part.required and name not in values:
            what = f", {part.help[0].lower()}{part.help[1:-1]}"
            raise click.UsageError(f"{first} needs {flag_of(name, part)}{what}.")
    return table(**values)
