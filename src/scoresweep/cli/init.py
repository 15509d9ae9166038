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
    strict_option,
    thresholds_option,
)

_JOB_KEYS = ("currency", "by", "thresholds", "at", "metrics", "require", "strict", "over")


@click.command("init", cls=Command)
@flags.log(
    thresholds_option,
    at_option,
    by_option,
    metrics_option,
    figure_flag(
        "--require",
        metavar="REQUIREMENT",
        multiple=True,
        help="A fixed limit for each run, as in 'roc_auc >= 0.9'. Repeatable.",
    ),
    figure_flag(
        "--over",
        metavar="COL",
        multiple=True,
        help="A column in which to seek the cause of a failure. Repeatable.",
    ),
    figure_flag("--currency", metavar="TEXT", help="The label of sums of money, such as EUR."),
    strict_option,
    file_flag("--out", default="job.toml", help="The file to write. Default: job.toml."),
)
def command(sources: tuple[str, ...], out: str, **given: Any) -> None:
    """Write a first job file for a log, and say what was guessed.

    A flag takes the place of a guess, and one is asked for where no guess is safe. The log is read,
    to choose the window, the threshold and the gates. No file is ever replaced.

    \b
    Example:
      scoresweep init logs/ --events chargebacks.parquet
      scoresweep run job.toml --no-baseline
      scoresweep approve job.toml
    """
    from scoresweep.report.terminal import render_sections
    from scoresweep.workflows.job.starter import write_first_job

    job_keys = flags.arguments({key: given.pop(key) for key in _JOB_KEYS})
    sections = write_first_job(out, sources, flags.arguments(given, may_lack=["key"]), job_keys)
    hide_progress()
    click.echo(render_sections(sections))
