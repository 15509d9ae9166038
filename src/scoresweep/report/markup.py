"""Sections as HTML, for the report and for notebooks. It needs no extra.

A result as a notebook shows it.
"""

from collections.abc import Sequence
from html import escape

from scoresweep.report.layout import Section, Table
from scoresweep.report.text import plain
from scoresweep.report.views.view import View

_CLASSES = {"l": "name", "r": "figure", "n": "note"}


def section_html(section: Section, heading: str = "h2") -> str:
    """Return a section, with all of its text escaped."""
    title = f"<{heading}>{_text(section.title)}</{heading}>"
    parts = "".join(
        _table(p) if isinstance(p, Table) else f"<p>{_text(p)}</p>"
        for p in (*section.parts, *filter(None, [section.marks]))
    )
    return f'<section class="{section.style}">{title}{parts}</section>'


def _table(table: Table) -> str:
    head = f"<thead>{_row('th', table.header, table.align)}</thead>" if table.header else ""
    rows = [
        _row("td", cells, table.align, ' class="weak"' * (number in table.weak))
        for number, cells in enumerate(table.rows)
    ]
    foot = f"<tfoot>{rows.pop()}</tfoot>" if table.has_total else ""
    return f'<div class="scroll"><table>{head}<tbody>{"".join(rows)}</tbody>{foot}</table></div>'


def _row(tag: str, cells: Sequence[str], align: str, attributes: str = "") -> str:
    tags = (
        f'<{tag} class="{_CLASSES[side]}">{_text(cell)}</{tag}>'
        for cell, side in zip(cells, align, strict=True)
    )
    return f"<tr{attributes}>{''.join(tags)}</tr>"


def _text(text: str) -> str:
    return escape(plain(text))


_GROUPS = 20
_STYLE = "<style>.scoresweep .name, .scoresweep .note { text-align: left }</style>"


def table(view: View) -> str:
    """Return the HTML of a result's figures."""
    body = "".join(section_html(each, "h4") for each in view.sections(_GROUPS))
    # MathJax would otherwise take the text between two dollar signs for a formula.
    return f'<div class="scoresweep tex2jax_ignore mathjax_ignore">{_STYLE}{body}</div>'
