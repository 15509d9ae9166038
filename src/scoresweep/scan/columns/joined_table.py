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

from scoresweep.core.errors import InputError, counted
from scoresweep.core.options import Events, LabelTable, declared, flag_of
from scoresweep.io.arrow.convert import Mask, compute, decoded, nans, nulls, to_numpy, truths, wrap
from scoresweep.io.arrow.key_map import KeyMap, Rows, SpillLimit, Values
from scoresweep.io.arrow.text import without_null_words
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import Chunk, ReadOptions, Source
from scoresweep.scan.columns.matched_keys import MatchedKeys, NearKeys
from scoresweep.scan.columns.time_format import TimeFormat, open_with_times
from scoresweep.scan.conditions.near_misses import refuse_near_misses
from scoresweep.scan.conditions.predicates import parse_conditions, share_spellings
from scoresweep.scan.conditions.row_filter import RowFilter
from scoresweep.scan.stats import ScanStats

_NUMBER_KINDS = {"integer", "float", "decimal"}
_TEXT_KINDS = {"text", "binary"}
_READ_AHEAD_ROWS = 1 << 20
_SAME_TYPE = "Store them as integers on both sides, or as text on both."
_MOST_NEAR_KEYS = 1 << 10
"""A fragment notes no more near misses than this."""
_SHOWN_ENDING = 4
"""A refusal shows so many characters of a key, as a receipt does. A stored warning shows none."""


class JoinedRows(NamedTuple):
    """The rows of a chunk whose keys are in the table, with those keys' values and codes."""

    rows: Rows
    values: Values
    codes: Rows
    keyless: Mask | None
    """The chunk's rows whose key is null."""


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
        self.key = table.key
        self.log_key = table.log_key or table.key
        self.row_filter = RowFilter(parse_conditions(table.where, options.zone))
        share_spellings(self.row_filter.predicates)
        self._noun = noun
        self._threads = options.threads
        self._sparse = isinstance(table, Events)
        """Whether most of the log's keys are expected to be absent."""
        self._names = tuple(dict.fromkeys([table.key, *options.names]))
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
            convertible=options.labels - {table.key, *self.row_filter.names},
        )
        allows_iso = dict.fromkeys(options.names, True)
        self.source = open_with_times(table.source, wanted, time_format, allows_iso, f"the {noun}")
        self.row_filter.check_types(self.source)
        self.name = self.source.name
        self.files = self.source.files
        self.formats = self.source.formats
        self.warnings = self.source.warnings
        key_types = log.types[self.log_key], self.source.types[self.key]
        self._type = _common_type(self.key, key_types)
        self._untyped = not any(key_types)
        """Whether both sides are text with no type, as in CSV files."""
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
                keys = self._keys(chunk, self.key)
                self.keyless_rows += keys.null_count
                self._key_shape = self._key_shape or _shape(keys)
                self._has_text_keys |= kind_of(keys.type) == "text"
                yield chunk, keys
        refuse_near_misses(stats.near_misses, self.name)
        if self.keyless_rows:
            self.warnings.append(
                f"{self.keyless_rows:,} of the {self._noun} have no {self.key!r} and label no row."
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
        self._map = KeyMap(self._type, keyed, combine, limit, expected, self._sparse)
        del self.source  # it may be a connection, which cannot travel to Dask's workers
        self._used = MatchedKeys(len(self._map), limit)
        self._near_keys = NearKeys(self._map, limit) if self._has_text_keys else None
        self.nbytes = self._map.nbytes + self._used.nbytes
        if self._near_keys:
            self.nbytes += self._near_keys.nbytes
        return self._map

    def find(self, chunk: Chunk, stats: ScanStats) -> JoinedRows:
        """Look up the keys of some of the log's rows."""
        keys = self._keys(chunk, self.log_key)
        rows, values, codes = self._map.find(keys)
        stats.matched_keys += len(rows)
        if not stats.matched_keys:
            stats.key_shape = stats.key_shape or _shape(keys)
        room = _MOST_NEAR_KEYS - len(stats.near_keys)
        if self._near_keys and room > 0 and kind_of(keys.type) == "text":
            near_rows, near_codes = self._near_keys.find(keys, rows)
            for row, code in zip(near_rows[:room].tolist(), near_codes.tolist(), strict=False):
                if code not in stats.near_keys:
                    ending = keys[row].as_py()[-_SHOWN_ENDING:]
                    stats.near_keys[code] = chunk.place(row), ending
        return JoinedRows(rows, values, codes, nulls(keys))

    def note_used(self, joined: JoinedRows, usable: Mask | None, stats: ScanStats) -> None:
        """Mark the keys of the rows that are evaluated. A row that is dropped repeats no key."""
        codes = joined.codes if usable is None else joined.codes[usable[joined.rows]]
        self._used.mark(codes)
        stats.used_matches += len(codes)
        stats.used_keys = [self._used]

    def _keys(self, chunk: Chunk, name: str) -> pa.Array:
        """Return the keys as text or as whole numbers, whichever the two sides have in common."""
        array = decoded(chunk.columns[name])
        if self._untyped or (kind_of(array.type) == "text" and self._type != pa.binary()):
            array = _tidied(array, name, chunk)
        if self._type in (array.type, pa.binary()):
            return array
        try:
            if kind_of(array.type) == "float":  # as pandas holds integers with gaps
                values = to_numpy(array)
                rounded = np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)
                if rounded.any():
                    raise _not_whole_numbers(name, chunk, "a float that has lost digits")
                array = wrap(values, nans(values))
            return array.cast(self._type)
        except pa.ArrowInvalid:  # Arrow's message would show the key.
            raise _not_whole_numbers(name, chunk, "a text, a fraction, or out of range") from None

    def check(self, stats: ScanStats, log: str, allows_repeats: bool) -> list[str]:
        """Refuse keys that do not join as they were meant to, and return the warnings."""
        # Threads share the table's own marks, and each Dask task brings a copy.
        for marks in {id(marks): marks for marks in stats.used_keys}.values():
            if marks is not self._used:
                self._used.update(marks)
        warnings = [*self.warnings, *self._check_spellings(stats, log)]
        if not stats.matched_keys:
            raise InputError(
                f"No {self.key!r} in {self.name} matches any selected row of {log}: a key of the "
                f"{self._noun} is {self._key_shape}, and one of the rows is "
                f"{stats.key_shape or 'null'}. Check the key (--key), and that the {self._noun} "
                "cover the same days."
            )
        if not allows_repeats and (repeats := stats.used_matches - len(self._used)):
            raise InputError(
                f"The key {self.log_key!r} repeats in {log}: {repeats:,} of the rows that match "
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
            f"The {self.log_key!r} at {place} differs from a key of {self.name} only in "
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


def _not_whole_numbers(name: str, chunk: Chunk, fault: str) -> InputError:
    return InputError(
        f"The keys in column {name!r} of {chunk.source_name} cannot be compared with the other "
        f"side's as whole numbers: one is {fault}. {_SAME_TYPE}"
    )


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


def _common_type(key: str, sides: Iterable[dict[pa.DataType, str]]) -> pa.DataType:
    """Choose how to compare keys. A CSV file's keys take the type of the other side's."""
    held = [
        (kind, file) for side in sides for kind, file in side.items() if kind_of(kind) != "null"
    ]
    kinds = {kind_of(kind) for kind, _ in held}
    if kinds <= _TEXT_KINDS:
        return pa.binary()
    if kinds <= _NUMBER_KINDS:
        return pa.uint64() if any(kind == pa.uint64() for kind, _ in held) else pa.int64()
    listed = " and ".join(f"{kind} in {file}" for kind, file in held)
    raise InputError(
        f"The keys in column {key!r} cannot be compared: they are {listed}. {_SAME_TYPE}"
    )


def _tidied(keys: pa.Array, name: str, chunk: Chunk) -> pa.Array:
    """Undo what saving whole numbers as text may have done to them: "NA" for null, "7.0" for 7."""
    pc = compute()
    keys = without_null_words(keys)
    if not pc.match_substring(keys, ".").true_count:
        return keys
    rounded = truths(pc.match_substring_regex(keys, r"^\d\.\d+[eE]\+\d+$"))
    if rounded.any():
        row = int(rounded.argmax())
        raise InputError(
            f"Column {name!r} holds a number with an exponent at {chunk.place(row)}: a key that "
            "may have lost digits, as in a spreadsheet. Export the keys again, as text."
        )
    return pc.replace_substring_regex(keys, r"^(-?\d+)\.0$", r"\1")


def _shape(keys: pa.Array) -> str | None:
    """Describe the first key that is not null, without showing it."""
    null = nulls(keys)
    key = keys[0 if null is None else int(null.argmin())]
    if not key.is_valid:
        return None
    if pa.types.is_integer(key.type):
        return f"a number of {counted(len(str(abs(key.as_py()))), 'digit')}"
    stored = key.as_buffer().to_pybytes()
    return f"a text of {counted(len(stored), 'digit' if stored.isdigit() else 'byte')}"
