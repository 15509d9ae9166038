"""`scoresweep demo`."""

import click

from scoresweep.cli.command import Command
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import json_option, report_option, show, write_report
from scoresweep.core.options import read_options

_INTRODUCTION = """\
This is a generated log of card payments. In a clone of scoresweep, the same is:

  scoresweep eval data/fraud_log.parquet --score p_fraud --label is_fraud \\
      --amount amount --time ts --costs tp=5,fp=5,fn_amount=1 --by country \\
      --metric 'recall(fpr<=0.01)' --require 'roc_auc >= 0.95'
"""


@click.command("demo", cls=Command)
@report_option
@json_option
def command(report: str | None, as_json: bool) -> None:
    """Evaluate a generated fraud log, to see what you get."""
    check_targets({"--report": report}, ())
    if not as_json:
        click.echo(_INTRODUCTION)

    from scoresweep.engine.query import Query
    from scoresweep.report.views.evaluate import EvaluationView
    from scoresweep.workflows import demo
    from scoresweep.workflows.evaluate.document import evaluation_document

    columns = {"score": "p_fraud", "label": "is_fraud", "amount": "amount", "time": "ts"}
    arguments = columns | {"costs": "tp=5,fp=5,fn_amount=1"}
    result, groups = Query(read_options(demo.generate()[0], arguments, ["country"])).run()
    document = evaluation_document(
        result, metrics=["recall(fpr<=0.01)"], require=["roc_auc >= 0.95"], groups=groups
    )
    view = EvaluationView(document)
    write_report(report, view, [result])
    show(view, as_json, [report])
