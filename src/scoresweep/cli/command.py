"""What our commands add to click's: a help in sections, and no silently ignored flag."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import click

from scoresweep.cli.stale_reports import guarding_reports
from scoresweep.core.options import HEADINGS

COMMON = "Common options"
FIGURES = "Metrics and thresholds"
CHECKS = "Passing and failing"
OUTPUT = "Output"
_OTHER = "Other options"
_SHARED_HEADINGS = (FIGURES, CHECKS, OUTPUT, *HEADINGS, _OTHER)
"""These follow the common options and any heading of the command's own, in this order."""

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class _Flag(click.Option):
    def __init__(self, *names: Any, heading: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.heading = heading


class Command(click.Command):
    """A command whose help starts with the flags in `common`, and groups the rest by purpose."""

    def __init__(self, *arguments: Any, common: Sequence[str] = (), **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.common = common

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

    def invoke(self, ctx: click.Context) -> Any:
        with guarding_reports(ctx.params.get("reports", ())):
            return super().invoke(ctx)

    def sections(self, ctx: click.Context) -> dict[str, list[click.Option]]:
        """Return the flags under each heading of the help, in order."""
        flags = {
            param.opts[0]: param
            for param in self.get_params(ctx)
            if isinstance(param, click.Option)
        }
        sections = {COMMON: [flags.pop(name) for name in self.common]}
        for option in flags.values():
            sections.setdefault(getattr(option, "heading", _OTHER), []).append(option)
        order = [heading for heading in sections if heading not in _SHARED_HEADINGS]
        order += _SHARED_HEADINGS
        return {heading: sections[heading] for heading in order if sections.get(heading)}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in self.sections(ctx).items():
            records = [option.get_help_record(ctx) for option in options]
            with formatter.section(heading):
                formatter.write_dl([record for record in records if record], col_max=24)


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
