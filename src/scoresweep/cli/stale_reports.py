"""Keeps an earlier run's report from passing for that of a run which ends with no result."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from scoresweep.core.errors import Infeasible


@contextmanager
def guarding_reports(paths: Sequence[str]) -> Iterator[None]:
    """Replace the reports if no threshold can be found. On any other error, name those that stay.

    The first is a verdict on the model, which a report must show. Other errors say nothing about
    the model, and a mistyped flag must not cost the report of a long run.
    """
    before = {path: _modified(path) for path in paths}
    try:
        yield
    except Infeasible as error:
        from scoresweep.report.files import write_report
        from scoresweep.report.views.choose import InfeasibleView

        for path in paths:
            write_report(path, InfeasibleView(str(error)), None)
        raise
    except Exception as error:
        for path, modified in before.items():
            if modified is not None and modified == _modified(path):
                error.add_note(f"{path} was not replaced, so it does not describe this run.")
        raise


def _modified(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.isfile(path) else None
