"""Tables for a CSV file that a spreadsheet will open, in which no text can become a formula."""

import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import compute, texts
from scoresweep.io.arrow.text import decoding
from scoresweep.io.arrow.types import kind_of

# A spreadsheet that is set to split on ; or tab ignores our quotes, and starts a cell there too.
_FORMULA_START = r'(^|[;\t\r\n])([ "]*[=+\-@＝＋－＠])'  # noqa: RUF001
_CONTROL_START = r"^([\t\r\n])"
_SIGNED_NUMBER = r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def inert_schema(schema: pa.Schema) -> pa.Schema:
    """Return the schema of `inert_batch`, or refuse a column that does not fit in a cell."""
    for field in schema:
        if pa.types.is_nested(field.type):
            raise InputError(
                f"A CSV file cannot hold {field.name!r}, which is a {field.type}. Write a .parquet "
                "file, or name one part of the column, as in a.b or a[1]."
            )
    names = _inert(texts(schema.names)).to_pylist()
    types = [pa.string() if kind_of(field.type) == "binary" else field.type for field in schema]
    return pa.schema(zip(names, types, strict=True))


def inert_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Return a batch with an apostrophe wherever text would start a formula."""
    columns = []
    for name, column, field in zip(batch.schema.names, batch.columns, schema, strict=True):
        if kind_of(field.type) == "text":
            with decoding(f"The column {name!r}"):
                columns.append(_inert(column.cast(field.type)))
        else:
            columns.append(column)
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _inert(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before each formula. A number with a sign is none, and stays as it is."""
    pc = compute()
    marked = pc.replace_substring_regex(cells, _FORMULA_START, r"\1'\2")
    marked = pc.replace_substring_regex(marked, _CONTROL_START, r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, _SIGNED_NUMBER), cells, marked)
