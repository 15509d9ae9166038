"""A result as text for a terminal or a log."""

import shutil
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from scoresweep.report.layout import Document, Section, Table
from scoresweep.report.sections import sections
from scoresweep.report.text import plain

_INDENT = "  "
_GAP = "  "
_WIDEST = 100
_GROUPS = 10
_STYLES = {"passed": "1;32", "failed": "1;31", "warning": "1;33"}


def render(document: Document, *, colour: bool = False) -> str:
    """Return the text of any command's result."""
    width = max(40, min(_WIDEST, shutil.get_terminal_size((_WIDEST, 0)).columns))
    shown = sections(document, most=_GROUPS)
    return "\n\n".join("\n".join(_section(each, width, colour)) for each in shown)


def _section(section: Section, width: int, colour: bool) -> Iterator[str]:
    for line in _wrapped(section.title, width, ""):
        yield f"\x1b[{_STYLES.get(section.kind, '1')}m{line}\x1b[0m" if colour else line
    previous = None
    for part in section.parts:
        if previous is not None and Table in (type(part), type(previous)):
            yield ""
        yield from (
            _table(part, width) if isinstance(part, Table) else _wrapped(part, width, _INDENT)
        )
        previous = part


def _wrapped(text: str, width: int, indent: str) -> list[str]:
    # Thresholds, dates and paths must stay in one piece, to be copied.
    return textwrap.wrap(
        plain(text),
        width,
        initial_indent=indent,
        subsequent_indent=indent + _INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(table: Table, width: int) -> Iterator[str]:
    rows = [[plain(cell) for cell in row] for row in (table.header, *table.rows) if row]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = _line(row, widths, table.align)
        if _width(line) > width and table.align.endswith("n"):
            yield _line(row[:-1], widths, table.align)
            yield from _wrapped(row[-1], width, 3 * _INDENT)
        else:
            yield line


def _line(cells: Sequence[str], widths: Sequence[int], align: str) -> str:
    padded = []
    for cell, width, side in zip(cells, widths, align, strict=False):
        spaces = " " * (width - _width(cell))
        padded.append(spaces + cell if side == "r" else cell + spaces)
    return (_INDENT + _GAP.join(padded)).rstrip()


def _width(text: str) -> int:
    """Return the terminal cells that text fills: two for a wide letter, none for an accent."""
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )
