"""What `eval` and `merge` share: the flags that choose figures, and the files that they write."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from scoresweep.cli.command import Decorator, together
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import (
    at_option,
    figure_flag,
    file_flag,
    finish,
    json_option,
    metrics_option,
    reports_option,
    require_flag,
    strict_option,
    thresholds_option,
)
from scoresweep.core.errors import InputError
from scoresweep.core.options import AREA_METHODS, Options
from scoresweep.core.output_kinds import OUTCOMES

if TYPE_CHECKING:
    from scoresweep.workflows.evaluate.groups import Groups
    from scoresweep.workflows.evaluate.result import Evaluation


def evaluation_flags(*more_figures: Decorator) -> Decorator:
    """Declare the flags that `take_question` and `EvaluationFiles` read."""
    return together(
        thresholds_option,
        at_option,
        metrics_option,
        *more_figures,
        figure_flag(
            "--intervals", is_flag=True, help="Give each metric a 95% confidence interval."
        ),
        figure_flag(
            "--interval-method",
            type=click.Choice(AREA_METHODS),
            help="Give intervals, and use this method for roc_auc and gini. Default: logit.",
        ),
        require_flag(help="Exit with 1 unless this holds, such as 'roc_auc >= 0.9'. Repeatable."),
        strict_option,
        file_flag(
            "--curve",
            help="Write the confusion counts at every threshold to a .parquet or .csv file.",
        ),
        file_flag(
            "--save",
            help="Save the result to a .parquet file, which `scoresweep merge` can combine.",
        ),
        reports_option,
        json_option,
    )


def take_question(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove the flags that choose figures, and return them as arguments of `evaluate`."""
    question = {name: flags.pop(name) for name in ("at", "metrics", "require", "strict")}
    question["thresholds"] = flags.pop("thresholds") or None
    wants_intervals = flags.pop("intervals")
    question["intervals"] = flags.pop("interval_method") or wants_intervals
    return question


@dataclass(frozen=True)
class EvaluationFiles:
    """The files that a command is asked to write of an evaluation."""

    curve: str | None
    save: str | None
    reports: Sequence[str]
    outcomes: str | None = None
    keep: Sequence[str] = ()

    def check(self, inputs: Iterable[str]) -> None:
        """Refuse now the paths that would otherwise fail after all the reading."""
        targets = {
            "--curve": self.curve,
            "--save": self.save,
            "--report": self.reports,
            "--outcomes": self.outcomes,
        }
        check_targets(targets, inputs)
        if self.curve is not None:
            from scoresweep.io.table_writer import table_format

            table_format(self.curve, "--curve")

    def check_kept_columns(self, options: Options) -> None:
        """Refuse columns that `--outcomes` cannot keep, without reading a row."""
        if self.outcomes is not None:
            from scoresweep.io.table_writer import table_format, written_schema
            from scoresweep.workflows.evaluate.outcome_rows import outcomes_schema

            file_format = table_format(self.outcomes, "--outcomes")
            written_schema(outcomes_schema(options, self.keep), file_format)

    def write_and_finish(self, result: "Evaluation | Groups", as_json: bool) -> None:
        """Write the files, and then print the result."""
        from scoresweep.workflows.evaluate.groups import Groups
        from scoresweep.workflows.result import document_of, files_read

        overall = result.overall if isinstance(result, Groups) else result
        with result:
            points = document_of(result)["points"]  # first, so that its errors leave no file
            if self.outcomes is not None:
                _write_outcomes(self.outcomes, overall, points, self.keep, files_read(result))
            if self.curve is not None:
                overall.write_curve(self.curve)
            if self.save is not None:
                overall.save(self.save)
            finish(result, as_json, self.reports, [self.outcomes, self.curve, self.save])


def _write_outcomes(
    path: str,
    result: "Evaluation",
    points: Sequence[dict[str, Any]],
    keep: Sequence[str],
    inputs: Iterable[str],
) -> None:
    from scoresweep.io.table_writer import table_format, write_table

    if not points:
        raise InputError(
            "--outcomes needs a threshold, since the scores do not all lie in [0, 1]. Give one "
            "with --threshold."
        )
    reader = result.outcomes(points[0]["threshold"], keep)
    write_table(path, table_format(path, "--outcomes"), reader.schema, reader, inputs, OUTCOMES)
