"""`scoresweep demo`."""

import click

from scoresweep.cli.command import Command
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import finish, json_option, reports_option

_INTRODUCTION = """\
This is a generated log of card payments. In a clone of scoresweep, the same is:

  scoresweep eval data/fraud_log.parquet --score p_fraud --label is_fraud \\
      --amount amount --time ts --costs tp=5,fp=5,fn_amount=1 --by country \\
      --metric 'recall(fpr<=0.01)' --require 'roc_auc >= 0.95'
"""


@click.command("demo", cls=Command, common=("--report", "--json"))
@reports_option
@json_option
def command(reports: tuple[str, ...], as_json: bool) -> None:
    """Evaluate a generated fraud log, to see what you get.

    \b
    Example:
      scoresweep demo --report demo.html
    """
    check_targets({"--report": reports}, ())
    if not as_json:
        click.echo(_INTRODUCTION)

    from scoresweep.workflows.demo import generate
    from scoresweep.workflows.evaluate.functions import evaluate

    log, _ = generate()
    result = evaluate(
        log,
        score="p_fraud",
        label="is_fraud",
        amount="amount",
        time="ts",
        costs={"tp": 5, "fp": 5, "fn_amount": 1},
        by="country",
        metrics=["recall(fpr<=0.01)"],
        require=["roc_auc >= 0.95"],
    )
    finish(result, as_json, reports)
