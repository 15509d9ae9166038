"""CSV and TSV files: cut into blocks of whole rows, which are parsed on threads."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.csv_dialect import CsvHeader, find_header, wrong_encoding
from scoresweep.io.formats.csv_parser import (
    LONGEST_ROW_BYTES,
    Block,
    CsvParser,
    escape_hint,
    row_too_long,
)
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.formats.text_blocks import open_bytes, parsed_ahead
from scoresweep.io.source import Chunk, Fragment, ReadOptions
from scoresweep.kernels.csv_rows import last_row_end

BLOCK_BYTES = 1 << 22
_TAIL_BYTES = 1 << 12
_CACHE_LINE_BYTES = 64
_NO_ESCAPE = -1

_Text = NDArray[np.uint8]


class CsvFormat:
    """A file is one fragment. Its locator is the header, and the index of each wanted column."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        header = find_header(file, [name for name in names if name not in optional], self._options)
        if header is None:  # Spark writes an empty part for a task that had no rows.
            return FilePlan({}, [])
        indices = {}
        for name in names:
            if (index := header.column_index(name, file.shown)) is not None:
                indices[name] = index
        return FilePlan(dict.fromkeys(indices), [Fragment(None, (header, indices))])

    def read(self, file: DataFile, locator: tuple[CsvHeader, dict[str, int]]) -> Iterator[Chunk]:
        header, indices = locator
        parser = CsvParser(file, header, indices, self._options)
        rows_above = 0
        last_cell = b""
        last_text = memoryview(b"")
        blocks = self._blocks(file, header)
        for block, parsing in parsed_ahead(parser.parse, blocks, self._options.threads):
            if parsing.exception():
                # A thread cannot know how many rows lie above its block. Parse the block again,
                # so that the error names the right row.
                parsed = parser.parse(block, rows_above)
                yield from parsed.chunks
            else:
                parsed = parsing.result()
                for chunk in parsed.chunks:
                    yield chunk._replace(start=rows_above + chunk.start)
            rows_above += parsed.rows
            if parsed.rows:
                last_cell = parsed.last_cell
                last_text = block.text
        if _is_left_open(last_cell, header):
            hint = "" if self._options.escape else escape_hint(last_text)
            raise InputError(
                f"{file.shown} ends inside a quoted cell, the last of "
                f"{header.row_name(rows_above)}. Close the quote.{hint}"
            )

    def _blocks(self, file: DataFile, header: CsvHeader) -> Iterator[Block]:
        """Yield the rows below the header as UTF-8. Each block starts with a line end.

        One thread does this for all the others, so it copies little, and leaves Python's lock free.
        """
        with self._open_as_utf8(file) as stream:
            first_text = _skip_header(stream, header)
            if first_text is None:
                return
            text = np.frombuffer(first_text, np.uint8)
            while True:
                has_quotes = _holds(text, '"')
                end = _last_row_end(text, header.delimiter, has_quotes, self._options.escape)
                next_text = _continued(text[end:], stream)
                if next_text is None:
                    yield Block(text.data, has_quotes)
                    return
                if end:
                    yield Block(text[: end + 1].data, has_quotes)
                elif len(text) > LONGEST_ROW_BYTES:
                    raise row_too_long(file, text.tobytes())
                text = next_text

    @contextmanager
    def _open_as_utf8(self, file: DataFile) -> Iterator[pa.NativeFile]:
        encoding = self._options.encoding
        with open_bytes(file) as stream:
            if codecs.lookup(encoding).name != "utf-8":
                stream = pa.transcoding_input_stream(stream, encoding, "utf-8")
            try:
                yield stream
            except UnicodeError:
                raise wrong_encoding(file, encoding) from None


def _skip_header(stream: pa.NativeFile, header: CsvHeader) -> bytes | None:
    """Read past the header, and return the text from its line end on. None if it has no end."""
    text: bytes = stream.read(BLOCK_BYTES)
    if not header.lines:
        return b"\n" + text.removeprefix(codecs.BOM_UTF8)
    header_lines = re.compile(rb"(?:[^\r\n]*+(?:\r\n?+|\n)){%d}" % header.lines)
    while not (match := header_lines.match(text)):
        piece = stream.read(BLOCK_BYTES)
        if not piece:
            return None
        text += piece
    return text[match.end() - 1 :]


def _continued(rest: _Text, stream: pa.NativeFile) -> _Text | None:
    """Return the rest of a block and then the stream's next bytes, or None at the stream's end."""
    # The new bytes start on a cache line. Otherwise, reading them took up to five times as long.
    padding = -len(rest) % _CACHE_LINE_BYTES
    buffer = pa.allocate_buffer(padding + len(rest) + BLOCK_BYTES)
    text = np.frombuffer(buffer, np.uint8, offset=padding)
    text[: len(rest)] = rest
    size = stream.readinto(text[len(rest) :])
    return text[: len(rest) + size] if size else None


def _holds(text: _Text, letter: str) -> bool:
    return bool((text == ord(letter)).any())


def _last_row_end(text: _Text, delimiter: str, has_quotes: bool, escape: str | None) -> int:
    """Return the index of the last line end that is not in a cell, or 0 if there is no other."""
    if escape and _holds(text, escape):
        return last_row_end(text, ord(delimiter), ord(escape))
    tail_start = max(0, len(text) - _TAIL_BYTES)
    tail = text[tail_start:].tobytes()
    if not has_quotes and (end := max(tail.rfind(b"\n"), tail.rfind(b"\r"))) >= 0:
        return tail_start + end
    # No cell is open after a lone quote that follows a letter, whatever came before it. If the
    # tail has such a quote, the search can start there.
    lone_quote = re.compile(rb'[^"\r\n%b]("[^"])' % re.escape(delimiter.encode()))
    if match := lone_quote.search(tail):
        start = tail_start + match.start(1)
        if end := last_row_end(text[start:], ord(delimiter), _NO_ESCAPE):
            return start + end
    return last_row_end(text, ord(delimiter), _NO_ESCAPE)


def _is_left_open(cell: bytes, header: CsvHeader) -> bool:
    """Tell an open quote in the last column, which Arrow lets swallow all the rows below."""
    _, line_end, last_line = cell.replace(b"\r", b"\n").rpartition(b"\n")
    ends_like_a_row = last_line.count(header.delimiter.encode()) >= len(header.fields) - 1
    return bool(line_end) and (ends_like_a_row or not last_line)
