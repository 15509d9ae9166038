"""Tables that are streamed to a Parquet or CSV file, such as the whole curve.

A batch is encoded apart from the others, into a part, so any thread or Dask worker may do that.
"""

import os
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path, PurePath

import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.output_kinds import OutputKind
from scoresweep.core.outputs import whole_file
from scoresweep.core.uris import without_secrets
from scoresweep.io import parquet_parts
from scoresweep.io.arrow.spreadsheet import inert_batch, inert_schema

_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv"}
_SEND_BYTES = 4 << 20


def table_format(path: str, flag: str) -> str:
    """Return "parquet" or "csv", and refuse a name that means neither."""
    name = without_secrets(path)
    ending = PurePath(name).suffix.lower()
    if ending not in _FORMATS:
        raise InputError(f"Cannot tell the format of {name}. End {flag} in .parquet or .csv.")
    return _FORMATS[ending]


def written_schema(schema: pa.Schema, file_format: str) -> pa.Schema:
    """Return the schema that a file gets, and refuse columns that its format cannot hold."""
    return inert_schema(schema) if file_format == "csv" else schema


def write_table(
    path: str,
    file_format: str,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    inputs: Iterable[str],
    kind: OutputKind,
) -> None:
    """Write batches to a file that is not among `inputs`. No text in a CSV becomes a formula."""
    schema = written_schema(schema, file_format)
    if file_format == "csv":
        parts = (csv_part(inert_batch(batch, schema)) for batch in batches)
    else:
        parts = (parquet_parts.encode(batch) for batch in batches)
    with whole_file(path, inputs, kind) as draft:
        write_parts(draft, file_format, schema, parts)


def csv_part(batch: pa.RecordBatch) -> pa.Buffer:
    """Return a batch's lines. Arrow writes the shortest digits that read back as the same float."""
    return _as_csv(batch, with_header=False)


def write_parts(
    path: Path, file_format: str, schema: pa.Schema, parts: Iterable[pa.Buffer]
) -> None:
    """Write a table from what `csv_part` or `parquet_parts.encode` has made of its batches."""
    if file_format == "csv":
        header = _as_csv(pa.Table.from_batches([], schema), with_header=True)
        pieces: Iterable[bytes | pa.Buffer] = chain([header], parts)
    else:
        pieces = parquet_parts.joined(schema, parts)
    with path.open("wb") as file:
        sent_bytes = 0
        for piece in pieces:
            file.write(piece)
            del piece  # so that the next part can have its memory
            if file.tell() - sent_bytes >= _SEND_BYTES and sys.platform == "linux":
                # This starts the disk's work, which would otherwise all wait for the final fsync.
                os.posix_fadvise(file.fileno(), sent_bytes, 0, os.POSIX_FADV_DONTNEED)
                sent_bytes = file.tell()


def _as_csv(rows: pa.RecordBatch | pa.Table, with_header: bool) -> pa.Buffer:
    import pyarrow.csv

    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(rows, sink, pyarrow.csv.WriteOptions(include_header=with_header))
    return sink.getvalue()
