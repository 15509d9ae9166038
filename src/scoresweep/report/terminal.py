"""A result as text for a terminal or a log."""

import shutil
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

from scoresweep.report.layout import Section, Table
from scoresweep.report.text import plain
from scoresweep.report.views.view import View

_INDENT = "  "
_GAP = "  "
_NARROWEST = 40
_PROSE = 100
"""The widest that sentences get, and the width of output that is not a terminal."""
_GROUPS = 10
_STYLES = {"passed": "1;32", "failed": "1;31", "warning": "1;33"}


def render(view: View, *, colour: bool = False) -> str:
    """Return the text of any command's result."""
    width = max(_NARROWEST, shutil.get_terminal_size((_PROSE, 0)).columns)
    shown = view.sections(_GROUPS)
    return "\n\n".join("\n".join(_section(each, width, colour)) for each in shown)


def _section(section: Section, width: int, colour: bool) -> Iterator[str]:
    for line in _wrapped(section.title, width, ""):
        yield f"\x1b[{_STYLES.get(section.style, '1')}m{line}\x1b[0m" if colour else line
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
        min(width, _PROSE),
        initial_indent=indent,
        subsequent_indent=indent + _INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(table: Table, width: int) -> Iterator[str]:
    rows = [[plain(cell) for cell in row] for row in (table.header, *table.rows) if row]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for number, columns in enumerate(_blocks(table.align, widths, width)):
        if number:
            yield ""
        sizes, align = [widths[i] for i in columns], "".join(table.align[i] for i in columns)
        for cells in ([row[i] for i in columns] for row in rows):
            line = _line(cells, sizes, align)
            if _width(line) > width and align.endswith("n"):
                yield _line(cells[:-1], sizes, align)
                yield from _wrapped(cells[-1], width, 3 * _INDENT)
            else:
                yield line


def _blocks(align: str, widths: Sequence[int], width: int) -> list[list[int]]:
    """Share the columns out among the fewest tables that fit, each led by the rows' names."""
    names = list(range(len(align) - len(align.lstrip("l"))))
    rest = range(len(names), len(align))

    def fits(columns: list[int]) -> bool:
        # A note takes no room, since it can move to a line of its own.
        return sum(len(_GAP) + widths[i] for i in columns if align[i] != "n") <= width

    for count in range(1, len(rest) + 1):
        cuts = [-(-len(rest) * part // count) for part in range(count + 1)]
        blocks = [[*names, *rest[start:end]] for start, end in pairwise(cuts)]
        if all(map(fits, blocks)):
            return blocks
    return [[*names, *rest]]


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
