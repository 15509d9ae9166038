"""The messages for a log that was read to its end and cannot be evaluated."""

from collections.abc import Mapping, Sequence

from scoresweep.core.errors import InputError
from scoresweep.core.options import HOW_TO_KEEP
from scoresweep.io.source import Source
from scoresweep.scan.column_roles import Roles
from scoresweep.scan.columns.temporal import to_date
from scoresweep.scan.conditions.predicates import condition_warnings
from scoresweep.scan.conditions.row_filter import RowFilter
from scoresweep.scan.stats import ScanStats
from scoresweep.scan.time_window import Bounds


def missing_values(stats: ScanStats, roles: Roles, unnamed: Sequence[str]) -> InputError:
    sentences = []
    for name, (count, place) in stats.missing.items():
        what = "null or NaN"
        if name in (*roles.labels, roles.joined_label) and unnamed:
            what = f"null, or neither positive nor negative: {', '.join(map(repr, unnamed))}"
        if name == roles.joined_label:
            what = f"no {roles.key!r} of label_from matches, or the label is {what}"
        sentences.append(
            f"Column {name!r} has {_counted(count, 'missing value')} ({what}), first at {place}."
        )
    sentences.append('To leave such rows out, pass missing="drop" (--missing drop).')
    if keeping := [HOW_TO_KEEP[role] for role in roles.lacking(stats.missing)]:
        sentences.append(f"If production saw them, keep them with {' and '.join(keeping)}.")
    return InputError(" ".join(sentences))


def no_rows(
    source: Source,
    left_out: Mapping[str, int],
    stats: ScanStats,
    row_filter: RowFilter,
    bounds: Bounds,
) -> InputError:
    conditions = " and ".join(repr(predicate.typed) for predicate in row_filter.predicates)
    reasons = {
        "immature": "too recent to be mature",
        "before_window": "before the window",
        "where": f"not meeting {conditions}",
        "missing": f"with a missing {' or '.join(map(repr, stats.missing))}",
        "zero_weight": "with a weight of 0",
    }
    counts = [
        f"{_counted(counted[reason], unit)} {text}"
        for reason, text in reasons.items()
        for unit, counted in (("row", left_out), ("file", source.skipped_files))
        if counted.get(reason)
    ]
    if not counts:
        return InputError(f"There are no rows in {source.name}.")
    message = f"No rows of {source.name} are left to evaluate. Left out: {'; '.join(counts)}."
    if {"immature", "before_window"} & {*left_out, *source.skipped_files}:
        message += f" The window runs {bounds}."
        if stats.time_span and not (source.skipped_rows or source.skipped_files):
            message += " The rows run from {} to {}.".format(*map(to_date, stats.time_span))
        message += " Check as_of (--as-of), which is today by default, maturity and last."
    return InputError(" ".join([message, *condition_warnings(stats.near_misses)]))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
