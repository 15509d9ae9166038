"""The flags that stand for the options of `evaluate`, made from their declarations.

An option that is a table, such as `events`, has a flag for each of its parts.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import click

from scoresweep.cli.command import Decorator, flag, together
from scoresweep.core.declaration import Option, declared, flag_of
from scoresweep.core.options import OPTIONS, Options, read_options

_TABLE_PREFIX = "table__"
"""Click's names for the parts of tables start with this, and so differ from every option's."""


def _check_sources(
    context: click.Context, parameter: click.Parameter, typed: tuple[str, ...]
) -> tuple[str, ...]:
    """Click has read the flags that were given before it comes to the arguments."""
    defaults = context.default_map or {}
    typed = typed or tuple(defaults.get("sources", ()))  # Click 8.2 gives an argument no default.
    has_query = isinstance(context.params.get("sql"), str) or "sql" in defaults
    if not typed and not has_query:
        raise click.UsageError("Missing argument 'SOURCE...'. Name the log, or give --sql.")
    return typed


sources_argument = click.argument(
    "sources", metavar="[SOURCE]...", nargs=-1, callback=_check_sources
)


def log(*command_flags: Decorator, models: bool = False) -> Decorator:
    """Declare the sources and every option of `evaluate`, beside a command's own flags.

    With `models`, the score can be repeated.
    """
    return together(sources_argument, *command_flags, named(OPTIONS, models))


def named(names: Iterable[str], models: bool = False) -> Decorator:
    """Declare the flags of these options."""
    by_parameter = {}  # two tables share a flag that they declare alike, such as --key
    for name in names:
        option = OPTIONS[name]
        if option.table is None:
            by_parameter[name] = _flag(name, option, name, models)
            continue
        for part, parameter in _parameters_of(option.table).items():
            by_parameter[parameter] = _flag(part, declared(option.table)[part], parameter, models)
    return together(*by_parameter.values())


def options(
    sources: Iterable[str], flags: Mapping[str, Any], by: Iterable[str] = (), models: bool = False
) -> Options:
    """Return the options for the flags that were given."""
    return read_options(list(sources), arguments(flags), list(by), models=models)


def arguments(flags: Mapping[str, Any], may_lack: Iterable[str] = ()) -> dict[str, Any]:
    """Return the flags that were given, as keyword arguments of `evaluate`.

    A table's parts that are in `may_lack` are None if they were not given.
    """
    given = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in flags.items()
        if value is not None and value != ()
    }
    table_flags = {name: given.pop(name) for name in list(given) if name.startswith(_TABLE_PREFIX)}
    tables = {name: option.table for name, option in OPTIONS.items() if option.table}
    used: set[str] = set()
    for name, table in tables.items():
        parameters = _parameters_of(table)
        values = {
            part: table_flags[parameter]
            for part, parameter in parameters.items()
            if parameter in table_flags
        }
        if "source" in values or "sql" in values:
            given[name] = _table(table, dict.fromkeys(may_lack) | values)
            used.update(parameters.values())
    for parameter in table_flags:
        if parameter not in used:
            raise _part_without_table(parameter, tables.values())
    return given


def values_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return keyword arguments as the values of their flags, by click's names for those."""
    values: dict[str, Any] = {}
    for name, value in arguments.items():
        table = OPTIONS[name].table if name in OPTIONS else None
        if table is not None:
            parameters = _parameters_of(table).items()
            values |= {parameter: getattr(value, part) for part, parameter in parameters}
        elif isinstance(value, Mapping):
            values[name] = ",".join(f"{key}={number}" for key, number in value.items())
        elif name not in OPTIONS or value != OPTIONS[name].default:
            values[name] = value
    return {name: value for name, value in values.items() if value is not None and value != ()}


def options_among(parameters: Iterable[str]) -> set[str]:
    """Return click's names for some flags, with the option of each table that they give."""
    names = set(parameters)
    tables = {name: option.table for name, option in OPTIONS.items() if option.table}
    for name, table in tables.items():
        of_table = _parameters_of(table)
        if of_table["source"] in names or of_table["sql"] in names:
            names.add(name)
    return names


def sources_of_queries() -> dict[str, str]:
    """Return click's name for each flag that gives a query, and for the source that it reads."""
    tables = [_parameters_of(option.table) for option in OPTIONS.values() if option.table]
    return {"sql": "sources"} | {table["sql"]: table["source"] for table in tables}


def _flag(name: str, option: Option, parameter: str, models: bool) -> Decorator:
    settings: dict[str, Any] = {
        "metavar": option.metavar,
        "help": option.help,
        "multiple": option.value_type.several or (models and option.per_model),
    }
    if models and name == "score":
        settings["help"] += " Repeat it for each model; the first is the baseline."
    value_type = option.value_type.types[0]
    if value_type is bool:
        settings |= {"is_flag": True, "flag_value": not option.default, "default": None}
    else:
        settings["type"] = click.Choice(option.choices) if option.choices else value_type
    return flag(option.heading, flag_of(name, option), parameter, **settings)


def _parameters_of(table: type) -> dict[str, str]:
    """Return click's name for each part of a table."""
    return {
        part: _TABLE_PREFIX + flag_of(part, option).removeprefix("--").replace("-", "_")
        for part, option in declared(table).items()
    }


def _source_flag(table: type) -> str:
    return flag_of("source", declared(table)["source"])


def _table(table: type, values: Mapping[str, Any]) -> Any:
    for name, part in declared(table).items():
        if part.required and name not in values:
            meaning = part.help[0].lower() + part.help[1:]
            given = "source" if "source" in values else "sql"
            given_flag = flag_of(given, declared(table)[given])
            raise click.UsageError(f"{given_flag} needs {flag_of(name, part)}, {meaning}")
    return table(**values)


def _part_without_table(parameter: str, tables: Iterable[type]) -> click.UsageError:
    typed = "--" + parameter.removeprefix(_TABLE_PREFIX).replace("_", "-")
    needed = [
        _source_flag(table) for table in tables if parameter in _parameters_of(table).values()
    ]
    return click.UsageError(f"{typed} needs {' or '.join(needed)}.")
