"""JSON Lines: cut into blocks of whole lines, which Arrow parses on threads.

Arrow must be told each field's type, and refuses a block in which one varies. Python's parser then
reads that block, or names its faulty line.

The Arrow types of JSON values.
"""

import codecs
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import to_numpy
from scoresweep.io.arrow.text import EXACT_INTEGERS, fold
from scoresweep.io.column_paths import ColumnPath, extract, resolve, resolve_all
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.formats.text_blocks import open_bytes, parsed_ahead
from scoresweep.io.source import Chunk, Fragment, ReadOptions, check_like_first, to_chunks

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


BLOCK_BYTES = 1 << 20
SEARCHED_BYTES = 1 << 26
"""How far into a file a field's first value is sought."""
LONGEST_LINE = 1 << 25
_SAMPLE_LINES = 100

Locator = tuple[Sequence[ColumnPath], pa.Schema]


class JsonLinesFormat:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        if (found := _sampled_schema(file, [n for n in names if n not in optional])) is None:
            return FilePlan({}, [])
        columns = resolve_all(names, optional, found, file)
        warnings = [
            f"The lines of {file.shown} have both {column.field!r} and {other!r}, and only the "
            "first is read. If they are one field, spell it one way."
            for column in columns
            for other in found.names
            if other != column.field and fold(other) == fold(column.field)
        ]
        # Early scores may be written as 0 or 1.
        schema = pruned(found, columns, self._options.numbers)
        columns = resolve_all([column.name for column in columns], (), schema, file)
        types = {column.name: column.type for column in columns}
        return FilePlan(types, [Fragment(None, (columns, schema))], warnings=warnings)

    def read(self, file: DataFile, locator: Locator) -> Iterator[Chunk]:
        columns, schema = locator
        types, start, lines = {column.name: column.type for column in columns}, 0, 0
        parse = partial(_parse, schema=schema)
        for block, parsing in parsed_ahead(parse, _blocks(file), self._options.threads):
            table, line_ends = parsing.result()
            chunks = (
                []
                if table is None
                else [*to_chunks(table.to_batches(), columns, file.shown, start)]
            )
            if table is None or any(map(self._may_be_rounded, chunks)):
                chunks = _read_slowly(block, columns, schema, file, start, lines)
            for chunk in chunks:
                check_like_first(chunk, types, self._options)
                start += chunk.rows
                yield chunk
            lines += line_ends

    def _may_be_rounded(self, chunk: Chunk) -> bool:
        """Tell whether integers may have lost digits, in being read as floats."""
        arrays = chunk.columns.values()
        floats = (to_numpy(array) for array in arrays if array.type == pa.float64())
        return any((np.abs(values) >= EXACT_INTEGERS).any() for values in floats)


def _parse(block: bytes, schema: pa.Schema) -> tuple[pa.Table | None, int]:
    """Return a block's rows, unless Arrow refuses them, and the count of its line ends."""
    line_ends = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    try:
        return arrow_json.read_json(
            pa.BufferReader(block),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block)),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        ), line_ends
    except pa.ArrowInvalid:
        return None, line_ends


def _blocks(file: DataFile) -> Iterator[bytes]:
    with open_bytes(file) as stream:
        text = stream.read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        while more := stream.read(BLOCK_BYTES):
            if end := more.find(b"\n") + 1:
                yield text + more[:end]
                text = more[end:]
            elif len(text := text + more) > LONGEST_LINE:
                raise InputError(
                    f"A line of {file.shown} is longer than {LONGEST_LINE >> 20} MiB. "
                    "JSON Lines has one object on each line."
                )
        if text:
            yield text


def _sampled_schema(file: DataFile, names: Sequence[str]) -> pa.Schema | None:
    """Return the fields of the first lines, and of those in which a name first has a value."""
    kind, searched, lines = pa.null(), 0, 0
    for block in _blocks(file):
        if kind == pa.null():
            first = block.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
            kind = widened(kind, list(_objects(first, file, lines)))
        for name in _untyped(names, kind):
            hits = _may_have(name).finditer(block)
            while _untyped([name], kind) and (some := list(islice(hits, _SAMPLE_LINES))):
                texts = (
                    block[block.rfind(b"\n", 0, each.start()) + 1 : each.end()] for each in some
                )
                with suppress(InputError):  # a faulty line is named when it is read
                    kind = widened(kind, list(_objects(list(texts), file, 0)))
        if not _untyped(names, kind) or (searched := searched + len(block)) >= SEARCHED_BYTES:
            break
        lines += block.count(b"\n")
    return None if kind == pa.null() else pa.schema(kind)


def _may_have(name: str) -> re.Pattern[bytes]:
    """Match to the end of each line that has a value under the last word of a name."""
    *_, word = [name, *re.findall(r"[^.\[\]]+", name.partition("[")[0])]
    spelt = re.escape(word.strip().encode()) if word.isascii() else b""  # it may be escaped
    return re.compile(rb'(?i)%b\s*"\s*:\s*+(?!null).*' % spelt)


def _untyped(names: Sequence[str], kind: pa.DataType) -> list[str]:
    """Return the names that have had no value yet."""

    def has_type(name: str) -> bool:
        try:
            return bool(kind != pa.null() and resolve(name, pa.schema(kind), "").type != pa.null())
        except InputError:
            return False

    return [name for name in names if not has_type(name)]


def _objects(lines: Sequence[bytes], file: DataFile, above: int) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, above + 1):
        if not line.strip():
            continue
        try:
            found = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            raise _not_an_object(line, number, file)
        yield found


def _not_an_object(line: bytes, number: int, file: DataFile) -> InputError:
    text = line[:200].decode(errors="replace").strip()
    if line.decode(errors="ignore").encode() != line or b"\0" in line:
        remedy = "It is not UTF-8, which JSON must be. Save the file as UTF-8."
    elif text.startswith("["):
        remedy = "To put the items of an array on a line each, run jq -c '.[]'."
    elif text == "{":
        remedy = "To put each object on one line, run jq -c ."
    else:
        remedy = "JSON Lines has one whole object on each line. The file may be cut off."
    return InputError(f"Line {number:,} of {file.shown} is not a JSON object: {text!r}. {remedy}")


def _read_slowly(
    block: bytes,
    columns: Sequence[ColumnPath],
    schema: pa.Schema,
    file: DataFile,
    start: int,
    lines: int,
) -> list[Chunk]:
    rows, arrays = list(_objects(block.split(b"\n"), file, lines)), {}
    for column in columns:
        values = [row.get(column.field) for row in rows]
        try:
            array = typed_array(values, schema.field(column.field).type)
        except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
            raise InputError(
                f"The values of {column.field!r} in {file.shown} are not all of one type, from "
                f"line {lines + 1:,} on ({error}). Give them one."
            ) from None
        arrays[column.name] = extract(column, array, file.shown)
    return [Chunk(arrays, len(rows), file.shown, start)] if rows else []
