"""Arrow's many types, sorted into the few kinds that mean something different to us."""

from typing import Literal

import pyarrow as pa

Kind = Literal[
    "null", "bool", "integer", "float", "decimal", "text", "binary", "date", "timestamp", "other"
]


_EXAMPLES: dict[Kind, list[pa.DataType]] = {
    "null": [pa.null()],
    "bool": [pa.bool_()],
    "integer": [pa.type_for_alias(f"{u}int{n}") for u in ("", "u") for n in (8, 16, 32, 64)],
    "float": [pa.float16(), pa.float32(), pa.float64()],
    "decimal": [pa.decimal32(1), pa.decimal64(1), pa.decimal128(1), pa.decimal256(1)],
    "text": [pa.string(), pa.large_string(), pa.string_view()],
    "binary": [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1)],
    "date": [pa.date32(), pa.date64()],
    "timestamp": [pa.timestamp("s")],
}
_KINDS = {example.id: kind for kind, examples in _EXAMPLES.items() for example in examples}
_WRAPPERS = (pa.DictionaryType, pa.RunEndEncodedType, pa.BaseExtensionType)


def value_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of the values, whatever encoding or extension wraps them."""
    while isinstance(kind, _WRAPPERS):
        kind = kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind.value_type
    return kind


def kind_of(kind: pa.DataType) -> Kind:
    return _KINDS.get(kind.id) or _KINDS.get(value_type(kind).id, "other")


def is_list(kind: pa.DataType) -> bool:
    plain = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    views = pa.ListViewType | pa.LargeListViewType
    return isinstance(kind, plain | views) and not isinstance(kind, pa.MapType)


def class_fields(kind: pa.DataType) -> tuple[int, int] | None:
    """Return the places of the class and its value in the entries of a map, or of a list of
    structs that each hold one label and one number."""
    if isinstance(kind, pa.MapType):
        return 0, 1
    if not (is_list(kind) and isinstance(entry := value_type(kind.value_type), pa.StructType)):
        return None
    kinds = [kind_of(field.type) for field in entry]
    numbers = [place for place, each in enumerate(kinds) if each in ("float", "decimal")]
    numbers = numbers or [place for place, each in enumerate(kinds) if each == "integer"]
    if len(kinds) != 2 or len(numbers) != 1 or "other" in kinds:
        return None
    return 1 - numbers[0], numbers[0]


def is_spark_vector(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.StructType) and kind.names == ["type", "size", "indices", "values"]
