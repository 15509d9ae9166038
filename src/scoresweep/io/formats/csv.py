"""CSV and TSV files: cut into blocks of whole rows, which are parsed on threads."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.csv_dialect import CsvHeader, find_header, wrong_encoding
from scoresweep.io.formats.csv_parser import LONGEST_ROW, Block, CsvParser, too_long
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.formats.text_blocks import open_bytes, parsed_ahead
from scoresweep.io.source import Chunk, Fragment, ReadOptions
from scoresweep.kernels.csv_rows import last_row_end

BLOCK_BYTES = 1 << 22
_TAIL_BYTES = 1 << 12


class CsvFormat:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        header = find_header(file, [name for name in names if name not in optional], self._options)
        if header is None:  # Spark writes an empty part for a task that had no rows
            return FilePlan({}, [])
        places = {n: place for n in names if (place := header.place(n, file.shown)) is not None}
        return FilePlan(dict.fromkeys(places), [Fragment(None, (header, places))])

    def read(self, file: DataFile, locator: tuple[CsvHeader, dict[str, int]]) -> Iterator[Chunk]:
        header, places = locator
        parser, start, lines, last_cell = CsvParser(file, header, places, self._options), 0, 0, b""
        blocks = self._blocks(file, header)
        for block, early in parsed_ahead(parser.parse, blocks, self._options.threads):
            # A thread cannot know its block's place, so a fault is met again here to be named.
            if early.exception():
                parsed, shift = parser.parse(block, start, lines), 0
            else:
                parsed, shift = early.result(), start
            yield from (chunk._replace(start=chunk.start + shift) for chunk in parsed.chunks)
            start, lines = start + parsed.rows, lines + parsed.lines
            last_cell = parsed.last_cell if parsed.rows else last_cell
        # Arrow lets an open quote in the last column run to the end, and swallow the rows below.
        _, broken, tail = last_cell.replace(b"\r", b"\n").rpartition(b"\n")
        if broken and (not tail or tail.count(header.delimiter.encode()) >= len(header.fields) - 1):
            cell = last_cell[:200].decode(errors="replace")
            raise InputError(f"{file.shown} ends inside a quoted cell: {cell!r}. Close the quote.")

    def _blocks(self, file: DataFile, header: CsvHeader) -> Iterator[Block]:
        """Yield the rows below the header as UTF-8. Each block starts with a line end."""
        reads = self._reads(file)
        text = b"" if header.lines else b"\n" + next(reads, b"").removeprefix(codecs.BOM_UTF8)
        above = re.compile(rb"(?:[^\r\n]*+(?:\r\n?+|\n)){%d}" % max(1, header.lines))
        while (found := above.match(text)) is None:
            if (more := next(reads, None)) is None:
                return
            text += more
        text = text[found.end() - 1 :]
        for more in reads:
            quoted = b'"' in text
            if end := _last_row_end(text, header.delimiter, quoted, self._options.escape):
                yield Block(memoryview(text)[: end + 1], quoted)
            elif len(text) > LONGEST_ROW:
                raise too_long(file, text)
            text = text[end:] + more
        yield Block(memoryview(text), b'"' in text)

    def _reads(self, file: DataFile) -> Iterator[bytes]:
        encoding = self._options.encoding
        with open_bytes(file) as stream:
            if codecs.lookup(encoding).name != "utf-8":
                stream = pa.transcoding_input_stream(stream, encoding, "utf-8")
            try:
                yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
            except UnicodeError:
                raise wrong_encoding(file, encoding) from None


def _last_row_end(text: bytes, delimiter: str, quoted: bool, escape: str | None) -> int:
    """Return the place of the last line end that is not in a cell."""
    letters = np.frombuffer(text, np.uint8)
    if escape and escape.encode() in text:
        return last_row_end(letters, ord(delimiter), ord(escape))
    if not quoted:
        return max(newline := text.rfind(b"\n"), text.rfind(b"\r", max(newline, 0)))
    # Whatever came before it, no cell is open after a lone quote that follows a letter.
    lone_quote = re.compile(rb'[^"\r\n%b]("[^"])' % re.escape(delimiter.encode()))
    found = lone_quote.search(text, max(0, len(text) - _TAIL_BYTES))
    if found and (end := last_row_end(letters[found.start(1) :], ord(delimiter), -1)):
        return found.start(1) + end
    return last_row_end(letters, ord(delimiter), -1)
