"""`scoresweep compare`."""

from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.job_flag import JobCommand, with_champion
from scoresweep.cli.output_paths import check_targets
from scoresweep.cli.results import (
    at_option,
    by_option,
    finish,
    json_option,
    metrics_option,
    reports_option,
    require_flag,
    strict_option,
    thresholds_option,
)
from scoresweep.core.options import paths_read

_require_option = require_flag(
    help="Exit with 1 unless the data shows that each challenger meets this, such as "
    "'change(recall) >= -0.02'. With --by, also if it shows that a group does not. Repeatable.",
)


@click.command(
    "compare",
    cls=JobCommand,
    common=("--score", "--label", "--metric", "--at", "--by", "--require", "--report"),
)
@flags.log(
    at_option,
    metrics_option,
    thresholds_option,
    by_option,
    _require_option,
    strict_option,
    reports_option,
    json_option,
    models=True,
)
def command(
    sources: tuple[str, ...],
    metrics: tuple[str, ...],
    thresholds: tuple[float, ...],
    at: str | None,
    by: tuple[str, ...],
    require: tuple[str, ...],
    strict: bool,
    reports: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Compare models on the same rows, and say which wins.

    \b
    Examples:
      scoresweep compare logs/ --score p_fraud --score p_challenger \\
          --label is_fraud --amount amount --cluster card
      scoresweep compare logs/ --score p_fraud --score p_challenger \\
          --label is_fraud --time ts --at 'alerts_per_day<=500' --by country \\
          --require 'change(recall) >= -0.02'

    SOURCE is the log of scores, as for `scoresweep eval`. The first model is the baseline, and the
    others are challengers. Each difference comes with a confidence interval and a p-value. With
    --amount, the money caught is compared too, at equal numbers of alerts.
    """
    for name in ("score", "predicted"):
        given[name] = with_champion(name, given[name])
    check_targets({"--report": reports}, paths_read(flags.options(sources, given, by, models=True)))

    from scoresweep.workflows.compare.result import compare

    arguments = flags.arguments(given)
    comparison = compare(
        list(sources),
        scores=arguments.pop("score", None),
        metrics=metrics,
        thresholds=thresholds or None,
        at=at,
        by=by,
        require=require,
        strict=strict,
        **arguments,
    )
    finish(comparison, as_json, reports)
