"""Times that are stored as numbers or in a pattern. They become timestamps as they are read.

So windows, conditions, groups and pruning all see times, and know nothing of `time_format`.

Patterns are translated to regular expressions, since `pyarrow.compute.strptime` gives wrong days
in silence. In pyarrow 27 it reads "1/2/26" under %d/%m/%Y as the year 26. Under %d%m%Y it reads
1022026, which is 1 February stored as an integer, as 10 February. It also lacks %f.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.core.time_zone import Zone
from scoresweep.io.arrow.convert import Mask, compute, decoded, nulls, texts, to_numpy, truths, wrap
from scoresweep.io.arrow.text import NUMBER, number_cells
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.open import open_source
from scoresweep.io.source import Chunk, ColumnStatistics, Fragment, Pruner, ReadOptions, Source
from scoresweep.scan.columns import temporal
from scoresweep.scan.columns.temporal import DAY_NANOS, TICK_NANOS, Times

_OPTION = "time_format (--time-format)"
_TWO_DIGIT_PARTS = {
    "m": "month",
    "d": "day",
    "H": "hour",
    "I": "hour",
    "M": "minute",
    "S": "second",
}
_DIRECTIVES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<short_year>\d\d)",
    **dict.fromkeys("bB", r"(?P<month_name>[a-z]{3})[a-z]*"),
    **dict.fromkeys("aA", "[a-z]+"),
    "p": "(?P<am_pm>[ap]m)",
    "f": temporal.FRACTION,
    "z": f"(?:{temporal.ZONE})",
    "%": "%",
}
_ISO_START = r"^\s*\d{4}-\d\d-\d\d"
_CONVERTED_KINDS = ("integer", "float", "decimal", "text")


class _Parsed(NamedTuple):
    ticks: NDArray[np.int64]
    """From 1970, in the unit of the timestamps."""
    null: Mask
    unread: Mask
    """Where a value is not in the format. Those rows are null too."""


class TimeFormat:
    """A value of the option `time_format`."""

    def __init__(self, typed: Any, zone: Zone = None) -> None:
        self.typed = typed
        self._zone = zone
        """That of the times that name none."""
        self.unit = next((unit for unit in TICK_NANOS if typed == f"epoch_{unit}"), None)
        """That of a count from 1970, or None for a pattern."""
        self._regex = "" if self.unit else _as_regex(typed)
        self.type = pa.timestamp("ns" if self.unit == "ns" else "us", "UTC")

    def read(self, array: pa.Array, allows_iso: bool) -> tuple[pa.Array, Mask | None]:
        """Return timestamps, and where a value is not in the format."""
        if isinstance(array, pa.DictionaryArray) and len(array.dictionary) < len(array):
            return self._read_dictionary(array, allows_iso)
        array = decoded(array)
        if kind_of(array.type) not in _CONVERTED_KINDS:
            return array, None
        parsed = self._from_numbers(array, self.unit) if self.unit else self._from_pattern(array)
        if allows_iso and kind_of(array.type) == "text":
            parsed = self._with_iso_rows(array, parsed)
        timestamps = wrap(parsed.ticks, parsed.null if parsed.null.any() else None, self.type)
        return timestamps, parsed.unread if parsed.unread.any() else None

    def _read_dictionary(
        self, array: pa.DictionaryArray, allows_iso: bool
    ) -> tuple[pa.Array, Mask | None]:
        values, unread_values = self.read(array.dictionary, allows_iso)
        timestamps = values.take(array.indices)
        if unread_values is None:
            return timestamps, None
        unread = truths(wrap(unread_values).take(array.indices))
        return timestamps, unread if unread.any() else None

    def _from_pattern(self, array: pa.Array) -> _Parsed:
        if kind_of(array.type) == "float":  # as pandas holds integers with gaps
            values = to_numpy(array)
            with suppress(pa.ArrowInvalid):
                array = wrap(values, np.isnan(values)).cast(pa.int64())
        times, unread = temporal.from_pattern(array.cast(pa.large_string()), self._regex)
        return self._from_times(times, unread)

    def _with_iso_rows(self, array: pa.Array, parsed: _Parsed) -> _Parsed:
        """Read the rows that start with an ISO date as such, and leave the others as parsed."""
        is_iso = truths(compute().match_substring_regex(array, _ISO_START))
        if not is_iso.any():
            return parsed
        times, unread = temporal.from_text(array)
        as_iso = self._from_times(times, unread)
        return _Parsed(
            np.where(is_iso, as_iso.ticks, parsed.ticks),
            np.where(is_iso, as_iso.null, parsed.null),
            np.where(is_iso, as_iso.unread, parsed.unread),
        )

    def _from_times(self, times: Times, unread: Mask | None) -> _Parsed:
        times = times.in_utc(self._zone)
        tick_nanos = TICK_NANOS[self.type.unit]
        no_rows = np.zeros(len(times.days), bool)
        return _Parsed(
            times.days * (DAY_NANOS // tick_nanos) + times.ticks(slice(None)) // tick_nanos,
            no_rows if times.null is None else times.null,
            no_rows if unread is None else unread,
        )

    def _from_numbers(self, array: pa.Array, unit: str) -> _Parsed:
        unread = np.zeros(len(array), bool)
        if kind_of(array.type) in ("text", "decimal"):
            cells = number_cells(array.cast(pa.large_string()))
            try:
                array = cells.cast(pa.int64())
            except pa.ArrowInvalid:
                unread = truths(compute().invert(compute().match_substring_regex(cells, NUMBER)))
                # A null index takes a null, so what is no number becomes null.
                array = cells.take(wrap(np.arange(len(cells)), unread)).cast(pa.float64())
        values = to_numpy(array)
        null = np.isnan(values)
        if (stored_null := nulls(array)) is not None:
            null |= stored_null
        ticks_per_unit = TICK_NANOS[unit] // TICK_NANOS[self.type.unit]
        fits_int64 = np.abs(values.astype(np.float64)) * ticks_per_unit < 2.0**63
        unread |= ~null & ~fits_int64
        null |= unread
        values = np.where(null, 0, values)
        # The fraction is rounded on its own and capped, so that no time moves into the next day.
        whole = np.floor(values) if values.dtype.kind == "f" else values
        fraction = np.round((values - whole) * float(ticks_per_unit))
        fraction = np.minimum(fraction, ticks_per_unit - 1)
        ticks = whole.astype(np.int64) * ticks_per_unit + fraction.astype(np.int64)
        return _Parsed(ticks, null, unread)

    def check(self, days: Collection[int]) -> list[str]:
        """Warn if all these days are in 1970, as where the unit is a thousand times too small."""
        if self.unit in (None, "s") or not days or min(days) < 0 or max(days) >= 365:
            return []
        return [
            f"All times lie in 1970, so {self.typed} is likely too fine a unit. Check {_OPTION}."
        ]

    def keeps_order(self, kind: pa.DataType) -> bool:
        """Tell whether later times are stored as greater values."""
        if self.unit:
            return kind_of(kind) in ("integer", "float")
        year_first = re.fullmatch("%Y%m%d(%H(%M(%S)?)?)?", self.typed) is not None
        return year_first and kind_of(kind) == "integer"


def _as_regex(typed: Any) -> str:
    """Translate a pattern of strptime's directives for `temporal.from_pattern`."""
    pieces = re.findall(r"%.?|\s+|[^%\s]", typed) if isinstance(typed, str) else []
    if not _is_valid_pattern([piece[1:] for piece in pieces if piece.startswith("%")]):
        raise InputError(
            f"{_OPTION} must be epoch_s, epoch_ms, epoch_us, epoch_ns, or a pattern with one year, "
            f"month and day, such as %d/%m/%Y; not {typed!r}. A pattern may have %Y %y %m %b %B %d "
            "%a %A %H %M %S %f %z, and %I with %p."
        )
    regex = ""
    follows_number = False
    for piece in pieces:
        letter = piece[1:] if piece.startswith("%") else None
        if letter is None:
            regex += r"\s+" if piece.isspace() else re.escape(piece)
        elif letter in _TWO_DIGIT_PARTS:
            # Of numbers that touch, only the first may lack its leading zero.
            digits = r"\d\d" if follows_number else r"\d\d?"
            regex += f"(?P<{_TWO_DIGIT_PARTS[letter]}>{digits})"
        else:
            regex += _DIRECTIVES[letter]
        follows_number = letter in (*_TWO_DIGIT_PARTS, "Y", "y")
    return f"(?i)^{regex}$"


def _is_valid_pattern(letters: list[str]) -> bool:
    """Whether directives are all known, give a whole date, and give no part of a time twice."""

    def count(alternatives: str) -> int:
        return sum(letters.count(letter) for letter in alternatives)

    return (
        set(letters) <= {*_TWO_DIGIT_PARTS, *_DIRECTIVES}
        and all(count(part) == 1 for part in ("Yy", "mbB", "d"))
        and all(count(part) <= 1 for part in ("HI", "M", "S", "p", "f", "z"))
        and count("I") == count("p")
    )


def open_with_times(
    given: Any,
    options: ReadOptions,
    time_format: TimeFormat | None,
    columns: Mapping[str, bool],
    name: str | None = None,
) -> Source:
    """Open a source whose `columns` are in a format. Each maps to whether it allows ISO text."""
    if time_format is None or not columns:
        return open_source(given, options, name)
    if options.pruner:
        options = replace(options, pruner=_TimePruner(options.pruner, time_format, columns))
    return _TimeSource(open_source(given, options, name), time_format, columns)


class _TimeSource(Source):
    """Another source, with its columns of times converted to timestamps."""

    def __init__(
        self, stored: Source, time_format: TimeFormat, columns: Mapping[str, bool]
    ) -> None:
        super().__init__()
        # Share every attribute that `Source` declares, such as the fragments and the warnings.
        vars(self).update({name: getattr(stored, name) for name in vars(self)})
        self.portable = stored.portable
        self._stored = stored
        self._format = time_format
        self._columns = columns
        self.untyped = stored.untyped - set(columns)
        self.types = dict(stored.types)
        for name in columns:
            stored_types = stored.types[name] or {pa.string(): stored.name}
            self.types[name] = {
                time_format.type if kind_of(kind) in _CONVERTED_KINDS else kind: file
                for kind, file in stored_types.items()
            }

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        for chunk in self._stored.chunks(fragment):
            for name, allows_iso in self._columns.items():
                stored = chunk.columns[name]
                times, unread = self._format.read(stored, allows_iso)
                if unread is not None:
                    row = int(unread.argmax())
                    raise InputError(
                        f"Column {name!r} holds {stored[row].as_py()!r} at {chunk.place(row)}, "
                        f"which is no time in the format {self._format.typed!r}. Correct it, or "
                        f"{_OPTION}."
                    )
                chunk.columns[name] = times
            yield chunk


class _TimePruner:
    """Shows another pruner the times that partition keys and statistics stand for."""

    def __init__(
        self, pruner: Pruner, time_format: TimeFormat, columns: Mapping[str, bool]
    ) -> None:
        self._pruner = pruner
        self._format = time_format
        self._columns = columns

    def rules_out_partition(self, keys: Mapping[str, str | None], source_name: str) -> str | None:
        iso_keys = dict(keys)
        for name in keys.keys() & self._columns.keys():
            times, unread = self._format.read(texts([keys[name]]), self._columns[name])
            if unread is not None:
                return None  # to be refused when it is read
            if keys[name] is not None and not times.null_count:
                [instant] = to_numpy(times).astype(f"datetime64[{times.type.unit}]")
                iso_keys[name] = f"{instant}Z"
        return self._pruner.rules_out_partition(iso_keys, source_name)

    def rules_out_rows(
        self, statistics: Callable[[str], ColumnStatistics | None], source_name: str
    ) -> str | None:
        def as_times(name: str) -> ColumnStatistics | None:
            stored = statistics(name)
            if (
                stored is None
                or name not in self._columns
                or kind_of(stored.type) not in _CONVERTED_KINDS
            ):
                return stored
            low, high = stored.extremes
            if not (low.equals(high) or self._format.keeps_order(stored.type)):
                return None
            times, _ = self._format.read(stored.extremes, self._columns[name])
            complete = stored.complete and kind_of(stored.type) != "float"  # NaN is not counted
            return None if times.null_count else ColumnStatistics(times.type, times, complete)

        return self._pruner.rules_out_rows(as_times, source_name)

    def comparisons(self, name: str, kind: pa.DataType) -> list[tuple[str, pa.Array]]:
        return [] if name in self._columns else self._pruner.comparisons(name, kind)
