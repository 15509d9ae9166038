"""Tables that are streamed to a Parquet or CSV file, such as the whole curve."""

from collections.abc import Iterable
from pathlib import Path, PurePath

import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.outputs import whole_file
from scoresweep.core.uris import without_secrets
from scoresweep.io.arrow.spreadsheet import inert_batch, inert_schema

_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv"}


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
) -> None:
    """Write batches to a file that is not among `inputs`. No text in a CSV becomes a formula."""
    schema = written_schema(schema, file_format)
    open_writer = _parquet_writer
    if file_format == "csv":
        open_writer = _csv_writer
        batches = (inert_batch(batch, schema) for batch in batches)
    with whole_file(path, inputs) as draft, open_writer(draft, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _parquet_writer(path: Path, schema: pa.Schema) -> pa.RecordBatchFileWriter:
    import pyarrow.parquet as pq

    # Nearly every value is distinct, so a dictionary would only cost time.
    return pq.ParquetWriter(path, schema, use_dictionary=False, write_page_checksum=True)


def _csv_writer(path: Path, schema: pa.Schema) -> pa.RecordBatchFileWriter:
    import pyarrow.csv

    # Arrow writes the shortest digits that read back as the same float64.
    return pyarrow.csv.CSVWriter(path, schema)
