"""Parquet files: their footers, and their row groups in bounded memory.

Arrow's Parquet reader, set up for bounded memory.

`pyarrow.parquet` first imports every cloud filesystem, which takes 20 to 30 ms. So the private
class behind its `ParquetFile` is tried first, and the public one serves if that has changed.

The least and greatest values that a Parquet footer records, as Arrow arrays.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.io import source
from scoresweep.io.arrow.convert import texts, to_numpy, wrap
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.column_paths import ColumnPath, resolve_all
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.source import Chunk, ColumnStatistics, Fragment, Pruner, ReadOptions, to_chunks

# Without a buffer, Arrow reads a whole column chunk at once. A page that is larger than the buffer
# bypasses it, so a small one copies least; in an object store, each refill is a request.
_LOCAL_BUFFER, _REMOTE_BUFFER = 1 << 14, 1 << 23
_CHANGED = (ImportError, AttributeError, TypeError)


def read_footer(handle: pa.NativeFile, file: DataFile) -> tuple[Any, pa.Schema]:
    """Return the file's `FileMetaData` and its Arrow schema."""
    with suppress(*_CHANGED):
        reader = _private_reader(handle, **_settings(file))
        return reader.metadata, reader.schema_arrow
    reader = _public_reader(handle, **_settings(file))
    return reader.metadata, reader.schema_arrow


def read_batches(
    handle: pa.NativeFile,
    file: DataFile,
    footer: Any,
    leaves: Mapping[int, str],
    as_dictionaries: Sequence[int],
    **which: Any,
) -> Any:
    """Iterate over leaves, given by index and path. `which` has batch_size and row_groups."""
    settings = _settings(file) | {"metadata": footer, "read_dictionary": as_dictionaries or None}
    with suppress(*_CHANGED):
        reader = _private_reader(handle, **settings)
        return reader.iter_batches(column_indices=list(leaves), use_threads=False, **which)
    reader = _public_reader(handle, **settings)
    return reader.iter_batches(columns=list(leaves.values()), use_threads=False, **which)


def _settings(file: DataFile) -> dict[str, Any]:
    return {
        "buffer_size": _REMOTE_BUFFER if file.filesystem.remote else _LOCAL_BUFFER,
        "pre_buffer": False,
        "coerce_int96_timestamp_unit": "us",  # nanoseconds wrap outside 1677-2262
        "arrow_extensions_enabled": True,  # or a UUID is mere bytes
        "page_checksum_verification": True,
    }


def _private_reader(handle: pa.NativeFile, **settings: Any) -> Any:
    reader = import_module("pyarrow._parquet").ParquetReader()
    reader.open(handle, **settings)
    return reader


def _public_reader(handle: pa.NativeFile, **settings: Any) -> Any:
    return import_module("pyarrow.parquet").ParquetFile(handle, **settings)


_PHYSICAL = {"INT32": "i4", "INT64": "i8", "FLOAT": "f4", "DOUBLE": "f8", "BOOLEAN": "?"}
_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


def column_statistics(column_chunk: Any, kind: pa.DataType, writer: str) -> ColumnStatistics | None:
    """Return what the footer says of a column in one row group, if that can be used."""
    stored = column_chunk.statistics
    if stored is None or not stored.has_min_max or (extremes := _extremes(stored, kind)) is None:
        return None
    # fastparquet gives a categorical's first and last category, whatever their order.
    if writer.startswith("fastparquet") and column_chunk.has_dictionary_page:
        return None
    low, high = extremes.to_pylist() if kind_of(kind) == "text" else to_numpy(extremes)
    if low > high:
        return None
    return ColumnStatistics(kind, extremes, stored.has_null_count and stored.null_count == 0)


def _extremes(statistics: Any, kind: pa.DataType) -> pa.Array | None:
    raw = [statistics.min_raw, statistics.max_raw]
    if kind_of(kind) == "text" and statistics.physical_type == "BYTE_ARRAY":
        try:
            return texts([bound.decode() for bound in raw])
        except UnicodeDecodeError:  # a writer may cut a long bound short, inside a letter
            return None
    if statistics.physical_type not in _PHYSICAL:
        return None
    stored = np.array(raw).astype(_PHYSICAL[statistics.physical_type])
    match kind_of(kind):
        case "integer" if pa.types.is_unsigned_integer(kind):
            return wrap(stored.view(f"u{stored.itemsize}"))
        case "integer" | "float" | "bool":
            return wrap(stored)
        case "date" if stored.itemsize == 4:
            return wrap(stored, kind=pa.date32())
        case "timestamp":
            # Parquet has no unit of seconds, so the stored unit may not be the column's.
            logical = statistics.logical_type.to_json()
            units = [unit for word, unit in _UNITS.items() if word in logical]
            return wrap(stored, kind=pa.timestamp(units[0])) if units else None
    return None


_WIDE_ROW_BITS = 8 * 52
_KEPT_FOOTER_BYTES = 1 << 22
"""How much footer, as stored, is kept between planning and reading; in memory it is larger."""


class Projection(NamedTuple):
    """Where the wanted columns lie, in all files of one schema."""

    columns: tuple[ColumnPath, ...]
    leaves: dict[int, str]
    """The index and path of each of Parquet's own columns that must be read."""
    flat: dict[str, tuple[int, pa.DataType]]
    """The leaf and type of each name that has one value in each row, and so has statistics."""
    text_leaves: list[int]

    def statistics(self, footer: Any, row_group: Any, name: str) -> ColumnStatistics | None:
        if name not in self.flat:
            return None
        leaf, kind = self.flat[name]
        return column_statistics(row_group.column(leaf), kind, footer.created_by)


class RowGroupRange(NamedTuple):
    """Consecutive row groups of a file."""

    projection: Projection
    groups: range
    start: int
    rows: int


class ParquetFormat:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._footers: dict[tuple[object, str], Any] = {}
        self._footer_bytes = 0
        self._projections: list[tuple[object, Projection]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._options,)  # without the caches

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        with file.open() as handle:
            footer, schema = read_footer(handle, file)
        question = (tuple(names), tuple(optional), schema)
        projection = next((p for known, p in self._projections[-8:] if known == question), None)
        if projection is None:
            projection = project(resolve_all(names, optional, schema, file), footer.schema)
            self._projections.append((question, projection))
        return self.plan_row_groups(file, footer, projection, self._options.pruner)

    def plan_row_groups(
        self, file: DataFile, footer: Any, projection: Projection, pruner: Pruner | None
    ) -> FilePlan:
        self._keep_footer(file, footer)
        ranges: list[RowGroupRange] = []
        skipped = []
        start = 0
        for index in range(footer.num_row_groups):
            group = footer.row_group(index)
            rows, statistics = group.num_rows, partial(projection.statistics, footer, group)
            last = ranges[-1] if ranges else None
            if rows and pruner and (reason := pruner.rules_out_rows(statistics, file.shown)):
                skipped.append((reason, rows))
            elif last and last.groups.stop == index and last.rows + rows <= source.BATCH_ROWS:
                groups = range(last.groups.start, index + 1)
                ranges[-1] = last._replace(groups=groups, rows=last.rows + rows)
            elif rows:
                ranges.append(RowGroupRange(projection, range(index, index + 1), start, rows))
            start += rows
        types = {column.name: column.type for column in projection.columns}
        return FilePlan(types, [Fragment(each.rows, each) for each in ranges], skipped)

    def read(self, file: DataFile, locator: RowGroupRange) -> Iterator[Chunk]:
        projection, groups, start, rows = locator
        with file.open() as handle:
            if (footer := self._footers.get((file.filesystem, file.path))) is None:
                footer, _ = read_footer(handle, file)
                self._keep_footer(file, footer, evict=rows < footer.num_rows)
            coded = [leaf for leaf in projection.text_leaves if _is_coded(footer, locator, leaf)]
            size = rows if rows <= _whole_rows(projection, len(coded)) else source.BATCH_ROWS
            if (most := source.batch_rows(_width(footer, locator))) < source.BATCH_ROWS:
                size = most
            which = {"batch_size": size, "row_groups": list(groups)}
            batches = read_batches(handle, file, footer, projection.leaves, coded, **which)
            found = 0
            for chunk in to_chunks(batches, projection.columns, file.shown, start, size):
                found += chunk.rows
                yield chunk
        if found != rows:
            raise pa.ArrowInvalid(f"it holds {found:,} of {rows:,} promised rows")

    def _keep_footer(self, file: DataFile, footer: Any, evict: bool = False) -> None:
        """Keep a footer if it fits; with `evict`, in place of the others.

        To parse it again for each of a file's row groups would be quadratic.
        """
        if self._footer_bytes + footer.serialized_size > _KEPT_FOOTER_BYTES:
            if not evict:
                return
            self._footers, self._footer_bytes = {}, 0
        self._footers[file.filesystem, file.path] = footer
        self._footer_bytes += footer.serialized_size


def _whole_rows(projection: Projection, coded: int) -> int:
    """Return the most rows to read at once: of narrow ones, as many bytes as a wide batch has."""
    kinds = [kind for _, kind in projection.flat.values() if pa.types.is_primitive(kind)]
    kinds += [pa.int32()] * coded
    if len(kinds) < max(1, len(projection.leaves)):
        return source.BATCH_ROWS
    return source.BATCH_ROWS * max(1, min(4, _WIDE_ROW_BITS // sum(k.bit_width for k in kinds)))


def _width(footer: Any, where: RowGroupRange) -> int:
    """Return about how many values are read of each row, counting the items of lists."""
    leaves, group = where.projection.leaves, footer.row_group(where.groups.start)
    if len(leaves) == len(where.projection.flat):
        return len(leaves)
    return int(sum(group.column(leaf).num_values for leaf in leaves) // max(1, group.num_rows))


def project(columns: tuple[ColumnPath, ...], parquet_schema: Any) -> Projection:
    paths = [leaf.path for leaf in parquet_schema]
    leaves: dict[int, str] = {}
    flat, text_leaves = {}, []
    for column in columns:
        fields = [column.field, *takewhile(lambda step: isinstance(step, str), column.steps)]
        wanted = ".".join(map(str, fields))
        # A name may hold a dot, so a path may match that is not the column's. It is read in vain.
        leaves |= {i: path for i, path in enumerate(paths) if f"{path}.".startswith(f"{wanted}.")}
        plain = len(fields) > len(column.steps) and kind_of(column.type) != "other"
        if plain and not column.extension and paths.count(wanted) == 1:
            flat[column.name] = (paths.index(wanted), column.type)
            if not column.steps and kind_of(column.type) == "text":
                text_leaves.append(paths.index(wanted))
    return Projection(columns, dict(sorted(leaves.items())), flat, text_leaves)


def _is_coded(footer: Any, where: RowGroupRange, leaf: int) -> bool:
    """Tell whether text is stored mostly as dictionary codes, which are then far faster to read.

    A writer gives up its dictionary when it grows; a plain value then takes over four bytes. Asked
    for codes, Arrow would build a dictionary of the whole row group.
    """
    chunks = [footer.row_group(group).column(leaf) for group in where.groups]
    stored = sum(chunk.total_uncompressed_size for chunk in chunks)
    return all(c.has_dictionary_page for c in chunks) and stored < 3 * where.rows + (1 << 16)
