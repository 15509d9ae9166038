"""A table that is joined to the log by a key, as the log streams by: events, or labels.

Keys that a join misses only by letter case, spaces or leading zeros.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.options import Events, LabelTable, declared, flag_of
from scoresweep.io.arrow.convert import compute, decoded, nans, nulls, to_numpy, truths, wrap
from scoresweep.io.arrow.key_map import KeyMap, Rows, SpillLimit, Values
from scoresweep.io.arrow.text import without_null_words
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import Chunk, ReadOptions, Source
from scoresweep.scan.columns.time_format import TimeFormat, open_with_times
from scoresweep.scan.conditions.predicates import condition_warnings, parse_conditions
from scoresweep.scan.conditions.row_filter import RowFilter
from scoresweep.scan.stats import ScanStats

_KEPT_KEYS, _TRIED_ROWS, _NOTED = 1 << 16, 1 << 12, 64


class NearKeys:
    """Holds a table's first keys that are not spelt plainly. The plain ones are in its own map."""

    def __init__(self) -> None:
        self._odd: list[pa.Array] = []
        self._by_plain: KeyMap | None = None

    def add(self, keys: pa.Array) -> None:
        if (room := _KEPT_KEYS - sum(map(len, self._odd))) > 0:
            some = keys[:_KEPT_KEYS].cast(pa.large_string())
            self._odd.append(some.filter(compute().not_equal(some, _plain(some)))[:room])

    def close(self) -> None:
        if self._odd and len(odd := pa.concat_arrays(self._odd)):
            self._odd = [odd]
            self._by_plain = KeyMap(pa.binary(), [(_plain(odd), np.arange(len(odd)))], np.minimum)

    def note(
        self,
        keys: pa.Array,
        found: Rows,
        whole: bool,
        table: KeyMap,
        noted: dict[int, tuple[str, str]],
    ) -> None:
        """Try the keys that were not `found`, all or the first; note both spellings by code."""
        missed = np.ones(len(keys) if whole else min(len(keys), _TRIED_ROWS), bool)
        missed[found[found < len(missed)]] = False
        if len(noted) >= _NOTED or not missed.any():
            return
        ours = keys.take(wrap(np.flatnonzero(missed)))
        pairs = [(ours, plain := _plain(ours))]
        if self._by_plain is not None:
            rows, places, _ = self._by_plain.find(plain)
            pairs.append((ours.take(wrap(rows)), self._odd[0].take(wrap(places))))
        for own, theirs in pairs:
            rows, _, codes = table.find(theirs)
            for row, code in zip(rows[:_NOTED].tolist(), codes.tolist(), strict=False):
                noted[code] = _spelt(own[row]), _spelt(theirs[row])


def _plain(keys: pa.Array) -> pa.Array:
    """Spell keys in lower case, with no spaces around them and no zeros before their digits."""
    pc = compute()
    bare = pc.ascii_lower(pc.ascii_trim_whitespace(keys))
    if not pc.starts_with(bare, "0").true_count:
        return bare
    return pc.if_else(pc.ascii_is_decimal(bare), pc.ascii_ltrim(bare, characters="0"), bare)


def _spelt(key: pa.Scalar) -> str:
    return repr(key.as_buffer().to_pybytes().decode(errors="backslashreplace"))


_NUMBERS, _TEXTS = {"integer", "float", "decimal"}, {"text", "binary"}
_READ_AHEAD_ROWS = 1 << 20
_SAME_TYPE = "Store them as integers on both sides, or as text on both."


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
        self.key, self.log_key, self._noun = table.key, table.log_key or table.key, noun
        self._threads = options.threads
        self._sparse = isinstance(table, Events)
        self.row_filter = RowFilter(parse_conditions(table.where))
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
        times = dict.fromkeys(options.names, True)
        self.source = open_with_times(table.source, wanted, time_format, times, f"the {noun}")
        self.row_filter.check_types(self.source)
        self.name, self.files, self.formats = (
            self.source.name,
            self.source.files,
            self.source.formats,
        )
        self.warnings = self.source.warnings
        sides = log.types[self.log_key], self.source.types[self.key]
        self._type, self._untyped = _common_type(self.key, sides), not any(sides)
        self._example: str | None = None
        self._near, self._whole_log = NearKeys(), len(log.fragments) == 1

    def chunks(self) -> Iterator[tuple[Chunk, pa.Array]]:
        """Yield the rows that meet the table's conditions, and their keys."""
        keyless, stats = 0, ScanStats(near_misses=self.row_filter.near_misses)
        for fragment in self.source.fragments:
            for chunk in self.source.chunks(fragment):
                if (keep := self.row_filter.keep(chunk, None, stats)) is not None:
                    if not keep.any():
                        continue
                    chunk = chunk.only(keep, self._names)
                keys = self._keys(chunk, self.key)
                keyless += keys.null_count
                self._example = self._example or _example(keys)
                if kind_of(keys.type) == "text":
                    self._near.add(keys)
                yield chunk, keys
        self._near.close()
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
        """Hold the keys of `chunks`, with a value for each."""
        keyed: Iterator[tuple[pa.Array, Values]] = (
            (keys, values) if (null := nulls(keys)) is None else (keys.drop_null(), values[~null])
            for keys, values in batches
        )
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
            whole = self._whole_log and not chunk.start
            self._near.note(keys, rows, whole, self._map, stats.near_keys)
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
                if (rounded := np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)).any():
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
        marks = np.logical_or.reduce([*{id(each): each for each in stats.watched_keys}.values()])
        # A key that some row has exactly is not a misspelling of another.
        near = [pair for code, pair in stats.near_keys.items() if not marks[code : code + 1].any()]
        warnings = list(self.warnings) + [
            f"The {self.log_key!r} {ours} of {log} does not match {theirs} of {self.name}, though "
            "they differ only in leading zeros, letter case or spaces. If they are one key, spell "
            "the keys alike in both, and export them as text."
            for ours, theirs in sorted(near)[:1]
        ]
        if not stats.matched_keys:
            raise InputError(
                f"No {self.key!r} in {self.name} matches any selected row of {log}: the "
                f"{self._noun} have keys such as {self._example}, and the rows such as "
                f"{stats.example_key}. Check the key (--key), and that the {self._noun} cover the "
                "same days." + "".join(f" {each}" for each in warnings[len(self.warnings) :])
            )
        distinct = int(np.count_nonzero(marks))
        if (repeats := stats.watched_rows - distinct) <= 0:
            return warnings
        count = f"{'' if len(self._matched) == len(self._map) else 'at least '}{repeats:,}"
        return [
            *warnings,
            f"The key {self.log_key!r} repeats in the log: {count} of the rows that match "
            f"{self.name} share it with an earlier row, and each takes the same label. Name a "
            "`key` (--key) that only one row has, or leave the repeats out with `where`.",
        ]


def _read_ahead(batches: Iterator[tuple[pa.Array, Values]]) -> Iterator[tuple[pa.Array, Values]]:
    """Decode the next batch while this one is added, which only one thread can do."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def _common_type(key: str, sides: Iterable[dict[pa.DataType, str]]) -> pa.DataType:
    """Choose how to compare keys. A CSV file's keys take the type of the other side's."""
    held = [each for side in sides for each in side.items() if kind_of(each[0]) != "null"]
    kinds = {kind_of(kind) for kind, _ in held}
    if kinds <= _TEXTS:
        return pa.binary()
    if kinds <= _NUMBERS:
        return pa.uint64() if any(kind == pa.uint64() for kind, _ in held) else pa.int64()
    listed = " and ".join(f"{kind} in {file}" for kind, file in held)
    raise InputError(
        f"The keys in column {key!r} cannot be compared: they are {listed}. {_SAME_TYPE}"
    )


def _tidied(keys: pa.Array, name: str, chunk: Chunk) -> pa.Array:
    """Undo what saving whole numbers as text may have done to them: "NA" for null, "7.0" for 7."""
    pc, keys = compute(), without_null_words(keys)
    if not pc.match_substring(keys, ".").true_count:
        return keys
    if (rounded := truths(pc.match_substring_regex(keys, r"^\d\.\d+[eE]\+\d+$"))).any():
        row = int(rounded.argmax())
        raise InputError(
            f"Column {name!r} holds {keys[row].as_py()!r} at {chunk.place(row)}: a key that may "
            "have lost digits, as in a spreadsheet. Export the keys again, as text."
        )
    return pc.replace_substring_regex(keys, r"^(-?\d+)\.0$", r"\1")


def _example(keys: pa.Array) -> str | None:
    null = nulls(keys)
    key = keys[0 if null is None else int(null.argmin())].as_py()
    return None if key is None else repr(key)
