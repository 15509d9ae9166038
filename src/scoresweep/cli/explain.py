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

_HEADING = "Search"
_search_flags = (
    flag(
        _HEADING,
        "--over",
        metavar="COL",
        multiple=True,
        help="A column to search, on its own and paired with each other one. Repeatable.",
    ),
    flag(
        _HEADING,
        "--metric",
        metavar="NAME",
        default=METRICS[0],
        help=f"One of {', '.join(METRICS)}. Default: {METRICS[0]}.",
    ),
    flag(
        _HEADING,
        "--threshold",
        type=float,
        metavar="T",
        help="Flag rows with score >= T. Default: 0.5, if all scores lie in [0, 1].",
    ),
    flag(
        _HEADING,
        "--at",
        metavar="BUDGET",
        help="Take the lowest threshold that meets this, as in 'alerts_per_day<=500'.",
    ),
    flag(
        _HEADING,
        "--since",
        metavar="DATE",
        help="Set each slice from this day on against its earlier rows, not the other rows.",
    ),
    flag(
        _HEADING,
        "--level",
        type=float,
        metavar="LEVEL",
        default=LEVEL,
        help=f"The chance that a healthy log has no slice named. Default: {LEVEL}.",
    ),
)


@click.command("explain", cls=JobCommand)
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
    """Find the slices that account for a metric's errors.

    A slice is a value or a range of one column, or of each of two. Each comes with exact counts,
    its excess of errors in rows and in money, and the day on which it changed.

    \b
    Example:
      scoresweep explain logs/ --score p_fraud --label is_fraud --threshold 0.3 \\
          --over country --over channel --over amount --time ts --since 2026-03-14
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
