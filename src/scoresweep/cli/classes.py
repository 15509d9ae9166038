"""`scoresweep classes`."""

import re
from functools import partial
from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import Command, flag
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import (
    by_option,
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
    "labels",
    required=True,
    multiple=True,
    help="The column of true classes. If a row can have several, it holds lists; or repeat the "
    "flag, with a column of 0 and 1 for each.",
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
    multiple=True,
    help="The column of predicted classes, which repeats as --label does. Default: the class "
    "with the highest score.",
)
@by_option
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
    "thresholds",
    metavar="[CLASS=]T",
    multiple=True,
    help="If a row can have several classes, predict each one with score >= T. Repeat it as "
    "CLASS=T to give each its own. Default: 0.5.",
)
@strict_option
@reports_option
@json_option
@flags.named(CLASS_OPTIONS)
def command(
    sources: tuple[str, ...],
    labels: tuple[str, ...],
    scores: tuple[str, ...],
    predicted: tuple[str, ...],
    thresholds: tuple[str, ...],
    by: tuple[str, ...],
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
        label=_columns("--label", labels),
        scores=_columns("--score", scores),
        predicted=_columns("--predicted", predicted),
        threshold=_threshold(thresholds),
        by=list(by) or None,
        metrics=metrics,
        require=require,
        strict=strict,
        **flags.arguments(given),
    )
    finish(result, as_json, reports)


def _columns(flag_name: str, typed: tuple[str, ...]) -> Any:
    """Return a repeated flag as one column, a list of them, or a mapping from each class."""
    if len(typed) == 1 and flag_name != "--score":
        return typed[0]
    if not any(map(_NAMED.fullmatch, typed)):
        return typed[0] if len(typed) == 1 else list(typed) or None
    return _by_class(flag_name, typed)


def _threshold(typed: tuple[str, ...]) -> float | dict[str, float] | None:
    if not typed:
        return None
    try:
        if len(typed) == 1 and "=" not in typed[0]:
            return float(typed[0])
        return {name: float(text) for name, text in _by_class("--threshold", typed).items()}
    except ValueError:
        raise click.UsageError(
            "--threshold takes one number, such as 0.5, or CLASS=NUMBER for each class."
        ) from None


def _by_class(flag_name: str, typed: tuple[str, ...]) -> dict[str, str]:
    """Read texts of the form CLASS=VALUE. One that has no class is its own."""
    values: dict[str, str] = {}
    for text in typed:
        match = _NAMED.fullmatch(text)
        name, value = match.groups() if match else (text, text)
        if name in values:
            raise click.UsageError(f"{flag_name} names the class {name!r} twice. Name each once.")
        values[name] = value
    return values
