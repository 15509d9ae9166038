"""`scoresweep choose`."""

from functools import partial
from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import flag
from scoresweep.cli.job_flag import JobCommand
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import finish, json_option, reports_option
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
_choice = partial(flag, "Choosing and testing the threshold")


@click.command(
    "choose",
    cls=JobCommand,
    common=("--score", "--label", "--best", "--subject-to", "--time", "--report"),
)
@flags.log(
    _choice(
        "--best",
        metavar="METRIC",
        required=True,
        help="The metric to optimise, such as recall, precision, f1, cost or amount_recall.",
    ),
    _choice(
        "--subject-to",
        metavar="CONSTRAINT",
        multiple=True,
        help="A constraint that the threshold must meet, such as 'precision>=0.9' or "
        "'alerts_per_day<=500'. Repeatable.",
    ),
    _choice(
        "--confidence",
        type=float,
        metavar="LEVEL",
        help="Leave a safety margin: a constraint on a rate must hold with this one-sided "
        "confidence, such as 0.95.",
    ),
    _choice(
        "--day-quantile",
        type=float,
        metavar="SHARE",
        help="Keep a limit on alerts_per_day on this share of the days, such as 0.9, and not only "
        "on average.",
    ),
    _choice(
        "--declined-at",
        type=float,
        metavar="T",
        help="Choose a threshold for manual review, when rows with score >= T are already "
        "declined. Limits on alerts, alert_rate, alerts_per_day and precision then apply to the "
        "reviewed rows.",
    ),
    _choice(
        "--holdout",
        metavar="SOURCE",
        multiple=True,
        help="Test the chosen threshold on this other log, which is read with the same flags.",
    ),
    _choice(
        "--holdout-last",
        metavar="DAYS",
        help="Set aside the last days, such as 14d, and test the chosen threshold on them. It "
        "needs --time.",
    ),
    _choice(
        "--require-holdout",
        is_flag=True,
        help="Exit with 1 if the holdout does not meet a constraint.",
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

    SOURCE is the log of scores, as for `scoresweep eval`. Every distinct score is a candidate. A
    threshold looks too good on the rows that chose it, so test it on a holdout before you deploy
    it. If no threshold meets the constraints, the exit code is 1.
    """
    from scoresweep.workflows.choose.result import choose

    question = {name: given.pop(name) for name in _QUESTION}
    check_targets({"--report": reports}, [*paths_read(flags.options(sources, given)), *holdout])
    choice = choose(
        list(sources), holdout=list(holdout) or None, **question, **flags.arguments(given)
    )
    finish(choice, as_json, reports)
