"""What text may stand for: a number, a missing value, or bytes that are no text at all.

Tables for a CSV file that a spreadsheet will open, in which no text can become a formula.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import compute, texts, to_numpy, wrap
from scoresweep.io.arrow.types import kind_of

NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?|inf|infinity)$"
NULL_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "NAN", "NaT", "\\N")
"""How R, spreadsheets, databases and pandas write a missing value."""
NULL_NUMBERS = (*NULL_WORDS, "None", "<NA>")
EXACT_INTEGERS = 1 << 53
"""A float64 holds every integer up to this."""


def fold(text: str) -> str:
    """Return text without its letter case and surrounding spaces, in one Unicode form."""
    text = text.strip().casefold()
    return text if text.isascii() else import_module("unicodedata").normalize("NFC", text)


def without_null_words(array: pa.Array, words: tuple[str, ...] = NULL_WORDS) -> pa.Array:
    """Turn text such as "NA" into null."""
    absent = compute().is_in(array, value_set=texts(words))
    if not absent.true_count:
        return array
    return array.take(wrap(np.arange(len(array)), to_numpy(absent)))


def parse_floats(array: pa.Array) -> NDArray[np.float64] | None:
    """Return the nearest floats, with NaN for a missing value; None if a cell is neither."""
    with suppress(pa.ArrowInvalid):
        return to_numpy(array.cast(pa.float64()))
    with suppress(pa.ArrowInvalid):
        return to_numpy(number_cells(array).cast(pa.float64()))
    return None


def number_cells(array: pa.Array) -> pa.Array:
    """Return text without its surrounding spaces, and with null for a missing number."""
    return without_null_words(compute().utf8_trim_whitespace(array), NULL_NUMBERS)


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Explain bytes that are not UTF-8. To look for them in every cell would slow all reading."""
    try:
        yield
    except (UnicodeDecodeError, pa.ArrowInvalid) as error:
        if not re.search("(?i)utf-?8", str(error)):
            raise
        raise InputError(f"{what} holds bytes that are not text. Store it as UTF-8.") from None


# A spreadsheet that is set to split on ; or tab ignores our quotes, and starts a cell there too.
_FORMULA = r'(^|[;\t\r\n])([ "]*[=+\-@＝＋－＠])'  # noqa: RUF001
_CONTROL = r"^([\t\r\n])"
_NUMBER = r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def inert_schema(schema: pa.Schema) -> pa.Schema:
    """Return the schema of `inert_batch`, or refuse a column that does not fit in a cell."""
    for field in schema:
        if pa.types.is_nested(field.type):
            raise InputError(
                f"A CSV file cannot hold {field.name!r}, which is a {field.type}. Write a .parquet "
                "file, or name one part of the column, as in a.b or a[1]."
            )
    types = (pa.string() if kind_of(each) == "binary" else each for each in schema.types)
    return pa.schema(zip(_inert(texts(schema.names)).to_pylist(), types, strict=True))


def inert_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Return a batch with an apostrophe wherever text would start a formula."""
    columns = []
    for name, column, kind in zip(batch.schema.names, batch.columns, schema.types, strict=True):
        with decoding(f"The column {name!r}"):
            columns.append(_inert(column.cast(kind)) if kind_of(kind) == "text" else column)
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _inert(cells: pa.Array) -> pa.Array:
    """A number with a sign is no formula, and stays as it is."""
    pc = compute()
    marked = pc.replace_substring_regex(cells, _FORMULA, r"\1'\2")
    marked = pc.replace_substring_regex(marked, _CONTROL, r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, marked)
