"""A table that is joined to the log by a key, as the log streams by: events, or labels.

Keys match exactly, and one that misses only by letter case, spaces or leading zeros is refused.
A key may be a card's number, so no message shows one.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.declaration import declared, flag_of
from scoresweep.core.errors import InputError, listed_columns
from scoresweep.core.options import Events, LabelTable, key_columns
from scoresweep.io.arrow.convert import Mask, nulls
from scoresweep.io.arrow.key_map import KeyMap, Rows, SpillLimit, Values
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import Chunk, ReadOptions, Source
from scoresweep.scan.columns.join_key import JoinKey, shape_of
from scoresweep.scan.columns.matched_keys import MatchedKeys, NearKeys
from scoresweep.scan.columns.time_format import TimeFormat, open_with_times
from scoresweep.scan.conditions.near_misses import refuse_near_misses
from scoresweep.scan.conditions.predicates import parse_conditions, share_spellings
from scoresweep.scan.conditions.row_filter import RowFilter
from scoresweep.scan.stats import ScanStats

_READ_AHEAD_ROWS = 1 << 20
_MOST_NEAR_KEYS = 1 << 10
"""A fragment notes no more near misses than this."""
_SHOWN_ENDING = 4
"""A refusal shows so many characters of a key, as a receipt does. A stored warning shows none."""


class JoinedRows(NamedTuple):
    """The rows of a chunk whose keys are in the table, with those keys' values and codes."""

    rows: Rows
    values: Values
    codes: Rows
    keyless: dict[str, Mask | None]
    """For each of the log's columns of the key, the chunk's rows in which it is null."""


class JoinedTable:
    """Holds each of the table's keys once, with a value, and nothing of the log."""

    def __init__(
        self,
        table: Events | LabelTable,
        noun: str,
        log: Source,
        options: ReadOptions,
        time_format: TimeFormat | None = None,
    ) -> None:
        """Open the table, whose rows are called `noun`, for its key and `options.names`.

        With `time_format`, those names are times.
        """
        self._key_names, self._log_key_names = key_columns(table)
        self.key = listed_columns(self._key_names)
        """As a message names it, as is `log_key`."""
        self.log_key = listed_columns(self._log_key_names)
        self.row_filter = RowFilter(parse_conditions(table.where, options.zone))
        share_spellings(self.row_filter.predicates)
        self._noun = noun
        self._threads = options.threads
        self._sparse = isinstance(table, Events)
        """Whether most of the log's keys are expected to be absent."""
        self._names = tuple(dict.fromkeys([*self._key_names, *options.names]))
        wanted = replace(
            options,
            names=tuple(dict.fromkeys([*self._names, *self.row_filter.names])),
            pruner=self.row_filter,
            format=table.format,
            table_version=None,
            sql=table.sql,
            header=True,
            format_flag=flag_of("format", declared(type(table))["format"]),
            numbers=frozenset(),
            convertible=options.labels - {*self._key_names, *self.row_filter.names},
        )
        allows_iso = dict.fromkeys(options.names, True)
        self.source = open_with_times(table.source, wanted, time_format, allows_iso, f"the {noun}")
        self.row_filter.check_types(self.source)
        self.name = self.source.name
        self.files = self.source.files
        self.formats = self.source.formats
        self.warnings = self.source.warnings
        self._join_key = JoinKey(self._key_names, self.source, self._log_key_names, log)
        self._key_shape: str | None = None
        self._has_text_keys = False
        self.keyless_rows = 0

    def chunks(self) -> Iterator[tuple[Chunk, pa.Array]]:
        """Yield the rows that meet the table's conditions, and their keys."""
        stats = ScanStats()
        for fragment in self.source.fragments:
            for chunk in self.source.chunks(fragment):
                keep = self.row_filter.keep(chunk, None, stats)
                if keep is not None:
                    if not keep.any():
                        continue
                    chunk = chunk.only(keep, self._names)
                columns = self._join_key.columns(chunk, self._key_names)
                keys = self._join_key.packed(columns)
                self.keyless_rows += keys.null_count
                self._key_shape = self._key_shape or shape_of(columns)
                self._has_text_keys |= bool(_texts(columns))
                yield chunk, keys
        refuse_near_misses(stats.near_misses, self.name)
        if self.keyless_rows:
            self.warnings.append(
                f"{self.keyless_rows:,} of the {self._noun} have no {self.key} and label no row."
            )

    def load(
        self,
        batches: Iterable[tuple[pa.Array, Values]],
        combine: np.ufunc,
        limit: SpillLimit | None,
    ) -> KeyMap:
        """Hold the keys of `chunks`, with a value for each. `combine` joins a key's values."""
        keyed = _without_null_keys(batches)
        rows = sum(fragment.rows or 0 for fragment in self.source.fragments)
        if self._threads > 1 and self.source.portable and rows > _READ_AHEAD_ROWS:
            keyed = _read_ahead(keyed)
        expected = 0 if self.row_filter else rows
        self._map = KeyMap(self._join_key.type, keyed, combine, limit, expected, self._sparse)
        del self.source  # it may be a connection, which cannot travel to Dask's workers
        self._used = MatchedKeys(len(self._map), limit)
        self._near_keys = None
        if self._has_text_keys:
            self._near_keys = NearKeys(self._map, self._join_key.loose_hashes, limit)
        self.nbytes = self._map.nbytes + self._used.nbytes
        if self._near_keys:
            self.nbytes += self._near_keys.nbytes
        return self._map

    def find(self, chunk: Chunk, stats: ScanStats) -> JoinedRows:
        """Look up the keys of some of the log's rows."""
        columns = self._join_key.columns(chunk, self._log_key_names)
        keys = self._join_key.packed(columns)
        rows, values, codes = self._map.find(keys)
        stats.matched_keys += len(rows)
        if not stats.matched_keys:
            stats.key_shape = stats.key_shape or shape_of(columns)
        room = _MOST_NEAR_KEYS - len(stats.near_keys)
        if self._near_keys and room > 0 and (texts := _texts(columns)):
            near_rows, near_codes = self._near_keys.find(keys, rows)
            for row, code in zip(near_rows[:room].tolist(), near_codes.tolist(), strict=False):
                if code not in stats.near_keys:
                    ending = ", ".join(text[row].as_py()[-_SHOWN_ENDING:] for text in texts)
                    stats.near_keys[code] = chunk.place(row), ending
        keyless = dict(zip(self._log_key_names, map(nulls, columns), strict=True))
        return JoinedRows(rows, values, codes, keyless)

    def note_used(self, joined: JoinedRows, usable: Mask | None, stats: ScanStats) -> None:
        """Mark the keys of the rows that are evaluated. A row that is dropped repeats no key."""
        codes = joined.codes if usable is None else joined.codes[usable[joined.rows]]
        self._used.mark(codes)
        stats.used_matches += len(codes)
        stats.used_keys = [self._used]

    def check(self, stats: ScanStats, log: str, allows_repeats: bool) -> list[str]:
        """Refuse keys that do not join as they were meant to, and return the warnings."""
        # Threads share the table's own marks, and each Dask task brings a copy.
        for marks in {id(marks): marks for marks in stats.used_keys}.values():
            if marks is not self._used:
                self._used.update(marks)
        warnings = [*self.warnings, *self._check_spellings(stats, log)]
        if not stats.matched_keys:
            raise InputError(
                f"No {self.key} in {self.name} matches any selected row of {log}: a key of the "
                f"{self._noun} is {self._key_shape}, and one of the rows is "
                f"{stats.key_shape or 'null'}. Check the key (--key), and that the {self._noun} "
                "cover the same days."
            )
        if not allows_repeats and (repeats := stats.used_matches - len(self._used)):
            raise InputError(
                f"The key {self.log_key} repeats in {log}: {repeats:,} of the rows that match "
                f"{self.name} share it with another row, and would take the same label. If they "
                "are copies, remove them. If the key is a card or an account, name it as `per` "
                '(--per) or `cluster` (--cluster), or pass repeated_keys="keep" (--repeated-keys '
                "keep)."
            )
        return warnings

    def _check_spellings(self, stats: ScanStats, log: str) -> list[str]:
        """Refuse a key of the table that the log has only in another spelling."""
        misses = [miss for code, miss in stats.near_keys.items() if code not in self._used]
        if not misses:
            return []
        place, ending = misses[0]
        message = (
            f"The {self.log_key} at {place} differs from a key of {self.name} only in "
            "leading zeros, letter case or spaces, and so does not match it. Spell the keys alike "
            "in both, and export them as text."
        )
        # A log that has some key in two spellings shows that its spellings may mean something.
        if len(misses) < len(stats.near_keys):
            return [f"{message} They may be two keys, since {log} has others in both spellings."]
        raise InputError(
            f"{message} The log's key ends in {ending!r}. If they are two keys, keep only the "
            f"{self._noun} of the log's rows, with their `where`."
        )


def _texts(columns: Iterable[pa.Array]) -> list[pa.Array]:
    return [column for column in columns if kind_of(column.type) == "text"]


def _without_null_keys(
    batches: Iterable[tuple[pa.Array, Values]],
) -> Iterator[tuple[pa.Array, Values]]:
    for keys, values in batches:
        null = nulls(keys)
        yield (keys, values) if null is None else (keys.drop_null(), values[~null])


def _read_ahead(batches: Iterator[tuple[pa.Array, Values]]) -> Iterator[tuple[pa.Array, Values]]:
    """Decode the next batch while this one is added, which only one thread can do."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
