"""A query as a source. It is run as it was written, but for the window's two dates."""

import re
import weakref
from collections.abc import Iterator
from datetime import date
from typing import Literal

import pyarrow as pa

from scoresweep.core.databases import Database
from scoresweep.core.errors import InputError
from scoresweep.core.origin import digest
from scoresweep.io.arrow.convert import compute, decoded
from scoresweep.io.arrow.layouts import copied
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.column_paths import resolve
from scoresweep.io.source import Chunk, Fragment, ReadOptions, Source, coalesced, to_chunks
from scoresweep.io.sql.drivers import query_batches

_PLACEHOLDER = re.compile(r"\{(start|end)\}")
_COMMENT_TEXT_OR_PLACEHOLDER = re.compile(
    r"""(?P<comment> --[^\n]* | /\*.*?\*/ )
    | (?P<text> '[^']*' | "[^"]*" | `[^`]*` | \$\$.*?\$\$ )
    | \{(?:start|end)\}""",
    re.VERBOSE | re.DOTALL,
)
_ROUNDED_BY_SQLITE = r"^-?\d\.\d{6}e[+-]\d+$"
"""How SQLite's driver writes the numbers that come before a column's first text."""

_SCHEMES_WITH_ZONE = ("postgresql", "duckdb")
"""Those that run a query in the evaluation's zone."""
_MOVED_PLACEHOLDER = re.compile(
    r"""'\{(?:start|end)\}' (?: ::\w+ | \s+AS\s+\w+ )? [\s)]* [,+-] \s* (?: '?[+-]?\d | INTERVAL )
    | \d \s*,\s* '\{(?:start|end)\}'""",
    re.VERBOSE | re.IGNORECASE,
)
"""Matches date('{start}', '-1 day'), '{end}'::date + 1 and DATEADD(day, 1, '{end}')."""
_CLOCK_TIME = r"^\d{4}-\d\d-\d\d([T ][\d:.]+)?$"
_TIME_WITH_OFFSET = r"^\d{4}-\d\d-\d\d[T ][\d:.]+ ?[+-](0[1-9]|1\d|00:?[1-9])"
_TIME_IN_UTC = r"^\d{4}-\d\d-\d\d[T ][\d:.]+ ?(Z|UTC|[+-]00(:?00)?)$"


class SqlQuery(Source):
    """The query runs once, and its rows are read in order. Conditions are not handed to it."""

    def __init__(self, database: Database, options: ReadOptions, noun: str | None) -> None:
        """Start the query, and wait for its first rows. `noun` is what a joined table holds."""
        super().__init__()
        if not isinstance(options.sql, str) or not options.sql.strip():
            raise InputError("sql must be the text of a query, such as 'SELECT * FROM scores'.")
        address = database.address()
        self.name = f"the query of {noun}" if noun else "the query"
        self.files = (address.shown,) if address.target else ()
        self.query_digest = digest(f"{address.place} {options.sql}")
        self.fragments = [Fragment(None, None)]
        if address.scheme == "duckdb" and options.query_limit:
            self.held_bytes = options.query_limit.memory

        sql = _with_dates(options.sql, *options.window)
        described = f"{self.name} on {address.shown}"
        self._batches = query_batches(address, database.folder, sql, options, described)
        self._close = weakref.finalize(self, self._batches.close)  # It may never be read.
        first_batch = next(self._batches, None)
        if first_batch is None:
            raise InputError(f"There are no rows in {described}.{_dates_used(options)}")
        self._read_ahead = [first_batch]
        self._padded: list[str] = []
        """The names whose texts are filled up with spaces."""
        try:
            self._find_columns(first_batch.schema, options)
            if address.scheme == "sqlite":
                self._refuse_rounded_numbers(first_batch)
            if address.scheme not in _SCHEMES_WITH_ZONE:
                self._refuse_cut_days(first_batch, options)
        except InputError:
            self._close()
            raise

    def _find_columns(self, schema: pa.Schema, options: ReadOptions) -> None:
        self._columns = [resolve(wanted, schema, self.name) for wanted in options.names]
        for column in self._columns:
            metadata = schema.field(column.field).metadata or {}
            postgres_type = metadata.get(b"POSTGRESQL:type")
            if postgres_type == b"money":
                raise InputError(
                    f"Column {column.name!r} of {self.name} has the type money, which comes with "
                    f"no decimal point. Select it as {column.field}::numeric."
                )
            if postgres_type == b"bpchar":
                self._padded.append(column.name)
            # A numeric comes as its digits, and so is read as a CSV file's cell is.
            is_digits = postgres_type == b"numeric"
            self.note_type(column.name, None if is_digits else column.type, self.name)

    def _refuse_rounded_numbers(self, first_batch: pa.RecordBatch) -> None:
        for column in self._columns:
            if kind_of(column.type) != "text":
                continue
            texts = first_batch.column(column.field)
            if compute().match_substring_regex(texts, _ROUNDED_BY_SQLITE).true_count:
                raise InputError(
                    f"Column {column.name!r} of {self.name} seems to hold both numbers and text, "
                    "and SQLite's driver then rounds the numbers. Give it one type, as in "
                    f"CAST(NULLIF({column.field}, '') AS REAL)."
                )

    def _refuse_cut_days(self, first_batch: pa.RecordBatch, options: ReadOptions) -> None:
        """Refuse `{start}` and `{end}` as they are, if the database's days are not the window's."""
        if not _has_placeholder(_MOVED_PLACEHOLDER.sub("", str(options.sql))):
            return
        kinds = {_kind_of_time(first_batch.column(column.field)) for column in self._columns}
        # Clock times are in the zone already. With none, the times may be seconds from 1970.
        has_same_days = kinds - {None} == {"clock"} if options.zone else "offset" not in kinds
        if not has_same_days:
            raise InputError(
                f"Days begin at midnight in {options.zone or 'UTC'}, and this database's may begin "
                f"at another hour, so the dates in {self.name} could cut hours off the window. "
                "Select a day more on each side: in SQLite, with date('{start}', '-1 day') and "
                "date('{end}', '+1 day'). Rows outside the window are left out."
            )

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        try:
            chunks = to_chunks(self._all_batches(), self._columns, self.name)
            yield from coalesced(map(self._as_meant, chunks), self.name)
        finally:
            self._close()

    def _all_batches(self) -> Iterator[pa.RecordBatch]:
        yield self._read_ahead.pop()
        yield from self._batches

    def _as_meant(self, chunk: Chunk) -> Chunk:
        """Trim padded texts, and copy the columns, since one would keep its whole batch alive."""
        columns = {name: copied(array) for name, array in chunk.columns.items()}
        for name in self._padded:
            columns[name] = compute().ascii_rtrim(columns[name], " ")
        return chunk._replace(columns=columns)


def _has_placeholder(sql: str) -> bool:
    parts = _COMMENT_TEXT_OR_PLACEHOLDER.finditer(sql)
    return any(_PLACEHOLDER.search(part[0]) for part in parts if not part["comment"])


def _kind_of_time(values: pa.Array) -> Literal["clock", "utc", "offset"] | None:
    """Return how a column's times are stored, or None if it has none that can be told."""
    kind = kind_of(values.type)
    if kind == "timestamp" and getattr(values.type, "tz", None):
        return "utc"
    if kind in ("timestamp", "date"):
        return "clock"
    if kind != "text":
        return None
    texts = decoded(values)
    if compute().match_substring_regex(texts, _TIME_WITH_OFFSET).true_count:
        return "offset"
    if compute().match_substring_regex(texts, _TIME_IN_UTC).true_count:
        return "utc"
    return "clock" if compute().match_substring_regex(texts, _CLOCK_TIME).true_count else None


def _with_dates(sql: str, start: date | None, end: date | None) -> str:
    """Write the window's first day for `{start}`, and the day after its last for `{end}`."""

    def date_of(placeholder: re.Match[str]) -> str:
        day = start if placeholder[1] == "start" else end
        if day is None:
            needed = "last (--last)" if placeholder[1] == "start" else "as_of, maturity or last"
            raise InputError(
                f"The query has {placeholder[0]}, but the window has no {placeholder[1]}. Give "
                f"time (--time), and {needed}."
            )
        return day.isoformat()

    def filled(part: re.Match[str]) -> str:
        if part["comment"]:
            return part[0]
        if not part["text"]:
            raise InputError(
                f"The query has {part[0]} outside quotes, where a date would be a subtraction. "
                f"Write '{part[0]}'."
            )
        return _PLACEHOLDER.sub(date_of, part[0])

    return _COMMENT_TEXT_OR_PLACEHOLDER.sub(filled, sql)


def _dates_used(options: ReadOptions) -> str:
    """Return a sentence, led by a space, on the dates that were written into the query."""
    dates = [
        f"{placeholder} is {day}"
        for placeholder, day in zip(("{start}", "{end}"), options.window, strict=True)
        if day and placeholder in str(options.sql)
    ]
    return f" Its {' and '.join(dates)}: check as_of (--as-of)." if dates else ""
