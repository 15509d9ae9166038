"""Times that are stored as numbers or in a pattern. They become timestamps as they are read.

So windows, conditions, groups and pruning all see times, and know nothing of `time_format`.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import Mask, compute, decoded, nulls, texts, to_numpy, truths, wrap
from scoresweep.io.arrow.text import NUMBER, number_cells
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.open import open_source
from scoresweep.io.source import Chunk, ColumnStatistics, Fragment, Pruner, ReadOptions, Source
from scoresweep.scan.columns import temporal
from scoresweep.scan.columns.temporal import DAY_NANOS, TICK_NANOS, Times

_OPTION = "time_format (--time-format)"
_NUMBERED = {"m": "month", "d": "day", "H": "hour", "I": "hour", "M": "minute", "S": "second"}
_DIRECTIVES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<short_year>\d\d)",
    **dict.fromkeys("bB", r"(?P<month_name>[a-z]{3})[a-z]*"),
    **dict.fromkeys("aA", "[a-z]+"),
    "p": "(?P<half>[ap]m)",
    "f": temporal.FRACTION,
    "z": f"(?:{temporal.ZONE})",
    "%": "%",
}
_ISO = r"^\s*\d{4}-\d\d-\d\d"
_READ = ("integer", "float", "decimal", "text")


class TimeFormat:
    def __init__(self, typed: Any) -> None:
        self.typed = typed
        self.unit = next((u for u in TICK_NANOS if typed == f"epoch_{u}"), None)
        self._pattern = "" if self.unit else _as_regex(typed)
        self.type = pa.timestamp("ns" if self.unit == "ns" else "us", "UTC")

    def read(self, array: pa.Array, iso_too: bool) -> tuple[pa.Array, Mask | None]:
        """Return timestamps, and where a value is not in the format."""
        if isinstance(array, pa.DictionaryArray) and len(array.dictionary) < len(array):
            values, unread = self.read(array.dictionary, iso_too)
            unread = None if unread is None else truths(wrap(unread).take(array.indices))
            return values.take(array.indices), unread if unread is None or unread.any() else None
        array = decoded(array)
        if kind_of(array.type) not in _READ:
            return array, None
        if self.unit:
            ticks, null, unread = self._from_numbers(array)
        else:
            cells = array
            if kind_of(array.type) == "float":  # as pandas holds integers with gaps
                with suppress(pa.ArrowInvalid):
                    values = to_numpy(array)
                    cells = wrap(values, np.isnan(values)).cast(pa.int64())
            cells = cells.cast(pa.large_string())
            ticks, null, unread = self._ticks(*temporal.from_pattern(cells, self._pattern))
        if iso_too and kind_of(array.type) == "text":
            iso = truths(compute().match_substring_regex(array, _ISO))
            if iso.any():
                other = self._ticks(*temporal.from_text(array))
                ticks, null, unread = map(np.where, [iso] * 3, other, (ticks, null, unread))
        return wrap(
            ticks, null if null.any() else None, self.type
        ), unread if unread.any() else None

    def _ticks(self, times: Times, unread: Mask | None) -> tuple[Any, Mask, Mask]:
        tick, none = TICK_NANOS[self.type.unit], np.zeros(len(times.days), bool)
        ticks = times.days * (DAY_NANOS // tick) + times.ticks(slice(None)) // tick
        return ticks, none if times.null is None else times.null, none if unread is None else unread

    def _from_numbers(self, array: pa.Array) -> tuple[Any, Mask, Mask]:
        assert self.unit is not None
        unread = np.zeros(len(array), bool)
        if kind_of(array.type) in ("text", "decimal"):
            cells = number_cells(array.cast(pa.large_string()))
            try:
                array = cells.cast(pa.int64())
            except pa.ArrowInvalid:
                unread = truths(compute().invert(compute().match_substring_regex(cells, NUMBER)))
                array = cells.take(wrap(np.arange(len(cells)), unread)).cast(pa.float64())
        values, scale = to_numpy(array), TICK_NANOS[self.unit] // TICK_NANOS[self.type.unit]
        null = nulls(array)
        null = (values != values) | (False if null is None else null)
        unread |= ~null & ~(np.abs(values.astype(np.float64)) * scale < 2.0**63)
        values = np.where(null | unread, 0, values)
        whole = values if values.dtype.kind != "f" else np.floor(values)
        # The fraction apart, so that no time is rounded into the next day.
        fraction = np.minimum(np.round((values - whole) * float(scale)), scale - 1)
        return whole.astype(np.int64) * scale + fraction.astype(np.int64), null | unread, unread

    def check(self, days: Collection[int]) -> list[str]:
        """Warn if all these days are in 1970, as where the unit is a thousand times too small."""
        if not (self.unit and days and 0 <= min(days) <= max(days) < 365) or self.unit == "s":
            return []
        return [
            f"All times lie in 1970, so {self.typed} is likely too fine a unit. Check {_OPTION}."
        ]

    def keeps_order(self, kind: pa.DataType) -> bool:
        """Tell whether later times are stored as greater values."""
        if self.unit:
            return kind_of(kind) in ("integer", "float")
        return (
            kind_of(kind) == "integer"
            and re.fullmatch("%Y%m%d(%H(%M(%S)?)?)?", self.typed) is not None
        )


def _as_regex(typed: Any) -> str:
    """Translate strptime's directives. Arrow's own strptime reads 31 February as a day in March."""
    pieces = re.findall(r"%.?|\s+|[^%\s]", typed) if isinstance(typed, str) else []
    letters = [piece[1:] for piece in pieces if piece[0] == "%" and piece != "%%"]
    parts = [sum(map(letters.count, group)) for group in ("Yy", "mbB", "d")]
    once = max((sum(map(letters.count, g)) for g in ("HI", *"MSpfz")), default=0) <= 1
    known = {*letters} <= {*_NUMBERED, *_DIRECTIVES} and ("I" in letters) == ("p" in letters)
    if parts != [1, 1, 1] or not (once and known):
        raise InputError(
            f"{_OPTION} must be epoch_s, epoch_ms, epoch_us, epoch_ns, or a pattern with one year, "
            f"month and day, such as %d/%m/%Y; not {typed!r}. A pattern may have %Y %y %m %b %B %d "
            "%a %A %H %M %S %f %z, and %I with %p."
        )
    regex = "(?i)^"
    for before, piece in zip(["", *pieces], pieces, strict=False):
        if piece[0] != "%":
            regex += r"\s+" if piece.isspace() else re.escape(piece)
        elif piece[1] in _NUMBERED:  # of numbers that touch, only the first may lack its zero
            touches = before[:1] == "%" and before[1:] in (*_NUMBERED, "Y", "y")
            regex += rf"(?P<{_NUMBERED[piece[1]]}>\d\d{'' if touches else '?'})"
        else:
            regex += _DIRECTIVES[piece[1]]
    return f"{regex}$"


def open_with_times(
    given: Any,
    options: ReadOptions,
    time_format: TimeFormat | None,
    columns: Mapping[str, bool],
    name: str | None = None,
) -> Source:
    """Open a source whose `columns` are in a format. Each says whether ISO text will do too."""
    if time_format is None or not columns:
        return open_source(given, options, name)
    pruner = options.pruner and _TimePruner(options.pruner, time_format, columns)
    return _TimeSource(
        open_source(given, replace(options, pruner=pruner), name), time_format, columns
    )


class _TimeSource(Source):
    def __init__(
        self, stored: Source, time_format: TimeFormat, columns: Mapping[str, bool]
    ) -> None:
        super().__init__()
        vars(self).update({name: getattr(stored, name) for name in vars(self)})
        self.portable = stored.portable
        self._stored, self._format, self._columns = stored, time_format, columns
        self.types, self.untyped = dict(stored.types), stored.untyped - {*columns}
        for name in columns:
            self.types[name] = {
                time_format.type if kind_of(kind) in _READ else kind: file
                for kind, file in (stored.types[name] or {pa.string(): stored.name}).items()
            }

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        for chunk in self._stored.chunks(fragment):
            for name, iso_too in self._columns.items():
                times, unread = self._format.read(stored := chunk.columns[name], iso_too)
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
        self._pruner, self._format, self._columns = pruner, time_format, columns

    def rules_out_partition(self, keys: Mapping[str, str | None], source_name: str) -> str | None:
        shown = dict(keys)
        for name in keys.keys() & self._columns.keys():
            times, unread = self._format.read(texts([keys[name]]), self._columns[name])
            if unread is not None:
                return None  # to be refused when it is read
            if keys[name] is not None and not times.null_count:
                shown[name] = str(to_numpy(times).astype(f"datetime64[{times.type.unit}]")[0])
        return self._pruner.rules_out_partition(shown, source_name)

    def rules_out_rows(
        self, statistics: Callable[[str], ColumnStatistics | None], source_name: str
    ) -> str | None:
        def as_times(name: str) -> ColumnStatistics | None:
            found = statistics(name)
            if found is None or name not in self._columns or kind_of(found.type) not in _READ:
                return found
            low, high = found.extremes
            if not (low.equals(high) or self._format.keeps_order(found.type)):
                return None
            times, _ = self._format.read(found.extremes, self._columns[name])
            complete = found.complete and kind_of(found.type) != "float"  # NaN is not counted
            return None if times.null_count else ColumnStatistics(times.type, times, complete)

        return self._pruner.rules_out_rows(as_times, source_name)

    def comparisons(self, name: str, kind: pa.DataType) -> list[tuple[str, pa.Array]]:
        return [] if name in self._columns else self._pruner.comparisons(name, kind)
