"""ORC files, with a fragment for each stripe."""

from collections.abc import Collection, Iterator, Sequence

from pyarrow.orc import ORCFile

from scoresweep.io.column_paths import ColumnPath, resolve_all
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.source import Chunk, Fragment, ReadOptions, to_chunks


class OrcFormat:
    def __init__(self, options: ReadOptions) -> None:
        """No option applies to this format."""

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        with file.open() as handle:
            reader = ORCFile(handle)
            schema = reader.schema
            stripes = reader.nstripes
        columns = resolve_all(names, optional, schema, file)
        fragments = [Fragment(None, (columns, stripe)) for stripe in range(stripes)]
        return FilePlan({column.name: column.type for column in columns}, fragments)

    def read(self, file: DataFile, locator: tuple[Sequence[ColumnPath], int]) -> Iterator[Chunk]:
        columns, stripe = locator
        with file.open() as handle:
            reader = ORCFile(handle)
            # With no column, as where all are partition keys, Arrow would read every one.
            fields = {column.field for column in columns} or reader.schema.names[:1]
            batch = reader.read_stripe(stripe, list(fields))
        # Arrow does not tell how many rows the earlier stripes hold.
        source_name = f"stripe {stripe + 1} of {file.shown}" if stripe else file.shown
        return to_chunks([batch], columns, source_name)
