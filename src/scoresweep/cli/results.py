"""The flags that choose what a command shows, and how it then prints and reports its result."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

from scoresweep.cli.command import CHECKS, FIGURES, OUTPUT, flag
from scoresweep.cli.process import UNMET, hide_progress
from scoresweep.core.uris import without_secrets
from scoresweep.report.text import plain

if TYPE_CHECKING:
    from scoresweep.report.views.view import View
    from scoresweep.workflows.result import WorkflowResult

figure_flag = partial(flag, FIGURES)
file_flag = partial(flag, OUTPUT, metavar="FILE")
require_flag = partial(flag, CHECKS, "--require", metavar="REQUIREMENT", multiple=True)

json_option = flag(
    OUTPUT,
    "--json",
    "as_json",
    is_flag=True,
    help="Print the result as one JSON object, for scripts.",
)
strict_option = flag(
    CHECKS,
    "--strict",
    is_flag=True,
    help="Also exit with 1 if a check cannot be made for lack of data, as in a small group.",
)
reports_option = file_flag(
    "--report",
    "reports",
    multiple=True,
    help="Write a report: a web page (.html), Markdown (.md) or JUnit (.xml). Repeatable.",
)
thresholds_option = figure_flag(
    "--threshold",
    "thresholds",
    type=float,
    metavar="T",
    multiple=True,
    help="Show the confusion matrix when rows with score >= T are flagged. Repeatable. "
    "Default: 0.5, if all scores lie in [0, 1].",
)
at_option = figure_flag(
    "--at",
    metavar="BUDGET",
    help="Use the lowest threshold that keeps to this budget, such as 'alerts_per_day<=500'. "
    "Metrics that name no threshold, such as recall, are measured there.",
)
by_option = figure_flag(
    "--by",
    metavar="COL",
    multiple=True,
    help="Also evaluate the rows of each value of this column, or of each 'day(ts)', 'week(ts)' "
    "or 'month(ts)'. Repeat it to group by several columns.",
)
metrics_option = figure_flag(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="Show this metric, such as brier, 'recall(fpr<=0.001)' or 'precision(top=1%)'. "
    "Repeatable.",
)


def finish(
    result: "WorkflowResult",
    as_json: bool,
    reports: Sequence[str] = (),
    written: Iterable[str | None] = (),
) -> None:
    """Write a result's reports, print it and close it. Exit with 1 if it did not pass.

    `written` names the files that the command has written already.
    """
    from scoresweep.workflows.result import document_of, view_of

    with result:
        for path in reports:
            result.report(path)
        if as_json:
            text = json.dumps(document_of(result), allow_nan=False)
        else:
            text = _for_terminal(view_of(result), [*filter(None, written), *reports])
        passed = result.passed
    hide_progress()
    click.echo(text)
    if passed is False:
        raise click.exceptions.Exit(UNMET)


def _for_terminal(view: "View", files: Sequence[str]) -> str:
    from scoresweep.report.terminal import render

    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    lines = [render(view, colour=colour)]
    if files:
        lines += ["", *(f"Wrote {plain(without_secrets(path))}" for path in files)]
    return "\n".join(lines)
