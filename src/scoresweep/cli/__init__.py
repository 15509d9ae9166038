"""The command line. Commands import the engine when they run, so that `--help` is instant."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from scoresweep import __version__
from scoresweep.cli import (
    approve,
    choose,
    classes,
    compare,
    demo,
    eval,
    explain,
    init,
    merge,
    run,
    watch,
)
from scoresweep.cli.process import drop_unwritable_output, exit_code, show_progress


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use, not of the alphabet."""
        return list(self.commands)


@click.group(
    "scoresweep",
    cls=_Commands,
    commands=[
        module.command
        for module in (
            demo,
            eval,
            choose,
            compare,
            explain,
            classes,
            merge,
            init,
            run,
            approve,
            watch,
        )
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.pass_context
def commands(ctx: click.Context) -> None:
    """Evaluate a classifier exactly, at every threshold.

    \b
    Start with:
      scoresweep demo
      scoresweep eval log.parquet --score p_fraud --label is_fraud
      scoresweep init logs/ --events chargebacks.parquet

    Each command has its own --help, with examples.

    \b
    Exit codes:
      0  done
      1  a requirement failed, an alarm was raised, or no threshold meets the constraints
      2  bad input or usage
      3  the environment failed (disk, memory, network, a missing package), or scoresweep did
    """
    show_progress(ctx)


def execute(args: Sequence[str]) -> int:
    """Run a command line in this process, and return its exit code."""

    # Click's own `main` would turn Ctrl-C and a closed pipe into 1, which means a failed gate.
    def work() -> None:
        with commands.make_context("scoresweep", list(args)) as ctx:
            commands.invoke(ctx)

    return exit_code(work)


def main() -> NoReturn:
    """Run the process's command line, and exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Under PYTHONUNBUFFERED, Python would drop the rest of a partial write without a word.
        sys.stdout = open(  # noqa: SIM115
            sys.stdout.fileno(),
            "w",
            encoding=sys.stdout.encoding,
            errors="backslashreplace",
            closefd=False,
        )
    # We use our own threads. NumPy's BLAS would start one for each core, which spin as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    code = execute(sys.argv[1:])
    drop_unwritable_output()
    gc.freeze()  # This spares the collections at exit.
    sys.exit(code)
