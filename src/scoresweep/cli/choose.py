"""`scoresweep choose`."""

from functools import partial
from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import flag
from scoresweep.cli.job_flag import JobCommand
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import finish, json_option, reports_option
from scoresweep.core.errors import Infeasible
from scoresweep.core.options import paths_read

_QUESTION = (
    "best",
    "subject_to",
    "confidence",
    "day_quantile",
    "declined_at",
    "holdout_last",
    "require_holdout",
)
_choice = partial(flag, "Choice")


@click.command("choose", cls=JobCommand)
@flags.log(
    _choice(
        "--best",
        metavar="METRIC",
        required=True,
        help="What to make best: recall, precision, f1, cost, amount_recall...",
    ),
    _choice(
        "--subject-to",
        metavar="CONSTRAINT",
        multiple=True,
        help="What must hold, as in 'precision>=0.9' or 'alerts_per_day<=500'. Repeatable.",
    ),
    _choice(
        "--confidence",
        type=float,
        metavar="LEVEL",
        help="A safety margin: constraints on rates must hold at this one-sided bound, as in 0.95.",
    ),
    _choice(
        "--day-quantile",
        type=float,
        metavar="SHARE",
        help="A limit on alerts_per_day must also hold on this share of the days, as in 0.9.",
    ),
    _choice(
        "--declined-at",
        type=float,
        metavar="T",
        help="Rows from this score on are already declined: choose a review band under it. "
        "Limits on alerts, alert_rate, alerts_per_day and precision are the band's own.",
    ),
    _choice(
        "--holdout",
        metavar="SOURCE",
        multiple=True,
        help="Try the chosen threshold on these other rows, read with the same flags.",
    ),
    _choice(
        "--holdout-last",
        metavar="DAYS",
        help="Choose without the window's last days, as in 14d, and try it on them. Needs --time.",
    ),
    _choice(
        "--require-holdout", is_flag=True, help="Exit with 1 if a constraint breaks on the holdout."
    ),
    reports_option,
    json_option,
)
def command(
    sources: tuple[str, ...],
    holdout: tuple[str, ...],
    reports: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Choose the best threshold that meets your constraints.

    Every distinct score is a candidate. A threshold looks too good on the rows that chose it, so
    try it on a holdout before you deploy it.

    \b
    Examples:
      scoresweep choose logs/ --score p_fraud --label is_fraud \\
          --best recall --subject-to 'precision>=0.9'
      scoresweep choose logs/ --score p_fraud --label is_fraud --time ts \\
          --amount amount --costs tp=5,fp=5,fn_amount=1 --best cost \\
          --subject-to 'alerts_per_day<=500' --holdout-last 14d
      scoresweep choose logs/ --score p_fraud --label is_fraud --time ts \\
          --declined-at 0.9 --best recall \\
          --subject-to 'alerts_per_day<=500' --day-quantile 0.9
    """
    from scoresweep.report.files import write_report
    from scoresweep.report.views.choose import InfeasibleView
    from scoresweep.workflows.choose.result import choose

    question = {name: given.pop(name) for name in _QUESTION}
    check_targets({"--report": reports}, [*paths_read(flags.options(sources, given)), *holdout])
    try:
        choice = choose(
            list(sources), holdout=list(holdout) or None, **question, **flags.arguments(given)
        )
    except Infeasible as error:
        # An earlier run's report must not pass for this one's.
        for path in reports:
            write_report(path, InfeasibleView(str(error)), None)
        raise
    finish(choice, as_json, reports)
