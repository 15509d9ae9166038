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
from scoresweep.io.arrow.text import NUMBER
from scoresweep.io.arrow.text import fold as fold
from scoresweep.io.arrow.types import class_fields, is_list, is_spark_vector, value_type
from scoresweep.io.filesystem import DataFile

_POSITION = re.compile(r"\[\s*(\d{1,9})\s*\]\s*")
_CLASS = re.compile(r"""\[\s*(class\s*=\s*)?(["']?)(.+?)\2\s*\]\s*(?=$|[.\[])""")


class ClassStep(NamedTuple):
    """Picks the value of one class from a row's entries."""

    name: str
    fields: tuple[int, int]
    """The places of the class and of the value in an entry."""


class ColumnPath(NamedTuple):
    """Where the values that a name asks for are stored."""

    name: str
    field: str
    steps: tuple[str | int | ClassStep, ...]
    type: pa.DataType
    """That of the values. It is opaque for an extension type whose meaning we do not know."""
    extension: Extension | None = None


class NoSuchColumn(InputError):
    name = ""


def match(name: str, fields: Sequence[str], source_name: str) -> str | None:
    """Return the field of this name; failing that, the one that differs only in case and spaces."""
    found = [field for field in fields if field == name]
    found = found or [field for field in fields if fold(field) == fold(name)]
    if len(found) > 1:
        raise InputError(
            f"{name!r} matches {len(found)} columns of {source_name}: "
            f"{', '.join(map(repr, found))}. Give the exact name, or rename one."
        )
    return found[0] if found else None


def split(name: str, fields: Sequence[str], source_name: str) -> tuple[str, str] | None:
    """Return the top-level field that a name starts with, and the rest of the name."""
    if (field := match(name, fields, source_name)) is not None:
        return field, ""
    for cut in reversed([place for place, letter in enumerate(name) if letter in ".["]):
        if (field := match(name[:cut], fields, source_name)) is not None:
            return field, name[cut:]
    return None


def no_such_column(name: str, fields: Sequence[str], source_name: str) -> InputError:
    listed = ", ".join(map(repr, fields[:20])) + (", ..." if len(fields) > 20 else "")
    error = NoSuchColumn(
        f"There is no column {name!r} in {source_name}.{did_you_mean(name, fields)} "
        f"Its columns are: {listed or 'none'}."
    )
    error.name = name
    return error


def descend(
    name: str, field: str, rest: str, stored: pa.DataType | pa.Field, source_name: str
) -> ColumnPath:
    """Follow the rest of a name, such as `.b[1]`, into its field or that field's type."""
    steps: list[str | int | ClassStep] = []
    at = stored if isinstance(stored, pa.Field) else pa.field(field, stored)
    while rest:
        kind, stem = value_type(at.type), name.removesuffix(rest)
        position, (class_, after) = _POSITION.match(rest), _class_of(rest)
        if position and (is_list(kind) or is_spark_vector(kind)):
            steps.append(int(position[1]))
            at = (kind if is_list(kind) else kind.field("values").type).field(0)
            rest = rest[position.end() :]
        elif class_ and (fields := class_fields(kind)):
            steps.append(ClassStep(class_, fields))
            at, rest = value_type(kind.field(0).type).field(fields[1]), after
        elif isinstance(kind, pa.StructType) and (class_ or rest[0] == "."):
            if (found := split(class_ or rest[1:], kind.names, source_name)) is None:
                raise no_such_column(name, [f"{stem}.{other}" for other in kind.names], source_name)
            steps.append(found[0])
            at, rest = kind.field(found[0]), found[1] + after
        else:
            raise InputError(
                f"There is no column {name!r} in {source_name}: {rest!r} cannot reach into {kind}. "
                "Write a.b for a struct's field, a[1] for the second item of a list or vector, and "
                "a[fraud] or a[class=1] for a class in a map or a list of (class, number) structs."
            )
    kind = value_type(at.type)
    if (extension := extension_of(at)) and not kind.num_fields:
        kind = MEANT_TYPES.get(extension.name) or pa.opaque(kind, extension.name, "")
    return ColumnPath(name, field, tuple(steps), kind, extension)


def _class_of(rest: str) -> tuple[str, str]:
    """Return the class that the rest of a name starts with, if any, and what follows it."""
    found = _CLASS.match(rest)
    if found and (found[1] or found[2] or not re.match(NUMBER, found[3])):
        return found[3], rest[found.end() :]
    return "", ""


def resolve(name: str, schema: pa.Schema, source_name: str, keys: Sequence[str] = ()) -> ColumnPath:
    """Find a name in a schema. `keys` are the partition keys, which a message suggests too."""
    fields = schema.names
    if (found := split(name, fields, source_name)) is None:
        raise no_such_column(name, [*fields, *keys], source_name)
    return descend(name, *found, schema.field(found[0]), source_name)


def resolve_all(
    names: Sequence[str], optional: Collection[str], schema: pa.Schema, file: DataFile
) -> tuple[ColumnPath, ...]:
    """Find names in a file's schema. Those in `optional` may be absent."""
    return tuple(
        resolve(name, schema, file.shown, [*file.keys, *file.outer_keys])
        for name in names
        if name not in optional or split(name, schema.names, file.shown)
    )


def extract(column: ColumnPath, array: pa.Array, source_name: str) -> pa.Array:
    """Take a column's values out of its field, as a plain array or a dictionary of one."""
    array = plain(array)
    for step in column.steps:
        if isinstance(step, str):
            array = array.flatten()[array.type.get_field_index(step)]  # keeps the struct's nulls
        elif isinstance(step, ClassStep):
            array = _class_item(array, step, column.name, source_name)
        elif is_list(array.type):
            array = _item(array, step, column.name, source_name)
        else:
            array = _vector_item(array, step, column.name, source_name)
        array = plain(array)
    return as_meant(array, column.extension) if column.extension else array


def _spans(lists: pa.Array) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Return where each row starts in the values of a list or a map, and its length."""
    if isinstance(lists, pa.FixedSizeListArray):
        size = lists.type.list_size
        return (np.arange(len(lists)) + lists.offset) * size, np.full(len(lists), size)
    offsets = to_numpy(lists.offsets).astype(np.int64)
    if hasattr(lists, "sizes"):  # a list view
        return offsets, to_numpy(lists.sizes)
    return offsets[:-1], np.diff(offsets)


def _item(lists: pa.Array, index: int, name: str, source_name: str) -> pa.Array:
    null, (starts, lengths) = nulls(lists), _spans(lists)
    _check_lengths(lengths if null is None else lengths[~null], index, name, source_name)
    return plain(lists.values).take(wrap(starts + index, null))


def _class_item(lists: pa.Array, step: ClassStep, name: str, source_name: str) -> pa.Array:
    """Return each row's value for a class, or null where it has none, as in a list of the top k."""
    null, (starts, lengths) = nulls(lists), _spans(lists)
    lengths = lengths if null is None else np.where(null, 0, lengths)
    rows = np.repeat(np.arange(len(lists)), lengths)
    entries = np.arange(len(rows)) + (starts - (np.cumsum(lengths) - lengths))[rows]
    first = int(entries.min()) if len(rows) else 0  # a slice shares the values of the whole
    fields = plain(lists.values.slice(first, int(entries.max(initial=-1)) + 1 - first)).flatten()
    labels, values = (plain(fields[place]) for place in step.fields)
    distinct, indices, used = factorize(labels.take(wrap(entries - first)))
    classes = [_class_name(each) for each in distinct.to_pylist()]
    wanted = np.array([fold(each) == fold(step.name) for each in classes], bool)
    if not wanted.any() and len(lists) > 1 and len(classes) > 1 and (lengths == len(classes)).all():
        raise InputError(
            f"{name!r} asks for the class {step.name!r}, but the rows of {source_name} have "
            f"{', '.join(map(repr, classes[:20]))}.{did_you_mean(step.name, classes)}"
        )
    hits = np.flatnonzero(spread(wanted, indices, used))
    if (np.diff(rows[hits]) == 0).any():
        raise InputError(
            f"{name!r} asks for the class {step.name!r}, which a row of {source_name} has twice, "
            "letter case apart. Give each class one entry."
        )
    places = np.full(len(lists), -1)
    places[rows[hits]] = entries[hits] - first
    return values.take(wrap(places, places < 0))


def _class_name(label: Any) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def _vector_item(vectors: pa.Array, index: int, name: str, source_name: str) -> pa.Array:
    """Read Spark's VectorUDT: type 0 is sparse, and holds zero wherever it has no index."""
    kinds, sizes, indices, values = vectors.flatten()
    null = either(nulls(kinds), nulls(values))
    known = np.ones(len(vectors), bool) if null is None else ~null
    sparse = known & (to_numpy(kinds) == 0)
    dense = known & ~sparse
    result = np.where(sparse, 0.0, np.nan)
    result[dense] = to_numpy(_item(values.filter(wrap(dense)), index, name, source_name))
    if sparse.any():
        _check_lengths(to_numpy(sizes)[sparse], index, name, source_name)
        indices, values = indices.filter(wrap(sparse)), values.filter(wrap(sparse))
        stored = to_numpy(indices.flatten()) == index
        rows = np.repeat(np.flatnonzero(sparse), to_numpy(indices.value_lengths()))
        result[rows[stored]] = to_numpy(values.flatten())[stored]
    return wrap(result)


def _check_lengths(lengths: NDArray[np.int_], index: int, name: str, source_name: str) -> None:
    if len(lengths) and lengths.min() <= index:
        raise InputError(
            f"{name!r} asks for item {index}, but a row of {source_name} has a list of length "
            f"{lengths.min()}. Items count from 0."
        )
