"""The errors for a log that cannot be evaluated, and for options that would do nothing."""

from collections.abc import Collection, Mapping, Sequence

from scoresweep.core.declaration import flag_of
from scoresweep.core.errors import InputError, counted, listed_columns
from scoresweep.core.options import CSV_OPTIONS, HOW_TO_KEEP, OPTIONS, Options
from scoresweep.io.source import Source
from scoresweep.scan.column_roles import Roles
from scoresweep.scan.columns.labels import IgnoredLabels
from scoresweep.scan.columns.temporal import to_date
from scoresweep.scan.conditions.row_filter import RowFilter
from scoresweep.scan.stats import ScanStats
from scoresweep.scan.time_window import Bounds


def check_options_are_used(options: Options, roles: Roles, formats: Collection[str]) -> None:
    """Refuse an option that would do nothing, given the formats of the files that are read."""
    if options.allow_unused:
        return
    reasons = {}
    if "CSV" not in formats:
        reasons = dict.fromkeys(CSV_OPTIONS, "no CSV file is read. Leave it out")
    if roles.label is None and IgnoredLabels(options.ignore):
        reasons["ignore"] = "there is no column of labels (--label). Leave it out"
    if roles.weight is None:
        reasons["weight_kind"] = "there is no weight (--weight). Name one, or leave it out"
    if not roles.key:
        reasons["repeated_keys"] = "there are no events (--events) and no label_from. Leave it out"
    has_period = any(period for _, period in roles.key_parts)
    if not (roles.time or has_period or (options.events and options.events.time)):
        reasons["time_format"] = "there is no time (--time). Name one, or leave it out"
        tables = [table for table in (options.events, options.label_from) if table]
        may_compare_times = options.where or options.unknown or any(table.where for table in tables)
        if not may_compare_times:
            reasons["timezone"] = reasons["time_format"]
    sentences = [
        f"{name} ({flag_of(name, OPTIONS[name])}) does nothing, since {reason}."
        for name, reason in reasons.items()
        if name == "ignore" or getattr(options, name) != OPTIONS[name].default
    ]
    if sentences:
        raise InputError(" ".join(sentences))


def check_workers_can_read(options: Options) -> None:
    """Refuse a query as the log of a Dask cluster, before it runs."""
    if options.sql is not None and options.scheduler is not None:
        raise InputError(
            "sql (--sql) cannot go with scheduler (--scheduler), since a query's rows come to one "
            "process. Leave out the scheduler, or export the rows to Parquet."
        )


def missing_values(stats: ScanStats, roles: Roles, unnamed: Sequence[str]) -> InputError:
    """Return the error for missing values. `unnamed` are labels that are in neither class."""
    sentences = []
    for name, (count, place) in stats.missing.items():
        cause = "null or NaN"
        if name in (*roles.labels, roles.joined_label) and unnamed:
            cause = f"null, or neither positive nor negative: {', '.join(map(repr, unnamed))}"
        if name in roles.event_key:
            cause = "a row with no key has no label"
        if name == roles.joined_label:
            cause = f"no {listed_columns(roles.key)} of label_from matches, or the label is {cause}"
        sentences.append(
            f"Column {name!r} has {counted(count, 'missing value')} ({cause}), first at {place}."
        )
    sentences.append('To leave such rows out, pass missing="drop" (--missing drop).')
    remedies = [HOW_TO_KEEP[role] for role in roles.lacking(stats.missing)]
    if remedies:
        sentences.append(f"If production saw them, keep them with {' and '.join(remedies)}.")
    return InputError(" ".join(sentences))


def no_rows(
    source: Source,
    left_out: Mapping[str, int],
    stats: ScanStats,
    row_filter: RowFilter,
    bounds: Bounds,
) -> InputError:
    """Return the error for a log of which no row is left, with what became of its rows."""
    conditions = " and ".join(repr(predicate.typed) for predicate in row_filter.predicates)
    reasons = {
        "immature": "too recent to be mature",
        "before_window": "before the window",
        "where": f"not meeting {conditions}",
        "missing": f"with a missing {' or '.join(map(repr, stats.missing))}",
        "ignored": "with an ignored label",
        "zero_weight": "with a weight of 0",
    }
    counts = [
        f"{counted(by_reason[reason], unit)} {text}"
        for reason, text in reasons.items()
        for unit, by_reason in (("row", left_out), ("file", source.skipped_files))
        if by_reason.get(reason)
    ]
    if not counts:
        return InputError(f"There are no rows in {source.name}.")
    message = f"No rows of {source.name} are left to evaluate. Left out: {'; '.join(counts)}."
    if {"immature", "before_window"} & {*left_out, *source.skipped_files}:
        message += f" The window runs {bounds}."
        if stats.time_span and not (source.skipped_rows or source.skipped_files):
            first, last = stats.time_span
            message += f" The rows run from {to_date(first)} to {to_date(last)}."
        message += " Check as_of (--as-of), which is today by default, maturity and last."
    return InputError(message)
