"""Extension types, whose storage is not what they mean: UUIDs, bool8 and pandas' periods.

Arrow's many layouts, reduced to those that all its functions take.
"""

import re
from binascii import hexlify
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import decoded, nulls, texts, to_numpy, wrap

_UUID, _BOOL8, _PERIOD = "arrow.uuid", "arrow.bool8", "pandas.period"
MEANT_TYPES = {_UUID: pa.string(), _BOOL8: pa.bool_(), _PERIOD: pa.string()}
_AS_STORED = ("arrow.json", "arrow.fixed_shape_tensor")
_WEEK_ENDS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
# NumPy's unit for each of pandas' frequencies, under its present name and its old one.
_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m"}
_UNITS |= {"s": "s", "S": "s", "ms": "ms", "L": "ms", "us": "us", "U": "us", "ns": "ns", "N": "ns"}


class Extension(NamedTuple):
    name: str
    metadata: bytes = b""


def extension_of(field: pa.Field) -> Extension | None:
    """Return a field's extension type, whether or not this process has registered it."""
    kind, notes = field.type, field.metadata or {}
    while isinstance(kind, pa.DictionaryType | pa.RunEndEncodedType):
        kind = kind.value_type
    if isinstance(kind, pa.ExtensionType):
        found = Extension(kind.extension_name, kind.__arrow_ext_serialize__())
    elif isinstance(kind, pa.BaseExtensionType):
        found = Extension(kind.extension_name)
    else:
        name = notes.get(b"ARROW:extension:name", b"").decode(errors="replace")
        found = Extension(name, notes.get(b"ARROW:extension:metadata", b""))
    return found if found.name and found.name not in _AS_STORED else None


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
    valid = None if (null := nulls(uuids)) is None else wrap(~null).buffers()[1]
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(letters.ravel())]
    return pa.Array.from_buffers(pa.large_string(), rows, buffers)


def _period_names(ordinals: list[int], metadata: str) -> list[str]:
    """Spell periods as pandas prints them. An ordinal counts them from 1970."""
    found = re.search(r'"freq":\s*"\d*([A-Za-z]+)-?(\w*)"', metadata)
    frequency, anchor = found.groups() if found else ("", "")
    if frequency == "Q":
        return [f"{1970 + each // 4}Q{each % 4 + 1}" for each in ordinals]
    if frequency == "W" and anchor in _WEEK_ENDS:
        ends = (np.datetime64(7 * each - 4 + _WEEK_ENDS.index(anchor), "D") for each in ordinals)
        return [f"{end - 6}/{end}" for end in ends]
    if frequency not in _UNITS:
        raise InputError(
            f"A column of pandas periods, {metadata}, cannot be read. Store it as text or times."
        )
    names = np.datetime_as_string(np.array(ordinals, f"datetime64[{_UNITS[frequency]}]")).tolist()
    return [name.replace("T", " ") + ":00" * (_UNITS[frequency] == "h") for name in names]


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
