"""Arrow streams, which can be read once and only from the start."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from scoresweep.arrow.layouts import copied
from scoresweep.errors import InputError, read_twice
from scoresweep.io.column_paths import no_such_column, resolve, split
from scoresweep.io.in_memory import library_of
from scoresweep.io.source import Chunk, Fragment, ReadOptions, Source, to_chunks


def is_stream(source: Any) -> bool:
    return hasattr(source, "__arrow_c_stream__") or _is_lazy_frame(source) or _is_dataset(source)


class ArrowStream(Source):
    def __init__(self, source: Any, options: ReadOptions, name: str, whole: bool = True) -> None:
        """A stream that is the `whole` source must have rows."""
        super().__init__()
        self.name = name
        self._once = whole and not (library_of(source) or _is_dataset(source))  # a query runs anew
        try:
            self._reader = pa.RecordBatchReader.from_stream(self._narrowed(source, options.names))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a query fails with its own library's exceptions
            raise InputError(f"The source cannot be read as a table: {error}") from error
        self._columns = [resolve(name, self._reader.schema, self.name) for name in options.names]
        for column in self._columns:
            self.note_type(column.name, column.type, self.name)
        self.fragments = [Fragment(None, None)]

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        for chunk in to_chunks(self._batches(), self._columns, self.name):
            # Rows are held until they are sorted, and a producer may fill its buffers again.
            yield chunk._replace(columns={n: copied(each) for n, each in chunk.columns.items()})

    def _batches(self) -> Iterator[pa.RecordBatch]:
        rows = 0
        try:
            for batch in self._reader:
                rows += batch.num_rows
                yield batch
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(f"The stream failed after {rows:,} rows: {error}") from error
        if not rows and self._once:
            raise read_twice(f"There are no rows in {self.name}. A stream")

    def _narrowed(self, source: Any, names: Sequence[str]) -> Any:
        """Ask a query for only the columns that we need, so that it computes no others."""
        if _is_lazy_frame(source):
            query = source.select(self._fields(names, source.collect_schema().names()))
            # Older Polars can only run a query to its end.
            batches = query.collect_batches() if hasattr(query, "collect_batches") else None
            return batches if hasattr(batches, "__arrow_c_stream__") else query.collect()
        if library_of(source) == "duckdb":
            quoted = ('"' + f.replace('"', '""') + '"' for f in self._fields(names, source.columns))
            return source.project(", ".join(quoted))
        if _is_dataset(source):
            return source.scanner(columns=self._fields(names, source.schema.names)).to_reader()
        return source

    def _fields(self, names: Sequence[str], fields: Sequence[str]) -> list[str]:
        needed = {}
        for name in names:
            if (found := split(name, fields, self.name)) is None:
                raise no_such_column(name, fields, self.name)
            needed[found[0]] = True
        return list(needed)


def _is_lazy_frame(source: Any) -> bool:
    return library_of(source) == "polars" and hasattr(source, "collect")


def _is_dataset(source: Any) -> bool:
    return hasattr(source, "scanner") and hasattr(source, "schema")
