"""Iceberg tables, whose manifests `pyiceberg` reads."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cache, partial
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import LocalFileSystem
from pyiceberg.exceptions import ValidationError
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO, schema_to_pyarrow
from pyiceberg.manifest import DataFile as ManifestEntry
from pyiceberg.manifest import FileFormat
from pyiceberg.schema import Schema
from pyiceberg.table import DataScan, FileScanTask
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil
from pyiceberg.table.puffin import PuffinFile
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import NestedField, StructType

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import to_numpy, wrap
from scoresweep.io.arrow.layouts import as_meant, extension_of
from scoresweep.io.arrow.types import value_type
from scoresweep.io.column_paths import ColumnPath
from scoresweep.io.filesystem import DataFile, FileSystem, ObjectStore
from scoresweep.io.tables.table_format import (
    FIELD_ID,
    FieldPath,
    RowIndices,
    Snapshot,
    TableFile,
    TableFormat,
    has_field_ids,
    index_by_id,
    located,
)

_NUMBERED_METADATA = re.compile(r"v?(?P<number>\d+)(-.*|\.gz)?\.metadata\.json(\.gz)?")
_REWRITE = "Rewrite its data files as Parquet, or from Python pass a query on it."


class IcebergFormat(TableFormat):
    def snapshot(self, table: DataFile, version: int | None) -> Snapshot:
        metadata, default_structs = _read_metadata(table)
        if version is not None and metadata.snapshot_by_id(version) is None:
            latest = ", ".join(str(snapshot.snapshot_id) for snapshot in metadata.snapshots[-5:])
            raise InputError(
                f"The Iceberg table {table.shown} has no snapshot {version}. Give table_version "
                f"(--table-version) the id of one; its latest are: {latest or 'none'}."
            )
        scan = DataScan(metadata, _TableFileIO(table), snapshot_id=version)
        try:
            tasks = list(scan.plan_files())
        except ValueError as error:
            if "equality deletes" not in str(error):
                raise
            raise InputError(
                f"The Iceberg table {table.shown} has equality deletes, which pyiceberg cannot "
                f"apply. {_REWRITE}"
            ) from None
        schema = scan.projection()
        snapshot = scan.snapshot()
        manifests = _Manifests(table, metadata, schema, default_structs)
        return Snapshot(
            version=snapshot.snapshot_id if snapshot else None,
            schema=schema_to_pyarrow(schema),
            files=[manifests.table_file(task) for task in tasks],
            find_field=partial(_find_field, dict(_mapped_names(metadata.name_mapping() or ()))),
            default=manifests.default,
            warnings=_later_metadata_warnings(table) if version is None else (),
            column_warnings=_renamed_column_warnings(table, metadata) if version is None else {},
        )


def _read_metadata(table: DataFile) -> tuple[TableMetadata, set[int]]:
    """Return the metadata, and the ids of the structs whose default is not null."""
    default_structs = set()

    def without_nested_default(node: dict[str, Any]) -> dict[str, Any]:
        """pyiceberg refuses the default of a struct, which is `{}`, and stands for its fields'."""
        if isinstance(node.get("type"), dict) and node["type"].get("type") == "struct":
            node.pop("write-default", None)
            if node.pop("initial-default", None) is not None:
                default_structs.add(node["id"])
        return node

    is_compressed = table.path.lower().endswith((".gz", ".gz.metadata.json"))
    with pa.input_stream(table.open(), compression="gzip" if is_compressed else None) as stream:
        text = stream.read().decode()
    try:
        text = json.dumps(json.loads(text, object_hook=without_nested_default))
        return TableMetadataUtil.parse_raw(text), default_structs
    except (
        ValidationError,
        json.JSONDecodeError,
    ):  # Its message quotes the file, which may be a log.
        raise ValueError("it is not a table's metadata file, or is damaged") from None


class _TableFileIO(PyArrowFileIO):
    """Reads manifests with the table's own credentials, and none of its properties."""

    def __init__(self, table: DataFile) -> None:
        super().__init__()
        self._table = table

    def new_input(self, location: str) -> PyArrowFile:
        file = located(location, self._table)
        if isinstance(file.filesystem, ObjectStore):
            return PyArrowFile(location, file.path, file.filesystem.store)
        return PyArrowFile(location, file.path, LocalFileSystem())


class _Manifests:
    """What the manifests say of each file, in Arrow's terms."""

    def __init__(
        self, table: DataFile, metadata: TableMetadata, schema: Schema, default_structs: Set[int]
    ) -> None:
        self._table = table
        self._default_structs = default_structs
        self._partition_specs = metadata.specs()
        self._fields = dict(_fields_by_path(schema.fields))
        self._paths_by_id = {field.field_id: path for path, field in self._fields.items()}
        self._read_deletes = cache(_read_deletes)  # One file of deletes may serve many of data.

    def table_file(self, task: FileScanTask) -> TableFile:
        entry = task.file
        file = self._located(entry, [FileFormat.PARQUET])
        constants = {}
        for index, partition in enumerate(self._partition_specs[entry.spec_id].fields):
            path = self._paths_by_id.get(partition.source_id)
            if path and isinstance(partition.transform, IdentityTransform):
                constants[path] = _one_value(entry.partition[index], self._fields[path])
        extremes = partial(self._extremes, entry)
        return TableFile(file, constants, extremes, partial(self._deleted_rows, task))

    def default(self, path: FieldPath) -> pa.Array | None:
        field = self._fields.get(path)
        if field is not None and field.field_id in self._default_structs:
            kind = schema_to_pyarrow(field.field_type)
            defaults = [self.default((*path, inner.name)) for inner in kind]
            children = [
                pa.nulls(1, inner.type) if default is None else default
                for inner, default in zip(kind, defaults, strict=True)
            ]
            return pa.StructArray.from_arrays(children, kind.names)
        if field is None or field.initial_default is None:
            return None
        return _one_value(field.initial_default, field)

    def _located(self, entry: ManifestEntry, readable: Sequence[FileFormat]) -> DataFile:
        file = located(entry.file_path, self._table)
        if entry.file_format not in readable:
            raise InputError(
                f"The Iceberg table {self._table.shown} has a file in {entry.file_format.value}, "
                f"{file.shown}, which scoresweep cannot read there. {_REWRITE}"
            )
        return file

    def _extremes(self, entry: ManifestEntry, column: ColumnPath) -> tuple[pa.Array, bool] | None:
        field = self._fields.get((column.field, *column.steps))
        if field is None:
            return None
        low = (entry.lower_bounds or {}).get(field.field_id, b"")
        high = (entry.upper_bounds or {}).get(field.field_id, b"")
        # The bounds are shorter in a file from before the column's type was widened.
        width = column.type.byte_width
        if len(low) != width or len(high) != width:
            return None
        null_count = (entry.null_value_counts or {}).get(field.field_id)
        return wrap(np.frombuffer(low + high, f"<i{width}"), kind=column.type), null_count == 0

    def _deleted_rows(self, task: FileScanTask) -> RowIndices:
        deleted = [np.empty(0, np.int64)]
        for entry in task.delete_files:
            file = self._located(entry, [FileFormat.PARQUET, FileFormat.PUFFIN])
            by_data_file = self._read_deletes(file.filesystem, file.path, entry.file_format)
            deleted += by_data_file.get(task.file.file_path, [])
        return np.unique(np.concatenate(deleted))


def _read_deletes(
    filesystem: FileSystem, path: str, file_format: FileFormat
) -> dict[str, list[RowIndices]]:
    """Return the rows that a file of deletes lists, for each data file."""
    by_data_file: dict[str, list[RowIndices]] = {}
    with filesystem.open(path) as handle:
        if file_format == FileFormat.PUFFIN:
            for vector in deletion_vectors_from_puffin_file(PuffinFile(handle.read())):
                rows = to_numpy(vector.to_vector().cast(pa.int64()))
                by_data_file.setdefault(vector.referenced_data_file, []).append(rows)
            return by_data_file
        reader = pq.ParquetFile(handle, read_dictionary=["file_path"])
        for batch in reader.iter_batches(columns=["file_path", "pos"]):
            # Cut the batch wherever the data file changes.
            starts = np.flatnonzero(np.diff(to_numpy(batch["file_path"].indices), prepend=-1))
            runs = np.split(to_numpy(batch["pos"]), starts[1:])
            for start, rows in zip(starts.tolist(), runs, strict=True):
                by_data_file.setdefault(batch["file_path"][start].as_py(), []).append(rows)
    return by_data_file


def _fields_by_path(
    fields: Sequence[NestedField], parents: tuple[Any, ...] = ()
) -> Iterator[tuple[tuple[Any, ...], NestedField]]:
    """Yield each field, and each field of a struct, with its path of names."""
    for field in fields:
        path = (*parents, field.name)
        yield path, field
        if isinstance(field.field_type, StructType):
            yield from _fields_by_path(field.field_type.fields, path)


def _one_value(value: Any, field: NestedField) -> pa.Array:
    kind = schema_to_pyarrow(field.field_type)
    array = pa.array([value.bytes if isinstance(value, UUID) else value], value_type(kind))
    extension = extension_of(pa.field("", kind))
    return as_meant(array, extension) if extension else array


def _mapped_names(mapping: Any) -> Iterator[tuple[bytes, Sequence[str]]]:
    """Yield each id with its names in files that were added to the table, and have no ids."""
    for mapped in mapping:
        yield str(mapped.field_id).encode(), mapped.names
        yield from _mapped_names(mapped.fields)


def _find_field(
    mapped_names: Mapping[bytes, Sequence[str]], field: pa.Field, stored: Sequence[pa.Field]
) -> int | None:
    field_id = field.metadata[FIELD_ID]
    if has_field_ids(stored):
        return index_by_id(field_id, stored)
    names = mapped_names.get(field_id, ()) if mapped_names else [field.name]
    return next((index for index, other in enumerate(stored) if other.name in names), None)


def _renamed_column_warnings(
    table: DataFile, metadata: TableMetadata
) -> dict[tuple[Any, ...], str]:
    """Warn of each name that meant another column when the current snapshot was written.

    A snapshot that is asked for by its id has its own schema, so the id would not repeat a result.
    """
    snapshot = metadata.current_snapshot()
    if snapshot is None or snapshot.schema_id is None:
        return {}
    schema = metadata.schema_by_id(snapshot.schema_id)
    if schema is None:
        return {}
    earlier_fields = dict(_fields_by_path(schema.fields))
    return {
        path: (
            f"In {table.shown}, {'.'.join(path)!r} names another column than it did when snapshot "
            f"{snapshot.snapshot_id} was written, so that table_version (--table-version) would "
            "give other figures. To repeat this result, name the same metadata file without it."
        )
        for path, field in _fields_by_path(metadata.schema().fields)
        if path in earlier_fields and earlier_fields[path].field_id != field.field_id
    }


def _later_metadata_warnings(table: DataFile) -> list[str]:
    """Warn of a later metadata file, since a job that names an old one never sees new rows."""
    folder, name = posixpath.split(table.path)
    try:
        names = table.filesystem.names(folder)
    except OSError:
        return []
    matches = filter(None, map(_NUMBERED_METADATA.fullmatch, names))
    numbers = {match[0]: int(match["number"]) for match in matches}
    if name not in numbers or numbers[name] == max(numbers.values()):
        return []
    latest = max(numbers, key=lambda other: numbers[other])
    return [
        f"{table.shown} is not the table's latest metadata file, so later changes are not "
        f"read. Name {latest}; or to read an earlier state on purpose, give table_version "
        "(--table-version)."
    ]
