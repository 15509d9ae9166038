"""`scoresweep watch`."""

from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import flag
from scoresweep.cli.job_flag import JobCommand
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import (
    finish,
    json_option,
    reports_option,
    strict_option,
)
from scoresweep.workflows.watch.settings import CONFIDENCE, LAST, WATCH_OPTIONS

_HEADING = "Monitoring"
_DECLARED_HERE = ("score", "time", "as_of", "last")
"""These options mean something a little different to `watch`, so their help is its own."""


@click.command("watch", cls=JobCommand)
@flags.sources_argument
@flag(_HEADING, "--score", metavar="COL", required=True, help="Rows with none are counted.")
@flag(_HEADING, "--time", metavar="COL", required=True, help="Each row's time.")
@flag(_HEADING, "--by", metavar="COL", multiple=True, help="Judge each group too. Repeatable.")
@flag(
    _HEADING,
    "--threshold",
    "thresholds",
    type=float,
    metavar="T",
    multiple=True,
    help="Watch the alert rate here. Repeatable. Default: the earlier days' top 1% and 0.1%.",
)
@flag(_HEADING, "--as-of", metavar="DATE", help="Judge the day before this. Default: today.")
@flag(_HEADING, "--last", metavar="DAYS", help=f"How many days to read. Default: {LAST}.")
@flag(
    _HEADING,
    "--confidence",
    type=float,
    metavar="LEVEL",
    default=CONFIDENCE,
    help=f"The chance that a healthy day has no alarm at all. Default: {CONFIDENCE}.",
)
@strict_option
@reports_option
@json_option
@flags.named(name for name in WATCH_OPTIONS if name not in _DECLARED_HERE)
def command(
    sources: tuple[str, ...],
    by: tuple[str, ...],
    thresholds: tuple[float, ...],
    confidence: float,
    strict: bool,
    reports: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Check yesterday against the days before it, with no labels.

    It judges the volume, the share of missing scores, the alert rates and the distribution of
    scores (psi), of all rows and of each group. An alarm exits with 1.

    \b
    Example:
      scoresweep watch logs/ --score p_fraud --time ts --by country --threshold 0.3
    """
    check_targets({"--report": reports}, sources if given["sql"] is None else ())

    from scoresweep.workflows.watch.result import watch

    result = watch(
        list(sources),
        by=by,
        thresholds=thresholds or None,
        confidence=confidence,
        strict=strict,
        **flags.arguments(given),
    )
    finish(result, as_json, reports)
