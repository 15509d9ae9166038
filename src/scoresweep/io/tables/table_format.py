"""What Delta and Iceberg have in common: a log that lists Parquet files, and their deleted rows.

The table's library reads the log. The files are then read as any others are, so that they stream in
bounded memory, on threads or on Dask. A file may be older than a change to the table's columns, so
each column is looked up in each file.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import Error, InputError
from scoresweep.core.uris import Uri, is_remote, is_store_failure
from scoresweep.io.arrow.convert import decoded, nulls, wrap
from scoresweep.io.arrow.types import is_spark_vector, kind_of, value_type
from scoresweep.io.column_paths import ClassStep, ColumnPath, Step, resolve_all
from scoresweep.io.filesystem import REMOTE_REQUESTS, DataFile, FileSystem, ObjectStore
from scoresweep.io.formats.parquet import ParquetFormat, RowGroupRange, project, read_footer
from scoresweep.io.formats.protocol import FilePlan, explained
from scoresweep.io.source import Chunk, ColumnStatistics, Fragment, ReadOptions

FIELD_ID = b"PARQUET:field_id"
_NEVER_WIDENED = ("text", "binary", "other")

RowIndices = NDArray[np.int64]
FieldPath = tuple[Any, ...]
FindField = Callable[[pa.Field, Sequence[pa.Field]], int | None]
"""Gives the index of a table's field among those of a file, or of one of the file's structs."""


class TableFile(NamedTuple):
    """What a table's log says of one of its files."""

    file: DataFile
    constants: Mapping[tuple[Any, ...], pa.Array]
    """The value of each partition column, by its path of fields, such as ("a", "b")."""
    extremes: Callable[[ColumnPath], tuple[pa.Array, bool] | None]
    """Gives the bounds of a column of integers or times, and whether it surely has no null."""
    deleted: Callable[[], RowIndices]
    """Gives the indices of its deleted rows, in order."""

    def constant(self, column: ColumnPath) -> pa.Array | None:
        return self.constants.get((column.field, *column.steps))


class Snapshot(NamedTuple):
    """One version of a table."""

    version: int | None
    schema: pa.Schema
    files: Sequence[TableFile]
    find_field: FindField
    default: Callable[[FieldPath], pa.Array | None] = lambda path: None
    """Gives a field's value in the files that were written before it was added, if not null."""
    warnings: Sequence[str] = ()
    column_warnings: Mapping[tuple[Any, ...], str] = {}
    """The warnings that apply only if a column is read, by its path of fields."""


class _Conversion(NamedTuple):
    """How an array of a file becomes that of the table."""

    type: pa.DataType | None = None
    """The table's type, where the file has an older one."""
    default: pa.Array | None = None
    """The value of a field that the file lacks. The array is then the struct that would hold it."""
    fields: Sequence[tuple[str, int | None, "_Conversion"]] = ()
    """For a struct: each of the table's fields, with its index in the file, or None."""

    def __call__(self, array: pa.Array) -> pa.Array:
        if self.default is not None:
            return self.default.take(wrap(np.zeros(len(array), np.int32), nulls(array)))
        if self.fields:
            stored = array.flatten()
            children = [
                convert(array if index is None else stored[index])
                for _, index, convert in self.fields
            ]
            names = [name for name, _, _ in self.fields]
            return pa.StructArray.from_arrays(children, names, mask=array.is_null())
        return array if self.type is None else decoded(array).cast(self.type)


class _TablePart(NamedTuple):
    """Some row groups of one of the table's files."""

    file: DataFile
    groups: RowGroupRange
    constants: dict[str, pa.Array]
    """The one value of each name that the file does not hold."""
    conversions: dict[str, _Conversion]
    deleted: RowIndices


class TableFormat:
    """A subclass reads the log. Dask's workers get this class, and so need no table's library."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._parquet = ParquetFormat(options)

    def __reduce__(self) -> tuple[Any, ...]:
        return TableFormat, (self._options,)

    def snapshot(self, table: DataFile, version: int | None) -> Snapshot:
        """Read the log, as of a version or else the current one."""
        raise NotImplementedError

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        pruner = self._options.pruner
        wanted_files = []
        skipped_files = []
        with _table_errors(file):
            snapshot = self._pinned_snapshot(file)
            columns = resolve_all(names, optional, snapshot.schema, file)
            by_name = {column.name: column for column in columns}
            for logged in sorted(snapshot.files, key=lambda logged: logged.file.path):
                statistics = partial(_logged_statistics, logged, by_name)
                if pruner and (reason := pruner.rules_out_rows(statistics, file.shown)):
                    skipped_files.append(reason)
                else:
                    wanted_files.append(logged)
            deletions = [logged.deleted() for logged in wanted_files]

        plan_file = partial(self._plan_file, snapshot, columns)
        if file.filesystem.remote:
            with ThreadPoolExecutor(REMOTE_REQUESTS) as pool:
                plans = list(pool.map(plan_file, wanted_files, deletions))
        else:
            plans = list(map(plan_file, wanted_files, deletions))
        return FilePlan(
            types={column.name: column.type for column in columns},
            fragments=[fragment for plan in plans for fragment in plan.fragments],
            skipped_rows=[rows for plan in plans for rows in plan.skipped_rows],
            skipped_files=skipped_files,
            version=snapshot.version,
            warnings=[*snapshot.warnings, *_column_warnings(snapshot, columns)],
        )

    def _pinned_snapshot(self, table: DataFile) -> Snapshot:
        """Return the version that is asked for, as the first read of it found it."""
        snapshots = self._options.pins.snapshots
        version = _checked_version(self._options.table_version)
        request = (table.filesystem.recorded(table.path), version)
        if request not in snapshots:
            snapshots[request] = self.snapshot(table, version)
        snapshot: Snapshot = snapshots[request]
        return snapshot

    def _plan_file(
        self,
        snapshot: Snapshot,
        columns: Sequence[ColumnPath],
        logged: TableFile,
        deleted: RowIndices,
    ) -> FilePlan:
        file = logged.file
        with explained(file):
            footer, schema = read_footer(file)
        stored_columns = []
        constants = {}
        conversions = {}
        for column in columns:
            path = (column.field, *column.steps)
            if (value := logged.constant(column)) is not None:
                constants[column.name] = value
            elif stored := _stored_column(column, snapshot.schema, schema, snapshot.find_field):
                stored_columns.append(stored)
                if conversion := _conversion(snapshot, path, column.type, stored.type):
                    conversions[column.name] = conversion
            else:
                parent = _stored_parent(column, snapshot, schema)
                depth = 0 if parent is None else 1 + len(parent.steps)
                default = _default(snapshot, path, depth)
                if parent is None or default is None:
                    constants[column.name] = (
                        pa.nulls(1, column.type) if default is None else default
                    )
                else:
                    stored_columns.append(parent)
                    conversions[column.name] = _Conversion(default=default)

        projection = project(tuple(stored_columns), footer.schema)
        # A footer's statistics count deleted rows, and compare in the file's type.
        pruner = None if len(deleted) or conversions else self._options.pruner
        plan = self._parquet.plan_row_groups(file, footer, projection, pruner)
        fragments = []
        for _, groups in plan.fragments:
            part = _TablePart(
                file, groups, constants, conversions, _within(deleted, groups.start, groups.rows)
            )
            if rows := groups.rows - len(part.deleted):
                fragments.append(Fragment(rows, part))
        return plan._replace(fragments=fragments)

    def read(self, file: DataFile, locator: _TablePart) -> Iterator[Chunk]:
        with explained(locator.file):
            for chunk in self._parquet.read(locator.file, locator.groups):
                for name, convert in locator.conversions.items():
                    chunk.columns[name] = convert(chunk.columns[name])
                for name, value in locator.constants.items():
                    chunk.columns[name] = _repeated(value, chunk.rows)
                deleted = _within(locator.deleted, chunk.start, chunk.rows)
                if not len(deleted):
                    yield chunk
                elif len(deleted) < chunk.rows:
                    keep = np.ones(chunk.rows, bool)
                    keep[deleted - chunk.start] = False
                    yield chunk.only(keep, list(chunk.columns))


def _column_warnings(snapshot: Snapshot, columns: Sequence[ColumnPath]) -> Iterator[str]:
    for path, warning in snapshot.column_warnings.items():
        if any((column.field, *column.steps)[: len(path)] == path for column in columns):
            yield warning


def parquet_file(filesystem: FileSystem, path: str) -> DataFile:
    """Return one of a table's files. Its folders' names are no partition keys."""
    return DataFile(filesystem, path, "Parquet", {}, {})


def located(location: str, table: DataFile) -> DataFile:
    """Return a file that a log names in full. In the table's store, it has the same credentials."""
    filesystem = table.filesystem
    if is_remote(location):
        uri = Uri(location)
        if isinstance(filesystem, ObjectStore):
            store = filesystem.store_of(uri)
        else:
            store = ObjectStore(uri)
        return parquet_file(store, store.path_of(uri.key))
    if location.startswith("file:"):
        location = "/" + location.removeprefix("file:").lstrip("/")
    return parquet_file(FileSystem("/") if filesystem.remote else filesystem, location)


def has_field_ids(fields: Sequence[pa.Field]) -> bool:
    return any(FIELD_ID in (field.metadata or {}) for field in fields)


def index_by_id(field_id: bytes | None, fields: Sequence[pa.Field]) -> int | None:
    ids = [(field.metadata or {}).get(FIELD_ID) for field in fields]
    return ids.index(field_id) if field_id is not None and field_id in ids else None


def _stored_column(
    column: ColumnPath, table_schema: pa.Schema, file_schema: pa.Schema, find_field: FindField
) -> ColumnPath | None:
    """Return the column in the file's own names and type, or None if the file lacks it."""
    table_type = pa.struct(list(table_schema))
    file_type = pa.struct(list(file_schema))
    steps: list[Step] = []
    for step in (column.field, *column.steps):
        if isinstance(step, str):
            table_field = table_type.field(step)
            index = find_field(table_field, list(file_type))
            if index is None:
                return None
            steps.append(file_type.field(index).name)
            table_type = table_field.type
            file_type = file_type.field(index).type
        elif isinstance(step, int):
            steps.append(step)
            table_type = _item_type(table_type)
            file_type = _item_type(file_type)
        else:
            table_entry = _item_type(table_type)
            file_entry = _item_type(file_type)
            class_index: int | None = step.fields[0]
            value_index: int | None = step.fields[1]
            if not pa.types.is_map(table_type):  # A struct's fields may have moved.
                class_index = find_field(table_entry[class_index], list(file_entry))
                value_index = find_field(table_entry[value_index], list(file_entry))
            if class_index is None or value_index is None:
                return None
            steps.append(ClassStep(step.name, (class_index, value_index)))
            table_type = table_entry[step.fields[1]].type
            file_type = file_entry[value_index].type
        table_type = value_type(table_type)
        file_type = value_type(file_type)
    kind = column.type if column.extension else file_type
    return column._replace(field=str(steps[0]), steps=tuple(steps[1:]), type=kind)


def _conversion(
    snapshot: Snapshot, path: FieldPath, table_type: pa.DataType, file_type: pa.DataType
) -> _Conversion | None:
    """Return how a field that a file has must be changed, if at all."""
    if isinstance(table_type, pa.StructType) and not is_spark_vector(table_type):
        fields = []
        for field in table_type:
            index = snapshot.find_field(field, list(file_type))
            field_path = (*path, field.name)
            if index is None:
                default = _default(snapshot, field_path, len(path))
                inner = _Conversion(default=pa.nulls(1, field.type) if default is None else default)
            else:
                stored_type = file_type.field(index).type
                inner = _conversion(snapshot, field_path, field.type, stored_type) or _Conversion()
            fields.append((field.name, index, inner))
        return _Conversion(fields=fields)
    if file_type != table_type and kind_of(table_type) not in _NEVER_WIDENED:
        return _Conversion(type=table_type)
    return None


def _stored_parent(
    column: ColumnPath, snapshot: Snapshot, file_schema: pa.Schema
) -> ColumnPath | None:
    """Return the innermost field on the way to a column that the file has, if it has any."""
    for depth in reversed(range(len(column.steps))):
        parent = column._replace(steps=column.steps[:depth], extension=None)
        if stored := _stored_column(parent, snapshot.schema, file_schema, snapshot.find_field):
            return stored
    return None


def _default(snapshot: Snapshot, path: FieldPath, stored_depth: int) -> pa.Array | None:
    """Return the default of a field, of whose path a file has only so many steps.

    A struct that was added with no default of its own is null, and so are all its fields.
    """
    added_structs = (path[:depth] for depth in range(stored_depth + 1, len(path)))
    if any(snapshot.default(struct) is None for struct in added_structs):
        return None
    return snapshot.default(path)


def _item_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of the entries of a list, a map or a Spark vector."""
    list_type = kind.field("values").type if pa.types.is_struct(kind) else kind
    return value_type(list_type.field(0).type)


def _within(indices: RowIndices, start: int, rows: int) -> RowIndices:
    """Return those of the ordered indices that lie in a range of rows."""
    first, stop = indices.searchsorted([start, start + rows])
    return indices[first:stop]


def _repeated(value: pa.Array, rows: int) -> pa.Array:
    zeros = wrap(np.zeros(rows, np.int32))
    if kind_of(value.type) == "text" and not value.null_count:
        return pa.DictionaryArray.from_arrays(zeros, value, safe=False)
    return value.take(zeros)


def _logged_statistics(
    logged: TableFile, columns: Mapping[str, ColumnPath], name: str
) -> ColumnStatistics | None:
    """Return what the log says of a column in one file, if that can be trusted."""
    column = columns.get(name)
    if column is None or column.extension:
        return None
    if (value := logged.constant(column)) is not None:
        if value.null_count or kind_of(value.type) in ("binary", "other"):
            return None
        return ColumnStatistics(value_type(value.type), pa.concat_arrays([value, value]), True)
    # A log cuts the bounds of text short, and those of floats may be of a narrower type.
    if kind_of(column.type) not in ("integer", "date", "timestamp"):
        return None
    bounds = logged.extremes(column)
    if bounds is None:
        return None
    extremes, complete = bounds
    return ColumnStatistics(column.type, extremes, complete)


def _checked_version(version: Any) -> int | None:
    if version is None:
        return None
    is_whole = isinstance(version, Integral) and not isinstance(version, bool)
    if not (is_whole and 0 <= int(version) < 2**63):
        raise InputError(f"table_version must be a whole number, at least 0, not {version!r}.")
    return int(version)


@contextmanager
def _table_errors(table: DataFile) -> Iterator[None]:
    """Turn the failures of a table's library, which are of many types, into our errors."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        if table.filesystem.remote and is_store_failure(error):
            raise table.filesystem.failure(table.path, error) from None
        reason = table.filesystem.scrub(str(error))[:500]
        raise InputError(
            f"Cannot read {table.shown} as a table in the {table.format} format: {reason}. Check "
            "the path and table_version (--table-version); old versions may have been cleaned up."
        ) from None
