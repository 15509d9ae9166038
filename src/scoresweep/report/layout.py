"""Sections and tables: what a view says, before a medium draws it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

SectionStyle = Literal[
    "passed",
    "failed",
    "summary",
    "warning",
    "rows",
    "point",
    "holdout",
    "figures",
    "gates",
    "groups",
]
"""What sets a section's colour, and its place on the page.

The page's sliders take the place of "point", and rewrite "holdout".
"""

_LONGEST_LIST = 200


def list_length(most: int) -> int:
    """Return how many warnings or failures to list, in a medium with room for so many groups.

    They come before the figures, and cannot be sorted or filtered as a table of groups can.
    """
    return min(most, _LONGEST_LIST)


@dataclass(frozen=True)
class Table:
    """Rows of text."""

    align: str
    """A letter for each column: "l" for names, "r" for figures and "n" for notes."""
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    marked: Collection[int] = ()
    """The numbers of the rows that the page marks as weak."""
    has_total: bool = False
    """Whether the last row sums up the others, and so is not sorted with them."""
    key_figures: Collection[str] = ()
    """The headings of the figures that a phone shows first."""

    @classmethod
    def of_figures(cls, rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> Self:
        """Return a table in which each row is a name followed by figures."""
        columns = len(header or rows[0])
        return cls("l" + "r" * (columns - 1), rows, header)

    def without_blank_columns(self) -> Self:
        used = [i for i in range(len(self.align)) if any(row[i] for row in self.rows)]
        return replace(
            self,
            align="".join(self.align[i] for i in used),
            rows=[[row[i] for i in used] for row in self.rows],
            header=[self.header[i] for i in used] if self.header else (),
        )


class Code(str):
    """A line to be copied, such as a command. No medium wraps it or changes its spaces."""


Part = str | Table
"""A paragraph, a line of `Code` or a table."""


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs and tables. Its text is not yet escaped for any medium."""

    title: str
    parts: Sequence[Part] = ()
    style: SectionStyle = "figures"
    link: str = ""
    """What the page's contents call it, if they list it."""
    html_note: str = ""
    """A last paragraph about what only HTML shows, such as the meaning of a marked row."""
