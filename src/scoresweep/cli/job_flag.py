"""`--job`, with which a job file's keys become the defaults of a command's flags."""

from itertools import chain
from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import Command
from scoresweep.core.databases import Database

_ALTERNATIVES = (
    (("score",), ("predicted",)),
    (("threshold", "thresholds"), ("at",)),
    (
        ("label", "label_from", "positive", "negative", "ignore", "one_vs_rest"),
        ("events",),
        ("no_labels",),
    ),
)
"""Ways to say one thing. A flag of one way replaces the job's keys of the others."""


class JobCommand(Command):
    """A command that takes --job."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        help_text = (
            "Take the log, its columns and its days from this job file. A flag that you also give "
            "replaces the job's setting."
        )
        self.params.append(
            click.Option(["--job"], metavar="JOB.toml", expose_value=False, help=help_text)
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed, _, given = self.make_parser(ctx).parse_args(list(args))
        names = {str(flag.name) for flag in given if isinstance(flag, click.Option)}
        if "job" not in names or "help" in names:
            return super().parse_args(ctx, args)
        defaults = self._defaults(typed["job"], flags.options_among(names))
        # A query's database knows the job's folder, which it would lose as the text of a flag.
        databases = {name: value for name, value in defaults.items() if isinstance(value, Database)}
        ctx.default_map = {name: defaults[name] for name in defaults.keys() - databases.keys()}
        remaining = super().parse_args(ctx, args)
        for name in databases.keys() & ctx.params.keys():
            ctx.params[name] = ctx.params[name] or (databases[name],)
        return remaining

    def _defaults(self, path: str, given: set[str]) -> dict[str, Any]:
        from scoresweep.workflows.job.question import job_arguments

        arguments = job_arguments(path, str(self.name))
        if arguments.get("thresholds") and "at" not in arguments:  # A budget's comes first.
            arguments["threshold"] = arguments["thresholds"][0]
        for ways in _ALTERNATIVES:
            other_ways = [way for way in ways if given.isdisjoint(way)]
            if len(other_ways) < len(ways):
                for key in chain.from_iterable(other_ways):
                    arguments.pop(key, None)
        values = flags.values_of(arguments)
        for query, source in flags.sources_of_queries().items():
            if query in given and query not in values:  # It takes the place of the job's files.
                values.pop(source, None)
        for flag in self.params:
            if flag.multiple and isinstance(values.get(str(flag.name)), str | int | float):
                values[str(flag.name)] = [values[str(flag.name)]]
        return values


def with_champion(name: str, models: tuple[str, ...]) -> tuple[str, ...]:
    """Return the models of a flag such as --score, after the job's own if there is a job."""
    defaults = click.get_current_context().default_map or {}
    champion = defaults.get(name, [])
    return (*champion, *(model for model in models if model not in champion))
