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
from scoresweep.io.arrow.text import NULL_NUMBERS, NUMBER, fold
from scoresweep.io.column_paths import match_field, no_such_column
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.text_blocks import open_bytes
from scoresweep.io.source import ReadOptions

_SEPARATORS = "\t;,|"
"""In order of preference, since a name holds a comma more often than a tab."""
_SEARCHED_LINES = 100
_LONGEST_HEADER_LINE = 1 << 20
_STARTS_AS_NUMBER = re.compile(r"[-+.$€£]*\d")
_DATE_OR_TIME = re.compile(r"\d[\d/:. TZ+-]+")


class CsvHeader(NamedTuple):
    fields: list[str]
    delimiter: str
    lines: int
    """How many lines come before the rows."""

    def column_index(self, name: str, source_name: str) -> int | None:
        """Return the index of a column, if the file has it."""
        aliases = _aliases_of_repeated(self.fields)
        try:
            field = match_field(name, self.fields, source_name)
        except InputError as error:
            listed = " and ".join(
                alias for alias, index in aliases.items() if fold(self.fields[index]) == fold(name)
            )
            raise InputError(f"{error} By position, they are {listed}.") from None
        return aliases.get(fold(name)) if field is None else self.fields.index(field)

    def row_name(self, number: int) -> str:
        """Name a row for a message, counting from 1."""
        return f"row {number:,} below the header" if self.lines else f"row {number:,}"


def is_number(cell: str) -> bool:
    return re.match(NUMBER, cell.strip().replace(",", ".")) is not None


def wrong_encoding(file: DataFile, encoding: str) -> InputError:
    return InputError(
        f"{file.shown} is not text in the encoding {encoding}. Save it as UTF-8, or name its "
        'encoding, such as encoding="cp1252" or "utf-16" (--encoding).'
    )


def find_header(file: DataFile, names: Sequence[str], options: ReadOptions) -> CsvHeader | None:
    """Return the first line that has all the names, or None if the file is empty.

    Any lines above it are a title.
    """
    lines = []
    for header in _possible_headers(file, options):
        if not _absent_names(names, header.fields):
            return header
        lines.append(header.fields)
    if not lines:
        return None
    raise _missing_column_error(file, names, lines, options)


def _missing_column_error(
    file: DataFile, names: Sequence[str], lines: Sequence[list[str]], options: ReadOptions
) -> InputError:
    """Return the error for a file whose first lines all lack some name.

    It lists a line's cells only if that line is evidently a header. A row may hold card numbers.
    """
    header = _evident_header(lines, names) if options.header else lines[0]
    if header is None:
        absent = min((_absent_names(names, line) for line in lines), key=len)
        error = no_such_column(absent[0], None, file.shown)
    else:
        columns = [field[:60] for field in header] + list(file.keys)
        error = no_such_column(_absent_names(names, header)[0], columns, file.shown)

    hints = []
    if not options.header or all(len(line) == 1 for line in lines):
        hints.append("If its separator is unusual, give delimiter (--delimiter).")
    if header is None and options.format_flag == "--format":
        hints.append(
            "If it has no header, give header=False (--no-header), and name the columns column1, "
            "column2 and so on."
        )
    elif header is None:  # The option `header` is not for a joined table.
        hints.append("Check that the file has a header with that name.")
    error.args = (" ".join([str(error), *hints]),)
    return error


def _evident_header(lines: Sequence[list[str]], names: Sequence[str]) -> list[str] | None:
    """Return the line that the others, or the wanted names, show to be a header and not a row."""
    for index, line in enumerate(lines):
        if any(map(_STARTS_AS_NUMBER.match, line)):  # The rows have begun.
            return None
        # pandas gives its index, which comes first, no name.
        if any(cell in NULL_NUMBERS for cell in (line[1:] if line[0] == "" else line)):
            continue
        if index == 0 and len(_absent_names(names, line)) < len(names):
            return line
        rows = [row for row in lines[index + 1 :] if len(row) == len(line)]
        columns = zip(*rows, strict=True)
        if any(name and _holds_figures(cells) for name, cells in zip(line, columns, strict=False)):
            return line
    return None


def _holds_figures(cells: Sequence[str]) -> bool:
    """Tell whether a column has numbers or times, and nothing else but missing values."""
    present = [cell for cell in cells if cell not in NULL_NUMBERS]
    return bool(present) and all(
        is_number(cell) or _DATE_OR_TIME.fullmatch(cell) for cell in present
    )


def _absent_names(names: Sequence[str], fields: Sequence[str]) -> list[str]:
    present = {*map(fold, fields), *_aliases_of_repeated(fields)}
    return [name for name in names if fold(name) not in present]


def _aliases_of_repeated(fields: Sequence[str]) -> dict[str, int]:
    """Return "column1" and so on, with their indices, for the names that a header repeats."""
    counts = Counter(map(fold, fields))
    return {
        _numbered_name(index): index
        for index, field in enumerate(fields)
        if counts[fold(field)] > 1 and not is_number(field)
    }


def _numbered_name(index: int) -> str:
    return f"column{index + 1}"


def _possible_headers(file: DataFile, options: ReadOptions) -> Iterator[CsvHeader]:
    """Yield each of the first lines that is not empty, as the header that it would be.

    With `header=False`, yield only the numbered names that fit the first row.
    """
    _check_options(options)
    delimiter = _given_delimiter(options)
    escape = options.escape
    lines = _first_lines(file, options.encoding)
    if not options.header:  # A row's own text may hold any of the separators.
        delimiter = delimiter or _consistent_separator(lines, escape)
    for index, line in enumerate(lines):
        separator = delimiter or _sniffed_separator(line, escape, file)
        reader = csv.reader(
            lines[index:],  # A quoted name may hold a line end.
            delimiter=separator,
            escapechar=escape if escape != separator else None,
            skipinitialspace=separator != " ",
        )
        try:
            fields = [cell.strip() for cell in next(reader)]
        except csv.Error:  # A cell is too long to be a name.
            continue
        if not any(fields):
            continue
        if not options.header:
            yield CsvHeader(list(map(_numbered_name, range(len(fields)))), separator, 0)
            return
        yield CsvHeader(fields, separator, index + reader.line_num)


def _sniffed_separator(line: str, escape: str | None, file: DataFile) -> str:
    if escape:
        line = re.sub(f"{re.escape(escape)}.", "", line)
    # Without its quotes and the text in them, the line is sniffed by its separators alone.
    unquoted = "".join(line.split('"')[::2]).replace("'", "")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(unquoted.strip("\r\n"), _SEPARATORS).delimiter
    except csv.Error:  # The line has one cell.
        return "\t" if ".tsv" in file.path.lower() else ","


def _consistent_separator(lines: list[str], escape: str | None) -> str | None:
    """Return the first separator that cuts all these rows into the same number of cells."""
    for separator in _SEPARATORS:
        if separator == escape:
            continue
        with suppress(csv.Error):
            rows = [row for row in csv.reader(lines, delimiter=separator, escapechar=escape) if row]
            if len(lines) == _SEARCHED_LINES:  # The last row may go on below these lines.
                rows = rows[:-1]
            widths = {len(row) for row in rows}
            if len(widths) == 1 and widths != {1}:
                return separator
    return None


def _first_lines(file: DataFile, encoding: str) -> list[str]:
    try:
        with io.TextIOWrapper(open_bytes(file), encoding, newline="") as text:
            all_lines = iter(lambda: text.readline(_LONGEST_HEADER_LINE), "")
            lines = list(islice(all_lines, _SEARCHED_LINES))
    except UnicodeError:
        raise wrong_encoding(file, encoding) from None
    if lines and "\0" in lines[0]:
        raise wrong_encoding(file, encoding)
    return [line.removeprefix("\ufeff") for line in lines]


def _given_delimiter(options: ReadOptions) -> str | None:
    return "\t" if options.delimiter in ("\\t", "tab") else options.delimiter


def _check_options(options: ReadOptions) -> None:
    if options.decimal not in (".", ","):
        raise InputError(f'decimal must be "." or ",", not {options.decimal!r}.')
    try:
        "".encode(options.encoding)  # This also refuses codecs that are not for text.
        codecs.lookup(options.encoding)
    except (LookupError, TypeError):
        raise InputError(
            f'There is no encoding {options.encoding!r}. Try "utf-8", "cp1252" or "utf-16".'
        ) from None
    delimiter = _given_delimiter(options)
    if delimiter is not None and not _is_punctuation(delimiter):
        raise InputError(f'delimiter must be one character, such as ";", not {delimiter!r}.')
    escape = options.escape
    if escape is not None and (escape == delimiter or not _is_punctuation(escape)):
        raise InputError(
            f"escape must be one character, such as a backslash, not {escape!r}. A quote that is "
            "written twice needs none."
        )


def _is_punctuation(mark: object) -> bool:
    """Tell whether this is one ASCII character that can set cells apart."""
    if not (isinstance(mark, str) and len(mark) == 1 and mark.isascii()):
        return False
    return not mark.isalnum() and mark not in '"\r\n\0'
