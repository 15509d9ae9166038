"""Delta tables, whose log `deltalake` replays."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import as_instants, compute, to_numpy, wrap
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.column_paths import ColumnPath, match_field
from scoresweep.io.filesystem import DataFile, ObjectStore
from scoresweep.io.tables.delta_deletions import deleted_rows
from scoresweep.io.tables.delta_user_types import without_user_types
from scoresweep.io.tables.table_format import (
    Snapshot,
    TableFile,
    TableFormat,
    has_field_ids,
    index_by_id,
    located,
    parquet_file,
)

_KNOWN_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}
"""The reader features that we heed, or that change nothing for us."""
_PHYSICAL_NAME = b"delta.columnMapping.physicalName"
_INSTANT = pa.timestamp("us", "UTC")
_COLUMN_ID = b"delta.columnMapping.id"


class DeltaFormat(TableFormat):
    def snapshot(self, table: DataFile, version: int | None) -> Snapshot:
        try:
            return self._snapshot_of(_open(table, version), table)
        except DeltaError as error:
            if "'udt'" not in str(error):
                raise
        with without_user_types(table, version) as copy:
            return self._snapshot_of(DeltaTable(copy.as_uri(), version), table)

    def _snapshot_of(self, delta: DeltaTable, table: DataFile) -> Snapshot:
        if unknown := sorted(set(delta.protocol().reader_features or ()) - _KNOWN_FEATURES):
            raise InputError(
                f"The Delta table {table.shown} uses {', '.join(unknown)}, which scoresweep cannot "
                "read. From Python, pass a query on it from an engine that can."
            )
        zone = self._options.zone
        log = _Log(delta)
        locate = partial(_located, table)
        warnings = {}
        if zone is not None:
            warnings = {
                (key,): (
                    f"The partitions {key!r} of {table.shown} have times with no offset, which are "
                    f"read as clock times in {zone.key}. If the table's writer ran in another "
                    "zone, such as UTC, name a column of its files instead."
                )
                for key in log.move_clock_times(delta, zone.key)
            }
        files = [
            TableFile(
                locate(path),
                log.partition(index),
                partial(log.extremes, index),
                partial(deleted_rows, log.deletion_vectors[index], locate),
            )
            for index, path in enumerate(log.paths)
        ]
        return Snapshot(
            delta.version(), log.schema, files, log.find_field, column_warnings=warnings
        )


def _located(table: DataFile, path: str) -> DataFile:
    """Return a file by its path in the log: a URI, which may be relative to the table's."""
    if ":/" in path:
        return located(unquote(path), table)
    filesystem = table.filesystem
    if not path.startswith("/"):
        return parquet_file(filesystem, f"{table.path}/{unquote(path)}")
    if isinstance(filesystem, ObjectStore):
        return parquet_file(filesystem, filesystem.path_of(unquote(path).lstrip("/")))
    return parquet_file(filesystem, unquote(path))


def _open(table: DataFile, version: int | None) -> DeltaTable:
    filesystem = table.filesystem
    if isinstance(filesystem, ObjectStore):
        uri = filesystem.uri
        key = quote(table.path.removeprefix(filesystem.path_of("")))
        settings = _s3_settings(filesystem) if uri.scheme == "s3" else {}
        return DeltaTable(f"{uri.scheme}://{uri.host}/{key}", version, settings)
    if unquote(table.path) != table.path:
        raise InputError(
            f"deltalake cannot open {table.shown}, since it decodes the % in its path. Move "
            "the table to a path with no %."
        )
    return DeltaTable(f"file://{quote(table.path)}", version)


def _s3_settings(filesystem: ObjectStore) -> dict[str, str]:
    """Tell `deltalake` what Arrow reads from the same URI."""
    uri = filesystem.uri
    key_id, _, secret = uri.user.partition(":")
    scheme = uri.settings.get("scheme", "https")
    endpoint = uri.settings.get("endpoint_override", "")
    if endpoint and "://" not in endpoint:
        endpoint = f"{scheme}://{endpoint}"
    settings = {
        "aws_access_key_id": unquote(key_id),
        "aws_secret_access_key": unquote(secret),
        "aws_region": filesystem.store.region,
    }
    from_environment = os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL", "")
    settings["aws_endpoint"] = endpoint or from_environment
    if scheme == "http" or settings["aws_endpoint"].startswith("http://"):
        settings["aws_allow_http"] = "true"
    return {name: value for name, value in settings.items() if value}


class _Log:
    """The files of one version, by index, with their partitions and statistics."""

    def __init__(self, delta: DeltaTable) -> None:
        metadata = delta.metadata()
        actions = pa.table(delta.get_add_actions())
        self.schema = pa.schema(delta.schema().to_arrow())
        self.paths: list[str] = actions["path"].to_pylist() if actions.num_rows else []
        self._actions = {name: actions[name].combine_chunks() for name in actions.column_names}
        self._partitions = {
            key: self._actions["partition"].field(key)
            for key in metadata.partition_columns
            if self.paths
        }
        self.deletion_vectors: list[dict[str, Any] | None] = [None] * len(self.paths)
        if "deletion_vector" in self._actions:
            self.deletion_vectors = self._actions["deletion_vector"].to_pylist()
        self._mapping_mode = metadata.configuration.get("delta.columnMapping.mode", "none").lower()

    def partition(self, index: int) -> dict[tuple[str], pa.Array]:
        return {(key,): values.slice(index, 1) for key, values in self._partitions.items()}

    def move_clock_times(self, delta: DeltaTable, zone: str) -> list[str]:
        """Take partitions' times that have no offset for a zone's, and return the keys with any.

        They are in the zone of their writer, which the log does not name. `deltalake` assumes UTC.
        """
        moved = []
        for key, values in self._partitions.items():
            if values.type != _INSTANT:
                continue
            written = (partition.get(key) for partition in delta.partitions())
            times = (datetime.fromisoformat(text) for text in written if text)
            misread = {time.replace(tzinfo=UTC) for time in times if time.tzinfo is None}
            if misread:
                is_clock_time = np.array([time in misread for time in values.to_pylist()])
                in_zone = as_instants(values.view(pa.timestamp("us")), zone)
                self._partitions[key] = compute().if_else(wrap(is_clock_time), in_zone, values)
                moved.append(key)
        return moved

    def extremes(self, index: int, column: ColumnPath) -> tuple[pa.Array, bool] | None:
        if column.steps:
            return None
        name = self._stored_name(self.schema.field(column.field))
        low = self._statistic("min", name, index)
        high = self._statistic("max", name, index)
        null_count = self._statistic("null_count", name, index)
        if low is None or high is None or null_count is None:
            return None
        if low.null_count or high.null_count or low.type != column.type:
            return None
        bounds = to_numpy(pa.concat_arrays([low, high])).copy()
        if kind_of(column.type) == "timestamp":
            # The log rounds times down to the millisecond. They are stored in microseconds.
            bounds[1] += 999
        return wrap(bounds, kind=column.type), null_count.to_pylist() == [0]

    def find_field(self, field: pa.Field, stored: Sequence[pa.Field]) -> int | None:
        if self._mapping_mode == "id" and has_field_ids(stored):
            return index_by_id((field.metadata or {}).get(_COLUMN_ID), stored)
        names = [stored_field.name for stored_field in stored]
        name = match_field(self._stored_name(field), names, "one of the table's files")
        return None if name is None else names.index(name)

    def _statistic(self, statistic: str, name: str, index: int) -> pa.Array | None:
        """Return one statistic of a column in one file, as an array of one value."""
        by_column = self._actions.get(statistic)
        if by_column is None or name not in by_column.type.names:
            return None
        return by_column.slice(index, 1).flatten()[by_column.type.names.index(name)]

    def _stored_name(self, field: pa.Field) -> str:
        physical_name = (field.metadata or {}).get(_PHYSICAL_NAME)
        if physical_name and self._mapping_mode != "none":
            return str(physical_name.decode())
        return str(field.name)
