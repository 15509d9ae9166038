"""What Delta and Iceberg have alike: a log that lists Parquet files, and their deleted rows.

The table's library reads the log. The files are then read as any others are, so that they stream in
bounded memory, on threads or on Dask.

Finds a table's column in one of its files, which may be older than a rename or an addition.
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
from scoresweep.io.arrow.convert import decoded, wrap
from scoresweep.io.arrow.types import kind_of, value_type
from scoresweep.io.column_paths import ClassStep, ColumnPath, resolve_all
from scoresweep.io.filesystem import REMOTE_REQUESTS, DataFile, FileSystem, ObjectStore
from scoresweep.io.formats.parquet import ParquetFormat, RowGroupRange, project, read_footer
from scoresweep.io.formats.protocol import FilePlan, explained
from scoresweep.io.source import Chunk, ColumnStatistics, Fragment, ReadOptions

FIELD_ID = b"PARQUET:field_id"

FindField = Callable[[pa.Field, Sequence[pa.Field]], int | None]
"""Gives the place of a table's field among those of a file, or of one of its structs."""


def place_by_id(wanted: bytes | None, fields: Sequence[pa.Field]) -> int | None:
    ids = [(field.metadata or {}).get(FIELD_ID) for field in fields]
    return ids.index(wanted) if wanted is not None and wanted in ids else None


def stored_column(
    column: ColumnPath, table: pa.Schema, file: pa.Schema, find: FindField
) -> ColumnPath | None:
    """Return the column in the file's own names and type, or None if the file lacks it."""
    ours, theirs = pa.struct(list(table)), pa.struct(list(file))
    steps: list[str | int | ClassStep] = []
    for step in (column.field, *column.steps):
        if isinstance(step, str):
            if (place := find(field := ours.field(step), list(theirs))) is None:
                return None
            steps.append(theirs.field(place).name)
            ours, theirs = field.type, theirs.field(place).type
        elif isinstance(step, int):
            steps.append(step)
            ours, theirs = _item_type(ours), _item_type(theirs)
        else:
            is_map, ours, theirs = pa.types.is_map(ours), _item_type(ours), _item_type(theirs)
            label, value = (at if is_map else find(ours[at], list(theirs)) for at in step.fields)
            if label is None or value is None:
                return None
            steps.append(ClassStep(step.name, (label, value)))
            ours, theirs = ours[step.fields[1]].type, theirs[value].type
        ours, theirs = value_type(ours), value_type(theirs)
    kind = column.type if column.extension else theirs
    return column._replace(field=str(steps[0]), steps=tuple(steps[1:]), type=kind)


def _item_type(kind: pa.DataType) -> pa.DataType:
    """Return that of the entries of a list, a map or a Spark vector."""
    return value_type(
        (kind.field("values").type if pa.types.is_struct(kind) else kind).field(0).type
    )


Places = NDArray[np.int64]

_AS_STORED = ("text", "binary", "other")


class TableFile(NamedTuple):
    """What a table's log says of one of its files. Columns are paths of fields, as (a, b)."""

    file: DataFile
    constants: Mapping[tuple[Any, ...], pa.Array]
    """The value of a column in all its rows: that of its partition."""
    extremes: Callable[[ColumnPath], tuple[pa.Array, bool] | None]
    """Bounds on a column of integers or times, and whether it is known to have no null."""
    deleted: Callable[[], Places]
    """The places of its deleted rows, in order."""


class Snapshot(NamedTuple):
    """One version of a table."""

    version: int | None
    schema: pa.Schema
    files: Sequence[TableFile]
    find_field: FindField
    default: Callable[[ColumnPath], pa.Array | None] = lambda column: None
    """The value of a column in the files that were written before it was added, if not null."""
    warnings: Sequence[str] = ()


class TablePart(NamedTuple):
    """Some row groups of one of the table's files."""

    file: DataFile
    groups: RowGroupRange
    constants: dict[str, pa.Array]
    """The one value of each name that the file does not hold."""
    widened: dict[str, pa.DataType]
    """The table's type, where the file has an older one."""
    deleted: Places


class TableFormat:
    """A subclass reads the log. Dask's workers get this class, and need no table's library."""

    def __init__(self, options: ReadOptions) -> None:
        self._options, self._parquet = options, ParquetFormat(options)

    def __reduce__(self) -> tuple[Any, ...]:
        return TableFormat, (self._options,)

    def snapshot(self, table: DataFile, version: int | None) -> Snapshot:
        raise NotImplementedError

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        with _table_errors(file):
            snapshot = self.snapshot(file, _checked(self._options.table_version))
            columns = resolve_all(names, optional, snapshot.schema, file)
            by_name, pruner = {column.name: column for column in columns}, self._options.pruner
            wanted, skipped = [], []
            for each in sorted(snapshot.files, key=lambda each: each.file.path):
                statistics = partial(_logged_statistics, each, by_name)
                if pruner and (reason := pruner.rules_out_rows(statistics, file.shown)):
                    skipped.append(reason)
                else:
                    wanted.append((each, each.deleted()))
        with ThreadPoolExecutor(REMOTE_REQUESTS) as pool:
            each_of = pool.map if file.filesystem.remote else map
            plans = list(each_of(lambda each: self._plan_file(snapshot, columns, *each), wanted))
        return FilePlan(
            {column.name: column.type for column in columns},
            [fragment for plan in plans for fragment in plan.fragments],
            [rows for plan in plans for rows in plan.skipped_rows],
            skipped,
            snapshot.version,
            snapshot.warnings,
        )

    def _plan_file(
        self, snapshot: Snapshot, columns: Sequence[ColumnPath], logged: TableFile, deleted: Places
    ) -> FilePlan:
        file, stored, constants, widened = logged.file, [], {}, {}
        with explained(file), file.open() as handle:
            footer, schema = read_footer(handle, file)
        for column in columns:
            if (value := logged.constants.get((column.field, *column.steps))) is not None:
                constants[column.name] = value
            elif own := stored_column(column, snapshot.schema, schema, snapshot.find_field):
                stored.append(own)
                if own.type != column.type and kind_of(column.type) not in _AS_STORED:
                    widened[column.name] = column.type
            else:
                default = snapshot.default(column)
                constants[column.name] = pa.nulls(1, column.type) if default is None else default
        projection = project(tuple(stored), footer.schema)
        # Statistics count deleted rows, and compare in the file's type.
        pruner = None if len(deleted) or widened else self._options.pruner
        plan, fragments = self._parquet.plan_row_groups(file, footer, projection, pruner), []
        for _, groups in plan.fragments:
            gone = deleted[slice(*deleted.searchsorted([groups.start, groups.start + groups.rows]))]
            if rows := groups.rows - len(gone):
                fragments.append(Fragment(rows, TablePart(file, groups, constants, widened, gone)))
        return plan._replace(fragments=fragments)

    def read(self, file: DataFile, locator: TablePart) -> Iterator[Chunk]:
        own, groups, constants, widened, deleted = locator
        with explained(own):
            for chunk in self._parquet.read(own, groups):
                for name, kind in widened.items():
                    chunk.columns[name] = decoded(chunk.columns[name]).cast(kind)
                for name, value in constants.items():
                    chunk.columns[name] = _repeated(value, chunk.rows)
                gone = deleted[
                    slice(*deleted.searchsorted([chunk.start, chunk.start + chunk.rows]))
                ]
                if not len(gone):
                    yield chunk
                elif len(gone) < chunk.rows:
                    keep = np.ones(chunk.rows, bool)
                    keep[gone - chunk.start] = False
                    yield chunk.only(keep, list(chunk.columns))


def _repeated(value: pa.Array, rows: int) -> pa.Array:
    zeros = wrap(np.zeros(rows, np.int32))
    if kind_of(value.type) == "text" and not value.null_count:
        return pa.DictionaryArray.from_arrays(zeros, value, safe=False)
    return value.take(zeros)


def _logged_statistics(
    logged: TableFile, columns: Mapping[str, ColumnPath], name: str
) -> ColumnStatistics | None:
    if (column := columns.get(name)) is None or column.extension:
        return None
    if (value := logged.constants.get((column.field, *column.steps))) is not None:
        if value.null_count or kind_of(value.type) in ("binary", "other"):
            return None
        return ColumnStatistics(value_type(value.type), pa.concat_arrays([value, value]), True)
    # A log cuts the bounds of text short, and those of floats may be of a narrower type.
    if kind_of(column.type) not in ("integer", "date", "timestamp"):
        return None
    found = logged.extremes(column)
    return found and ColumnStatistics(column.type, *found)


def _checked(version: Any) -> int | None:
    if version is None:
        return None
    if (
        isinstance(version, bool)
        or not isinstance(version, Integral)
        or not 0 <= int(version) < 2**63
    ):
        raise InputError(f"table_version must be a whole number, at least 0, not {version!r}.")
    return int(version)


def located(location: str, table: DataFile) -> DataFile:
    """Return a file that a log names in full. In the table's store, it has the same credentials."""
    filesystem = table.filesystem
    if not is_remote(location):
        local = FileSystem("/") if filesystem.remote else filesystem
        path = (
            "/" + location.removeprefix("file:").lstrip("/")
            if location[:5] == "file:"
            else location
        )
        return DataFile(local, path, "Parquet", {}, {})
    uri = Uri(location)
    store = filesystem.beside(uri) if isinstance(filesystem, ObjectStore) else ObjectStore(uri)
    return DataFile(store, store.path_of(uri.key), "Parquet", {}, {})


@contextmanager
def _table_errors(table: DataFile) -> Iterator[None]:
    """Word the failures of a table's library, which are of many types."""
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
