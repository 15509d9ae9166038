"""`scoresweep eval`."""

from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import OUTPUT, flag
from scoresweep.cli.evaluation import EvaluationFiles, evaluation_flags, take_question
from scoresweep.cli.job_flag import JobCommand
from scoresweep.cli.results import by_option
from scoresweep.core.options import paths_read

_outcomes = flag(
    OUTPUT,
    "--outcomes",
    metavar="FILE",
    help="Write the alerts and the missed positives at the first threshold to a .parquet or .csv "
    "file.",
)
_keep = flag(
    OUTPUT,
    "--keep",
    metavar="COL",
    multiple=True,
    help="Copy this column of the log, such as its id, into the --outcomes file. Repeatable.",
)


@click.command(
    "eval",
    cls=JobCommand,
    common=("--score", "--label", "--threshold", "--metric", "--by", "--require", "--report"),
)
@flags.log(evaluation_flags(by_option), _outcomes, _keep)
def command(
    sources: tuple[str, ...],
    by: tuple[str, ...],
    outcomes: str | None,
    keep: tuple[str, ...],
    curve: str | None,
    save: str | None,
    reports: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Evaluate one model at every threshold.

    \b
    Examples:
      scoresweep eval logs/ --score p_fraud --label is_fraud
      scoresweep eval logs/ --score p_fraud --label is_fraud --by country \\
          --threshold 0.3 --require 'recall(fpr<=0.01) >= 0.6'
      scoresweep eval logs/ --score p_fraud --time ts --maturity 60d \\
          --last 30d --events chargebacks.parquet --key txn_id

    SOURCE is the log of scores: a file, a folder, a glob, a URI, a Delta or Iceberg table, or - for
    standard input. A row is flagged, and counts as an alert, when its score is at or above the
    threshold.
    """
    from scoresweep.workflows.evaluate.functions import evaluate

    if keep and outcomes is None:
        raise click.UsageError("--keep needs --outcomes, the file that those columns go to.")
    question = take_question(given)
    options = flags.options(sources, given, by)
    files = EvaluationFiles(curve, save, reports, outcomes, keep)
    files.check(paths_read(options))
    files.check_kept_columns(options)
    result = evaluate(list(sources), by=list(by) or None, **flags.arguments(given), **question)
    files.write_and_finish(result, as_json)
