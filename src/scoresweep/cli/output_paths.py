"""Checks on output files, made before any data is read."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import click

from scoresweep.core.errors import InputError
from scoresweep.core.output_kinds import CURVE, OUTCOMES, REPORT, SWEEP
from scoresweep.core.outputs import check_output, check_outside_inputs, real_place
from scoresweep.core.uris import local_path, without_secrets

_KIND_OF_FLAG = {"--report": REPORT, "--curve": CURVE, "--save": SWEEP, "--outcomes": OUTCOMES}


def check_targets(
    targets: Mapping[str, str | Sequence[str] | None], sources: Iterable[str]
) -> None:
    """Refuse an output that cannot be written, would replace a user's file, or become an input.

    `targets` has the file or files that each flag names.
    """
    inputs = [local_path(source) for source in sources]
    outputs = [(flag, typed) for flag, given in targets.items() for typed in _as_list(given)]
    flag_of_target: dict[Path, str] = {}
    for flag, typed in outputs:
        path = without_secrets(typed)
        if not os.path.basename(path):
            raise InputError(f"{flag} needs the name of a file, not {path!r}. Add one.")
        check_output(typed, inputs, _KIND_OF_FLAG[flag])
        target = Path(real_place(typed))
        if target in flag_of_target:
            raise InputError(
                f"{flag_of_target[target]} and {flag} both name {path}. Give each its own file."
            )
        flag_of_target[target] = flag
        check_outside_inputs(typed, inputs)
    if reports := _as_list(targets.get("--report")):
        from scoresweep.report.files import report_format

        if "html" in set(map(report_format, reports)):
            prepare_report()


def _as_list(given: str | Sequence[str] | None) -> Sequence[str]:
    return [given] if isinstance(given, str) else given or []


def prepare_report() -> None:
    """Refuse a report without its extra, and start on its script while the command runs."""
    from scoresweep.report.charts.vega import bundling_ahead
    from scoresweep.report.page import require_extra

    require_extra()
    click.get_current_context().with_resource(bundling_ahead())
