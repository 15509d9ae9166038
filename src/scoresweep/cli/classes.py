"""`scoresweep classes`."""

import re
from functools import partial
from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import Command, flag
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import figure_flag, finish, json_option, reports_option, strict_option
from scoresweep.core.options import CLASS_OPTIONS

_column = partial(flag, "Columns", metavar="COL")
_NAMED = re.compile(r"([^=\[]+)=(.+)", re.DOTALL)  # not the one in probs[class=1]


@click.command("classes", cls=Command)
@flags.sources_argument
@_column("--label", required=True, help="The true class; or a list of them, for several labels.")
@_column(
    "--score",
    "scores",
    metavar="[CLASS=]COL",
    multiple=True,
    help="The score of a class, in a column named after it or as CLASS=COL. Repeat it for each; "
    "or give it once, for a column of lists or maps.",
)
@_column(
    "--class",
    "classes",
    metavar="CLASS",
    multiple=True,
    help="The classes, in the order of a list's scores. Repeatable. Default: 0, 1, 2...",
)
@_column("--predicted", help="The predicted class. Default: the one with the highest score.")
@figure_flag(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="A metric to show, such as log_loss, 'accuracy(k=3)' or 'macro(recall(fpr<=0.01))'. "
    "Repeatable.",
)
@figure_flag(
    "--require",
    metavar="REQUIREMENT",
    multiple=True,
    help="Exit with 1 unless this holds, as in 'macro(f1) >= 0.8'. Repeatable.",
)
@figure_flag(
    "--threshold",
    type=float,
    metavar="T",
    help="With several labels, flag each class at score >= T. Default: 0.5.",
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
    """Evaluate a model of many classes.

    It shows the confusion matrix, the pairs that are most confused, and each class against the
    rest. It needs scores, predicted classes, or both.

    \b
    Examples:
      scoresweep classes log.parquet --label kind --predicted guess
      scoresweep classes log.parquet --label kind --score stolen=p_stolen \\
          --score takeover=p_takeover --score clean=p_clean --require 'macro(f1) >= 0.8'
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
