"""Arrays, mappings of arrays and data frames, which are read in place, a slice at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import arrow_type, wrap
from scoresweep.io.arrow.layouts import concatenated
from scoresweep.io.column_paths import ColumnPath, descend, extract, top_field
from scoresweep.io.source import (
    BATCH_ROWS,
    Chunk,
    Fragment,
    ReadOptions,
    Source,
    batch_rows,
    rows_of_text,
    text_bytes,
)
from scoresweep.io.tensors import from_dlpack, widened

FRAGMENT_ROWS = 1 << 20


def library_of(source: object) -> str:
    """Name the library that an object, or a base of it, comes from, without importing any."""
    for base in type(source).__mro__:
        library = base.__module__.partition(".")[0].lstrip("_")
        if library in ("pandas", "polars", "duckdb", "pyspark"):
            return library
    return ""


def open_table(source: Any, options: ReadOptions, name: str | None) -> Source | None:
    """Open a source that has all its columns at hand. Return None for any other."""
    if isinstance(source, Mapping):
        keys = {str(key): key for key in source}
        return _InMemoryTable(
            list(keys), lambda field: source[keys[field]], options, name or "the arrays"
        )
    name = name or "the table"
    if isinstance(source, pa.Table | pa.RecordBatch):
        return _InMemoryTable(source.schema.names, source.column, options, name, source.schema)
    if isinstance(source, np.ndarray) and source.dtype.names:
        return _InMemoryTable(source.dtype.names, source.__getitem__, options, name)
    if library_of(source) == "polars" and hasattr(source, "get_column"):
        return _InMemoryTable(source.columns, source.get_column, options, name)
    if library_of(source) == "pandas" and hasattr(source, "columns"):
        return _open_pandas_frame(source, options, name)
    return None


def _open_pandas_frame(frame: Any, options: ReadOptions, name: str) -> Source:
    """Open a frame, whose named index levels count as columns."""
    columns = [str(label) for label in frame.columns]
    levels = {
        str(level): level
        for level in frame.index.names
        if level is not None and str(level) not in columns
    }

    def get_column(field: str) -> Any:
        if field in levels:
            return frame.index.get_level_values(levels[field])
        return frame.iloc[:, columns.index(field)]

    return _InMemoryTable([*columns, *levels], get_column, options, name)


class _InMemoryTable(Source):
    """Columns in memory. Only those that are asked for are touched.

    A fragment's locator is the index of its first row.
    """

    def __init__(
        self,
        fields: Sequence[str],
        get_column: Callable[[str], Any],
        options: ReadOptions,
        name: str,
        schema: pa.Schema | None = None,
    ) -> None:
        super().__init__()
        self.name = name
        self._arrays: dict[str, Any] = {}
        self._columns: list[ColumnPath] = []
        pandas_indexes = {}
        for wanted in options.names:
            field, rest = top_field(wanted, fields, name)
            if field not in self._arrays:
                values = get_column(field)
                nested = bool(rest) or (wanted in options.lists and _has_lists(values))
                self._arrays[field] = _as_array(field, values, nested)
                if library_of(values) == "pandas" and hasattr(values, "index"):
                    pandas_indexes[field] = values.index
            stored = schema.field(field) if schema else pa.field(field, _type(self._arrays[field]))
            column = descend(wanted, stored, rest, name)
            self._columns.append(column)
            self.note_type(wanted, column.type, name)

        rows = _common_length(self._arrays)
        _check_indexes(pandas_indexes)
        # Wide rows make short fragments, so that all threads get some.
        chunk_rows = batch_rows(sum(map(_width, self._arrays.values())))
        fragment_rows = chunk_rows if chunk_rows < BATCH_ROWS else FRAGMENT_ROWS
        self.fragments = [
            Fragment(min(fragment_rows, rows - start), start)
            for start in range(0, rows, fragment_rows)
        ]

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        stop = fragment.locator + fragment.rows
        step = min(BATCH_ROWS, self._rows_of_text(fragment.locator, stop))
        for start in range(fragment.locator, stop, step):
            rows = min(step, stop - start)
            arrays = {column.name: self._values(column, start, rows) for column in self._columns}
            yield Chunk(arrays, rows, self.name, start)

    def _rows_of_text(self, start: int, stop: int) -> int:
        arrays = [array for array in self._arrays.values() if not isinstance(array, np.ndarray)]
        if not arrays:
            return BATCH_ROWS
        return rows_of_text(stop - start, text_bytes(array[start:stop] for array in arrays))

    def _values(self, column: ColumnPath, start: int, rows: int) -> pa.Array:
        parts = _slices(self._arrays[column.field], start, rows)
        if len(parts) > 1:
            # Arrow cannot concatenate every layout. The others are joined once they are plain.
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                parts = [pa.concat_arrays(parts)]
        parts = [extract(column, part, self.name) for part in parts]
        return parts[0] if len(parts) == 1 else concatenated(parts)


def _common_length(arrays: Mapping[str, Any]) -> int:
    lengths = {len(array) for array in arrays.values()}
    if len(lengths) > 1:
        listed = ", ".join(f"{field!r} has {len(array):,}" for field, array in arrays.items())
        raise InputError(f"The columns must have the same number of rows, but {listed}.")
    return lengths.pop()


def _check_indexes(indexes: Mapping[str, Any]) -> None:
    """Refuse pandas Series whose indexes pair their rows otherwise than their positions do.

    To align them would be no safer. Scores that were sorted need it, but new scores for shuffled
    rows have just the same indexes, and would be scrambled.
    """
    for first, second in combinations(indexes, 2):
        if _indexes_conflict(indexes[first], indexes[second]):
            raise InputError(
                f"{first!r} and {second!r} have pandas indexes that put the same rows in different "
                "places. To pair them by index, put them in one DataFrame. To pair them by "
                "position, pass series.to_numpy()."
            )


def _indexes_conflict(first: Any, second: Any) -> bool:
    if first.equals(second) or first.nlevels != second.nlevels:
        return False
    # A new Series is numbered from 0. Those numbers name no rows of the other, as of a test set,
    # unless the other has just the same ones.
    numbering = import_module("pandas").RangeIndex(len(first))
    if first.equals(numbering) or second.equals(numbering):
        return bool(first.isin(second).all() and second.isin(first).all())
    return bool(first.isin(second).any())


def _as_array(field: str, values: Any, nested: bool) -> Any:
    """Return a column as an Arrow array or as NumPy numbers, without a copy where possible.

    A `nested` column is expected to have several values in each row.
    """
    if isinstance(values, pa.Array | pa.ChunkedArray) or _is_numeric_vector(values):
        return values
    is_numpy_or_arrow = isinstance(values, np.ndarray) or hasattr(values, "__arrow_c_array__")
    if hasattr(values, "__dlpack__") and not is_numpy_or_arrow:
        values = from_dlpack(field, values)
    if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__len__"):
        raise InputError(f"{field!r} must be an array or a list, not {type(values).__name__}.")
    try:
        if isinstance(values, np.ndarray | list):
            return _from_sequence(field, values, nested)
        if library_of(values) == "pandas":
            if hasattr(values, "dtype") and not isinstance(values.dtype, np.dtype):
                return pa.array(values)  # It has one of pandas' extension types.
        elif hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
            return pa.chunked_array(values)
        return _from_sequence(field, values, nested)
    except InputError:
        raise
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"{field!r} cannot be read as a column ({error}). Give all its values one type."
        ) from None


def _from_sequence(field: str, values: Any, nested: bool) -> Any:
    """Convert a list, a tuple or anything that NumPy takes for an array."""
    if nested and isinstance(first := next(iter(values), None), dict):
        if not all(isinstance(key, str) for key in first):  # A struct's fields are named by text.
            values = [row and {str(key): value for key, value in row.items()} for row in values]
        return pa.array(values, from_pandas=True)
    is_list = isinstance(values, list | tuple)
    if is_list and (nested or not values or isinstance(values[0], str)):
        return pa.array(values, from_pandas=True)  # NumPy would turn None and NaN into text.

    array = widened(values if isinstance(values, np.ma.MaskedArray) else np.asarray(values))
    if array.ndim == 2 and array.shape[1] == 1 and not nested:
        array = array[:, 0]
    if array.ndim != 1 and not (array.ndim == 2 and nested):
        raise _wrong_shape(field, array.shape)
    if array.dtype.kind in "biuf" and array.itemsize <= 8:
        return array
    return pa.array(values if is_list else array, from_pandas=True)


def _wrong_shape(field: str, shape: tuple[int, ...]) -> InputError:
    if len(shape) == 2:
        remedy = (
            "For the output of predict_proba, pass probabilities[:, 1]; with more than two "
            "classes, give it whole to evaluate_classes, as scores."
        )
    else:
        remedy = "Give a dense array with one row for each example."
    return InputError(f"{field!r} has the shape {shape}, but a column has one dimension. {remedy}")


def _has_lists(values: Any) -> bool:
    """Tell whether Python's or NumPy's values have several in each row."""
    if isinstance(values, list | tuple):
        first = next((row for row in values if row is not None), None)
        return isinstance(first, list | tuple | set | np.ndarray)
    shape: Sequence[int] = getattr(values, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def _is_numeric_vector(values: Any) -> bool:
    """Tell whether these are NumPy's booleans, integers or floats, with one in each row."""
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype.char in "?bhilqBefd"


def _width(array: Any) -> int:
    return array.shape[1] if isinstance(array, np.ndarray) and array.ndim == 2 else 1


def _type(array: Any) -> pa.DataType:
    if not isinstance(array, np.ndarray):
        return array.type
    return arrow_type(array.dtype) if array.ndim == 1 else pa.list_(arrow_type(array.dtype))


def _slices(array: Any, start: int, rows: int) -> list[pa.Array]:
    """Return some rows as Arrow arrays. There are several only if the column is chunked."""
    if isinstance(array, pa.ChunkedArray):
        return [chunk for chunk in array.slice(start, rows).chunks if len(chunk)]
    if not isinstance(array, np.ndarray):
        return [array.slice(start, rows)]
    part = array[start : start + rows]
    if type(part) is np.ndarray:
        flat = wrap(part if part.ndim == 1 else part.ravel())
    else:
        flat = wrap(np.ma.getdata(part).ravel(), np.ma.getmaskarray(part).ravel())
    return [flat if part.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, part.shape[1])]
