"""Arrow IPC files, in the file format (Feather) or the stream format."""

from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa

from scoresweep.io.column_paths import ColumnPath, resolve_all
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.source import Chunk, Fragment, ReadOptions, to_chunks

_FILE_MAGIC = b"ARROW1"


class IpcFormat:
    def __init__(self, options: ReadOptions) -> None:
        """No option applies to this format."""

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        with file.open() as handle:
            schema = _open(handle).schema
        columns = resolve_all(names, optional, schema, file)
        fields = sorted({schema.get_field_index(column.field) for column in columns})
        types = {column.name: column.type for column in columns}
        return FilePlan(types, [Fragment(None, (columns, fields))])

    def read(
        self, file: DataFile, locator: tuple[Sequence[ColumnPath], list[int]]
    ) -> Iterator[Chunk]:
        columns, fields = locator
        with file.open() as handle:
            options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
            batches = _open(handle, options)
            if isinstance(batches, pa.ipc.RecordBatchFileReader):
                batches = map(batches.get_batch, range(batches.num_record_batches))
            yield from to_chunks(map(_validated, batches), columns, file.shown)


def _open(
    handle: pa.NativeFile, options: pa.ipc.IpcReadOptions | None = None
) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
    is_file_format = handle.read_at(len(_FILE_MAGIC), 0) == _FILE_MAGIC
    handle.seek(0)
    if is_file_format:
        return pa.ipc.open_file(handle, options=options)
    return pa.ipc.open_stream(handle, options=options)


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # The format has no checksums, and Arrow trusts its offsets.
    return batch
