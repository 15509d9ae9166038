"""Arrow's many ways to store a column, reduced to plain arrays of what the values mean.

Views, run-end encoding and nested dictionaries become layouts that all of Arrow's functions take.
Extension types whose storage is not their meaning (UUIDs, bool8 and pandas' periods) are converted.
"""

import re
from binascii import hexlify
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import decoded, nulls, texts, to_numpy, wrap

_PLAIN_TYPE_OF_VIEW = {
    pa.string_view().id: pa.large_string(),
    pa.binary_view().id: pa.large_binary(),
}

_UUID = "arrow.uuid"
_BOOL8 = "arrow.bool8"
_PERIOD = "pandas.period"
MEANT_TYPES = {_UUID: pa.string(), _BOOL8: pa.bool_(), _PERIOD: pa.string()}
"""The type that `as_meant` gives to each extension that it converts."""
_READ_AS_STORED = ("arrow.json", "arrow.fixed_shape_tensor")

_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_PANDAS_FREQUENCIES = {
    "Y": ("Y", "A"),
    "M": ("M",),
    "D": ("D",),
    "h": ("h", "H"),
    "m": ("min", "T"),
    "s": ("s", "S"),
    "ms": ("ms", "L"),
    "us": ("us", "U"),
    "ns": ("ns", "N"),
}
"""For each of NumPy's units of time, its names in the versions of pandas."""
_NUMPY_UNITS = {name: unit for unit, names in _PANDAS_FREQUENCIES.items() for name in names}


def plain(array: pa.Array) -> pa.Array:
    """Return the stored values as a plain array, or as a dictionary of flat ones with no null."""
    if isinstance(array, pa.ExtensionArray):
        return plain(array.storage)
    if isinstance(array, pa.RunEndEncodedArray):
        rows = np.arange(array.offset, array.offset + len(array))
        run_of_row = to_numpy(array.run_ends).searchsorted(rows, "right")
        return plain(array.values).take(wrap(run_of_row))
    if isinstance(array, pa.DictionaryArray):
        stored = array.dictionary
        values = plain(stored)
        if values.null_count or values.type.num_fields or pa.types.is_dictionary(values.type):
            return values.take(array.indices)
        return array if values is stored else pa.DictionaryArray.from_arrays(array.indices, values)
    if array.type.id in _PLAIN_TYPE_OF_VIEW:
        return array.cast(_PLAIN_TYPE_OF_VIEW[array.type.id])
    return array


def concatenated(arrays: Sequence[pa.Array]) -> pa.Array:
    """Join plain arrays whose values have one type."""
    try:
        return pa.concat_arrays(arrays)
    except pa.ArrowInvalid:
        # The dictionaries together may have more values than their small indices can number.
        return pa.concat_arrays(map(decoded, arrays))


def copied(array: pa.Array) -> pa.Array:
    """Return a plain array's rows in memory of their own."""
    if isinstance(array, pa.DictionaryArray):
        if len(array.dictionary) > len(array):
            return decoded(array)
        return pa.DictionaryArray.from_arrays(copied(array.indices), copied(array.dictionary))
    return pa.concat_arrays([array])


class Extension(NamedTuple):
    """An extension type, as a file records it."""

    name: str
    metadata: bytes = b""


def extension_of(field: pa.Field) -> Extension | None:
    """Return a field's extension type, whether or not this process has registered it."""
    data_type = field.type
    while isinstance(data_type, pa.DictionaryType | pa.RunEndEncodedType):
        data_type = data_type.value_type
    if isinstance(data_type, pa.ExtensionType):
        extension = Extension(data_type.extension_name, data_type.__arrow_ext_serialize__())
    elif isinstance(data_type, pa.BaseExtensionType):
        extension = Extension(data_type.extension_name)
    else:
        metadata = field.metadata or {}
        name = metadata.get(b"ARROW:extension:name", b"").decode(errors="replace")
        extension = Extension(name, metadata.get(b"ARROW:extension:metadata", b""))
    return extension if extension.name and extension.name not in _READ_AS_STORED else None


def as_meant(storage: pa.Array, extension: Extension) -> pa.Array:
    """Return what the stored values stand for; those of an unknown type as they are."""
    if extension.name not in MEANT_TYPES:
        return storage
    if isinstance(storage, pa.DictionaryArray):
        values = as_meant(storage.dictionary, extension)
        return pa.DictionaryArray.from_arrays(storage.indices, values)
    if extension.name == _UUID:
        return _uuid_texts(storage)
    if extension.name == _BOOL8:
        return wrap(to_numpy(storage) != 0, nulls(storage))
    coded = storage.dictionary_encode()
    names = _period_names(to_numpy(coded.dictionary).tolist(), extension.metadata.decode())
    return pa.DictionaryArray.from_arrays(coded.indices, texts(names))


def _uuid_texts(uuids: pa.Array) -> pa.Array:
    """Spell UUIDs as CSV files, databases and users do, so that they can be compared."""
    rows = len(uuids)
    digits = hexlify(uuids.buffers()[1][16 * uuids.offset : 16 * (uuids.offset + rows)])
    letters = np.frombuffer(digits, np.uint8).reshape(rows, 32)
    letters = np.insert(letters, [8, 12, 16, 20], ord("-"), axis=1)
    offsets = np.arange(rows + 1, dtype=np.int64) * 36
    null = nulls(uuids)
    valid = None if null is None else wrap(~null).buffers()[1]
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(letters.ravel())]
    return pa.Array.from_buffers(pa.large_string(), rows, buffers)


def _period_names(ordinals: list[int], metadata: str) -> list[str]:
    """Spell periods as pandas prints them. An ordinal counts them from 1970."""
    match = re.search(r'"freq":\s*"\d*([A-Za-z]+)-?(\w*)"', metadata)
    frequency, anchor = match.groups() if match else ("", "")
    if frequency == "Q":
        return [f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}" for ordinal in ordinals]
    if frequency == "W" and anchor in _WEEKDAYS:
        # The anchor is a week's last day. The Sunday of week 0 is four days before 1970.
        end_of_week_zero = _WEEKDAYS.index(anchor) - 4
        last_days = (np.datetime64(end_of_week_zero + 7 * ordinal, "D") for ordinal in ordinals)
        return [f"{last_day - 6}/{last_day}" for last_day in last_days]
    if frequency not in _NUMPY_UNITS:
        raise InputError(
            f"A column of pandas periods, {metadata}, cannot be read. Store it as text or times."
        )
    unit = _NUMPY_UNITS[frequency]
    names = np.datetime_as_string(np.array(ordinals, f"datetime64[{unit}]")).tolist()
    minutes = ":00" if unit == "h" else ""
    return [name.replace("T", " ") + minutes for name in names]
