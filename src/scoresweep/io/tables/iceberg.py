"""Iceberg tables, whose manifests `pyiceberg` reads."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import LocalFileSystem
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO, schema_to_pyarrow
from pyiceberg.manifest import DataFile as ManifestFile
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
from scoresweep.io.filesystem import DataFile, ObjectStore
from scoresweep.io.tables.table_format import (
    FIELD_ID,
    Places,
    Snapshot,
    TableFile,
    TableFormat,
    located,
    place_by_id,
)

_NUMBERED = re.compile(r"v?(\d+)(-.*|\.gz)?\.metadata\.json(\.gz)?")
_REWRITE = "Rewrite its data files as Parquet, or from Python pass a query on it."


class IcebergFormat(TableFormat):
    def snapshot(self, table: DataFile, version: int | None) -> Snapshot:
        packed = table.path.lower().endswith((".gz", ".gz.metadata.json"))
        with pa.input_stream(table.open(), compression="gzip" if packed else None) as stream:
            metadata = TableMetadataUtil.parse_raw(stream.read().decode())
        if version is not None and metadata.snapshot_by_id(version) is None:
            latest = ", ".join(str(each.snapshot_id) for each in metadata.snapshots[-5:])
            raise InputError(
                f"The Iceberg table {table.shown} has no snapshot {version}. Give table_version "
                f"(--table-version) the id of one; its latest are: {latest or 'none'}."
            )
        scan = DataScan(metadata, _TableFiles(table), snapshot_id=version)
        try:
            tasks = list(scan.plan_files())
        except ValueError as error:
            if "equality deletes" not in str(error):
                raise
            raise InputError(
                f"The Iceberg table {table.shown} has equality deletes, which pyiceberg cannot "
                f"apply. {_REWRITE}"
            ) from None
        schema, snapshot = scan.projection(), scan.snapshot()
        log = _Manifests(table, metadata, schema)
        return Snapshot(
            snapshot.snapshot_id if snapshot else None,
            schema_to_pyarrow(schema),
            [log.file(task) for task in tasks],
            partial(_find_field, dict(_mapped_names(metadata.name_mapping() or ()))),
            log.default,
            _superseded(table) if version is None else (),
        )


class _TableFiles(PyArrowFileIO):
    """Reads manifests with the table's own credentials, and none of its properties."""

    def __init__(self, table: DataFile) -> None:
        super().__init__()
        self._table = table

    def new_input(self, location: str) -> PyArrowFile:
        file = located(location, self._table)
        own = file.filesystem
        store = own.store if isinstance(own, ObjectStore) else LocalFileSystem()
        return PyArrowFile(location, file.path, store)


class _Manifests:
    """What the manifests say of each file, in Arrow's terms."""

    def __init__(self, table: DataFile, metadata: TableMetadata, schema: Schema) -> None:
        self._table, self._specs = table, metadata.specs()
        self._fields = dict(_struct_fields(schema.fields))
        self._paths = {field.field_id: path for path, field in self._fields.items()}
        self._deletes = cache(self._read_deletes)

    def file(self, task: FileScanTask) -> TableFile:
        entry, constants = task.file, {}
        file = self._located(entry, FileFormat.PARQUET)
        for place, part in enumerate(self._specs[entry.spec_id].fields):
            if isinstance(part.transform, IdentityTransform) and part.source_id in self._paths:
                path = self._paths[part.source_id]
                constants[path] = _values([entry.partition[place]], self._fields[path])
        return TableFile(
            file, constants, partial(self._extremes, entry), partial(self._deleted, task)
        )

    def default(self, column: ColumnPath) -> pa.Array | None:
        field = self._fields.get((column.field, *column.steps))
        if field is None or field.initial_default is None:
            return None
        return _values([field.initial_default], field)

    def _located(self, entry: ManifestFile, *formats: FileFormat) -> DataFile:
        file = located(entry.file_path, self._table)
        if entry.file_format not in formats:
            raise InputError(
                f"The Iceberg table {self._table.shown} has a file in {entry.file_format.value}, "
                f"{file.shown}, which scoresweep cannot read there. {_REWRITE}"
            )
        return file

    def _extremes(self, entry: ManifestFile, column: ColumnPath) -> tuple[pa.Array, bool] | None:
        if (field := self._fields.get((column.field, *column.steps))) is None:
            return None
        bounds = [
            (each or {}).get(field.field_id) for each in (entry.lower_bounds, entry.upper_bounds)
        ]
        width = column.type.byte_width  # less, in a file from before the type was widened
        if not all(bound is not None and len(bound) == width for bound in bounds):
            return None
        stored = np.frombuffer(b"".join(filter(None, bounds)), f"<i{width}")
        return wrap(stored, kind=column.type), (entry.null_value_counts or {}).get(
            field.field_id
        ) == 0

    def _deleted(self, task: FileScanTask) -> Places:
        files = (self._located(e, FileFormat.PARQUET, FileFormat.PUFFIN) for e in task.delete_files)
        places = [np.empty(0, np.int64)]
        for entry, file in zip(task.delete_files, files, strict=True):
            by_file = self._deletes(file.filesystem, file.path, entry.file_format)
            places += by_file.get(task.file.file_path, [])
        return np.unique(np.concatenate(places))

    @staticmethod
    def _read_deletes(filesystem: Any, path: str, kind: FileFormat) -> dict[str, list[Places]]:
        """Return the places that a file of deletes lists, for each data file."""
        found: dict[str, list[Places]] = {}
        with filesystem.open(path) as handle:
            if kind == FileFormat.PUFFIN:
                for vector in deletion_vectors_from_puffin_file(PuffinFile(handle.read())):
                    places = to_numpy(vector.to_vector().cast(pa.int64()))
                    found.setdefault(vector.referenced_data_file, []).append(places)
                return found
            reader = pq.ParquetFile(handle, read_dictionary=["file_path"])
            for batch in reader.iter_batches(columns=["file_path", "pos"]):
                codes, places = to_numpy(batch["file_path"].indices), to_numpy(batch["pos"])
                starts = np.flatnonzero(np.diff(codes, prepend=-1))
                for start, own in zip(starts.tolist(), np.split(places, starts[1:]), strict=True):
                    found.setdefault(batch["file_path"][start].as_py(), []).append(own)
        return found


def _struct_fields(
    fields: Sequence[NestedField], above: tuple[Any, ...] = ()
) -> Iterator[tuple[tuple[Any, ...], NestedField]]:
    for field in fields:
        yield (path := (*above, field.name)), field
        if isinstance(field.field_type, StructType):
            yield from _struct_fields(field.field_type.fields, path)


def _values(values: list[Any], field: NestedField) -> pa.Array:
    kind = schema_to_pyarrow(field.field_type)
    array = pa.array([getattr(value, "bytes", value) for value in values], value_type(kind))
    extension = extension_of(pa.field("", kind))
    return as_meant(array, extension) if extension else array


def _mapped_names(mapping: Any) -> Iterator[tuple[bytes, Sequence[str]]]:
    """Yield each id's names in files that were added to the table, and have no ids."""
    for mapped in mapping:
        yield str(mapped.field_id).encode(), mapped.names
        yield from _mapped_names(mapped.fields)


def _find_field(
    names: Mapping[bytes, Sequence[str]], field: pa.Field, stored: Sequence[pa.Field]
) -> int | None:
    own = field.metadata[FIELD_ID]
    if any(FIELD_ID in (each.metadata or {}) for each in stored):
        return place_by_id(own, stored)
    known = names.get(own, ()) if names else [field.name]
    return next((place for place, each in enumerate(stored) if each.name in known), None)


def _superseded(table: DataFile) -> list[str]:
    """Warn of a later metadata file, since a job that names one would never see new rows."""
    folder, name = posixpath.split(table.path)
    with suppress(OSError):
        found = map(_NUMBERED.fullmatch, table.filesystem.names(folder))
        numbers = {each[0]: int(each[1]) for each in found if each}
        if (
            name in numbers
            and numbers[name] < numbers[latest := max(numbers, key=numbers.__getitem__)]
        ):
            return [
                f"{table.shown} is not the table's latest metadata file, so later changes are not "
                f"read. Name {latest}; or to read an earlier state on purpose, give table_version "
                "(--table-version)."
            ]
    return []
