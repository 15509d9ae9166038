"""`scoresweep init`."""

from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import Command
from scoresweep.cli.process import hide_progress
from scoresweep.cli.results import (
    at_option,
    by_option,
    figure_flag,
    file_flag,
    metrics_option,
    require_flag,
    strict_option,
    thresholds_option,
)

_JOB_KEYS = ("currency", "by", "thresholds", "at", "metrics", "require", "strict", "over")


@click.command(
    "init", cls=Command, common=("--score", "--label", "--events", "--time", "--at", "--out")
)
@flags.log(
    thresholds_option,
    at_option,
    by_option,
    metrics_option,
    require_flag(
        help="Make each run fail unless this holds, such as 'roc_auc >= 0.9'. Repeatable."
    ),
    figure_flag(
        "--over",
        metavar="COL",
        multiple=True,
        help="When a run fails, search this column for the cause. Repeatable.",
    ),
    figure_flag("--currency", metavar="TEXT", help="Label sums of money with this, such as EUR."),
    strict_option,
    file_flag("--out", default="job.toml", help="The job file to write. Default: job.toml."),
)
def command(sources: tuple[str, ...], out: str, **given: Any) -> None:
    """Write a first job file, for scheduled runs on a log.

    \b
    Example:
      scoresweep init logs/ --events chargebacks.parquet
      scoresweep run job.toml --no-baseline
      scoresweep approve job.toml

    SOURCE is the log of scores, as for `scoresweep eval`. It is read to guess the columns, the days
    to evaluate, the threshold and the checks, and each guess is shown. Give a flag to settle one
    yourself. An existing file is never replaced.
    """
    from scoresweep.report.terminal import render_sections
    from scoresweep.workflows.job.starter import write_first_job

    job_keys = flags.arguments({key: given.pop(key) for key in _JOB_KEYS})
    sections = write_first_job(out, sources, flags.arguments(given, may_lack=["key"]), job_keys)
    hide_progress()
    click.echo(render_sections(sections))
