"""The Arrow types of JSON values, which Arrow's own inference cannot give.

It would refuse a file for a field that nobody asked for, or whose early scores are written as 0.
"""

import json
from collections.abc import Collection, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import pyarrow as pa

from scoresweep.io.arrow.text import EXACT_INTEGERS
from scoresweep.io.column_paths import ColumnPath, Step

_DEEPEST_NESTING = 16
_NESTINGS: dict[type, str] = {dict: "an object", list: "a list"}
_NARROWEST_TYPES = {
    dict: pa.struct([]),
    list: pa.list_(pa.null()),
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
}


def widened(kind: pa.DataType, values: Sequence[Any], depth: int = 0) -> pa.DataType:
    """Return `kind`, with what more these values show of it. Where they disagree, it wins."""
    present = [value for value in values if value is not None]
    if not present or depth > _DEEPEST_NESTING:
        return kind
    if kind == pa.null():
        kind = _NARROWEST_TYPES[type(present[0])]
    if isinstance(kind, pa.StructType):
        objects = [value for value in present if isinstance(value, dict)]
        field_types = {field.name: field.type for field in kind}
        for key in dict.fromkeys(chain.from_iterable(objects)):
            if key.encode(errors="ignore").decode() != key:  # It has half of a surrogate pair.
                continue
            members = [json_object.get(key) for json_object in objects]
            field_types[key] = widened(field_types.get(key, pa.null()), members, depth + 1)
        return pa.struct(field_types)
    if isinstance(kind, pa.ListType):
        items = [item for value in present if isinstance(value, list) for item in value]
        return pa.list_(widened(kind.value_type, items, depth + 1))
    if kind == pa.int64() and any(isinstance(value, float) for value in present):
        return pa.float64()
    if kind == pa.int64() and any(isinstance(value, int) and value >= 2**63 for value in present):
        return pa.uint64()
    return kind


class _Route(NamedTuple):
    """The steps that are left on the way to a wanted column."""

    steps: tuple[Step, ...]
    is_number: bool

    def onward(self) -> "_Route":
        return _Route(self.steps[1:], self.is_number)


def pruned(schema: pa.Schema, columns: Sequence[ColumnPath], numbers: Collection[str]) -> pa.Schema:
    """Keep only the fields on the way to these columns.

    The names in `numbers` become floats, since early scores may be written as 0 or 1.
    """
    routes = [_Route((column.field, *column.steps), column.name in numbers) for column in columns]
    return pa.schema(_pruned_type(pa.struct(schema), routes))


def _pruned_type(kind: pa.DataType, routes: Sequence[_Route]) -> pa.DataType:
    is_struct = isinstance(kind, pa.StructType)
    if is_struct and all(route.steps and route.steps[0] in kind.names for route in routes):
        by_field: dict[Step, list[_Route]] = {}
        for route in routes:
            by_field.setdefault(route.steps[0], []).append(route.onward())
        return pa.struct(
            (name, _pruned_type(kind.field(name).type, onward)) for name, onward in by_field.items()
        )
    if is_struct and not any(route.steps for route in routes):  # It has a score for each class.
        return pa.struct((field.name, _pruned_type(field.type, routes)) for field in kind)
    if isinstance(kind, pa.ListType):
        return pa.list_(_pruned_type(kind.value_type, [route.onward() for route in routes]))
    if kind == pa.int64() and any(route.is_number for route in routes):
        return pa.float64()
    return kind


def typed_array(values: Sequence[Any], like: pa.DataType) -> pa.Array:
    """Build an array that is nested as `like`. Single values of mixed types all become text."""
    present = [value for value in values if value is not None]
    if not present:
        return pa.nulls(len(values), like)
    _check_nesting(present, like)
    null = pa.array([value is None for value in values])
    if isinstance(like, pa.StructType):
        children = [
            typed_array([(value or {}).get(field.name) for value in values], field.type)
            for field in like
        ]
        return pa.StructArray.from_arrays(children, like.names, mask=null)
    if isinstance(like, pa.ListType):
        offsets = pa.array([0, *accumulate(len(value or ()) for value in values)], pa.int32())
        items = typed_array(list(chain.from_iterable(present)), like.value_type)
        return pa.ListArray.from_arrays(offsets, items, mask=null)
    python_types = set(map(type, present))
    if python_types == {int} and like == pa.float64() and max(map(abs, present)) < EXACT_INTEGERS:
        return pa.array(values, like)
    if len(python_types) == 1 or (python_types == {int, float} and like != pa.string()):
        return pa.array(values, pa.uint64() if like == pa.uint64() else None)
    return pa.array([_as_text(value) for value in values])


def _check_nesting(values: Sequence[Any], like: pa.DataType) -> None:
    for value in values:
        objects_agree = isinstance(value, dict) == isinstance(like, pa.StructType)
        lists_agree = isinstance(value, list) == isinstance(like, pa.ListType)
        if not (objects_agree and lists_agree):
            # The value itself may hold fields that were not named.
            raise ValueError(f"one is {_NESTINGS.get(type(value), 'a single value')}")


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
