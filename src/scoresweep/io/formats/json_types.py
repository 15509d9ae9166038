"""The Arrow types of JSON values."""

import json
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from scoresweep.io.column_paths import ColumnPath

_DEEPEST = 16


def widened(kind: pa.DataType, values: Sequence[Any], depth: int = 0) -> pa.DataType:
    """Return `kind` with what more these values show of it. Where they disagree, the first wins.

    Arrow's own inference would refuse the file for a field that nobody asked for.
    """
    present = [value for value in values if value is not None]
    if not present or depth > _DEEPEST:
        return kind
    if kind == pa.null():
        first = {dict: pa.struct([]), list: pa.list_(pa.null()), str: pa.string(), bool: pa.bool_()}
        kind = first.get(type(present[0]), pa.int64())
    if isinstance(kind, pa.StructType):
        objects = [value for value in present if isinstance(value, dict)]
        types = {field.name: field.type for field in kind}
        for key in dict.fromkeys(chain.from_iterable(objects)):
            if key.encode(errors="ignore").decode() != key:  # half of a surrogate pair
                continue
            inner = [each.get(key) for each in objects]
            types[key] = widened(types.get(key, pa.null()), inner, depth + 1)
        return pa.struct(types)
    if isinstance(kind, pa.ListType):
        items = [item for value in present if isinstance(value, list) for item in value]
        return pa.list_(widened(kind.value_type, items, depth + 1))
    if kind == pa.int64() and any(isinstance(value, float) for value in present):
        return pa.float64()
    if kind == pa.int64() and any(isinstance(value, int) and value >> 63 > 0 for value in present):
        return pa.uint64()
    return kind


def pruned(schema: pa.Schema, columns: Sequence[ColumnPath], numbers: Collection[str]) -> pa.Schema:
    """Keep only the fields on the way to these columns, with floats for those in `numbers`."""

    def keep(kind: pa.DataType, paths: list[tuple[Sequence[Any], bool]]) -> pa.DataType:
        if isinstance(kind, pa.StructType) and all(s and s[0] in kind.names for s, _ in paths):
            names = dict.fromkeys(steps[0] for steps, _ in paths)
            return pa.struct(
                (name, keep(kind.field(name).type, [(s[1:], f) for s, f in paths if s[0] == name]))
                for name in names
            )
        if isinstance(kind, pa.ListType):
            return pa.list_(keep(kind.value_type, [(s[1:], floats) for s, floats in paths]))
        return pa.float64() if kind == pa.int64() and any(f for _, f in paths) else kind

    paths = [((c.field, *c.steps), c.name in numbers) for c in columns]
    return pa.schema(keep(pa.struct(schema), paths))  # type: ignore[arg-type]


def typed_array(values: Sequence[Any], like: pa.DataType) -> pa.Array:
    """Build an array nested as `like`. Single values of mixed types all become text."""
    present = [value for value in values if value is not None]
    if not present:
        return pa.nulls(len(values), like)
    null = pa.array([value is None for value in values])
    expected = dict if isinstance(like, pa.StructType) else list if pa.types.is_list(like) else None
    for value in present:
        if (type(value) if isinstance(value, dict | list) else None) is not expected:
            raise ValueError(f"one is {json.dumps(value)[:60]}")
    if expected is dict:
        children = [typed_array([(v or {}).get(f.name) for v in values], f.type) for f in like]
        return pa.StructArray.from_arrays(children, like.names, mask=null)
    if expected is list:
        shape = pa.array([[None] * len(value or ()) for value in values], pa.list_(pa.null()))
        items = typed_array(list(chain.from_iterable(present)), like.value_type)
        return pa.ListArray.from_arrays(shape.offsets, items, mask=null)
    kinds = set(map(type, present))
    if len(kinds) == 1 or (kinds == {int, float} and like != pa.string()):
        return pa.array(values, pa.uint64() if like == pa.uint64() else None)
    return pa.array([v if v is None or isinstance(v, str) else json.dumps(v) for v in values])
