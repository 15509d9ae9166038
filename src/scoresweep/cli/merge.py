"""`scoresweep merge`."""

from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import Command
from scoresweep.cli.evaluation import EvaluationFiles, evaluation_flags, take_question
from scoresweep.core.options import Resources, declared


@click.command("merge", cls=Command)
@click.argument("saved", metavar="SAVED...", nargs=-1, required=True)
@flags.named(["costs"])
@click.option(
    "--allow-overlap",
    is_flag=True,
    help="Merge parts of one log even if their days and conditions overlap.",
)
@evaluation_flags()
@flags.named(name for name in declared(Resources) if name != "scheduler")
def command(
    saved: tuple[str, ...],
    curve: str | None,
    save: str | None,
    reports: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Merge saved sweeps, without rereading a log.

    The result is exactly that of all their rows together. The parts must not share rows.

    \b
    Example:
      scoresweep eval today/ --score p --label y --save days/03-31.parquet
      scoresweep merge days/03-*.parquet --threshold 0.3
    """
    from scoresweep.workflows.evaluate.functions import merge

    question = take_question(given)
    files = EvaluationFiles(curve, save, reports)
    files.check(saved)
    files.write_and_finish(merge(saved, **given, **question), as_json)
