"""A copy of a Delta log in which Spark's user-defined types are the types that store them.

`deltalake` refuses a whole table for one such column, as Spark ML's vector of probabilities is.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scoresweep.io.filesystem import DataFile

_LOG_FILE = re.compile(
    r"(?P<version>\d{20})(?:\.json|(?P<checkpoint>\.checkpoint)\..*(json|parquet))"
)
_SIDECARS = "_sidecars"


@contextmanager
def without_user_types(table: DataFile, version: int | None) -> Iterator[Path]:
    """Yield a temporary table's folder, which has no data files and just enough of the log."""
    log = f"{table.path}/_delta_log"
    names = table.filesystem.names(log)
    with TemporaryDirectory(prefix="scoresweep-") as folder:
        copy = Path(folder, "_delta_log")
        (copy / _SIDECARS).mkdir(parents=True)
        for name in _needed(names, version):
            with table.filesystem.open(f"{log}/{name}") as handle:
                if name.endswith(".json"):
                    _copy_commit(handle, copy / name)
                else:
                    _copy_checkpoint(handle, copy / name)
        if _SIDECARS in names:
            for name in table.filesystem.names(f"{log}/{_SIDECARS}"):
                with table.filesystem.open(f"{log}/{_SIDECARS}/{name}") as handle:
                    (copy / _SIDECARS / name).write_bytes(handle.read())
        yield Path(folder)


def _needed(names: list[str], version: int | None) -> list[str]:
    """Return the log's files from the last checkpoint up to a version."""
    matches = [match for match in map(_LOG_FILE.fullmatch, names) if match]
    if version is not None:
        matches = [match for match in matches if int(match["version"]) <= version]
    first = max((match["version"] for match in matches if match["checkpoint"]), default="")
    return [match[0] for match in matches if match["version"] >= first]


def _copy_commit(handle: pa.NativeFile, target: Path) -> None:
    actions = [json.loads(line) for line in handle.read().splitlines() if line.strip()]
    for action in actions:
        _rewrite_schema(action.get("metaData"))
    target.write_text("\n".join(map(json.dumps, actions)))


def _copy_checkpoint(handle: pa.NativeFile, target: Path) -> None:
    actions = pq.ParquetFile(handle).read()
    if "metaData" in actions.column_names:
        index = actions.column_names.index("metaData")
        field = actions.field(index)
        entries = actions[index].to_pylist()
        for entry in entries:
            _rewrite_schema(entry)
        actions = actions.set_column(index, field, pa.array(entries, field.type))
    pq.write_table(actions, target)


def _rewrite_schema(metadata: dict[str, Any] | None) -> None:
    if metadata and metadata.get("schemaString"):
        schema = json.loads(metadata["schemaString"], object_hook=_as_stored)
        metadata["schemaString"] = json.dumps(schema)


def _as_stored(node: dict[str, Any]) -> Any:
    return node["sqlType"] if node.get("type") == "udt" else node
