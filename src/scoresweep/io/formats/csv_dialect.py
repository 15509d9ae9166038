"""How a CSV file is written: its encoding, its separator and the line that is its header."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.text import NUMBER
from scoresweep.io.column_paths import fold, match, no_such_column
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.text_blocks import open_bytes
from scoresweep.io.source import ReadOptions

_SEPARATORS = "\t;,|"
_HEADER_LINES = 100
_LINE_LIMIT = 1 << 20


class CsvHeader(NamedTuple):
    fields: list[str]
    delimiter: str
    lines: int
    """How many lines come before the rows."""

    def place(self, name: str, source_name: str) -> int | None:
        """Return the place of a column, if the file has it."""
        numbered = _numbered(self.fields)
        try:
            field = match(name, self.fields, source_name)
        except InputError as error:
            own = [each for each, at in numbered.items() if fold(self.fields[at]) == fold(name)]
            raise InputError(f"{error} By their places, they are {' and '.join(own)}.") from None
        return numbered.get(fold(name)) if field is None else self.fields.index(field)


def is_number(cell: str) -> bool:
    return re.match(NUMBER, cell.strip().replace(",", ".")) is not None


def _numbered(fields: Sequence[str]) -> dict[str, int]:
    """Return the places of the names that a header has more than once, as "column1" and so on."""
    counts = Counter(map(fold, fields))
    return {
        f"column{place + 1}": place
        for place, field in enumerate(fields)
        if counts[fold(field)] > 1 and not is_number(field)
    }


def wrong_encoding(file: DataFile, encoding: str) -> InputError:
    return InputError(
        f"{file.shown} is not text in the encoding {encoding}. Save it as UTF-8, or name its "
        'encoding, such as encoding="cp1252" or "utf-16" (--encoding).'
    )


def checked_delimiter(options: ReadOptions) -> str | None:
    """Check the options for CSV, and return the delimiter as one character."""
    if options.decimal not in (".", ","):
        raise InputError(f'decimal must be "." or ",", not {options.decimal!r}.')
    try:
        codecs.lookup(options.encoding)
        "".encode(options.encoding)  # some codecs are not for text
    except (LookupError, TypeError):
        raise InputError(
            f'There is no encoding {options.encoding!r}. Try "utf-8", "cp1252" or "utf-16".'
        ) from None
    delimiter = "\t" if options.delimiter in ("\\t", "tab") else options.delimiter
    if delimiter is not None and not _is_mark(delimiter):
        raise InputError(f'delimiter must be one character, such as ";", not {delimiter!r}.')
    if (escape := options.escape) is not None and not (_is_mark(escape) and escape != delimiter):
        raise InputError(
            f"escape must be one character, such as a backslash, not {escape!r}. A quote that is "
            "written twice needs none."
        )
    return delimiter


def _is_mark(mark: object) -> bool:
    one_byte = isinstance(mark, str) and len(mark) == 1 and mark.isascii()
    return one_byte and mark not in tuple('"\r\n\0') and not str(mark).isalnum()


def find_header(file: DataFile, names: Sequence[str], options: ReadOptions) -> CsvHeader | None:
    """Return the first line that has all the names, or None if the file is empty.

    Any lines above it are a title.
    """
    wanted = {fold(name) for name in names}
    nearest: tuple[int, int, list[str]] = (0, 0, [])
    for line in _split_lines(file, options):
        fields = line.fields
        if not any(fields):
            continue
        if not options.header:
            fields = [f"column{place + 1}" for place in range(len(fields))]
        found = wanted & {*map(fold, fields), *_numbered(fields)}
        if found == wanted:
            return line if options.header else CsvHeader(fields, line.delimiter, 0)
        nearest = max(nearest, (len(found), sum(map(bool, fields)), fields), key=lambda n: n[:2])
        if not options.header:
            break
    if not (fields := nearest[2]):
        return None
    absent = next(n for n in names if fold(n) not in (*map(fold, fields), *_numbered(fields)))
    error = no_such_column(absent, [*(field[:60] for field in fields), *file.keys], file.shown)
    if len(fields) == 1 or not options.header:
        raise InputError(f"{error} If its separator is unusual, give delimiter (--delimiter).")
    if not nearest[0] and options.format_flag == "--format" and any(map(is_number, fields)):
        raise InputError(
            f"{error} If it has no header, give header=False (--no-header), and name the columns "
            "column1, column2 and so on."
        )
    raise error


def _split_lines(file: DataFile, options: ReadOptions) -> Iterator[CsvHeader]:
    """Yield each of the first lines as the header that it would be."""
    delimiter = checked_delimiter(options)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)  # a name holds a comma more often than a tab
    lines = _first_lines(file, options.encoding)
    if not options.header:  # a row's own text may hold any of them
        delimiter = delimiter or _even_separator(lines, options.escape)
    for number, line in enumerate(lines):
        if options.escape:
            line = re.sub(f"{re.escape(options.escape)}.", "", line)
        try:
            # Without its quotes, the line is sniffed by its separators alone.
            unquoted = "".join(line.split('"')[::2]).replace("'", "")
            separator = delimiter or sniffer.sniff(unquoted.strip("\r\n"), _SEPARATORS).delimiter
        except csv.Error:  # the line has one cell
            separator = "\t" if ".tsv" in file.path.lower() else ","
        cells = csv.reader(
            lines[number:],
            delimiter=separator,
            escapechar=options.escape if options.escape != separator else None,
            skipinitialspace=separator != " ",
        )
        with suppress(csv.Error):  # a cell too long to be a name
            fields = [cell.strip() for cell in next(cells)]
            # A quoted name may hold a line end.
            yield CsvHeader(fields, separator, number + cells.line_num)


def _even_separator(lines: list[str], escape: str | None) -> str | None:
    """Return the first separator that gives all these rows as many cells, and several."""
    for separator in _SEPARATORS.replace(escape or "\0", ""):
        with suppress(csv.Error):
            rows = list(filter(None, csv.reader(lines, delimiter=separator, escapechar=escape)))
            whole = rows if len(lines) < _HEADER_LINES else rows[:-1]
            if len(widths := set(map(len, whole))) == 1 and widths != {1}:
                return separator
    return None


def _first_lines(file: DataFile, encoding: str) -> list[str]:
    try:
        with io.TextIOWrapper(open_bytes(file), encoding, newline="") as text:
            lines = list(islice(iter(lambda: text.readline(_LINE_LIMIT), ""), _HEADER_LINES))
    except UnicodeError:
        raise wrong_encoding(file, encoding) from None
    if lines and "\0" in lines[0]:
        raise wrong_encoding(file, encoding)
    return [line.removeprefix("\ufeff") for line in lines]
