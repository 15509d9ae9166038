"""Delta tables. `deltalake` replays the log; the files are then read as any Parquet files are."""

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from numpy.typing import NDArray

from scoresweep.arrow.convert import to_numpy, wrap
from scoresweep.arrow.types import kind_of, value_type
from scoresweep.errors import InputError
from scoresweep.io.column_paths import ColumnPath, resolve_all
from scoresweep.io.filesystem import DataFile, ObjectStore
from scoresweep.io.formats.parquet import ParquetFormat, RowGroupRange
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.source import Chunk, ColumnStatistics, Fragment, Pruner, ReadOptions
from scoresweep.io.tables.common import asked_version, located, table_errors

_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint"),
    *("typeWidening-preview", "vacuumProtocolCheck", "variantType", "variantType-preview"),
}
"""The reader features that this module heeds, or that change nothing for it."""
_PHYSICAL_NAME = b"delta.columnMapping.physicalName"


class DeltaPart(NamedTuple):
    """Some row groups of one of the table's files."""

    file: DataFile
    groups: RowGroupRange
    stored: dict[str, str]
    """What the file calls each name that it holds."""
    constants: dict[str, pa.Array]
    """The one value of each other name: its partition's, or null if the column was added later."""
    widened: dict[str, pa.DataType]
    deleted: NDArray[np.intp]
    """The places of deleted rows, from the start of the file."""


class DeltaFormat:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._parquet = ParquetFormat(options)

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        with table_errors(file):
            table = _open(file, asked_version(self._options))
            columns = resolve_all(names, optional, schema := pa.schema(table.schema().to_arrow()), file)
            log, deletions = _Log(table, columns, schema), _deletions(table)
        pruner = self._options.pruner
        fragments, skipped_rows, skipped_files = [], [], []
        for number, path in sorted(enumerate(log.paths), key=lambda each: each[1]):
            if pruner and (why := pruner.rules_out_rows(partial(log.statistics, number), file.shown)):
                skipped_files.append(why)
                continue
            deleted = deletions.pop(posixpath.basename(path), np.empty(0, np.intp))
            plan = self._plan_file(_data_file(file, path), log, number, deleted)
            fragments += plan.fragments
            skipped_rows += plan.skipped_rows
        types = {column.name: column.type for column in columns}
        return FilePlan(types, fragments, skipped_rows, skipped_files, table.version())
