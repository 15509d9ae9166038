"""A result as GitHub-flavoured Markdown, for a pull request, a CI summary or a chat message."""

import re
from collections.abc import Iterable

from scoresweep.core.output_kinds import MARKDOWN_MARK
from scoresweep.report.layout import Code, Table
from scoresweep.report.text import plain
from scoresweep.report.views.view import View

_MOST_GROUPS = 20
_ALIGNMENTS = {"l": ":--", "n": ":--", "r": "--:"}
_MARKUP = re.compile(
    r"""
    [\\`*\[\]<>&|~$\#@]         # markup, HTML, an entity, mathematics or a mention
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, unless it is inside a word such as roc_auc
    | :(?=\S)                   # an emoji or a link
    | (?<=www)\.                # a link with no scheme
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MENTION = re.compile(r"((?:[@#][\w/-]+)+)")
_LIST_MARKER = re.compile(r"^(\d*)([-+]|[.)](?= |$))")


def markdown(view: View) -> str:
    """Return the sections that the terminal shows, with all of their text escaped."""
    blocks = []
    for section in view.sections(_MOST_GROUPS):
        blocks.append(f"### {_escaped(section.title)}")
        for part in section.parts:
            blocks.append(_table(part) if isinstance(part, Table) else _paragraph(part))
    return "\n\n".join([*blocks, MARKDOWN_MARK]) + "\n"


def _paragraph(text: str) -> str:
    if isinstance(text, Code):
        return f"    {plain(text)}"  # No text can end an indented block, as it could a fenced one.
    return _LIST_MARKER.sub(r"\1\\\2", _escaped(text).lstrip())


def _table(table: Table) -> str:
    header = table.header or [""] * len(table.align)
    lines = [_row(map(_escaped, header)), _row(_ALIGNMENTS[side] for side in table.align)]
    lines += [_row(map(_escaped, cells)) for cells in table.rows]
    return "\n".join(lines)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    # GitHub links mentions and issues even after a backslash, but not in code.
    return "".join(
        f"`{piece}`" if _MENTION.fullmatch(piece) else _MARKUP.sub(r"\\\g<0>", piece)
        for piece in _MENTION.split(plain(text))
    )
