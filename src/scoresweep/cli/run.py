"""`scoresweep run`."""

import click

from scoresweep.cli.command import Command
from scoresweep.cli.results import finish, json_option, strict_option


@click.command("run", cls=Command, common=("--as-of", "--out", "--baseline", "--no-baseline"))
@click.argument("path", metavar="JOB.toml")
@click.option("--as-of", metavar="DATE", help="Run as if today were this date. Default: today.")
@click.option("--out", metavar="FOLDER", help="Write to this folder, in place of the job's `out`.")
@click.option(
    "--baseline",
    metavar="FOLDER",
    help="Compare with the run in this folder, in place of the job's `baseline`.",
)
@click.option(
    "--no-baseline",
    is_flag=True,
    help="Skip the comparisons with a baseline, as the first run must.",
)
@strict_option
@json_option
def command(
    path: str,
    as_of: str | None,
    out: str | None,
    baseline: str | None,
    no_baseline: bool,
    strict: bool,
    as_json: bool,
) -> None:
    """Run a job file, and check the results against a baseline.

    \b
    Example:
      scoresweep run job.toml --no-baseline
      scoresweep approve job.toml
      scoresweep run job.toml

    It writes result.json, report.html, junit.xml and summary.md, and exits with 1 if a check
    fails. It needs scoresweep[report]. `scoresweep init` writes a first job file. Most keys are the
    flags of `scoresweep eval`, and paths are relative to the file.

    \b
    A small job file:
      source = "logs/"
      score = "p_fraud"
      label = "is_fraud"
      require = ["roc_auc >= 0.9"]
      baseline = "approved/"
      [[gate]]
      metric = "recall(threshold=0.3)"
      max_drop = 0.05
    """
    from scoresweep.workflows.job.folder import PAGES
    from scoresweep.workflows.job.result import run

    result = run(
        path, as_of=as_of, out=out, baseline=baseline, no_baseline=no_baseline, strict=strict
    )
    finish(result, as_json, written=[str(result.out / name) for name in PAGES])
