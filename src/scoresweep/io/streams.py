"""Arrow streams, which can be read once and only from the start.

An iterable of batches, frames or mappings, read once and in order.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from importlib import import_module
from itertools import chain
from operator import and_
from typing import Any

import pyarrow as pa

from scoresweep.core.errors import Error, InputError, read_twice
from scoresweep.io.arrow.convert import compute, to_numpy
from scoresweep.io.arrow.layouts import copied
from scoresweep.io.column_paths import no_such_column, resolve, split
from scoresweep.io.in_memory import library_of, open_table
from scoresweep.io.source import (
    BATCH_ROWS,
    Chunk,
    Fragment,
    ReadOptions,
    Source,
    check_like_first,
    has_values,
    joined,
    to_chunks,
)


def is_stream(source: Any) -> bool:
    return hasattr(source, "__arrow_c_stream__") or _is_lazy_frame(source) or _is_dataset(source)


class ArrowStream(Source):
    def __init__(self, source: Any, options: ReadOptions, name: str, whole: bool = True) -> None:
        """A stream that is the `whole` source must have rows."""
        super().__init__()
        self.name = name
        self._unfiltered: int | None = None
        self._once = whole and not (library_of(source) or _is_dataset(source))  # a query runs anew
        try:
            self._reader = pa.RecordBatchReader.from_stream(self._narrowed(source, options))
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
        if self._unfiltered is not None:
            self.skipped_rows["where"] += max(0, self._unfiltered - rows)
        if not rows and self._once:
            raise read_twice(f"There are no rows in {self.name}. A stream")

    def _narrowed(self, source: Any, options: ReadOptions) -> Any:
        """Ask a query for only the columns that we need, and the rows that `where` may keep."""
        names = options.names
        if _is_lazy_frame(source):
            query = source.select(self._fields(names, source.collect_schema().names()))
            polars = import_module("polars")
            schema = polars.DataFrame(schema=query.collect_schema()).to_arrow().schema
            if (test := self._pushed(options, schema, polars.col, "is_in")) is not None:
                self._unfiltered = query.select(polars.len()).collect().item()
                query = query.filter(test)
            # Older Polars can only run a query to its end.
            batches = query.collect_batches() if hasattr(query, "collect_batches") else None
            return batches if hasattr(batches, "__arrow_c_stream__") else query.collect()
        if library_of(source) == "duckdb":
            quoted = ('"' + f.replace('"', '""') + '"' for f in self._fields(names, source.columns))
            return source.project(", ".join(quoted))
        if _is_dataset(source):
            fields = self._fields(names, source.schema.names)
            if (test := self._pushed(options, source.schema, compute().field, "isin")) is not None:
                self._unfiltered = source.count_rows()
            return source.scanner(columns=fields, filter=test).to_reader()
        return source

    def _pushed(
        self, options: ReadOptions, schema: pa.Schema, column: Callable[[str], Any], is_in: str
    ) -> Any:
        """Return a filter in the terms of Polars or Arrow, or None."""
        tests = []
        for path in (resolve(name, schema, self.name) for name in options.names):
            plain = (
                not (path.steps or path.extension) and schema.field(path.field).type == path.type
            )
            plain &= is_in != "isin" or path.type != pa.string_view()  # Arrow has no kernel for it
            if not (options.pruner and plain) or path.field.startswith(("^", "*")):
                continue  # to Polars, such a name is a pattern
            for test, values in options.pruner.comparisons(path.name, path.type):
                own = column(path.field)
                if test == "in":
                    tests.append(getattr(own, is_in)(values.to_pylist()))
                else:
                    bound = values[0] if is_in == "isin" else _polars_value(values)
                    tests.append(own >= bound if test == ">=" else own <= bound)
        return reduce(and_, tests) if tests else None

    def _fields(self, names: Sequence[str], fields: Sequence[str]) -> list[str]:
        needed = {}
        for name in names:
            if (found := split(name, fields, self.name)) is None:
                raise no_such_column(name, fields, self.name)
            needed[found[0]] = True
        return list(needed)


def _polars_value(values: pa.Array) -> Any:
    polars = import_module("polars")
    dtype = polars.Series(values).dtype
    return polars.lit(to_numpy(values).item(), polars.Series(values).to_physical().dtype).cast(
        dtype
    )


def _is_lazy_frame(source: Any) -> bool:
    return library_of(source) == "polars" and hasattr(source, "collect")


def _is_dataset(source: Any) -> bool:
    return hasattr(source, "scanner") and hasattr(source, "schema")


END = object()
_MOST_JOINED = 1 << 10


def following(items: Iterator[Any], taken: int) -> Any:
    """Return an iterator's next item, or `END`."""
    try:
        return next(items, END)
    except (Error, MemoryError):
        raise
    except Exception as error:  # the caller's own code
        raise InputError(f"The source failed after {taken:,} of its items: {error!r}") from error


class BatchIterable(Source):
    """A column has the type of the first batch in which it has a value."""

    def __init__(self, first: Any, others: Iterator[Any], options: ReadOptions, name: str) -> None:
        super().__init__()
        self.name, self._options = name, options
        self._chunks, self._early = self._copied(self._opened(first, others)), deque[Chunk]()
        untyped, rows = set(options.names), 0
        while untyped and rows < BATCH_ROWS and (chunk := next(self._chunks, None)):
            for each in [each for each in untyped if has_values(chunk.columns[each])]:
                self.types[each] = self._latest[each]
                untyped.remove(each)
            self._early.append(chunk)
            rows += chunk.rows
        self.types = self._latest | self.types
        self.fragments = [Fragment(None, None)]

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        small: list[Chunk] = []
        rows = 0
        types = {name: next(iter(kinds)) for name, kinds in self.types.items()}
        early = (self._early.popleft() for _ in range(len(self._early)))
        for chunk in chain(early, self._chunks):
            check_like_first(chunk, types, self._options)
            if rows + chunk.rows > BATCH_ROWS or len(small) == _MOST_JOINED:
                yield from joined(small, self.name)
                small, rows = [], 0
            small.append(chunk)
            rows += chunk.rows
        yield from joined(small, self.name)

    def _copied(self, batches: Iterator[Source]) -> Iterator[Chunk]:
        """The producer may fill the same buffers again for its next batch."""
        for batch in batches:
            self._latest = batch.types
            self.warnings += [each for each in batch.warnings if each not in self.warnings]
            for chunk in (each for part in batch.fragments for each in batch.chunks(part)):
                yield chunk._replace(columns={n: copied(a) for n, a in chunk.columns.items()})

    def _opened(self, item: Any, others: Iterator[Any]) -> Iterator[Source]:
        number = 1
        while item is not END:
            name = f"batch {number:,} of {self.name}"
            if isinstance(item, Mapping) and item and all(map(_is_single, item.values())):
                raise InputError(
                    f"{name.capitalize()} holds single values, where a batch holds arrays. For a "
                    "list of rows, pass pyarrow.Table.from_pylist(rows)."
                )
            if (batch := open_table(item, self._options, name)) is None:
                if not is_stream(item):
                    raise InputError(
                        f"A source cannot hold this {type(item).__name__}. Give paths, or batches "
                        "with named columns, such as frames or mappings of arrays; or give no "
                        "source, and pass arrays as score and label."
                    )
                batch = ArrowStream(item, self._options, name, whole=False)
            yield batch
            item, number = following(others, number), number + 1


def _is_single(value: Any) -> bool:
    return isinstance(value, str | int | float | None)
