"""`scoresweep approve`."""

import click

from scoresweep.cli.command import Command
from scoresweep.cli.process import hide_progress


@click.command("approve", cls=Command)
@click.argument("path", metavar="JOB.toml")
@click.option("--out", metavar="FOLDER", help="Approve this run, in place of the job's `out`.")
@click.option("--baseline", metavar="FOLDER", help="Write here, in place of the job's `baseline`.")
@click.option("--accept-failures", is_flag=True, help="Approve the run even if it failed.")
def command(path: str, out: str | None, baseline: str | None, accept_failures: bool) -> None:
    """Make a job's last run its baseline, and show what changes.

    The baseline's files all change in one step. With {as_of} in `out`, the newest run is taken.

    \b
    Example:
      scoresweep run job.toml --no-baseline
      scoresweep approve job.toml
    """
    from scoresweep.report.terminal import render_sections
    from scoresweep.workflows.job.approval import approve

    changes = approve(path, out=out, baseline=baseline, accept_failures=accept_failures)
    hide_progress()
    click.echo(render_sections([changes]))
