"""A look at a source whose columns are not known: their names, and a few rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import decoded
from scoresweep.io.column_paths import NoSuchColumn
from scoresweep.io.open import open_source
from scoresweep.io.source import ReadOptions

_ABSENT = "(any column)"
_MOST_COLUMNS = 200
_ROWS_OF_A_PART = 20_000


def column_names(source: Any, options: ReadOptions) -> Sequence[str]:
    """Return the names of a source's columns, or none if they may be the values of a row."""
    # Every format lists its columns when one is not found, so none needs another way to.
    try:
        open_source(source, replace(options, names=(_ABSENT,)))
    except NoSuchColumn as error:
        return [name for name in dict.fromkeys(error.fields) if name.strip()]
    return []


def sample_columns(source: Any, options: ReadOptions) -> dict[str, pa.Array]:
    """Return some rows from a source's start, middle and end, in each column that can be read."""
    names = column_names(source, options)[:_MOST_COLUMNS]
    with suppress(InputError):
        return _sample(source, options, names) if names else {}
    columns: dict[str, pa.Array] = {}
    for name in names:  # Some column is nested, or is not in all files.
        with suppress(InputError):
            columns |= _sample(source, options, [name])
    return columns


def _sample(source: Any, options: ReadOptions, names: Sequence[str]) -> dict[str, pa.Array]:
    opened = open_source(source, replace(options, names=tuple(names)))
    count = len(opened.fragments)
    chunks = []
    for number in sorted({0, count // 2, count - 1}) if count else ():
        if chunk := next(opened.chunks(opened.fragments[number]), None):
            chunks.append(chunk)
    if not chunks:
        return {}
    columns = {}
    for name in names:
        parts = [decoded(chunk.columns[name][:_ROWS_OF_A_PART]) for chunk in chunks]
        has_one_type = all(part.type == parts[0].type for part in parts)
        columns[name] = pa.concat_arrays(parts) if has_one_type else parts[0]
    return columns
