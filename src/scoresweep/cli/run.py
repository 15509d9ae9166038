"""`scoresweep run`."""

import click

from scoresweep.cli.command import Command
from scoresweep.cli.results import finish, json_option, strict_option


@click.command("run", cls=Command)
@click.argument("path", metavar="JOB.toml")
@click.option("--as-of", metavar="DATE", help="The day of the run. Default: today.")
@click.option("--out", metavar="FOLDER", help="Write here, in place of the job's `out`.")
@click.option("--baseline", metavar="FOLDER", help="Gate against this earlier run's output.")
@click.option("--no-baseline", is_flag=True, help="Skip the gates, to make the first baseline.")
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
    """Run a job file: evaluate, gate against a baseline, and report.

    It writes result.json, report.html, junit.xml and summary.md, and needs the `report`
    extra. The keys are the arguments of `evaluate`, with by, thresholds, at, metrics,
    require, strict, baseline, out, history, currency, sweeps, [watch], [explain] and [[gate]].
    Paths are relative to the file. `scoresweep init` writes a first one.

    \b
    Example:
      source = "logs/"
      score = "p_fraud"
      label = "is_fraud"
      require = ["roc_auc >= 0.9"]
      baseline = "approved/"
      [[gate]]
      metric = "recall(threshold=0.3)"
      max_drop = 0.05

    \b
      scoresweep run job.toml --no-baseline
      scoresweep approve job.toml
      scoresweep run job.toml
    """
    from scoresweep.workflows.job.folder import PAGES
    from scoresweep.workflows.job.result import run

    result = run(
        path, as_of=as_of, out=out, baseline=baseline, no_baseline=no_baseline, strict=strict
    )
    finish(result, as_json, written=[str(result.out / name) for name in PAGES])
