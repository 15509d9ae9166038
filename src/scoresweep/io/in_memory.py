"""Arrays, mappings of arrays and data frames: read in place, a slice at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import arrow_type, wrap
from scoresweep.io.arrow.layouts import concatenated
from scoresweep.io.column_paths import ColumnPath, descend, extract, no_such_column, split
from scoresweep.io.source import BATCH_ROWS, Chunk, Fragment, ReadOptions, Source, batch_rows

FRAGMENT_ROWS = 1 << 20
_DLPACK_CPU = 1
_OF_PROBABILITIES = (
    "For the output of predict_proba, pass probabilities[:, 1]; with more than two classes, give "
    "it whole to evaluate_classes, as scores."
)


def library_of(source: object) -> str:
    """Name the library that an object, or a base of it, comes from, without importing any."""
    for base in type(source).__mro__:
        library = base.__module__.partition(".")[0].lstrip("_")
        if library in ("pandas", "polars", "duckdb"):
            return library
    return ""


def open_table(source: Any, options: ReadOptions, name: str | None) -> Source | None:
    """Open a source that has all its columns at hand; None for any other."""
    if isinstance(source, Mapping):
        keys = {str(key): key for key in source}
        return InMemoryTable(
            list(keys), lambda field: source[keys[field]], options, name or "the arrays"
        )
    name = name or "the table"
    if isinstance(source, pa.Table | pa.RecordBatch):
        return InMemoryTable(source.schema.names, source.column, options, name, source.schema)
    if isinstance(source, np.ndarray) and source.dtype.names:
        return InMemoryTable(source.dtype.names, source.__getitem__, options, name)
    if library_of(source) == "polars" and hasattr(source, "get_column"):
        return InMemoryTable(source.columns, source.get_column, options, name)
    if library_of(source) == "pandas" and hasattr(source, "columns"):
        names = [str(label) for label in source.columns]
        levels = {str(n): n for n in source.index.names if n is not None and str(n) not in names}

        def column(field: str) -> Any:
            if field in levels:
                return source.index.get_level_values(levels[field])
            return source.iloc[:, names.index(field)]

        return InMemoryTable([*names, *levels], column, options, name)
    return None


class InMemoryTable(Source):
    """Columns in memory. Only those that are asked for are touched."""

    def __init__(
        self,
        fields: Sequence[str],
        fetch: Callable[[str], Any],
        options: ReadOptions,
        name: str,
        schema: pa.Schema | None = None,
    ) -> None:
        super().__init__()
        self.name = name
        self._arrays: dict[str, Any] = {}
        self._columns = []
        indexes = {}
        for wanted in options.names:
            if (found := split(wanted, fields, name)) is None:
                raise no_such_column(wanted, fields, name)
            field, rest = found
            if field not in self._arrays:
                values = fetch(field)
                several = wanted in options.lists and _has_lists(values)
                self._arrays[field] = _adopt(field, values, indexed=bool(rest) or several)
                if library_of(values) == "pandas" and hasattr(values, "index"):
                    indexes[field] = values.index
            stored = schema.field(field) if schema else _type(self._arrays[field])
            self._columns.append(descend(wanted, field, rest, stored, name))
            self.note_type(wanted, self._columns[-1].type, name)
        rows, *others = {len(array) for array in self._arrays.values()}
        if others:
            lengths = ", ".join(f"{f!r} has {len(a):,}" for f, a in self._arrays.items())
            raise InputError(f"The columns must have the same number of rows, but {lengths}.")
        self.warnings += _reordered(indexes)
        # Wide rows make short fragments, so that all threads get some.
        most = batch_rows(sum(map(_width, self._arrays.values())))
        most = most if most < BATCH_ROWS else FRAGMENT_ROWS
        self.fragments = [
            Fragment(min(most, rows - start), start) for start in range(0, rows, most)
        ]

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        stop = fragment.locator + fragment.rows
        for start in range(fragment.locator, stop, BATCH_ROWS):
            rows = min(BATCH_ROWS, stop - start)
            arrays = {c.name: self._values(c, start, rows) for c in self._columns}
            yield Chunk(arrays, rows, self.name, start)

    def _values(self, column: ColumnPath, start: int, rows: int) -> pa.Array:
        parts = _slices(self._arrays[column.field], start, rows)
        if len(parts) > 1:
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # not for every layout
                parts = [pa.concat_arrays(parts)]
        parts = [extract(column, part, self.name) for part in parts]
        return parts[0] if len(parts) == 1 else concatenated(parts)


def _reordered(indexes: Mapping[str, Any]) -> list[str]:
    """Warn of pandas Series that hold the same rows in another order, as after a sort."""
    return [
        f"{one!r} and {other!r} have the same pandas index in different orders, and their rows "
        "were paired by position. To pair them by index, put them in one DataFrame."
        for (one, ours), (other, theirs) in pairwise(indexes.items())
        if not ours.equals(theirs) and ours.isin(theirs).all()
    ]


def _adopt(field: str, values: Any, indexed: bool) -> Any:
    """Return a column as an Arrow array or as NumPy numbers, without a copy where possible."""
    if isinstance(values, pa.Array | pa.ChunkedArray) or _is_plain(values):
        return values
    native = isinstance(values, np.ndarray) or hasattr(values, "__arrow_c_array__")
    if hasattr(values, "__dlpack__") and not native:
        values = _from_dlpack(field, values)
    if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__len__"):
        raise InputError(f"{field!r} must be an array or a list, not {type(values).__name__}.")
    try:
        if not isinstance(values, np.ndarray | list):
            if library_of(values) == "pandas":
                if not isinstance(getattr(values, "dtype", np.dtype(float)), np.dtype):
                    return pa.array(values)
            elif hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
                return pa.chunked_array(values)
        return _from_numpy(field, values, indexed)
    except InputError:
        raise
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"{field!r} cannot be read as a column ({error}). Give all its values one type."
        ) from None


def _from_dlpack(field: str, tensor: Any) -> Any:
    """View a tensor, or have its library copy it from a GPU."""
    try:
        if tensor.__dlpack_device__()[0] == _DLPACK_CPU:
            return np.from_dlpack(tensor)
        return np.from_dlpack(tensor, device="cpu")
    except Exception as error:  # each library refuses with exceptions of its own
        with suppress(Exception):  # DLPack has no text, and no array that spans devices
            return tensor.__array__()
        raise InputError(
            f"{field!r} cannot be read as a column ({error}). Give an array of 32 or 64 bits in "
            "the CPU's memory, such as tensor.detach().cpu().float()."
        ) from None


def _has_lists(values: Any) -> bool:
    """Say whether Python's or NumPy's values have several in each row."""
    if isinstance(values, list | tuple):
        first = next((each for each in values if each is not None), None)
        return isinstance(first, list | tuple | set | np.ndarray)
    shape: Sequence[int] = getattr(values, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def _width(array: Any) -> int:
    return array.shape[1] if isinstance(array, np.ndarray) and array.ndim == 2 else 1


def _is_plain(values: Any) -> bool:
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype.char in "?bhilqBefd"


def _from_numpy(field: str, values: Any, indexed: bool) -> Any:
    if indexed and isinstance(first := next(iter(values), None), dict):
        if not all(isinstance(key, str) for key in first):  # a struct's fields are named by text
            values = [row and {str(key): each for key, each in row.items()} for row in values]
        return pa.array(values, from_pandas=True)
    if isinstance(values, list | tuple) and (indexed or not values or isinstance(values[0], str)):
        return pa.array(values, from_pandas=True)  # NumPy would turn None and NaN into text
    array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1 and not indexed:
        array = array[:, 0]
    if array.ndim != 1 and not (array.ndim == 2 and indexed):
        raise InputError(
            f"{field!r} has the shape {array.shape}, but a column has one dimension. "
            + (
                _OF_PROBABILITIES
                if array.ndim == 2
                else "Give a dense array with a row for each row."
            )
        )
    if array.dtype.kind in "biuf" and array.itemsize <= 8:
        return array
    return pa.array(values if isinstance(values, list | tuple) else array, from_pandas=True)


def _type(array: Any) -> pa.DataType:
    if not isinstance(array, np.ndarray):
        return array.type
    return arrow_type(array.dtype) if array.ndim == 1 else pa.list_(arrow_type(array.dtype))


def _slices(array: Any, start: int, rows: int) -> list[pa.Array]:
    if isinstance(array, np.ndarray):
        part = array[start : start + rows]
        if type(part) is np.ndarray:
            flat = wrap(part if part.ndim == 1 else part.ravel())
        else:
            flat = wrap(np.ma.getdata(part).ravel(), np.ma.getmaskarray(part).ravel())
        return [flat if part.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, part.shape[1])]
    part = array.slice(start, rows)
    return (
        [each for each in part.chunks if len(each)] if isinstance(part, pa.ChunkedArray) else [part]
    )
