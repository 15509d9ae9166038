"""Tells what kind of source the caller gave, and opens it."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import Any

from scoresweep.core.errors import InputError, read_twice
from scoresweep.core.options import OPTIONS, Options
from scoresweep.io.in_memory import open_table
from scoresweep.io.source import ReadOptions, Source, refuse_version
from scoresweep.io.streams import END, ArrowStream, BatchIterable, following, is_stream


def open_source(source: Any, options: ReadOptions, name: str | None = None) -> Source:
    """Open a source. Messages call it `name`, unless it is files, which have their own."""
    if isinstance(source, str | os.PathLike):
        source = [source]
    elif (table := open_table(source, options, name)) is not None:
        return _not_files(table, options)
    elif is_stream(source):
        return _not_files(ArrowStream(source, options, name or "the stream"), options)
    if not isinstance(source, Iterable) or isinstance(source, io.IOBase):
        raise _no_source(source)
    items = iter(source)
    if (first := following(items, 0)) is END:
        if isinstance(source, list | tuple):
            raise InputError("The list of sources is empty. Name at least one file.")
        raise read_twice(f"This {type(source).__name__} is empty. An iterator")
    if not isinstance(first, str | os.PathLike):
        return _not_files(BatchIterable(first, items, options, name or "the source"), options)
    paths = [first, *items]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise _no_source(source)
    from scoresweep.io.dataset import Dataset

    return Dataset([os.fsdecode(path) for path in paths], options)


def _not_files(source: Source, options: ReadOptions) -> Source:
    if options.format is not None:
        raise InputError(f"format is for files, and {source.name} is none. Leave it out.")
    refuse_version(options, source.name)
    return source


def _no_source(source: Any) -> InputError:
    return InputError(
        f"A source cannot be this {type(source).__name__}. Give a path or a list of paths, a "
        "mapping of arrays, a data frame, an Arrow stream or an iterable of batches; or give no "
        "source, and pass arrays as score and label."
    )


def one_shot_source(options: Options) -> str | None:
    """Name the log or joined table that reading is known to use up, if there is one."""
    tables = (getattr(options, name) for name, option in OPTIONS.items() if option.table)
    for source in (options.source, *(getattr(table, "source", None) for table in tables)):
        for each in source if isinstance(source, list | tuple) else [source]:
            if isinstance(each, str) and each == "-":
                return "Standard input"
            if isinstance(each, Iterator) or hasattr(each, "read_next_batch"):
                return f"This {type(each).__name__}"
    return None
