"""Delta tables, whose log `deltalake` replays."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import to_numpy, wrap
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.column_paths import ColumnPath, match_field
from scoresweep.io.filesystem import DataFile, ObjectStore
from scoresweep.io.tables.table_format import (
    RowIndices,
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
_COLUMN_ID = b"delta.columnMapping.id"


class DeltaFormat(TableFormat):
    def snapshot(self, table: DataFile, version: int | None) -> Snapshot:
        delta = _open(table, version)
        if unknown := sorted(set(delta.protocol().reader_features or ()) - _KNOWN_FEATURES):
            raise InputError(
                f"The Delta table {table.shown} uses {', '.join(unknown)}, which scoresweep cannot "
                "read. From Python, pass a query on it from an engine that can."
            )
        log = _Log(delta)
        deletions = _deletions(delta)
        files = []
        for index, path in enumerate(log.paths):
            if ":/" in path:
                file = located(unquote(path), table)
            else:
                file = parquet_file(table.filesystem, f"{table.path}/{unquote(path)}")
            deleted = deletions.pop(unquote(path), np.empty(0, np.int64))
            extremes = partial(log.extremes, index)
            files.append(
                TableFile(file, log.partition(index), extremes, partial(np.asarray, deleted))
            )
        if deletions:
            raise ValueError(f"the rows deleted from {min(deletions)} belong to none of its files")
        return Snapshot(delta.version(), log.schema, files, log.find_field)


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
        "aws_endpoint": endpoint,
    }
    if scheme == "http" or endpoint.startswith("http://"):
        settings["aws_allow_http"] = "true"
    return {name: value for name, value in settings.items() if value}


def _deletions(delta: DeltaTable) -> dict[str, RowIndices]:
    """Return the deleted rows of each file that has some, by its path as the log has it."""
    root = unquote(delta.table_uri).rstrip("/") + "/"
    deletions = {}
    for batch in pa.RecordBatchReader.from_stream(delta.deletion_vectors()):
        paths = batch["filepath"].to_pylist()
        for path, kept in zip(paths, batch["selection_vector"], strict=True):
            deletions[unquote(path).removeprefix(root)] = np.flatnonzero(~to_numpy(kept.values))
    return deletions


class _Log:
    """The files of one version, by index, with their partitions and statistics."""

    def __init__(self, delta: DeltaTable) -> None:
        metadata = delta.metadata()
        actions = pa.table(delta.get_add_actions())
        self.schema = pa.schema(delta.schema().to_arrow())
        self.paths: list[str] = actions["path"].to_pylist() if actions.num_rows else []
        self._actions = {name: actions[name].combine_chunks() for name in actions.column_names}
        self._partition_keys = metadata.partition_columns
        self._mapping_mode = metadata.configuration.get("delta.columnMapping.mode", "none").lower()

    def partition(self, index: int) -> dict[tuple[str], pa.Array]:
        return {
            (key,): self._actions["partition"].field(key).slice(index, 1)
            for key in self._partition_keys
        }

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
