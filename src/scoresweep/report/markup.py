"""Sections as HTML, for the page and for notebooks. It needs no extra."""

from collections.abc import Sequence
from html import escape

from scoresweep.report.layout import Code, Section, Table
from scoresweep.report.text import on_page, plain
from scoresweep.report.views.view import View

_CELL_CLASSES = {"l": "name", "r": "figure", "n": "note"}
_NOTEBOOK_GROUPS = 20
_NOTEBOOK_STYLE = "<style>.scoresweep .name, .scoresweep .note { text-align: left }</style>"


def notebook_html(view: View) -> str:
    """Return a result as a notebook shows it."""
    body = "".join(section_html(section, "h4") for section in view.sections(_NOTEBOOK_GROUPS))
    # MathJax would otherwise take the text between two dollar signs for a formula.
    return f'<div class="scoresweep tex2jax_ignore mathjax_ignore">{_NOTEBOOK_STYLE}{body}</div>'


def section_html(section: Section, heading: str = "h2") -> str:
    """Return a section, with all of its text escaped."""
    blocks = [f"<{heading}>{_escaped(section.title)}</{heading}>"]
    for part in section.parts:
        blocks.append(_table(part) if isinstance(part, Table) else _paragraph(part))
    if section.html_note:
        blocks.append(_paragraph(section.html_note))
    return f'<section class="{section.style}">{"".join(blocks)}</section>'


def _paragraph(text: str) -> str:
    if isinstance(text, Code):
        return f"<pre><code>{_escaped(text)}</code></pre>"
    return f"<p>{_escaped(text)}</p>"


def _table(table: Table) -> str:
    head = _head(table) if table.header else ""
    rows = [
        _row(cells, table.align, marked=number in table.marked)
        for number, cells in enumerate(table.rows)
    ]
    foot = f"<tfoot>{rows.pop()}</tfoot>" if table.has_total else ""
    return f'<div class="scroll"><table>{head}<tbody>{"".join(rows)}</tbody>{foot}</table></div>'


def _head(table: Table) -> str:
    cells = []
    for heading, side in zip(table.header, table.align, strict=True):
        classes = (
            "figure key" if side == "r" and heading in table.key_figures else _CELL_CLASSES[side]
        )
        cells.append(f'<th class="{classes}">{_escaped(heading)}</th>')
    return f"<thead><tr>{''.join(cells)}</tr></thead>"


def _row(cells: Sequence[str], align: str, *, marked: bool = False) -> str:
    content = "".join(
        f'<td class="{_CELL_CLASSES[side]}">{_escaped(cell)}</td>'
        for cell, side in zip(cells, align, strict=True)
    )
    return f'<tr class="weak">{content}</tr>' if marked else f"<tr>{content}</tr>"


def _escaped(text: str) -> str:
    return escape(plain(on_page(text)))
