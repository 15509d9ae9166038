"""`scoresweep run`."""

import click

from scoresweep.cli.command import Command
from scoresweep.cli.output_paths import check_targets, prepare_report
from scoresweep.cli.results import json_option, show, strict_option
from scoresweep.core.options import paths_read
from scoresweep.report.text import plain


@click.command("run", cls=Command)
@click.argument("path", metavar="JOB.toml")
@click.option("--as-of", metavar="DATE", help="The day of the run. Default: today.")
@click.option("--out", metavar="FOLDER", help="Write here, in place of the job's `out`.")
@click.option("--baseline", metavar="FOLDER", help="Gate against this earlier run's output.")
@click.option("--no-baseline", is_flag=True, help="Skip the gates, to make the first baseline.")
@strict_option
@json_option
def command(
    path: str, no_baseline: bool, strict: bool, as_json: bool, **replaced: str | None
) -> None:
    """Run a job file: evaluate, gate against a baseline, and report.

    It writes result.json, report.html, junit.xml, summary.md and saved sweeps, and needs the
    `report` extra. The keys are the arguments of `evaluate`, with by, thresholds, at, metrics,
    require, strict, baseline, out, sweeps, [watch] and [[gate]]. Paths are relative to the file.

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
      scoresweep run job.toml --no-baseline --out approved/
      scoresweep run job.toml
    """
    if no_baseline and replaced["baseline"] is not None:
        raise click.UsageError("Give --baseline or --no-baseline, not both.")

    from scoresweep.report.views.evaluate import EvaluationView
    from scoresweep.workflows.job import folder, manifest
    from scoresweep.workflows.job.question import read_job
    from scoresweep.workflows.job.runner import open_baseline, run

    job = read_job(path, strict=strict, **replaced)
    prepare_report()
    baseline = open_baseline(job, skipped=no_baseline)
    grouped = job.sweeps and bool(job.query.options.by)
    waiting = plain(f"Waiting for another job that writes to {job.out}.")
    with folder.drafting(job.out, grouped, lambda: click.echo(waiting, err=True)) as draft:
        names = [*folder.PAGES, *map(manifest.sweep_name, range(1 + grouped))]
        check_targets({name: str(job.out / name) for name in names}, paths_read(job.query.options))
        document = run(job, baseline, draft)
    show(EvaluationView(document), as_json, [str(job.out / name) for name in folder.PAGES])
