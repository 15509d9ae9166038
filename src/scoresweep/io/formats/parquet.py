"""Parquet files: planned from their footers, and read by row groups in bounded memory."""

from base64 import b64decode
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoresweep.io import source
from scoresweep.io.arrow.convert import texts, to_numpy, wrap
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.column_paths import ColumnPath, resolve, resolve_all
from scoresweep.io.filesystem import DataFile, FileSystem
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.source import Chunk, ColumnStatistics, Fragment, Pruner, ReadOptions, to_chunks

# Without a buffer, Arrow reads a whole column chunk at once. A page that is larger than the buffer
# bypasses it, so a small buffer copies least. In an object store, each refill is a request.
_LOCAL_BUFFER_BYTES = 1 << 14
_REMOTE_BUFFER_BYTES = 1 << 23
_KEPT_FOOTER_BYTES = 1 << 22
"""How much footer, as stored, is kept between planning and reading. In memory it is larger."""
_KEPT_PROJECTIONS = 8
_PROBE_ROWS = 1 << 12
_WIDE_ROW_BITS = 8 * 52
"""Rows that are a half, a third or a quarter as wide are read in longer chunks."""
_PHYSICAL_DTYPES = {"INT32": "i4", "INT64": "i8", "FLOAT": "f4", "DOUBLE": "f8", "BOOLEAN": "?"}
_INSTANT = pa.timestamp("us", "UTC")
_TIME_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


class Projection(NamedTuple):
    """Where the wanted columns lie, in all files of one schema.

    A leaf is one of Parquet's own columns. A nested field is stored as several.
    """

    columns: tuple[ColumnPath, ...]
    leaves: list[int]
    """The index of each leaf that must be read."""
    flat: dict[str, tuple[int, pa.DataType]]
    """The leaf and type of each name that has one value in each row, and so has statistics."""
    text_leaves: list[int]
    """The leaves of plain columns of text, which can be read as codes."""
    byte_leaves: list[int]
    """All leaves of text or bytes."""


class RowGroupRange(NamedTuple):
    """Consecutive row groups of a file."""

    projection: Projection
    groups: range
    start: int
    """The index in the file of their first row."""
    rows: int


class ParquetFormat:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._footers: dict[tuple[FileSystem, str], pq.FileMetaData] = {}
        self._footer_bytes = 0
        self._projections: deque[tuple[object, Projection]] = deque(maxlen=_KEPT_PROJECTIONS)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._options,)  # The caches stay behind.

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        footer, schema = read_footer(file)
        # The files of a dataset mostly have one schema, and then share one projection.
        request = (tuple(names), tuple(optional), schema)
        recent = list(self._projections)  # Other threads may add to it.
        projection = next((known for asked, known in recent if asked == request), None)
        if projection is None:
            projection = project(resolve_all(names, optional, schema, file), footer.schema)
            self._projections.append((request, projection))
        return self.plan_row_groups(file, footer, projection, self._options.pruner)

    def plan_row_groups(
        self, file: DataFile, footer: pq.FileMetaData, projection: Projection, pruner: Pruner | None
    ) -> FilePlan:
        """Leave out the row groups that the pruner rules out, and put small ones together."""
        self._keep_footer(file, footer)
        ranges: list[RowGroupRange] = []
        skipped = []
        start = 0
        for index in range(footer.num_row_groups):
            group = footer.row_group(index)
            rows = group.num_rows
            statistics = partial(_column_statistics, projection, footer, group)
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
        types |= dict.fromkeys(self._unmarked_instants(footer, projection), _INSTANT)
        return FilePlan(types, [Fragment(part.rows, part) for part in ranges], skipped)

    def read(self, file: DataFile, locator: RowGroupRange) -> Iterator[Chunk]:
        projection, _, start, rows = locator
        rows_read = 0
        with file.open() as handle:
            footer = self._footers.get((file.filesystem, file.path))
            if footer is None:
                footer = _open_reader(handle, file).metadata
                self._keep_footer(file, footer, evict=rows < footer.num_rows)
            coded = [leaf for leaf in projection.text_leaves if _is_coded(footer, locator, leaf)]
            size = _chunk_rows(footer, locator, len(coded))
            reader = _open_reader(handle, file, footer, coded)
            batches = _batches(reader, footer, locator, size, coded)
            instants = self._unmarked_instants(footer, projection)
            for chunk in to_chunks(batches, projection.columns, file.shown, start, size):
                for name in instants:
                    chunk.columns[name] = chunk.columns[name].view(_INSTANT)
                rows_read += chunk.rows
                yield chunk
        if rows_read != rows:
            raise pa.ArrowInvalid(f"it holds {rows_read:,} of {rows:,} promised rows")

    def _unmarked_instants(self, footer: pq.FileMetaData, projection: Projection) -> list[str]:
        """Return the columns that are in UTC, and that Arrow would give as clock times."""
        if self._options.zone is None:
            return []
        return [
            name
            for name, (leaf, _) in projection.flat.items()
            if footer.schema.column(leaf).physical_type == "INT96" and _int96_is_utc(footer, name)
        ]

    def _keep_footer(self, file: DataFile, footer: pq.FileMetaData, evict: bool = False) -> None:
        """Keep a footer if it fits; with `evict`, in place of the others.

        To parse it again for each of a file's row groups would take quadratic time.
        """
        if self._footer_bytes + footer.serialized_size > _KEPT_FOOTER_BYTES:
            if not evict:
                return
            self._footers = {}
            self._footer_bytes = 0
        self._footers[file.filesystem, file.path] = footer
        self._footer_bytes += footer.serialized_size


def _int96_is_utc(footer: pq.FileMetaData, name: str) -> bool:
    """That type names no zone. Spark and Hive store instants in it, and Impala clock times."""
    arrow_schema = (footer.metadata or {}).get(b"ARROW:schema")
    if arrow_schema is None:
        return not (footer.created_by or "").startswith("impala")
    schema = pa.ipc.read_schema(pa.py_buffer(b64decode(arrow_schema)))
    return resolve(name, schema, "the file's Arrow schema").type.tz is not None


def read_footer(file: DataFile) -> tuple[pq.FileMetaData, pa.Schema]:
    """Return a file's footer and its Arrow schema."""
    with file.open() as handle:
        reader = _open_reader(handle, file)
        return reader.metadata, reader.schema_arrow


def _open_reader(
    handle: pa.NativeFile,
    file: DataFile,
    footer: pq.FileMetaData | None = None,
    coded_leaves: Sequence[int] = (),
) -> pq.ParquetReader:
    # `ParquetFile` wraps this class, and indexes every column's path each time that it is opened.
    # That made a run on small files 10% slower with 12 columns, and 35% slower with 500.
    reader = pq.ParquetReader()
    reader.open(
        handle,
        metadata=footer,
        read_dictionary=coded_leaves or None,
        buffer_size=_REMOTE_BUFFER_BYTES if file.filesystem.remote else _LOCAL_BUFFER_BYTES,
        pre_buffer=False,  # It would read ahead without bound.
        coerce_int96_timestamp_unit="us",  # Nanoseconds wrap outside 1677-2262.
        arrow_extensions_enabled=True,  # Without them, a UUID is mere bytes.
        page_checksum_verification=True,
    )
    return reader


def project(columns: tuple[ColumnPath, ...], parquet_schema: pq.ParquetSchema) -> Projection:
    """Find the leaves that hold these columns."""
    paths = [leaf.path for leaf in parquet_schema]
    leaves = set()
    flat = {}
    text_leaves = []
    for column in columns:
        struct_steps = list(takewhile(lambda step: isinstance(step, str), column.steps))
        wanted = ".".join(map(str, [column.field, *struct_steps]))
        # A name may hold a dot, so a path may match that is not the column's. It is read in vain.
        for leaf, path in enumerate(paths):
            if path == wanted or path.startswith(f"{wanted}."):
                leaves.add(leaf)
        is_scalar = len(struct_steps) == len(column.steps) and kind_of(column.type) != "other"
        if is_scalar and not column.extension and paths.count(wanted) == 1:
            flat[column.name] = (paths.index(wanted), column.type)
            if not column.steps and kind_of(column.type) == "text":
                text_leaves.append(paths.index(wanted))
    byte_leaves = [
        leaf for leaf in sorted(leaves) if parquet_schema.column(leaf).physical_type == "BYTE_ARRAY"
    ]
    return Projection(columns, sorted(leaves), flat, text_leaves, byte_leaves)


def _batches(
    reader: pq.ParquetReader,
    footer: pq.FileMetaData,
    part: RowGroupRange,
    most_rows: int,
    coded_leaves: Sequence[int],
) -> Iterator[pa.RecordBatch]:
    """Read some row groups, in batches that are shorter where they have long text."""
    leaves = part.projection.leaves
    text_chunks = [
        footer.row_group(group).column(leaf)
        for leaf in part.projection.byte_leaves
        if leaf not in coded_leaves
        for group in part.groups
    ]
    if text_chunks:
        stored_bytes = sum(chunk.total_uncompressed_size for chunk in text_chunks)
        most_rows = min(most_rows, source.rows_of_text(part.rows, stored_bytes))
    # Text that repeats is larger than it is stored, by a factor that only reading some will tell.
    may_repeat = part.rows > 2 * _PROBE_ROWS and any(map(_may_repeat, text_chunks))
    size = min(most_rows, _PROBE_ROWS) if may_repeat else most_rows
    for batch in reader.iter_batches(size, list(part.groups), leaves, use_threads=False):
        if may_repeat:
            fitting = source.rows_of_text(batch.num_rows, source.text_bytes(batch.columns))
            reader.set_batch_size(min(most_rows, fitting))
        yield batch


def _may_repeat(chunk: pq.ColumnChunkMetaData) -> bool:
    """Tell whether text has a dictionary, or is stored as its differences from the text before."""
    return bool(chunk.has_dictionary_page) or "DELTA_BYTE_ARRAY" in chunk.encodings


def _is_coded(footer: pq.FileMetaData, part: RowGroupRange, leaf: int) -> bool:
    """Tell whether text is stored mostly as dictionary codes, which are then far faster to read.

    A writer gives up its dictionary when it grows, and a plain value then takes over four bytes.
    Asked for the codes of such text, Arrow would build a dictionary of the whole row group.
    """
    chunks = [footer.row_group(group).column(leaf) for group in part.groups]
    stored_bytes = sum(chunk.total_uncompressed_size for chunk in chunks)
    is_small = stored_bytes < 3 * part.rows + (1 << 16)
    return is_small and all(chunk.has_dictionary_page for chunk in chunks)


def _chunk_rows(footer: pq.FileMetaData, part: RowGroupRange, coded_leaves: int) -> int:
    """Return how many rows to read at a time."""
    wide_rows = source.batch_rows(_values_per_row(footer, part))
    if wide_rows < source.BATCH_ROWS:
        return wide_rows
    if part.rows <= _most_rows_read_whole(part.projection, coded_leaves):
        return part.rows
    return source.BATCH_ROWS


def _values_per_row(footer: pq.FileMetaData, part: RowGroupRange) -> int:
    """Return about how many values are read of each row, counting the items of lists."""
    leaves = part.projection.leaves
    if len(leaves) == len(part.projection.flat):
        return len(leaves)
    group = footer.row_group(part.groups.start)
    return int(sum(group.column(leaf).num_values for leaf in leaves) // max(1, group.num_rows))


def _most_rows_read_whole(projection: Projection, coded_leaves: int) -> int:
    """Return how many narrow rows take as many bytes as a usual chunk of wide ones."""
    widths = [kind.bit_width for _, kind in projection.flat.values() if pa.types.is_primitive(kind)]
    widths += [pa.int32().bit_width] * coded_leaves
    if not widths or len(widths) < len(projection.leaves):  # Some leaf has no fixed width.
        return source.BATCH_ROWS
    return source.BATCH_ROWS * max(1, min(4, _WIDE_ROW_BITS // int(sum(widths))))


def _column_statistics(
    projection: Projection, footer: pq.FileMetaData, group: pq.RowGroupMetaData, name: str
) -> ColumnStatistics | None:
    """Return what the footer says of a column in one row group, if that can be trusted."""
    if name not in projection.flat:
        return None
    leaf, kind = projection.flat[name]
    column_chunk = group.column(leaf)
    stored = column_chunk.statistics
    if stored is None or not stored.has_min_max:
        return None
    # fastparquet gives a categorical's first and last category, whatever their order.
    if footer.created_by.startswith("fastparquet") and column_chunk.has_dictionary_page:
        return None
    extremes = _extremes(stored, kind)
    if extremes is None:
        return None
    low, high = extremes.to_pylist() if kind_of(kind) == "text" else to_numpy(extremes)
    if low > high:
        return None
    return ColumnStatistics(kind, extremes, stored.has_null_count and stored.null_count == 0)


def _extremes(statistics: pq.Statistics, kind: pa.DataType) -> pa.Array | None:
    """Return the least and the greatest value, from their stored form."""
    raw = [statistics.min_raw, statistics.max_raw]
    if kind_of(kind) == "text" and statistics.physical_type == "BYTE_ARRAY":
        try:
            return texts([bound.decode() for bound in raw])
        except UnicodeDecodeError:  # A writer may cut a long bound short, inside a letter.
            return None
    if statistics.physical_type not in _PHYSICAL_DTYPES:
        return None
    stored = np.array(raw).astype(_PHYSICAL_DTYPES[statistics.physical_type])
    match kind_of(kind):
        case "integer" if pa.types.is_unsigned_integer(kind):
            return wrap(stored.view(f"u{stored.itemsize}"))
        case "integer" | "float" | "bool":
            return wrap(stored)
        case "date" if stored.itemsize == 4:
            return wrap(stored, kind=pa.date32())
        case "timestamp":
            # Parquet has no unit of seconds, so the stored unit may not be the column's.
            logical_type = statistics.logical_type.to_json()
            units = [unit for word, unit in _TIME_UNITS.items() if word in logical_type]
            return wrap(stored, kind=pa.timestamp(units[0], kind.tz)) if units else None
    return None
