"""`scoresweep merge`."""

from typing import Any

import click

from scoresweep.cli import command as flags
from scoresweep.cli.command import Command
from scoresweep.cli.results import OutputRequest
from scoresweep.core.costs import read_costs
from scoresweep.core.options import EVERY_INPUT, Resources, declared


@click.command("merge", cls=Command)
@click.argument("saved", metavar="SAVED...", nargs=-1, required=True)
@flags.named(["costs"])
@OutputRequest.flags()
@flags.named(name for name in declared(Resources) if name != "scheduler")
def command(saved: tuple[str, ...], costs: str | None, **given: Any) -> None:
    """Merge saved sweeps, without rereading a log.

    The result is exactly that of all their rows together. The parts must not share rows.

    \b
    Example:
      scoresweep eval today/ --score p --label y --save days/03-31.parquet
      scoresweep merge days/03-*.parquet --threshold 0.3
    """
    request = OutputRequest.taken_from(given)
    # Only the parts know whether they have amounts, costs or days, so such names pass here.
    prices = read_costs(costs, amount=True)
    request.check(saved, EVERY_INPUT)

    from scoresweep.engine.budget import Budget
    from scoresweep.engine.saved.merging import merge_results

    request.fulfil(merge_results(saved, prices, Budget.of(Resources(**given))))
