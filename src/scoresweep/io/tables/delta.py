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
from scoresweep.io.column_paths import ColumnPath, match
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

_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint"),
    *("typeWidening-preview", "vacuumProtocolCheck", "variantType", "variantType-preview"),
}
"""The reader features that we heed, or that change nothing for us."""
_PHYSICAL_NAME, _ID = b"delta.columnMapping.physicalName", b"delta.columnMapping.id"


class DeltaFormat(TableFormat):
    def snapshot(self, table: DataFile, version: int | None) -> Snapshot:
        delta = _open(table, version)
        if unknown := sorted({*(delta.protocol().reader_features or ())} - _FEATURES):
            raise InputError(
                f"The Delta table {table.shown} uses {', '.join(unknown)}, which scoresweep cannot "
                "read. From Python, pass a query on it from an engine that can."
            )
        mode = delta.metadata().configuration.get("delta.columnMapping.mode", "none").lower()
        log, files = _Log(delta, mode), []
        deletions = _deletions(delta)
        for number, path in enumerate(log.paths):
            in_full = ":/" in path
            file = located(unquote(path), table) if in_full else _within(table, unquote(path))
            deleted = deletions.pop(unquote(path), np.empty(0, np.int64))
            extremes = partial(log.extremes, number)
            files.append(
                TableFile(file, log.partition(number), extremes, partial(np.asarray, deleted))
            )
        if deletions:
            raise ValueError(f"the rows deleted from {min(deletions)} belong to none of its files")
        return Snapshot(delta.version(), log.schema, files, partial(_find_field, mode))


def _within(table: DataFile, path: str) -> DataFile:
    return DataFile(table.filesystem, f"{table.path}/{path}", "Parquet", {}, {})


def _open(table: DataFile, version: int | None) -> DeltaTable:
    if not isinstance(store := table.filesystem, ObjectStore):
        if unquote(table.path) != table.path:
            raise InputError(
                f"deltalake cannot open {table.shown}, since it decodes the % in its path. Move "
                "the table to a path with no %."
            )
        return DeltaTable(f"file://{quote(table.path)}", version)
    uri, settings = store.uri, {}
    if uri.scheme == "s3":  # as Arrow reads the same URI
        key, _, secret = map(unquote, uri.user.partition(":"))
        endpoint, scheme = (
            uri.settings.get("endpoint_override"),
            uri.settings.get("scheme", "https"),
        )
        settings = {
            "aws_access_key_id": key,
            "aws_secret_access_key": secret,
            "aws_region": store.store.region,
            "aws_endpoint": endpoint
            and (endpoint if "://" in endpoint else f"{scheme}://{endpoint}"),
            "aws_allow_http": "true" if scheme == "http" or "http://" in (endpoint or "") else "",
        }
    path = quote(table.path.removeprefix(store.path_of("")))
    given = {name: value for name, value in settings.items() if value}
    return DeltaTable(f"{uri.scheme}://{uri.host}/{path}", version, given)


def _deletions(delta: DeltaTable) -> dict[str, Places]:
    """Return the deleted rows of each file that has some, by its path as the log has it."""
    root, found = unquote(delta.table_uri).rstrip("/") + "/", {}
    for batch in pa.RecordBatchReader.from_stream(delta.deletion_vectors()):
        for path, kept in zip(
            batch["filepath"].to_pylist(), batch["selection_vector"], strict=True
        ):
            found[unquote(path).removeprefix(root)] = np.flatnonzero(~to_numpy(kept.values))
    return found


def _stored_name(mode: str, field: pa.Field) -> str:
    physical = None if mode == "none" else (field.metadata or {}).get(_PHYSICAL_NAME)
    return physical.decode() if physical else str(field.name)


def _find_field(mode: str, field: pa.Field, stored: Sequence[pa.Field]) -> int | None:
    if mode == "id" and any(FIELD_ID in (each.metadata or {}) for each in stored):
        return place_by_id((field.metadata or {}).get(_ID), stored)
    names = [each.name for each in stored]
    found = match(_stored_name(mode, field), names, "one of the table's files")
    return None if found is None else names.index(found)


class _Log:
    """The files of one version, with their partitions and statistics."""

    def __init__(self, delta: DeltaTable, mode: str) -> None:
        self.schema, self._mode = pa.schema(delta.schema().to_arrow()), mode
        actions = pa.table(delta.get_add_actions())
        self.paths: list[str] = actions["path"].to_pylist() if actions.num_rows else []
        self._actions = {name: actions[name].combine_chunks() for name in actions.column_names}
        self._keys = delta.metadata().partition_columns

    def partition(self, number: int) -> dict[tuple[str], pa.Array]:
        return {
            (key,): self._actions["partition"].field(key).slice(number, 1) for key in self._keys
        }

    def extremes(self, number: int, column: ColumnPath) -> tuple[pa.Array, bool] | None:
        name = _stored_name(self._mode, self.schema.field(column.field))
        parts = [self._actions.get(part) for part in ("min", "max", "null_count")]
        if column.steps or any(part is None or name not in part.type.names for part in parts):
            return None
        low, high, nulls = (
            part.slice(number, 1).flatten()[part.type.names.index(name)]
            for part in parts
            if part is not None
        )
        if low.null_count or high.null_count or low.type != column.type:
            return None
        # The log keeps times to the millisecond, rounded down; they are stored in microseconds.
        bounds = to_numpy(pa.concat_arrays([low, high])).copy()
        if kind_of(column.type) == "timestamp":
            bounds[1] += 999
        return wrap(bounds, kind=column.type), nulls.to_pylist() == [0]
