"""`scoresweep classes`."""

import re
from functools import partial
from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import Command, flag
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import (
    figure_flag,
    finish,
    json_option,
    reports_option,
    require_flag,
    strict_option,
)
from scoresweep.core.options import CLASS_OPTIONS, OPTIONS

_column = partial(flag, OPTIONS["score"].heading, metavar="COL")
_NAMED = re.compile(r"([^=\[]+)=(.+)", re.DOTALL)  # not the one in probs[class=1]


@click.command(
    "classes",
    cls=Command,
    common=("--label", "--predicted", "--score", "--metric", "--require", "--report"),
)
@flags.sources_argument
@_column(
    "--label",
    required=True,
    help="The column of true classes. It holds lists if a row can have several.",
)
@_column(
    "--score",
    "scores",
    metavar="[CLASS=]COL",
    multiple=True,
    help="The column of one class's scores. Write CLASS=COL unless the column has the class's "
    "name, and repeat it for each class. Or name one column of lists or maps that holds them all.",
)
@_column(
    "--class",
    "classes",
    metavar="CLASS",
    multiple=True,
    help="Name a class. Repeat it for each, in the order of the scores in a column of lists. "
    "Default: 0, 1, 2 and so on.",
)
@_column(
    "--predicted",
    help="The column of predicted classes. Default: the class with the highest score.",
)
@figure_flag(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="Show this metric, such as log_loss, 'accuracy(k=3)' or 'macro(recall(fpr<=0.01))'. "
    "Repeatable.",
)
@require_flag(help="Exit with 1 unless this holds, such as 'macro(f1) >= 0.8'. Repeatable.")
@figure_flag(
    "--threshold",
    type=float,
    metavar="T",
    help="If a row can have several classes, predict each one with score >= T. Default: 0.5.",
)
@strict_option
@reports_option
@json_option
@flags.named(CLASS_OPTIONS)
def command(
    sources: tuple[str, ...],
    scores: tuple[str, ...],
    metrics: tuple[str, ...],
    require: tuple[str, ...],
    strict: bool,
    reports: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Evaluate a multiclass or multilabel model.

    \b
    Examples:
      scoresweep classes log.parquet --label kind --predicted guess
      scoresweep classes log.parquet --label kind --score stolen=p_stolen \\
          --score takeover=p_takeover --score clean=p_clean --require 'macro(f1) >= 0.8'

    SOURCE is the log of scores, as for `scoresweep eval`. It needs scores, predicted classes, or
    both. The result has the confusion matrix, the most confused pairs, and each class's metrics
    against the rest.
    """
    from scoresweep.workflows.classes.result import evaluate_classes

    check_targets({"--report": reports}, sources if given["sql"] is None else ())
    result = evaluate_classes(
        list(sources),
        scores=_scores(scores),
        metrics=metrics,
        require=require,
        strict=strict,
        **flags.arguments(given),
    )
    finish(result, as_json, reports)


def _scores(typed: tuple[str, ...]) -> Any:
    """Return the --score flags as the `scores` of `evaluate_classes`."""
    matches = [_NAMED.fullmatch(text) for text in typed]
    if not any(matches):
        return typed[0] if len(typed) == 1 else list(typed) or None
    scores: dict[str, str] = {}
    for text, match in zip(typed, matches, strict=True):
        name, column = match.groups() if match else (text, text)
        if name in scores:
            raise click.UsageError(f"--score names the class {name!r} twice. Name each once.")
        scores[name] = column
    return scores
