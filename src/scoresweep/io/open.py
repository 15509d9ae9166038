"""Tells what kind of source the caller gave, and opens it."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import Any

from scoresweep.core.databases import Database, refuse_database_uri
from scoresweep.core.errors import InputError, read_twice
from scoresweep.core.options import OPTIONS, Options
from scoresweep.io.in_memory import open_table
from scoresweep.io.source import ReadOptions, Source, refuse_version
from scoresweep.io.streams import END, ArrowStream, BatchIterable, is_stream, next_item


def open_source(source: Any, options: ReadOptions, name: str | None = None) -> Source:
    """Open a source. Messages call it `name`, unless it is files, which have their own names."""
    if options.sql is not None:
        return _open_query(source, options, name)
    if isinstance(source, str | os.PathLike):
        return _open_files([source], options)
    table = open_table(source, options, name)
    if table is not None:
        return _without_file_options(table, options)
    if is_stream(source):
        return _without_file_options(ArrowStream(source, options, name or "the stream"), options)
    if isinstance(source, Iterable) and not isinstance(source, io.IOBase):
        return _open_iterable(source, options, name or "the source")
    raise _not_a_source(source)


def _open_iterable(source: Iterable[Any], options: ReadOptions, name: str) -> Source:
    """Open an iterable of paths or of batches, as its first item shows it to be."""
    items = iter(source)
    first = next_item(items, 0)
    if first is END:
        if isinstance(source, list | tuple):
            raise InputError("The list of sources is empty. Name at least one file.")
        raise read_twice(f"This {type(source).__name__} is empty. An iterator")
    if not isinstance(first, str | os.PathLike):
        return _without_file_options(BatchIterable(first, items, options, name), options)
    paths = [first, *items]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise _not_a_source(source)
    return _open_files(paths, options)


def _open_files(paths: list[Any], options: ReadOptions) -> Source:
    from scoresweep.io.dataset import Dataset  # Arrays in memory need none of its imports.

    typed_paths = [os.fsdecode(path) for path in paths]
    for path in typed_paths:
        refuse_database_uri(path)
    return Dataset(typed_paths, options)


def _open_query(source: Any, options: ReadOptions, name: str | None) -> Source:
    from scoresweep.io.sql.query import SqlQuery

    _refuse_file_options(options, "a query")  # first, since the query may run for long
    return SqlQuery(Database.of(source), options, name)


def _without_file_options(source: Source, options: ReadOptions) -> Source:
    """Return a source that is not files, unless an option that needs files was given."""
    _refuse_file_options(options, source.name)
    return source


def _refuse_file_options(options: ReadOptions, name: str) -> None:
    if options.format is not None:
        raise InputError(f"format is for files, and {name} is not a file. Leave it out.")
    refuse_version(options, name)


def _not_a_source(source: Any) -> InputError:
    return InputError(
        f"A source cannot be this {type(source).__name__}. Give a path or a list of paths, a "
        "mapping of arrays, a data frame, an Arrow stream or an iterable of batches; or give no "
        "source, and pass arrays as score and label."
    )


def one_shot_source(options: Options) -> str | None:
    """Name the log or joined table that reading is known to use up, if there is one."""
    tables = [getattr(options, name) for name, option in OPTIONS.items() if option.table]
    for source in [options.source, *(getattr(table, "source", None) for table in tables)]:
        parts = source if isinstance(source, list | tuple) else [source]
        for part in parts:
            if isinstance(part, str) and part == "-":
                return "Standard input"
            if isinstance(part, Iterator) or hasattr(part, "read_next_batch"):
                return f"This {type(part).__name__}"
    return None
