"""`scoresweep eval`."""

from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import Command
from scoresweep.cli.results import Request, figure_flag, show

_by = figure_flag(
    "--by",
    metavar="COL",
    multiple=True,
    help="Also evaluate each group: a column, or 'day(ts)', 'week(ts)' or 'month(ts)'. Repeatable.",
)


@click.command("eval", cls=Command)
@flags.log(Request.flags(_by))
def command(sources: tuple[str, ...], by: tuple[str, ...], **given: Any) -> None:
    """Evaluate one model at every threshold.

    A SOURCE is a Parquet, CSV or Arrow file, a folder, a glob or a URI. A row is flagged when its
    score is at or above the threshold.

    \b
    Examples:
      scoresweep eval logs/ --score p_fraud --label is_fraud
      scoresweep eval logs/ --score p_fraud --label is_fraud --by country \\
          --threshold 0.3 --require 'recall(fpr<=0.01) >= 0.6'
      scoresweep eval logs/ --score p_fraud --time ts --maturity 60d \\
          --last 30d --events chargebacks.parquet --key txn_id
    """
    request = Request.taken_from(given)
    arguments = flags.arguments(given)
    request.check(flags.inputs(sources, arguments), flags.options_given(arguments))

    from scoresweep import api

    closing = click.get_current_context().with_resource
    if by:
        groups = closing(api.evaluate_by(list(sources), by=list(by), **arguments))
        result = groups.overall
        by_group = groups.to_dict(request.thresholds or None, request.metrics)["groups"]
        document = request.document(result) | {"groups": by_group}
    else:
        result = closing(api.evaluate(list(sources), **arguments))
        document = request.document(result)
    request.write(result, document)
    show(document, request.as_json, request.written)
