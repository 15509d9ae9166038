"""`scoresweep explain`."""

from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import flag
from scoresweep.cli.job_flag import JobCommand
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import finish, json_option, reports_option
from scoresweep.core.options import paths_read
from scoresweep.workflows.explain.settings import LEVEL, METRICS

_HEADING = "The search"
_search_flags = (
    flag(
        _HEADING,
        "--over",
        metavar="COL",
        multiple=True,
        help="Search this column for slices, alone and paired with each other one. Repeatable.",
    ),
    flag(
        _HEADING,
        "--metric",
        metavar="NAME",
        default=METRICS[0],
        help=f"The metric to explain: {', '.join(METRICS)}. Default: {METRICS[0]}.",
    ),
    flag(
        _HEADING,
        "--threshold",
        type=float,
        metavar="T",
        help="Flag the rows with score >= T. Default: 0.5, if all scores lie in [0, 1].",
    ),
    flag(
        _HEADING,
        "--at",
        metavar="BUDGET",
        help="Use the lowest threshold that keeps to this budget, such as 'alerts_per_day<=500'.",
    ),
    flag(
        _HEADING,
        "--since",
        metavar="DATE",
        help="Explain a change: compare each slice from this date on with its own earlier rows. "
        "Without it, a slice is compared with the other rows.",
    ),
    flag(
        _HEADING,
        "--level",
        type=float,
        metavar="LEVEL",
        default=LEVEL,
        help="The confidence level: the chance that no slice is reported when none really differs. "
        f"Default: {LEVEL}.",
    ),
)


@click.command(
    "explain",
    cls=JobCommand,
    common=(
        "--score",
        "--label",
        "--over",
        "--metric",
        "--threshold",
        "--time",
        "--since",
        "--report",
    ),
)
@flags.log(*_search_flags, reports_option, json_option)
def command(
    sources: tuple[str, ...],
    over: tuple[str, ...],
    metric: str,
    threshold: float | None,
    at: str | None,
    since: str | None,
    level: float,
    reports: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Find the slices of a log in which the model does worst.

    \b
    Example:
      scoresweep explain logs/ --score p_fraud --label is_fraud --threshold 0.3 \\
          --over country --over channel --over amount --time ts --since 2026-03-14

    SOURCE is the log of scores, as for `scoresweep eval`. A slice is the rows with some value or
    range of one or two columns, such as country=DE and amount>=500. Each is reported with its extra
    errors, in rows and in money, and the day on which it changed.
    """
    check_targets({"--report": reports}, paths_read(flags.options(sources, given)))

    from scoresweep.workflows.explain.result import explain

    result = explain(
        list(sources),
        over=over,
        metric=metric,
        threshold=threshold,
        at=at,
        since=since,
        level=level,
        **flags.arguments(given),
    )
    finish(result, as_json, reports)
