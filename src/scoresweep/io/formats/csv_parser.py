"""Parses one block of whole CSV rows, and refuses one whose rows are ragged or run together.

Every column is read as text, so that Arrow infers nothing from the first rows. The readers of
numbers, labels and times then convert strictly, and can name the row that they refuse.

A broken row is named by its number and never quoted, as it holds columns that were not named.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import Mask, compute, to_numpy, truths, wrap
from scoresweep.io.arrow.text import EXACT_INTEGERS, parse_floats, without_null_words
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.csv_dialect import CsvHeader, is_number, wrong_encoding
from scoresweep.io.source import BATCH_ROWS, Chunk, ReadOptions

LONGEST_ROW_BYTES = 1 << 21
"""A longer row is most likely a stray quote and the rows that it has swallowed."""
_BACKSLASHED_QUOTE = re.compile(rb'\\"')
_GIVE_ESCAPE = """give escape="\\\\" (--escape '\\')."""
_DECIMAL_COMMA_NUMBER = r"^([+-]?\d*),(\d+(?:[eE][+-]?\d+)?)$"


class Block(NamedTuple):
    """Whole rows, as UTF-8."""

    text: memoryview
    has_quotes: bool
    """This is false only if there is no quote in the text."""


class ParsedBlock(NamedTuple):
    chunks: list[Chunk]
    rows: int
    last_cell: bytes
    """The block's last cell, if the block has quotes."""


class CsvParser:
    def __init__(
        self, file: DataFile, header: CsvHeader, indices: dict[str, int], options: ReadOptions
    ) -> None:
        """`indices` has the index in the header of each wanted name."""
        self._file = file
        self._header = header
        self._indices = indices
        self._options = options
        self._all_indices = range(len(header.fields))

    def parse(self, block: Block, rows_above: int = 0) -> ParsedBlock:
        """Parse a block. The rows above it are counted from below the header."""
        # A stray quote in any column can swallow rows, so a block with quotes is split whole.
        indices = self._all_indices if block.has_quotes else set(self._indices.values())
        batch, blank_lines = self._split(block, indices, rows_above)
        rows = batch.num_rows
        last_cell = b""
        if block.has_quotes and rows:
            last_cell = batch.columns[-1][-1].as_py()
            self._check_escapes(block, rows + blank_lines, last_cell)
            self._check_quotes(block, batch, rows_above)

        chunks = []
        for offset in range(0, rows, BATCH_ROWS):
            chunk = self._wanted_cells(batch.slice(offset, BATCH_ROWS), rows_above + offset)
            if (all_null := _all_null_rows(chunk)) is not None:
                if batch.num_columns < len(self._all_indices):
                    batch, _ = self._split(block, self._all_indices, rows_above)
                chunk = _without_empty_rows(chunk, batch.slice(offset, BATCH_ROWS), all_null)
            if chunk.rows:
                if self._options.decimal == ",":
                    self._replace_decimal_commas(chunk)
                self._convert_numbers(chunk)
                chunks.append(chunk)
        return ParsedBlock(chunks, rows, last_cell)

    def _split(
        self, block: Block, indices: Iterable[int], rows_above: int
    ) -> tuple[pa.RecordBatch, int]:
        """Return the cells of some columns as bytes, and the count of blank lines passed over."""
        text = block.text
        if self._options.escape == "\\":
            text = _with_null_marks_escaped(text, self._header.delimiter)
        with suppress(pa.ArrowInvalid):
            return self._read(text, indices, self._options.escape), 0
        # Some line is ragged. Arrow hands it over as text, and cannot if it is not UTF-8. So look
        # for ragged rows in the valid part of the text first.
        valid_text = str(text, "utf-8", "ignore").encode()
        if len(valid_text) < len(text):
            self._split_past_blank_lines(memoryview(valid_text), indices, rows_above)
        return self._split_past_blank_lines(text, indices, rows_above)

    def _split_past_blank_lines(
        self, text: memoryview, indices: Iterable[int], rows_above: int
    ) -> tuple[pa.RecordBatch, int]:
        """Skip lines of only spaces and separators, and refuse any other ragged row."""
        blank_lines = []
        ragged_rows = []

        def on_ragged(row: arrow_csv.InvalidRow) -> str:
            if row.text.replace(self._header.delimiter, "").strip():
                ragged_rows.append(row)
                return "error"
            blank_lines.append(row)
            return "skip"

        try:
            batch = self._read(text, indices, self._options.escape, on_ragged)
        except pa.ArrowInvalid:  # Arrow's own message quotes the row.
            if not ragged_rows:
                raise pa.ArrowInvalid("it cannot be split into rows") from None
            row = ragged_rows[0]
            raise self._ragged_row_error(row, rows_above + row.number - len(blank_lines)) from None
        return batch, len(blank_lines)

    def _read(
        self,
        text: memoryview,
        indices: Iterable[int],
        escape: str | None,
        on_ragged: Callable[[arrow_csv.InvalidRow], str] | None = None,
    ) -> pa.RecordBatch:
        """Return some columns as bytes. Each is named by its index."""
        names = [str(index) for index in indices]
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(text), column_names=map(str, self._all_indices)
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

    def _ragged_row_error(self, row: arrow_csv.InvalidRow, number: int) -> InputError:
        header = self._header
        text = row.text.encode()
        if len(text) > LONGEST_ROW_BYTES:
            return row_too_long(self._file, text)
        hint = "" if self._options.escape else escape_hint(text)
        if header.lines and number == 1 and row.actual_columns == len(header.fields) + 1:
            hint += (
                " If each row starts with R's row names, add a name for them to the header, or "
                "write the file with row.names = FALSE."
            )
        return InputError(
            f"The {'header' if header.lines else 'first row'} of {self._file.shown} has "
            f"{row.expected_columns} cells, but {header.row_name(number)} has "
            f"{row.actual_columns}. The file may be cut off, or a cell that holds "
            f"{header.delimiter!r} may need quotes.{hint}"
        )

    def _check_escapes(self, block: Block, lines: int, last_cell: bytes) -> None:
        """Refuse a block whose cells swallow line ends, unless a backslash escapes its quotes."""
        if self._options.escape or not _BACKSLASHED_QUOTE.search(block.text):
            return
        try:
            if_escaped = self._read(block.text, [self._all_indices[-1]], "\\")
        except pa.ArrowInvalid:
            return
        swallows_last_line_end = (
            if_escaped.num_rows == lines
            and last_cell.endswith(b"\n")
            and not if_escaped.columns[0][-1].as_py().endswith(b"\n")
        )
        if if_escaped.num_rows > lines or swallows_last_line_end:
            raise InputError(
                f"{self._file.shown} escapes its quotes with a backslash, as Spark does, so that "
                f"some of its rows would be read as one cell. To read them all, {_GIVE_ESCAPE}"
            )

    def _check_quotes(self, block: Block, batch: pa.RecordBatch, rows_above: int) -> None:
        """Refuse a cell in which a stray quote has swallowed the rows up to the next quote."""
        pc = compute()
        delimiter = self._header.delimiter
        for index, column in enumerate(batch.columns):
            least_byte = np.frombuffer(column.buffers()[2], np.uint8).min(initial=255)
            if least_byte > ord("\r"):  # No cell has a line end.
                continue
            if to_numpy(pc.binary_length(column)).max() > LONGEST_ROW_BYTES:
                raise row_too_long(self._file, block.text)
            separators = to_numpy(pc.count_substring(column, delimiter))
            line_ends = to_numpy(pc.count_substring_regex(column, r"\r\n?|\n"))
            suspects = np.flatnonzero((line_ends > 0) & (separators >= batch.num_columns - 1))
            for row in suspects.tolist():
                cells = [array[row].as_py().decode(errors="replace") for array in batch.columns]
                if lines := _swallowed_lines(cells, index, delimiter):
                    hint = "" if self._options.escape else escape_hint(block.text)
                    raise InputError(
                        f"Cell {index + 1} of {self._header.row_name(rows_above + row + 1)} of "
                        f"{self._file.shown} is quoted, and runs over {lines:,} lines that look "
                        f"like rows. Close or remove the quote at its start.{hint}"
                    )

    def _wanted_cells(self, batch: pa.RecordBatch, start: int) -> Chunk:
        columns = {name: self._cells(batch, name) for name in self._indices}
        has_header = self._options.header
        return Chunk(columns, batch.num_rows, self._file.shown, start, has_header=has_header)

    def _cells(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        """Return a column as text in which an empty cell is null, or as labels."""
        try:
            cells = _trimmed_text(batch.column(str(self._indices[name])))
        except pa.ArrowInvalid:
            raise wrong_encoding(self._file, self._options.encoding) from None
        if name in self._options.labels:
            return self._label_cells(cells, name)
        if not to_numpy(compute().binary_length(cells)).all():
            return without_null_words(cells, ("",))
        return cells

    def _label_cells(self, cells: pa.Array, name: str) -> pa.Array:
        if name in self._options.convertible and (digits := _zeros_and_ones(cells)) is not None:
            return digits
        coded = cells.dictionary_encode()
        if without_null_words(coded.dictionary, self._options.null_labels).null_count:
            return without_null_words(cells, self._options.null_labels)
        return coded if self._options.decimal == "." else cells

    def _replace_decimal_commas(self, chunk: Chunk) -> None:
        pc = compute()
        for name, cells in chunk.columns.items():
            if cells.type != pa.string():  # These are labels of 0 and 1.
                continue
            if name not in self._options.numbers:
                chunk.columns[name] = pc.replace_substring_regex(
                    cells, _DECIMAL_COMMA_NUMBER, r"\1.\2"
                )
                continue
            has_point = truths(pc.match_substring(cells, "."))
            if has_point.any():
                row = int(has_point.argmax())
                raise InputError(
                    f"Column {name!r} holds {cells[row].as_py()!r} at {chunk.place(row)}, but the "
                    'decimal mark is ",". Leave decimal (--decimal) out if that is a decimal '
                    "point; if it separates thousands, save the file without it."
                )
            chunk.columns[name] = pc.replace_substring(cells, ",", ".")

    def _convert_numbers(self, chunk: Chunk) -> None:
        """Convert numbers here, on many threads. A column with a doubtful cell stays text."""
        for name in self._options.convertible & self._options.numbers & chunk.columns.keys():
            values = parse_floats(chunk.columns[name])
            if values is not None and not (np.abs(values) >= EXACT_INTEGERS).any():
                chunk.columns[name] = wrap(values)


def row_too_long(file: DataFile, text: bytes | memoryview) -> InputError:
    return InputError(
        f"A row of {file.shown} is longer than {LONGEST_ROW_BYTES >> 20} MiB. "
        f"Look for a quote that is never closed.{escape_hint(text)}"
    )


def escape_hint(text: bytes | memoryview) -> str:
    """Return a sentence about `escape`, led by a space, if the text may need it."""
    if _BACKSLASHED_QUOTE.search(text):
        return f" If a backslash escapes quotes, as in Spark's files, {_GIVE_ESCAPE}"
    return ""


def _with_null_marks_escaped(text: memoryview, delimiter: str) -> memoryview:
    r"""Double the backslash of each cell that is \N, which means null. Arrow would read N."""
    cell_ends = re.escape(delimiter.encode()) + rb"\r\n"
    null_mark = rb"\\N(?<=[%b]..)(?![^%b])" % (cell_ends, cell_ends)
    return memoryview(re.sub(null_mark, rb"\\\\N", text))


def _swallowed_lines(cells: Sequence[str], suspect: int, delimiter: str) -> int:
    """Return how many lines a row's suspect cell runs over if they look like rows, or else 0.

    An address may span lines too. But swallowed lines each make up a whole row, and have numbers
    in the same columns.
    """
    numeric = [index for index, cell in enumerate(cells) if index != suspect and is_number(cell)]
    if not numeric:
        return 0
    # The other cells complete the first and the last line. Zeros stand in for them.
    padded = [cell if index == suspect else "0" for index, cell in enumerate(cells)]
    lines = [line.split(delimiter) for line in re.split("[\r\n]+", delimiter.join(padded))]
    for line in lines:
        if len(line) != len(cells):
            return 0
        if any(line[index] and not is_number(line[index]) for index in numeric):
            return 0
    return len(lines)


def _trimmed_text(cells: pa.Array) -> pa.Array:
    """Return cells as text, without the spaces and quotes around them."""
    signed_bytes = np.frombuffer(cells.buffers()[2], np.int8)  # Past ASCII, they are negative.
    if signed_bytes.min(initial=127) > ord('"'):  # It is all ASCII, with no space and no quote.
        return cells.view(pa.string())
    pc = compute()
    cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    if pc.starts_with(cells, '"').true_count:  # To Arrow, a quote after a space is text.
        return pc.replace_substring_regex(cells, r'^"\s*(.*?)\s*"$', r"\1")
    return cells


def _zeros_and_ones(cells: pa.Array) -> pa.Array | None:
    """Return labels as integers, if each cell is 0 or 1."""
    rows = len(cells)
    _, offset_buffer, text_buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, rows + 1, cells.offset * 4)
    one_byte_each = offsets[-1] - offsets[0] == rows and (offsets[1:] > offsets[:-1]).all()
    if not one_byte_each:
        return None
    digits = np.frombuffer(text_buffer, np.uint8, rows, offsets[0]) - np.uint8(ord("0"))
    return wrap(digits) if digits.max() <= 1 else None


def _all_null_rows(chunk: Chunk) -> Mask | None:
    """Return the rows in which all wanted cells are null, if there are any."""
    if not all(column.null_count for column in chunk.columns.values()):
        return None
    all_null = np.ones(chunk.rows, bool)
    for column in chunk.columns.values():
        all_null &= truths(column.is_null())
    return all_null if all_null.any() else None


def _without_empty_rows(chunk: Chunk, all_columns: pa.RecordBatch, all_null: Mask) -> Chunk:
    """Leave out the rows of nothing but separators, which spreadsheets leave behind."""
    empty = all_null.copy()
    for column in all_columns.columns:
        rows = np.flatnonzero(empty)
        empty[rows] = truths(compute().match_substring_regex(column.take(wrap(rows)), r"^\s*$"))
    return chunk.only(~empty, list(chunk.columns)) if empty.any() else chunk
