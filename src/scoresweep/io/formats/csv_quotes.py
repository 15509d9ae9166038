"""Quotes in a CSV file that take in rows: stray ones, and those that a backslash escapes."""

import re

import numpy as np
import pyarrow as pa

from scoresweep.arrow.convert import compute, to_numpy
from scoresweep.errors import InputError
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.csv_dialect import is_number

LONGEST_ROW = 1 << 21
"""In bytes. What is longer is most likely a stray quote and the rows that it has swallowed."""
BACKSLASHED_QUOTE = re.compile(rb'\\"')
_GIVE_ESCAPE = """give escape="\\\\" (--escape '\\')."""


def escape_hint(text: bytes) -> str:
    found = BACKSLASHED_QUOTE.search(text)
    return f" If a backslash escapes quotes, as in Spark's files, {_GIVE_ESCAPE}" if found else ""


def escaped_quotes(file: DataFile) -> InputError:
    return InputError(
        f"{file.shown} escapes its quotes with a backslash, as Spark does, so that some of its "
        f"rows would be read as one cell. To read them all, {_GIVE_ESCAPE}"
    )


def too_long(file: DataFile, text: bytes = b"") -> InputError:
    return InputError(
        f"A row of {file.shown} is longer than {LONGEST_ROW >> 20} MiB. "
        f"Look for a quote that is never closed.{escape_hint(text)}"
    )


def check_quotes(batch: pa.RecordBatch, delimiter: str, file: DataFile) -> None:
    """Refuse a cell in which a stray quote has swallowed the rows up to the next quote.

    An address may span lines too. Swallowed lines each make up a whole row, with numbers in the
    same columns.
    """
    pc, width = compute(), batch.num_columns
    for place, column in enumerate(batch.columns):
        if np.frombuffer(column.buffers()[2], np.uint8).min(initial=255) > ord("\r"):
            continue
        if to_numpy(pc.binary_length(column)).max() > LONGEST_ROW:
            raise too_long(file)
        separators = to_numpy(pc.count_substring(column, delimiter))
        ends = to_numpy(pc.count_substring_regex(column, r"\r\n?|\n"))
        for row in np.flatnonzero((ends > 0) & (separators >= width - 1)).tolist():
            cells = [each[row].as_py().decode(errors="replace") for each in batch.columns]
            numeric = [i for i, cell in enumerate(cells) if is_number(cell) and i != place]
            others = ["0"] * width
            text = delimiter.join([*others[:place], cells[place], *others[place + 1 :]])
            lines = [line.split(delimiter) for line in re.split("[\r\n]+", text)]
            if numeric and all(
                len(line) == width and all(is_number(line[i]) or not line[i] for i in numeric)
                for line in lines
            ):
                raise InputError(
                    f"A quoted cell of {file.shown} runs over {len(lines):,} lines that look like "
                    f"rows: {cells[place][:200]!r}. Close or remove the quote at its start."
                )
