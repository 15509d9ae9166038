"""The flags that stand for the arguments of `evaluate`, made from their declarations.

What our commands add to click's: headings in the help, and no silently ignored flag.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

from scoresweep.core.options import (
    HEADINGS,
    OPTIONS,
    Option,
    Options,
    declared,
    flag_of,
    read_options,
)

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class _Flag(click.Option):
    def __init__(self, *names: Any, heading: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.heading = heading


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click would keep the last of `--score a --score b`, and the result would not say so.
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for flag, times in Counter(given).items():
            if times > 1 and isinstance(flag, click.Option) and not (flag.multiple or flag.is_flag):
                hint = " For several models, use `scoresweep compare`." * (flag.name == "score")
                raise click.UsageError(f"Give {flag.opts[0]} only once.{hint}", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        headings: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                headings.setdefault(getattr(param, "heading", "Options"), []).append(record)
        for heading, records in headings.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def flag(heading: str, *names: str, **settings: Any) -> Decorator:
    """Declare a flag that the help lists under a heading."""
    return click.option(*names, cls=_Flag, heading=heading, **settings)


def together(*decorators: Decorator) -> Decorator:
    """Return one decorator that declares all these flags, in order."""

    def declare(function: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return declare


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
