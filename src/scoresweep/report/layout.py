"""The pieces of a result that the terminal, the notebook and the report all draw."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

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
"""What sets a section's colour and its place in the report, whose sliders replace "point"
and rewrite "holdout"."""


@dataclass(frozen=True)
class Table:
    """Rows of text. `align` has a letter a column: "l" (names), "r" (figures) or "n" (notes)."""

    align: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    weak: Collection[int] = ()
    """The rows that the report marks."""
    has_total: bool = False
    """Whether the last row is of all the others, and so is not sorted with them."""

    def without_blank_columns(self) -> "Table":
        used = [i for i in range(len(self.align)) if any(row[i] for row in self.rows)]
        return Table(
            "".join(self.align[i] for i in used),
            [[row[i] for i in used] for row in self.rows],
            [self.header[i] for i in used] if self.header else (),
            self.weak,
            self.has_total,
        )


@dataclass(frozen=True)
class Section:
    """A heading over sentences and tables, whose text is not yet escaped for any medium."""

    title: str
    parts: Sequence[str | Table] = ()
    style: SectionStyle = "figures"
    link: str = ""
    """What the report's contents call it, if they list it."""
    marks: str = ""
    """What a marked row means, for the report."""
