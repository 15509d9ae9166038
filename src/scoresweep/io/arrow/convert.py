"""Arrow arrays as NumPy views, and back.

Arrow's own `to_numpy`, `pa.array` and `pa.scalar` import pandas where it is installed, which takes
longer than evaluating ten million rows. These functions work on the buffers instead.

`factorize` and `spread` convert a column through its distinct values, so that slow work is done
once for each value and not once for each row.
"""

import math
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.io.arrow.types import kind_of

Mask = NDArray[np.bool_]

_DTYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "bool"]
_TO_ARROW = {dtype: pa.from_numpy_dtype(dtype) for dtype in map(np.dtype, _DTYPES)}
_TO_NUMPY = {data_type.id: dtype for dtype, data_type in _TO_ARROW.items()}
_SMALL_DICTIONARY = 4096


@cache
def compute() -> Any:
    """Return `pyarrow.compute`, which is slow to import and which plain logs do not need."""
    return import_module("pyarrow.compute")


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """View numbers without a copy. Booleans are unpacked, and times are their stored integers.

    A null becomes NaN among floats. Elsewhere its value is arbitrary: see `nulls`.
    """
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    dtype = _TO_NUMPY.get(array.type.id)
    if dtype is None:
        if not pa.types.is_temporal(array.type):
            raise TypeError(f"An array of {array.type} has no NumPy view.")
        dtype = np.dtype(f"i{array.type.byte_width}")
    if dtype.kind == "b":
        return _unpack(array.buffers()[1], array.offset, len(array))
    if len(array) == 0:
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    if dtype.kind == "f" and (null := nulls(array)) is not None:
        return np.where(null, np.nan, values)
    return values


def nulls(array: pa.Array) -> Mask | None:
    """Return where an array is null, or None if it is nowhere."""
    if not array.null_count:
        return None
    if array.null_count == len(array):
        return np.ones(len(array), bool)
    return ~_unpack(array.buffers()[0], array.offset, len(array))


def either(first: Mask | None, second: Mask | None) -> Mask | None:
    """Unite two masks, where None is a mask with nothing set."""
    if first is None or second is None:
        return second if first is None else first
    return first | second


def to_arrow(values: NDArray[Any]) -> pa.Array:
    """Wrap numbers or booleans; contiguous numbers are not copied. NaN becomes null."""
    return wrap(values, nans(values))


def nans(values: NDArray[Any]) -> Mask | None:
    """Return where the values are NaN, or None if they are nowhere."""
    # A minimum propagates NaN, and allocates nothing.
    if values.dtype.kind != "f" or not len(values) or not math.isnan(values.min()):
        return None
    is_nan: Mask = np.isnan(values)
    return is_nan


def arrow_type(dtype: np.dtype[Any]) -> pa.DataType:
    """Return the Arrow type for NumPy's numbers or booleans, of either byte order."""
    return _TO_ARROW[dtype if dtype.isnative else dtype.newbyteorder("=")]


def wrap(
    values: NDArray[Any], null: Mask | None = None, kind: pa.DataType | None = None
) -> pa.Array:
    """Wrap numbers or booleans as they are, with the given nulls and type."""
    if values.dtype.kind == "b":
        kind = pa.bool_()
        data = _pack(values)
    else:
        if not (values.flags.c_contiguous and values.flags.aligned and values.dtype.isnative):
            values = values.astype(values.dtype.newbyteorder("="), order="C")
        kind = kind or _TO_ARROW[values.dtype]
        data = pa.py_buffer(values)
    validity = None if null is None else _pack(~null)
    return pa.Array.from_buffers(kind, len(values), [validity, data])


def texts(values: Sequence[str | bytes | None], kind: pa.DataType | None = None) -> pa.Array:
    """Build an array of text, or of `pa.binary()`."""
    encoded = [value.encode() if isinstance(value, str) else value or b"" for value in values]
    offsets = np.zeros(len(values) + 1, np.int32)
    offsets[1:] = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(values)))
    valid = np.fromiter((value is not None for value in values), bool, len(values))
    buffers = [_pack(valid), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(kind or pa.string(), len(values), buffers)


def truths(array: pa.Array) -> Mask:
    """Return where a boolean array is true, and so not null."""
    null = nulls(array)
    return to_numpy(array) if null is None else to_numpy(array) & ~null


def _pack(bits: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(bits, bitorder="little"))


def _unpack(bitmap: pa.Buffer, offset: int, length: int) -> Mask:
    if length == 0:
        return np.empty(0, bool)
    first_byte, skipped = divmod(offset, 8)
    packed = np.frombuffer(bitmap, np.uint8, (skipped + length + 7) // 8, first_byte)
    return np.unpackbits(packed, count=skipped + length, bitorder="little")[skipped:].view(bool)


def decoded(array: pa.Array) -> pa.Array:
    """Return the values of a dictionary array row by row; any other array as it is."""
    return array.dictionary_decode() if isinstance(array, pa.DictionaryArray) else array


def as_instants(clock_times: pa.Array, zone: str) -> pa.Array:
    """Return when a zone's clocks showed these times, in UTC. Of two such instants, the earlier."""
    instants = compute().assume_timezone(
        clock_times, zone, ambiguous="earliest", nonexistent="latest"
    )
    return instants.view(pa.timestamp(clock_times.type.unit, "UTC"))


def factorize(array: pa.Array) -> tuple[pa.Array, NDArray[np.intp], NDArray[np.intp]]:
    """Return a column's distinct values, each row's index, and the indices that are in use.

    The rows whose index is `used[i]` have `values[i]`, which may be null. `used` ascends, and skips
    the entries of a dictionary that no row has. `spread` takes the last two results.
    """
    if not isinstance(array, pa.DictionaryArray):
        if kind_of(array.type) == "null":
            return texts([None]), np.zeros(len(array), np.intp), np.zeros(1, np.intp)
        if pa.types.is_float16(array.type):
            array = wrap(to_numpy(array).astype(np.float32))
        array = array.dictionary_encode()
    dictionary = array.dictionary
    size = len(dictionary)
    indices = to_numpy(array.indices).astype(np.intp)
    if (null := nulls(array.indices)) is not None:
        indices[null] = size
    used = places_used(indices, size + 1)
    if len(used) == size and null is None:
        return dictionary, indices, used
    if size <= _SMALL_DICTIONARY and kind_of(dictionary.type) == "text":
        # This spares the import of `pyarrow.compute`, which `take` needs.
        words = [*dictionary.to_pylist(), None]
        return texts([words[index] for index in used.tolist()]), indices, used
    return dictionary.take(wrap(used, used == size)), indices, used


def places_used(indices: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    """Return the distinct indices in rising order. All must be below `size`."""
    seen = np.zeros(size, bool)
    seen[indices] = True
    return np.flatnonzero(seen)


def spread(
    results: NDArray[Any], indices: NDArray[np.intp], used: NDArray[np.intp]
) -> NDArray[Any]:
    """Give each row the result of its value, given one for each value from `factorize`."""
    table = np.empty(used[-1] + 1 if len(used) else 0, results.dtype)
    table[used] = results
    return table.take(indices, mode="clip")  # "clip" skips a needless check of bounds.
