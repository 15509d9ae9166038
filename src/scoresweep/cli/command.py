"""What our commands add to click's: headings in the help, and no silently ignored flag."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import click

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
                message = f"Give {flag.opts[0]} only once."
                if flag.name == "score":
                    message += " For several models, use `scoresweep compare`."
                raise click.UsageError(message, ctx)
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
