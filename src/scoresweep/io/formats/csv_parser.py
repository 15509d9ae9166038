"""Parses one block of whole CSV rows.

Every column is pinned to text, so that Arrow infers nothing from the first rows. The readers of
numbers, labels and times then convert strictly, and can name the row that they refuse.

Quotes in a CSV file that take in rows: stray ones, and those that a backslash escapes.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import Mask, compute, to_numpy, truths, wrap
from scoresweep.io.arrow.text import EXACT_INTEGERS, parse_floats, without_null_words
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.csv_dialect import CsvHeader, is_number, wrong_encoding
from scoresweep.io.source import BATCH_ROWS, Chunk, ReadOptions

LONGEST_ROW = 1 << 21
"""In bytes. What is longer is most likely a stray quote and the rows that it has swallowed."""
BACKSLASHED_QUOTE = re.compile(rb'\\"')
_GIVE_ESCAPE = """give escape="\\\\" (--escape '\\')."""


def escape_hint(text: bytes) -> str:
    found = BACKSLASHED_QUOTE.search(text)
    return f" If a backslash escapes quotes, as in Spark's files, {_GIVE_ESCAPE}" if found else ""


def escaped_quotes(file: DataFile) -> InputError:
    return InputError(
        f"{file.shown} escapes its quotes with a backslash, as Spark does, so that some of its "
        f"rows would be read as one cell. To read them all, {_GIVE_ESCAPE}"
    )


def too_long(file: DataFile, text: bytes = b"") -> InputError:
    return InputError(
        f"A row of {file.shown} is longer than {LONGEST_ROW >> 20} MiB. "
        f"Look for a quote that is never closed.{escape_hint(text)}"
    )


def check_quotes(batch: pa.RecordBatch, delimiter: str, file: DataFile) -> None:
    """Refuse a cell in which a stray quote has swallowed the rows up to the next quote.

    An address may span lines too. Swallowed lines each make up a whole row, with numbers in the
    same columns.
    """
    pc, width = compute(), batch.num_columns
    for place, column in enumerate(batch.columns):
        if np.frombuffer(column.buffers()[2], np.uint8).min(initial=255) > ord("\r"):
            continue
        if to_numpy(pc.binary_length(column)).max() > LONGEST_ROW:
            raise too_long(file)
        separators = to_numpy(pc.count_substring(column, delimiter))
        ends = to_numpy(pc.count_substring_regex(column, r"\r\n?|\n"))
        for row in np.flatnonzero((ends > 0) & (separators >= width - 1)).tolist():
            cells = [each[row].as_py().decode(errors="replace") for each in batch.columns]
            numeric = [i for i, cell in enumerate(cells) if is_number(cell) and i != place]
            others = ["0"] * width
            text = delimiter.join([*others[:place], cells[place], *others[place + 1 :]])
            lines = [line.split(delimiter) for line in re.split("[\r\n]+", text)]
            if numeric and all(
                len(line) == width and all(is_number(line[i]) or not line[i] for i in numeric)
                for line in lines
            ):
                raise InputError(
                    f"A quoted cell of {file.shown} runs over {len(lines):,} lines that look like "
                    f"rows: {cells[place][:200]!r}. Close or remove the quote at its start."
                )


class Block(NamedTuple):
    text: memoryview
    quoted: bool
    """False only if there is no quote in the text."""


class ParsedBlock(NamedTuple):
    chunks: list[Chunk]
    rows: int
    lines: int
    """The rows, and the blank lines that have too few or too many separators."""
    last_cell: bytes
    """The block's last cell, if the block has quotes."""


class CsvParser:
    def __init__(
        self, file: DataFile, header: CsvHeader, places: dict[str, int], options: ReadOptions
    ) -> None:
        self._file, self._header, self._places, self._options = file, header, places, options
        self._all = range(len(header.fields))

    def parse(self, block: Block, start: int = 0, lines: int = 0) -> ParsedBlock:
        """Parse a block that comes after `start` rows, on so many `lines`."""
        quoted = block.quoted
        wanted = self._all if quoted else {*self._places.values()}
        batch, blank = self._split(block, wanted, lines)
        chunks, rows, last_cell = [], batch.num_rows, b""
        if quoted and rows:
            self._check_escapes(block, rows + blank)
            check_quotes(batch, self._header.delimiter, self._file)
            last_cell = batch.columns[-1][-1].as_py()
        headed = self._options.header
        for first in range(0, rows, BATCH_ROWS):
            some = batch.slice(first, BATCH_ROWS)
            columns = {name: self._cells(some, name) for name in self._places}
            chunk = Chunk(
                columns, some.num_rows, self._file.shown, start + first, has_header=headed
            )
            if (empty := _all_null(chunk)) is not None:
                whole = batch if quoted else self._split(block, self._all, lines)[0]
                chunk = _without_empty_rows(chunk, whole.slice(first, BATCH_ROWS), empty)
            if chunk.rows:
                chunks.append(self._converted(self._with_decimal_points(chunk)))
        return ParsedBlock(chunks, rows, rows + blank, last_cell)

    def _split(self, block: Block, places: Iterable[int], lines: int) -> tuple[pa.RecordBatch, int]:
        """Return the cells of some columns as bytes, and the count of blank lines passed over."""
        text, escape = block.text, self._options.escape
        if escape == "\\":  # \N is null, and Arrow would make it N
            ends = re.escape(self._header.delimiter.encode()) + rb"\r\n"
            text = memoryview(re.sub(rb"\\N(?<=[%b]..)(?![^%b])" % (ends, ends), rb"\\\\N", text))
        with suppress(pa.ArrowInvalid):
            return self._read(text, places, escape), 0
        # Arrow hands over a ragged row as text, and cannot if it is not UTF-8.
        if len(valid := str(text, "utf-8", "ignore").encode()) < len(text):
            self._without_blank_lines(memoryview(valid), places, lines)
        return self._without_blank_lines(text, places, lines)

    def _without_blank_lines(
        self, text: memoryview, places: Iterable[int], lines: int
    ) -> tuple[pa.RecordBatch, int]:
        blank: list[Any] = []
        ragged: list[Any] = []

        def on_ragged(row: Any) -> str:
            (ragged if row.text.replace(self._header.delimiter, "").strip() else blank).append(row)
            return "error" if ragged else "skip"

        try:
            return self._read(text, places, self._options.escape, on_ragged), len(blank)
        except pa.ArrowInvalid:
            if not ragged:
                raise
            raise self._ragged(ragged[0], lines) from None

    def _read(
        self, text: memoryview, places: Iterable[int], escape: str | None, on_ragged: Any = None
    ) -> pa.RecordBatch:
        names = [str(place) for place in places]
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(text), column_names=map(str, self._all)
            ),
            arrow_csv.ParseOptions(
                delimiter=self._header.delimiter,
                escape_char=escape or False,
                newlines_in_values=True,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.binary()), include_columns=names
            ),
        )
        [batch] = table.combine_chunks().to_batches() or [pa.RecordBatch.from_arrays([], [])]
        return batch

    def _ragged(self, row: Any, lines: int) -> InputError:
        header, text = self._header, row.text.encode()
        if len(text) > LONGEST_ROW:
            return too_long(self._file, text)
        hint = "" if self._options.escape else escape_hint(text)
        if header.lines and (lines, row.number, row.actual_columns) == (0, 1, len(self._all) + 1):
            hint += (
                " If each row starts with R's row names, add a name for them to the header, or "
                "write the file with row.names = FALSE."
            )
        return InputError(
            f"The {'header' if header.lines else 'first row'} of {self._file.shown} has "
            f"{row.expected_columns} cells, but line {header.lines + lines + row.number} has "
            f"{row.actual_columns}: {row.text[:200]!r}. The file may be cut off, or a cell that "
            f"holds {header.delimiter!r} may need quotes.{hint}"
        )

    def _check_escapes(self, block: Block, rows: int) -> None:
        """Refuse a block that has more rows if a backslash is taken to escape its quotes."""
        if not self._options.escape and BACKSLASHED_QUOTE.search(block.text):
            with suppress(pa.ArrowInvalid):
                if self._read(block.text, [0], "\\").num_rows > rows:
                    raise escaped_quotes(self._file)

    def _cells(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        try:
            cells = _bare(batch.column(str(self._places[name])))
        except pa.ArrowInvalid:
            raise wrong_encoding(self._file, self._options.encoding) from None
        if name in self._options.labels:
            if name in self._options.convertible and (digits := _zeros_and_ones(cells)) is not None:
                return digits
            coded, words = cells.dictionary_encode(), self._options.null_labels
            if without_null_words(coded.dictionary, words).null_count:
                return without_null_words(cells, words)
            return coded if self._options.decimal == "." else cells
        if not to_numpy(compute().binary_length(cells)).all():
            return without_null_words(cells, ("",))
        return cells

    def _converted(self, chunk: Chunk) -> Chunk:
        """Convert numbers here, on many threads, unless a cell may need a message."""
        for name in self._options.convertible & self._options.numbers & chunk.columns.keys():
            values = parse_floats(chunk.columns[name])
            if values is not None and not (np.abs(values) >= EXACT_INTEGERS).any():
                chunk.columns[name] = wrap(values)
        return chunk

    def _with_decimal_points(self, chunk: Chunk) -> Chunk:
        if self._options.decimal == ".":
            return chunk
        pc = compute()
        for name, cells in chunk.columns.items():
            if cells.type != pa.string():  # labels that are 0 and 1
                continue
            if name not in self._options.numbers:
                chunk.columns[name] = pc.replace_substring_regex(
                    cells, r"^([+-]?\d*),(\d+(?:[eE][+-]?\d+)?)$", r"\1.\2"
                )
                continue
            if (points := truths(pc.match_substring(cells, "."))).any():
                row = int(points.argmax())
                raise InputError(
                    f"Column {name!r} holds {cells[row].as_py()!r} at {chunk.place(row)}, but the "
                    'decimal mark is ",". Leave decimal (--decimal) out if that is a decimal '
                    "point; if it separates thousands, save the file without it."
                )
            chunk.columns[name] = pc.replace_substring(cells, ",", ".")
        return chunk


def _bare(cells: pa.Array) -> pa.Array:
    """Return cells as text, without the spaces and quotes around them."""
    letters = np.frombuffer(cells.buffers()[2], np.int8)  # past ASCII, they are negative
    if letters.min(initial=127) > ord('"'):
        return cells.view(pa.string())
    pc = compute()
    cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    if pc.starts_with(cells, '"').true_count:  # to Arrow, a quote after a space is text
        return pc.replace_substring_regex(cells, r'^"\s*(.*?)\s*"$', r"\1")
    return cells


def _zeros_and_ones(cells: pa.Array) -> pa.Array | None:
    """Return labels as integers, if each cell is 0 or 1."""
    rows, (_, ends, data) = len(cells), cells.buffers()
    offsets = np.frombuffer(ends, np.int32, rows + 1, cells.offset * 4)
    if offsets[-1] - offsets[0] != rows or not (offsets[1:] > offsets[:-1]).all():
        return None
    digits = np.frombuffer(data, np.uint8, rows, offsets[0]) - np.uint8(ord("0"))
    return wrap(digits) if digits.max() <= 1 else None


def _all_null(chunk: Chunk) -> Mask | None:
    """Return the rows in which all wanted cells are null, if there are any."""
    if not all(column.null_count for column in chunk.columns.values()):
        return None
    empty = np.ones(chunk.rows, bool)
    for column in chunk.columns.values():
        empty &= truths(column.is_null())
    return empty if empty.any() else None


def _without_empty_rows(chunk: Chunk, batch: pa.RecordBatch, empty: Mask) -> Chunk:
    """Leave out the rows of nothing but separators, which spreadsheets leave behind."""
    for column in batch.columns:
        rows = np.flatnonzero(empty)
        empty[rows] = truths(compute().match_substring_regex(column.take(wrap(rows)), r"^\s*$"))
    return chunk.only(~empty, list(chunk.columns)) if empty.any() else chunk
