"""Arrow's many layouts, reduced to those that all its functions take."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from scoresweep.arrow.convert import to_numpy, wrap
from scoresweep.arrow.factorize import decoded

_VIEWS = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}


def plain(array: pa.Array) -> pa.Array:
    """Return the stored values as a plain array, or as a dictionary of flat ones with no null."""
    if isinstance(array, pa.ExtensionArray):
        return plain(array.storage)
    if isinstance(array, pa.RunEndEncodedArray):
        rows = np.arange(array.offset, array.offset + len(array))
        return plain(array.values).take(wrap(to_numpy(array.run_ends).searchsorted(rows, "right")))
    if isinstance(array, pa.DictionaryArray):
        values = plain(stored := array.dictionary)
        if values.null_count or values.type.num_fields or pa.types.is_dictionary(values.type):
            return values.take(array.indices)
        return array if values is stored else pa.DictionaryArray.from_arrays(array.indices, values)
    return array.cast(_VIEWS[array.type.id]) if array.type.id in _VIEWS else array


def concatenated(arrays: Sequence[pa.Array]) -> pa.Array:
    """Join plain arrays of one type of values. Small codes may not reach to all their values."""
    try:
        return pa.concat_arrays(arrays)
    except pa.ArrowInvalid:
        return pa.concat_arrays(map(decoded, arrays))


def copied(array: pa.Array) -> pa.Array:
    """Return a plain array's rows in memory of their own."""
    if isinstance(array, pa.DictionaryArray):
        if len(array.dictionary) > len(array):
            return decoded(array)
        return pa.DictionaryArray.from_arrays(copied(array.indices), copied(array.dictionary))
    return pa.concat_arrays([array])
