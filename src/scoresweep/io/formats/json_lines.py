"""JSON Lines: cut into blocks of whole lines, which Arrow parses on threads.

Arrow must be told each field's type, and refuses a block in which one varies. Python's parser then
reads that block, or names its faulty line.
"""

import codecs
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import to_numpy, truths
from scoresweep.io.arrow.text import EXACT_INTEGERS, fold
from scoresweep.io.column_paths import ColumnPath, extract, resolve, resolve_all
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.json_array import ARRAY_START, as_lines
from scoresweep.io.formats.json_types import pruned, typed_array, widened
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.formats.text_blocks import open_bytes, parsed_ahead
from scoresweep.io.source import Chunk, Fragment, ReadOptions, conform_to_first, to_chunks

BLOCK_BYTES = 1 << 20
_SEARCHED_BYTES = 1 << 26
"""How far into a file a field's first value is sought."""
_LONGEST_LINE_BYTES = 1 << 25
_SAMPLE_LINES = 100


class _WantedFields(NamedTuple):
    columns: Sequence[ColumnPath]
    schema: pa.Schema
    """The fields on the way to the columns, and no others."""
    has_lookalikes: bool
    """Whether the first lines have a key that differs from a wanted one only in case or spaces."""

    @property
    def objects(self) -> list[ColumnPath]:
        """The columns that are wanted with all their keys, as a score for each class is."""
        return [column for column in self.columns if isinstance(column.type, pa.StructType)]


class JsonLinesFormat:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        sampled = _sampled_schema(file, [name for name in names if name not in optional])
        if sampled is None:
            return FilePlan({}, [])
        columns = resolve_all(names, optional, sampled, file)
        has_lookalikes = any(
            other != column.field and fold(other) == fold(column.field)
            for column in columns
            for other in sampled.names
        )
        schema = pruned(sampled, columns, self._options.numbers)
        columns = resolve_all([column.name for column in columns], (), schema, file)
        types = {column.name: column.type for column in columns}
        return FilePlan(types, [Fragment(None, _WantedFields(columns, schema, has_lookalikes))])

    def read(self, file: DataFile, locator: _WantedFields) -> Iterator[Chunk]:
        types = {column.name: column.type for column in locator.columns}
        rows_above = 0
        lines_above = 0
        parse = partial(_parse_with_arrow, schema=locator.schema, finds_keys=bool(locator.objects))
        for block, parsing in parsed_ahead(parse, _blocks(file), self._options.threads):
            table, lines = parsing.result()
            chunks = None
            if table is not None:
                batches = table.to_batches()
                chunks = list(to_chunks(batches, locator.columns, file.shown, rows_above))
            if chunks is None or any(map(_may_be_rounded, chunks)):
                chunks = _parse_with_python(block, locator, file, rows_above, lines_above)
            _check_spellings(block, chunks, locator, file, lines_above)
            for chunk in chunks:
                _check_no_new_keys(chunk, locator.objects)
                conform_to_first(chunk, types, self._options)
                rows_above += chunk.rows
                yield chunk
            lines_above += lines


def _blocks(file: DataFile) -> Iterator[bytes]:
    """Yield the file in blocks of whole lines. The items of a JSON array count as its lines."""
    with open_bytes(file) as stream:
        text = stream.read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        if array_start := ARRAY_START.match(text):
            pieces = chain(
                [text[array_start.end() :]], iter(partial(stream.read, BLOCK_BYTES), b"")
            )
            yield from as_lines(pieces, file.shown, _LONGEST_LINE_BYTES)
            return
        while piece := stream.read(BLOCK_BYTES):
            rest_of_line, line_end, next_lines = piece.partition(b"\n")
            if line_end:
                yield b"".join([text, rest_of_line, line_end])
                text = next_lines
                continue
            text += piece
            if len(text) > _LONGEST_LINE_BYTES:
                raise InputError(
                    f"A line of {file.shown} is longer than {_LONGEST_LINE_BYTES >> 20} MiB. "
                    "JSON Lines has one object on each line."
                )
        if text:
            yield text


def _parse_with_arrow(
    block: bytes, schema: pa.Schema, finds_keys: bool
) -> tuple[pa.Table | None, int]:
    """Return a block's rows, unless Arrow refuses them, and the count of its line ends.

    With `finds_keys`, the rows also have the fields that the schema lacks.
    """
    others = "infer" if finds_keys else "ignore"
    line_ends = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    try:
        table = arrow_json.read_json(
            pa.BufferReader(block),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block)),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others),
        )
    except pa.ArrowInvalid:
        table = None
    return table, line_ends


def _may_be_rounded(chunk: Chunk) -> bool:
    """Tell whether integers may have lost digits in being read as floats."""
    floats = (to_numpy(array) for array in chunk.columns.values() if array.type == pa.float64())
    return any((np.abs(values) >= EXACT_INTEGERS).any() for values in floats)


def _parse_with_python(
    block: bytes, wanted: _WantedFields, file: DataFile, rows_above: int, lines_above: int
) -> list[Chunk]:
    rows = _objects(block.split(b"\n"), file, lines_above)
    arrays = {}
    for column in wanted.columns:
        values = [row.get(column.field) for row in rows]
        kind = wanted.schema.field(column.field).type
        if column in wanted.objects:
            kind = widened(kind, values)
        try:
            array = typed_array(values, kind)
        except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
            raise InputError(
                f"The values of {column.field!r} in {file.shown} are not all of one type, from "
                f"line {lines_above + 1:,} on ({error}). Give them one."
            ) from None
        arrays[column.name] = extract(column, array, file.shown)
    return [Chunk(arrays, len(rows), file.shown, rows_above)] if rows else []


def _check_no_new_keys(chunk: Chunk, objects: Sequence[ColumnPath]) -> None:
    """Refuse a key that the file's first lines lack, since their rows have been read without it."""
    for column in objects:
        array = chunk.columns[column.name]
        for key, values in zip(array.type.names, array.flatten(), strict=True):
            if key not in column.type.names:
                row = int(truths(values.is_valid()).argmax())
                raise InputError(
                    f"{column.name!r} has the key {key!r} at {chunk.place(row)}, and the file's "
                    "first lines lack it. Give every line the same keys, or name a column for each "
                    f"class, such as '{column.name}.{key}'."
                )


def _check_spellings(
    block: bytes, chunks: Sequence[Chunk], wanted: _WantedFields, file: DataFile, lines_above: int
) -> None:
    """Refuse a line whose value would be read as missing, because its key is spelt another way."""
    wanted_fields = {column.field for column in wanted.columns}
    rows = sum(chunk.rows for chunk in chunks)
    for column in wanted.columns:
        if not any(chunk.columns[column.name].null_count for chunk in chunks):
            continue
        keys = [
            column.field,
            *map(str, takewhile(lambda step: isinstance(step, str), column.steps)),
        ]
        if not (wanted.has_lookalikes or any(_has_other_case(block, key, rows) for key in keys)):
            continue
        for row in _objects(block.split(b"\n"), file, lines_above):
            other = _other_spelling(row, keys)
            if other is not None and other not in wanted_fields:
                raise InputError(
                    f"Some lines of {file.shown} spell a key of {column.name!r} as {other!r}, and "
                    "their values would be lost. Spell it one way; or if it is another field, "
                    "rename it."
                )


def _has_other_case(block: bytes, key: str, rows: int) -> bool:
    """Tell quickly whether some lines lack a key, and the block has it in other letter case."""
    quoted = f'"{key}"'.encode()
    exact = block.count(quoted)
    return exact < rows and block.lower().count(quoted.lower()) > exact


def _other_spelling(value: Any, keys: Sequence[str]) -> str | None:
    """Follow keys down into an object. If one is absent, return a key that is nearly the same."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        if key not in value:
            present = (other for other in value if value[other] is not None)
            return next((other for other in present if fold(other) == fold(key)), None)
        value = value[key]
    return None


def _objects(lines: Sequence[bytes], file: DataFile, lines_above: int) -> list[dict[str, Any]]:
    """Parse the lines that are not blank, each of which must be an object."""
    objects = []
    for number, line in enumerate(lines, lines_above + 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise _not_an_object(line, number, file)
        objects.append(value)
    return objects


def _not_an_object(line: bytes, number: int, file: DataFile) -> InputError:
    """Name a line without quoting it, since it holds fields that were not named."""
    text = line.removeprefix(codecs.BOM_UTF8).strip()
    if line.decode(errors="ignore").encode() != line or b"\0" in line:
        remedy = "It is not UTF-8, which JSON must be. Save the file as UTF-8."
    elif text.startswith(b"["):
        remedy = "Write each row as an object, with names for its fields."
    elif text == b"{":
        remedy = "To put each object on one line, run jq -c ."
    else:
        remedy = "JSON Lines has one whole object on each line. The file may be cut off."
    return InputError(f"Line {number:,} of {file.shown} is not a JSON object. {remedy}")


def _sampled_schema(file: DataFile, names: Sequence[str]) -> pa.Schema | None:
    """Return the fields of the first lines, and of those in which a name first has a value.

    Return None if the file has no rows.
    """
    row_type = pa.null()
    lines_above = 0
    searched_bytes = 0
    for block in _blocks(file):
        if row_type == pa.null():
            first_lines = block.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
            row_type = widened(row_type, _objects(first_lines, file, lines_above))
        for name in names:
            row_type = _widened_to_name(row_type, name, block, file)
        searched_bytes += len(block)
        if searched_bytes >= _SEARCHED_BYTES or all(_has_type(name, row_type) for name in names):
            break
        lines_above += block.count(b"\n")
    return None if row_type == pa.null() else pa.schema(row_type)


def _widened_to_name(row_type: pa.DataType, name: str, block: bytes, file: DataFile) -> pa.DataType:
    """Sample the lines that may have a value for a name, until it has a type."""
    lines = _lines_that_may_have(name, block)
    while not _has_type(name, row_type) and (sample := list(islice(lines, _SAMPLE_LINES))):
        with suppress(InputError):  # A faulty line is named when it is read.
            row_type = widened(row_type, _objects(sample, file, 0))
    return row_type


def _lines_that_may_have(name: str, block: bytes) -> Iterator[bytes]:
    """Yield the lines that have a value under a key that ends as the name's last field does."""
    fields = re.findall(r"[^.\[\]]+", name.partition("[")[0])
    last_field = fields[-1] if fields else name
    # Letters past ASCII may be escaped in the file, so for them any key matches.
    key_end = re.escape(last_field.strip().encode()) if last_field.isascii() else b""
    for match in re.finditer(rb'(?i)%b\s*"\s*:\s*+(?!null).*' % key_end, block):
        line_start = block.rfind(b"\n", 0, match.start()) + 1
        yield block[line_start : match.end()]


def _has_type(name: str, row_type: pa.DataType) -> bool:
    """Tell whether a name has had a value in the lines that gave this type."""
    if row_type == pa.null():
        return False
    try:
        return bool(resolve(name, pa.schema(row_type), "").type != pa.null())
    except InputError:
        return False
