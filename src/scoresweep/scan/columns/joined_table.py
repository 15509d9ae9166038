"""A table that is joined to the log by a key, as the log streams by: events, or labels.

Keys match exactly. One that misses only by letter case, spaces or leading zeros gets a warning.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.options import Events, LabelTable, declared, flag_of
from scoresweep.io.arrow.convert import Mask, compute, decoded, nans, nulls, to_numpy, truths, wrap
from scoresweep.io.arrow.key_map import KeyMap, Rows, SpillLimit, Values
from scoresweep.io.arrow.text import without_null_words
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import BATCH_ROWS, Chunk, ReadOptions, Source
from scoresweep.scan.columns.time_format import TimeFormat, open_with_times
from scoresweep.scan.conditions.near_misses import condition_warnings
from scoresweep.scan.conditions.predicates import parse_conditions
from scoresweep.scan.conditions.row_filter import RowFilter
from scoresweep.scan.stats import ScanStats

_NUMBER_KINDS = {"integer", "float", "decimal"}
_TEXT_KINDS = {"text", "binary"}
_READ_AHEAD_ROWS = 1 << 20
_SAME_TYPE = "Store them as integers on both sides, or as text on both."

# The search for near misses only feeds a warning, so these bound its cost.
_MOST_IRREGULAR_KEYS = 1 << 16
_MOST_IRREGULAR_BYTES = 1 << 21
_MOST_TRIED_BYTES = 1 << 22
_TRIED_ROWS = 1 << 12
_MOST_NEAR_MISSES = 64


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
        self.row_filter = RowFilter(parse_conditions(table.where))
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
        self._example: str | None = None
        self._near_keys = _NearKeys()
        self._log_is_one_fragment = len(log.fragments) == 1

    def chunks(self) -> Iterator[tuple[Chunk, pa.Array]]:
        """Yield the rows that meet the table's conditions, and their keys."""
        keyless = 0
        stats = ScanStats(near_misses=self.row_filter.near_misses)
        for fragment in self.source.fragments:
            for chunk in self.source.chunks(fragment):
                keep = self.row_filter.keep(chunk, None, stats)
                if keep is not None:
                    if not keep.any():
                        continue
                    chunk = chunk.only(keep, self._names)
                keys = self._keys(chunk, self.key)
                keyless += keys.null_count
                self._example = self._example or _example(keys)
                if kind_of(keys.type) == "text":
                    self._near_keys.add(keys)
                yield chunk, keys
        self._near_keys.close()
        self.warnings += condition_warnings(stats.near_misses)
        if keyless:
            self.warnings.append(
                f"{keyless:,} of the {self._noun} have no {self.key!r} and label no row."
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
        # Where memory is short, repeats are sought among as many keys as there is room for.
        watched = min(len(self._map), limit.memory // 2) if limit else len(self._map)
        self._matched = np.zeros(watched, bool)
        self.nbytes = self._map.nbytes + watched
        return self._map

    def find(self, chunk: Chunk, stats: ScanStats) -> tuple[Rows, Values]:
        """Return the log's rows whose keys are in the table, and the values of those keys."""
        keys = self._keys(chunk, self.log_key)
        rows, values, codes = self._map.find(keys)
        stats.matched_keys += len(rows)
        stats.null_keys += keys.null_count
        if not stats.matched_keys:
            stats.example_key = stats.example_key or _example(keys)
        if kind_of(keys.type) == "text":
            # A small log is tried whole.
            try_all = self._log_is_one_fragment and chunk.start < BATCH_ROWS
            tried = keys if try_all else _first(keys, _TRIED_ROWS)
            self._near_keys.note(tried, rows, self._map, stats.near_keys)
        if len(self._matched) < len(self._map):
            codes = codes[codes < len(self._matched)]
        self._matched[codes] = True
        stats.watched_rows += len(codes)
        stats.watched_keys = [self._matched]
        return rows, values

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
                    raise pa.ArrowInvalid(f"{values[rounded][0]} is a float that has lost digits")
                array = wrap(values, nans(values))
            return array.cast(self._type)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"The keys in column {name!r} of {chunk.source_name} cannot be compared "
                f"with the other side's as whole numbers ({error}). {_SAME_TYPE}"
            ) from None

    def check(self, stats: ScanStats, log: str) -> list[str]:
        """Refuse a table that matches nothing, and return the warnings."""
        # Threads share one array, and each Dask task brings its own.
        distinct_arrays = {id(array): array for array in stats.watched_keys}
        matched = np.logical_or.reduce(list(distinct_arrays.values()))
        near_misses = self._near_miss_warnings(stats, matched, log)
        if not stats.matched_keys:
            message = (
                f"No {self.key!r} in {self.name} matches any selected row of {log}: the "
                f"{self._noun} have keys such as {self._example}, and the rows such as "
                f"{stats.example_key}. Check the key (--key), and that the {self._noun} cover the "
                "same days."
            )
            raise InputError(" ".join([message, *near_misses]))
        warnings = [*self.warnings, *near_misses]
        repeats = stats.watched_rows - int(np.count_nonzero(matched))
        if repeats > 0:
            all_watched = len(self._matched) == len(self._map)
            count = f"{repeats:,}" if all_watched else f"at least {repeats:,}"
            warnings.append(
                f"The key {self.log_key!r} repeats in the log: {count} of the rows that match "
                f"{self.name} share it with an earlier row, and each takes the same label. Name a "
                "`key` (--key) that only one row has, or leave the repeats out with `where`."
            )
        return warnings

    def _near_miss_warnings(self, stats: ScanStats, matched: Mask, log: str) -> list[str]:
        """Warn of one near miss, if there is any. `matched` covers only the watched keys."""
        # A key that some row has exactly is not a misspelling of another.
        near_misses = [
            spellings
            for code, spellings in stats.near_keys.items()
            if code >= len(matched) or not matched[code]
        ]
        if not near_misses:
            return []
        in_log, in_table = min(near_misses)
        return [
            f"The {self.log_key!r} {in_log} of {log} does not match {in_table} of {self.name}, "
            "though they differ only in leading zeros, letter case or spaces. If they are one key, "
            "spell the keys alike in both, and export them as text."
        ]


class _NearKeys:
    """Finds text keys that would match if both sides were normalized.

    A table's key that is in normal form is found in the table's own map. This holds the first of
    the others, the irregular keys.
    """

    def __init__(self) -> None:
        self._parts: list[pa.Array] = []
        self._irregular: pa.Array | None = None
        self._by_normal_form: KeyMap | None = None
        """The place of each key in `_irregular`."""

    def add(self, keys: pa.Array) -> None:
        """Take some of the table's keys."""
        room = _MOST_IRREGULAR_KEYS - sum(map(len, self._parts))
        if room > 0 and sum(part.nbytes for part in self._parts) < _MOST_IRREGULAR_BYTES:
            first_keys = _first(keys, _MOST_IRREGULAR_KEYS).cast(pa.large_string())
            is_irregular = compute().not_equal(first_keys, _normalized(first_keys))
            self._parts.append(first_keys.filter(is_irregular)[:room])

    def close(self) -> None:
        """Index the keys, once the whole table has been added."""
        if any(map(len, self._parts)):
            self._irregular = pa.concat_arrays(self._parts)
            places = np.arange(len(self._irregular))
            normalized = _normalized(self._irregular)
            self._by_normal_form = KeyMap(pa.binary(), [(normalized, places)], np.minimum)
        self._parts = []

    def note(
        self, keys: pa.Array, matched_rows: Rows, table: KeyMap, noted: dict[int, tuple[str, str]]
    ) -> None:
        """Try the log's keys that did not match, and note near misses as `ScanStats.near_keys`."""
        missed = np.ones(len(keys), bool)
        missed[matched_rows[matched_rows < len(missed)]] = False
        if len(noted) >= _MOST_NEAR_MISSES or not missed.any():
            return
        missed_keys = keys.take(wrap(np.flatnonzero(missed)))
        normalized = _normalized(missed_keys)
        candidates = [(missed_keys, normalized)]
        if self._by_normal_form is not None and self._irregular is not None:
            rows, places, _ = self._by_normal_form.find(normalized)
            candidates.append((missed_keys.take(wrap(rows)), self._irregular.take(wrap(places))))
        for log_keys, table_keys in candidates:
            rows, _, codes = table.find(table_keys)
            for row, code in zip(rows[:_MOST_NEAR_MISSES].tolist(), codes.tolist(), strict=False):
                noted[code] = _quoted(log_keys[row]), _quoted(table_keys[row])


def _first(keys: pa.Array, count: int) -> pa.Array:
    """Return the first so many keys, or fewer if they are long."""
    fitting = len(keys) * _MOST_TRIED_BYTES // max(1, keys.nbytes)
    return keys[: min(count, max(1, fitting))]


def _normalized(keys: pa.Array) -> pa.Array:
    """Spell keys in lower case, with no spaces around them and no zeros before their digits."""
    pc = compute()
    bare = pc.ascii_lower(pc.ascii_trim_whitespace(keys))
    if not pc.starts_with(bare, "0").true_count:
        return bare
    return pc.if_else(pc.ascii_is_decimal(bare), pc.ascii_ltrim(bare, characters="0"), bare)


def _quoted(key: pa.Scalar) -> str:
    return repr(key.as_buffer().to_pybytes().decode(errors="backslashreplace"))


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
            f"Column {name!r} holds {keys[row].as_py()!r} at {chunk.place(row)}: a key that may "
            "have lost digits, as in a spreadsheet. Export the keys again, as text."
        )
    return pc.replace_substring_regex(keys, r"^(-?\d+)\.0$", r"\1")


def _example(keys: pa.Array) -> str | None:
    """Quote the first key that is not null."""
    null = nulls(keys)
    key = keys[0 if null is None else int(null.argmin())].as_py()
    return None if key is None else repr(key)
