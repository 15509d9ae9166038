"""Opens the log as its options say, and warns of those that did nothing."""

from collections.abc import Collection, Sequence
from typing import Any

from scoresweep.core.errors import InputError
from scoresweep.core.options import CSV_OPTIONS, OPTIONS, Options, flag_of
from scoresweep.io.column_paths import NoSuchColumn
from scoresweep.io.source import ReadOptions, Source
from scoresweep.scan.column_roles import Roles
from scoresweep.scan.columns.time_format import TimeFormat, open_with_times


def file_options(options: Options) -> dict[str, Any]:
    """Return the options that say how files are written, as fields of `ReadOptions`."""
    return {name: getattr(options, name) for name in ("format", "table_version", *CSV_OPTIONS)}


def open_log(
    given: Any, options: ReadOptions, roles: Roles, time_format: TimeFormat | None
) -> Source:
    periods = {name: roles.time is not None for name, period in roles.key_parts if period}
    times = periods | ({roles.time: False} if roles.time else {})
    try:
        return open_with_times(given, options, time_format, times)
    except NoSuchColumn as error:
        hint = " If the log has another name for the key, give log_key (--log-key)."
        raise InputError(f"{error}{hint * (error.name == roles.key)}") from None


def unused_options(options: Options, roles: Roles, formats: Collection[str]) -> Sequence[str]:
    """Return a warning for each option that was set in vain. `formats` are those that were read."""
    reasons = dict.fromkeys(CSV_OPTIONS, "no CSV file was read") if "CSV" not in formats else {}
    if roles.weight is None:
        reasons["weight_kind"] = "there is no weight (--weight)"
    dated = roles.time or any(period for _, period in roles.key_parts)
    if not (dated or (options.events and options.events.time)):
        reasons["time_format"] = "there is no time (--time)"
    return [
        f"{name} ({flag_of(name, OPTIONS[name])}) does nothing, since {reason}. Leave it out."
        for name, reason in reasons.items()
        if getattr(options, name) != OPTIONS[name].default
    ]
