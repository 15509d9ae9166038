"""What a command prints and writes once it has a result."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import click

from scoresweep.cli.command import Decorator, flag, together
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.process import UNMET, hide_progress
from scoresweep.cli.table_files import OutcomesFile, check_table, write_curve
from scoresweep.core.errors import InputError
from scoresweep.core.options import AREA_METHODS, AvailableInputs
from scoresweep.core.uris import without_secrets
from scoresweep.report.text import plain

if TYPE_CHECKING:
    from scoresweep.engine.grouped_result import GroupedResult
    from scoresweep.engine.result import Result
    from scoresweep.report.views.view import View
    from scoresweep.workflows.result import WorkflowResult

figure_flag = partial(flag, "Figures")
_output = partial(flag, "Output", metavar="FILE")

json_option = flag("Output", "--json", "as_json", is_flag=True, help="Print one JSON object.")
strict_option = flag(
    "Output",
    "--strict",
    is_flag=True,
    help="Also exit with 1 if a check was not judged, or cannot catch a regression.",
)
report_option = _output("--report", help="Write an HTML report. Needs the `report` extra.")
reports_option = _output(
    "--report",
    "reports",
    multiple=True,
    help="Write a report: .html (needs the `report` extra), .md for a pull request, or .xml for "
    "JUnit. Repeatable.",
)
thresholds_option = figure_flag(
    "--threshold",
    "thresholds",
    type=float,
    metavar="T",
    multiple=True,
    help="Flag rows with score >= T. Repeatable. Default: 0.5, if all scores lie in [0, 1].",
)
at_option = figure_flag(
    "--at",
    metavar="CEILING",
    help="Take the lowest threshold that meets this, as in 'alerts_per_day<=500'. A bare quantity, "
    "such as recall, is taken there.",
)
by_option = figure_flag(
    "--by",
    metavar="COL",
    multiple=True,
    help="Also evaluate each group: a column, or 'day(ts)', 'week(ts)' or 'month(ts)'. Repeatable.",
)
metrics_option = figure_flag(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="A metric to show, such as brier, 'recall(fpr<=0.001)' or 'precision(top=1%)'. "
    "Repeatable.",
)


@dataclass(frozen=True)
class OutputRequest:
    """What `eval` and `merge` are asked to show and to write."""

    thresholds: tuple[float, ...]
    at: str | None
    metrics: tuple[str, ...]
    intervals: bool
    interval_method: str | None
    require: tuple[str, ...]
    strict: bool
    curve: str | None
    save: str | None
    report: str | None
    as_json: bool

    @staticmethod
    def flags(*more: Decorator) -> Decorator:
        return together(
            thresholds_option,
            at_option,
            metrics_option,
            *more,
            figure_flag("--intervals", is_flag=True, help="Give each metric a 95% interval."),
            figure_flag(
                "--interval-method",
                type=click.Choice(AREA_METHODS),
                help="Give intervals, this way for roc_auc and gini. logit suits few positives.",
            ),
            figure_flag(
                "--require",
                metavar="REQUIREMENT",
                multiple=True,
                help="Exit with 1 unless this holds, as in 'roc_auc >= 0.9'. Repeatable.",
            ),
            strict_option,
            _output("--curve", help="Write the counts at every threshold, as .parquet or .csv."),
            _output("--save", help="Save the sweep, for `scoresweep merge`."),
            report_option,
            json_option,
        )

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> Self:
        return cls(*(flags.pop(field.name) for field in fields(cls)))

    def check(
        self, inputs: Iterable[str], available: AvailableInputs, outcomes: str | None = None
    ) -> None:
        """Refuse now what would otherwise fail after all the reading."""
        from scoresweep.stats.metrics.parser import check_names

        check_thresholds(self.thresholds)
        check_names(available, self.metrics, self.require, at=self.at)
        targets = {"--curve": self.curve, "--save": self.save, "--report": self.report}
        check_targets(targets | {"--outcomes": outcomes}, inputs)
        if self.curve is not None:
            check_table(self.curve, "--curve")

    def fulfil(
        self,
        result: "Result",
        groups: "GroupedResult | None" = None,
        outcomes: OutcomesFile | None = None,
    ) -> None:
        """Write the files, close the result, and print it."""
        from scoresweep.report.views.evaluate import EvaluationView
        from scoresweep.stats.inference.intervals import IntervalSettings
        from scoresweep.workflows.evaluate.document import evaluation_document

        with closing(result):
            wanted = self.intervals or self.interval_method is not None
            intervals = IntervalSettings(method=self.interval_method) if wanted else None
            asked = self.thresholds or None, self.metrics, intervals, self.require
            document = evaluation_document(result, *asked, groups, at=self.at, strict=self.strict)
            view = EvaluationView(document)
            if outcomes is not None:
                outcomes.write(result, view.document["points"])
            if self.curve is not None:
                write_curve(result, self.curve)
            if self.save is not None:
                from scoresweep.engine.saved.sweep_file import save

                save(self.save, result)
            write_report(self.report, view, [result])
        show(
            view,
            self.as_json,
            [outcomes.path if outcomes else None, self.curve, self.save, self.report],
        )


def check_thresholds(thresholds: Iterable[float]) -> None:
    if any(each != each for each in thresholds):
        raise InputError("--threshold must be a number, not nan.")


def write_report(path: str | None, view: "View", results: Sequence["Result"]) -> None:
    """Write the report, if one was asked for."""
    if path is not None:
        from scoresweep.report import files
        from scoresweep.report.schema import ChartData
        from scoresweep.workflows.evaluate.chart_data import model_curves

        files.write_report(
            path, view, lambda: ChartData(results[0].provenance, model_curves(results))
        )


def show(view: "View", as_json: bool, written: Iterable[str | None] = ()) -> None:
    """Print a result and the files that hold it; exit with 1 if a requirement failed."""
    from scoresweep.report.terminal import render

    hide_progress()
    if as_json:
        click.echo(json.dumps(view.document, allow_nan=False))
    else:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        click.echo(render(view, colour=colour))
        if files := [f"Wrote {plain(without_secrets(path))}" for path in written if path]:
            click.echo("\n".join(["", *files]))
    if view.passed is False:
        raise click.exceptions.Exit(UNMET)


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
