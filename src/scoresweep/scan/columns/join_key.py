"""The key of a join, of one column or several, in a form that both sides share.

Each column becomes whole numbers or text. Several are packed into one run of bytes, which is the
same for two rows only if every column is: first the numbers, of eight bytes each, and then the
texts, each after a zero byte.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError, counted
from scoresweep.io.arrow.convert import (
    compute,
    decoded,
    either,
    nans,
    nulls,
    to_numpy,
    truths,
    wrap,
)
from scoresweep.io.arrow.key_hash import Words, ids_of_words, key_type, loose_hashes, table_hashes
from scoresweep.io.arrow.text import without_null_words
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.source import Chunk, Source

_NUMBER_KINDS = {"integer", "float", "decimal"}
_TEXT_KINDS = {"text", "binary"}
_SAME_TYPE = "Store them as integers on both sides, or as text on both."
_NUMBER_BYTES = 8
_SEPARATOR = b"\0"


class JoinKey:
    """Reads the key's columns from either side."""

    def __init__(
        self, names: Sequence[str], table: Source, log_names: Sequence[str], log: Source
    ) -> None:
        self._types = []
        self._untyped = []
        """For each column, whether both sides are text with no type, as in CSV files."""
        for name, log_name in zip(names, log_names, strict=True):
            sides = log.types[log_name], table.types[name]
            self._types.append(_common_type(name, sides))
            self._untyped.append(not any(sides))
        self._text_count = self._types.count(pa.binary())
        self.type = pa.binary() if len(names) > 1 else _held_type(self._types[0])
        """The type of the `packed` keys."""

    def columns(self, chunk: Chunk, names: Sequence[str]) -> list[pa.Array]:
        """Return one side's columns, each as text or as whole numbers."""
        return [
            _comparable(chunk, name, common_type, untyped)
            for name, common_type, untyped in zip(names, self._types, self._untyped, strict=True)
        ]

    def packed(self, columns: Sequence[pa.Array]) -> pa.Array:
        """Return one key for each row. It is null if any of its columns is."""
        if len(columns) == 1:
            return columns[0]
        numbers = [column for column in columns if pa.types.is_integer(column.type)]
        texts = [column for column in columns if not pa.types.is_integer(column.type)]
        parts = [_packed_numbers(numbers)] if numbers else []
        if not texts:
            return parts[0]
        texts = [text.cast(pa.large_binary()) for text in texts]
        parts += map(_without_separators, texts) if len(texts) > 1 else texts
        return compute().binary_join_element_wise(*parts, pa.scalar(_SEPARATOR, pa.large_binary()))

    def loose_hashes(self, keys: pa.Array) -> Words:
        """Hash packed keys alike if their texts differ only in case, spaces or leading zeros."""
        if len(self._types) == 1:
            return loose_hashes(keys)
        pc = compute()
        hashes = []
        if number_bytes := _NUMBER_BYTES * (len(self._types) - self._text_count):
            hashes.append(table_hashes(pc.binary_slice(keys, 0, number_bytes), pa.binary()))
            keys = pc.binary_replace_slice(keys, 0, number_bytes + len(_SEPARATOR), b"")
        if self._text_count == 1:
            hashes.append(loose_hashes(keys))
        else:
            texts = pc.split_pattern(keys, _SEPARATOR)
            for place in range(self._text_count):
                hashes.append(loose_hashes(pc.list_element(texts, place)))
        return ids_of_words(hashes, np.empty(len(keys), np.uint64))


def shape_of(columns: Sequence[pa.Array]) -> str | None:
    """Describe a key without showing it, unless one of its columns is all null."""
    shapes = [shape for shape in map(_shape, columns) if shape]
    return " with ".join(shapes) if len(shapes) == len(columns) else None


def _common_type(key: str, sides: Iterable[dict[pa.DataType, str]]) -> pa.DataType:
    """Choose how to compare a column. A CSV file's keys take the type of the other side's."""
    held = [
        (kind, file) for side in sides for kind, file in side.items() if kind_of(kind) != "null"
    ]
    types = [kind for kind, _ in held]
    kinds = set(map(kind_of, types))
    if kinds <= _TEXT_KINDS:
        return pa.binary()
    if kinds <= _NUMBER_KINDS:
        return pa.uint64() if pa.uint64() in types else pa.int64()
    if kinds == {"date"}:
        return pa.date32()
    # A clock time cannot be compared with an instant.
    if kinds == {"timestamp"} and len({kind.tz is None for kind in types}) == 1:
        return key_type(key, types)
    listed = " and ".join(f"{kind} in {file}" for kind, file in held)
    raise InputError(
        f"The keys in column {key!r} cannot be compared: they are {listed}. {_SAME_TYPE}"
    )


def _held_type(common_type: pa.DataType) -> pa.DataType:
    return pa.int64() if pa.types.is_temporal(common_type) else common_type


def _comparable(chunk: Chunk, name: str, common_type: pa.DataType, untyped: bool) -> pa.Array:
    array = decoded(chunk.columns[name])
    if untyped or (kind_of(array.type) == "text" and common_type != pa.binary()):
        array = _tidied(array, name, chunk)
    if pa.types.is_temporal(common_type):
        return _times_as_numbers(array, common_type, name, chunk)
    if common_type in (array.type, pa.binary()):
        return array
    try:
        if kind_of(array.type) == "float":  # as pandas holds integers with gaps
            values = to_numpy(array)
            rounded = np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)
            if rounded.any():
                raise _not_whole_numbers(name, chunk, "a float that has lost digits")
            array = wrap(values, nans(values))
        return array.cast(common_type)
    except pa.ArrowInvalid:  # Arrow's message would show the key.
        raise _not_whole_numbers(name, chunk, "a text, a fraction, or out of range") from None


def _times_as_numbers(
    array: pa.Array, common_type: pa.DataType, name: str, chunk: Chunk
) -> pa.Array:
    try:
        times = array.cast(common_type)
    except pa.ArrowInvalid:
        raise InputError(
            f"The keys in column {name!r} of {chunk.source_name} cannot be compared with the other "
            f"side's as {common_type}. Store them with one type on both sides."
        ) from None
    return wrap(to_numpy(times).astype(np.int64), nulls(times))


def _not_whole_numbers(name: str, chunk: Chunk, fault: str) -> InputError:
    return InputError(
        f"The keys in column {name!r} of {chunk.source_name} cannot be compared with the other "
        f"side's as whole numbers: one is {fault}. {_SAME_TYPE}"
    )


def _tidied(keys: pa.Array, name: str, chunk: Chunk) -> pa.Array:
    """Undo what saving whole numbers as text may have done to them: "NA" for null, "7.0" for 7."""
    pc = compute()
    keys = without_null_words(keys)
    if not pc.match_substring(keys, ".").true_count:
        return keys
    rounded = truths(pc.match_substring_regex(keys, r"^\d\.\d+[eE]\+\d+$"))
    if rounded.any():
        row = int(rounded.argmax())
        raise InputError(
            f"Column {name!r} holds a number with an exponent at {chunk.place(row)}: a key that "
            "may have lost digits, as in a spreadsheet. Export the keys again, as text."
        )
    return pc.replace_substring_regex(keys, r"^(-?\d+)\.0$", r"\1")


def _packed_numbers(columns: Sequence[pa.Array]) -> pa.Array:
    """Return each row's numbers as bytes, or null if any is null."""
    rows = len(columns[0])
    words = np.column_stack([to_numpy(column).view(np.uint64) for column in columns])
    offsets = np.arange(rows + 1, dtype=np.int64) * _NUMBER_BYTES * len(columns)
    null = reduce(either, map(nulls, columns))
    valid = None if null is None else wrap(~null).buffers()[1]
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(words.ravel())]
    return pa.Array.from_buffers(pa.large_binary(), rows, buffers)


def _without_separators(texts: pa.Array) -> pa.Array:
    """Spell the bytes 0 and 1 with two others each, so that different texts stay different."""
    replace = compute().replace_substring
    return replace(replace(texts, b"\1", b"\1\2"), _SEPARATOR, b"\1\3")


def _shape(keys: pa.Array) -> str | None:
    """Describe the first key that is not null, without showing it."""
    null = nulls(keys)
    key = keys[0 if null is None else int(null.argmin())]
    if not key.is_valid:
        return None
    if pa.types.is_integer(key.type):
        return f"a number of {counted(len(str(abs(key.as_py()))), 'digit')}"
    stored = key.as_buffer().to_pybytes()
    return f"a text of {counted(len(stored), 'digit' if stored.isdigit() else 'byte')}"
