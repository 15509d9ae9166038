"""The options as results record them: ready for JSON, with one spelling for each meaning."""

from collections.abc import Mapping
from typing import Any

from scoresweep.core.costs import charged
from scoresweep.core.declaration import declared
from scoresweep.core.options import Options, as_given, log_and_tables
from scoresweep.core.origin import digest
from scoresweep.scan.column_roles import assign_roles
from scoresweep.scan.columns.label_text import canonical
from scoresweep.scan.columns.labels import LabelReader
from scoresweep.scan.outcomes import Outcomes
from scoresweep.scan.time_window import parse_days, window_bounds


def job_settings(options: Options) -> dict[str, Any]:
    """Check the options that need no data, and return all that a job records."""
    roles, _ = assign_roles(options)
    labels = LabelReader(options)
    bounds = window_bounds(options)
    settings = as_given(options) | {
        # The roles have a name even for an array that stands in place of a column.
        "predicted" if roles.hard else "score": roles.targets[0].score,
        "label": roles.label,
        "weight": roles.weight,
        "amount": roles.amount,
        "cluster": roles.cluster,
        "time": roles.time,
        "timezone": bounds.zone.key if bounds.zone else None,
        "positive": labels.positive,
        "negative": sorted(str(canonical(label)) for label in labels.negatives),
        "ignore": sorted(labels.ignored.keys),
        "weight_kind": roles.weight and options.weight_kind,
        "control_rate": Outcomes(options).rate,
        "costs": charged(options.costs) if options.costs else None,
        "as_of": bounds.as_of.isoformat() if bounds.as_of else None,
        "maturity": f"{bounds.maturity}d" if bounds.maturity else None,
        "last": None if options.last is None else f"{parse_days(options.last, 'last')}d",
        "by": list(roles.by),
        "per": [f"{period}({name})" if period else name for name, period in roles.per.values()],
    }
    del settings["score" if roles.hard else "predicted"]
    if queries := _query_digests(options):
        settings["sql"] = queries
    return settings


def _query_digests(options: Options) -> dict[str, str]:
    """Return a digest of each query, whatever its layout. Its text may hold a password."""
    return {
        name: digest(" ".join(str(table.sql).split()))
        for name, table in log_and_tables(options).items()
        if table.sql is not None
    }


def sweep_settings(options: Options) -> dict[str, Any]:
    """Return the options that are set and that a sweep stores. Labels keep the user's spelling."""
    return _set_only(job_settings(options) | {"negative": LabelReader(options).negatives}, Options)


def _set_only(settings: Mapping[str, Any], table: type) -> dict[str, Any]:
    stored = {}
    for name, option in declared(table).items():
        value = settings.get(name)
        if option.stored == "sweep" and value and value != option.default:
            stored[name] = _set_only(value, option.table) if option.table else value
    return stored
