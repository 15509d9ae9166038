"""A result as GitHub-flavoured Markdown, for a CI summary or a chat message."""

import re
from collections.abc import Iterable

from scoresweep.report.layout import Table
from scoresweep.report.text import plain
from scoresweep.report.views.view import View

_GROUPS = 20
_RULES = {"l": ":--", "n": ":--", "r": "--:"}
# What starts markup, HTML, an entity, mathematics, an emoji, a mention or a bare link. An
# underscore between letters, as in roc_auc, starts nothing.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.I)
_MENTION = re.compile(r"((?:[@#][\w/-]+)+)")
_LIST_MARK = re.compile(r"^(\d*)([-+]|[.)](?= |$))")


def markdown(view: View) -> str:
    """Return the sections that the terminal shows, with all of their text escaped."""
    blocks = []
    for section in view.sections(_GROUPS):
        blocks.append(f"### {_text(section.title)}")
        for part in section.parts:
            blocks.append(_table(part) if isinstance(part, Table) else _paragraph(part))
    return "\n\n".join(blocks) + "\n"


def _paragraph(text: str) -> str:
    return _LIST_MARK.sub(r"\1\\\2", _text(text).lstrip())


def _table(table: Table) -> str:
    header = table.header or [""] * len(table.align)
    rule = _row(_RULES[side] for side in table.align)
    head, *body = (_row(map(_text, cells)) for cells in (header, *table.rows))
    return "\n".join([head, rule, *body])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    # GitHub finds mentions and issues after it has dropped backslashes, but not in code.
    parts = enumerate(_MENTION.split(plain(text)))
    return "".join(f"`{p}`" if odd % 2 else _MARKUP.sub(r"\\\g<0>", p) for odd, p in parts)
