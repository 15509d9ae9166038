"""A result as text, for a terminal or a log."""

import math
import shutil
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from scoresweep.report.layout import Code, Section, Table
from scoresweep.report.text import plain
from scoresweep.report.views.view import View

_INDENT = "  "
_GAP = "  "
_LEAST_WIDTH = 40
_PROSE_WIDTH = 100
"""The widest that sentences get, and the width of output that is not a terminal."""
_MOST_GROUPS = 10
_BOLD = "1"
_COLOURS = {"passed": "1;32", "failed": "1;31", "warning": "1;33"}


def render(view: View, *, colour: bool = False) -> str:
    """Return the text of any command's result."""
    return render_sections(view.sections(_MOST_GROUPS), colour=colour)


def render_sections(sections: Iterable[Section], *, colour: bool = False) -> str:
    width = max(_LEAST_WIDTH, shutil.get_terminal_size((_PROSE_WIDTH, 0)).columns)
    return "\n\n".join("\n".join(_section_lines(section, width, colour)) for section in sections)


def _section_lines(section: Section, width: int, colour: bool) -> Iterator[str]:
    for line in _wrapped(section.title, width, indent=""):
        yield f"\x1b[{_COLOURS.get(section.style, _BOLD)}m{line}\x1b[0m" if colour else line
    previous = None
    for part in section.parts:
        if previous is not None and (isinstance(part, Table) or isinstance(previous, Table)):
            yield ""
        if isinstance(part, Table):
            yield from _table_lines(part, width)
        elif isinstance(part, Code):
            yield 2 * _INDENT + plain(part)
        else:
            yield from _wrapped(part, width, _INDENT)
        previous = part


def _wrapped(text: str, width: int, indent: str) -> list[str]:
    # Thresholds, dates and paths must stay in one piece, to be copied.
    return textwrap.wrap(
        plain(text),
        min(width, _PROSE_WIDTH),
        initial_indent=indent,
        subsequent_indent=indent + _INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table_lines(table: Table, width: int) -> Iterator[str]:
    rows = [[plain(cell) for cell in row] for row in (table.header, *table.rows) if row]
    column_widths = [max(map(_display_width, column)) for column in zip(*rows, strict=True)]
    for number, columns in enumerate(_split_columns(table.align, column_widths, width)):
        if number > 0:
            yield ""
        widths = [column_widths[i] for i in columns]
        align = "".join(table.align[i] for i in columns)
        for row in rows:
            cells = [row[i] for i in columns]
            line = _row_line(cells, widths, align)
            if _display_width(line) > width and align.endswith("n"):
                yield _row_line(cells[:-1], widths, align)
                yield from _wrapped(cells[-1], width, 3 * _INDENT)
            else:
                yield line


def _split_columns(align: str, column_widths: Sequence[int], width: int) -> list[list[int]]:
    """Share the columns out among the fewest tables that fit. Each starts with the rows' names."""
    name_count = len(align) - len(align.lstrip("l"))
    names = range(name_count)
    others = range(name_count, len(align))

    def fits(columns: list[int]) -> bool:
        # A note takes no room, since it can move to a line of its own.
        return sum(len(_GAP) + column_widths[i] for i in columns if align[i] != "n") <= width

    for count in range(1, len(others) + 1):
        cuts = [math.ceil(len(others) * part / count) for part in range(count + 1)]
        tables = [[*names, *others[start:end]] for start, end in pairwise(cuts)]
        if all(map(fits, tables)):
            return tables
    return [[*names, *others]]


def _row_line(cells: Sequence[str], widths: Sequence[int], align: str) -> str:
    padded = []
    for cell, width, side in zip(cells, widths, align, strict=False):
        spaces = " " * (width - _display_width(cell))
        padded.append(spaces + cell if side == "r" else cell + spaces)
    return (_INDENT + _GAP.join(padded)).rstrip()


def _display_width(text: str) -> int:
    """Return the terminal cells that text fills: two for a wide letter, and none for an accent."""
    return sum(
        2 if unicodedata.east_asian_width(char) in ("W", "F") else 1
        for char in text
        if not unicodedata.combining(char)
    )
