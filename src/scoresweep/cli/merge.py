"""`scoresweep merge`."""

from typing import Any

import click

from scoresweep.cli import flags
from scoresweep.cli.command import Command
from scoresweep.cli.evaluation import EvaluationFiles, evaluation_flags, take_question
from scoresweep.core.declaration import declared
from scoresweep.core.options import Resources


@click.command("merge", cls=Command, common=("--threshold", "--metric", "--require", "--report"))
@click.argument("saved", metavar="SAVED...", nargs=-1, required=True)
@flags.named(["costs"])
@click.option(
    "--allow-overlap",
    is_flag=True,
    help="Merge results from one log even if their days and conditions suggest shared rows.",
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
    """Combine saved results, without reading the logs again.

    \b
    Example:
      scoresweep eval today/ --score p --label y --save days/03-31.parquet
      scoresweep merge days/03-*.parquet --threshold 0.3

    SAVED is a file that --save wrote. The result is exactly that of all their rows together, so no
    row may be in two of them.
    """
    from scoresweep.workflows.evaluate.functions import merge

    question = take_question(given)
    files = EvaluationFiles(curve, save, reports)
    files.check(saved)
    files.write_and_finish(merge(saved, **given, **question), as_json)
