"""Arrow's many types, sorted into the few kinds that mean something different to us."""

from typing import Literal

import pyarrow as pa

Kind = Literal[
    "null", "bool", "integer", "float", "decimal", "text", "binary", "date", "timestamp", "other"
]


_EXAMPLES: dict[Kind, list[pa.DataType]] = {
    "null": [pa.null()],
    "bool": [pa.bool_()],
    "integer": [
        pa.type_for_alias(f"{name}{bits}") for name in ("int", "uint") for bits in (8, 16, 32, 64)
    ],
    "float": [pa.float16(), pa.float32(), pa.float64()],
    "decimal": [pa.decimal32(1), pa.decimal64(1), pa.decimal128(1), pa.decimal256(1)],
    "text": [pa.string(), pa.large_string(), pa.string_view()],
    "binary": [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1)],
    "date": [pa.date32(), pa.date64()],
    "timestamp": [pa.timestamp("s")],
}
_KINDS = {example.id: kind for kind, examples in _EXAMPLES.items() for example in examples}
_WRAPPERS = (pa.DictionaryType, pa.RunEndEncodedType, pa.BaseExtensionType)
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)
_SPARK_VECTOR_FIELDS = ["type", "size", "indices", "values"]


def value_type(data_type: pa.DataType) -> pa.DataType:
    """Return the type of the values, whatever encoding or extension wraps them."""
    while isinstance(data_type, _WRAPPERS):
        if isinstance(data_type, pa.BaseExtensionType):
            data_type = data_type.storage_type
        else:
            data_type = data_type.value_type
    return data_type


def kind_of(data_type: pa.DataType) -> Kind:
    """Return the kind of a type's values."""
    return _KINDS.get(data_type.id) or _KINDS.get(value_type(data_type).id, "other")


def is_list(data_type: pa.DataType) -> bool:
    """Whether a type is any of Arrow's lists. A map is not counted as one."""
    return isinstance(data_type, _LISTS) and not isinstance(data_type, pa.MapType)


def class_fields(data_type: pa.DataType) -> tuple[int, int] | None:
    """Return which field of a column's entries holds the class, and which its score.

    The column must be a map, or a list of structs that each hold one label and one number. Any
    other gives None.
    """
    if isinstance(data_type, pa.MapType):
        return 0, 1
    if not is_list(data_type):
        return None
    entry = value_type(data_type.value_type)
    if not isinstance(entry, pa.StructType):
        return None
    kinds = [kind_of(field.type) for field in entry]
    fractions = [field for field, kind in enumerate(kinds) if kind in ("float", "decimal")]
    integers = [field for field, kind in enumerate(kinds) if kind == "integer"]
    score_fields = fractions or integers
    if len(kinds) != 2 or len(score_fields) != 1 or "other" in kinds:
        return None
    return (1, 0) if score_fields == [0] else (0, 1)


def is_spark_vector(data_type: pa.DataType) -> bool:
    """Whether a type is the struct in which Spark stores a dense or sparse vector."""
    return isinstance(data_type, pa.StructType) and data_type.names == _SPARK_VECTOR_FIELDS
