"""The reads behind `choose`: the rows that choose a threshold, and those that then try it."""

import os
from collections.abc import Hashable, Iterable
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from numbers import Real
from typing import Any

from scoresweep.core.available_inputs import check_days
from scoresweep.core.costs import is_finite
from scoresweep.core.days import LONGEST_PAUSE
from scoresweep.core.errors import InputError
from scoresweep.core.options import OPTIONS, Options
from scoresweep.core.scalars import check_level, listed
from scoresweep.engine.query import Query
from scoresweep.io.discovery import identified_files
from scoresweep.scan.column_roles import assign_roles
from scoresweep.scan.rereading import check_rereadable
from scoresweep.scan.time_window import parse_days
from scoresweep.stats.metrics.parser import parse_objective
from scoresweep.workflows.choose.policy import ByDay, Policy

_LAST = "holdout_last (--holdout-last)"
_QUANTILE = "day_quantile (--day-quantile)"
_NEEDS_TIME = "needs time (--time), the column that dates each row."


def read_policy(
    options: Options,
    best: str,
    subject_to: str | Iterable[str],
    confidence: float | None,
    declined_at: Any,
    day_quantile: Any,
) -> Policy:
    """Check what is asked of a threshold, as far as that can be without the data."""
    if day_quantile is not None and options.time is None:
        raise InputError(f"{_QUANTILE} {_NEEDS_TIME}")
    available = Query(options).available
    if day_quantile is not None:
        check_days(_QUANTILE, available)
    objective = parse_objective(best, subject_to, available)
    if confidence is not None:
        if not objective.constraints:
            raise InputError(
                "confidence (--confidence) adds a safety margin to constraints, and there are "
                "none. Give subject_to (--subject-to) too."
            )
        check_level("confidence", confidence, above=0.5)
    if declined_at is not None and (isinstance(declined_at, bool) or not is_finite(declined_at)):
        raise InputError(
            f"declined_at (--declined-at) must be a score, such as 0.9; it is {declined_at!r}."
        )
    if day_quantile is not None and (
        isinstance(day_quantile, bool)
        or not (isinstance(day_quantile, Real) and 0 < float(day_quantile) <= 1)
    ):
        raise InputError(
            f"{_QUANTILE} is a share of the days, above 0 and at most 1, such as 0.9; it is "
            f"{day_quantile!r}."
        )
    policy = Policy(
        best,
        objective,
        None if confidence is None else float(confidence),
        None if declined_at is None else float(declined_at),
        None
        if day_quantile is None
        else float(str(day_quantile)),  # the digits that a float32 shows
    )
    if day_quantile is not None and policy.budget is None:
        raise InputError(
            f"{_QUANTILE} needs a daily budget. Add one such as 'alerts_per_day<=500' to "
            "subject_to (--subject-to)."
        )
    return policy


def read_with_holdout(options: Options, holdout: Any, last: Any) -> tuple[ByDay, ByDay | None]:
    """Return the rows to choose on, and those of another source or of the window's last days."""
    if options.source is None:  # days and holdouts need columns with names
        _, arrays = assign_roles(options)
        names: dict[str, Any] = {
            role: (role,) if OPTIONS[role].per_model else role for role in arrays
        }
        options = replace(options, source=arrays, **names)
    if last is not None:
        if holdout is not None:
            raise InputError(f"Give holdout (--holdout) or {_LAST}, not both.")
        return _split(options, last)
    if holdout is None:
        return _read(options), None
    if holdout is options.source or _share_a_file(options, holdout):
        raise InputError(
            "holdout (--holdout) shares a file or a table with the source, so it would try the "
            f"threshold on the rows that chose it. Give other rows, or split by days with {_LAST}."
        )
    options = replace(options, allow_unused=True)  # only one of the two sources may be CSV
    rows = _read(options)
    try:
        return rows, _read(replace(options, source=holdout, table_version=None, sql=None))
    except InputError as error:
        raise InputError(f"In the holdout: {error}") from None


def _share_a_file(options: Options, holdout: Any) -> bool:
    def files(paths: list[str]) -> set[Hashable]:
        return set(identified_files(paths, options.delimiter is not None, options.format)[0])

    source_paths = _paths(options.source)
    holdout_paths = _paths(holdout)
    return bool(source_paths and holdout_paths and files(source_paths) & files(holdout_paths))


def _paths(source: Any) -> list[str]:
    parts = source if isinstance(source, list | tuple | set) else [source]
    return [os.fsdecode(part) for part in parts if isinstance(part, str | os.PathLike)]


def _read(options: Options) -> ByDay:
    by_day = options.time is not None and "days" in Query(options).available
    return Query(replace(options, by=(f"day({options.time})",) if by_day else ())).run()


def _split(options: Options, last: Any) -> tuple[ByDay, ByDay]:
    """Return the rows before the window's last days, and those of its last days."""
    if options.time is None:
        raise InputError(f"{_LAST} {_NEEDS_TIME}")
    check_days(_LAST, Query(options).available)
    days = parse_days(last, _LAST)
    if days == 0:
        raise InputError(f"{_LAST} must be at least one day, such as 14d.")
    check_rereadable(options, _LAST)
    # Only the data can say where an open window ends.
    with closing(Query(options).run()[0]) as result:
        whole = result.provenance
        rereading = result.rereading.of(0)  # This copy outlives the result.
    options = rereading.options(_LAST, other_columns=options.cluster is not None)
    assert whole.calendar is not None
    window = whole.calendar.window
    first_row = min(whole.calendar.days_with_rows)
    last_row = max(whole.calendar.days_with_rows)
    holdout_start = window.end - timedelta(min(days, window.days) - 1)
    if not first_row < holdout_start <= last_row:
        lacking = "try" if first_row < holdout_start else "choose"
        raise InputError(
            f"{_LAST} {days}d leaves no rows to {lacking} a threshold on: the window is "
            f"{window.start} to {window.end}, with rows from {first_row} to {last_row}. Hold out "
            "another number of days."
        )

    last_before = max(day for day in whole.day_set if day < holdout_start)
    if (holdout_start - last_before).days > LONGEST_PAUSE:
        raise InputError(
            f"{_LAST} would try the threshold on rows of {last_row}, but the other rows end on "
            f"{last_before}. If that date is a placeholder, end the window with as_of (--as-of)."
        )

    def read_days(comparison: str, which: str) -> ByDay:
        where = [*listed(options.where), f"{options.time}{comparison}{holdout_start}"]
        try:
            return _read(replace(options, where=where))
        except InputError as error:
            raise InputError(f"On the days {which} the holdout: {error}") from None

    earlier, earlier_days = read_days("<", "before")
    later, later_days = read_days(">=", "of")
    rereading.check(_LAST, [earlier.rereading.digest, later.rereading.digest])
    # The condition on days is ours and not the user's, so each part records its share of the whole.
    earlier_provenance, later_provenance = whole.split(holdout_start, later.rows)
    return (
        (replace(earlier, provenance=earlier_provenance), earlier_days),
        (replace(later, provenance=later_provenance), later_days),
    )
