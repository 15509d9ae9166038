"""Sources that are read in order, from the start: Arrow streams, queries and iterables."""

import operator
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from importlib import import_module
from typing import Any

import pyarrow as pa

from scoresweep.core.errors import Error, InputError, read_twice
from scoresweep.io.arrow.convert import compute, to_numpy
from scoresweep.io.arrow.layouts import copied
from scoresweep.io.column_paths import ColumnPath, resolve, top_field
from scoresweep.io.in_memory import library_of, open_table
from scoresweep.io.source import (
    BATCH_ROWS,
    BATCH_TEXT_BYTES,
    Chunk,
    Fragment,
    ReadOptions,
    Source,
    coalesced,
    conform_to_first,
    has_values,
    to_chunks,
)

END = object()
"""What `next_item` returns after the last item."""
_BOUNDS = {">=": operator.ge, "<=": operator.le}
_QUOTED_ROW = re.compile(r"(Expected \d+ columns, got \d+): .*")


def is_stream(source: Any) -> bool:
    return hasattr(source, "__arrow_c_stream__") or _is_lazy_frame(source) or _is_dataset(source)


def _is_lazy_frame(source: Any) -> bool:
    return library_of(source) == "polars" and hasattr(source, "collect")


def _is_dataset(source: Any) -> bool:
    return hasattr(source, "scanner") and hasattr(source, "schema")


class ArrowStream(Source):
    """An Arrow stream, or a query that gives one.

    A query is asked only for the columns that are needed, and for the rows that may be wanted.
    """

    def __init__(
        self, source: Any, options: ReadOptions, name: str, may_be_empty: bool = False
    ) -> None:
        super().__init__()
        self.name = name
        self._options = options
        self._rows_before_filter: int | None = None
        # A query runs anew each time. Any other stream that has no rows has likely been read.
        is_query = bool(library_of(source)) or _is_dataset(source)
        self._may_be_empty = may_be_empty or is_query
        try:
            self._stream = self._narrowed(source)
            if library_of(source) == "duckdb":
                # A connection has one open result at a time, and the labels may come from the same
                # one. So the query runs only when its rows are read.
                schema = pa.table(self._stream.limit(0)).schema
            else:
                self._stream = pa.RecordBatchReader.from_stream(self._stream)
                schema = self._stream.schema
        except (InputError, MemoryError):
            raise
        except Exception as error:  # A query fails with its own library's exceptions.
            raise InputError(f"The source cannot be read as a table: {summary(error)}") from None
        self._columns = [resolve(wanted, schema, name) for wanted in options.names]
        for column in self._columns:
            self.note_type(column.name, column.type, name)
        self.fragments = [Fragment(None, None)]

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        for chunk in to_chunks(self._batches(), self._columns, self.name):
            yield _copy_of(chunk)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        rows = 0
        try:
            if not isinstance(self._stream, pa.RecordBatchReader):
                self._stream = pa.RecordBatchReader.from_stream(self._stream)
            with self._stream:  # This frees a connection, even if a row is refused.
                for batch in self._stream:
                    rows += batch.num_rows
                    yield batch
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(f"The stream failed after {rows:,} rows: {summary(error)}") from None
        if self._rows_before_filter is not None:
            self.skipped_rows["where"] += max(0, self._rows_before_filter - rows)
        if not rows and not self._may_be_empty:
            raise read_twice(f"There are no rows in {self.name}. A stream")

    def _narrowed(self, source: Any) -> Any:
        if _is_lazy_frame(source):
            return self._narrowed_lazy_frame(source)
        if library_of(source) == "duckdb":
            fields = self._needed_fields(source.columns)
            return source.project(", ".join(quoted(field, '"') for field in fields))
        if library_of(source) == "pyspark" and hasattr(source, "sparkSession"):
            fields = self._needed_fields(source.columns)
            return source.select([quoted(field, "`") for field in fields])
        if _is_dataset(source):
            return self._narrowed_dataset(source)
        return source

    def _narrowed_lazy_frame(self, frame: Any) -> Any:
        polars = import_module("polars")
        query = frame.select(self._needed_fields(frame.collect_schema().names()))
        schema = polars.DataFrame(schema=query.collect_schema()).to_arrow().schema
        tests = []
        for column, comparison, values in self._comparisons(schema):
            if column.field.startswith(("^", "*")):  # To Polars, such a name is a pattern.
                continue
            field = polars.col(column.field)
            if comparison == "in":
                tests.append(field.is_in(values.to_pylist()))
            else:
                tests.append(_BOUNDS[comparison](field, _polars_literal(values)))
        if tests:
            self._rows_before_filter = query.select(polars.len()).collect().item()
            query = query.filter(reduce(operator.and_, tests))
        # Older versions of Polars can only run a query to its end.
        batches = query.collect_batches() if hasattr(query, "collect_batches") else None
        return batches if hasattr(batches, "__arrow_c_stream__") else query.collect()

    def _narrowed_dataset(self, dataset: Any) -> pa.RecordBatchReader:
        fields = self._needed_fields(dataset.schema.names)
        tests = []
        for column, comparison, values in self._comparisons(dataset.schema):
            if column.type == pa.string_view():  # Arrow has no kernel to compare it.
                continue
            field = compute().field(column.field)
            if comparison == "in":
                tests.append(field.isin(values.to_pylist()))
            else:
                tests.append(_BOUNDS[comparison](field, values[0]))
        if not tests:
            return dataset.scanner(columns=fields).to_reader()
        self._rows_before_filter = dataset.count_rows()
        return dataset.scanner(columns=fields, filter=reduce(operator.and_, tests)).to_reader()

    def _needed_fields(self, fields: Sequence[str]) -> list[str]:
        needed = [top_field(name, fields, self.name)[0] for name in self._options.names]
        return list(dict.fromkeys(needed))

    def _comparisons(self, schema: pa.Schema) -> Iterator[tuple[ColumnPath, str, pa.Array]]:
        """Yield the pruner's tests of those columns that are stored just as they are read."""
        pruner = self._options.pruner
        if pruner is None:
            return
        for name in self._options.names:
            column = resolve(name, schema, self.name)
            if column.steps or column.extension or schema.field(column.field).type != column.type:
                continue
            for comparison, values in pruner.comparisons(name, column.type):
                yield column, comparison, values


def quoted(field: str, quote: str) -> str:
    """Return a field's name as SQL takes it, whatever characters it has."""
    return quote + field.replace(quote, quote + quote) + quote


def summary(error: Exception | str) -> str:
    """Return the start of a library's message, without the row that a CSV reader quotes.

    DuckDB and Polars quote it on a later line, and Arrow after its count of the cells.
    """
    first_line = str(error).strip().partition("\n")[0]
    return _QUOTED_ROW.sub(r"\1", first_line)


def _polars_literal(values: pa.Array) -> Any:
    """Return an array's one value by way of its stored number, so that no time is rounded."""
    polars = import_module("polars")
    series = polars.Series(values)
    return polars.lit(to_numpy(values).item(), series.to_physical().dtype).cast(series.dtype)


def _copy_of(chunk: Chunk) -> Chunk:
    """Copy rows that are held until they are sorted, as a producer may fill its buffers again."""
    return chunk._replace(columns={name: copied(array) for name, array in chunk.columns.items()})


def next_item(items: Iterator[Any], items_read: int) -> Any:
    """Return an iterator's next item, or `END`."""
    try:
        return next(items, END)
    except (Error, MemoryError):
        raise
    except Exception as error:  # It comes from the caller's own code.
        raise InputError(
            f"The source failed after {items_read:,} of its items, with {type(error).__name__}: "
            f"{summary(error)}"
        ) from error


class BatchIterable(Source):
    """An iterable of batches, frames, mappings or streams.

    A column has the type of the first batch in which it has a value, or of the first relation.
    """

    def __init__(self, first: Any, others: Iterator[Any], options: ReadOptions, name: str) -> None:
        super().__init__()
        self.name = name
        self.fragments = [Fragment(None, None)]
        self._options = options
        self._latest_types: dict[str, dict[pa.DataType, str]] = {}
        self._unread = self._read_items(first, others)
        self._read_ahead: deque[Chunk] = deque()
        if library_of(first) == "duckdb":
            # To read ahead would hold the connection, from which the labels may come too.
            self.types = self._open_item(first, f"batch 1 of {name}").types
        else:
            self._find_types()

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        first_types = {name: next(iter(types)) for name, types in self.types.items()}

        def conformed(chunk: Chunk) -> Chunk:
            conform_to_first(chunk, first_types, self._options)
            return chunk

        return coalesced(map(conformed, self._all_chunks()), self.name)

    def _find_types(self) -> None:
        """Read ahead until each column has had a value, but by no more than a chunk."""
        rows = 0
        size = 0
        for chunk in self._unread:
            self._read_ahead.append(chunk)
            rows += chunk.rows
            size += chunk.text_bytes
            for name, array in chunk.columns.items():
                if name not in self.types and has_values(array):
                    self.types[name] = self._latest_types[name]
            is_enough = rows >= BATCH_ROWS or size >= BATCH_TEXT_BYTES
            if is_enough or len(self.types) == len(chunk.columns):
                break
        self.types = self._latest_types | self.types

    def _all_chunks(self) -> Iterator[Chunk]:
        while self._read_ahead:
            yield self._read_ahead.popleft()
        yield from self._unread

    def _read_items(self, item: Any, others: Iterator[Any]) -> Iterator[Chunk]:
        number = 1
        while item is not END:
            batch = self._open_item(item, f"batch {number:,} of {self.name}")
            self._latest_types = batch.types
            self.warnings += [warning for warning in batch.warnings if warning not in self.warnings]
            for fragment in batch.fragments:
                yield from map(_copy_of, batch.chunks(fragment))
            item = next_item(others, number)
            number += 1

    def _open_item(self, item: Any, name: str) -> Source:
        if isinstance(item, Mapping) and item and all(map(_is_single_value, item.values())):
            raise InputError(
                f"{name.capitalize()} holds single values, where a batch holds arrays. For a "
                "list of rows, pass pyarrow.Table.from_pylist(rows)."
            )
        table = open_table(item, self._options, name)
        if table is not None:
            return table
        if is_stream(item):
            return ArrowStream(item, self._options, name, may_be_empty=True)
        raise InputError(
            f"A source cannot hold this {type(item).__name__}. Give paths, or batches "
            "with named columns, such as frames or mappings of arrays; or give no "
            "source, and pass arrays as score and label."
        )


def _is_single_value(value: Any) -> bool:
    return isinstance(value, str | int | float | None)
