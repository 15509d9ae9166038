"""Finds the column that a name means, down into structs, lists, maps and Spark vectors."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError, did_you_mean
from scoresweep.io.arrow.convert import either, factorize, nulls, spread, to_numpy, wrap
from scoresweep.io.arrow.layouts import MEANT_TYPES, Extension, as_meant, extension_of, plain
from scoresweep.io.arrow.text import NUMBER, fold
from scoresweep.io.arrow.types import class_fields, is_list, is_spark_vector, value_type
from scoresweep.io.filesystem import DataFile

_POSITION = re.compile(r"\[\s*(\d{1,9})\s*\]\s*")
_CLASS = re.compile(
    r"""\[ \s* (?P<prefix>class\s*=\s*)? (?P<quote>["']?) (?P<name>.+?) (?P=quote) \s* \]
    \s* (?= $ | [.\[] )""",
    re.VERBOSE,
)
_LISTED_NAMES = 20
_VALUE_AS_NAME = re.compile(r"\d{9}|^-?\d*\.\d+$|\w@\w+\.\w")
"""A long number, a fraction or an email address."""


class ClassStep(NamedTuple):
    """Picks the value of one class from a row's entries."""

    name: str
    fields: tuple[int, int]
    """The indices of the class and of the value among the fields of an entry."""


Step = str | int | ClassStep
"""One level of nesting: a struct's field, a list's item or a class's value."""


class ColumnPath(NamedTuple):
    """Where the values that a name asks for are stored."""

    name: str
    """The name as it was typed."""
    field: str
    """The top-level field that holds the values."""
    steps: tuple[Step, ...]
    type: pa.DataType
    """The type of the values. It is opaque for an extension type whose meaning we do not know."""
    extension: Extension | None = None


class NoSuchColumn(InputError):
    name = ""
    """The name that was not found."""
    fields: Sequence[str] = ()
    """The names that there are, unless they may be the values of a row."""


def no_such_column(name: str, fields: Sequence[str] | None, source_name: str) -> NoSuchColumn:
    """Return the error for a name that is none of the fields, which are None if unknown.

    A frame that was read from a file with no header has a row's values as its names, and a JSON
    object may be keyed by card. No message shows such names.
    """
    if fields is None or any(map(_VALUE_AS_NAME.search, fields)):
        fields = ()
        hint = " The names of its columns are not shown, since they may be the values of a row."
    else:
        listed = ", ".join(map(repr, fields[:_LISTED_NAMES])) or "none"
        if len(fields) > _LISTED_NAMES:
            listed += ", ..."
        hint = f"{did_you_mean(name, fields)} Its columns are: {listed}."
    error = NoSuchColumn(f"There is no column {name!r} in {source_name}.{hint}")
    error.name = name
    error.fields = fields
    return error


def match_field(name: str, fields: Sequence[str], source_name: str) -> str | None:
    """Return the field of this name; failing that, the one that differs only in case and spaces."""
    matches = [field for field in fields if field == name]
    if not matches:
        matches = [field for field in fields if fold(field) == fold(name)]
    if len(matches) > 1:
        raise InputError(
            f"{name!r} matches {len(matches)} columns of {source_name}: "
            f"{', '.join(map(repr, matches))}. Give the exact name, or rename one."
        )
    return matches[0] if matches else None


def split_name(name: str, fields: Sequence[str], source_name: str) -> tuple[str, str] | None:
    """Return the longest field that a name starts with, and the rest of the name."""
    cuts = [index for index, character in enumerate(name) if character in ".["]
    for cut in [len(name), *reversed(cuts)]:
        field = match_field(name[:cut], fields, source_name)
        if field is not None:
            return field, name[cut:]
    return None


def top_field(name: str, fields: Sequence[str], source_name: str) -> tuple[str, str]:
    """Do as `split_name`, but refuse a name that starts with no field."""
    parts = split_name(name, fields, source_name)
    if parts is None:
        raise no_such_column(name, fields, source_name)
    return parts


def resolve(name: str, schema: pa.Schema, source_name: str, keys: Sequence[str] = ()) -> ColumnPath:
    """Find a name in a schema. `keys` are the partition keys, which a message suggests too."""
    parts = split_name(name, schema.names, source_name)
    if parts is None:
        raise no_such_column(name, [*schema.names, *keys], source_name)
    field, rest = parts
    return descend(name, schema.field(field), rest, source_name)


def resolve_all(
    names: Sequence[str], optional: Collection[str], schema: pa.Schema, file: DataFile
) -> tuple[ColumnPath, ...]:
    """Find names in a file's schema. Those in `optional` may be absent."""
    return tuple(
        resolve(name, schema, file.shown, [*file.keys, *file.outer_keys])
        for name in names
        if name not in optional or split_name(name, schema.names, file.shown)
    )


def descend(name: str, top: pa.Field, rest: str, source_name: str) -> ColumnPath:
    """Follow the rest of a name, such as `.b[1]`, down from its top-level field."""
    steps = []
    field = top
    while rest:
        step, field, rest = _next_step(name, value_type(field.type), rest, source_name)
        steps.append(step)
    kind = value_type(field.type)
    extension = extension_of(field)
    if extension and not kind.num_fields:
        kind = MEANT_TYPES.get(extension.name) or pa.opaque(kind, extension.name, "")
    return ColumnPath(name, top.name, tuple(steps), kind, extension)


def _next_step(
    name: str, kind: pa.DataType, rest: str, source_name: str
) -> tuple[Step, pa.Field, str]:
    """Return the step that `rest` starts with, the field that it leads to, and what remains."""
    position = _POSITION.match(rest)
    if position and (is_list(kind) or is_spark_vector(kind)):
        list_type = kind if is_list(kind) else kind.field("values").type
        return int(position[1]), list_type.field(0), rest[position.end() :]

    class_name, after_class = _leading_class(rest)
    if class_name and (entry_fields := class_fields(kind)):
        entry_type = value_type(kind.field(0).type)
        return ClassStep(class_name, entry_fields), entry_type.field(entry_fields[1]), after_class

    if isinstance(kind, pa.StructType) and (class_name or rest.startswith(".")):
        parts = split_name(class_name or rest[1:], kind.names, source_name)
        if parts is None:
            stem = name.removesuffix(rest)
            raise no_such_column(name, [f"{stem}.{field}" for field in kind.names], source_name)
        field_name, after_field = parts
        return field_name, kind.field(field_name), after_field + after_class

    raise InputError(
        f"There is no column {name!r} in {source_name}: {rest!r} cannot reach into {kind}. "
        "Write a.b for a struct's field, a[1] for the second item of a list or vector, and "
        "a[fraud] or a[class=1] for a class in a map or a list of (class, number) structs."
    )


def _leading_class(rest: str) -> tuple[str, str]:
    """Return the class that the rest of a name starts with and what follows it, or empty texts.

    A bare number in brackets is a position, and not a class.
    """
    match = _CLASS.match(rest)
    if match and (match["prefix"] or match["quote"] or not re.match(NUMBER, match["name"])):
        return match["name"], rest[match.end() :]
    return "", ""


def extract(column: ColumnPath, array: pa.Array, source_name: str) -> pa.Array:
    """Take a column's values out of its field, as a plain array or a dictionary of one."""
    array = plain(array)
    for step in column.steps:
        if isinstance(step, str):
            # Unlike `field`, `flatten` keeps the nulls of the struct itself.
            array = array.flatten()[array.type.get_field_index(step)]
        elif isinstance(step, ClassStep):
            array = _class_item(array, step, column.name, source_name)
        elif is_list(array.type):
            array = _list_item(array, step, column.name, source_name)
        else:
            array = _vector_item(array, step, column.name, source_name)
        array = plain(array)
    return as_meant(array, column.extension) if column.extension else array


def _starts_and_lengths(lists: pa.Array) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Return where each row starts in the values of a list or a map, and its length."""
    if isinstance(lists, pa.FixedSizeListArray):
        size = lists.type.list_size
        return (np.arange(len(lists)) + lists.offset) * size, np.full(len(lists), size)
    offsets = to_numpy(lists.offsets).astype(np.int64)
    if isinstance(lists, pa.ListViewArray | pa.LargeListViewArray):
        return offsets, to_numpy(lists.sizes)
    return offsets[:-1], np.diff(offsets)


def _list_item(lists: pa.Array, index: int, name: str, source_name: str) -> pa.Array:
    null = nulls(lists)
    starts, lengths = _starts_and_lengths(lists)
    _check_lengths(lengths if null is None else lengths[~null], index, name, source_name)
    return plain(lists.values).take(wrap(starts + index, null))


def _class_item(lists: pa.Array, step: ClassStep, name: str, source_name: str) -> pa.Array:
    """Return each row's value for a class, or null where it has none, as in a list of the top k."""
    null = nulls(lists)
    starts, lengths = _starts_and_lengths(lists)
    if null is not None:
        lengths = np.where(null, 0, lengths)

    # For each entry of each row, find the row and the entry's index in `lists.values`.
    entry_rows = np.repeat(np.arange(len(lists)), lengths)
    entries_before = np.cumsum(lengths) - lengths
    entry_indices = np.arange(len(entry_rows)) + (starts - entries_before)[entry_rows]
    # A slice of an array shares the values of the whole, so take only those that it uses.
    first = int(entry_indices.min()) if len(entry_rows) else 0
    stop = int(entry_indices.max(initial=-1)) + 1
    entry_fields = plain(lists.values.slice(first, stop - first)).flatten()
    entry_indices -= first
    labels, values = (plain(entry_fields[index]) for index in step.fields)

    distinct, codes, used_codes = factorize(labels.take(wrap(entry_indices)))
    classes = [_class_name(label) for label in distinct.to_pylist()]
    is_wanted = np.array([fold(label) == fold(step.name) for label in classes], bool)
    rows_list_every_class = len(lists) > 1 and len(classes) > 1 and (lengths == len(classes)).all()
    if rows_list_every_class and not is_wanted.any():
        raise InputError(
            f"{name!r} asks for the class {step.name!r}, but the rows of {source_name} have "
            f"{', '.join(map(repr, classes[:_LISTED_NAMES]))}.{did_you_mean(step.name, classes)}"
        )

    wanted_entries = np.flatnonzero(spread(is_wanted, codes, used_codes))
    if (np.diff(entry_rows[wanted_entries]) == 0).any():
        raise InputError(
            f"{name!r} asks for the class {step.name!r}, which a row of {source_name} has twice, "
            "letter case apart. Give each class one entry."
        )
    value_indices = np.full(len(lists), -1)
    value_indices[entry_rows[wanted_entries]] = entry_indices[wanted_entries]
    return values.take(wrap(value_indices, value_indices < 0))


def _class_name(label: Any) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def _vector_item(vectors: pa.Array, index: int, name: str, source_name: str) -> pa.Array:
    """Read Spark's VectorUDT. One of type 0 is sparse, and holds zero wherever it has no index."""
    vector_types, sizes, indices, values = vectors.flatten()
    null = either(nulls(vector_types), nulls(values))
    present = np.ones(len(vectors), bool) if null is None else ~null
    sparse = present & (to_numpy(vector_types) == 0)
    dense = present & ~sparse
    items = np.where(sparse, 0.0, np.nan)
    items[dense] = to_numpy(_list_item(values.filter(wrap(dense)), index, name, source_name))
    if sparse.any():
        _check_lengths(to_numpy(sizes)[sparse], index, name, source_name)
        sparse_indices = indices.filter(wrap(sparse))
        sparse_values = values.filter(wrap(sparse))
        is_wanted = to_numpy(sparse_indices.flatten()) == index
        rows = np.repeat(np.flatnonzero(sparse), to_numpy(sparse_indices.value_lengths()))
        items[rows[is_wanted]] = to_numpy(sparse_values.flatten())[is_wanted]
    return wrap(items)


def _check_lengths(lengths: NDArray[np.int_], index: int, name: str, source_name: str) -> None:
    if len(lengths) and lengths.min() <= index:
        raise InputError(
            f"{name!r} asks for item {index}, but a row of {source_name} has a list of length "
            f"{lengths.min()}. Items count from 0."
        )
