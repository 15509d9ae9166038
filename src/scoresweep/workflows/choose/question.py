"""The reads behind `choose`: the rows that choose a threshold, and those that then try it."""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from numbers import Real
from typing import Any

from scoresweep.core.costs import is_finite
from scoresweep.core.errors import InputError
from scoresweep.core.options import OPTIONS, Options, check_days
from scoresweep.core.scalars import check_level, listed
from scoresweep.engine.query import Query
from scoresweep.io.discovery import identified_files
from scoresweep.scan.column_roles import assign_roles
from scoresweep.scan.rereading import Rereading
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
                "confidence (--confidence) is a margin on constraints. Give subject_to "
                "(--subject-to) too."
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
        None if day_quantile is None else float(str(day_quantile)),  # a float32's own digits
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
        names: dict[str, Any] = {n: (n,) if OPTIONS[n].per_model else n for n in arrays}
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
    rows = _read(options)
    try:
        return rows, _read(replace(options, source=holdout, table_version=None))
    except InputError as error:
        raise InputError(f"In the holdout: {error}") from None


def _share_a_file(options: Options, holdout: Any) -> bool:
    ours, theirs = (_paths(each) for each in (options.source, holdout))
    if not (ours and theirs):
        return False
    first, second = (
        identified_files(each, options.delimiter is not None, options.format)[0].keys()
        for each in (ours, theirs)
    )
    return not first.isdisjoint(second)


def _paths(source: Any) -> list[str]:
    several = source if isinstance(source, list | tuple | set) else [source]
    return [os.fsdecode(each) for each in several if isinstance(each, str | os.PathLike)]


def _read(options: Options) -> ByDay:
    by_day = options.time is not None and "days" in Query(options).available
    return Query(replace(options, by=(f"day({options.time})",) if by_day else ())).run()


def _split(options: Options, last: Any) -> tuple[ByDay, ByDay]:
    if options.time is None:
        raise InputError(f"{_LAST} {_NEEDS_TIME}")
    check_days(_LAST, Query(options).available)
    if (days := parse_days(last, _LAST)) == 0:
        raise InputError(f"{_LAST} must be at least one day, such as 14d.")
    options = Rereading(options).options(_LAST)
    # Only the data can say where an open window ends.
    with closing(Query(options).run()[0]) as result:
        whole = result.provenance
    assert whole.calendar is not None
    window, used = whole.calendar.window, whole.calendar.days_with_rows
    first = window.end - timedelta(min(days, window.days) - 1)
    if not min(used) < first <= max(used):
        raise InputError(
            f"{_LAST} {days}d leaves no rows to {'try' if min(used) < first else 'choose'} "
            f"a threshold on: the window is {window.start} to {window.end}, with rows from "
            f"{min(used)} to {max(used)}. Hold out another number of days."
        )
    parts = []
    for sign, days_read in (("<", "before"), (">=", "of")):
        where = [*listed(options.where), f"{options.time}{sign}{first}"]
        try:
            parts.append(_read(replace(options, where=where)))
        except InputError as error:
            raise InputError(f"On the days {days_read} the holdout: {error}") from None
    # Our condition is not the user's: the parts share out the provenance of the whole.
    earlier, later = (
        (replace(result, provenance=provenance), daily)
        for (result, daily), provenance in zip(
            parts, whole.split(first, parts[1][0].rows), strict=True
        )
    )
    return earlier, later
