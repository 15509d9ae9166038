"""`scoresweep approve`."""

import click

from scoresweep.cli.command import Command
from scoresweep.cli.process import hide_progress


@click.command("approve", cls=Command, common=("--out", "--baseline", "--accept-failures"))
@click.argument("path", metavar="JOB.toml")
@click.option(
    "--out", metavar="FOLDER", help="Approve the run in this folder, in place of the job's `out`."
)
@click.option(
    "--baseline",
    metavar="FOLDER",
    help="Write the baseline to this folder, in place of the job's `baseline`.",
)
@click.option("--accept-failures", is_flag=True, help="Approve the run even if it failed.")
def command(path: str, out: str | None, baseline: str | None, accept_failures: bool) -> None:
    """Make a job's last run the baseline for later runs.

    \b
    Example:
      scoresweep run job.toml --no-baseline
      scoresweep approve job.toml

    It shows how the new baseline differs from the old, and replaces all of its files in one step.
    If the job's `out` has {as_of} in it, the newest run is approved.
    """
    from scoresweep.report.terminal import render_sections
    from scoresweep.workflows.job.approval import approve

    changes = approve(path, out=out, baseline=baseline, accept_failures=accept_failures)
    hide_progress()
    click.echo(render_sections([changes]))
