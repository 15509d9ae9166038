"""Columns that hold something for each class: lists, maps and Spark's vectors."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import Mask, compute, decoded, either, nulls, to_numpy
from scoresweep.io.arrow.layouts import plain
from scoresweep.io.arrow.text import NULL_WORDS
from scoresweep.io.arrow.types import class_fields, is_list, is_spark_vector, kind_of
from scoresweep.io.source import Chunk
from scoresweep.kernels.classes import transpose
from scoresweep.kernels.jit import bits
from scoresweep.scan.classes.codes import MOST_CLASSES, NO_CLASS, ClassCodes, class_key, too_many
from scoresweep.scan.columns import numeric

Array = NDArray[Any]

_BLOCK_CLASSES = 64
"""Classes that share a buffer, which is freed once they are sorted."""

_NUMBER = r"([+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|-?inf|nan|NaN|null|None)"
_PRINTED_SCORES = rf"^[\[{{]\s*{_NUMBER}((\s*,\s*|\s+){_NUMBER})*\s*[\]}}]$"


class Items(NamedTuple):
    """The items of a column's lists, end to end."""

    name: str
    chunk: Chunk
    values: pa.Array
    lengths: Array
    """0 for a null."""
    null: Mask | None

    @classmethod
    def of(cls, chunk: Chunk, name: str, lists: pa.Array | None = None) -> "Items":
        lists = chunk.columns[name] if lists is None else lists
        if isinstance(lists, pa.MapArray):
            entry = pa.struct([lists.type.key_field, lists.type.item_field])
            lists = lists.cast(pa.list_(entry))
        if kind_of(lists.type) == "null":
            return cls(name, chunk, lists[:0], np.zeros(len(lists), np.int64), nulls(lists))
        null = nulls(lists)
        if isinstance(lists, pa.FixedSizeListArray):
            lengths = np.full(len(lists), lists.type.list_size)
        else:
            lengths = to_numpy(lists.value_lengths())
        lengths = lengths if null is None else np.where(null, 0, lengths)
        return cls(name, chunk, plain(lists.flatten()), lengths, null)

    @property
    def rows(self) -> Array:
        """The row of each item."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def place(self, item: int) -> str:
        return self.chunk.place(int(np.cumsum(self.lengths).searchsorted(item, "right")))

    def floats(self, dtype: Any) -> Array:
        """Return the items as scores, with NaN for a null."""
        if kind_of(self.values.type) == "float" or not len(self.values):
            floats = to_numpy(decoded(self.values)) if len(self.values) else np.empty(0)
            return floats.astype(dtype, copy=False)
        kept = self.rows if self.chunk.kept is None else self.chunk.kept[self.rows]
        items = self.chunk._replace(columns={self.name: self.values}, kept=kept)
        return numeric.read_scores(items, self.name, np.dtype(dtype))[0]

    def table(self, values: Array, width: int, skipped: Mask | None = None) -> Array:
        """Return the items' `values` with a row for each list, and NaN where there is none."""
        absent = either(self.null, skipped)
        _check_lengths(self, self.lengths, absent, width)
        if absent is None:
            return values.reshape(-1, width)
        table = np.full((len(absent), width), np.nan, values.dtype)
        table[~absent] = values.reshape(-1, width)
        return table


def _check_lengths(items: Items, lengths: Array, absent: Mask | None, width: int) -> None:
    invalid = lengths != width
    if absent is not None:
        invalid &= ~absent
    if invalid.any():
        row = int(invalid.argmax())
        raise InputError(
            f"Column {items.name!r} holds a list of length {lengths[row]:,} at "
            f"{items.chunk.place(row)}, but there are {width:,} classes. Give every row one item "
            "for each class."
        )


def score_types(kind: pa.DataType) -> list[pa.DataType]:
    """Return the types of the scores, if a column has several in each row."""
    if kind_of(kind) == "text":
        return [pa.float64()]
    if isinstance(kind, pa.MapType):
        return [kind.item_type]
    if fields := class_fields(kind):
        return [kind.value_type.field(fields[1]).type]
    if is_spark_vector(kind):
        return [kind.field("values").type.value_type]
    if isinstance(kind, pa.StructType):
        return [field.type for field in kind]
    return [kind.value_type] if is_list(kind) else []


def one_value_in_each_row(where: str) -> InputError:
    """Return the error for a column of scores that has no lists. `where` starts its message."""
    return InputError(
        f"{where} holds one value in each row, not a list or a map. Name a column for each class "
        "(--score, repeated); for one score, use `evaluate` (scoresweep eval)."
    )


def _with_lists(chunk: Chunk, name: str) -> Chunk:
    """Return a chunk in which any texts such as "[0.1, 0.9]" have become lists of numbers."""
    if kind_of(chunk.columns[name].type) != "text":
        return chunk
    functions = compute()
    cells = functions.utf8_trim_whitespace(decoded(chunk.columns[name]).cast(pa.large_string()))
    is_missing = functions.is_in(cells, pa.array(["", "[]", *NULL_WORDS], cells.type))
    cells = functions.if_else(is_missing, None, cells)
    is_printed_list = functions.match_substring_regex(cells, _PRINTED_SCORES)
    row = functions.index(is_printed_list, False).as_py()
    if row >= 0 and not cells[row].as_py().startswith(("[", "{")):
        raise one_value_in_each_row(f"Column {name!r}, at {chunk.place(row)},")
    if row >= 0:
        raise InputError(
            f"Column {name!r} holds {cells[row].as_py()[:60]!r} at {chunk.place(row)}, which is no "
            'list of numbers such as "[0.1, 0.9]". Store maps as Parquet or JSON Lines.'
        )
    items = functions.replace_substring_regex(cells, "null|None", "nan")
    items = functions.split_pattern_regex(functions.utf8_trim(items, "[]{} \t\r\n"), r"[\s,]+")
    return chunk._replace(columns={name: items.cast(pa.list_(pa.float64()))})


def first_classes(chunk: Chunk, name: str) -> list[Any] | None:
    """Return the classes of the first row that has scores: its keys, or else 0, 1, 2..."""
    chunk = _with_lists(chunk, name)
    array = chunk.columns[name]
    if array.null_count == len(array):
        return None
    null = nulls(array)
    row = 0 if null is None else int(null.argmin())
    if is_spark_vector(array.type):
        vector = array[row].as_py()
        size = len(vector["values"]) if vector["type"] else vector["size"]
    elif isinstance(array, pa.StructArray):
        return list(array.type.names)
    else:
        entries = Items.of(chunk, name, array[row : row + 1]).values
        size = len(entries)
    held = f"Column {name!r} holds a list of length {size:,} at {chunk.place(row)}"
    if size > MOST_CLASSES:
        raise too_many(held)
    if size < 2:
        raise InputError(f"{held}. Give every row a score for each of two or more classes.")
    fields = class_fields(array.type)
    return entries.flatten()[fields[0]].to_pylist() if fields else list(range(size))


def read_blocks(chunk: Chunk, name: str, codes: ClassCodes, dtype: Any) -> list[Array]:
    """Return the scores in blocks with a line for each class, and NaN where one is missing.

    A class that a row's entries do not name, as among its top k, has `unlisted_score`.
    """
    chunk = _with_lists(chunk, name)
    array = chunk.columns[name]
    width = len(codes)
    if is_spark_vector(array.type):
        table = _read_vectors(chunk, name, width, dtype)
    elif isinstance(array, pa.StructArray):
        table = np.full((chunk.rows, width), np.nan, dtype)
        for field, scores in zip(array.type.names, array.flatten(), strict=True):
            field_chunk = chunk._replace(columns={name: plain(scores)})
            number = codes.number(field, name, chunk.place(0))
            table[:, number], _ = numeric.read_scores(field_chunk, name, dtype)
    elif fields := class_fields(array.type):
        table = _read_entries(Items.of(chunk, name), fields, codes, dtype)
    else:
        items = Items.of(chunk, name)
        table = items.table(items.floats(dtype), width)
    blocks = []
    for first in range(0, width, _BLOCK_CLASSES):
        lines = min(_BLOCK_CLASSES, width - first)
        buffer = pa.allocate_buffer(lines * chunk.rows * table.itemsize)
        blocks.append(np.frombuffer(buffer, dtype).reshape(lines, chunk.rows))
        transpose(bits(table), first, bits(blocks[-1]))
    return blocks


def unlisted_score(dtype: Any) -> Any:
    """Return the score that ranks a class last."""
    return np.finfo(dtype).min


def _read_entries(items: Items, fields: tuple[int, int], codes: ClassCodes, dtype: Any) -> Array:
    """Read lists of (class, score) entries. `fields` are the places of the two in an entry."""
    table = np.full((len(items.lengths), len(codes)), np.nan, dtype)
    keys, scores = (plain(items.values.flatten()[field]) for field in fields)
    table[items.lengths > 0] = unlisted_score(dtype)
    rows = items.rows
    classes = codes.encode(keys, items.name, items.place)
    _check_entries(items, rows, classes, codes, range(len(codes)))
    table[rows, classes] = items._replace(values=scores).floats(dtype)
    return table


def _check_entries(items: Items, rows: Array, classes: Array, codes: ClassCodes, once: Any) -> None:
    """Refuse an item with no class, and one of the classes in `once` that a row has twice."""
    unnamed = classes == NO_CLASS
    if unnamed.any():
        place = items.place(int(unnamed.argmax()))
        raise InputError(f"Column {items.name!r} has an item with no class at {place}. Remove it.")
    checked = np.flatnonzero(np.isin(classes, once))
    cells = rows[checked] * len(codes) + classes[checked]
    repeated = np.bincount(cells)[cells] > 1
    if repeated.any():
        item = int(checked[repeated.argmax()])
        raise InputError(
            f"Column {items.name!r} names the class {codes.classes[classes[item]]!r} twice at "
            f"{items.place(item)}. Name a class once in a row; or, if these are lists of 0 and 1, "
            "give every row one item for each class."
        )


def _read_vectors(chunk: Chunk, name: str, width: int, dtype: Any) -> Array:
    """Read Spark's VectorUDT: type 0 is sparse, and holds zero wherever it has no index."""
    kinds, sizes, indices, values = chunk.columns[name].flatten()
    sparse = to_numpy(kinds) == 0
    if (null := nulls(kinds)) is not None:
        sparse &= ~null
    items = Items.of(chunk, name, values)
    scores = items.floats(dtype)
    in_sparse = np.repeat(sparse, items.lengths)
    table = items.table(scores[~in_sparse], width, sparse)
    _check_lengths(items, to_numpy(sizes), ~sparse, width)
    table[sparse] = 0
    places = Items.of(chunk, name, indices)
    rows = items.rows[in_sparse]
    classes = to_numpy(places.values)[np.repeat(sparse, places.lengths)]
    invalid = sparse & (places.lengths != items.lengths)
    if not invalid.any():
        invalid[rows[(classes < 0) | (classes >= width)]] = True
    if invalid.any():
        raise InputError(
            f"Column {name!r} holds a sparse vector whose indices do not fit its size or values, "
            f"at {chunk.place(int(invalid.argmax()))}. Correct it."
        )
    table[rows, classes] = scores[in_sparse]
    return table


def indicator_width(chunk: Chunk, name: str) -> int | None:
    """Return the length of a column's lists, if they have one and hold only 0 and 1."""
    items = Items.of(chunk, name)
    if not len(items.values) or kind_of(items.values.type) not in ("bool", "integer", "float"):
        return None
    lengths = items.lengths if items.null is None else items.lengths[~items.null]
    if lengths.min() < 2 or lengths.min() != lengths.max():
        return None
    is_fixed = isinstance(chunk.columns[name], pa.FixedSizeListArray)
    if not is_fixed and _not_indicators(items.floats(np.float32)).any():
        return None
    return int(lengths[0])


def _not_indicators(values: Array) -> Array:
    """Return where a value is neither 0, 1 nor missing."""
    neither: Array = (values != 0) & (values != 1) & ~np.isnan(values)
    return neither


def read_indicators(chunk: Chunk, name: str, width: int) -> tuple[Mask, Mask]:
    """Return a line for each class from lists of 0 and 1, and likewise where values are missing."""
    items = Items.of(chunk, name)
    values = items.floats(np.float32)
    invalid = _not_indicators(values)
    if invalid.any():
        item = int(invalid.argmax())
        raise InputError(
            f"Column {name!r} holds {items.values[item].as_py()!r} at {items.place(item)}, but is "
            "read as a 0 or a 1 for each class. Give those, or lists of classes."
        )
    table = items.table(values, width)
    return np.ascontiguousarray((table == 1).T), np.isnan(table).T


def read_sets(chunk: Chunk, name: str, codes: ClassCodes) -> tuple[Mask, Mask | None]:
    """Return a line for each class from lists of classes, and the rows that have no list."""
    items = Items.of(chunk, name)
    rows = items.rows
    classes = codes.encode(items.values, name, items.place)
    # A 0 or a 1 twice is the mark of indicators, which would be misread as classes.
    digits = [
        number for number, value in enumerate(codes.classes) if class_key(value) in ("0", "1")
    ]
    _check_entries(items, rows, classes, codes, digits)
    lines = np.zeros((len(codes), chunk.rows), bool)
    lines[classes, rows] = True
    return lines, items.null
