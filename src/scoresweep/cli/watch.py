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


@click.command(
    "watch", cls=JobCommand, common=("--score", "--time", "--by", "--threshold", "--report")
)
@flags.sources_argument
@flag(
    _HEADING,
    "--score",
    metavar="COL",
    required=True,
    help="The column of scores. The share of rows with no score is checked too.",
)
@flag(
    _HEADING, "--time", metavar="COL", required=True, help="The column of each row's date or time."
)
@flag(
    _HEADING,
    "--by",
    metavar="COL",
    multiple=True,
    help="Also check the rows of each value of this column. Repeatable.",
)
@flag(
    _HEADING,
    "--threshold",
    "thresholds",
    type=float,
    metavar="T",
    multiple=True,
    help="Check the share of rows with score >= T. Repeatable. Default: the thresholds that flag "
    "1% and 0.1% of the earlier days' rows.",
)
@flag(_HEADING, "--as-of", metavar="DATE", help="Check the day before this date. Default: today.")
@flag(
    _HEADING,
    "--last",
    metavar="DAYS",
    help=f"Read this many days, including the one that is checked. Default: {LAST}.",
)
@flag(
    _HEADING,
    "--confidence",
    type=float,
    metavar="LEVEL",
    default=CONFIDENCE,
    help="The confidence level: the chance that a normal day raises no alarm. "
    f"Default: {CONFIDENCE}.",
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
    """Monitor yesterday's volume and scores, with no labels.

    \b
    Example:
      scoresweep watch logs/ --score p_fraud --time ts --by country --threshold 0.3

    SOURCE is the log of scores, as for `scoresweep eval`. Yesterday is compared with the days
    before it: the number of rows, the share of missing scores, the alert rates, and the
    distribution of scores (psi). If any is unusual, that is an alarm, and the exit code is 1.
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
